"""The check of a fast engine catches seeded corruptions of a model's reading."""

from collections import Counter
from dataclasses import replace
from functools import partial
from unittest import mock

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from hypothesis import settings
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines import building, checking
from shufflewise._engines.checking import Check
from shufflewise._models import read_model
from shufflewise._models.column_sums import Gaussians, Neighbours, Network
from shufflewise._models.forms import LEAF, Trees
from shufflewise._models.pipelines import Unwrapped, unwrap

N_ROWS, N_NOISE = 6000, 14
PLANS = [f"plan {number:02}" for number in range(12)]
MATTERS = 0.01  # Of the largest importance.


def make_table(rng, n_rows):
    """Much of the target hangs on a few rows in a thousand: rare levels, flags, gaps and days."""
    rarity = rng.uniform(0.002, 0.006)
    X = pd.DataFrame(rng.normal(size=(n_rows, N_NOISE))).add_prefix("x")
    X["plan"] = pd.Categorical(
        rng.choice(PLANS, n_rows, p=[rarity] * 4 + [(1 - 4 * rarity) / 8] * 8)
    )
    X["day"] = 20230000.0 + rng.integers(250, size=n_rows)
    X["amount"] = rng.lognormal(size=n_rows)
    X["patchy"] = X.x0.mask(rng.random(n_rows) < rarity) * 0 + rng.normal(size=n_rows)
    for flag in ("fraud", "refund", "idle"):
        X[flag] = 1.0 * (rng.random(n_rows) < rarity)
    events = [
        *(X.plan == plan for plan in PLANS[:3]),
        *(X.day == 20230117, X.amount > 15, X.patchy.isna(), X.fraud, X.refund),
    ]
    effects = rng.choice([-1, 1], len(events)) * rng.uniform(2, 12, len(events))
    y = X.x0 + 0.5 * X.x1 * X.x2 + 0.3 * X.x3 + effects @ np.array(events, float)
    return X, y + rng.uniform(0.3, 1.5) * rng.normal(size=n_rows)


def encoding(*later):
    steps = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["plan"]), remainder=SimpleImputer(add_indicator=True)
    )
    return make_pipeline(steps, *later)


RARE_SPLITS = {"min_data_per_group": 5, "cat_smooth": 1, "min_child_samples": 5, "max_bin": 1023}
MODELS = {
    "LightGBM": lgb.LGBMRegressor(
        n_estimators=30, learning_rate=0.2, verbose=-1, n_jobs=1, **RARE_SPLITS
    ),
    "XGBoost": xgb.XGBRegressor(n_estimators=20, enable_categorical=True, n_jobs=1),
    "CatBoost": encoding(
        catboost.CatBoostRegressor(40, verbose=0, allow_writing_files=False, thread_count=1)
    ),
    "boosted classes": HistGradientBoostingClassifier(
        max_iter=25, learning_rate=0.3, min_samples_leaf=5
    ),
    "forest": encoding(RandomForestRegressor(8, max_leaf_nodes=60, random_state=0)),
    "ridge": encoding(Ridge()),
    "logistic": encoding(LogisticRegression(C=100, solver="newton-cholesky")),
    "support vectors": encoding(StandardScaler(), SVR(C=30, epsilon=1.5)),
    "network": encoding(
        StandardScaler(),
        MLPRegressor(hidden_layer_sizes=(16, 8), solver="lbfgs", tol=0.3, random_state=0),
    ),
    "neighbours": encoding(StandardScaler(), KNeighborsRegressor(3)),
    "naive Bayes": encoding(StandardScaler(), GaussianNB(var_smoothing=0.01)),
}
KEEP_THEIR_ROWS = ("support vectors", "neighbours")
"""These are trained on a tenth of the rows and the rare ones, to be quick."""


def fitted(name, rng):
    X, y = make_table(rng, 2 * N_ROWS)
    is_classes = name in ("boosted classes", "logistic", "naive Bayes")
    y = y > y.quantile(0.97) if is_classes else y
    if name == "logistic":
        X["day"] -= X.day.min()
    scoring = "neg_log_loss" if is_classes else "r2"
    train = slice(0, N_ROWS)
    if name in KEEP_THEIR_ROWS:
        train = (X.index < N_ROWS) & (
            (X.index % 10 == 0) | X.plan.isin(PLANS[:4]) | X.patchy.isna()
        )
    return MODELS[name].fit(X[train], y[train]), X[N_ROWS:], y[N_ROWS:], scoring


def with_input(form, change):
    """Return a reading that sees a changed copy of the model's numeric input."""

    def encode(table):
        matrix = np.array(form.encode(table), float)
        change(matrix)
        return matrix

    return replace(form, encode=encode)


def swap_two_columns(form, matrix, rng):
    pair = rng.choice(matrix.shape[1], 2, replace=False)

    def swap(values):
        values[:, pair] = values[:, pair[::-1]]

    return with_input(form, swap), None


def swap_two_names(form, matrix, rng):
    """The baseline is right, but each of two columns is given the other's importance."""
    return form, rng.choice(N_NOISE + 7, 2, replace=False)


def shift_a_rare_level(form, matrix, rng):
    columns = [j for j in range(matrix.shape[1]) if len(np.unique(matrix[:, j])) < 300]
    j = rng.choice(columns)
    levels, sizes = np.unique(matrix[:, j], return_counts=True)
    rare = np.flatnonzero(sizes <= max(sizes.min(), 0.01 * len(matrix)))
    level = rng.choice(rare)

    def shift(values):
        values[values[:, j] == levels[level], j] = levels[level - 1]

    return with_input(form, shift), None


