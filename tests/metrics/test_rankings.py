"""NDCG and the quantile spread, against scikit-learn and against sorting by hand."""

import dask.dataframe as dd
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from catboost import CatBoostRanker
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import ndcg_score
from sklearn.tree import DecisionTreeRegressor
from support import error_of, run_json

import shufflewise as sw


class FirstColumn:
    def predict(self, X):
        return np.asarray(X)[:, 0]


def searches(sizes=(8,) * 30, seed=0):
    """Grades from 0 to 3 that follow "a", with the rows of the queries mixed up."""
    rng = np.random.default_rng(seed)
    query = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    X = pd.DataFrame(rng.normal(size=(len(query), 3)), columns=list("abc"))
    return X, np.digitize(X.a + rng.normal(size=len(X)), [0.5, 1.2, 2]), query


def ndcg_by_query(y, predictions, query, k=None):
    rows = {label: query == label for label in np.unique(query) if (query == label).sum() > 1}
    return pd.Series({q: ndcg_score([y[at]], [predictions[at]], k=k) for q, at in rows.items()})


def spread_by_hand(y, predictions, counts):
    """Five copies of each row make a fifth a whole number of rows. Tied rows pool their target."""
    rows = pd.DataFrame({"y": y, "p": predictions}).iloc[np.arange(len(y)).repeat(5 * counts)]
    rows = rows.sort_values("p")
    pooled = rows.groupby("p").y.transform("mean").to_numpy().reshape(5, -1)
    return pooled[-1].mean() - pooled[0].mean()


@pytest.mark.parametrize(("name", "k"), [("ndcg", None), ("ndcg@3", 3)])
def test_ndcg_drops_are_those_of_a_loop_over_scikit_learn(name, k):
    X, y, query = searches([1, 1, 2, 2, 2, 3, 3, 5, 9, 40, 600])
    y[query == 7] = 0
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)  # It ties many rows.
    weights = np.random.default_rng(1).random(len(y))

    def scorer(model, X, y):
        scores = ndcg_by_query(y, model.predict(X), query, k)
        return np.average(scores, weights=pd.Series(weights).groupby(query).mean()[scores.index])

    options = {"n_repeats": 2, "random_state": 0}
    labels = {"groups": [f"q{label}" for label in query], "sample_weight": weights}
    result = sw.permutation_importance(model, X, y, scoring=[name, "r2"], **labels, **options)[name]
    expected = inspection.permutation_importance(model, X, y, scoring=scorer, **options)
    assert_allclose(result.baseline_score, scorer(model, X, y))
    assert_allclose(result.importances, expected.importances, atol=1e-12)
    assert any("only one row" in note for note in result.notes)
    assert any("no relevant row" in note for note in result.notes)


def test_each_period_has_its_own_scores_in_memory_and_on_dask():
    X, y, query = searches(np.arange(10, 40))
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(X, y)
    predicted, frame = model.predict(X), X.assign(y=y, day=query)
    for table in frame, dd.from_pandas(frame, npartitions=2):
        scoring = ["ndcg@5", "quantile_spread", "r2"]
        results = sw.permutation_importance(model, table, "y", period="day", scoring=scoring)
        assert_allclose(results["ndcg@5"].baseline_by_split, ndcg_by_query(y, predicted, query, 5))
        for day, spread in results["quantile_spread"].baseline_by_split.items():
            at = query == day
            assert spread == pytest.approx(spread_by_hand(y[at], predicted[at], 1))
        assert {result.to_frame().verdict["a"] for result in results.values()} == {"signal"}


@pytest.mark.parametrize("scoring", ["ndcg", "quantile_spread"])
def test_dask_refuses_them_without_a_period(scoring):
    X, y, query = searches()
    frame = dd.from_pandas(X.assign(y=y, query=query), npartitions=2)
    with pytest.raises(ValueError, match="needs a period"):
        sw.permutation_importance(Ridge().fit(X, y), frame, "y", groups="query", scoring=scoring)


@pytest.mark.parametrize("decimals", [-3, 0, 9])
def test_the_spread_shares_ties_and_counts_weights(decimals):
    X, y, _ = searches([103])
    X, counts = X.round(decimals).assign(b=X.b), np.random.default_rng(2).integers(0, 4, len(y))
    result = sw.permutation_importance(
        FirstColumn(), X, y, scoring="quantile_spread", sample_weight=counts
    )
    assert result.baseline_score == pytest.approx(spread_by_hand(y, X.a.to_numpy(), counts))


