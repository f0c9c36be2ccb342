"""Compiling. A kernel calls helpers in its own file only, or its cache would go stale."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # No cache folder can be written.
        return numba.njit(function, nogil=True)


def intrinsic(function: Callable[..., Any]) -> Any:
    """Register a function that emits LLVM code. Numba's own decorator has no types."""
    return numba.extending.intrinsic(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel, inline. It must allocate nothing: it counts no references."""
    return numba.njit(function, forceinline=True, _nrt=False)
