"""What several test files build on: containers, models, tables and running the command."""

import io
import json
import os
import subprocess
import sys
import uuid
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xlsxwriter
from scipy import signal, sparse
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer, get_scorer_names

from shufflewise._cli import main
from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, read_columns
from shufflewise._files.sheets import open_sheet
from shufflewise._metrics import catalogue

CONTAINERS = {
    "numpy": lambda X: X.to_numpy(copy=True),
    "fortran": lambda X: np.asfortranarray(X),
    "pandas": pd.DataFrame.copy,
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "csr": lambda X: sparse.csr_matrix(X.to_numpy()),
    "csc": lambda X: sparse.csc_array(X.to_numpy()),
    "coo": lambda X: sparse.coo_array(X.to_numpy()),
}


SCORES_OF_NUMBERS = [
    name
    for name in get_scorer_names()
    if name in ("r2", "explained_variance", "d2_absolute_error_score")
    or name.startswith(("neg_mean_", "neg_root_"))
]
SCORES_OF_LABEL_SETS = [name for name in get_scorer_names() if name.endswith("_samples")]
SCORES_OF_TWO_CLASSES = [
    *("f1", "precision", "recall", "jaccard", "roc_auc"),
    *("positive_likelihood_ratio", "neg_negative_likelihood_ratio"),
]
SCORES_OF_CLASSES = [
    name
    for name in get_scorer_names()
    if name not in (*SCORES_OF_NUMBERS, *SCORES_OF_LABEL_SETS, *SCORES_OF_TWO_CLASSES)
    and name not in ("neg_max_error", "neg_median_absolute_error")
    and ".cluster." not in get_scorer(name)._score_func.__module__
]
"""Together, these are all the scores that scikit-learn names and that must be built in."""


def built_in_metric(scorer, target, response=None):
    """Return the metric behind a name or a scorer, by default for its best response."""
    if isinstance(scorer, str) and scorer in catalogue.OWN_SCORES:
        maker = catalogue.OWN_SCORES[scorer]
    else:
        scorer = get_scorer(scorer)
        maker = catalogue.metric_for(scorer._score_func, scorer._kwargs, target)
    return maker(target, response or catalogue.responses_of(maker, target)[-1])


class Formula:
    """A model with nothing but predict."""

    def __init__(self, function):
        self.predict = function


def run_python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class Spy:
    def __init__(self, arrivals=None, calls=None, dies_once=None, among=()):
        self.arrivals, self.calls, self.dies_once, self.among = arrivals, calls, dies_once, among

    def __setstate__(self, state):
        vars(self).update(state)
        if self.arrivals:
            (self.arrivals / f"{os.getpid()}-{uuid.uuid4()}").touch()

    def fit(self, X, y):
        return self

    def predict(self, X):
        if self.calls:
            (self.calls / str(os.getpid())).touch()
        if os.getpid() in self.among:
            with suppress(FileExistsError):
                with self.dies_once.open("x") as mark:
                    mark.write(str(os.getpid()))
                os._exit(1)
        return 2 * X.a + X.b


LABELS = {"period": "month", "asset": "ticker", "random_state": 0, "n_repeats": 3}


def make_panel(n_months=45, n_stocks=30, horizon=1, strength=0.3, has_gaps=True):
    """An unbalanced panel. `macro` sets each month's level, and picks no stocks."""
    rng = np.random.default_rng(0)
    value, macro = rng.normal(size=(n_months, n_stocks)), rng.normal(size=(n_months, 1))
    shocks = rng.normal(size=(n_months + horizon, n_stocks))
    returns = strength * value + 2 * macro + sum(shocks[k : k + n_months] for k in range(horizon))
    months = pd.date_range("2019-01-31", periods=n_months, freq="ME")
    frame = pd.MultiIndex.from_product(
        [months, [f"S{i}" for i in range(n_stocks)]], names=["month", "ticker"]
    ).to_frame(index=False)
    frame = frame.assign(
        value=value.ravel(),
        noise=rng.normal(size=value.size),
        macro=macro.repeat(n_stocks),
        y=returns.ravel(),
    )
    is_listed = frame.index // n_stocks >= frame.index % n_stocks - 20  # Some stocks start late.
    frame = frame[rng.random(len(frame)) < 0.9 if has_gaps else is_listed].reset_index(drop=True)
    return frame.drop(columns="y"), frame.y


def reference_ic(X, y, features, min_train, horizon):
    position, months = pd.factorize(X.month, sort=True)
    found = {}
    for i in range(min_train, len(months)):
        past, now = position <= i - horizon, position == i
        found[months[i]] = spearmanr(
            Ridge().fit(X.loc[past, features], y[past]).predict(X.loc[now, features]), y[now]
        )[0]
    return pd.Series(found)


def command(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
    argv = ["shufflewise", *map(str, arguments)]
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "argv", argv),
        warnings.catch_warnings(),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    for stream in (out, err):
        stream.seek(0)
    return SimpleNamespace(code=code, out=out.read(), err=err.read())


def run_json(*arguments):
    done = command("run", *arguments, "--json")
    assert done.code == 0, done.err
    summary = json.loads(done.out)
    del summary["saved"]  # It records the command itself, which tests vary.
    return summary


def error_of(*arguments):
    done = command(*arguments)
    assert (done.code, done.out) == (2, ""), done.err
    assert done.err.splitlines()[-1].startswith("Error: ")
    return done.err.splitlines()[-1]


def importances(result):
    return {row["feature"]: row["importance"] for row in result["features"]}


