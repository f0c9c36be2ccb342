"""What the sums over columns share: reading rows and their donors' values, piece by piece."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shufflewise._data.donors import FEWEST_REPEATS
from shufflewise._engines.base import Traits, joint_codes
from shufflewise._engines.fast import flatten, from_donors
from shufflewise._engines.matrices import CHUNK_VALUES, gather, pieces
from shufflewise._models.forms import Matrix, dense, starts
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import BadInput, Unsupported
from shufflewise._utils.threads import for_each, stop_if_abandoned

SECONDS_PER_PIECE = 0.05
"""Ctrl-C is heard between pieces, and threads share them out."""
TERMS_PER_VALUE = 4
"""So many columns of a row's own sums cost about as much as one prediction under a shuffle."""
MOST_DONATED = 2**15
"""The values that one row takes from all its donors in a tile."""


class Swaps(NamedTuple):
    """Some rows, and the values that they take in place of their own, all as doubles."""

    own: Array
    """By row and column."""
    donated: Array
    """By repeat, row and moved column. If it has one row, that is for all."""
    columns: Array
    """The moved columns, feature after feature."""
    start: Array
    """Where each feature's begin among them, and where the last one's end."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of features, repeats and rows."""
        return len(self.start) - 1, len(self.donated), len(self.own)


class ColumnSums(ABC):
    """`Sums` that follow from a row's values alone, so that equal rows tie however they arose."""

    non_finite_rows: Array = np.empty(0, np.intp)
    reads_whole_rows = True
    """If not, a shuffle's `Swaps.own` has only the moved columns."""
    row_step = 32
    """A piece has a multiple of so many rows, so that they fill whole vectors."""

    def __init__(
        self, matrix: Matrix, n_outputs: int, dtype: DTypeLike, seconds_per_value: float
    ) -> None:
        self._matrix = matrix
        self._n_outputs = n_outputs
        self.traits = Traits(seconds_per_value, takes_own_donors=True, most_donated=MOST_DONATED)
        self.baseline = self._unshuffled(matrix, dtype)

    @abstractmethod
    def _sums(self, swaps: Swaps, rows: Array | None) -> Array:
        """Return the sums by feature, repeat, output and row.

        `rows` are their places in the baseline, if that is known and holds for their own values.
        """

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        shape = len(features), donors.shape[-2], self._n_outputs, len(rows)
        found = np.empty(shape, self.baseline.dtype)
        self._fill(found, self._sums, self._matrix, features, donors, rows)
        return np.moveaxis(found, 2, -1)

    def given(self, matrix: Matrix, rows: Array) -> Array:
        if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
            raise BadInput(
                "Under a shuffle, the model's preprocessing gives missing or infinite values, "
                "which the model does not take."
            )
        return self._unshuffled(matrix, self.baseline.dtype)

    def donor_kinds(self, feature: Columns) -> Array:
        columns = (gather(self._matrix, slice(None), np.array([j]))[:, 0] for j in feature)
        return joint_codes(columns, self._matrix.shape[0])

    def _unshuffled(self, matrix: Matrix, dtype: DTypeLike) -> Array:
        found = np.empty((1, 1, self._n_outputs, matrix.shape[0]), dtype)
        self._fill(found, self._sums, matrix, ((),), None, np.arange(matrix.shape[0]))
        return np.asarray(found[0, 0].T)

    def _fill(
        self,
        found: Array,
        work: Callable[[Swaps, Array | None], Array],
        matrix: Matrix,
        features: tuple[Columns, ...],
        donors: Array | None,
        rows: Array,
    ) -> None:
        """Fill `found` with what `work` gives, piece by piece. Without donors, nothing moves."""
        n_features, n_repeats, n_outputs, _ = found.shape
        moved, feature_of = flatten(features)
        start = starts([len(feature) for feature in features])
        read = np.arange(matrix.shape[1]) if self.reads_whole_rows or donors is None else moved

        def fill(piece: slice) -> None:
            own = _doubles(gather(matrix, rows[piece], read))
            if donors is None:
                found[..., piece] = work(Swaps(own, np.empty((1, 1, 0)), moved, start), None)
                return
            for repeats in cut(n_repeats, repeats_each):
                stop_if_abandoned()
                some = donors[..., repeats, piece if donors.shape[-1] > 1 else slice(1)]
                donated = _doubles(from_donors(partial(gather, matrix), some, moved, feature_of))
                found[:, repeats, :, piece] = work(Swaps(own, donated, moved, start), rows[piece])

        n_values = min(SECONDS_PER_PIECE / self.traits.seconds_per_value, CHUNK_VALUES / n_outputs)
        repeats_each = min(
            n_repeats, max(FEWEST_REPEATS, int(n_values / n_features / self.row_step))
        )
        n_rows = min(
            n_values / (n_features * repeats_each + len(read) / TERMS_PER_VALUE),
            CHUNK_VALUES / max(1, len(read) + len(moved) * repeats_each),
        )
        for_each(fill, cut(len(rows), self.row_step * max(1, int(n_rows / self.row_step))))


def _doubles(values: Array) -> Array:
    """Return the one type of array that the kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W"])


def filled_in(matrix: Matrix) -> Array:
    return _doubles(dense(matrix))


def column_ranges(matrix: Matrix) -> Array:
    """Return the least and the greatest value of each column, which must be finite."""
    if sparse.issparse(matrix):
        ends = np.vstack([matrix.min(axis=0).toarray(), matrix.max(axis=0).toarray()])
    else:
        parts = (matrix[rows] for rows in pieces(matrix))
        ends = np.vstack([(part.min(axis=0), part.max(axis=0)) for part in parts])
    if not np.isfinite(ends).all():
        raise Unsupported("X has missing or infinite values")
    return np.array([ends.min(axis=0), ends.max(axis=0)], np.float64)


def by_feature(terms: Array, start: Array) -> Array:
    """Add up terms, whose first axis is the moved column, within each feature."""
    if (np.diff(start) == 1).all():
        return terms
    return np.stack([part.sum(axis=0) for part in np.split(terms, start[1:-1])])
