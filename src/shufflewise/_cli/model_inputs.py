"""A file's columns as a fitted model knew them in training."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.cells import NO_NUMBER, Cells
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles
from shufflewise._cli.targets import read_target
from shufflewise._common import listed, quoted
from shufflewise._errors import BadInput
from shufflewise._models import catboost, lightgbm
from shufflewise._models.columns import n_inputs, trained_names
from shufflewise._models.levels import known_levels
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor


def text_inputs(model: Any, roles: Roles) -> list[str]:
    """Return the columns that the model takes as categories."""
    if len(roles.inputs) != n_inputs(model):
        return []
    return [roles.inputs[j] for j in known_levels(model)]


def takes_all(model: Any, X: pd.DataFrame) -> bool:
    return bool(n_inputs(model) == X.shape[1])


def for_saved_model(
    model: Any, request: Request, cells: Cells, X: pd.DataFrame, y: pd.Series
) -> tuple[pd.DataFrame, pd.Series, int]:
    """Return the inputs, the target and its number of classes, which is 0 for regression."""
    if not trained_names(model):
        if (count := n_inputs(model)) not in (0, X.shape[1]):
            raise BadInput(
                f"The model takes {count} unnamed columns, but there are {X.shape[1]}. List them "
                "with --features."
            )
        say(f"The model has no column names, so it gets {listed(X.columns)}, in that order.")
    X, classes = as_input(model, X, cells), Predictor(model).classes
    task = request.task or ("regression" if classes is None else "classification")
    y, n_classes = read_target(y, task, bool(request.period))
    if n_classes and classes is not None:
        y = y.map(spell_classes(y.unique().tolist(), classes))
    return X, y, n_classes


def as_input(model: Any, X: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """Read the categories again, untrimmed, and spell them as the model does."""
    X, inner = _with_flags_as_numbers(X, known_levels(model)), unwrap(model)
    text_columns = X.columns.get_indexer(X.select_dtypes("category").columns).tolist()
    known = known_levels(model, text_columns)
    for j in sorted({*known, *text_columns}):
        column = cells.sheet.names.index(X.columns[j])
        text = cells.text(column, exactly=True)
        if catboost.is_model(inner.model) and text[X.index].hasnans:
            raise cells.fault(
                column, text.isna().to_numpy(), "is empty, and CatBoost takes no missing category."
            )
        values = spelled(text[X.index], known[j]) if known.get(j) else text[X.index].astype(object)
        if j in known and (kind := category_type(model, known[j])):
            values = values.astype(kind)
        elif None in known.get(j, ()):  # To an encoder, None and NaN are different levels.
            values = values.astype(object).where(values.notna(), None)
        X[X.columns[j]] = values
    if catboost.is_model(inner.model) and not inner.steps:
        return _with_catboosts_flags(inner.model, X, known)
    booster = None if inner.steps else lightgbm.booster_of(inner.model)
    if booster and len(booster.pandas_categorical or []) > X.select_dtypes("category").shape[1]:
        raise BadInput(
            "The model was trained on more columns of categories than the file shows. Name those "
            "that look like numbers with --categorical."
        )
    return X


def category_type(model: Any, levels: list[Any]) -> pd.CategoricalDtype | None:
    """A booster takes its categories in this type. An encoder and CatBoost take plain values."""
    inner = unwrap(model)
    if inner.steps or catboost.is_model(inner.model):
        return None
    return pd.CategoricalDtype(pd.Index(levels).dropna() if levels else None)


def _with_catboosts_flags(
    model: Any, X: pd.DataFrame, categorical: Collection[int]
) -> pd.DataFrame:
    """CatBoost keeps no levels, so find the spelling of true and false that it tells apart."""
    ask = getattr(model, "predict_proba", model.predict)
    for name in X.columns[list(categorical)]:
        if not (lower := X[name].str.strip().str.lower()).isin(["true", "false"]).all():
            continue
        for no, yes in (("0", "1"), ("False", "True"), ("false", "true"), ("FALSE", "TRUE")):
            if not np.array_equal(*(ask(X[:200].assign(**{name: each})) for each in (no, yes))):
                X[name] = lower.map({"false": no, "true": yes}).astype(object)
                break
    return X


def _with_flags_as_numbers(X: pd.DataFrame, categorical: Collection[int]) -> pd.DataFrame:
    X = X.copy(deep=False)
    for name, values in X.select_dtypes("category").items():
        is_flag = set(values.cat.categories.str.lower()) <= {"true", "false"}
        if is_flag and X.columns.get_loc(name) not in categorical:
            X[name] = values.map(lambda text: text.lower() == "true", "ignore").astype(float)
    return X


def spelled(text: pd.Series, levels: list[Any]) -> pd.Series:
    exact = {str(level): level for level in levels}
    loose = {_loosely(level): level for level in levels}
    is_numeric = not any(isinstance(level, str) for level in levels)

    def level_of(cell: str) -> Any:
        if cell in exact:
            return exact[cell]
        if (key := _loosely(cell)) in loose:
            return loose[key]
        if key in NO_NUMBER or (is_numeric and isinstance(key, str)):
            return np.nan
        return key if is_numeric else cell

    values = text.astype(object).map({cell: level_of(cell) for cell in text.cat.categories})
    if text.count() and not values.isin(levels).any():
        raise BadInput(
            f"Column {quoted(text.name)} has {listed(text.cat.categories, 3)}, but the model "
            f"knows {listed(levels, 3)}."
        )
    return values if is_numeric else values.astype(object)


def _loosely(level: Any) -> Any:
    with suppress(ValueError):
        if np.isfinite(number := float(str(level))):
            return number
    return str(level).strip().lower()


def spell_classes(labels: list[Any], classes: Any) -> dict[Any, Any]:
    """Return the model's class for each label. A booster knows its classes only by their order."""
    present, known = sorted(labels), classes.tolist()
    spelled = {str(label).strip().lower(): label for label in known}
    if set(present) <= set(known):
        return {label: known[known.index(label)] for label in present}
    if {str(label).lower() for label in present} <= set(spelled):
        return {label: spelled[str(label).lower()] for label in present}
    if known != list(range(len(present))):
        raise BadInput(
            f"The target has {listed(present)}, but the model's classes are {listed(known)}."
        )
    say(f"The model's classes {listed(known)} are taken to be {listed(present)}, in that order.")
    return dict(zip(present, known, strict=True))
