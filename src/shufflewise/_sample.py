"""The rows under study: a table, with the target, weights and labels that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from shufflewise._common import Array, is_whole, quoted, require_whole, suggestion
from shufflewise._panel import Panel, read_panel
from shufflewise._table import Table, as_table

PER_ROW = ("y", "weights", "strata", "groups", "periods", "origin")


@dataclass(frozen=True)
class Labels:
    """What the rows are. Each is a column name, an index level name or an array."""

    within: Any = None
    groups: Any = None
    period: Any = None
    asset: Any = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        if self.period is None and not (self.asset is None and self.horizon is None):
            raise ValueError("asset and horizon describe a panel, so they need period too.")
        if self.horizon is not None:
            require_whole("horizon", self.horizon, 1)


@dataclass(frozen=True)
class Sample:
    table: Table
    y: Any
    """The target in the caller's container, or None."""
    origin: Array
    """Each row's position in the caller's X."""
    n_given: int
    """How many rows that has."""
    weights: Array | None = None
    strata: Array | None = None
    """Rows swap values only with rows that have the same code here."""
    groups: Array | None = None
    periods: Array | None = None
    """Each row's position in the panel's calendar. The rows are in that order."""
    panel: Panel | None = None
    label_columns: tuple[int, ...] = ()
    """Columns of the table that say what a row is, and so are not features."""
    notes: tuple[str, ...] = ()

    def take(self, rows: Array) -> Self:
        if self.periods is not None:
            rows = np.sort(rows)
        return self._take(rows)

    def _take(self, rows: Array) -> Self:
        taken = {name: take_rows(getattr(self, name), rows) for name in PER_ROW}
        return replace(self, table=self.table.take(rows), **taken)

    def with_columns(self, columns: Sequence[int]) -> Self:
        return replace(self, table=self.table.select(columns), label_columns=())

    def without_labels(self) -> Self:
        return replace(self, table=self.table.without(self.label_columns), label_columns=())

    @property
    def target(self) -> Array:
        """The target as an array, flat if it is one column."""
        values = np.asarray(self.y)
        return values[:, 0] if values.shape[1:] == (1,) else values

    @property
    def shares(self) -> Array:
        """The weights, scaled to add up to 1."""
        weights = np.ones(len(self.origin)) if self.weights is None else self.weights
        return np.asarray(weights / (weights.sum() or 1))

    def spans(self) -> dict[int, slice]:
        """Return the rows of each period."""
        assert self.periods is not None
        periods, first = np.unique(self.periods, return_index=True)
        ends = pairwise([*first.tolist(), len(self.periods)])
        return {period: slice(*span) for period, span in zip(periods.tolist(), ends, strict=True)}


def take_rows(values: Any, rows: Array) -> Any:
    if isinstance(values, np.ndarray):
        return values[rows]
    return None if values is None else _safe_indexing(values, rows)


def read_sample(X: Any, y: Any, sample_weight: Any, labels: Labels) -> Sample:
    """Check the caller's data and line it up by position. A panel comes back in time order."""
    table = as_table(X)
    label_columns = {
        table.position(source, name)
        for name in ("groups", "period", "asset")
        if (source := getattr(labels, name)) is not None and _is_column(table, source)
    }
    if isinstance(y, str):
        label_columns.add(table.position(y, "y"))
        y = table.column(table.position(y, "y"))
    sample = Sample(
        table,
        y=None if y is None else _read_target(table, y, allow_missing=labels.period is not None),
        origin=np.arange(table.n_rows),
        n_given=table.n_rows,
        weights=None if sample_weight is None else _read_weights(table, sample_weight),
        strata=None
        if labels.within is None
        else _codes(_read_labels(table, labels.within, "within")),
        groups=_read_known(table, labels.groups, "groups"),
        label_columns=tuple(sorted(label_columns)),
    )
    if (periods := _read_known(table, labels.period, "period")) is None:
        return sample
    if y is not None and sample.target.ndim != 1:
        raise ValueError("y must be one column when there is a period.")
    target = None if y is None else sample.target
    panel, codes, rows, notes = read_panel(
        periods, _read_known(table, labels.asset, "asset"), target, labels.horizon
    )
    strata = codes if sample.strata is None else codes * (sample.strata.max() + 1) + sample.strata
    sample = replace(sample, strata=strata, periods=codes, panel=panel, notes=tuple(notes))
    return sample if np.array_equal(rows, sample.origin) else sample._take(rows)


def _codes(labels: Array) -> Array:
    return np.asarray(pd.factorize(labels, use_na_sentinel=False)[0])


def _read_target(table: Table, y: Any, allow_missing: bool) -> Any:
    values = _per_row(table, y, "y")
    if not (allow_missing or sparse.issparse(values)):
        _refuse_missing(values, "y")
    return y if hasattr(y, "shape") else values


def _read_weights(table: Table, sample_weight: Any) -> Array:
    weights: Array = _flat(table, sample_weight, "sample_weight")
    _refuse_missing(weights, "sample_weight")
    weights = np.asarray(pd.to_numeric(weights, errors="coerce"), np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise ValueError("sample_weight must be finite numbers, none negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row.")
    return weights


def _read_known(table: Table, source: Any, argument: str) -> Array | None:
    if source is None:
        return None
    labels = _read_labels(table, source, argument)
    _refuse_missing(labels, argument)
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
