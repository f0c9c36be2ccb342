"""What the sums of the two kernels have in common."""

from abc import ABC, abstractmethod

import numpy as np

from shufflewise._engines.base import joint_codes
from shufflewise._engines.matrices import chunks, gather, narrowed
from shufflewise._engines.suspects import non_finite_rows
from shufflewise._models.forms import LEAF, Matrix, Trees
from shufflewise._utils.arrays import Array, Columns

MOST_DONATED = 2**17
"""The kernels hold each moved column from each donor for many rows, so this bounds their memory."""


class TreeSums(ABC):
    baseline: Array

    def __init__(self, trees: Trees, matrix: Matrix) -> None:
        self._trees = trees
        self._matrix = matrix
        self.non_finite_rows = non_finite_rows(matrix)
        self._used = np.flatnonzero(np.bincount(trees.column[trees.column != LEAF]))
        """The columns that the trees test."""

    @abstractmethod
    def replaced(self, columns: Columns, values: Array, rows: Array) -> Array:
        """Return the sums by repeat, row and output, with other values in some columns.

        In repeat r, row `rows[i]` has `values[r, i]` in them.
        """

    def given(self, matrix: Matrix, rows: Array) -> Array:
        """Return the sums by row and output for a matrix that is `rows` with some changes."""
        changed = self._changed_columns(matrix, rows)
        if not len(changed):
            return np.asarray(self.baseline[rows])
        values = gather(matrix, slice(None), changed, self._trees.absent)
        return np.asarray(self.replaced(tuple(changed.tolist()), values[None], rows)[0])

    def _changed_columns(self, matrix: Matrix, rows: Array) -> Array:
        """Return the tested columns in which a matrix differs from `rows`. NaN equals NaN."""
        is_dense = isinstance(matrix, np.ndarray) and isinstance(self._matrix, np.ndarray)
        is_mostly_used = is_dense and 2 * len(self._used) > matrix.shape[1]
        compared = np.arange(matrix.shape[1]) if is_mostly_used else self._used  # Saves a copy.
        is_in_order = np.array_equal(rows, np.arange(len(rows)))
        is_changed = np.zeros(len(compared), bool)
        for piece in chunks(len(rows), len(compared)):
            own_rows = piece if is_in_order else rows[piece]
            old = gather(self._matrix, own_rows, compared, self._trees.absent)
            new = gather(matrix, piece, compared, self._trees.absent)
            is_same = old == new
            if len(self.non_finite_rows):
                is_same |= np.isnan(old) & np.isnan(new)
            is_changed |= ~is_same.all(axis=0)
        return np.intersect1d(compared[is_changed], self._used, assume_unique=True)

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
