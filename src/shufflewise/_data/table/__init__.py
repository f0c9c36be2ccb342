"""One face for any frame or array. The model always gets back the container that X came in."""

from collections import Counter
from typing import Any

import narwhals.stable.v2 as nw
import pandas as pd
from scipy import sparse

from shufflewise._data.table.base import Blend, Table
from shufflewise._data.table.containers import (
    ArrayTable,
    FrameTable,
    PandasTable,
    SequenceTable,
    SparseTable,
)
from shufflewise._utils.arrays import to_array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import listed

__all__ = ["Blend", "Table", "as_table"]


def as_table(X: object, fewest_rows: int = 2) -> Table:
    """Wrap the caller's X, and refuse what is no table.

    Some of the messages have the words that scikit-learn's checks of an estimator look for.
    """
    table = _wrap(X)
    repeated = [name for name, count in Counter(table.names).items() if count > 1]
    if repeated:
        raise BadInput(f"X has more than one column named {listed(repeated)}. Rename them.")
    shape = table.native.shape
    if not table.names:
        raise BadInput(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_rows < fewest_rows:
        raise BadInput(f"X needs at least {fewest_rows} rows, but has {table.n_rows} sample(s).")
    return table


def _wrap(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        return PandasTable(X, X.columns)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise BadType("X is a lazy frame. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        return FrameTable(frame.to_native(), frame.columns)
    values = X if sparse.issparse(X) else to_array(X)
    if values.ndim not in (2, 3) or 0 in values.shape[2:]:
        raise BadInput(
            "X must be a table of rows and columns, or an array of rows, features and steps, but "
            f"is a {type(X).__name__} of shape {values.shape}. Reshape your data."
        )
    if values.dtype.kind == "c":
        raise BadInput("Complex data not supported in X.")
    names = [f"x{j}" for j in range(values.shape[1])]
    if values.ndim == 3:
        return SequenceTable(values, names)
    if not sparse.issparse(X):
        return ArrayTable(values, names)
    matrix = X.asformat("csc" if X.format == "csc" else "csr", copy=True)
    matrix.sum_duplicates()  # On a copy, since even reading a sparse matrix may reorder it.
    return SparseTable(matrix, names)
