"""LightGBM: its files, what it expects, and how it predicts from an offset."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shufflewise._models import expected, forms, heads
from shufflewise._models.expected import Bare, Expected
from shufflewise._models.forms import Estimator
from shufflewise._models.library import Habits, Importer, Library, PredictFrom
from shufflewise._models.lightgbm.booster import booster_of, is_booster, objective_of
from shufflewise._models.lightgbm.inputs import inputs_of
from shufflewise._models.lightgbm.training import TRAINING
from shufflewise._models.lightgbm.trees import RANKING, head_of, read_trees
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt

TYPES = ("LGBMRegressor", "LGBMClassifier", "LGBMRanker")


def _load(path: Path, start: bytes, imported: Importer) -> Estimator | None:
    if not start.startswith(b"tree"):
        return None
    text = path.read_text(encoding="utf-8")
    if "end of parameters" not in text:
        raise Corrupt
    return imported("lightgbm").Booster(model_str=text)


def _expects(estimator: Estimator) -> Expected:
    booster = booster_of(estimator)
    return Expected(
        expected.real_names(booster.feature_name(), "Column_{}"),
        booster.num_feature(),
        partial(inputs_of, booster),
        by_name=False,
        classes=_classes(booster) if booster is estimator else expected.classes_of(estimator),
        bare=Bare(booster.predict) if booster is estimator else None,
    )


def _habits(estimator: Estimator) -> Habits:
    if is_booster(estimator):
        return Habits(is_ranker=objective_of(estimator) in RANKING)
    is_ranker = forms.is_exactly(estimator, "lightgbm", "LGBMRanker")
    return Habits(is_ranker=is_ranker, predict_from=_predict_from, training=TRAINING)


def _predict_from(estimator: Estimator) -> PredictFrom:
    """LightGBM's `predict` takes no offset, so it is added to the raw scores.

    With an objective of the user's, even a classifier gives raw scores.
    """
    objective = objective_of(estimator.booster_)
    head = head_of(estimator, objective) if objective else None

    def predict(method: str, X: Any, offsets: Array) -> Array:
        sums = estimator.predict(X, raw_score=True).reshape(offsets.shape) + offsets
        return head[method](sums) if head else heads.flattened(sums)

    return predict


def _classes(booster: Estimator) -> Array | None:
    objective = objective_of(booster).partition(" ")[0]
    if objective.startswith("multi"):
        return np.arange(booster.num_model_per_iteration())
    return np.arange(2) if objective == "binary" else None


LIBRARY = Library(
    name="LightGBM",
    claims=lambda estimator: forms.is_exactly(estimator, "lightgbm", "Booster", *TYPES),
    packages=("lightgbm",),
    expects=_expects,
    habits=_habits,
    read=read_trees,
    gains=lambda estimator: np.asarray(booster_of(estimator).feature_importance("gain")),
    load=_load,
    offset_argument="init_score",
    validation_arguments={"eval_X": "eval_y"},
)
