"""The types of arrays and of column positions, and cutting a range into slices."""

from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = tuple[int, ...]
"""Positions of the columns that are shuffled as one."""


def cut(total: int, size: int) -> list[slice]:
    """Return slices of `size` that cover `range(total)`. The last may be shorter."""
    return [slice(first, min(first + size, total)) for first in range(0, total, size)]


def is_tensor(values: object) -> TypeGuard[Any]:
    """Return whether it is PyTorch's."""
    return hasattr(values, "new_tensor") and not isinstance(values, pd.DataFrame | pd.Series)


def to_array(values: Any) -> Array:
    """Like `np.asarray`, but also for a tensor that has a gradient or is on another device."""
    return np.asarray(values.detach().cpu() if is_tensor(values) else values)
