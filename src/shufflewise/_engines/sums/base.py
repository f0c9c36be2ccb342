"""What the sums over columns share: reading rows and their donors' values, piece by piece."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shufflewise._engines.base import Traits, joint_codes
from shufflewise._engines.fast import flatten
from shufflewise._engines.matrices import CHUNK_VALUES, gather, pieces
from shufflewise._models.forms import Matrix, starts
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import BadInput, Unsupported
from shufflewise._utils.threads import for_each, stop_if_abandoned

SECONDS_PER_PIECE = 0.05
"""Ctrl-C is heard between pieces, and threads share them out."""
ROW_STEP = 32
"""A piece has a multiple of so many rows, so that they fill whole vectors."""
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

    def __init__(
        self, matrix: Matrix, n_outputs: int, dtype: DTypeLike, seconds_per_value: float
    ) -> None:
        self._matrix = matrix
        self._n_outputs = n_outputs
        self._dtype = dtype
        self.traits = Traits(seconds_per_value, most_donated=MOST_DONATED)
        rows = np.arange(matrix.shape[0])
        self.baseline = self._by_piece(self._sums, matrix, rows)[0, 0]

    @abstractmethod
    def _sums(self, swaps: Swaps, rows: Array | None) -> Array:
        """Return the sums by feature, repeat, output and row.

        `rows` are their places in the baseline, if that is known and holds for their own values.
        """

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        return self._by_piece(self._sums, self._matrix, rows, features, donors)

    def given(self, matrix: Matrix, rows: Array) -> Array:
        if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
            raise BadInput(
                "Under a shuffle, the model's preprocessing gives missing or infinite values, "
                "which the model does not take."
            )
        return np.asarray(self._by_piece(self._sums, matrix, np.arange(len(rows)))[0, 0])

    def donor_kinds(self, feature: Columns) -> Array:
        columns = (gather(self._matrix, slice(None), np.array([j]))[:, 0] for j in feature)
        return joint_codes(columns, self._matrix.shape[0])

    def _by_piece(
        self,
        work: Callable[[Swaps, Array | None], Array],
        matrix: Matrix,
        rows: Array,
        features: tuple[Columns, ...] = ((),),
        donors: Array | None = None,
        picks: bool = False,
    ) -> Array:
        """Return what `work` gives, by feature, repeat, row and output.

        Without donors, the rows stay as they are. If `work` picks a class, that is its one output.
        """
        drawn = np.zeros((1, 1), np.intp) if donors is None else donors
        columns, every_column = flatten(features)[0], np.arange(matrix.shape[1])
        start = starts([len(feature) for feature in features])
        n_outputs, dtype = (1, np.int32) if picks else (self._n_outputs, self._dtype)
        found = np.empty((len(features), len(drawn), n_outputs, len(rows)), dtype)

        def fill(piece: slice) -> None:
            own = _doubles(gather(matrix, rows[piece], every_column))
            for repeats in cut(len(drawn), repeats_each):
                stop_if_abandoned()
                some = drawn[repeats, piece if drawn.shape[1] > 1 else slice(None)]
                donated = (
                    gather(matrix, some, columns) if len(columns) else np.empty((*some.shape, 0))
                )
                swaps = Swaps(own, _doubles(donated), columns, start)
                found[:, repeats, :, piece] = work(swaps, None if donors is None else rows[piece])

        n_values = min(SECONDS_PER_PIECE / self.traits.seconds_per_value, CHUNK_VALUES / n_outputs)
        repeats_each = int(np.clip(n_values / (ROW_STEP * len(features)), 1, len(drawn)))
        n_rows = min(
            n_values / (len(features) * repeats_each + len(every_column) / 4),
            CHUNK_VALUES / (len(every_column) + len(columns) * repeats_each),
        )
        for_each(fill, cut(len(rows), ROW_STEP * max(1, int(n_rows / ROW_STEP))))
        return np.moveaxis(found, 2, -1)


def _doubles(values: Array) -> Array:
    """Return the one type of array that the kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W"])


def filled_in(matrix: Matrix) -> Array:
    return _doubles(matrix.toarray() if sparse.issparse(matrix) else matrix)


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
