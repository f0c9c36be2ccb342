"""What the two kernels share: which donors the trees cannot tell apart."""

from typing import Any

import numpy as np

from shufflewise._engines.base import joint_codes
from shufflewise._engines.matrices import Piecemeal, gather
from shufflewise._models.forms import Trees
from shufflewise._utils.arrays import Array, Columns

MOST_DONATED = 2**17  # The kernels hold, for a row, each moved column from each donor.


class TreeSums:
    def __init__(self, trees: Trees, matrix: Any) -> None:
        self._trees, self._matrix = trees, matrix

    def donor_kinds(self, group: Columns) -> Array:
        return joint_codes(map(self._cells, group), self._matrix.shape[0])

    def _cells(self, column: int) -> Array:
        """Return the gap between thresholds that each value lies in, or else its category."""
        trees = self._trees
        matrix, places = self._matrix, np.array([column])
        if isinstance(matrix, Piecemeal):
            matrix, places = matrix.narrowed(places)
        values = gather(matrix, slice(None), places, trees.absent)[:, 0]
        if column in trees.column[trees.categories.node]:
            return values
        if not len(edges := np.unique(trees.threshold[trees.column == column])):
            return np.zeros(len(values))
        return np.where(np.isnan(values), -1, np.searchsorted(edges, values))