def dated_table(rng, dates, effect, noise=1.0):
    a, b = rng.normal(size=(2, len(dates))).round(3)
    y = np.asarray(effect) + noise * (a + rng.normal(size=len(dates))) / np.sqrt(2)
    return pd.DataFrame({"date": np.asarray(dates), "a": a, "b": b, "y": y.round(4)})


def dates_after(offsets, start="1950"):
    return pd.Timestamp(start) + pd.to_timedelta(offsets, unit="D")


def autoregression(rng, n, memory):
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n))


def time_series_maker(effect, gaps=0.0):
    def make(rng, n):
        steps = np.sort(rng.choice(int(n / (1 - gaps)), n, replace=False))
        return dated_table(rng, dates_after(steps, "2001"), effect(rng, n))

    return make


def event_log_maker(effect, n_days):
    """Any number of rows a day."""

    def make(rng, n):
        day = rng.integers(0, n_days, n)
        return dated_table(rng, dates_after(day, "2015"), effect(rng, n_days)[day])

    return make


def birth_table_maker(effect, noise=0.3, years=60):
    def make(rng, n):
        day = rng.integers(0, 365 * years, n)
        return dated_table(rng, dates_after(day), effect(years - day / 365), noise)

    return make


def shop_panel(rng, n, n_dates=30, horizon=1, dates=None):
    n_shops = n // n_dates
    shocks = rng.normal(size=(n_dates + horizon - 1, n_shops))
    shocks += rng.normal(size=(len(shocks), 1)) / 2
    sums = signal.convolve(shocks, np.ones((horizon, 1)), "valid")
    dates = pd.date_range("2010", periods=n_dates, freq="MS") if dates is None else dates
    frame = dated_table(rng, dates.repeat(n_shops), sums.ravel(), 0.3)
    return frame.assign(shop=np.tile([f"s{i}" for i in range(n_shops)], n_dates))


def with_copies(rng, frame, share=0.2):
    return pd.concat([frame, frame.sample(frac=share, random_state=rng)], ignore_index=True)


def cauchy_noise(rng, n):
    return rng.standard_cauchy(n)


IN_TIME = {
    "random walk": time_series_maker(lambda rng, n: rng.normal(size=n).cumsum()),
    "trend": time_series_maker(lambda rng, n: np.linspace(0, 3, n)),
    "seasons": time_series_maker(lambda rng, n: np.sin(np.arange(n) / 58) + (np.arange(n) % 7 > 4)),
    "autoregression": time_series_maker(lambda rng, n: 1.5 * autoregression(rng, n, 0.7)),
    "trend with gaps": time_series_maker(lambda rng, n: np.linspace(0, 3, n), gaps=0.5),
    "heavy tails": time_series_maker(
        lambda rng, n: 3 * autoregression(rng, n, 0.9) + cauchy_noise(rng, n)
    ),
    "daily shocks": event_log_maker(lambda rng, n: rng.normal(size=n), 200),
    "weak shocks": event_log_maker(lambda rng, n: 0.4 * rng.normal(size=n), 40),
    "sparse random walk": event_log_maker(lambda rng, n: rng.normal(size=n).cumsum(), 8000),
    "seasonal sales": event_log_maker(lambda rng, n: np.sin(np.arange(n) / 58), 1100),
    "few dates": event_log_maker(lambda rng, n: np.arange(n) % 2 + rng.normal(size=n) / 5, 6),
    "panel": shop_panel,
    "short panel": lambda rng, n: shop_panel(rng, n, n_dates=3),
    "panel with holes": lambda rng, n: shop_panel(rng, n).sample(frac=0.6, random_state=rng),
}
SHUFFLED = {
    "idle birth date": birth_table_maker(lambda age: 0 * age),
    "age": birth_table_maker(lambda age: age / 5),
    "age alone": birth_table_maker(lambda age: np.exp(age / 10), noise=0),
    "age in whole years": birth_table_maker(np.floor, noise=0.05, years=12),
    "prime of life": birth_table_maker(lambda age: -(((age - 35) / 10) ** 2), noise=0.1),
    "two turns": birth_table_maker(lambda age: 3 * np.sin(age / 9)),
    "pension": birth_table_maker(lambda age: 3.0 * (age > 45) + (age > 18)),
    "age with outliers": lambda rng, n: birth_table_maker(
        lambda age: age / 5 + cauchy_noise(rng, n)
    )(rng, n),
    "copied people": lambda rng, n: with_copies(
        rng, birth_table_maker(lambda age: age / 20)(rng, n), 0.5
    ),
    "sign-ups": event_log_maker(lambda rng, n: np.log1p(np.arange(n)[::-1]), 700),
    "few cohorts": event_log_maker(lambda rng, n: np.arange(n) ** 0.5, 6),
    "idle calendar": time_series_maker(lambda rng, n: np.zeros(n)),
}


def read_table(path, target="Sales", encoding=None, **habits):
    sheet = open_sheet(path, target, encoding=encoding)
    return read_columns(Cells(sheet), sheet.names, Notation(**habits))


def assert_reads_as(path, expected, **options):
    pd.testing.assert_frame_equal(
        read_table(path, **options),
        expected,
        check_categorical=False,
        check_exact=True,
        check_like=True,
    )


def as_csv(frame, sep=",", **options):
    return frame.to_csv(index=False, sep=sep, lineterminator="\n", **options)


def with_formats(frame, **formats):
    return frame.assign(
        **{name: frame[name].map(each, na_action="ignore") for name, each in formats.items()}
    )


def in_german(number):
    return f"{number:,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


def write_workbook(path, pages):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, frame in pages.items():
            page = book.add_worksheet(name)
            page.write(0, 0, "A title")
            for i, row in enumerate(
                [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy()]
            ):
                page.write_row(i + 2, 1, row)
