"""From a file and the options to the arguments of a measurement."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.cells import Cells
from shufflewise._cli.columns import kind_of, why_not_a_feature
from shufflewise._cli.folds import find_ties, splitter, time_order
from shufflewise._cli.model_inputs import for_saved_model, takes_all, text_inputs
from shufflewise._cli.reading import read_file
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles
from shufflewise._cli.sheets.sheet import Sheet
from shufflewise._cli.targets import read_target
from shufflewise._common import listed, quoted, untargeted
from shufflewise._errors import BadInput
from shufflewise._scorers import usual_score


@dataclass(frozen=True)
class Study:
    X: pd.DataFrame
    y: pd.Series
    labels: dict[str, pd.Series]
    roles: Roles
    n_classes: int
    """0 for regression."""
    notes: list[str]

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

    def splitter(self, request: Request) -> Any:
        return splitter(request, self.y, self.labels, self.n_classes)


def prepare(request: Request, sheet: Sheet, model: Any = None) -> Study:
    """Read the columns that are needed, and say how they were read."""
    roles, cells = assign_roles(request, sheet.names, model), Cells(sheet)
    reading = read_file(request, cells, roles, [] if model is None else text_inputs(model, roles))
    X, y, labels, notes = reading.X, reading.y, reading.labels, []
    has_target = y.notna()
    if model is None and labels.keys() <= {"within"}:
        ties = find_ties(X[has_target], y[has_target], roles.is_chosen or bool(roles.together))
        labels, notes = labels | ties.labels, ties.notes
        if ties.column is not None:
            X = X.drop(columns=ties.column)
            say(f"The folds go by {quoted(ties.column)}. --features can keep it a feature.")
    X = _features(X, roles.is_chosen or (model is not None and takes_all(model, X)), notes)
    notes += reading.notes + untargeted((~has_target).sum())
    rows = y.index[has_target]
    if "order_by" in labels:
        rows = time_order(labels["order_by"].loc[rows])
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
    return Study(
        _ranked(X, labels["period"]) if request.rank else X, y, labels, roles, n_classes, notes
    )


def _ranked(X: pd.DataFrame, periods: pd.Series) -> pd.DataFrame:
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
        f"Left out as {reason}: {listed(names)}. --features can name them."
        for reason, names in left_out.items()
    ]
    X = X.drop(columns=[name for names in left_out.values() for name in names])
    if X.columns.empty:
        raise BadInput(" ".join(["No column is left to be a feature.", *notes]))
    return X


def _for_our_models(X: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    changed = {
        name: (X[name] - pd.Timestamp(0)) / pd.Timedelta(days=1)
        for name in X.select_dtypes("datetime")
    }
    if infinite := [name for name in X.select_dtypes("number") if np.isinf(X[name]).any()]:
        changed |= {name: X[name].mask(np.isinf(X[name])) for name in infinite}
        notes.append(f"Infinite values were taken as missing in {listed(infinite)}.")
    X = X.copy(deep=False)
    for name, values in changed.items():
        X[name] = values
    return X
