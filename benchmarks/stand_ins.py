"""Designs for conditional importance, each with stand-ins: features that follow a cause of y.

A design returns X and the signal. Its columns named `stand_in…` add nothing to the others, and
`weak` adds a little.
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import shufflewise as sw

ROWS = 1000


def _base(rng, n_rows, n_columns=4):
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X.assign(weak=rng.normal(size=n_rows)), lambda: rng.normal(size=n_rows)


def linear(rng, n_rows):
    X, noise = _base(rng, n_rows)
    X["stand_in_a"], X["stand_in_b"] = 0.8 * X.x0 + 0.6 * noise(), 0.95 * X.x1 + 0.31 * noise()
    return X, X.x0 + X.x1


def curved(rng, n_rows):
    X, noise = _base(rng, n_rows)
    square, product, wave = X.x0**2, X.x1 * X.x2, 1.5 * np.sin(2 * X.x3)
    for name, cause in {"a": square, "b": product, "c": wave}.items():
        X[f"stand_in_{name}"] = cause + 0.75 * noise()
    return X, (square + product + wave) / 1.5


def mixed(rng, n_rows):
    """A category that follows a number, a number that follows a category, a flag, and gaps."""
    X, noise = _base(rng, n_rows, 3)
    region = rng.integers(6, size=n_rows)
    effect = np.array([-1.5, 1, 0, 1.5, -1, 0])[region]
    X["region"] = pd.Categorical(region, range(6))
    X["stand_in_a"] = pd.cut(
        X.x0 + 0.7 * noise(), [-np.inf, -1, 0, 1, np.inf], ordered=False, labels=list("dacb")
    )
    X["stand_in_b"] = np.where(rng.random(n_rows) > 0.1, effect + 0.7 * noise(), np.nan)
    X["stand_in_c"] = 1.0 * (X.x1 + 0.7 * noise() > 0.5)
    return X, (X.x0 + effect + X.x1) / 1.5


def factors(rng, n_rows):
    """Skewed columns that share two factors, and a ratio that is measured with error."""
    common = rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, 8))
    X = pd.DataFrame(np.exp((common + rng.normal(size=(n_rows, 8))) / 3)).add_prefix("x")
    X["weak"] = rng.normal(size=n_rows)
    X["stand_in_a"] = X.pop("x7")
    X["stand_in_b"] = X.x0 / X.x1 * np.exp(rng.normal(size=n_rows) / 3)
    return X, 2 * (np.log(X.x0) - np.log(X.x1) + np.log(X.x2))


def tangled(rng, n_rows):
    """No term describes a product of three, so the rows are matched badly."""
    X, noise = _base(rng, n_rows)
    cause = 2 * np.tanh(2 * X.x0 * X.x1 * X.x2)
    return X.assign(stand_in=cause + 0.75 * noise()), cause


def _drawn(design, rng, n_rows, is_binary):
    X, signal = design(rng, n_rows)
    y = signal + 0.2 * X["weak"] + rng.normal(size=n_rows)
    return X, y > np.median(y) if is_binary else y


def _model(is_binary, is_linear):
    if is_linear:  # It is shrunk enough to lean on stand-ins.
        return LogisticRegression(C=0.01) if is_binary else Ridge(100)
    kind = LGBMClassifier if is_binary else LGBMRegressor
    return kind(n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1)


def _outcomes(results, rivals=None):
    row = {}
    for score, result in results.items():
        is_found = result.to_frame()["p_value"] < 0.05
        row[score, "false positives"] = is_found.filter(like="stand_in").mean()
        row[score, "power"] = is_found["weak"]
        if rivals:
            row[score, "rival's power"] = rivals[score].to_frame()["p_value"]["weak"] < 0.05
    return row


def _runs(one_run, n_runs, seed):
    return [one_run(np.random.default_rng([seed, run]), run) for run in range(n_runs)]


def _options(is_binary, run):
    scores = ["neg_log_loss", "roc_auc"] if is_binary else ["neg_mean_squared_error"]
    return {"scoring": scores, "random_state": run, "n_jobs": 1}


def held_out(design, n_runs, seed, is_binary=False, is_linear=False):
    def one_run(rng, run):
        X, y = _drawn(design, rng, 2 * ROWS, is_binary)
        model = _model(is_binary, is_linear).fit(X[:ROWS], y[:ROWS])
        options = _options(is_binary, run) | {"method": "conditional"}
        return _outcomes(sw.permutation_importance(model, X[ROWS:], y[ROWS:], **options))

    return _runs(one_run, n_runs, seed)


def folds(design, n_runs, seed, is_binary=False, is_linear=False):
    """The rival is a refit."""

    def one_run(rng, run):
        job = _model(is_binary, is_linear), *_drawn(design, rng, ROWS, is_binary)
        options = _options(is_binary, run)
        return _outcomes(
            sw.cross_importance(*job, method="conditional", **options),
            sw.cross_importance(*job, method="refit", features=["weak"], **options),
        )

    return _runs(one_run, n_runs, seed)


def panel(design, n_runs, seed, shifted=("stand_in_b", "weak"), n_months=48, n_stocks=100):
    """Each month shifts the return and some columns. The rival is a refit.

    If a cause is among those, a curve that follows it differs from month to month.
    """
    month = np.arange(n_months).repeat(n_stocks)

    def one_run(rng, run):
        X, y = _drawn(design, rng, len(month), is_binary=False)
        y = y + 3 * rng.normal(size=len(y)) + rng.normal(size=n_months)[month]
        X[list(shifted)] += rng.normal(size=(n_months, 2))[month] / 3
        job = _model(False, False), X, y
        options = {"scoring": ["ic"], "period": month, "horizon": 1, "cv": 2, "random_state": run}
        return _outcomes(
            sw.cross_importance(*job, method="conditional", n_jobs=1, **options),
            sw.cross_importance(*job, method="refit", features=["weak"], n_jobs=1, **options),
        )

    return _runs(one_run, n_runs, seed)