def lose_precision(form, matrix, rng):
    j, bits = rng.choice([slice(None), *range(matrix.shape[1])]), rng.choice([3, 6, 11, 24])

    def blur(values):
        fraction, exponent = np.frexp(values[:, j])
        values[:, j] = np.ldexp(np.round(fraction * 2.0**bits), exponent - bits)

    return with_input(form, blur), None


def some_splits(form, rng, is_eligible):
    """Return one split of an early tree, which matters most, or all the splits on its column."""
    splits = np.setdiff1d(np.flatnonzero((form.column != LEAF) & is_eligible), form.categories.node)
    if not len(splits):
        return splits
    node = splits[int(len(splits) * rng.random() ** 4)]
    return [node] if rng.random() < 0.5 else splits[form.column[splits] == form.column[node]]


def scale_a_column(form, rng):
    """Misread the parameters that one column meets, in a form that has no thresholds."""

    def scaled(by_column):
        by_column = by_column.copy()
        by_column[rng.integers(len(by_column))] *= rng.choice([0, 0.5, 0.9, -1])
        return by_column

    match form:
        case Network(layers=[first, *later]):
            return replace(form, layers=(first._replace(weights=scaled(first.weights)), *later))
        case Neighbours():
            return replace(form, points=scaled(form.points.T).T)
        case Gaussians():
            return replace(form, means=scaled(form.means))
    return replace(form, coef=scaled(form.coef))


def move_a_threshold(form, matrix, rng):
    if not isinstance(form, Trees):
        return scale_a_column(form, rng), None
    threshold, share = form.threshold.copy(), rng.choice([-1, 1]) * 10 ** rng.uniform(-3, -1)
    for node in some_splits(form, rng, True):
        values = np.sort(matrix[:, form.column[node]])
        values = values[~np.isnan(values)]
        place = np.searchsorted(values, threshold[node]) + int(share * len(values))
        threshold[node] = values[np.clip(place, 0, len(values) - 1)]
    return replace(form, threshold=threshold), None


def turn_a_missing_branch(form, matrix, rng):
    if not isinstance(form, Trees):
        return form, None
    missing_left = form.missing_left.copy()
    missing_left[some_splits(form, rng, np.isnan(matrix).any(axis=0)[form.column])] ^= True
    return replace(form, missing_left=missing_left), None


CORRUPTIONS = [
    *(swap_two_columns, swap_two_names, shift_a_rare_level),
    *(move_a_threshold, lose_precision, turn_a_missing_branch),
]


def misread(measure, form, swapped):
    """Return the importances under a reading, and whether the check let that reading pass."""
    verdicts, is_passed_by, owners = [], Check.is_passed_by, Unwrapped.owners

    def let_through(*arguments):
        verdicts.append(is_passed_by(*arguments))
        return True

    def swapped_owners(self, n_columns):
        names = np.arange(n_columns)
        if swapped is not None and self.model is not None:
            names[swapped] = swapped[::-1]
        return names[owners(self, n_columns)]

    with (
        mock.patch.object(building, "read_model", return_value=form),
        mock.patch.object(Check, "is_passed_by", let_through),
        mock.patch.object(Unwrapped, "owners", swapped_owners),
    ):
        return measure().importances_mean, verdicts[0]


def tally(name, seed, n_each):
    """Count, by corruption and whether it was caught, those that would move an importance."""
    rng, counts = np.random.default_rng(seed), Counter()
    model, X, y, scoring = fitted(name, rng)
    inner = unwrap(model)
    form = read_model(inner.model)
    matrix = np.array(form.encode(inner.transform(as_table(X))), float)
    engine = building.BUILDERS[type(form)].name
    options = {"scoring": scoring, "engine": engine, "intervals": False, "random_state": 0}
    measure = partial(sw.permutation_importance, model, X, y, n_repeats=2, **options)
    right, is_passed = misread(measure, form, None)
    assert is_passed
    for corrupt in CORRUPTIONS * (n_each // 4 if engine == "sums" else n_each):  # They cost more.
        found, is_passed = misread(measure, *corrupt(form, matrix, rng))
        if abs(found - right).max() > MATTERS * right.max():
            counts[corrupt.__name__, "missed" if is_passed else "caught"] += 1
    return counts


def share_caught(seeds, n_each, names=MODELS):
    counts = sum((tally(name, seed, n_each) for name in names for seed in seeds), Counter())
    caught = {kind: count for (kind, outcome), count in counts.items() if outcome == "caught"}
    print(f"{sum(caught.values())} of {counts.total()} caught: {sorted(counts.items())}")
    return sum(caught.values()) / counts.total(), set(caught)


def test_nearly_every_misreading_that_matters_is_caught():
    # The thorough profile of the property-based tests lengthens this one too.
    share, kinds = share_caught(range(settings().max_examples // 25), n_each=12)
    assert kinds == {each.__name__ for each in CORRUPTIONS}
    assert share >= 0.99


def test_random_rows_alone_would_not_catch_them(monkeypatch):
    for chooser in ("unusual_rows", "surprising_rows"):
        monkeypatch.setattr(checking, chooser, lambda *_, **__: np.arange(1))
    monkeypatch.setattr(checking, "FEWEST_RANDOM", 64)
    assert share_caught([0], n_each=6, names=["LightGBM"])[0] < 0.9
