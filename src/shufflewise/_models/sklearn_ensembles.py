"""Reader for bagging and AdaBoost over scikit-learn's own trees.

Over any other model they are wrappers, and each member gets an engine of its own.
"""

import numpy as np

from shufflewise._models import heads
from shufflewise._models.forms import LEAF, Estimator, Trees, is_exactly
from shufflewise._models.library import Library
from shufflewise._models.sklearn_trees import Nodes, averaged, is_one_tree, leaves_of
from shufflewise._models.wrappers import ADA_BOOST, BAGGING
from shufflewise._utils.arrays import Array


def _claims(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.ensemble", *BAGGING, *ADA_BOOST)


def _read(estimator: Estimator) -> Trees | None:
    if not all(map(is_one_tree, estimator.estimators_)):
        return None
    trees = [member.tree_ for member in estimator.estimators_]
    is_classifier = hasattr(estimator, "classes_")
    if type(estimator).__name__ in BAGGING:
        value = _class_shares(estimator) if is_classifier else leaves_of(trees)
        return averaged(estimator, Nodes(trees, value, estimator.estimators_features_))
    return (_read_votes if is_classifier else _read_median)(estimator, trees)


def _class_shares(bagging: Estimator) -> Array:
    """A member's classes are positions among the ensemble's, of which its sample may lack some."""
    one_hot = np.eye(len(bagging.classes_))
    return np.vstack([leaves_of([m.tree_]) @ one_hot[m.classes_] for m in bagging.estimators_])


def _read_votes(boosting: Estimator, trees: list[Estimator]) -> Trees:
    """A tree of weight w adds w to the class that it picks, and -w / (K - 1) to each other one.

    Of two classes, the one score is the second's sum less the first's.
    """
    n_classes = len(boosting.classes_)
    weights = boosting.estimator_weights_
    is_picked = leaves_of(trees).argmax(axis=1)[:, None] == np.arange(n_classes)
    weight = np.repeat(weights[: len(trees)], [tree.node_count for tree in trees])[:, None]
    votes = np.where(is_picked, weight, -1 / (n_classes - 1) * weight)
    value = 2 * votes[:, 1:] if n_classes == 2 else votes

    def scores(sums: Array) -> Array:
        return np.asarray(sums / weights.sum())

    head = heads.classifier(
        boosting.classes_, lambda sums: heads.logistic(scores(sums) / (n_classes - 1))
    )
    head = {**head, "decision_function": lambda sums: heads.flattened(scores(sums))}
    return Nodes(trees, value).joined(np.zeros(value.shape[1]), head, loops_in_python=True)


def _read_median(boosting: Estimator, trees: list[Estimator]) -> Trees:
    """Each tree has a sum of its own, which is the rank of its leaf among all the leaves."""
    value = leaves_of(trees)
    levels = np.unique(value[np.concatenate([tree.children_left == LEAF for tree in trees])])
    weights = boosting.estimator_weights_[: len(trees)].copy()

    def predict(ranks: Array) -> Array:
        from shufflewise._models.weighted_median import weighted_median

        return np.asarray(levels[weighted_median(ranks, weights, len(levels))])

    nodes = Nodes(trees, np.searchsorted(levels, value).astype(np.float64))
    each_tree = np.arange(len(trees))
    return nodes.joined(np.zeros(len(trees)), {"predict": predict}, each_tree, loops_in_python=True)


LIBRARY = Library("scikit-learn", _claims, read=_read)
