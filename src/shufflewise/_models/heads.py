"""From sums to responses: the link functions, and the rule that picks a class."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import special

from shufflewise._models.forms import Head
from shufflewise._utils.arrays import Array

Link: TypeAlias = Callable[[Array], Array]


def identity(sums: Array) -> Array:
    return sums


def sigmoid(sums: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-sums)))


def softmax(sums: Array) -> Array:
    return np.asarray(special.softmax(sums, axis=-1))


def logistic(sums: Array) -> Array:
    return sigmoid(sums) if sums.shape[-1] == 1 else softmax(sums)


def flattened(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else values


def by_class(probabilities: Array) -> Array:
    """Give a lone probability its complement, so that there is one for each class."""
    if probabilities.shape[-1] > 1:
        return probabilities
    return np.moveaxis(np.stack([1 - probabilities[..., 0], probabilities[..., 0]]), 0, -1)


def first_best(scores: Array, above: float = 0.0) -> Array:
    """Return the first class with the top score. A lone score must exceed `above` to win."""
    if scores.shape[-1] == 1:
        return np.asarray(scores[..., 0] > above).view(np.int8)
    # Counting the classes before the top one beats argmax, which is slow along a short axis.
    top, n_classes = scores.max(axis=-1), scores.shape[-1]
    best, is_later = np.zeros_like(top, np.min_scalar_type(-n_classes)), np.ones_like(top, bool)
    for k in range(n_classes - 1):
        is_later &= scores[..., k] != top
        best += is_later
    return best


def regressor(link: Link = identity) -> Head:
    return {
        "predict": flattened if link is identity else lambda sums: flattened(link(sums)),
        "predict_proba": lambda sums: by_class(link(sums)),
    }


def classifier(classes: Array, link: Link | None = logistic, pick: Link = first_best) -> Head:
    head: dict[str, Link] = {
        "decision_function": flattened,
        "class": pick,
        "predict": lambda sums: np.asarray(classes)[pick(sums)],
    }
    if link:
        head["predict_proba"] = lambda sums: by_class(link(sums))
    return head


def booster(link: Link) -> Head:
    """A bare booster's `predict` gives probabilities, where a classifier's gives labels."""
    return {**regressor(link), "class": lambda sums: first_best(link(sums), above=0.5)}
