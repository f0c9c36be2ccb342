"""Features of which each fold holds only a part: a sorted column, or a property of a group."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import shufflewise as sw

SQUARED = {"scoring": "neg_mean_squared_error", "random_state": 0}


@pytest.fixture
def by_year():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": np.sort(rng.normal(size=1000)), "a": rng.normal(size=1000)})
    return X, 2 * X.year + X.a + rng.normal(size=1000)


@pytest.mark.parametrize("n_repeats", [30, "exact"])
@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, np.array, sparse.csr_array])
def test_a_sorted_column_shows_its_whole_drop(by_year, container, n_repeats):
    X, y = by_year
    whole = permutation_importance(Ridge().fit(X, y), X, y, n_repeats=30, **SQUARED)
    result = sw.cross_importance(
        Ridge(), container(X), y.to_numpy(), n_repeats=n_repeats, **SQUARED
    )
    assert_allclose(result.importances_mean, whole.importances_mean, rtol=0.06)


@pytest.mark.parametrize("n_repeats", [3, "exact"])
def test_the_tree_engine_agrees_with_the_plain_one(by_year, n_repeats):
    model = LGBMRegressor(n_estimators=5, verbose=-1)
    X, y = by_year[0].round(1), by_year[1]
    fast, plain = (
        sw.cross_importance(model, X, y, engine=engine, n_repeats=n_repeats, **SQUARED).to_frame()
        for engine in ("trees", "plain")
    )
    pd.testing.assert_frame_equal(fast, plain, rtol=1e-8)


def test_other_features_keep_scikit_learns_numbers(by_year):
    X, y = by_year
    result, stream = sw.cross_importance(Ridge(), X, y, **SQUARED), np.random.RandomState(0)
    for fold, (train, test) in enumerate(KFold(5).split(X)):
        model = Ridge().fit(X.iloc[train], y[train])
        options = SQUARED | {"random_state": stream, "n_repeats": result.importances.shape[1]}
        expected = permutation_importance(model, X.iloc[test], y[test], **options)
        assert result.by_split["a"][fold] == pytest.approx(expected.importances_mean[1])


def test_a_clinics_size_shows_when_each_fold_is_one_clinic():
    rng, clinic = np.random.default_rng(0), np.arange(8).repeat(100)
    X = pd.DataFrame({"size": np.linspace(-1, 1, 8)[clinic], "a": rng.normal(size=800)})
    y = 3 * X["size"] + X.a + rng.normal(size=800)
    result = sw.cross_importance(Ridge(), X, y, cv=8, groups=clinic, **SQUARED)
    assert result.importances_mean[0] == pytest.approx(2 * 3**2 * X["size"].var(), rel=0.15)


def test_its_interval_rests_on_the_folds(by_year):
    result = sw.cross_importance(Ridge(), *by_year, cv=10, **SQUARED)
    row = result.to_frame().loc["year"]
    assert row.std_error > result.by_split["year"].sem()
    assert row.verdict == "signal"


def test_with_few_folds_it_is_untested_and_so_kept(by_year):
    selector = sw.SelectByShuffling(Ridge(), cv=3, threshold="significant", random_state=0)
    verdicts = selector.fit(*by_year).importance_.to_frame().verdict
    assert_array_equal(verdicts[["year", "a"]], ["untested", "signal"])
    assert selector.features_to_drop_ == []


def test_a_ranking_score_leaves_it_untested(by_year):
    verdicts = sw.cross_importance(Ridge(), *by_year, scoring="ic").to_frame().verdict
    assert_array_equal(verdicts[["year", "a"]], ["untested", "signal"])


def test_significant_keeps_it_if_it_helps_in_every_fold(by_year):
    X, y = by_year[0].assign(year=np.exp(by_year[0].year)), by_year[1]
    y = y - 2 * by_year[0].year + X.year
    selector = sw.SelectByShuffling(Ridge(), cv=5, threshold="significant", **SQUARED).fit(X, y)
    assert selector.importance_.to_frame().verdict["year"] == "within noise"
    assert selector.features_to_drop_ == []
