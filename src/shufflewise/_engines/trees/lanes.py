"""Lanes: columns recoded as bytes, so that every split is the same test on one byte.

A row goes left when `byte & mask <= cut`. A numeric lane ranks a column among up to 255 of its
thresholds, with NaN at one end. A categorical lane holds the outcomes of eight splits as bits.
"""

import numpy as np
from numba import uintp
from scipy import sparse

from shufflewise._engines.matrices import gather, pieces
from shufflewise._engines.trees.packing import packed
from shufflewise._engines.trees.walk_kernel import go_right
from shufflewise._models.forms import LEAF, Matrix, Trees
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import kernel
from shufflewise._utils.threads import for_each

EDGES = 255
"""The thresholds in a numeric lane, so that a value's rank among them fits in a byte."""
BYTE_BITS = 8
ALL_BITS = 0b1111_1111
TOP_BIT = 0b1000_0000
ROWS_RANKED = 256
"""So many bisections go on side by side, so that their memory reads overlap."""
FEW_EDGES = 16
"""So few are quicker to try one by one, on whole vectors of values, than to bisect."""


class Lanes:
    """The test at each node (`lane`, `mask`, `cut`), and the `column` behind each lane.

    They allow for NaN only in the columns where the matrix has it, unless `any_gaps` is set.
    """

    def __init__(self, trees: Trees, matrix: Matrix, any_gaps: bool = False) -> None:
        self._trees = trees
        self._matrix = matrix
        self.takes_nan = np.ones(matrix.shape[1], bool)
        """By column."""
        if not (any_gaps or sparse.issparse(matrix)):
            totals = [np.einsum("ij->j", matrix[rows]) for rows in pieces(matrix)]
            self.takes_nan = np.isnan(np.sum(totals, axis=0))
        self.lane = np.zeros(len(trees.column), np.intp)
        self.mask = np.full(len(trees.column), ALL_BITS)
        self.cut = np.zeros(len(trees.column), np.intp)
        is_numeric = trees.column != LEAF
        is_numeric[trees.categories.node] = False
        self._lay_numeric(np.flatnonzero(is_numeric))
        self._lay_categorical(trees.categories.node)
        self._used = np.unique(self.column)
        self._bytes = None if sparse.issparse(matrix) else self._recode(matrix)
        """The whole table recoded. A sparse one is recoded piece by piece, as needed."""

    def _lay_numeric(self, nodes: Array) -> None:
        """Give lanes to splits on numbers.

        A family is the splits of one column that send NaN the same way, if the column has any.
        Its distinct thresholds, or edges, fill one lane after another in rising order.
        """
        column = self._trees.column[nodes]
        threshold = self._trees.threshold[nodes]
        nan_left = self._trees.missing_left[nodes] & self.takes_nan[column]
        family = 2 * column + nan_left
        order = np.lexsort((threshold, family))
        threshold = threshold[order]
        opens_family = np.diff(family[order], prepend=-1) != 0
        opens_edge = opens_family.copy()
        opens_edge[1:] |= threshold[1:] != threshold[:-1]
        edge = np.cumsum(opens_edge)
        familys_first_edge = np.maximum.accumulate(np.where(opens_family, edge, 0))
        self.cut[nodes[order]] = cut = (edge - familys_first_edge) % EDGES
        opens_lane = opens_edge & (cut == 0)
        self.lane[nodes[order]] = lane = np.cumsum(opens_lane) - 1
        self.column = column[order[opens_lane]].astype(np.intp)
        self._nan_byte = np.where(nan_left[order[opens_lane]], 0, EDGES).astype(np.uint8)
        self._edges = np.full((len(self.column), EDGES), np.inf)
        self._edges[lane, cut] = threshold

    def _lay_categorical(self, nodes: Array) -> None:
        """Give each split on a set of codes one bit of a lane, which is set to go right."""
        self._category_splits: list[tuple[int, Array]] = []
        if not len(nodes):
            return
        in_place = np.arange(self._matrix.shape[1])
        self._forest, numbers = packed(
            self._trees, self._trees.value, in_place, np.dtype(np.float64)
        )
        for column in np.unique(self._trees.column[nodes]):
            splits = nodes[self._trees.column[nodes] == column]
            byte, bit = np.divmod(np.arange(len(splits)), BYTE_BITS)
            self.lane[splits] = len(self.column) + byte
            self.mask[splits] = TOP_BIT >> bit
            self._category_splits.append((len(self.column), numbers[splits]))
            self.column = np.append(self.column, np.full(byte[-1] + 1, column))

    def take(self, rows: Array, lanes: Array) -> Array:
        """Return the bytes of some lanes for some rows, which may have any shape."""
        if self._bytes is not None:
            return np.ascontiguousarray(gather(self._bytes, rows, lanes))
        recoded = self._recode(self._matrix[rows.ravel()])
        return recoded.take(lanes, axis=1).reshape(*rows.shape, len(lanes))

    def _recode(self, matrix: Matrix) -> Array:
        recoded = np.empty((matrix.shape[0], len(self.column)), np.uint8)

        def fill(piece: slice) -> None:
            values = gather(matrix, piece, self._used, self._trees.absent)
            values = np.require(values, np.float64, ["C", "W"])
            self.recode(self._used, values, recoded[piece])

        for_each(fill, pieces(matrix, len(self._used)))
        return recoded

    def recode(self, columns: Array, values: Array, out: Array) -> None:
        """Fill `out`, by row and lane, with all the lanes of the columns that `values` holds."""
        place = np.full(self._matrix.shape[1], -1)
        place[columns] = np.arange(len(columns))
        source = place[self.column]
        lanes = np.flatnonzero(source >= 0)
        numeric = lanes[lanes < len(self._edges)]
        _rank(values, source[numeric], self._edges[numeric], self._nan_byte[numeric], out)
        for lane, splits in self._category_splits:
            if source[lane] >= 0:
                codes, inverse = np.unique(values[:, source[lane]], return_inverse=True)
                bits = np.packbits(go_right(self._forest, splits, codes), axis=1)
                first = np.searchsorted(lanes, lane)
                out[:, first : first + bits.shape[1]] = bits[inverse]


@kernel
def _rank(values: Array, source: Array, edges: Array, nan_byte: Array, out: Array) -> None:
    """Set `out[row, lane]` to how many of the lane's edges are below `values[row, source[lane]]`.

    Among many edges, the count is found by bisection, a bit at a time and without a branch.
    """
    xs = np.empty(ROWS_RANKED)
    n_below = np.empty(ROWS_RANKED, np.uintp)
    for first in range(0, len(values), ROWS_RANKED):
        size = min(ROWS_RANKED, len(values) - first)
        for lane in range(len(edges)):
            column, if_nan = uintp(source[lane]), nan_byte[lane]
            for i in range(size):
                xs[i] = values[uintp(first + i), column]
                n_below[i] = 0
            if edges[lane, FEW_EDGES] == np.inf:
                for edge in edges[lane]:
                    if edge == np.inf:
                        break
                    for i in range(size):
                        n_below[i] += uintp(edge < xs[i])
            else:
                for bit in range(BYTE_BITS - 1, -1, -1):
                    step = uintp(1 << bit)
                    for i in range(size):
                        is_below = edges[lane, n_below[i] + step - uintp(1)] < xs[i]
                        n_below[i] += step * uintp(is_below)
            for i in range(size):
                out[uintp(first + i), lane] = if_nan if np.isnan(xs[i]) else n_below[i]
