"""A 64-bit key for each row of a table, which equal rows share whatever their container."""

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array


def row_keys(table: Table) -> Array:
    """Return sum(a cell's key × an odd factor for its column), modulo 2⁶⁴.

    The key of a zero is zero, so that sparse and dense rows agree.
    """
    factors = pd.util.hash_array(np.arange(1, len(table.names) + 1)) | np.uint64(1)
    keys = np.zeros(table.n_rows, np.uint64)
    if sparse.issparse(table.native):
        entries = table.native.tocoo()
        np.add.at(keys, entries.row, _cell_keys(entries.data) * factors[entries.col])
        return keys
    for j, factor in enumerate(factors):
        keys += _cell_keys(table.column(j)) * factor
    return keys


def _cell_keys(values: Array) -> Array:
    """Numbers count as float32, which is all that CatBoost's Pool keeps, even if they are text."""
    if values.dtype.kind not in "biuf":
        texts = pd.Series(values, dtype=object).map(str).replace({"True": "1", "False": "0"})
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
        is_text = np.isnan(numbers) & pd.notna(values)
        return np.where(is_text, pd.util.hash_array(texts.to_numpy(object)), _cell_keys(numbers))
    with np.errstate(over="ignore"):  # Every NaN gets the same bits, and so do 0.0 and -0.0.
        single = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
    return scattered(single.view(np.uint32).astype(np.uint64))


def scattered(keys: Array) -> Array:
    """Scatter the bits of each key, and keep zero as it is."""
    return np.where(keys == 0, keys, pd.util.hash_array(keys))
