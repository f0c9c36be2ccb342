"""Checking the caller's table, target, weights and labels, and lining them up as a sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.panel import read_panel
from shufflewise._data.sample import Sample
from shufflewise._data.segments import Segmenting
from shufflewise._data.table import Table, as_table
from shufflewise._utils.arguments import is_whole, require_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted, suggestion


@dataclass(frozen=True)
class Labels:
    """What the rows are. Each is a column name, an index level name or an array."""

    within: Any = None
    groups: Any = None
    period: Any = None
    asset: Any = None
    horizon: int | None = None
    by: Any = None

    def __post_init__(self) -> None:
        if self.period is None and not (self.asset is None and self.horizon is None):
            raise BadInput("asset and horizon describe a panel, so they need period too.")
        if self.horizon is not None:
            require_whole("horizon", self.horizon, 1)


def read_sample(X: Any, y: Any, sample_weight: Any, labels: Labels) -> Sample:
    """Check the caller's data and line it up by position. A panel comes back in time order."""
    table = as_table(X)
    label_columns = {
        table.position(source, name)
        for name in ("groups", "period", "asset")
        if (source := getattr(labels, name)) is not None and _is_column(table, source)
    }
    if isinstance(sample_weight, str) or table.is_named_by(sample_weight):
        if sample_weight in table:
            label_columns.add(table.position(sample_weight, "sample_weight"))
        sample_weight = _find_labels(table, sample_weight, "sample_weight")
    if isinstance(y, str):
        label_columns.add(table.position(y, "y"))
        y = table.column(table.position(y, "y"))
    y = None if y is None else _read_target(table, y, allow_missing=labels.period is not None)
    within, groups, periods, assets = (
        _read_labels(table, getattr(labels, name), name)
        for name in ("within", "groups", "period", "asset")
    )
    sample = Sample(
        table,
        y,
        origin=np.arange(table.n_rows),
        n_given=table.n_rows,
        weights=None if sample_weight is None else _flat(table, sample_weight, "sample_weight"),
        strata=None if within is None else pd.factorize(within, use_na_sentinel=False)[0],
        groups=None if groups is None else np.asarray(groups),
        label_columns=tuple(sorted(label_columns)),
    )
    if periods is not None:
        sample = _in_time_order(sample, periods, assets, labels.horizon)
    if labels.by is not None:
        by = _read_labels(table, labels.by, "by")[sample.origin]
        segmenting = Segmenting.of(by)
        sample = replace(sample, segmenting=segmenting, segments=segmenting.codes(by))
    # Checked last, since a row that a panel leaves out needs no weight.
    return (
        sample
        if sample.weights is None
        else replace(sample, weights=checked_weights(sample.weights))
    )


def _in_time_order(sample: Sample, periods: Any, assets: Any, horizon: int | None) -> Sample:
    target = None if sample.y is None else sample.target
    if target is not None and target.ndim != 1:
        raise BadInput("y must be one column when there is a period.")
    layout, rows = read_panel(
        periods, None if assets is None else np.asarray(assets), target, horizon
    )
    sample = replace(sample, ends=layout.ends)
    if not np.array_equal(rows, sample.origin):
        sample = sample.take(rows)
    return sample.in_periods(layout.periods[rows], layout.panel, layout.notes)


def _read_target(table: Table, y: Any, allow_missing: bool) -> Any:
    values = _per_row(table, y, "y")
    if not (allow_missing or sparse.issparse(values)):
        _refuse_missing(values, "y")
    return y if hasattr(y, "shape") else values


def checked_weights(weights: Array, may_be_zero: bool = False) -> Array:
    weights = np.asarray(pd.to_numeric(weights, errors="coerce"), np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise BadInput("sample_weight must be finite numbers, none negative or missing.")
    if not (may_be_zero or weights.any()):
        raise BadInput("sample_weight is zero in every row.")
    return weights


def _is_column(table: Table, source: Any) -> bool:
    return is_whole(source) or source in table


def _read_labels(table: Table, source: Any, argument: str) -> Any:
    """Read one label per row from a column, an index level or an array."""
    if source is None:
        return None
    labels = _find_labels(table, source, argument)
    values = _flat(table, labels, argument)
    if argument not in ("within", "by"):
        _refuse_missing(values, argument)
    is_ordered = getattr(getattr(labels, "dtype", None), "ordered", False)
    if argument == "by" and isinstance(labels, pd.Series | pd.Index):
        return labels.array  # NumPy would turn whole numbers with gaps into floats.
    return pd.Categorical(labels) if is_ordered else values


def _find_labels(table: Table, source: Any, argument: str) -> Any:
    is_pandas = isinstance(table.native, pd.DataFrame)
    if _is_column(table, source):
        position = table.position(source, argument)
        return table.native.iloc[:, position] if is_pandas else table.column(position)
    if not isinstance(source, str):
        return source
    levels = table.native.index.names if is_pandas else []
    if source in levels:
        return table.native.index.get_level_values(source)
    raise BadInput(
        f"{argument}={quoted(source)} is not a column or index level of X. "
        + suggestion(source, [*table.names, *filter(None, levels)])
    )


def _flat(table: Table, values: Any, argument: str) -> Array:
    array = _per_row(table, values, argument)
    if array.size != table.n_rows:
        raise BadInput(f"{argument} must have one value per row, but has shape {array.shape}.")
    return np.ravel(array)


def _per_row(table: Table, values: Any, argument: str) -> Any:
    array = values if sparse.issparse(values) else np.asarray(values)
    if array.ndim == 0:
        raise BadType(f"{argument} must have one value per row of X, but is {quoted(values)}.")
    if array.shape[0] != table.n_rows:
        raise BadInput(f"{argument} has {array.shape[0]} rows, but X has {table.n_rows}.")
    require_aligned(table.native, values, argument)
    return array


def require_aligned(X: Any, values: Any, argument: str) -> None:
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame)):
        return
    ours, theirs = X.index, values.index
    if ours.nlevels == len(set(ours.names)) > 1 and set(ours.names) == set(theirs.names):
        theirs = theirs.reorder_levels(ours.names)
    if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
        raise BadInput(
            f"{argument} has the index labels of X in another order, and rows match by "
            f"position. Pass {argument}.loc[X.index] to match them by label, or "
            f"{argument}.to_numpy() if the order is already right."
        )


def _refuse_missing(values: Array, argument: str) -> None:
    # A survival target has named fields, which pandas 2 cannot look into.
    fields = [values[name] for name in values.dtype.names] if values.dtype.names else [values]
    gaps = [pd.isna(field).reshape(len(values), -1).any(axis=1) for field in fields]
    missing = np.flatnonzero(np.any(gaps, axis=0))
    if len(missing):
        raise BadInput(
            f"{argument} is missing in {len(missing)} of {len(values)} rows, first at position "
            f"{missing[0]}. Drop those rows or fill them."
        )
