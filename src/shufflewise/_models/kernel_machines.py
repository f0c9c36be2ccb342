"""Reader for scikit-learn's support vectors, kernel ridge and Gaussian processes.

Each predicts Σ weight * kernel(x, vector) + intercept, which is a network with a unit for each
vector.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from shufflewise._models import heads
from shufflewise._models.class_pairs import pairs_head
from shufflewise._models.column_sums import Activation, Layer, Network
from shufflewise._models.forms import (
    Estimator,
    Form,
    Head,
    Linear,
    Matrix,
    dense,
    is_exactly,
    starts,
)
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SECONDS_PER_KERNEL = {"libsvm": 3e-8, "ridge": 5e-9, "process": 1.5e-8}
"""About what each model's own `predict` takes for one row and one vector."""
UNKNOWN_KERNEL = "its kernel is not linear, polynomial, sigmoid or RBF"


class _Kernel(NamedTuple):
    """A kernel in the terms of `sklearn.metrics.pairwise`. An RBF may have a gamma by column."""

    name: Any
    gamma: Any
    coef0: float = 0.0
    degree: float = 1


def _machine(kernel: _Kernel, vectors: Matrix, last: Layer, head: Head, seconds: float) -> Form:
    if kernel.name == "linear":
        return Linear(dense(vectors.T @ last.weights), last.biases, head=head)
    if kernel.name not in ("rbf", "poly", "polynomial", "sigmoid"):
        raise Unsupported(UNKNOWN_KERNEL)
    n_vectors, n_columns = vectors.shape
    if not n_vectors:
        raise Unsupported("it has no support vectors")
    centres = Layer(vectors.T, np.zeros(n_vectors))
    network = Network((centres, last), seconds_per_weight=seconds / n_columns, head=head)
    if kernel.name == "rbf":
        return replace(network, activation=Activation.RADIAL, scales=np.sqrt(kernel.gamma))
    first = Layer(vectors.T * float(kernel.gamma), centres.biases + kernel.coef0)
    network = replace(network, layers=(first, last))
    if kernel.name == "sigmoid":
        return replace(network, activation=Activation.TANH)
    if kernel.degree % 1 or kernel.degree < 0:
        raise Unsupported("the degree of its kernel is not a whole number")
    return replace(network, activation=Activation.POWER, degree=int(kernel.degree))


def _support_vectors(model: Estimator) -> Form:
    kernel = _Kernel(model.kernel, model._gamma, model.coef0, model.degree)
    weights = dense(model.dual_coef_).T
    head = pairs_head(model) if hasattr(model, "classes_") else heads.regressor()
    if weights.shape[1] > 1:
        weights = _by_pair(weights, model.n_support_)
    last = Layer(weights, model.intercept_)
    return _machine(kernel, model.support_vectors_, last, head, SECONDS_PER_KERNEL["libsvm"])


def _by_pair(weights: Array, class_sizes: Array) -> Matrix:
    """Return weights by vector and pair of classes.

    The vectors come class by class, and each has a weight against every other class in turn.
    """
    n_classes = len(class_sizes)
    pair = np.zeros((n_classes, n_classes), np.intp)
    for number, (i, j) in enumerate(combinations(range(n_classes), 2)):
        pair[i, j] = pair[j, i] = number
    against_others = pair[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)
    pairs = np.repeat(against_others, class_sizes, axis=0)
    entries = weights.ravel(), pairs.ravel(), starts(np.full(len(weights), n_classes - 1))
    return sparse.csr_array(entries, (len(weights), pair.max() + 1))


def _kernel_ridge(model: Estimator) -> Form:
    gamma = 1 / model.X_fit_.shape[1] if model.gamma is None else model.gamma
    kernel = _Kernel(model.kernel, gamma, model.coef0, model.degree)
    weights = model.dual_coef_.reshape(len(model.dual_coef_), -1)
    last = Layer(weights, np.zeros_like(weights[0]))
    return _machine(kernel, model.X_fit_, last, heads.regressor(), SECONDS_PER_KERNEL["ridge"])


def _gaussian_process(model: Estimator) -> Form:
    kernel, factor, constant = _taken_apart(model.kernel_)
    if kernel is None:
        raise Unsupported(UNKNOWN_KERNEL)
    weights = model.alpha_.reshape(len(model.alpha_), -1) * model._y_train_std
    last = Layer(factor * weights, constant * weights.sum(axis=0) + model._y_train_mean)
    vectors = np.asarray(model.X_train_, np.float64 if kernel.name == "rbf" else None)
    return _machine(kernel, vectors, last, heads.regressor(), SECONDS_PER_KERNEL["process"])


def _taken_apart(whole: Any) -> tuple[_Kernel | None, float, float]:
    """Write a Gaussian process's kernel as kernel * factor + constant. Noise predicts nothing."""

    def is_a(part: Any, *names: str) -> bool:
        return is_exactly(part, "sklearn.gaussian_process.kernels", *names)

    if is_a(whole, "ConstantKernel", "WhiteKernel"):
        return None, 0.0, getattr(whole, "constant_value", 0.0)
    if is_a(whole, "RBF"):
        return _Kernel("rbf", 0.5 / np.square(whole.length_scale)), 1.0, 0.0
    if is_a(whole, "DotProduct"):
        return _Kernel("linear", 1.0), 1.0, whole.sigma_0**2
    if is_a(whole, "Exponentiation"):
        kernel, factor, constant = _taken_apart(whole.kernel)
        if kernel and kernel.name == "linear":
            return _Kernel("poly", factor, constant, whole.exponent), 1.0, 0.0
    if is_a(whole, "Sum", "Product"):
        parts = sorted(map(_taken_apart, (whole.k1, whole.k2)), key=lambda part: part[0] is None)
        (kernel, factor, constant), (second, _, number) = parts
        if second:
            raise Unsupported("its kernel combines several")
        if is_a(whole, "Sum"):
            return kernel, factor, constant + number
        return kernel, factor * number, constant * number
    raise Unsupported(UNKNOWN_KERNEL)


READERS = {
    ("sklearn.svm", "SVC", "SVR", "NuSVC", "NuSVR"): _support_vectors,
    ("sklearn.kernel_ridge", "KernelRidge"): _kernel_ridge,
    ("sklearn.gaussian_process", "GaussianProcessRegressor"): _gaussian_process,
}


def _claims(estimator: Estimator) -> bool:
    return any(is_exactly(estimator, *types) for types in READERS)


def _read(estimator: Estimator) -> Form:
    return next(read(estimator) for types, read in READERS.items() if is_exactly(estimator, *types))


LIBRARY = Library("scikit-learn", _claims, read=_read)
