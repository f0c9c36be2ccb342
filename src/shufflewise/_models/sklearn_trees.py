"""Reader for scikit-learn's single trees, forests and GradientBoosting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shufflewise._models import heads
from shufflewise._models.forms import LEAF, Estimator, Head, Trees, is_exactly, starts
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
    return is_ensemble or is_one_tree(estimator)


def is_one_tree(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.tree", *SINGLE, *SINGLE_EXTRA)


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
    return averaged(estimator, Nodes(trees, leaves_of(trees)))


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
    nodes = Nodes(trees, estimator.learning_rate * leaves_of(trees))
    return nodes.joined(base, head, output=np.arange(len(trees)) % len(base))


def leaves_of(trees: list[Estimator]) -> Array:
    """Return what each node of these trees predicts, by node and output or class."""
    return np.concatenate([tree.value.reshape(tree.node_count, -1) for tree in trees])


def averaged(estimator: Estimator, nodes: "Nodes") -> Trees:
    """Return the form of a model that predicts the mean of its trees."""
    n_trees, first = len(nodes.trees), nodes.trees[0]

    def mean(sums: Array) -> Array:
        return sums / n_trees

    head = heads.regressor(mean)
    if hasattr(estimator, "classes_"):
        if first.n_outputs > 1 or len(estimator.classes_) == 1:
            raise Unsupported("it predicts several targets, or one class only")
        head = heads.classifier(estimator.classes_, mean, lambda sums: heads.first_best(mean(sums)))
    ties_easily = _has_round_fractions(nodes)
    return nodes.joined(
        np.zeros(nodes.value.shape[1]), head, loops_in_python=True, ties_easily=ties_easily
    )


def _has_round_fractions(nodes: "Nodes") -> bool:
    """Return whether the leaves repeat their values, and are not all whole, which add exactly.

    The means of a few rows repeat if the target is classes or grades.
    """
    first = nodes.trees[0]
    leaves = leaves_of([first])[first.children_left == LEAF, -1]
    is_small = first.n_node_samples[0] < SMALL_LEAF * first.n_leaves
    if not (is_small and len(np.unique(leaves)) < len(leaves)):
        return False
    is_leaf = np.concatenate([tree.children_left == LEAF for tree in nodes.trees])
    return bool((nodes.value != nodes.value.round())[is_leaf].any())


@dataclass(frozen=True)
class Nodes:
    """Some of scikit-learn's `Tree` objects, and what each of their nodes adds to the sums."""

    trees: list[Estimator]
    value: Array
    columns: list[Array] | None = None
    """The columns of X that each tree gets, if not all."""

    def joined(self, base: Array, head: Head, output: Array | int = 0, **traits: Any) -> Trees:
        """Lay the trees end to end."""
        start = starts([tree.node_count for tree in self.trees])
        column, left, right = np.empty((3, start[-1]), np.intp)
        threshold, missing_left = np.empty(start[-1]), np.empty(start[-1], bool)
        for number, tree in enumerate(self.trees):  # Each tree is read while it is in the cache.
            own = slice(start[number], start[number + 1])
            np.maximum(tree.feature, LEAF, out=column[own])
            if self.columns:
                column[own] = np.append(self.columns[number], LEAF)[column[own]]
            np.add(tree.children_left, own.start, out=left[own])
            np.add(tree.children_right, own.start, out=right[own])
            threshold[own], missing_left[own] = tree.threshold, tree.missing_go_to_left
        return Trees(
            start=start,
            column=column,
            threshold=threshold,
            left=left,
            right=right,
            missing_left=missing_left,
            value=self.value,
            output=output + np.zeros(len(self.trees), np.intp),
            base=base,
            head=head,
            encode=lambda table: table.matrix(np.float32),
            **traits,
        )


LIBRARY = Library("scikit-learn", _claims, read=_read, gains=_gains)
