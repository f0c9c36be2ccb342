"""Columns of text as Arrow keeps them: the bytes of all the cells, and where each cell starts."""

from collections.abc import Iterator

import numpy as np
import pyarrow
from pyarrow import compute

from shufflewise._utils.arrays import Array, cut

CELLS_AT_ONCE = 2**16
"""Several passes over so many cells find them in the cache."""


def pieces(cells: pyarrow.ChunkedArray) -> Iterator[tuple[slice, pyarrow.Array]]:
    """Yield each run of rows with its cells, joined into one array."""
    for rows in cut(len(cells), CELLS_AT_ONCE):
        yield rows, cells[rows].combine_chunks()


def bytes_of(cells: pyarrow.Array) -> tuple[Array, Array]:
    """Return the bytes of large strings, and each cell's start followed by the last one's end."""
    _, offsets, text = cells.buffers()
    offsets = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    text = np.frombuffer(text or b"", np.uint8)[offsets[0] : offsets[-1]]
    return text, offsets - offsets[0] if offsets[0] else offsets


def strings_from(text: Array, offsets: Array, is_present: Array | None = None) -> pyarrow.Array:
    """Return the large strings that `bytes_of` would take apart into this text and offsets."""
    present = None if is_present is None else pyarrow.array(is_present).buffers()[1]
    buffers = [present, pyarrow.py_buffer(offsets), pyarrow.py_buffer(text)]
    return pyarrow.Array.from_buffers(pyarrow.large_string(), len(offsets) - 1, buffers)


def is_blank(cells: pyarrow.ChunkedArray) -> Array:
    return np.array(compute.equal(compute.utf8_trim_whitespace(cells), ""))
