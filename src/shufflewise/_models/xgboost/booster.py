"""An XGBoost model's booster, and the document in which that saves itself."""

import json
from itertools import pairwise
from typing import Any, TypeAlias

import pandas as pd

from shufflewise._models import forms
from shufflewise._models.forms import Estimator
from shufflewise._models.xgboost import ubjson
from shufflewise._utils.errors import Unsupported

Json: TypeAlias = Any
"""A part of a booster's saved form or of its settings."""
LEVEL_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=9))
"""The types of whole-number levels, by XGBoost's number for each. It refuses them in any other."""


def is_booster(estimator: Estimator) -> bool:
    return forms.is_exactly(estimator, "xgboost", "Booster")


def booster_of(estimator: Estimator) -> Estimator:
    return estimator if is_booster(estimator) else estimator.get_booster()


def trees_used(estimator: Estimator) -> Estimator:
    """Return a booster of the trees that predict. If it is a slice, it has lost its levels.

    An estimator stops at its best iteration, and a bare booster does not.
    """
    booster = booster_of(estimator)
    if is_linear(settings_of(booster)):
        raise Unsupported("its booster is gblinear")
    has_stopped = booster is not estimator and hasattr(estimator, "best_iteration")
    return booster[: estimator.best_iteration + 1] if has_stopped else booster


def settings_of(booster: Estimator) -> Json:
    return json.loads(booster.save_config())["learner"]


def is_linear(settings: Json) -> bool:
    return bool(settings["gradient_booster"]["name"] == "gblinear")


def document_of(booster: Estimator) -> Json:
    return ubjson.loads(bytes(booster.save_raw("ubj")))


def model_in(saved: Json) -> Json:
    ensemble = saved["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["model"]


def levels_in(model: Json) -> dict[int, pd.Index | None]:
    """Return the levels of each pandas categorical, or None where they were saved cut short.

    Before 3.1, XGBoost kept none.
    """
    levels: dict[int, pd.Index | None] = {}
    for j, entry in enumerate(model.get("cats", {}).get("enc", [])):
        text = entry["values"].tobytes()
        if "offsets" not in entry:
            levels[j] = pd.Index(entry["values"].astype(LEVEL_TYPES[entry["type"]]))
        elif not text.isascii():
            levels[j] = None
        elif len(entry["offsets"]):
            levels[j] = pd.Index([text[a:b].decode() for a, b in pairwise(entry["offsets"])])
    return levels
