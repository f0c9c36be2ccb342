"""A file's columns as a fitted model knew them in training."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli.cells import NO_NUMBER, Cells
from shufflewise._common import listed, quoted
from shufflewise._models import catboost, lightgbm, xgboost
from shufflewise._models.columns import n_inputs
from shufflewise._models.pipelines import unwrap


def known_levels(model: Any, text_columns: Sequence[int] = ()) -> dict[int, list[Any]]:
    """Return the inputs that the model takes as categories, with any levels that it kept."""
    inner = unwrap(model)
    if inner.steps:
        return _of_encoders(inner.steps[0], list(range(n_inputs(model))))
    if (booster := lightgbm.booster_of(inner.model)) is not None:
        return _of_lightgbm(booster, text_columns)
    if (booster := xgboost.booster_of(inner.model)) is not None:
        levels = xgboost.category_names(booster)
        return {
            j: levels[j] if levels else []
            for j, kind in enumerate(booster.feature_types or [])
            if kind == "c"
        }
    if catboost.is_model(inner.model):
        return {j: [] for j in inner.model.get_cat_feature_indices()}
    return _of_encoders(getattr(inner.model, "_preprocessor", None), list(range(n_inputs(model))))


def _of_lightgbm(booster: Any, text_columns: Sequence[int]) -> dict[int, list[Any]]:
    if not (levels := booster.pandas_categorical):
        return {}
    stated = re.findall(r"\[categorical_feature: (.*)\]", booster.model_to_string(1))
    # It splits ordered categories as numbers, so only their text gives them away.
    columns = sorted({*map(int, re.findall(r"\d+", "".join(stated))), *text_columns})
    if len(levels) != len(columns):
        return {j: [] for j in columns}
    return dict(zip(columns, levels, strict=True))


def _of_encoders(step: Any, inputs: list[int]) -> dict[int, list[Any]]:
    if len(levels := getattr(step, "categories_", ())) == len(inputs):
        return {j: each.tolist() for j, each in zip(inputs, levels, strict=True)}
    parts = [(part, inputs) for _, part in getattr(step, "steps", [])]
    for name, part, _ in getattr(step, "transformers_", []):
        parts.append((part, [inputs[j] for j in step._transformer_to_input_indices[name]]))
    return {j: levels for part in parts for j, levels in _of_encoders(*part).items()}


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
        values = _spelled(text[X.index], known[j]) if known.get(j) else text[X.index].astype(object)
        if j in known and not inner.steps and not catboost.is_model(inner.model):
            levels = pd.Index(known[j]).dropna() if known[j] else None
            values = values.astype(pd.CategoricalDtype(levels))
        X[X.columns[j]] = values
    if catboost.is_model(inner.model) and not inner.steps:
        return _with_catboosts_flags(inner.model, X, known)
    booster = None if inner.steps else lightgbm.booster_of(inner.model)
    if booster and len(booster.pandas_categorical or []) > X.select_dtypes("category").shape[1]:
        raise ValueError(
            "The model was trained on more columns of categories than the file shows. Name those "
            "that look like numbers with --categorical."
        )
    return X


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


def _spelled(text: pd.Series, levels: list[Any]) -> pd.Series:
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
        raise ValueError(
            f"Column {quoted(text.name)} has {listed(text.cat.categories, 3)}, but the model "
            f"knows {listed(levels, 3)}."
        )
    return values if is_numeric else values.astype(object)


def _loosely(level: Any) -> Any:
    with suppress(ValueError):
        if np.isfinite(number := float(str(level))):
            return number
    return str(level).strip().lower()
