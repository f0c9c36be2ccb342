import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from support import Formula

import shufflewise as sw


def by_rotation(model, X, y, columns, scoring, strata, weights):
    """Over all rotations of its stratum, a row meets each possible donor equally often."""
    scorer, n_turns = metrics.get_scorer(scoring), np.lcm.reduce(np.bincount(strata))
    scores = []
    for turn in range(n_turns):
        donors = (
            pd.Series(range(len(X)))
            .groupby(strata)
            .transform(lambda rows, turn=turn: np.roll(rows, turn))
        )
        moved = X.assign(**{name: X[name].array[donors] for name in columns})
        scores.append(scorer(model, moved, y, sample_weight=weights))
    return scores[0] - np.mean(scores)


@pytest.mark.parametrize(
    ("model", "scoring", "engine"),
    [
        (Ridge(), "r2", "linear"),
        (Ridge(), "neg_mean_absolute_error", "linear"),
        (LogisticRegression(), "neg_log_loss", "linear"),
        (lgb.LGBMRegressor(n_estimators=20, verbose=-1), "r2", "trees"),
        (
            xgb.XGBRegressor(n_estimators=20, enable_categorical=True),
            "neg_mean_squared_error",
            "trees",
        ),
        (HistGradientBoostingClassifier(max_iter=12), "balanced_accuracy", "trees"),
        (RandomForestRegressor(4), "r2", "trees"),
        (KNeighborsRegressor(p=3), "r2", "plain"),
    ],
)
@pytest.mark.parametrize("n_strata", [1, 3])
def test_it_is_the_mean_over_every_donor(data, model, scoring, engine, n_strata, monkeypatch):
    monkeypatch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)
    X, y = data[0].round(1), pd.qcut(data[1], 3, labels=False) if is_classifier(model) else data[1]
    if engine == "trees" and not isinstance(model, RandomForestRegressor):
        X = X.assign(
            a=X.a.mask(X.index % 7 == 0), c=pd.qcut(X.c, 5, labels=list("edcba")).cat.as_unordered()
        )
    model.fit(X[24:], y[24:])
    X, y, strata, weights = X[:24], y[:24], np.arange(24) % n_strata, 1 + np.arange(24) % 5
    groups = {"a": ["a"], "bd": ["b", "d"], "c": ["c"]}
    result = sw.permutation_importance(
        model,
        X,
        y,
        n_repeats="exact",
        scoring=scoring,
        feature_groups=groups,
        within=strata,
        sample_weight=weights,
        engine=engine,
    )
    expected = [
        [by_rotation(model, X, y, columns, scoring, strata, weights)] for columns in groups.values()
    ]
    assert_allclose(result.importances, expected, atol=1e-5)
    assert result.to_frame().spread.isna().all()


def test_diabetes():
    result = sw.cross_importance(
        LinearRegression(), *load_diabetes(return_X_y=True), cv=3, n_repeats="exact"
    )
    expected = [-3531, 39967, 200995, 76880, 467817, 164407, 17966, 21385, 402730, 2260]
    assert_allclose(result.importances_mean, np.array(expected) / 1e6, atol=1e-6)


@pytest.mark.parametrize("model", [Ridge(), lgb.LGBMRegressor(n_estimators=40, verbose=-1)])
@pytest.mark.parametrize(
    "labels", [{}, {"groups": np.arange(1300) % 40}, {"period": np.arange(1300) % 26}]
)
def test_many_repeats_tend_to_it_and_to_its_intervals(model, labels):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 3))
    y = X @ [2, 1, 0] + rng.normal(size=2600)
    model.fit(X[1300:], y[1300:])
    exact, sampled = (
        sw.permutation_importance(
            model, X[:1300], y[:1300], n_repeats=n, scoring="r2", random_state=0, **labels
        ).to_frame()
        for n in ("exact", 400)
    )
    assert_allclose(exact.importance, sampled.importance, atol=0.01)
    assert_allclose(exact.std_error, sampled.std_error, rtol=0.15)


def test_where_it_cannot_be_done(data):
    with pytest.raises(ValueError, match="mean over rows, not neg_root"):
        sw.permutation_importance(
            Ridge().fit(*data), *data, n_repeats="exact", scoring="neg_root_mean_squared_error"
        )
    with pytest.raises(ValueError, match="may look across rows"):
        sw.permutation_importance(
            Formula(lambda X: X.a.rank()), *data, n_repeats="exact", scoring="r2"
        )
    X = np.random.default_rng(0).normal(size=(30_000, 1))
    with pytest.raises(ValueError, match="would cost too much"):
        sw.permutation_importance(
            KNeighborsRegressor(p=3).fit(X, X[:, 0]), X, X[:, 0], n_repeats="exact"
        )
