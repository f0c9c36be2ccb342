"""Undoing what Dask does to text.

It turns every column of objects into strings, with a missing value that encoders take for an
unknown level. The model must get what it was trained on.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._models.columns import trained_names
from shufflewise._models.levels import known_levels


def odd_levels(estimator: Any) -> dict[Hashable, dict[Any, Any]]:
    """Return, by column, the model's levels that are not text, under the text that Dask gives."""
    if not (names := trained_names(estimator)):
        return {}
    return {
        names[j]: {
            np.nan if level is None else str(level): level
            for level in levels
            if level is None or not (isinstance(level, str) or pd.isna(level))
        }
        for j, levels in known_levels(estimator).items()
    }


def restored(part: pd.DataFrame, levels: Mapping[Hashable, Mapping[Any, Any]]) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, kind in part.dtypes.items():
        odd = levels.get(name, {})
        is_dasks = isinstance(kind, pd.StringDtype) and kind.na_value is pd.NA
        if is_dasks or (np.nan in odd and kind != "category"):
            values = part[name].to_numpy(object, copy=True, na_value=np.nan)
            if odd:
                values = np.array([odd.get(value, value) for value in values], object)
            part[name] = pd.Series(values, part.index, object if odd else None)
    return part
