"""Designs with rare events, heavy tails and shared shocks. Only the first column is real."""

from dataclasses import dataclass, field

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy import signal, special
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

import shufflewise as sw

N_NOISE = 8
REGRESSION = [
    "r2",
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
    "ic",
    "pearson_ic",
]
SEVERAL_CLASSES = [
    "neg_log_loss",
    "neg_brier_score",
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "f1_weighted",
    "roc_auc_ovr",
    "roc_auc_ovr_weighted",
]
TWO_CLASSES = [*SEVERAL_CLASSES[:6], "f1", "roc_auc", "average_precision", "ic", "pearson_ic"]


def flags(rng, n_rows, shares):
    return (rng.random((n_rows, N_NOISE)) < shares) / np.sqrt(shares)


def rare_flags(rng):
    """Thirty positive rows, and flags of noise on 3% of the rows."""
    real = rng.normal(size=1500)
    risk = real + rng.normal(size=1500)
    return np.column_stack([real, flags(rng, 1500, 0.03)]), 1 * (risk > np.sort(risk)[-31])


def rare_class(rng):
    X = rng.normal(size=(600, 1 + N_NOISE))
    y = np.digitize(X[:, 0] + rng.normal(size=600), [-0.6, 0.6])
    y[rng.choice(600, 5, replace=False)] = 3
    return X, y


def lognormal_errors(rng):
    X = rng.normal(size=(500, 1 + N_NOISE))
    return X, X[:, 0] + rng.lognormal(sigma=1.5, size=500)


def panel_by_date(rng, n_dates=60, n_assets=50):
    """A slight shock to each date, four factors without a premium, and four slow macro columns."""
    dates = np.arange(n_dates).repeat(n_assets)
    own = rng.normal(size=(len(dates), 5))
    macro = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(n_dates, 4)), axis=0)[dates]
    shocks = 0.25 * rng.normal(size=(n_dates, 5))[dates]
    y = 0.2 * own[:, 0] + shocks[:, 0] + (shocks * own)[:, 1:].sum(axis=1)
    return np.column_stack([own, macro]), y + rng.normal(size=len(dates))


def random_walks(rng):
    """The target has a slow part too, with which a walk can line up by chance."""
    real, walks = rng.normal(size=600), rng.normal(size=(600, N_NOISE)).cumsum(axis=0) / 10
    slow = signal.lfilter([0.2], [1, -0.98], rng.normal(size=600))
    return np.column_stack([real, walks]), 0.5 * real + slow + rng.normal(size=600)


def clinics(rng):
    """Ten clinics differ in their outcomes, and in columns of noise that are constant in each."""
    real, clinic = rng.normal(size=600), np.arange(600) // 60
    y = 0.5 * real + rng.normal(size=10)[clinic] + rng.normal(size=600)
    return np.column_stack([real, rng.normal(size=(10, N_NOISE))[clinic]]), y


# The designs from here on were first run when the method was fixed.


def fraud(rng):
    """The real column is itself a rare flag. Those of noise are on 1% to 20% of the rows."""
    real = rng.random(2000) < 0.04
    y = 1 * (rng.random(2000) < special.expit(3 * real - 4.2))
    return np.column_stack([5 * real, flags(rng, 2000, np.geomspace(0.01, 0.2, N_NOISE))]), y


def grades(rng):
    """Five ordered classes, with 7 and 12 rows at the ends, and skewed counts for noise."""
    real = rng.normal(size=700)
    ranks = (real + rng.normal(size=700)).argsort().argsort()
    counts = rng.poisson(np.geomspace(0.05, 3, N_NOISE), (700, N_NOISE))
    return np.column_stack([real, counts]), np.digitize(ranks, [7, 200, 500, 688])


def claims(rng):
    """Most rows cost nothing, and the rest have a Pareto tail."""
    real = rng.normal(size=1000)
    y = (rng.random(1000) < special.expit(real - 2)) * (1 + rng.pareto(2.2, 1000))
    return np.column_stack([real, flags(rng, 1000, np.geomspace(0.02, 0.5, N_NOISE))]), y


