"""From sums to responses: the link functions, and the rule that picks a class."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from shufflewise._models.forms import Head
from shufflewise._utils.arrays import Array

Link: TypeAlias = Callable[[Array], Array]


def identity(sums: Array) -> Array:
    return sums


def sigmoid(sums: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-sums)))


def softmax(sums: Array) -> Array:
    odds = sums - sums.max(axis=-1, keepdims=True)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=-1, keepdims=True)
    return np.asarray(odds)


def logistic(sums: Array) -> Array:
    """Return probabilities from log-odds, for one output or for one for each class."""
    return sigmoid(sums) if sums.shape[-1] == 1 else softmax(sums)


def flattened(values: Array) -> Array:
    """Drop the axis of outputs if there is only one, as `predict` does."""
    return values[..., 0] if values.shape[-1] == 1 else values


def by_class(probabilities: Array) -> Array:
    """Give a lone probability its complement, so that there is one for each class."""
    if probabilities.shape[-1] > 1:
        return probabilities
    return np.moveaxis(np.stack([1 - probabilities[..., 0], probabilities[..., 0]]), 0, -1)


def first_best(scores: Array, above: float = 0.0) -> Array:
    """Return the first class with the top score. A lone score must exceed `above` to win.

    It counts the classes before the top one, since argmax is slow along a short axis.
    """
    n_classes = scores.shape[-1]
    if n_classes == 1:
        return np.asarray(scores[..., 0] > above).view(np.int8)
    top = scores.max(axis=-1)
    best = np.zeros_like(top, np.min_scalar_type(-n_classes))
    is_later = np.ones_like(top, bool)
    for k in range(n_classes - 1):
        is_later &= scores[..., k] != top
        best += is_later
    return best


def regressor(link: Link = identity) -> Head:
    """Return the head of a model that predicts link(sums), which may stand for a probability."""
    return {
        "predict": flattened if link is identity else lambda sums: flattened(link(sums)),
        "predict_proba": lambda sums: by_class(link(sums)),
    }


def classifier(classes: Array, link: Link | None = logistic, pick: Link = first_best) -> Head:
    """Return the head of a model whose `link` gives probabilities, and whose `pick` a class."""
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
