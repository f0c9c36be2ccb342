"""Reader for scikit-learn's HistGradientBoosting, which has no public view of its trees."""

import numpy as np
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._models import forms, heads
from shufflewise._models.forms import LEAF, CategorySets, Estimator, Matrix, Trees, joined
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

TYPES = ("HistGradientBoostingRegressor", "HistGradientBoostingClassifier")


def _claims(estimator: Estimator) -> bool:
    return forms.is_exactly(estimator, "sklearn.ensemble", *TYPES)


def _read(estimator: Estimator) -> Trees:
    trees = [tree for iteration in estimator._predictors for tree in iteration]
    nodes = [tree.nodes for tree in trees]
    order = _column_order(estimator)

    def encode(table: Table) -> Matrix:
        if sparse.issparse(table.native):
            raise Unsupported("it takes no sparse input")
        if estimator.is_categorical_ is None:
            return table.matrix(np.float64)
        return estimator._preprocess_X(table.native, reset=False).take(np.argsort(order), axis=1)

    start = forms.starts([len(each) for each in nodes])
    root = forms.per_node(start, start[:-1])
    is_leaf = joined(nodes, "is_leaf") == 1
    categorical = np.flatnonzero((joined(nodes, "is_categorical") == 1) & ~is_leaf)
    tree_of = forms.per_node(start, np.arange(len(trees)))
    set_of = joined(nodes, "bitset_idx")
    sets = [trees[tree_of[node]].raw_left_cat_bitsets[set_of[node]] for node in categorical]
    base = estimator._baseline_prediction.ravel()
    if hasattr(estimator, "classes_"):
        head = heads.classifier(estimator.classes_)
    else:
        head = heads.regressor(estimator._loss.link.inverse)
    return Trees(
        start=start,
        column=np.where(is_leaf, LEAF, order[joined(nodes, "feature_idx")]),
        threshold=joined(nodes, "num_threshold"),
        left=joined(nodes, "left") + root,
        right=joined(nodes, "right") + root,
        missing_left=joined(nodes, "missing_go_to_left") == 1,
        value=joined(nodes, "value")[:, None],
        output=np.arange(len(trees)) % len(base),
        base=base,
        head=head,
        encode=encode,
        categories=CategorySets.of(categorical, sets),
    )


def _gains(estimator: Estimator) -> Array:
    """Leave out the leaves, each of which holds the gain of a split that was never made."""
    nodes = [tree.nodes for iteration in estimator._predictors for tree in iteration]
    order = _column_order(estimator)
    gain = np.where(joined(nodes, "is_leaf"), 0, joined(nodes, "gain"))
    return np.bincount(order[joined(nodes, "feature_idx")], gain, len(order))


def _column_order(estimator: Estimator) -> Array:
    """Return the column of X behind each of the model's, which puts categorical ones first."""
    if estimator.is_categorical_ is None:
        return np.arange(estimator.n_features_in_)
    return np.argsort(~estimator.is_categorical_, kind="stable")


LIBRARY = Library(
    "scikit-learn", _claims, read=_read, gains=_gains, validation_arguments={"X_val": "y_val"}
)
