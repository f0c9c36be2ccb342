"""Reading a model's numeric input: dense, sparse, or too large to make at once."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._models.forms import Matrix
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.threads import Lock

CHUNK_VALUES = 2**18
"""A dense piece of this size stays in the processor's cache."""
MOST_COPIED = 2**26
"""A table of more values than this, which is half a GiB of doubles, is encoded piece by piece."""
PIECE_VALUES = 2**21
"""Such a piece is large enough to repay a call to the model's preprocessing."""
SLAB_VALUES = 2**24
"""Neighbouring columns of such a table are kept, up to this size, to save passes over it."""
SHORT_ROW = 128
"""A row of so few bytes is two cache lines, and costs no more to copy than a part of it."""
SPARSE_SPAN = 8
"""Columns that are fewer than one in so many of their span are faster picked than sliced."""


def numeric_input(table: Table, encode: Callable[[Table], Matrix]) -> Matrix:
    """Return the encoded table, or a stand-in for it if a dense copy would be too large."""
    if table.n_rows * table.width <= MOST_COPIED:
        return encode(table)
    head = encode(table.take(np.arange(2)))
    return encode(table) if sparse.issparse(head) else Piecemeal(table, encode, head)


class Piecemeal:
    """A large table's numeric form, of which rows are made as they are asked for."""

    def __init__(self, table: Table, encode: Callable[[Table], Matrix], head: Array) -> None:
        self._table = table
        self._encode = encode
        self.shape = (table.n_rows, head.shape[1])
        self.dtype = head.dtype
        self._slab = np.empty((0, 0))
        self._first = 0
        """The first of the columns that the slab holds."""
        self._lock = Lock()

    def __getitem__(self, rows: Array | slice) -> Matrix:
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return self._encode(self._table.take(rows))

    def whole(self, columns: slice = slice(None), order: Literal["C", "F"] = "C") -> Array:
        """Return a span of columns for all the rows."""
        dense = np.empty((self.shape[0], len(range(self.shape[1])[columns])), self.dtype, order)
        for rows in pieces(self):
            dense[rows] = self[rows][:, columns]
        return dense

    def narrowed(self, columns: Array) -> tuple[Matrix, Array]:
        """Return a slab that holds these columns, unless they are far apart, and their places."""
        width = max(1, SLAB_VALUES // self.shape[0])
        if not len(columns) or np.ptp(columns) > width // 2:
            return self, columns
        with self._lock:
            if columns.min() < self._first or columns.max() >= self._first + self._slab.shape[1]:
                self._first = max(0, columns.min() - 1)
                self._slab = self.whole(slice(self._first, columns.min() + width), "F")
            return self._slab, columns - self._first


def narrowed(matrix: Matrix, columns: Array) -> tuple[Matrix, Array]:
    """Return a matrix from which these columns are quick to read, and their places in it."""
    return matrix.narrowed(columns) if isinstance(matrix, Piecemeal) else (matrix, columns)


def pieces(matrix: Matrix, width: int | None = None) -> list[slice]:
    """Cut a matrix's rows for a pass over so many of its columns."""
    if isinstance(matrix, Piecemeal):
        return cut(matrix.shape[0], max(1, PIECE_VALUES // matrix.shape[1]))
    return chunks(matrix.shape[0], matrix.shape[1] if width is None else width)


def chunks(n_rows: int, width: int, at_least: int = 1) -> list[slice]:
    """Cut rows of `width` values into chunks that stay in the processor's cache."""
    return cut(n_rows, max(at_least, CHUNK_VALUES // max(1, width)))


def gather(matrix: Matrix, rows: Array | slice, columns: Array, absent: float = 0.0) -> Array:
    """Return some columns of some rows, which may have any shape, as a dense array to be read."""
    if isinstance(matrix, Piecemeal):
        values = matrix[rows if isinstance(rows, slice) else rows.ravel()][:, columns]
        return np.asarray(values if isinstance(rows, slice) else values.reshape(*rows.shape, -1))
    if sparse.issparse(matrix):
        rows = np.arange(matrix.shape[0])[rows] if isinstance(rows, slice) else rows
        entries = matrix[rows.ravel()][:, columns].tocoo()
        dense = np.full(entries.shape, absent, matrix.dtype)
        dense[entries.row, entries.col] = entries.data
        return dense.reshape(*rows.shape, len(columns))
    first, end = (columns.min(), columns.max() + 1) if len(columns) else (0, 0)
    is_mostly_wanted = matrix.strides[0] <= SHORT_ROW or 2 * len(columns) > matrix.shape[1]
    if isinstance(rows, slice):
        span = matrix[rows, first:end]
    elif matrix.flags.c_contiguous and is_mostly_wanted:
        span = matrix.take(rows, axis=0)[..., first:end]  # Whole rows are much the fastest to copy.
    elif end - first > SPARSE_SPAN * len(columns):
        return np.asarray(matrix[rows[..., None], columns])
    else:
        span = matrix[rows, first:end]
    is_whole_span = np.array_equal(columns, np.arange(first, end))
    return np.asarray(span if is_whole_span else span[..., columns - first])
