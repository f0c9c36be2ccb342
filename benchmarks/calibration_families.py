"""A design for each family of scores, with one strong feature, one weak and three of noise."""

from functools import partial

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from awkward_designs import Design
from ordinary_designs import STRONG, outcomes
from scipy import special
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import GammaRegressor, LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.multiclass import OneVsRestClassifier

import shufflewise as sw

N_ROWS = 600
N_TRUE_ROWS = 200_000
"""So many give an importance to within a twentieth of its error on `N_ROWS`."""


def signal(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, X[:, :2] @ [1, 0.2]


def amounts(rng, n_rows=N_ROWS):
    X, effect = signal(rng, n_rows)
    return X, np.exp(effect / 2) * rng.gamma(3, size=n_rows)


def two_classes(rng, n_rows=N_ROWS):
    """A fifth of the rows are positive."""
    X, effect = signal(rng, n_rows)
    return X, 1 * (rng.random(n_rows) < special.expit(2 * effect - 2.2))


def four_classes(rng, n_rows=N_ROWS):
    X, effect = signal(rng, n_rows)
    return X, np.digitize(effect + rng.normal(size=n_rows), [-1.8, -0.4, 1])


def columns(rng, n_rows=N_ROWS):
    """They differ in size, and in how well they can be predicted."""
    X, effect = signal(rng, n_rows)
    return X, (np.outer(effect, [2, 0.5, 0]) + rng.normal(size=(n_rows, 3))) * [1, 5, 2]


def label_sets(rng, n_rows=N_ROWS):
    X, effect = signal(rng, n_rows)
    return X, 1 * (np.outer(effect, [1, -1, 0.7]) + rng.normal(size=(n_rows, 3)) > [0, 1, 1.3])


def named(*names, **others):
    return {name: name for name in names} | others


def loss(function, **arguments):
    return make_scorer(function, greater_is_better=False, **arguments)


FAMILIES = {
    "losses of amounts": Design(
        amounts,
        GammaRegressor(alpha=0),
        named(
            *("neg_mean_poisson_deviance", "neg_mean_gamma_deviance"),
            *("neg_mean_absolute_percentage_error", "neg_root_mean_squared_log_error"),
            tweedie=loss(metrics.mean_tweedie_deviance, power=1.5),
            pinball=loss(metrics.mean_pinball_loss, alpha=0.8),
        ),
    ),
    "explained shares": Design(
        amounts,
        GammaRegressor(alpha=0),
        named(
            *("explained_variance", "d2_absolute_error_score"),
            d2_tweedie=make_scorer(metrics.d2_tweedie_score, power=1.5),
        ),
    ),
    "confusion of two classes": Design(
        two_classes,
        LogisticRegression(),
        named(
            *("precision", "recall", "jaccard", "matthews_corrcoef"),
            f2=make_scorer(metrics.fbeta_score, beta=2),
        ),
    ),
    "likelihood ratios": Design(
        two_classes,
        LogisticRegression(),
        named("positive_likelihood_ratio", "neg_negative_likelihood_ratio"),
    ),
    "confusion of four classes": Design(
        four_classes,
        LogisticRegression(),
        named(
            *("precision_macro", "precision_weighted", "recall_macro", "jaccard_micro"),
            "matthews_corrcoef",
            kappa=make_scorer(metrics.cohen_kappa_score, weights="quadratic"),
        ),
    ),
    "outputs for four classes": Design(
        four_classes,
        LogisticRegression(),
        named(
            *("roc_auc_ovo", "roc_auc_ovo_weighted", "top_k_accuracy"),
            *("d2_log_loss_score", "d2_brier_score"),
            hinge=loss(metrics.hinge_loss, response_method="decision_function"),
        ),
    ),
    "several columns": Design(
        columns,
        Ridge(),
        named("r2", "neg_mean_absolute_error", "neg_root_mean_squared_error", "explained_variance"),
    ),
    "several labels": Design(
        label_sets,
        OneVsRestClassifier(LogisticRegression()),
        named("accuracy", "f1_samples", "f1_micro", "precision_macro", "roc_auc"),
    ),
}


def family(design, runs, seed, is_on_dask=False):
    """One model, which leans on the noise as much as its few rows let it, on many held-out sets."""
    rng = np.random.default_rng(seed)

    def draw(n_rows):
        X, y = design.draw(rng, n_rows)
        return (pd.DataFrame(X).add_prefix("x") if is_on_dask else X), y

    def held_out():
        X, y = draw(N_ROWS)
        return (dd.from_pandas(X.assign(y=y), npartitions=2), "y") if is_on_dask else (X, y)

    model = clone(design.model).fit(*draw(N_ROWS // 2))
    measure = partial(
        sw.permutation_importance, model, scoring=design.scores, random_state=rng, progress=False
    )
    on_many = measure(*draw(N_TRUE_ROWS), intervals=False, n_repeats=2)
    true = {score: result.importances_mean[STRONG] for score, result in on_many.items()}
    with dask.config.set(scheduler="synchronous"):
        return [outcomes(measure(*held_out()), true) for _ in range(runs)]
