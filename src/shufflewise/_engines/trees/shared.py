"""What the sums of the two kernels have in common."""

from abc import ABC, abstractmethod
from math import prod

import numpy as np

from shufflewise._engines.base import Traits, joint_codes
from shufflewise._engines.fast import on_grid
from shufflewise._engines.matrices import chunks, gather, narrowed
from shufflewise._engines.suspects import non_finite_rows
from shufflewise._models.forms import LEAF, Matrix, Trees
from shufflewise._utils.arrays import Array, Columns

MOST_DONATED = 2**17
"""The kernels hold each moved column from each donor for many rows, so this bounds their memory."""
CACHE_LINE = 64


class TreeSums(ABC):
    baseline: Array
    traits: Traits

    def __init__(self, trees: Trees, matrix: Matrix) -> None:
        self._trees = trees
        self._matrix = matrix
        self.non_finite_rows = non_finite_rows(matrix)
        self._used = np.flatnonzero(np.bincount(trees.column[trees.column != LEAF]))
        """The columns that the trees test."""

    @abstractmethod
    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        """Return the sums by feature, repeat, row and output, as `Sums` describes."""

    @abstractmethod
    def replaced_apart(
        self, features: tuple[Columns, ...], columns: Columns, values: Array, rows: Array
    ) -> Array:
        """Return the sums by feature, repeat, row and output, as each in turn takes other values.

        `columns` are those of all the features, in the order that `values` has them in.
        """

    def replaced(self, columns: Columns, values: Array, rows: Array) -> Array:
        """Return the sums by repeat, row and output, with other values in some columns.

        In repeat r, row `rows[i]` has `values[r, i]` in them.
        """
        return np.asarray(self.replaced_apart((columns,), columns, values, rows)[0])

    def given(self, matrix: Matrix, rows: Array) -> Array:
        """Return the sums by row and output for a matrix that is `rows` with some changes."""
        changed = changed_columns(self._matrix, rows, matrix, self._used, self._trees.absent)
        if not len(changed):
            return np.asarray(self.baseline[rows])
        values = gather(matrix, slice(None), changed, self._trees.absent)
        return np.asarray(self.replaced(tuple(changed.tolist()), values[None], rows)[0])

    def donor_kinds(self, feature: Columns) -> Array:
        return joint_codes(map(self._cells, feature), self._matrix.shape[0])

    def _cells(self, column: int) -> Array:
        """Return the gap between thresholds that each value lies in, or else its category."""
        trees = self._trees
        matrix, places = narrowed(self._matrix, np.array([column]))
        values = gather(matrix, slice(None), places, trees.absent)[:, 0]
        if column in trees.column[trees.categories.node]:
            return values
        edges = np.unique(trees.threshold[trees.column == column])
        if not len(edges):
            return np.zeros(len(values))
        return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def changed_columns(old: Matrix, rows: Array, new: Matrix, among: Array, absent: float) -> Array:
    """Return those of some columns in which `new` differs from rows of `old`. NaN equals NaN."""
    is_dense = isinstance(old, np.ndarray) and isinstance(new, np.ndarray)
    is_mostly_wanted = is_dense and 2 * len(among) > old.shape[1]
    compared = np.arange(old.shape[1]) if is_mostly_wanted else among  # All need no copy.
    is_in_order = np.array_equal(rows, np.arange(len(rows)))
    is_changed = np.zeros(len(compared), bool)
    for piece in chunks(len(rows), len(compared)):
        before = gather(old, piece if is_in_order else rows[piece], compared, absent)
        after = gather(new, piece, compared, absent)
        is_same = (before == after) | (np.isnan(before) & np.isnan(after))
        is_changed |= ~is_same.all(axis=0)
    return np.intersect1d(compared[is_changed], among, assume_unique=True)


def on_one_grid(trees: Trees) -> tuple[Array, Array]:
    """Return the leaves by node, and the base, on a grid on which they add exactly.

    A change from one leaf to another, added to a sum, is then the sum with that other leaf.
    """
    value = np.multiply(trees.value, trees.column[:, None] == LEAF, dtype=np.float64)
    largest = np.maximum.reduceat(abs(value), trees.start[:-1]).max(axis=1)
    bound = np.bincount(trees.output, largest).max() + abs(trees.base).max()
    return on_grid(value, bound), on_grid(trees.base.astype(np.float64), bound)


def on_cache_lines(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Return an empty array that starts at a cache line, which NumPy has no option for.

    The block kernel measured 9% to 21% slower on one that starts 16 bytes further on.
    """
    n_bytes = prod(shape) * dtype.itemsize
    memory = np.empty(n_bytes + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:n_bytes].view(dtype).reshape(shape)
