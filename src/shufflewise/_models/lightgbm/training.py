"""How LightGBM's estimators take validation rows and queries."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np

from shufflewise._models import forms
from shufflewise._models.forms import Estimator
from shufflewise._models.library import Rows, Training
from shufflewise._models.lightgbm.trees import RANKING

PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
"""The names of one setting."""
TOP_GRADE = 30
"""The last that the default `label_gain` covers."""


def _stops_early(estimator: Estimator, arguments: Mapping[str, Any]) -> bool:
    settings = estimator.get_params()
    rounds = [settings.get(name) for name in PATIENCE]
    rounds += [getattr(each, "stopping_rounds", None) for each in arguments.get("callbacks", ())]
    return any(isinstance(each, int) and each > 0 for each in rounds)


def _arguments(estimator: Estimator, train: Rows, validation: Rows | None) -> dict[str, Any]:
    arguments = dict(train.arguments)
    if train.queries is not None:
        arguments["group"] = np.bincount(train.queries)
    if validation is None:
        return arguments
    is_classifier = forms.is_exactly(estimator, "lightgbm", "LGBMClassifier")
    y = np.ravel(validation.y)
    if "eval_X" in signature(type(estimator).fit).parameters:
        # A classifier numbers the classes of the older `eval_set`, but not those of `eval_y`.
        y = np.searchsorted(np.unique(train.y), y) if is_classifier else y
        arguments |= {"eval_X": (validation.X,), "eval_y": (y,)}
    else:
        arguments["eval_set"] = [(validation.X, y)]
    extras = {
        "eval_sample_weight": validation.arguments.get("sample_weight"),
        "eval_init_score": validation.arguments.get("init_score"),
        "eval_class_weight": estimator.class_weight if is_classifier else None,
        "eval_group": None if validation.queries is None else np.bincount(validation.queries),
    }
    return arguments | {name: [value] for name, value in extras.items() if value is not None}


def _top_grade(ranker: Estimator) -> int | None:
    settings = ranker.get_params()
    if settings["objective"] not in (None, *RANKING):
        return None
    gains = settings.get("label_gain")
    if gains is None:
        return TOP_GRADE
    return len(gains.split(",") if isinstance(gains, str) else gains) - 1


TRAINING = Training(_stops_early, _arguments, fixed_queries=("group",), top_grade=_top_grade)
