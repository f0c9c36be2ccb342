"""The head of a support vector classifier, which has a sum for each pair of classes.

A positive sum speaks for the first class of its pair. With only two classes, it is the second.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from scipy import special

from shufflewise._models import heads
from shufflewise._models.forms import Estimator, Head
from shufflewise._utils.arrays import Array, cut

LEAST_CHANCE = 1e-7
TOLERANCE = 0.005
FEWEST_ROUNDS = 100
"""These three are libsvm's. It stops early, so only the same steps give the same numbers."""
VALUES_AT_ONCE = 2**16
"""So many stay in the processor's cache through the rounds."""


def pairs_head(model: Estimator) -> Head:
    n_classes = len(model.classes_)
    link = None
    if hasattr(model, "predict_proba"):
        link = partial(_probabilities, model._probA, model._probB, n_classes)
    if n_classes == 2:
        return heads.classifier(model.classes_, link, lambda sums: 1 * (sums[..., 0] >= 0))
    scores = partial(_scores, n_classes)

    def pick(sums: Array) -> Array:
        return heads.first_best(scores(sums) if model.break_ties else _votes(n_classes, sums > 0))

    head = heads.classifier(model.classes_, link, pick)
    return {**head, "decision_function": scores} if model.decision_function_shape == "ovr" else head


def _pairs(n_classes: int, by_pair: Array) -> Iterator[tuple[tuple[int, int], Array]]:
    return zip(combinations(range(n_classes), 2), np.moveaxis(by_pair, -1, 0), strict=True)


def _votes(n_classes: int, first_wins: Array) -> Array:
    votes = np.zeros((n_classes, *first_wins.shape[:-1]), np.int32)
    for (first, second), wins in _pairs(n_classes, first_wins):
        votes[first] += wins
        votes[second] += ~wins
    return np.moveaxis(votes, 0, -1)


def _scores(n_classes: int, sums: Array) -> Array:
    """score = votes + margin / (3 (|margin| + 1)), where a class's margin is over all its pairs"""
    margins = np.zeros((n_classes, *sums.shape[:-1]))
    for (first, second), margin in _pairs(n_classes, sums):
        margins[first] += margin
        margins[second] -= margin
    margins = np.moveaxis(margins, 0, -1)
    return np.asarray(_votes(n_classes, sums >= 0) + margins / (3 * (abs(margins) + 1)))


def _probabilities(slopes: Array, shifts: Array, n_classes: int, sums: Array) -> Array:
    """The first of a pair wins with the chance 1 / (1 + exp(slope * sum + shift))."""
    flat = sums.reshape(-1, sums.shape[-1])
    slopes = -slopes if n_classes == 2 else slopes
    found = np.empty((n_classes, len(flat)))
    for rows in cut(len(flat), max(1, VALUES_AT_ONCE // n_classes**2)):
        chances = special.expit(-(flat[rows] * slopes + shifts))
        found[:, rows] = _coupled(n_classes, chances.clip(LEAST_CHANCE, 1 - LEAST_CHANCE))
    return found.T.reshape(*sums.shape[:-1], n_classes)


def _coupled(n_classes: int, chances: Array) -> Array:
    """Return probabilities by class and row, by the second method of Wu, Lin and Weng (2004).

    With r_ij the chance that i beats j, it minimises Σ (r_ji p_i - r_ij p_j)² = p'Qp for p that
    add up to 1. Each class in turn moves by (p'Qp - (Qp)_i) / Q_ii, until all those gaps are small.
    """
    Q = np.zeros((n_classes, n_classes, len(chances)))
    for (i, j), chance in _pairs(n_classes, chances):
        Q[i, i] += (1 - chance) ** 2
        Q[j, j] += chance**2
        Q[i, j] = Q[j, i] = -chance * (1 - chance)
    p = np.full(Q.shape[1:], 1 / n_classes)
    for _ in range(max(FEWEST_ROUNDS, n_classes)):
        Qp = (Q * p).sum(axis=1)
        is_open = abs(Qp - (p * Qp).sum(axis=0)).max(axis=0) >= TOLERANCE / n_classes
        if not is_open.any():
            break
        for i in range(n_classes):
            step = is_open * ((p * Qp).sum(axis=0) - Qp[i]) / Q[i, i]
            p[i] += step
            p /= 1 + step
            Qp = (Qp + step * Q[i]) / (1 + step)
    return p
