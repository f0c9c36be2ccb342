"""The categories that a fitted model knows."""

import re
from collections.abc import Sequence
from typing import Any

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
