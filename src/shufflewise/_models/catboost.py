"""CatBoost: its files, what it expects, and its symmetric trees on numbers, from its JSON."""

import json
import re
import sys
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer, r2_score

from shufflewise._models import heads
from shufflewise._models.expected import (
    NUMBER,
    Evidence,
    Expected,
    Input,
    Kind,
    classes_of,
    real_names,
)
from shufflewise._models.forms import LEAF, Head, Trees, is_exactly, per_node, starts
from shufflewise._models.habits import Habits, PredictFrom
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

OFFSET = "baseline"
JSON_START = re.compile(rb'\{\s*"(ctr_data|features_info|model_info)"')


def is_model(estimator: Any) -> bool:
    return is_exactly(
        estimator, "catboost", "CatBoostRegressor", "CatBoostClassifier", "CatBoostRanker"
    )


def load(path: Path, start: bytes, imported: Callable[[str], Any]) -> Any:
    if not (start.startswith(b"CBM1") or JSON_START.match(start)):
        return None
    library, form = imported("catboost"), "cbm" if start.startswith(b"CBM1") else "json"
    is_classifier = len(library.CatBoost().load_model(str(path), form).classes_)
    model = library.CatBoostClassifier() if is_classifier else library.CatBoostRegressor()
    return model.load_model(str(path), form)


def expects(estimator: Any) -> Expected | None:
    is_general = is_exactly(estimator, "catboost", "CatBoost")
    if not (is_model(estimator) or is_general):
        return None
    names = estimator.feature_names_ or []

    def describe(evidence: Evidence) -> list[Input]:
        inputs = dict.fromkeys(estimator.get_cat_feature_indices(), Input(Kind.HASHED))
        inputs |= dict.fromkeys(estimator.get_text_feature_indices(), Input(Kind.TEXT, missing=""))
        return [inputs.get(j, NUMBER) for j in range(len(names))]

    return Expected(real_names(names, "{}"), len(names), describe, classes=classes_of(estimator))


def habits(estimator: Any) -> Habits | None:
    if not (is_model(estimator) or is_exactly(estimator, "catboost", "CatBoost")):
        return None
    return Habits(
        is_fitted=lambda model: bool(model.is_fitted()),
        unfitted_copy=_unfitted_copy,
        own_scorer=_own_scorer,
        predict_from=_predict_from,
    )


def _unfitted_copy(estimator: Any) -> Any:
    """CatBoost copies its list parameters, which `clone` takes for a fault."""
    params = deepcopy(estimator.get_params())
    return type(estimator)(**params) if is_model(estimator) else type(estimator)(params)


def _own_scorer(estimator: Any) -> Any:
    if is_exactly(estimator, "catboost", "CatBoostClassifier"):
        return "accuracy"
    if not is_exactly(estimator, "catboost", "CatBoostRegressor"):
        return None
    loss = estimator._object._get_loss_function_name()
    if loss.startswith("MultiRMSE"):  # It pools the squared errors of its targets.
        return make_scorer(r2_score, multioutput="variance_weighted")
    return None if loss == "RMSEWithUncertainty" else "r2"


def _predict_from(estimator: Any) -> PredictFrom:
    def predict(method: str, X: Any, offsets: Array) -> Any:
        pool = sys.modules["catboost"].Pool(
            X,
            cat_features=estimator.get_cat_feature_indices(),
            text_features=estimator.get_text_feature_indices(),
            embedding_features=estimator.get_embedding_feature_indices(),
            baseline=offsets,
        )
        return getattr(estimator, method)(pool)

    return predict


def gains(estimator: Any) -> Array | None:
    if is_model(estimator):
        raise Unsupported("CatBoost stores no split gains")
    return None


def read(estimator: Any) -> Trees | None:
    if not is_model(estimator):
        return None
    if (
        estimator.get_cat_feature_indices()
        or estimator.get_text_feature_indices()
        or estimator.get_embedding_feature_indices()
    ):
        raise Unsupported("it has categorical or text features, which it combines across columns")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json")
        model = json.loads(path.read_bytes())
    if "oblivious_trees" not in model:
        raise Unsupported("its trees are not symmetric (grow_policy)")
    trees, features = model["oblivious_trees"], model["features_info"]["float_features"]
    # A tree asks one question per level. Its last split is the highest bit of the leaf's number,
    # so with that one at the root, the leaves come in their stored order.
    splits = [split for tree in trees for split in (tree["splits"] or [])[::-1]]
    depths = np.array([len(tree["splits"] or []) for tree in trees])
    start = starts(2 ** (depths + 1) - 1)
    root = per_node(start, start[:-1])
    number = np.arange(start[-1]) - root
    level = np.frexp(number + 1)[1] - 1
    is_leaf = level == per_node(start, depths)
    asked = np.where(is_leaf, -1, per_node(start, starts(depths)[:-1]) + level)

    def by_node(values: list[Any], at_leaves: Any) -> Array:
        return np.array([*values, at_leaves]).take(asked)

    of_split = [features[split["float_feature_index"]] for split in splits]
    scale, bias = model["scale_and_bias"]
    leaves = np.concatenate([tree["leaf_values"] for tree in trees]).reshape(is_leaf.sum(), -1)
    value = np.zeros((len(number), leaves.shape[1]))
    value[is_leaf] = scale * leaves
    return Trees(
        start=start,
        column=by_node([feature["flat_feature_index"] for feature in of_split], LEAF),
        threshold=by_node([split["border"] for split in splits], 0)
        .astype(np.float32)
        .astype(np.float64),
        left=root + 2 * number + 1,
        right=root + 2 * number + 2,
        missing_left=by_node(
            [feature["nan_value_treatment"] != "AsTrue" for feature in of_split], False
        ),
        value=value,
        output=np.zeros(len(trees), np.intp),
        base=np.zeros(value.shape[1]) + (bias or 0),
        head=_head(estimator, model["model_info"]["params"]["loss_function"]["type"]),
        encode=lambda table: table.matrix(np.float32),
    )


def _head(estimator: Any, loss: str) -> Head:
    if type(estimator).__name__ != "CatBoostClassifier":
        return heads.regressor(np.exp if loss in ("Poisson", "Tweedie") else heads.identity)
    if loss not in ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"):
        raise Unsupported(f"its loss is {loss}")
    link = heads.softmax if loss == "MultiClass" else heads.sigmoid
    cut = estimator.get_probability_threshold()
    return heads.classifier(
        estimator.classes_, link, lambda sums: heads.first_best(sums, np.log(cut / (1 - cut)))
    )