@pytest.mark.parametrize("scoring", ["ndcg", "quantile_spread"])
def test_intervals_tell_signal_from_an_ignored_column(scoring):
    X, y, query = searches()
    options = {"scoring": scoring, "groups": query, "random_state": 0}
    frame = sw.permutation_importance(FirstColumn(), X, y, **options).to_frame()
    assert frame.verdict["a"] == "signal"
    assert not frame.loc["b", ["importance", "ci_low", "ci_high"]].any()
    for method in "shuffle", "refit":
        folded = sw.cross_importance(LogisticRegression(), X, y, cv=3, method=method, **options)
        assert folded.to_frame().verdict["a"] == "signal"


def test_a_few_telling_queries_give_no_interval():
    X, y, query = searches()
    y = y * (query < 3)
    result = sw.permutation_importance(FirstColumn(), X, y, scoring="ndcg", groups=query)
    assert result.to_frame().ci_low.isna().all()


@pytest.mark.parametrize("label", ["groups", "period"])
def test_relevance_that_cannot_be_ranked_is_refused(label):
    X, y, query = searches()
    one_negative = np.where(np.arange(len(y)) == 7, -1, y)
    for target, message in (one_negative, "cannot be negative"), (0 * y, "the same in every row"):
        with pytest.raises(ValueError, match=message):
            sw.permutation_importance(FirstColumn(), X, target, scoring="ndcg", **{label: query})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "ndcg"}, 'groups="query"'),
        ({"scoring": "ndcg", "groups": np.arange(240)}, "no query with weight has two rows"),
        ({"scoring": "ndcg@0"}, "number of places"),
        ({"scoring": "ndcg@K"}, "number of places"),
    ],
)
def test_bad_requests_say_what_to_pass(options, message):
    X, y, _ = searches()
    with pytest.raises(ValueError, match=message):
        sw.permutation_importance(FirstColumn(), X, y, **options)


def test_a_ranker_is_scored_by_ndcg_and_needs_its_queries():
    X, y, query = searches()
    order = np.argsort(query)
    model = lgb.LGBMRanker(n_estimators=5, verbose=-1).fit(X.iloc[order], y[order], group=[8] * 30)
    fast, plain = (
        sw.permutation_importance(model, X, y, groups=query, engine=engine, random_state=0)
        for engine in ("trees", "plain")
    )
    assert fast.scoring == "ndcg"
    assert_allclose(fast.baseline_score, ndcg_by_query(y, model.predict(X), query).mean())
    assert_allclose(fast.importances, plain.importances, atol=1e-12)
    assert sw.permutation_importance(model, X, y, period=query).scoring == "ic"
    with pytest.raises(ValueError, match=r"a ranker's default score.*groups="):
        sw.permutation_importance(model, X, y)


def test_ndcg_finds_its_queries_in_a_rankers_own_column():
    X, y, _ = searches()
    X["qid"] = query = np.arange(len(y)) // 8
    model = xgb.XGBRanker(n_estimators=5, max_depth=2).fit(X, y)
    result = sw.permutation_importance(model, X, y, scoring="ndcg")
    assert_allclose(result.baseline_score, ndcg_by_query(y, model.predict(X), query).mean())


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_the_command_scores_a_saved_ranker_by_ndcg(tmp_path, library):
    X, y, _ = searches()
    query, file, path = np.arange(len(y)) // 8, tmp_path / "rows.csv", str(tmp_path / "model.json")
    if library == "lightgbm":
        model = lgb.LGBMRanker(n_estimators=5, verbose=-1).fit(X, y, group=[8] * 30)
    elif library == "xgboost":
        model = xgb.XGBRanker(n_estimators=5).fit(X, y, qid=query)
    else:
        model = CatBoostRanker(5, verbose=0, allow_writing_files=False).fit(X, y, group_id=query)
    getattr(model, "booster_", model).save_model(path)
    X.assign(y=y, query=query).to_csv(file, index=False)
    found = run_json(file, "--target", "y", "--model", path, "--groups", "query")
    assert found["scoring"] == "ndcg"
    assert_allclose(found["baseline_score"], ndcg_by_query(y, model.predict(X), query).mean())
    assert "--groups" in error_of("run", file, "--target", "y", "--model", path)
