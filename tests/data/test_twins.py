import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import CONTAINERS

import shufflewise as sw


def twins(seed=0, noise=0.0, copies=2, n_rows=600):
    """The twins share a coefficient of 1. Four other features have 0.8, and four are noise."""
    rng = np.random.default_rng(seed)
    source, X = (
        rng.normal(size=n_rows),
        pd.DataFrame(rng.normal(size=(n_rows, 8)), columns=list("abcdwxyz")),
    )
    y = source + 0.8 * X[list("abcd")].sum(axis=1) + rng.normal(size=n_rows)
    return X.assign(**{f"t{i}": source + noise * rng.normal(size=n_rows) for i in range(copies)}), y


def importance(model, X, y, **options):
    return sw.cross_importance(model, X, y, cv=3, random_state=0, **options).to_frame().importance


def test_identical_columns_share_the_credit():
    X, y = twins()
    joint = importance(Ridge(), X, y, feature_groups="auto")["t0 + t1"]
    assert joint == pytest.approx(importance(Ridge(), X.drop(columns="t1"), y)["t0"], rel=0.01)
    assert_allclose(importance(Ridge(), X, y)[["t0", "t1"]], joint / 4, rtol=0.15)
    alone = importance(lgb.LGBMRegressor(n_estimators=30, verbose=-1), X, y)
    assert (alone["t0"] > joint / 2, alone["t1"]) == (True, 0)
    lasso = importance(Lasso(0.02), X, y)
    assert (lasso["t0"], lasso["t1"]) == (pytest.approx(joint, rel=0.1), pytest.approx(0, abs=1e-3))
    assert_allclose(importance(Ridge(), X, y, method="refit")[["t0", "t1"]], 0, atol=1e-3)
    assert importance(Ridge(), X, y, method="refit", feature_groups="auto")["t0 + t1"] > 0.15


def test_a_refit_is_the_score_without_the_column(data):
    X, y = data
    result = sw.cross_importance(Ridge(), X, y, method="refit", scoring=["r2", "neg_max_error"])
    for name in X:
        for score, each in result.items():
            full, less = (
                cross_val_score(Ridge(), Z, y, scoring=score) for Z in (X, X.drop(columns=name))
            )
            assert_allclose(each.by_split[name], full - less, atol=1e-12)
    assert list(result["r2"].to_frame().verdict) == ["signal"] * 3 + ["within noise"]
    called = sw.cross_importance(
        Ridge(), X, y, method="refit", scoring=lambda m, Z, t: m.score(Z, t)
    )
    assert_allclose(called.importances, result["r2"].importances, atol=1e-12)


def test_a_refit_keeps_a_pipeline_that_names_its_columns_working(data):
    X, y = data[0].assign(sign=np.where(data[0].c > 0, "up", "down")).drop(columns="c"), data[1]

    def pipeline(numeric, text):
        encoder = make_column_transformer((StandardScaler(), numeric), (OneHotEncoder(), text))
        return make_pipeline(encoder, Ridge())

    result = sw.cross_importance(pipeline(list("abd"), ["sign"]), X, y, method="refit")
    for name, reduced in (
        ("a", pipeline(list("bd"), ["sign"])),
        ("sign", pipeline(list("abd"), [])),
    ):
        assert_allclose(
            result.baseline_by_split - result.by_split[name], cross_val_score(reduced, X, y)
        )


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_the_selector_keeps_one_of_a_cluster_that_it_would_lose(threshold):
    X, y = twins(noise=0.05, copies=5)
    selector = sw.SelectByShuffling(Ridge(100), threshold=threshold, random_state=0).fit(X, y)
    drops = pd.Series(selector.performance_drifts_).filter(like="t")
    assert drops.max() < selector.threshold_
    assert selector.get_feature_names_out() == [*"abcd", drops.idxmax()]


def test_significance_after_a_refit_keeps_one_twin():
    selector = sw.SelectByShuffling(Ridge(), threshold="significant", method="refit").fit(*twins())
    assert [name[0] for name in selector.get_feature_names_out()] == list("abcdt")


@pytest.mark.parametrize("noise", [0.002, 0.01, 0.03])
def test_twins_that_cancel_do_not_lift_the_mean_over_real_features(noise):
    for seed in range(8):
        selector = sw.SelectByShuffling(LinearRegression(), random_state=0).fit(*twins(seed, noise))
        assert set("abcd") < set(selector.get_feature_names_out())


@pytest.mark.parametrize("container", ["numpy", "pandas", "polars", "csr"])
def test_clusters_are_by_rank_and_either_sign(container):
    X = twins()[0].assign(skewed=lambda X: -np.exp(3 * X.a), same=1.0, also_same=1.0)
    found = [
        list(X.columns[[int(n[1:]) for n in g]]) if container in ("numpy", "csr") else g
        for g in sw.cluster_features(CONTAINERS[container](X)).values()
    ]
    assert found == [["a", "skewed"], ["t0", "t1"]]


def test_a_chain_is_not_one_cluster():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 20)))
    for j in range(1, 20):
        X[j] = 0.9 * X[j - 1] + np.sqrt(1 - 0.81) * X[j]
    groups = sw.cluster_features(X)
    assert len(groups) > 3
    assert all(X[group].corr("spearman").min(axis=None) >= 0.7 for group in groups.values())


