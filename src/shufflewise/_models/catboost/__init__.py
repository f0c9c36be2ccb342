"""CatBoost: its files, what it expects, and how its sums become predictions."""

import re
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
from sklearn.metrics import make_scorer, r2_score

from shufflewise._models import heads
from shufflewise._models.catboost.export import exported
from shufflewise._models.catboost.training import TRAINING
from shufflewise._models.catboost.trees import read_trees
from shufflewise._models.expected import NUMBER, Expected, Input, Kind, classes_of, real_names
from shufflewise._models.forms import Estimator, Form, Head, is_exactly
from shufflewise._models.library import Habits, Importer, Library, PredictFrom
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

TYPES = ("CatBoostRegressor", "CatBoostClassifier", "CatBoostRanker")
RANKING = ("YetiRank", "PairLogit", "Query", "LambdaMart", "Stochastic", "GroupQuantile")
"""How the names of the losses that go query by query begin."""
BINARY_START = b"CBM1"
JSON_START = re.compile(rb'\{\s*"(ctr_data|features_info|model_info)"')


def _is_general(estimator: Estimator) -> bool:
    """Return whether it is of the base class, which does not say what its task is."""
    return is_exactly(estimator, "catboost", "CatBoost")


def _load(path: Path, start: bytes, imported: Importer) -> Estimator | None:
    if not (start.startswith(BINARY_START) or JSON_START.match(start)):
        return None
    library = imported("catboost")
    file_format = "cbm" if start.startswith(BINARY_START) else "json"
    general = library.CatBoost().load_model(str(path), file_format)
    model = library.CatBoostClassifier() if len(general.classes_) else library.CatBoostRegressor()
    if str(general.get_params().get("loss_function")).startswith(RANKING):
        model = library.CatBoostRanker()
    return model.load_model(str(path), file_format)


def _expects(estimator: Estimator) -> Expected:
    names = estimator.feature_names_ or []

    def describe(evidence: object) -> list[Input]:
        inputs = dict.fromkeys(estimator.get_cat_feature_indices(), Input(Kind.HASHED))
        inputs |= dict.fromkeys(estimator.get_text_feature_indices(), Input(Kind.TEXT, missing=""))
        return [inputs.get(j, NUMBER) for j in range(len(names))]

    return Expected(real_names(names, "{}"), len(names), describe, classes=classes_of(estimator))


def _habits(estimator: Estimator) -> Habits:
    return Habits(
        is_fitted=lambda model: bool(model.is_fitted()),
        unfitted_copy=_unfitted_copy,
        own_scorer=_own_scorer,
        is_ranker=is_exactly(estimator, "catboost", "CatBoostRanker"),
        predict_from=_predict_from,
        training=TRAINING,
    )


def _unfitted_copy(estimator: Estimator) -> Estimator:
    """CatBoost copies its list parameters, which `clone` takes for a fault."""
    params = deepcopy(estimator.get_params())
    return type(estimator)(params) if _is_general(estimator) else type(estimator)(**params)


def _own_scorer(estimator: Estimator) -> Any:
    if is_exactly(estimator, "catboost", "CatBoostClassifier"):
        return "accuracy"
    if not is_exactly(estimator, "catboost", "CatBoostRegressor"):
        return None
    loss = estimator._object._get_loss_function_name()
    if loss.startswith("MultiRMSE"):  # It pools the squared errors of its targets.
        return make_scorer(r2_score, multioutput="variance_weighted")
    return None if loss == "RMSEWithUncertainty" else "r2"


def _not_numbers(estimator: Estimator) -> dict[str, list[int]]:
    """Return the columns that hold no plain numbers, under the names that a Pool takes them by."""
    return {
        "cat_features": estimator.get_cat_feature_indices(),
        "text_features": estimator.get_text_feature_indices(),
        "embedding_features": estimator.get_embedding_feature_indices(),
    }


def _predict_from(estimator: Estimator) -> PredictFrom:
    def predict(method: str, X: Any, offsets: Array) -> Array:
        pool = sys.modules["catboost"].Pool(X, baseline=offsets, **_not_numbers(estimator))
        return np.asarray(getattr(estimator, method)(pool))

    return predict


def _gains(estimator: Estimator) -> None:
    raise Unsupported("CatBoost stores no split gains")


def _read(estimator: Estimator) -> Form:
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise Unsupported("it has text or embedding features, which its export leaves out")
    model = exported(estimator)
    loss = model["model_info"]["params"]["loss_function"]["type"]
    form = read_trees(model, _head(estimator, loss), len(estimator.feature_names_))
    return replace(form, offset_type=np.float32)


def _head(estimator: Estimator, loss: str) -> Head:
    if _is_general(estimator):  # Whatever the loss, its `predict` gives the sums as they are.
        return {"predict": heads.flattened}
    if type(estimator).__name__ != "CatBoostClassifier":
        return heads.regressor(np.exp if loss in ("Poisson", "Tweedie") else heads.identity)
    if loss not in ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"):
        raise Unsupported(f"its loss is {loss}")
    link = heads.softmax if loss == "MultiClass" else heads.sigmoid
    log_odds = special.logit(estimator.get_probability_threshold())
    return heads.classifier(estimator.classes_, link, lambda sums: heads.first_best(sums, log_odds))


LIBRARY = Library(
    name="CatBoost",
    claims=lambda estimator: is_exactly(estimator, "catboost", "CatBoost", *TYPES),
    packages=("catboost", "_catboost"),
    expects=_expects,
    habits=_habits,
    read=_read,
    gains=_gains,
    load=_load,
    offset_argument="baseline",
)
