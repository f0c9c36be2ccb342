"""Reader for scikit-learn's HistGradientBoosting, which has no public view of its trees."""

from typing import Any

import numpy as np
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._models import heads
from shufflewise._models.forms import LEAF, CategorySets, Trees, is_exactly, per_node, starts
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

TYPES = ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier")


def read(estimator: Any) -> Trees | None:
    if not is_exactly(estimator, "sklearn.ensemble", *TYPES):
        return None
    trees = [tree for iteration in estimator._predictors for tree in iteration]

    def joined(field: str) -> Array:
        return np.concatenate([tree.nodes[field] for tree in trees])

    order = _column_order(estimator)

    def encode(table: Table) -> Any:
        if sparse.issparse(table.native):
            raise Unsupported("it takes no sparse input")
        if estimator.is_categorical_ is None:
            return table.matrix(np.float64)
        return estimator._preprocess_X(table.native, reset=False).take(np.argsort(order), axis=1)

    start = starts([len(tree.nodes) for tree in trees])
    root, is_leaf = per_node(start, start[:-1]), joined("is_leaf") == 1
    categorical = np.flatnonzero((joined("is_categorical") == 1) & ~is_leaf)
    owners = np.searchsorted(start, categorical, side="right") - 1
    sets = [
        trees[tree].raw_left_cat_bitsets[index]
        for tree, index in zip(owners, joined("bitset_idx")[categorical], strict=True)
    ]
    base = estimator._baseline_prediction.ravel()
    return Trees(
        start=start,
        column=np.where(is_leaf, LEAF, order[joined("feature_idx")]),
        threshold=joined("num_threshold"),
        left=joined("left") + root,
        right=joined("right") + root,
        missing_left=joined("missing_go_to_left") == 1,
        value=joined("value")[:, None],
        output=np.arange(len(trees)) % len(base),
        base=base,
        head=(
            heads.classifier(estimator.classes_)
            if hasattr(estimator, "classes_")
            else heads.regressor(estimator._loss.link.inverse)
        ),
        encode=encode,
        categories=CategorySets.of(categorical, sets),
    )


def gains(estimator: Any) -> Array | None:
    if not is_exactly(estimator, "sklearn.ensemble", *TYPES):
        return None
    nodes = [tree.nodes for iteration in estimator._predictors for tree in iteration]
    column, gain, is_leaf = (
        np.concatenate([each[field] for each in nodes])
        for field in ("feature_idx", "gain", "is_leaf")
    )
    order = _column_order(estimator)
    # A leaf holds the gain of a split that was never made.
    return np.bincount(order[column], np.where(is_leaf, 0, gain), len(order))


def _column_order(estimator: Any) -> Array:
    """The model moves its categorical columns to the front."""
    if estimator.is_categorical_ is None:
        return np.arange(estimator.n_features_in_)
    return np.argsort(~estimator.is_categorical_, kind="stable")
