"""XGBoost: its files, what it expects, and how a bare booster is asked to predict."""

import json
import sys
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from shufflewise._models import expected, forms, heads
from shufflewise._models.expected import Bare, Evidence, Expected, Input, Kind, Splits
from shufflewise._models.forms import Estimator, joined
from shufflewise._models.library import Habits, Importer, Library, PredictFrom
from shufflewise._models.xgboost.booster import (
    booster_of,
    document_of,
    is_booster,
    is_linear,
    levels_in,
    model_in,
    settings_of,
    trees_used,
)
from shufflewise._models.xgboost.training import TRAINING
from shufflewise._models.xgboost.trees import MULTICLASS, read_trees
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

TYPES = ("XGBRegressor", "XGBClassifier", "XGBRanker", "XGBRFRegressor", "XGBRFClassifier")


def _load(path: Path, start: bytes, imported: Importer) -> Estimator | None:
    """Return a booster that ends at its best iteration, as the estimator that saved it does."""
    if not start.startswith(b"{"):
        return None
    library = imported("xgboost")
    booster = library.Booster(model_file=bytearray(path.read_bytes()))
    if not booster.attr("best_iteration") or is_linear(settings_of(booster)):
        return booster
    best = json.loads(booster[: booster.best_iteration + 1].save_raw("json"))
    levels = model_in(json.loads(booster.save_raw("json"))).get("cats")
    if levels:
        model_in(best)["cats"] = levels
    text = json.dumps(best, ensure_ascii=False)  # XGBoost leaves escaped letters as they stand.
    return library.Booster(model_file=bytearray(text.encode()))


def _expects(estimator: Estimator) -> Expected:
    booster = booster_of(estimator)
    names = expected.real_names(booster.feature_names)
    n_inputs = booster.num_features()
    if booster is not estimator:
        missing = np.nan if estimator.missing is None else estimator.missing
        describe = partial(_inputs, booster, missing)
        return Expected(names, n_inputs, describe, classes=expected.classes_of(estimator))
    settings = settings_of(booster)
    objective = settings["objective"]["name"]
    classes = np.arange(2) if objective in ("binary:logistic", "binary:hinge") else None
    if objective in MULTICLASS:
        classes = np.arange(int(settings["learner_model_param"]["num_class"]))
    predict = partial(_predict, booster, not is_linear(settings))

    def probabilities(X: Any) -> Array:
        return heads.softmax(predict(X, as_margins=True))

    return Expected(
        names,
        n_inputs,
        partial(_inputs, booster, np.nan),
        classes=classes,
        bare=Bare(predict, probabilities if objective == "multi:softmax" else None),
        forgotten_missing=partial(_splits, booster),
    )


def _habits(estimator: Estimator) -> Habits:
    if is_booster(estimator):
        return Habits(is_ranker=settings_of(estimator)["objective"]["name"].startswith("rank:"))
    is_ranker = forms.is_exactly(estimator, "xgboost", "XGBRanker")
    return Habits(
        is_ranker=is_ranker,
        query_column="qid" if is_ranker else None,
        predict_from=_predict_from,
        training=TRAINING,
    )


def _predict_from(estimator: Estimator) -> PredictFrom:
    """Predicting in place, a dart booster adds the offset again for every tree."""
    if estimator.booster == "dart":
        estimator = copy(estimator)
        estimator._can_use_inplace_predict = lambda: False
    return lambda method, X, offsets: getattr(estimator, method)(X, base_margin=offsets)


def _predict(booster: Estimator, has_trees: bool, X: Any, as_margins: bool = False) -> Any:
    """Predicting in place is faster, but takes only trees, and only CSR among sparse matrices."""
    X = X.tocsr() if sparse.issparse(X) else X
    if has_trees:
        return booster.inplace_predict(X, predict_type="margin" if as_margins else "value")
    matrix = sys.modules["xgboost"].DMatrix(X)
    has_names = matrix.feature_names is not None
    return booster.predict(matrix, output_margin=as_margins, validate_features=has_names)


def _inputs(booster: Estimator, missing: float, evidence: Evidence) -> list[Input]:
    """XGBoost refuses some unseen levels, and takes others for the next in sorted order."""
    inputs = [Input(Kind.NUMBER, missing=missing)] * booster.num_features()
    categorical = [j for j, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if categorical:
        levels = levels_in(model_in(document_of(booster)))
        for j in categorical:
            named = Input(Kind.CATEGORY, levels.get(j), takes_unseen=False)
            inputs[j] = named if j in levels else Input(Kind.CODE, missing=missing)
    return inputs


def _splits(booster: Estimator) -> Splits:
    trees = model_in(document_of(booster)).get("trees")
    if not trees:
        return Splits(np.empty(0, np.intp), np.empty(0, np.float32), np.empty(0, bool))
    on_numbers = (joined(trees, "left_children") >= 0) & (joined(trees, "split_type") == 0)
    return Splits(
        column=joined(trees, "split_indices")[on_numbers].astype(np.intp),
        threshold=joined(trees, "split_conditions")[on_numbers].astype(np.float32),
        missing_left=joined(trees, "default_left")[on_numbers] == 1,
    )


def _gains(estimator: Estimator) -> Array:
    booster = trees_used(estimator)
    try:
        found = booster.get_score(importance_type="total_gain")
    except ValueError as error:
        raise Unsupported("it stores no split gains") from error
    names = booster.feature_names or [f"f{j}" for j in range(booster.num_features())]
    return np.array([found.get(name, 0.0) for name in names])


LIBRARY = Library(
    name="XGBoost",
    claims=lambda estimator: forms.is_exactly(estimator, "xgboost", "Booster", *TYPES),
    packages=("xgboost",),
    expects=_expects,
    habits=_habits,
    read=read_trees,
    gains=_gains,
    load=_load,
    offset_argument="base_margin",
)
