"""Keeping the tiles' memory in the process.

glibc hands a large block back to the system when it is freed, so each tile would fault all its
pages in again. That adds a third to the time or more. Elsewhere these functions do no harm.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

KEPT_BYTES, SMALL_BYTES = 30 * 2**20, 2**16


@cache
def keep_large_blocks() -> None:
    """Once glibc has freed a block of some size, it keeps smaller ones.

    A second such block would lie in the heap, and freeing it could make glibc shrink the heap.
    """
    np.empty(KEPT_BYTES, np.uint8)


@contextmanager
def room_in_heap() -> Iterator[None]:
    """Dask's workers turn that off, but free room below a block in use is never handed back."""
    blocks = [np.empty(SMALL_BYTES, np.uint8) for _ in range(KEPT_BYTES // SMALL_BYTES)]
    blocks[:] = [max(blocks, key=lambda block: block.ctypes.data)]
    yield
