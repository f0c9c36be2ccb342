"""Reader for scikit-learn's single trees, forests and GradientBoosting."""

import numpy as np

from shufflewise._models import heads
from shufflewise._models.forms import LEAF, Estimator, Head, Trees, is_exactly, per_node, starts
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SINGLE = ("DecisionTreeRegressor", "DecisionTreeClassifier")
SINGLE_EXTRA = ("ExtraTreeRegressor", "ExtraTreeClassifier")
FORESTS = ("RandomForestRegressor", "RandomForestClassifier")
EXTRA_FORESTS = ("ExtraTreesRegressor", "ExtraTreesClassifier")
BOOSTING = ("GradientBoostingRegressor", "GradientBoostingClassifier")
SMALL_LEAF = 20
"""Leaves with fewer rows than this, on average, hold round fractions whose sums often tie."""


def _claims(estimator: Estimator) -> bool:
    is_ensemble = is_exactly(estimator, "sklearn.ensemble", *FORESTS, *EXTRA_FORESTS, *BOOSTING)
    return is_ensemble or is_exactly(estimator, "sklearn.tree", *SINGLE, *SINGLE_EXTRA)


def _trees_of(estimator: Estimator) -> list[Estimator]:
    if hasattr(estimator, "tree_"):
        return [estimator.tree_]
    is_boosting = type(estimator).__name__ in BOOSTING
    members = estimator.estimators_.ravel() if is_boosting else estimator.estimators_
    return [member.tree_ for member in members]


def _gains(estimator: Estimator) -> Array:
    """Add up the trees' importances, which come divided by the weight at each root."""
    by_tree = [
        tree.compute_feature_importances(normalize=False) * tree.weighted_n_node_samples[0]
        for tree in _trees_of(estimator)
    ]
    return np.asarray(np.sum(by_tree, axis=0))


def _read(estimator: Estimator) -> Trees:
    read = _read_boosting if type(estimator).__name__ in BOOSTING else _read_forest
    return read(estimator, _trees_of(estimator))


def _read_forest(estimator: Estimator, trees: list[Estimator]) -> Trees:
    def mean(sums: Array) -> Array:
        return sums / len(trees)

    head = heads.regressor(mean)
    if hasattr(estimator, "classes_"):
        if estimator.n_outputs_ > 1 or estimator.n_classes_ == 1:
            raise Unsupported("it predicts several targets, or one class only")
        head = heads.classifier(estimator.classes_, mean, lambda sums: heads.first_best(mean(sums)))
    return _join(trees, 1.0, np.zeros(trees[0].value[0].size), head, averaged=True)


def _read_boosting(estimator: Estimator, trees: list[Estimator]) -> Trees:
    if estimator.init not in (None, "zero"):
        raise Unsupported("it starts from a model of its own (init)")
    head = heads.regressor()
    if hasattr(estimator, "classes_"):
        slope = 2 if estimator.loss == "exponential" else 1
        head = heads.classifier(
            estimator.classes_,
            lambda sums: heads.logistic(slope * sums),
            lambda sums: heads.first_best(sums, above=np.nextafter(0, -1)),  # A tie is class 1.
        )
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    return _join(trees, estimator.learning_rate, base, head, averaged=False)


def _join(trees: list[Estimator], scale: float, base: Array, head: Head, averaged: bool) -> Trees:
    """Lay the trees end to end, with their leaves multiplied by `scale`."""

    def joined(field: str) -> Array:
        return np.concatenate([getattr(tree, field) for tree in trees])

    start = starts([tree.node_count for tree in trees])
    root = per_node(start, start[:-1])
    return Trees(
        start=start,
        column=np.maximum(joined("feature"), LEAF),
        threshold=joined("threshold"),
        left=joined("children_left") + root,
        right=joined("children_right") + root,
        missing_left=joined("missing_go_to_left").astype(bool),
        value=scale * joined("value").reshape(start[-1], -1),
        output=np.arange(len(trees)) % (1 if averaged else len(base)),
        base=base,
        head=head,
        encode=lambda table: table.matrix(np.float32),
        averaged=averaged,
        ties_easily=averaged and trees[0].n_node_samples[0] < SMALL_LEAF * trees[0].n_leaves,
    )


LIBRARY = Library("scikit-learn", _claims, read=_read, gains=_gains)
