"""XGBoost's trees and links, from the saved form of its booster."""

import json
import warnings

import numpy as np
import pandas as pd
from scipy import sparse, special

from shufflewise._data.table import Table
from shufflewise._models import forms, heads
from shufflewise._models.forms import LEAF, CategorySets, Estimator, Head, Matrix, Trees, joined
from shufflewise._models.xgboost.booster import (
    Json,
    booster_of,
    document_of,
    levels_in,
    model_in,
    trees_used,
)
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

LOGISTIC = ("binary:logistic", "reg:logistic")
LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
MULTICLASS = ("multi:softprob", "multi:softmax")
UNLINKED = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:ndcg", "rank:map", "rank:pairwise"),
)


def read_trees(estimator: Estimator) -> Trees:
    """Restate XGBoost's splits so that a row goes left when it is at most the threshold.

    XGBoost goes left when strictly below, in float32, so each threshold moves down one step. It
    sends the codes in a set right, so those splits are mirrored.
    """
    booster = trees_used(estimator)
    saved = document_of(booster)
    learner = saved["learner"]
    model = model_in(saved)
    ensemble = learner["gradient_booster"]
    trees = model["trees"]
    if not trees:
        raise Unsupported("it has no trees")
    start = forms.starts([len(tree["left_children"]) for tree in trees])
    root = forms.per_node(start, start[:-1])
    left = joined(trees, "left_children")
    right = joined(trees, "right_children")
    is_leaf = left < 0
    is_mirrored = (joined(trees, "split_type") == 1) & ~is_leaf
    threshold = np.nextafter(joined(trees, "split_conditions").astype(np.float32), -np.inf)
    value = np.concatenate([_leaf_values(tree) for tree in trees]).astype(np.float32)
    # A dart booster's weights lie beside its model, or in it in newer versions.
    if len(dropped := ensemble.get("weight_drop", model.get("weight_drop", ()))):
        weights = np.array(dropped[: len(trees)], np.float32)
        value *= forms.per_node(start, weights)[:, None]
    objective = learner["objective"]["name"]
    shape = learner["learner_model_param"]
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    base = _base(objective, shape["base_score"], n_outputs)
    whole = booster_of(estimator)
    has_lost_levels = booster is not whole and "c" in (whole.feature_types or [])
    levels = levels_in(model_in(document_of(whole)) if has_lost_levels else model)
    if any(each is None for each in levels.values()):
        problem = "XGBoost cuts category names that are not ASCII short, and may confuse them"
        warnings.warn(f"{problem}. Fit it on ASCII names or on codes.", stacklevel=2)
        raise Unsupported(problem)
    return Trees(
        start=start,
        column=np.where(is_leaf, LEAF, joined(trees, "split_indices").astype(np.intp)),
        threshold=np.where(is_mirrored, 0, threshold).astype(np.float64),
        left=np.where(is_mirrored, right, left) + root,
        right=np.where(is_mirrored, left, right) + root,
        missing_left=(joined(trees, "default_left") == 1) ^ is_mirrored,
        value=value,
        output=np.array(model["tree_info"][: len(trees)], np.intp),
        base=base,
        head=_head(estimator, objective, n_outputs),
        encode=lambda table: _encode(table, levels, getattr(estimator, "missing", None)),
        categories=_category_sets(trees, start),
        absent=np.nan,
        replaced_by_offset=base,
    )


def _leaf_values(tree: Json) -> Json:
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        return tree["split_conditions"][:, None]
    if "leaf_weights" not in tree:
        raise Unsupported("its trees have vector leaves, which need XGBoost 3.2")
    leaf = np.where(tree["left_children"] < 0, tree["right_children"], 0)
    return tree["leaf_weights"].reshape(-1, width)[leaf]


def _category_sets(trees: list[Json], start: Array) -> CategorySets:
    """Turn each categorical split's list of codes into bits."""
    sets = {}
    for tree, root in zip(trees, start, strict=False):
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (first, size) in zip(tree["categories_nodes"], spans, strict=True):
            codes = tree["categories"][first : first + size]
            bits = np.zeros(forms.WORD_BITS * (codes.max(initial=0) // forms.WORD_BITS + 1), bool)
            bits[codes] = True
            if tree["left_children"][node] >= 0:  # A pruned split leaves its set behind.
                sets[root + node] = np.packbits(bits, bitorder="little").view("<u4")
    return CategorySets.of(np.array(list(sets), np.intp), list(sets.values()))


def _base(objective: str, base_score: str, n_outputs: int) -> Array:
    """Return where the sums start. XGBoost saves it as a prediction, after the link."""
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


def _head(estimator: Estimator, objective: str, n_outputs: int) -> Head:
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


def _encode(table: Table, levels: dict[int, pd.Index | None], missing: float | None) -> Matrix:
    """Cast X as XGBoost does. Where it kept no levels, it takes each frame's own codes.

    It refuses some unseen levels and takes others for a neighbour, so for those it must answer.
    It looks for `missing` among a frame's own codes, before it turns those into the model's.
    """
    known = {j: levels.get(j, own) for j, own in table.categories().items()}
    matrix = table.matrix(np.float32, known)
    if any(pd.notna(table.column(j)[np.isnan(matrix[:, j])]).any() for j in known):
        raise Unsupported("X has a level that it never saw")
    if sparse.issparse(matrix) and not sparse.issparse(table.native):
        matrix = matrix.toarray()  # The zeros of a frame's sparse columns are no gaps to it.
    if missing is None or np.isnan(missing):
        return matrix
    if sparse.issparse(matrix):
        matrix = matrix.copy()
        matrix.data[matrix.data == np.float32(missing)] = np.nan
        return matrix
    as_given = table.matrix(np.float32, table.categories()) if known else matrix
    return np.where(as_given == np.float32(missing), np.nan, matrix)