def uneven_spread(rng):
    """Two columns of noise set the size of errors that are heavy-tailed already."""
    X = rng.standard_t(6, (600, 1 + N_NOISE))
    return X, X[:, 0] + np.exp(0.4 * (X[:, 1] + X[:, 2])) * rng.standard_t(4, 600)


def sectors_by_date(rng, n_dates=36, n_assets=80):
    """Heavy shocks to the market and to each of six sectors, which are flags of noise."""
    dates, sector = np.arange(n_dates).repeat(n_assets), np.tile(np.arange(n_assets) % 8, n_dates)
    real, macro = rng.normal(size=len(dates)), rng.normal(size=(n_dates, 2))[dates]
    shocks = 0.2 * rng.standard_t(5, (n_dates, 1)) + 0.3 * rng.standard_t(5, (n_dates, 8))
    y = 0.15 * real + shocks[dates, sector] + rng.standard_t(5, len(dates))
    return np.column_stack([real, sector[:, None] == np.arange(6), macro]), y


def worn_sensors(rng):
    """Sensors drift, and some have seasons. The target has a level that shifts now and then."""
    real, time = rng.normal(size=900), np.linspace(0, 1, 900)[:, None]
    seasons = np.sin(2 * np.pi * (time * rng.uniform(0.5, 2, N_NOISE) + rng.random(N_NOISE)))
    drifts = 3 * time * rng.normal(size=N_NOISE) + seasons * (np.arange(N_NOISE) % 2)
    level = np.cumsum((rng.random(900) < 0.02) * rng.normal(size=900))
    level = signal.lfilter([1, -1], [1, -0.98], level)
    sensors = drifts + 0.3 * rng.normal(size=drifts.shape)
    return np.column_stack([real, sensors]), 0.5 * real + level + rng.standard_t(5, 900)


SCHOOLS = np.arange(20).repeat(np.geomspace(20, 60, 20).astype(int))


def schools(rng):
    """Twenty schools of uneven size, with skewed columns of noise that are constant in each."""
    real, own = rng.normal(size=len(SCHOOLS)), rng.lognormal(size=(20, N_NOISE), sigma=0.5)
    y = 0.5 * real + 0.7 * rng.standard_t(5, 20)[SCHOOLS] + rng.normal(size=len(SCHOOLS))
    return np.column_stack([real, own[SCHOOLS]]), y


@dataclass(frozen=True)
class Design:
    draw: object
    model: object
    scores: list
    options: dict = field(default_factory=dict)

    def held_out(self, rng):
        model = clone(self.model).fit(*self.draw(rng))
        return sw.permutation_importance(model, *self.draw(rng), **self._options(rng))

    def on_dask(self, rng):
        (X, y), (test_X, test_y) = self.draw(rng), self.draw(rng)
        model = clone(self.model).fit(pd.DataFrame(X).add_prefix("x"), y)
        frame = dd.from_pandas(pd.DataFrame(test_X).add_prefix("x").assign(y=test_y), npartitions=2)
        with dask.config.set(scheduler="synchronous"):
            return sw.permutation_importance(model, frame, "y", **self._options(rng))

    def folds(self, rng):
        return sw.cross_importance(self.model, *self.draw(rng), **self._options(rng))

    def folds_in_time(self, rng):
        cv = TimeSeriesSplit(5)
        return sw.cross_importance(self.model, *self.draw(rng), cv=cv, **self._options(rng))

    def _options(self, rng):
        return {"scoring": self.scores, "random_state": rng, "progress": False, **self.options}


def awkward(measure, runs, seed):
    """`measure` is one of a design's methods. An untested feature counts as not found."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(runs):
        row = {}
        for score, result in measure(rng).items():
            is_found = result.to_frame().p_value[result.feature_names].to_numpy() < 0.05
            row[score, "false positives"], row[score, "power"] = is_found[1:].mean(), is_found[0]
        rows.append(row)
    return rows
