"""The rows under study: a table, with the target, weights and labels that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.utils import _safe_indexing

from shufflewise._data.panel import Panel
from shufflewise._data.segments import Segmenting
from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array

PER_ROW = ("y", "weights", "strata", "units", "groups", "periods", "ends", "segments", "origin")
MOSTLY_IN_ORDER = 0.75
"""Of rows that follow their neighbour. Shuffled folds leave at most a half."""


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
    units: Array | None = None
    """Rows with the same code here are scored by themselves. The rows are in this order."""
    groups: Array | None = None
    """Rows with the same label here are not independent."""
    periods: Array | None = None
    """Each row's position in the panel's calendar, which folds go by."""
    panel: Panel | None = None
    """If set, errors are those of a series of scores in time."""
    label_columns: tuple[int, ...] = ()
    """Columns of the table that say what a row is, and so are not features."""
    notes: tuple[str, ...] = ()
    ends: Array | None = None
    """In a panel, the first period that shares no time with each row's target."""
    segments: Array | None = None
    """Each row's place among the labels of `segmenting`. It slices the score, and nothing else."""
    segmenting: Segmenting | None = None

    def take(self, rows: Array) -> Self:
        if self.units is not None:
            rows = np.sort(rows)
        taken = {name: take_rows(getattr(self, name), rows) for name in PER_ROW}
        return replace(self, table=self.table.take(rows), **taken)

    def in_periods(self, periods: Array, panel: Panel, notes: Sequence[str] = ()) -> Self:
        """A period is a panel's stratum, its unit of scoring and its step in time, all three."""
        strata = periods if self.strata is None else periods * (self.strata.max() + 1) + self.strata
        return replace(
            self, strata=strata, units=periods, periods=periods, panel=panel, notes=tuple(notes)
        )

    def with_table(self, table: Table) -> Self:
        """Swap in the same rows with other columns. Labels that are among them stay labels."""
        labels = (self.table.names[j] for j in self.label_columns)
        places = tuple(table.position(name, "X") for name in labels if name in table)
        return replace(self, table=table, label_columns=places)

    def with_columns(self, columns: Sequence[int]) -> Self:
        return self.with_table(self.table.select(columns))

    def with_label(self, column: int) -> Self:
        return replace(self, label_columns=tuple(sorted({*self.label_columns, column})))

    def without_labels(self) -> Self:
        return self.with_table(self.table.without(self.label_columns))

    @property
    def rows(self) -> Array:
        return np.arange(self.table.n_rows)

    @property
    def target(self) -> Array:
        """The target as an array, flat if it is one column."""
        values = np.asarray(self.y)
        return values[:, 0] if values.shape[1:] == (1,) else values

    @property
    def is_survival(self) -> bool:
        """Whether the target has named fields, such as an event and its time."""
        return bool(self.target.dtype.names)

    @property
    def shares(self) -> Array:
        """The weights, scaled to add up to 1."""
        weights = np.ones(len(self.origin)) if self.weights is None else self.weights
        return np.asarray(weights / (weights.sum() or 1))

    @property
    def consecutive(self) -> Array:
        """The rows that still follow their neighbour in X, unless the order has been broken up."""
        rows = 1 + np.flatnonzero(np.diff(self.origin) == 1)
        return rows if len(rows) > MOSTLY_IN_ORDER * len(self.origin) else rows[:0]

    def unit_rows(self) -> dict[int, slice]:
        assert self.units is not None
        return spans_of(self.units)


def spans_of(units: Array) -> dict[int, slice]:
    """Return the rows of each unit, given rows that are in order of unit."""
    distinct, starts = np.unique(units, return_index=True)
    bounds = pairwise([*starts.tolist(), len(units)])
    return {unit: slice(*rows) for unit, rows in zip(distinct.tolist(), bounds, strict=True)}


def take_rows(values: Any, rows: Array) -> Any:
    if isinstance(values, np.ndarray):
        return values[rows]
    return None if values is None else _safe_indexing(values, rows)
