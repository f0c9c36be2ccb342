"""From a file and the options to the arguments of a measurement."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.cells import Cells
from shufflewise._cli.columns import Habits, kind_of, read_columns, why_not_a_feature
from shufflewise._cli.folds import find_ties, splitter, time_order
from shufflewise._cli.model_inputs import as_input
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles, columns_in
from shufflewise._cli.sheets.sheet import Sheet
from shufflewise._cli.targets import read_target, tidy_labels
from shufflewise._common import counted, listed, quoted, untargeted
from shufflewise._errors import BadInput
from shufflewise._models.columns import n_inputs, trained_names
from shufflewise._models.levels import known_levels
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
    frame, labels = _read(request, cells, roles, model)
    size = f"{counted(len(frame), 'row')}, {counted(len(sheet.names), 'column')}"
    say(f"Read {request.file.name} ({sheet.form}): {size}.")
    y = tidy_labels(frame[roles.target])
    if (has_target := y.notna()).sum() < 2:
        raise BadInput(f"The target {quoted(roles.target)} has a value in fewer than 2 rows.")
    for option, values in labels.items():
        if option != "within" and (gaps := values.isna() & has_target).any():
            place = sheet.place(int(gaps.argmax()))
            raise BadInput(
                f"In {place}, {quoted(values.name)} is empty. Fill it or delete the row."
            )
    notes: list[str] = []
    X = frame[roles.inputs]
    if model is None and labels.keys() <= {"within"}:
        ties = find_ties(X[has_target], y[has_target], roles.is_chosen or bool(roles.together))
        labels, notes = labels | ties.labels, ties.notes
        if ties.column is not None:
            X = X.drop(columns=ties.column)
            say(f"The folds go by {quoted(ties.column)}. --features can keep it a feature.")
    X = _features(X, roles, model, notes)
    notes += untargeted((~has_target).sum())
    rows = y.index[has_target]
    if "order_by" in labels:
        rows = time_order(labels["order_by"].loc[rows])
    if not rows.equals(y.index):
        X, y = X.loc[rows], y.loc[rows]
        labels = {name: each.loc[rows] for name, each in labels.items()}
    X = _for_our_models(X, notes) if model is None else as_input(model, X, cells)
    y, n_classes = read_target(request, y, model)
    return Study(
        _ranked(X, labels["period"]) if request.rank else X, y, labels, roles, n_classes, notes
    )


def _read(
    request: Request, cells: Cells, roles: Roles, model: Any
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    names = cells.sheet.names
    position = {name: j for j, name in enumerate(names)}
    categorical = columns_in(request.categorical, names, "--categorical")
    if model is not None and len(roles.inputs) == n_inputs(model):
        categorical += [roles.inputs[j] for j in known_levels(model)]
    habits = Habits(request.decimal, request.dates, [position[name] for name in categorical])
    times = [name for option, name in roles.labels.items() if option in ("period", "order_by")]
    needed = dict.fromkeys([roles.target, *roles.inputs, *times])
    frame = read_columns(cells, [position[name] for name in needed], habits)
    for name in times:
        if frame[name].dtype.kind == "f":
            # Digits are left as they were written, since 012023 is no number.
            text = cells.text(position[name])
            frame[name] = (
                text.where(frame[name].notna())
                if text.cat.categories.str.match(r"0\d{5}$").any()
                else frame[name].convert_dtypes()
            )
    labels = {
        option: frame[name] if name in times else cells.text(position[name])
        for option, name in roles.labels.items()
    }
    return frame, labels


def _ranked(X: pd.DataFrame, periods: pd.Series) -> pd.DataFrame:
    """A column that is the same for all of a period's assets has no ranks, and stays as it is."""
    by_period, X = X.select_dtypes("number").groupby(periods, observed=True), X.copy()
    varying = (by_period.max() > by_period.min()).any().loc[lambda varies: varies].index
    X[varying] = by_period.rank(pct=True)[varying] - 0.5
    return X


def _features(X: pd.DataFrame, roles: Roles, model: Any, notes: list[str]) -> pd.DataFrame:
    is_settled = roles.is_chosen or (model is not None and n_inputs(model) == X.shape[1])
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
    if model is not None and not trained_names(model):
        if (count := n_inputs(model)) not in (0, X.shape[1]):
            raise BadInput(
                f"The model takes {count} unnamed columns, but there are {X.shape[1]}. List them "
                "with --features."
            )
        say(f"The model has no column names, so it gets {listed(X.columns)}, in that order.")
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
