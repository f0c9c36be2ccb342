"""Reader for scikit-learn's Gaussian naive Bayes."""

import numpy as np

from shufflewise._models import heads
from shufflewise._models.column_sums import Gaussians
from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported


def _claims(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.naive_bayes", "GaussianNB")


def _read(estimator: Estimator) -> Gaussians:
    priors, variances = estimator.class_prior_, estimator.var_.T
    if len(priors) < 2 or priors.min() <= 0 or variances.min() <= 0:
        raise Unsupported("it has one class, or a prior or a variance of zero")
    constants = np.log(priors) - np.log(2 * np.pi * variances).sum(axis=0) / 2
    head = heads.classifier(estimator.classes_, _probabilities)
    return Gaussians(estimator.theta_.T, variances, constants, head=head)


def _probabilities(sums: Array) -> Array:
    """Return the softmax as exp(sums - log Σ exp(sums)), which rounds to 1 where the model does."""
    top = sums.max(axis=-1, keepdims=True)
    is_top = sums == top
    others = (np.exp(sums - top) * ~is_top).sum(axis=-1, keepdims=True)
    return np.asarray(
        np.exp(sums - (top + np.log1p(others + (is_top.sum(-1, sums.dtype, keepdims=True) - 1))))
    )


LIBRARY = Library("scikit-learn", _claims, read=_read)
