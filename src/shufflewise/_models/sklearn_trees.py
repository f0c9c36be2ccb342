"""Reader for scikit-learn's single trees, forests and GradientBoosting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shufflewise._models import heads
from shufflewise._models.forms import LEAF, Head, Trees, is_exactly, per_node, starts
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SMALL_LEAF = 20  # Rows, on average.


def _both(*families: str) -> list[str]:
    return [family + task for family in families for task in ("Regressor", "Classifier")]


def _members(estimator: Any) -> Sequence[Any] | None:
    if is_exactly(estimator, "sklearn.tree", *_both("DecisionTree", "ExtraTree")):
        return [estimator]
    if is_exactly(estimator, "sklearn.ensemble", *_both("RandomForest", "ExtraTrees")):
        return list(estimator.estimators_)
    return list(estimator.estimators_.ravel()) if _is_boosting(estimator) else None


def _is_boosting(estimator: Any) -> bool:
    return is_exactly(estimator, "sklearn.ensemble", *_both("GradientBoosting"))


def read(estimator: Any) -> Trees | None:
    if (members := _members(estimator)) is None:
        return None
    return (_read_boosting if _is_boosting(estimator) else _read_forest)(estimator, members)


def gains(estimator: Any) -> Array | None:
    if (members := _members(estimator)) is None:
        return None
    # Each tree's importances come divided by the weight at its root.
    each = [
        member.tree_.compute_feature_importances(normalize=False)
        * member.tree_.weighted_n_node_samples[0]
        for member in members
    ]
    return np.asarray(np.sum(each, axis=0))


def _read_forest(estimator: Any, members: Sequence[Any]) -> Trees:
    def mean(sums: Array) -> Array:
        return sums / len(members)

    head = heads.regressor(mean)
    if hasattr(estimator, "classes_"):
        if estimator.n_outputs_ > 1 or estimator.n_classes_ == 1:
            raise Unsupported("it predicts several targets, or one class only")
        head = heads.classifier(estimator.classes_, mean, lambda sums: heads.first_best(mean(sums)))
    width = members[0].tree_.value[0].size
    return _join(members, 1.0, np.zeros(width), head, averaged=True)


def _read_boosting(estimator: Any, members: Sequence[Any]) -> Trees:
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
    return _join(members, estimator.learning_rate, base, head, averaged=False)


def _join(members: Sequence[Any], scale: float, base: Array, head: Head, averaged: bool) -> Trees:
    trees = [member.tree_ for member in members]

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
