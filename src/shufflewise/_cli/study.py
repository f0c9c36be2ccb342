"""From a file and the options to the arguments of a measurement."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from shufflewise._cli import say
from shufflewise._cli.columns import Columns, Habits, kind_of, why_not_a_feature, without_gaps
from shufflewise._cli.model_files import as_input, n_inputs
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles, columns_in
from shufflewise._cli.sheets import Sheet
from shufflewise._common import counted, listed, quoted
from shufflewise._models.predictor import Predictor
from shufflewise._scoring import usual_score
from shufflewise._walk_forward import EvenWalkForward, WalkForward

FOLDS = 5
FEW_VALUES, MOST_CLASSES = 10, 200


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
        }

    def splitter(self, request: Request) -> Any:
        n_folds = request.cv or FOLDS
        if request.period or request.order_by:
            gap = 0 if request.period else (request.horizon or 1) - 1
            walk = WalkForward(
                min_train=request.min_train, refit_every=request.refit_every, gap=gap
            )
            if request.cv or not (request.period or request.min_train or request.refit_every):
                walk = EvenWalkForward(n_folds, gap)
            return walk if request.period else list(walk.split(groups=self.labels["order_by"]))
        if self.n_classes and (sizes := self.y.value_counts()).min() < n_folds:
            raise ValueError(
                f"Class {quoted(sizes.idxmin())} has {counted(sizes.min(), 'row')}, too few for "
                f"{n_folds} folds. Merge or remove it, or lower --cv."
            )
        name = f"{'Stratified' if self.n_classes else ''}{'Group' if request.groups else ''}KFold"
        return getattr(model_selection, name)(n_folds, shuffle=True, random_state=request.seed)


def prepare(request: Request, sheet: Sheet, model: Any = None) -> Study:
    """Read the columns that are needed, and say how they were read."""
    roles = assign_roles(request, sheet.names, model)
    frame, labels = _read(request, sheet, roles)
    say(
        f"Read {request.file.name} ({sheet.form}): {counted(len(frame), 'row')}, {counted(len(sheet.names), 'column')}."
    )
    y = without_gaps(frame[roles.target])
    notes: list[str] = []
    if (has_target := y.notna()).sum() < 2:
        raise ValueError(f"The target {quoted(roles.target)} has a value in fewer than 2 rows.")
    for option, values in labels.items():
        if option != "within" and (gaps := values.isna() & has_target).any():
            raise ValueError(
                f"In {sheet.place(int(gaps.argmax()))}, {quoted(values.name)} is empty. Fill it or delete the row."
            )
    X = _features(frame[roles.inputs], roles, model, notes)
    if not has_target.all():
        notes.append(f"Left out for having no target: {counted((~has_target).sum(), 'row')}.")
        X, y, labels = (
            X[has_target],
            y[has_target],
            {name: each[has_target] for name, each in labels.items()},
        )
    X = _for_our_models(X, notes) if model is None else as_input(model, X)
    if request.rank:
        X = X.copy()
        numbers = X.select_dtypes("number").columns
        X[numbers] = X[numbers].groupby(labels["period"], observed=True).rank(pct=True) - 0.5
    y, n_classes = _target(request, y, model)
    return Study(X, y, labels, roles, n_classes, notes)


def _read(
    request: Request, sheet: Sheet, roles: Roles
) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    position = {name: j for j, name in enumerate(sheet.names)}
    categorical = [
        position[name] for name in columns_in(request.categorical, sheet.names, "--categorical")
    ]
    columns = Columns(
        sheet, Habits(request.decimal, request.dates and request.dates == "dmy", categorical)
    )
    times = [name for option, name in roles.labels.items() if option in ("period", "order_by")]
    frame = columns.read(
        [position[name] for name in dict.fromkeys([roles.target, *roles.inputs, *times])]
    )
    labels = {
        option: frame[name] if name in times else columns.text(position[name])
        for option, name in roles.labels.items()
    }
    if "period" in labels and labels["period"].dtype.kind == "f":
        labels["period"] = labels["period"].convert_dtypes()  # 202301, not 202301.0.
    return frame, labels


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
        raise ValueError(" ".join(["No column is left to be a feature.", *notes]))
    if model is not None and n_inputs(model) not in (0, X.shape[1]):
        raise ValueError(
            f"The model takes {n_inputs(model)} unnamed columns, but there are {X.shape[1]}. Use --features or --drop."
        )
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


def _target(request: Request, y: pd.Series, model: Any) -> tuple[pd.Series, int]:
    name, kind, sizes = quoted(y.name), kind_of(y), y.value_counts().loc[lambda sizes: sizes > 0]
    if kind == "date":
        raise ValueError(f"The target {name} holds dates. It must hold numbers or classes.")
    if len(sizes) < 2:
        raise ValueError(
            f"The target {name} is the same in every row, so there is nothing to predict."
        )
    is_whole = kind == "number" and not (y % 1).any()
    are_grades = (
        is_whole and len(sizes) <= FEW_VALUES and sizes.min() >= FOLDS and not request.period
    )
    classes = None if model is None else Predictor(model).classes
    is_classes = (
        kind == "category" or len(sizes) == 2 or are_grades
        if model is None
        else classes is not None
    )
    if request.task == "regression" or not (request.task or is_classes):
        if kind == "category":
            raise ValueError(
                f"The target {name} holds text, such as {quoted(y.iloc[0])}, so it cannot be a regression."
            )
        say(f"Regression on {name}. Pass --task to choose otherwise.")
        return y, 0
    if len(sizes) > MOST_CLASSES:
        raise ValueError(
            f"The target {name} has {len(sizes):,} different values, too many for classes."
        )
    say(f"Classification of {name} into {len(sizes)} classes. Pass --task to choose otherwise.")
    y = y.astype(np.int64 if is_whole else str)
    return (y if classes is None else as_classes(y, classes)), len(sizes)


def as_classes(y: pd.Series, classes: Any) -> pd.Series:
    """Spell labels as the model does. A booster knows its classes only by their sorted order."""
    present, known = sorted(y.unique().tolist()), classes.tolist()
    spelled = {str(label).lower(): label for label in known}
    if set(present) <= set(known):
        return y
    if {str(label).lower() for label in present} <= set(spelled):
        return y.map(lambda label: spelled[str(label).lower()])
    if known == list(range(len(present))):
        return y.map(dict(zip(present, known, strict=True)))
    raise ValueError(
        f"The target has {listed(present)}, but the model's classes are {listed(known)}."
    )