def test_gaps_categories_and_dates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "town": rng.integers(0, 12, 400)})
    X = X.assign(
        gappy=X.x.mask(rng.random(400) < 0.6),
        band=pd.qcut(X.x, 4, labels=list("dbca")),
        when=pd.Timestamp("2020") + pd.to_timedelta(X.x.rank(), "D"),
        town=X.town.astype(str),
        county=(X.town % 3).astype(str),
        unrelated=rng.integers(0, 150, 400).astype(str),
        name=[f"row {i}" for i in range(400)],
        empty=np.nan,
        rare=np.r_[1.0, 2.0, np.full(398, np.nan)],
    )
    assert sw.cluster_features(X) == {
        "x + gappy + 2 more": ["x", "gappy", "band", "when"],
        "town + county": ["town", "county"],
    }


def test_a_shared_rare_level_or_a_few_shared_rows_make_no_twins():
    rng, rows = np.random.default_rng(0), np.arange(4000)
    is_unknown, x = rows < 100, rng.normal(size=4000)
    X = pd.DataFrame(
        {
            "housing": np.where(is_unknown, "unknown", rng.choice(["yes", "no"], 4000)),
            "loan": np.where(is_unknown, None, rng.choice(["yes", "no"], 4000, p=[0.16, 0.84])),
            "early": np.where(rows < 2010, x, np.nan),
            "late": np.where(rows >= 1990, x, np.nan),
            "is_unknown": is_unknown,
            "form": np.where(is_unknown, "lost", "filed"),
            "lost": 7.0 * is_unknown,
        }
    )
    X["seldom"] = (X.housing == "yes").astype(float).where(rows % 200 == 199)
    assert list(sw.cluster_features(X).values()) == [["is_unknown", "form", "lost"]]


@pytest.mark.parametrize("shares", [[0.999, 0.001], [0.6, 0.39, 0.01], [0.02] * 50])
def test_recodings_are_twins_however_rare_a_level_is(shares):
    rng = np.random.default_rng(0)
    code = pd.Series(rng.choice(len(shares), 4000, p=shares))
    X = pd.DataFrame({"code": code, "text": code.astype(str), "name": code.map("n{}".format)})
    X["other"] = rng.permutation(X.text)
    assert list(sw.cluster_features(X, threshold=1).values()) == [["code", "text", "name"]]


def test_two_flags_are_as_close_as_their_correlation_in_any_spelling():
    rng = np.random.default_rng(0)
    a = rng.random(3000) < 0.3
    b = a ^ (rng.random(3000) < 0.05)
    X = pd.DataFrame({"a": a, "b": b, "a_text": a.astype(str), "b_text": b.astype(str)})
    correlation = np.corrcoef(a, b)[0, 1]
    for pair in (["a", "b"], ["a", "b_text"], ["a_text", "b_text"]):
        assert sw.cluster_features(X[pair], threshold=correlation - 0.002)
        assert not sw.cluster_features(X[pair], threshold=correlation + 0.002)


def test_clusters_across_blocks_and_batches(monkeypatch):
    rng = np.random.default_rng(0)
    source = rng.permutation(np.repeat(np.arange(40), [30, 9, *[2] * 20, *[1] * 18]))
    X = rng.normal(size=(300, 40))[:, source] + 0.2 * rng.normal(size=(300, len(source)))
    X[rng.random(X.shape) < 0.002] = np.nan
    for module in ("_data.association", "_data.linkage"):
        monkeypatch.setattr(f"shufflewise.{module}.BLOCK", 7)
    monkeypatch.setattr("shufflewise._data.linkage.LINKED_AT_ONCE", 11)
    expected = [np.flatnonzero(source == each).tolist() for each in range(22)]
    assert list(sw.cluster_features(pd.DataFrame(X)).values()) == sorted(expected)


def test_the_selector_guards_twins_that_its_result_has_no_room_to_show(monkeypatch):
    monkeypatch.setattr("shufflewise._data.twins.MOST_SHOWN", 2)
    X, y = twins(noise=0.05, copies=5)
    selector = sw.SelectByShuffling(Ridge(100), threshold=0.2, random_state=0)
    selector.fit(X.assign(w_again=X.w), y)
    assert [name[0] for name in selector.get_feature_names_out()] == list("abcdt")
    assert list(selector.importance_.twins) == ["w", "w_again"]


def test_thousands_of_columns():
    X = np.random.default_rng(0).normal(size=(300, 3000))
    X[:, 2999] = X[:, 5]
    assert sw.cluster_features(X) == {"x5 + x2999": ["x5", "x2999"]}
    with pytest.raises(ValueError, match="threshold must be"):
        sw.cluster_features(X, threshold=1.5)


def test_a_refit_does_not_shift_the_columns_of_a_step_that_goes_by_position(data):
    model = make_pipeline(FunctionTransformer(lambda X: X.iloc[:, 1:]), Ridge())
    frame = sw.cross_importance(model, data[0][list("dabc")], data[1], method="refit").to_frame()
    assert (frame.index[0], frame.importance["d"]) == ("a", 0)


def test_twins_that_cannot_be_moved_are_kept(data):
    sector = np.arange(240) % 5
    X = data[0].assign(level=sector, level_again=2 * sector)
    assert sw.SelectByShuffling(Ridge(), within=sector).fit(X, data[1]).get_support()[-2:] == [
        True,
        True,
    ]


def test_clusters_that_spell_the_same_name_are_both_found():
    factors = np.random.default_rng(0).normal(size=(50, 2))
    X = pd.DataFrame(factors.repeat(2, axis=1), columns=["a + b", "c", "a", "b + c"])
    assert list(sw.cluster_features(X).values()) == [["a + b", "c"], ["a", "b + c"]]
