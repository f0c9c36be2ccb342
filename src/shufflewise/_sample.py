"""The rows under study: a table, with the target, weights and labels that go with it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from shufflewise._common import Array, is_whole, quoted, suggestion
from shufflewise._table import Table, as_table


@dataclass(frozen=True)
class Sample:
    table: Table
    y: Any
    """The target in the caller's container, or None."""
    weights: Array | None = None
    strata: Array | None = None
    """Rows swap values only with rows that have the same code here."""
    groups: Array | None = None
    label_columns: tuple[int, ...] = ()
    """Columns of the table that say what a row is, and so are not features."""

    def take(self, rows: Array) -> Self:
        per_row = {name: getattr(self, name) for name in ("y", "weights", "strata", "groups")}
        taken = {name: take_rows(values, rows) for name, values in per_row.items()}
        return replace(self, table=self.table.take(rows), **taken)

    def without_labels(self) -> Self:
        return replace(self, table=self.table.without(self.label_columns), label_columns=())

    @property
    def target(self) -> Array:
        """The target as an array, flat if it is one column."""
        values = np.asarray(self.y)
        return values[:, 0] if values.shape[1:] == (1,) else values


def take_rows(values: Any, rows: Array) -> Any:
    return None if values is None else _safe_indexing(values, rows)


def read_sample(
    X: Any, y: Any, sample_weight: Any = None, within: Any = None, groups: Any = None
) -> Sample:
    """Check the caller's data and line it up by position."""
    table = as_table(X)
    strata = None if within is None else _read_labels(table, within, "within")
    return Sample(
        table,
        y=None if y is None else _read_target(table, y),
        weights=None if sample_weight is None else _read_weights(table, sample_weight),
        strata=None if strata is None else pd.factorize(strata, use_na_sentinel=False)[0],
        groups=None if groups is None else _read_groups(table, groups),
        label_columns=(table.position(groups, "groups"),) if _is_column(table, groups) else (),
    )


def _read_target(table: Table, y: Any) -> Any:
    values = _per_row(table, y, "y")
    if not sparse.issparse(values):
        _refuse_missing(values, "y")
    return y if hasattr(y, "shape") else values


def _read_weights(table: Table, sample_weight: Any) -> Array:
    weights: Array = _flat(table, sample_weight, "sample_weight")
    _refuse_missing(weights, "sample_weight")
    weights = np.asarray(pd.to_numeric(weights, errors="coerce"), np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise ValueError("sample_weight must be finite numbers, none negative and not all zero.")
    return weights


def _read_groups(table: Table, groups: Any) -> Array:
    labels = _read_labels(table, groups, "groups")
    _refuse_missing(labels, "groups")
    return labels


def _is_column(table: Table, source: Any) -> bool:
    return is_whole(source) or source in table


def _read_labels(table: Table, source: Any, argument: str) -> Array:
    """Read one label per row from a column, an index level or an array."""
    if _is_column(table, source):
        return table.column(table.position(source, argument))
    if not isinstance(source, str):
        return _flat(table, source, argument)
    levels = table.native.index.names if isinstance(table.native, pd.DataFrame) else []
    if source in levels:
        return np.asarray(table.native.index.get_level_values(source))
    raise ValueError(
        f"{argument}={quoted(source)} is not a column or index level of X. "
        + suggestion(source, [*table.names, *filter(None, levels)])
    )


def _flat(table: Table, values: Any, argument: str) -> Array:
    array = _per_row(table, values, argument)
    if array.size != table.n_rows:
        raise ValueError(f"{argument} must have one value per row, but has shape {array.shape}.")
    return np.ravel(array)


def _per_row(table: Table, values: Any, argument: str) -> Any:
    array = values if sparse.issparse(values) else np.asarray(values)
    if array.ndim == 0:
        raise TypeError(f"{argument} must have one value per row of X, but is {quoted(values)}.")
    if array.shape[0] != table.n_rows:
        raise ValueError(f"{argument} has {array.shape[0]} rows, but X has {table.n_rows}.")
    if isinstance(values, pd.Series | pd.DataFrame) and isinstance(table.native, pd.DataFrame):
        ours, theirs = table.native.index, values.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            raise ValueError(
                f"{argument} has the index labels of X in another order, and rows match by "
                f"position. Pass {argument}.loc[X.index] to match them by label, or "
                f"{argument}.to_numpy() if the order is already right."
            )
    return array


def _refuse_missing(values: Array, argument: str) -> None:
    missing = np.flatnonzero(pd.isna(values).reshape(len(values), -1).any(axis=1))
    if len(missing):
        raise ValueError(
            f"{argument} is missing in {len(missing)} of {len(values)} rows, first at position "
            f"{missing[0]}. Drop those rows or fill them."
        )
