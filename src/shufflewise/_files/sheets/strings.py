"""Columns of text as Arrow keeps them: the bytes of all the cells, and where each cell starts."""

import numpy as np
import pyarrow
from pyarrow import compute

from shufflewise._utils.arrays import Array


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


def is_blank(cells: pyarrow.Array) -> Array:
    return np.asarray(compute.equal(compute.utf8_trim_whitespace(cells), ""))
