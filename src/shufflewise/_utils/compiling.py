"""Compiling. A kernel calls helpers in its own file only, or its cache would go stale."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # No cache folder can be written.
        return numba.njit(function, nogil=True)


def intrinsic(function: Callable[..., Any]) -> Any:
    return numba.extending.intrinsic(function)


def helper(function: Callable[..., Any]) -> Any:
    """A helper allocates nothing, and so need not count references to its arrays."""
    return numba.njit(function, forceinline=True, _nrt=False)
