"""Lanes: columns recoded as bytes, so that every split is the same test on one byte.

A row goes left when `byte & mask <= cut`. A numeric lane ranks a column among up to 255 of its
thresholds, with NaN at one end. A categorical lane holds the outcomes of eight splits as bits.
"""

from typing import Any

import numpy as np
from numba import uintp
from scipy import sparse

from shufflewise._engines.matrices import gather, pieces
from shufflewise._engines.trees.paths import go_right, pack_nodes
from shufflewise._models.forms import LEAF, Trees
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import kernel
from shufflewise._utils.threads import for_each

EDGES = 255


class Lanes:
    """The test at each node (`lane`, `mask`, `cut`), and the `column` behind each lane."""

    def __init__(self, trees: Trees, matrix: Any) -> None:
        self._trees, self._matrix = trees, matrix
        self.lane, self.cut = np.zeros((2, len(trees.column)), np.intp)
        self.mask = np.full(len(trees.column), 255)
        is_numeric = trees.column != LEAF
        is_numeric[trees.categories.node] = False
        self._lay_numeric(np.flatnonzero(is_numeric))
        self._lay_categorical(trees.categories.node)
        self._used, self._source = np.unique(self.column, return_inverse=True)
        self._bytes = None
        if not sparse.issparse(matrix):  # A sparse table is recoded piece by piece, as needed.
            self._bytes = self._recode(matrix)

    def _lay_numeric(self, nodes: Array) -> None:
        column, threshold = self._trees.column[nodes], self._trees.threshold[nodes]
        # Splits that send NaN to different sides need different lanes, if there is any NaN.
        nan_left = self._trees.missing_left[nodes]
        if not sparse.issparse(self._matrix):
            totals = [np.einsum("ij->j", self._matrix[rows]) for rows in pieces(self._matrix)]
            nan_left &= np.isnan(np.sum(totals, axis=0))[column]
        family = 2 * column + nan_left
        order = np.lexsort((threshold, family))
        nodes, family, threshold = nodes[order], family[order], threshold[order]
        opens_family, opens_edge = np.ones((2, len(nodes)), bool)
        opens_family[1:] = family[1:] != family[:-1]
        opens_edge[1:] = opens_family[1:] | (threshold[1:] != threshold[:-1])
        edge = np.cumsum(opens_edge)
        self.cut[nodes] = cut = (edge - np.maximum.accumulate(edge * opens_family)) % EDGES
        opens_lane = opens_edge & (cut == 0)
        self.lane[nodes] = lane = np.cumsum(opens_lane) - 1
        self.column, nan_left = np.divmod(family[opens_lane].astype(np.intp), 2)
        self._nan_byte = np.where(nan_left, 0, 255).astype(np.uint8)
        self._edges = np.full((len(self.column), EDGES), np.inf)
        self._edges[lane, cut] = threshold

    def _lay_categorical(self, nodes: Array) -> None:
        self._category_splits: list[tuple[int, Array]] = []
        if not len(nodes):
            return
        packed = pack_nodes(self._trees, self._trees.column)
        for column in np.unique(self._trees.column[nodes]):
            splits = nodes[self._trees.column[nodes] == column]
            byte, bit = np.divmod(np.arange(len(splits)), 8)
            self.lane[splits], self.mask[splits] = len(self.column) + byte, 128 >> bit
            self._category_splits.append((len(self.column), packed[splits]))
            self.column = np.append(self.column, np.full(byte[-1] + 1, column))

    def take(self, rows: Array, lanes: Array) -> Array:
        if self._bytes is not None:
            return np.ascontiguousarray(gather(self._bytes, rows, lanes))
        return (
            self._recode(self._matrix[rows.ravel()])
            .take(lanes, axis=1)
            .reshape(*rows.shape, len(lanes))
        )

    def _recode(self, matrix: Any) -> Array:
        recoded = np.empty((matrix.shape[0], len(self.column)), np.uint8)

        def fill(piece: slice) -> None:
            values = gather(matrix, piece, self._used, self._trees.absent)
            values = np.require(values, np.float64, ["C", "W"])
            _rank(values, self._source, self._edges, self._nan_byte, recoded[piece])
            for lane, splits in self._category_splits:
                codes, inverse = np.unique(values[:, self._source[lane]], return_inverse=True)
                bits = np.packbits(go_right(splits, self._trees.categories.words, codes), axis=1)
                recoded[piece, lane : lane + bits.shape[1]] = bits[inverse]

        for_each(fill, pieces(matrix, len(self._used)))
        return recoded


@kernel
def _rank(values: Array, source: Array, edges: Array, nan_byte: Array, out: Array) -> None:
    """Count the edges below each value, by bisection on many rows at once."""
    xs, below = np.empty(256), np.empty(256, np.uintp)
    for first in range(0, len(values), len(xs)):
        size = min(len(xs), len(values) - first)
        for lane in range(len(edges)):
            for i in range(size):
                xs[i], below[i] = values[uintp(first + i), uintp(source[lane])], 0
            for power in range(7, -1, -1):
                step = uintp(1 << power)
                for i in range(size):
                    below[i] += step * uintp(edges[lane, below[i] + step - uintp(1)] < xs[i])
            for i in range(size):
                out[uintp(first + i), lane] = nan_byte[lane] if np.isnan(xs[i]) else below[i]
