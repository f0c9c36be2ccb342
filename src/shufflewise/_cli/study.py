"""From a file and the options to the arguments of a measurement."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.folds import Folding, periods_of
from shufflewise._cli.reading import read_file
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles
from shufflewise._cli.saved_models.inputs import for_saved_model, takes_all, text_inputs
from shufflewise._cli.targets import LARGEST, read_target
from shufflewise._data.periods import order_periods
from shufflewise._files.cells import Cells
from shufflewise._files.columns import Habits, kind_of, read_columns
from shufflewise._files.digit_dates import as_days, with_dates
from shufflewise._files.identifiers import why_not_a_feature
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._folds.ties.copies import row_hashes
from shufflewise._folds.ties.finding import find_ties
from shufflewise._measure.scorers import usual_score
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed, untargeted


@dataclass(frozen=True)
class Study:
    X: pd.DataFrame
    y: pd.Series
    labels: dict[str, pd.Series]
    roles: Roles
    n_classes: int
    """0 for regression."""
    notes: list[str]
    horizon: int = 1
    """Over how many times the targets overlap, as given or as found."""

    def options(self, request: Request) -> dict[str, Any]:
        """Return the options that all the measuring functions share."""
        labels = {name: self.labels.get(name) for name in ("within", "groups", "period", "asset")}
        return labels | {
            "horizon": request.horizon if request.period else None,
            "scoring": request.scoring or usual_score(self.n_classes, bool(request.period)),
            "n_repeats": request.n_repeats,
            "feature_groups": self.roles.together,
            "random_state": request.seed,
            "engine": request.engine,
            "intervals": True,
        }

    def folding(self, request: Request) -> Folding:
        return Folding(request, self.y, self.labels, bool(self.n_classes), self.horizon)

    def splitter(self, request: Request) -> Any:
        return self.folding(request).splitter()


def prepare(request: Request, sheet: Sheet, model: Any = None) -> Study:
    """Read the columns that are needed, and say how they were read."""
    roles, cells = assign_roles(request, sheet.names, model), Cells(sheet)
    reading = read_file(request, cells, roles, [] if model is None else text_inputs(model, roles))
    X, y, labels, notes = reading.X, reading.y, reading.labels, []
    has_target, horizon = y.notna(), request.horizon or 1
    if model is None:
        X = with_dates(X, request.dates)
    if model is None and not request.period:
        table = pd.concat([X, *_unused_columns(request, cells, roles)], axis=1)
        ties = find_ties(table[has_target], list(X), y[has_target], labels, request.horizon)
        labels, notes, horizon = ties.labels, ties.notes, ties.horizon
        # A column that the user chose as a feature stays one.
        taken = [name for name in ties.columns if name in X]
        if taken and not (roles.is_chosen or roles.together):
            X = X.drop(columns=taken)
            say(f"The folds go by {listed(taken)}. Name a column in --features to measure it too.")
    X = _features(X, roles.is_chosen or (model is not None and takes_all(model, X)), notes)
    notes += reading.notes + untargeted((~has_target).sum())
    rows = y.index[has_target]
    if "order_by" in labels:
        rows = _in_time_order(labels["order_by"].loc[rows].dropna(), X, y)
    if not rows.equals(y.index):
        X, y = X.loc[rows], y.loc[rows]
    labels = {name: each.loc[rows] for name, each in labels.items()}
    if model is None:
        X, (y, n_classes) = (
            _for_our_models(X, notes),
            read_target(y, request.task, bool(request.period)),
        )
    else:
        X, y, n_classes = for_saved_model(model, request, cells, X, y)
    X = _ranked(X, periods_of(labels)) if request.rank else X
    return Study(X, y, labels, roles, n_classes, notes, horizon)


def _unused_columns(request: Request, cells: Cells, roles: Roles) -> list[pd.DataFrame]:
    """A date or an identifier ties the rows together even when it is not a feature."""
    used, columns = {roles.target, *roles.inputs, *roles.labels.values()}, []
    for j, name in enumerate(cells.sheet.names):
        if name not in used:
            with suppress(BadInput):  # It may have been dropped because it cannot be read.
                column = read_columns(cells, [j], Habits(request.decimal, request.dates))
                columns.append(with_dates(column, request.dates))
    return columns


def _in_time_order(times: pd.Series, X: pd.DataFrame, y: pd.Series) -> pd.Index:
    """Return the rows from first to last. Within one time their values decide, not the file."""
    hashes = row_hashes([each[times.index] for each in (*(X[name] for name in X), y)])
    return times.index[np.lexsort((hashes, order_periods(times, "--order-by")[0]))]


def _ranked(X: pd.DataFrame, periods: Array) -> pd.DataFrame:
    """A column that is the same for all of a period's assets has no ranks, and stays as it is."""
    by_period, X = X.select_dtypes("number").groupby(periods, observed=True), X.copy()
    varying = (by_period.max() > by_period.min()).any().loc[lambda varies: varies].index
    X[varying] = by_period.rank(pct=True)[varying] - 0.5
    return X


def _features(X: pd.DataFrame, is_settled: bool, notes: list[str]) -> pd.DataFrame:
    kinds: dict[str, list[Any]] = defaultdict(list)
    left_out: dict[str, list[Any]] = defaultdict(list)
    for name, values in X.items():
        reason = None if is_settled else why_not_a_feature(values)
        (left_out[reason] if reason else kinds[kind_of(values)]).append(name)
    for kind, names in kinds.items():
        say(f"  {kind} ({len(names)}): {listed(names, 40)}")
    notes += [
        Note(f"Left out as {reason}: {listed(names)}.", "--features can name them.")
        for reason, names in left_out.items()
    ]
    X = X.drop(columns=[name for names in left_out.values() for name in names])
    if X.columns.empty:
        raise BadInput(" ".join(["No column is left to be a feature.", *notes]))
    return X


def _for_our_models(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    X, infinite = X.copy(deep=False), []
    for name, values in list(X.items()):
        if kind_of(values) == "date":
            X[name] = as_days(values)
        elif kind_of(values) == "number" and (sizes := values.abs()).max() > LARGEST:
            # No model of ours minds a column's unit, so one that is huge throughout is scaled down.
            usual = sizes[np.isfinite(sizes) & (sizes > 0)].quantile(0.5, interpolation="lower")
            scale = usual if usual > np.sqrt(LARGEST) else 1
            X[name] = (values / scale).mask(sizes / scale > LARGEST)
            if X[name].count() < values.count():
                infinite.append(name)
    if infinite:
        notes.append(
            f"Infinite values were taken as missing in {listed(infinite)}, as were any over "
            f"{LARGEST:.0e}."
        )
    return X
