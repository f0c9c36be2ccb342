"""The smallest set that keeps the score, against RFECV and Boruta."""

from typing import NamedTuple

import numpy as np
from boruta import BorutaPy
from lightgbm import LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from timing import Row, cores, once, versus

import shufflewise as sw

RESAMPLES = 200
"""Of the fresh rows, for the standard error of a score."""


class Case(NamedTuple):
    name: str
    model: object
    X: np.ndarray
    fresh_X: np.ndarray
    y: np.ndarray
    fresh_y: np.ndarray

    @property
    def scoring(self):
        return "roc_auc" if is_classifier(self.model) else "r2"


def correlated():
    """Forty factors with eight noisy readings each. Ten of the factors decide the class."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(4000, 40))
    X = factors.repeat(8, axis=1) + 0.3 * rng.normal(size=(4000, 320))
    y = factors[:, :10] @ np.linspace(1, 0.3, 10) + rng.logistic(size=4000) > 0
    parts = train_test_split(X, y.astype(int), train_size=2000, random_state=0)
    return Case("2,000 × 320 correlated, logistic", LogisticRegression(max_iter=1000), *parts)


def curved():
    X, y = make_friedman1(3000, 100, noise=1, random_state=0)
    model = LGBMRegressor(n_estimators=50, num_leaves=8, n_jobs=1, verbose=-1)
    parts = train_test_split(X, y, train_size=1000, random_state=0)
    return Case("Friedman's 1,000 × 100, LightGBM", model, *parts)


def cancer(degree):
    X, y = load_breast_cancer(return_X_y=True)
    X = StandardScaler().fit_transform(
        PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    )
    parts = train_test_split(X, y, train_size=0.6, random_state=0, stratify=y)
    name = "Breast cancer" + (" with products" if degree > 1 else "")
    return Case(f"{name}, 341 × {X.shape[1]}, logistic", LogisticRegression(max_iter=1000), *parts)


def cases():
    return [correlated(), curved(), cancer(2), cancer(1)]


def on_fresh_rows(case, kept):
    """Return the score of a model with these columns, and its standard error."""
    model = clone(case.model).fit(case.X[:, kept], case.y)
    X, y = case.fresh_X[:, kept], case.fresh_y
    if is_classifier(model):
        score, predictions = roc_auc_score, model.predict_proba(X)[:, 1]
    else:
        score, predictions = r2_score, model.predict(X)
    resamples = np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
    return score(y, predictions), np.std([score(y[rows], predictions[rows]) for rows in resamples])


def ours(case, seed=0):
    selector = sw.SelectByShuffling(case.model, case.scoring, 3, "smallest", random_state=seed)
    return np.array(selector.fit(case.X, case.y).get_support())


def rfecv(case, **options):
    return RFECV(case.model, scoring=case.scoring, **options).fit(case.X, case.y).support_


def boruta(case):
    """With the shallow forest that its manual advises, but a smaller one, and fewer rounds."""
    kind = RandomForestClassifier if is_classifier(case.model) else RandomForestRegressor
    forest = kind(max_depth=5, max_features="sqrt")
    return (
        BorutaPy(forest, n_estimators=50, max_iter=30, random_state=0).fit(case.X, case.y).support_
    )


def compared(case):
    ours(case)  # Compiles the kernels.
    seconds, kept = once(lambda: ours(case))
    score, _ = on_fresh_rows(case, kept)
    slow, by_rfecv = once(lambda: rfecv(case))
    stepped, _ = once(lambda: rfecv(case, step=0.05))
    for rival, theirs in (("RFECV", by_rfecv), ("Boruta", boruta(case))):
        their_score, error = on_fresh_rows(case, theirs)
        counts = f"{kept.sum()} against {theirs.sum()}"
        yield Row(
            f"{case.name}: columns, of {rival}'s", counts, kept.sum() / theirs.sum(), at_most=1
        )
        scores = f"{case.scoring} {score:.4f} against {their_score:.4f} ± {error:.4f}"
        shortfall = max(0, their_score - score) / error
        yield Row(
            f"Its score on fresh rows, short of {rival}'s", scores, shortfall, " SE", at_most=1
        )
    yield Row("Its speed against RFECV", versus(seconds, slow), slow / seconds, at_least=10)
    yield Row("And with `step=0.05`", versus(seconds, stepped), stepped / seconds, at_least=1)


def smallest():
    """The smallest set, on one core"""
    with cores(1):
        for case in cases():
            yield from compared(case)
