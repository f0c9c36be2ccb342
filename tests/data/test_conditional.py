"""Conditional importance, against known answers and the plain engine."""

from copy import deepcopy

import dask.dataframe as dd
import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder
from sklearn.svm import SVR
from support import CONTAINERS, make_panel, run_json

import shufflewise as sw
from shufflewise._data.conditional import Matching, redundant
from shufflewise._data.features import read_features
from shufflewise._data.reading import Labels, read_sample
from shufflewise._utils.errors import BadInput

OPTIONS = {"method": "conditional", "random_state": 0}


def make_rows(n_rows, seed=0):
    """`stand_in` follows `cause`, with a correlation of 0.8, and has no part in y."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["cause", "stand_in", "own", "noise"])
    X["stand_in"] = 0.8 * X.cause + 0.6 * X.stand_in
    return X, X.cause + X.own / 2 + rng.normal(size=n_rows)


def light():
    return lgb.LGBMRegressor(n_estimators=40, num_leaves=7, verbose=-1, n_jobs=1)


def test_a_linear_models_drop_is_twice_the_variance_that_the_others_leave():
    X, y = make_rows(20_000)
    model = LinearRegression().fit(*make_rows(20_000, seed=1))
    result = sw.permutation_importance(model, X, y, scoring="neg_mean_squared_error", **OPTIONS)
    frame = result.to_frame().loc[X.columns]
    known = 2 * model.coef_ * [1 * 0.36, 0, 0.5, 0]
    assert (abs(frame.importance - known) <= 3 * frame.std_error).all()
    assert (frame.std_error < 0.02).all()
    assert (frame.moved > 0.99).all()
    assert "conditional, 5 repeats" in result.heading


@pytest.mark.parametrize("bend", [lambda x: x, np.square, lambda x: np.sin(2 * x)])
def test_a_stand_in_is_used_but_adds_nothing(bend):
    X, _ = make_rows(4000)
    X["stand_in"] = bend(X.cause) + 0.4 * X.pop("noise")
    y = bend(X.cause) + X.own / 2 + np.random.default_rng(1).normal(size=len(X))
    model = RandomForestRegressor(30, max_features=1, min_samples_leaf=9, random_state=0)
    model.fit(X[:2000], y[:2000])
    used, adds = (
        sw.permutation_importance(
            model, X[2000:], y[2000:], method=method, random_state=0
        ).to_frame()
        for method in ("shuffle", "conditional")
    )
    assert (used.verdict == "signal").all()
    assert adds.verdict.to_dict() == {
        "own": "signal",
        "cause": "signal",
        "stand_in": "within noise",
    }


def with_text(X):
    return X.assign(noise=pd.cut(X.noise + X.cause, 5, labels=list("vwxyz")).astype(str))


ENCODER = make_column_transformer((OneHotEncoder(), ["noise"]), remainder="passthrough")
MODELS = {
    "blocks": (light(), "trees"),
    "walks": (RandomForestRegressor(5, random_state=0), "trees"),
    "linear": (Ridge(), "linear"),
    "classes": (LogisticRegression(), "linear"),
    "sums": (SVR(), "sums"),
    "mixing step": (make_pipeline(Normalizer(), light()), "trees"),
    "wrapper": (VotingRegressor([("a", light()), ("b", Ridge())]), "trees"),
    "mixing step, linear": (make_pipeline(Normalizer(), Ridge()), "linear"),
    "plain member": (
        VotingRegressor([("a", RadiusNeighborsRegressor(9)), ("b", Ridge())]),
        "linear",
    ),
    "stack that reads X": (StackingRegressor([("a", Ridge())], passthrough=True), "linear"),
    "text encoded": (make_pipeline(ENCODER, light()), "trees"),
    "text looked up": (
        CatBoostRegressor(20, cat_features=["noise"], verbose=0, allow_writing_files=False),
        "trees",
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_engine_gives_the_plain_ones_numbers(name):
    (model, engine), (X, y) = MODELS[name], make_rows(1100)
    X = with_text(X) if name.startswith("text") else X
    y = np.digitize(y, [-1, 0, 1]) if is_classifier(model) else y
    model = deepcopy(model).fit(X[:300], y[:300])
    scoring = ["accuracy", "roc_auc_ovr"] if is_classifier(model) else ["r2", "ic"]
    options = {"scoring": scoring, "feature_groups": {"pair": ["cause", "own"]}, **OPTIONS}
    fast, plain = (
        sw.permutation_importance(model, X[300:], y[300:], engine=each, **options)
        for each in (engine, "plain")
    )
    for score in scoring:
        pd.testing.assert_frame_equal(fast[score].to_frame(), plain[score].to_frame(), atol=1e-8)


def test_a_scorer_of_the_users_own_gets_each_features_donors():
    X, y = make_rows(200)
    model = Ridge().fit(X, y)
    own, built_in = (
        sw.permutation_importance(model, X, y, scoring=scoring, engine="linear", **OPTIONS)
        for scoring in (
            lambda model, X, y: -np.mean((model.predict(X) - y) ** 2),
            "neg_mean_squared_error",
        )
    )
    assert_allclose(own.importances, built_in.importances, atol=1e-12)


@pytest.mark.parametrize("container", ["numpy", "polars", "csr"])
def test_containers_threads_and_batches_change_nothing(container, monkeypatch):
    X, y = make_rows(900)
    expected = sw.permutation_importance(Ridge().fit(X, y), X, y, n_jobs=1, **OPTIONS)
    monkeypatch.setattr("shufflewise._measure.held_out.DONORS_PER_BATCH", 10_000)
    X = CONTAINERS[container](X)
    found = sw.permutation_importance(Ridge(tol=1e-12).fit(X, y), X, y, n_jobs=2, **OPTIONS)
    assert_allclose(found.importances, expected.importances, atol=1e-8)


def test_donors_are_other_rows_of_the_same_stratum():
    X, y = make_rows(1000)
    X = with_text(X).assign(
        own=X.own.mask(X.own > 1), day=pd.Timestamp("2020") + pd.to_timedelta(y, "D")
    )
    strata = np.minimum(np.arange(1000) ** 0.5 // 1, 25) * (np.arange(1000) % 2)
    sample = read_sample(X, y, None, Labels(within=strata))
    features = [(j,) for j in range(5)]
    matching = Matching(sample, 1000, features, np.random.RandomState(0))
    for feature, share in zip(features, matching.of(features).share_moved, strict=True):
        donors = matching.donors(feature, 5)
        assert_array_equal(np.sort(donors), np.tile(np.arange(1000), (5, 1)))
        assert (strata[donors] == strata).all()
        assert_allclose((donors != np.arange(1000)).mean(axis=1), share)
        assert share > 0.2


def with_relatives(X):
    return X.assign(copy=X.own, total=X.cause + X.noise, logged=np.exp(X.stand_in), flat=1.0)


def test_what_the_others_determine_is_called_that():
    X, y = make_rows(600)
    X = with_relatives(X).assign(free=np.random.default_rng(5).normal(size=600))
    result = sw.cross_importance(Ridge(), X, y, **OPTIONS)
    frame = result.to_frame()
    assert set(frame.index[frame.verdict != "determined"]) == {"flat", "free"}
    assert not frame.importance.drop("free").any()
    assert any("Determined by the other columns" in note for note in result.notes)
    assert "determined" in result.to_html()
    groups = {"both": ["own", "copy"]}
    together = sw.cross_importance(Ridge(), X, y, feature_groups=groups, **OPTIONS)
    assert together.to_frame().verdict["both"] == "signal"


def test_one_of_each_set_that_determines_itself_is_redundant():
    X, y = make_rows(600)
    root = np.random.default_rng(5).normal(size=600)
    sample = read_sample(with_relatives(X).assign(root=root, square=root**2), y, None, Labels())
    assert redundant(sample, read_features(sample, None, None)) == ["copy", "total", "logged"]


def test_the_target_and_the_labels_are_no_part_of_what_is_held_fixed():
    X, y = make_rows(600)
    model = Ridge().fit(X, y)
    apart = sw.permutation_importance(model, X, y, groups=X.own.to_numpy(), **OPTIONS)
    inside = X.assign(y=y, id=X.own)[["id", "y", *X.columns[::-1]]]
    found = sw.permutation_importance(model, inside, "y", groups="id", **OPTIONS)
    pd.testing.assert_frame_equal(found.to_frame(), apart.to_frame())


@pytest.mark.parametrize(("n_rows", "n_towns"), [(3000, 300), (240, 70), (600, 70)])
def test_every_level_of_a_fine_category_is_matched(n_rows, n_towns):
    rng = np.random.default_rng(0)
    town = rng.integers(n_towns, size=n_rows)
    wealth, (noise, own) = rng.normal(size=n_towns)[town], rng.normal(size=(2, n_rows))
    X = pd.DataFrame({"town": town.astype(str), "stand_in": wealth + noise / 2, "own": own})
    X = X.assign(id=X.index.astype(str), size=town % 7)
    y = wealth + own + rng.normal(size=n_rows)
    frame = sw.permutation_importance(lambda X: X.stand_in + X.own, X, y, **OPTIONS).to_frame()
    verdicts = frame.verdict[["own", "stand_in", "size"]].tolist()
    assert verdicts == ["signal", "within noise", "determined"]


def test_a_panel_is_matched_period_by_period():
    X, y = make_panel(20, 120)
    result = sw.cross_importance(Ridge(), X, y, period="month", asset="ticker", cv=2, **OPTIONS)
    assert result.is_panel
    assert result.to_frame().verdict.iloc[0] == "signal"


def test_the_command_takes_it_with_a_built_in_or_a_saved_model(tmp_path):
    X, y = make_rows(900)
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    joblib.dump(Ridge(300).fit(*make_rows(300, seed=1)), tmp_path / "model.pkl")
    for model in (["linear"], [tmp_path / "model.pkl", "--allow-pickle"]):
        found = run_json(
            tmp_path / "rows.csv", "--target", "y", "--method", "conditional", "--model", *model
        )
        verdicts = {each["feature"]: each["verdict"] for each in found["features"]}
        assert (verdicts["cause"], verdicts["stand_in"]) == ("signal", "within noise")
        assert found["features"][0]["moved"] > 0.8


def test_what_it_cannot_do_is_refused(monkeypatch):
    X, y = make_rows(60)
    model = Ridge().fit(X, y)
    with pytest.raises(BadInput, match="needs X in memory"):
        sw.permutation_importance(model, dd.from_pandas(X.assign(y=y), 2), "y", **OPTIONS)
    with pytest.raises(BadInput, match="takes a number of repeats"):
        sw.permutation_importance(model, X, y, n_repeats="exact", **OPTIONS)
    with pytest.raises(BadInput, match="method must be one of"):
        sw.permutation_importance(model, X, y, method="refit")
    with pytest.raises(BadInput, match="no rows are alike enough"):
        sw.permutation_importance(model, X, y, within=np.arange(60), **OPTIONS)
    with pytest.raises(BadInput, match="three dimensions"):
        sw.permutation_importance(lambda X: X[:, 0, 0], np.dstack([X, X]), y, **OPTIONS)
    monkeypatch.setattr("shufflewise._data.conditional.terms.MOST_CELLS", 1000)
    with pytest.raises(BadInput, match="Lower max_samples"):
        sw.permutation_importance(model, X, y, **OPTIONS)
