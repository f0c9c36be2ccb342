"""What the sums of the two kernels have in common."""

import numpy as np

from shufflewise._engines.base import joint_codes
from shufflewise._engines.matrices import gather, narrowed
from shufflewise._engines.suspects import non_finite_rows
from shufflewise._models.forms import Matrix, Trees
from shufflewise._utils.arrays import Array, Columns

MOST_DONATED = 2**17
"""The kernels hold each moved column from each donor for many rows, so this bounds their memory."""


class TreeSums:
    def __init__(self, trees: Trees, matrix: Matrix) -> None:
        self._trees = trees
        self._matrix = matrix
        self.non_finite_rows = non_finite_rows(matrix)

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
