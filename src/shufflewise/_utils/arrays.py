"""The types of arrays and of column positions, and cutting a range into slices."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = tuple[int, ...]
"""Positions of the columns that are shuffled as one."""


def cut(total: int, size: int) -> list[slice]:
    """Return slices of `size` that cover `range(total)`. The last may be shorter."""
    return [slice(first, min(first + size, total)) for first in range(0, total, size)]
