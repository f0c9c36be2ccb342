"""Where rows are in a partitioned table, and bringing those of one stratum together."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array

PLACE = "__shufflewise_place__"
KEY = "__shufflewise_key__"
ROOM = 2**40
"""No partition has so many rows, so the places of two never meet."""


def places_in(part: pd.DataFrame, number: int) -> Array:
    """Return numbers that rise through the table as it was given, by one between neighbours."""
    if PLACE in part:
        return np.asarray(part[PLACE])
    return np.asarray(number * ROOM + np.arange(len(part)))


def regrouped(X: Any, label: Any, periods: pd.Series | None) -> Any:
    """Move the rows that share a label, or in a panel its period, into one partition."""
    # Dask's shuffle delivers rows in any order, so number them first and sort them after.
    meta = X._meta.assign(**{PLACE: 0, KEY: np.uint64(0)})
    X = X.map_partitions(partial(_keyed, label=label, periods=periods), meta=meta).shuffle(KEY)
    return X.map_partitions(pd.DataFrame.sort_values, PLACE)


def _keyed(
    part: pd.DataFrame, label: Any, periods: pd.Series | None, partition_info: Any = None
) -> pd.DataFrame:
    places, labels = places_in(part, partition_info["number"]), part[label]
    if periods is not None:
        labels = periods.reindex(labels.to_numpy(), fill_value=-1)
    return part.assign(**{PLACE: places, KEY: hashed(labels)})


def hashed(labels: pd.Series) -> Array:
    """Return a large number for each label, whichever type its partition stores it in."""
    keys = labels.to_numpy()
    if keys.dtype.kind in "mM":
        keys = keys.astype(f"{keys.dtype.kind}8[ns]")
    elif keys.dtype.kind in "iub":
        keys = keys.astype(np.int64)
    elif keys.dtype.kind == "f":  # As whole numbers are stored where they have a gap.
        is_whole = (abs(keys) < 2.0**63) & (keys == keys.round())
        whole = np.where(is_whole, keys, 0).astype(np.int64)
        keys = np.where(is_whole, whole, keys.astype(np.float64).view(np.int64))
    return np.asarray(pd.util.hash_array(keys))
