"""Reader for XGBoost, from the saved form of its booster."""

import json
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse, special

from shufflewise._common import Array
from shufflewise._errors import Unsupported
from shufflewise._models import heads, ubjson
from shufflewise._models.forms import LEAF, CategorySets, Head, Trees, is_exactly, per_node, starts
from shufflewise._table import Table

TYPES = ("XGBRegressor", "XGBClassifier", "XGBRanker", "XGBRFRegressor", "XGBRFClassifier")
LOGISTIC = ("binary:logistic", "reg:logistic")
LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
MULTICLASS = ("multi:softprob", "multi:softmax")
UNLINKED = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:ndcg", "rank:map", "rank:pairwise"),
)


def is_booster(estimator: Any) -> bool:
    return is_exactly(estimator, "xgboost", "Booster")


def booster_of(estimator: Any) -> Any:
    """Return the trees that `predict` uses. Only the estimators stop at the best iteration."""
    if not is_exactly(estimator, "xgboost", *TYPES):
        return estimator if is_booster(estimator) else None
    if estimator.booster == "gblinear":
        raise Unsupported("its booster is gblinear")
    booster = estimator.get_booster()
    return (
        booster[: estimator.best_iteration + 1] if hasattr(estimator, "best_iteration") else booster
    )


def gains(estimator: Any) -> Array | None:
    if (booster := booster_of(estimator)) is None:
        return None
    try:
        found = booster.get_score(importance_type="total_gain")
    except ValueError as error:
        raise Unsupported("it stores no split gains") from error
    names = booster.feature_names or [f"f{j}" for j in range(booster.num_features())]
    return np.array([found.get(name, 0.0) for name in names])


def read(estimator: Any) -> Trees | None:
    if (booster := booster_of(estimator)) is None:
        return None
    learner = ubjson.loads(bytes(booster.save_raw("ubj")))["learner"]
    ensemble = learner["gradient_booster"]
    if ensemble["name"] == "gblinear":
        raise Unsupported("its booster is gblinear")
    model = ensemble.get("gbtree", ensemble)["model"]
    trees = model["trees"]
    if not trees:
        raise Unsupported("it has no trees")

    def joined(field: str, dtype: Any = np.intp) -> Array:
        return np.concatenate([tree[field] for tree in trees]).astype(dtype)

    start = starts([len(tree["left_children"]) for tree in trees])
    root = per_node(start, start[:-1])
    left, right = joined("left_children"), joined("right_children")
    is_leaf = left < 0
    # The codes in a set go right, so those splits are mirrored.
    mirrored = (joined("split_type") == 1) & ~is_leaf
    value = np.concatenate([_leaf_values(tree) for tree in trees]).astype(np.float32)
    if "weight_drop" in ensemble:
        weights = np.array(ensemble["weight_drop"][: len(trees)], np.float32)
        value *= per_node(start, weights)[:, None]
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    names = _all_category_names(model)
    return Trees(
        start=start,
        column=np.where(is_leaf, LEAF, joined("split_indices")),
        # XGBoost goes left when strictly below, in float32.
        threshold=np.where(
            mirrored, 0, np.nextafter(joined("split_conditions", np.float32), -np.inf)
        ).astype(np.float64),
        left=np.where(mirrored, right, left) + root,
        right=np.where(mirrored, left, right) + root,
        missing_left=joined("default_left", bool) ^ mirrored,
        value=value,
        output=np.array(model["tree_info"][: len(trees)], np.intp),
        base=_base(objective, shape["base_score"], n_outputs),
        head=_head(estimator, objective, n_outputs),
        encode=lambda table: _encode(table, names, getattr(estimator, "missing", None)),
        categories=_category_sets(trees, start),
        absent=np.nan,
    )


def _leaf_values(tree: dict[str, Any]) -> Any:
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        return tree["split_conditions"][:, None]
    if "leaf_weights" not in tree:
        raise Unsupported("its trees have vector leaves, which need XGBoost 3.2")
    leaf = np.where(tree["left_children"] < 0, tree["right_children"], 0)
    return tree["leaf_weights"].reshape(-1, width)[leaf]


