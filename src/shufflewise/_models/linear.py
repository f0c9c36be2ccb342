"""Reader for scikit-learn's linear regressors, GLMs and linear classifiers."""

import numpy as np

from shufflewise._models import heads
from shufflewise._models.forms import Estimator, Head, Linear, dense, is_exactly
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array

GLMS = ("GammaRegressor", "PoissonRegressor", "TweedieRegressor")
TYPES = {
    "sklearn.linear_model": (
        *GLMS,
        *("LinearRegression", "Ridge", "RidgeCV", "BayesianRidge", "ARDRegression"),
        *("Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "Lars", "LarsCV"),
        *("LassoLars", "LassoLarsCV", "LassoLarsIC"),
        *("MultiTaskLasso", "MultiTaskLassoCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV"),
        *("OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
        *("HuberRegressor", "QuantileRegressor", "TheilSenRegressor"),
        *("SGDRegressor", "PassiveAggressiveRegressor"),
        *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
        *("SGDClassifier", "PassiveAggressiveClassifier", "Perceptron"),
    ),
    "sklearn.svm": ("LinearSVC", "LinearSVR"),
    "sklearn.discriminant_analysis": ("LinearDiscriminantAnalysis",),
    "sklearn.cross_decomposition": ("PLSRegression", "PLSCanonical", "CCA"),
}


def _claims(estimator: Estimator) -> bool:
    return any(is_exactly(estimator, module, *names) for module, names in TYPES.items())


def _read(estimator: Estimator) -> Linear:
    coef = np.atleast_2d(dense(estimator.coef_)).T
    intercept = estimator.intercept_ + np.zeros(coef.shape[1])
    if hasattr(estimator, "_x_mean"):  # Cross decomposition centres its input first.
        intercept -= estimator._x_mean @ coef
    return Linear(coef, intercept, head=_head(estimator))


def _head(estimator: Estimator) -> Head:
    if type(estimator).__name__ in GLMS:
        link = getattr(estimator, "link", "log")
        if link == "log" or (link == "auto" and estimator.power > 0):
            return heads.regressor(np.exp)
    if not hasattr(estimator, "classes_"):
        return heads.regressor()
    if not hasattr(estimator, "predict_proba"):
        return heads.classifier(estimator.classes_, link=None)
    links = {"log_loss": _sigmoid_shares, "modified_huber": _clipped_shares}
    loss = getattr(estimator, "loss", "")
    return heads.classifier(estimator.classes_, links.get(loss, heads.logistic))


def _sigmoid_shares(sums: Array) -> Array:
    return _shares(heads.sigmoid(sums))


def _clipped_shares(sums: Array) -> Array:
    return _shares((np.clip(sums, -1, 1) + 1) / 2)


def _shares(one_vs_rest: Array) -> Array:
    """Scale the classes' probabilities to add up to 1. If all are zero, they share alike."""
    if one_vs_rest.shape[-1] == 1:
        return one_vs_rest
    total = one_vs_rest.sum(axis=-1, keepdims=True)
    return np.asarray(np.where(total > 0, one_vs_rest / total, 1 / one_vs_rest.shape[-1]))


LIBRARY = Library("scikit-learn", _claims, read=_read)