def _category_sets(trees: list[dict[str, Any]], start: Array) -> CategorySets:
    nodes, sets = [], []
    for tree, root in zip(trees, start, strict=False):
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (first, size) in zip(tree["categories_nodes"], spans, strict=True):
            codes = tree["categories"][first : first + size]
            bits = np.zeros(32 * (codes.max(initial=0) // 32 + 1), bool)
            bits[codes] = True
            if tree["left_children"][node] >= 0:  # A pruned split leaves its set behind.
                nodes.append(root + node)
                sets.append(np.packbits(bits, bitorder="little").view("<u4"))
    return CategorySets.of(np.array(nodes, np.intp), sets)


def category_names(booster: Any) -> list[list[Any]]:
    """Return each column's categories in training. Before XGBoost 3.1 the list is empty."""
    ensemble = ubjson.loads(bytes(booster.save_raw("ubj")))["learner"]["gradient_booster"]
    return _all_category_names(ensemble.get("gbtree", ensemble)["model"])


def _all_category_names(model: dict[str, Any]) -> list[list[Any]]:
    return [_category_names(entry) for entry in model.get("cats", {}).get("enc", [])]


def _category_names(entry: dict[str, Any]) -> list[Any]:
    if "offsets" not in entry:
        return list(entry["values"].tolist())
    text = entry["values"].tobytes()
    if not text.isascii():
        problem = "XGBoost cuts category names that are not ASCII short, and may confuse them"
        warnings.warn(f"{problem}. Fit it on ASCII names or on codes.", stacklevel=2)
        raise Unsupported(problem)
    return [text[first:end].decode() for first, end in pairwise(entry["offsets"])]


def _base(objective: str, base_score: str, n_outputs: int) -> Array:
    base = np.array(json.loads(base_score), np.float32) + np.zeros(n_outputs, np.float32)
    if objective in LOGISTIC:
        return np.asarray(special.logit(base))
    return np.log(base) if objective in LOGARITHMIC else base


def _exp(sums: Array) -> Array:
    """Rounded as XGBoost rounds it, so that the same probabilities tie in float32."""
    return np.asarray(np.exp(sums, dtype=np.float64), np.float32)


def _sigmoid(sums: Array) -> Array:
    return np.asarray(1 / (1 + _exp(-sums)))


def _softmax(sums: Array) -> Array:
    odds = _exp(sums - sums.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True, dtype=np.float64).astype(np.float32))


def _head(estimator: Any, objective: str, n_outputs: int) -> Head:
    links: dict[str, heads.Link] = {
        **dict.fromkeys(UNLINKED, heads.identity),
        **dict.fromkeys(LOGISTIC, _sigmoid),
        **dict.fromkeys(LOGARITHMIC, _exp),
        **dict.fromkeys(MULTICLASS, _softmax),
    }
    if objective not in links:
        raise Unsupported(f"its objective is {objective}")
    head = heads.booster(links[objective])
    if hasattr(estimator, "classes_"):
        if (n_outputs > 1) != (len(estimator.classes_) > 2):
            raise Unsupported("it predicts several labels per row")
        return heads.classifier(estimator.classes_, links[objective], head["class"])
    if objective == "multi:softmax":
        return {**head, "predict": lambda sums: heads.first_best(sums).astype(np.float32)}
    return head


def _encode(table: Table, names: list[list[Any]], missing: float | None) -> Any:
    # Before 3.1, XGBoost kept no names, and took each frame's own codes.
    known = {j: names[j] if names and names[j] else own for j, own in table.categories().items()}
    matrix = table.matrix(np.float32, known)
    if missing is None or np.isnan(missing):
        return matrix
    matrix = matrix.copy()
    values = matrix.data if sparse.issparse(matrix) else matrix
    values[values == np.float32(missing)] = np.nan
    return matrix
