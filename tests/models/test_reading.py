"""Models that go by name, that cannot be read, or that have ways of their own."""

from importlib import import_module

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost as xgb
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import shufflewise as sw
from shufflewise._models import lightgbm, xgboost

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def assert_as_sklearn(model, X, y, engine="auto", **options):
    ours = sw.permutation_importance(model, X, y, random_state=0, engine=engine, **options)
    theirs = inspection.permutation_importance(model, X, y, random_state=0, **options)
    np.testing.assert_allclose(ours.importances, theirs.importances, atol=1e-6)
    return ours


def test_impurity_follows_the_names(data):
    X, y = data
    columns = make_column_transformer((StandardScaler(), ["a", "b"]))
    model = make_pipeline(columns, DecisionTreeRegressor(max_depth=4)).fit(X, y)
    moved = X[["d", "b", "a"]].assign(new=X.c)
    shares = sw.permutation_importance(model, moved, y).to_frame()["impurity"]
    np.testing.assert_allclose(shares[["a", "b"]], model[-1].feature_importances_)
    assert not shares[["d", "new"]].any()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_an_array_has_no_names_to_match(data):
    X, y = data
    model = Ridge().fit(X.set_axis(["x2", "x0", "x3", "x1"], axis=1), y)
    assert_as_sklearn(model, X.to_numpy(), y, "linear")


@pytest.mark.parametrize("engine", ["linear", "plain"])
@pytest.mark.parametrize("kind", ["OLS", "Logit", "GLM"])
def test_statsmodels_gets_its_columns_in_order(data, kind, engine):
    X, y = sm.add_constant(data[0]), 1.0 * (data[1] > 0)
    options = {"family": sm.families.Poisson()} if kind == "GLM" else {}
    model = getattr(sm, kind)(y, X, **options).fit(disp=0)
    result = sw.permutation_importance(model, X.iloc[:, ::-1], y, scoring="r2", engine=engine)
    assert result.baseline_score == pytest.approx(r2_score(y, model.predict(X)))
    assert result.to_frame().index[0] == "a"


def test_a_statsmodels_formula_picks_its_own_columns(data):
    X, y = data
    model = sm.OLS.from_formula("y ~ b + I(a**3)", X.assign(y=y)).fit()
    result = sw.permutation_importance(model, X, y, scoring="r2")
    assert result.baseline_score == pytest.approx(model.rsquared)


def test_a_ranker_keeps_its_query_column(data):
    X, y = data[0].assign(qid=np.arange(240) // 20), np.digitize(data[1], [-2, 0, 2])
    X = X[["a", "qid", "b", "c", "d"]]
    model = xgb.XGBRanker(n_estimators=5, max_depth=2).fit(X, y)
    for labels in ({}, {"within": "qid", "groups": "qid"}):
        result = sw.permutation_importance(model, X, y, n_repeats=1, **labels)
        assert result.baseline_score == pytest.approx(model.score(X, y))
        assert result.feature_names == list("abcd")
    fast, plain = (
        sw.permutation_importance(model, X, y, scoring="ic", engine=engine, random_state=0)
        for engine in ("trees", "plain")
    )
    np.testing.assert_allclose(fast.importances, plain.importances, atol=1e-6)
    folded = sw.cross_importance(model, X, y, groups="qid", cv=2, n_repeats=1)
    assert folded.to_frame().index[0] == "a"


def test_an_early_stopped_xgboost_file_keeps_names_that_are_not_ascii(data, tmp_path):
    X, y, path = data[0].rename(columns={"a": "âge"}), data[1], tmp_path / "model.json"
    model = xgb.XGBRegressor(n_estimators=9, early_stopping_rounds=2)
    model.fit(X, y, eval_set=[(X, -y)], verbose=False).save_model(path)
    booster = xgboost.LIBRARY.load(path, path.read_bytes(), import_module)
    np.testing.assert_array_equal(booster.inplace_predict(X), model.predict(X))


def test_xgboost_answers_for_a_level_that_it_never_saw(data):
    def with_levels(levels):
        return data[0].assign(d=pd.Categorical(np.resize(levels, 240)))

    X = with_levels(["a", "c", "e"])
    y = data[1] + 9 * (X.d == "c")
    model = xgb.XGBRegressor(n_estimators=5, enable_categorical=True).fit(X, y)
    X = with_levels(["a"] * 100 + ["b"] + ["e"] * 139)
    try:
        model.predict(X)
    except xgb.core.XGBoostError:  # Newer versions refuse the level.
        with pytest.raises(ValueError, match="not in the training set"):
            sw.permutation_importance(model, X, y)
    else:
        assert assert_as_sklearn(model, X, y).engine == "plain"
    with pytest.raises(ValueError, match="never saw"):
        sw.permutation_importance(model, X, y, engine="trees")


@pytest.mark.parametrize(
    ("module", "name"),
    [(lightgbm.trees, "fields_of"), (lightgbm.trees, "_encode"), (lightgbm, "Expected")],
)
def test_any_failure_to_read_leads_to_the_plain_engine(data, monkeypatch, module, name):
    def fail(*arguments, **options):
        raise RuntimeError("a new layout")

    model = make_pipeline(StandardScaler(), lgb.LGBMRegressor(n_estimators=5, verbose=-1))
    model.set_output(transform="pandas").fit(*data)
    sw.permutation_importance(model, *data, engine="trees")
    monkeypatch.setattr(module, name, fail)
    result = assert_as_sklearn(model, *data)
    assert result.engine == "plain"
    assert "a new layout" in result.engine_reason


def test_steps_that_cannot_be_traced_run_as_they_are(data, monkeypatch):
    monkeypatch.delattr("shufflewise._models.lineage.sources")
    model = make_pipeline(StandardScaler(), Ridge()).fit(*data)
    assert assert_as_sklearn(model, *data).engine == "linear"


@pytest.mark.parametrize(
    ("model", "n_classes", "reason"),
    [
        (lgb.LGBMClassifier(n_estimators=3, verbose=-1, pred_early_stop=True), 2, "early"),
        (
            xgb.XGBRegressor(n_estimators=3, objective="binary:hinge"),
            2,
            "objective is binary:hinge",
        ),
        (xgb.XGBRegressor(n_estimators=0), 2, "no trees"),
        (SVC(kernel=lambda A, B: np.dot(A, np.transpose(B))), 3, "its kernel is not"),
        (DecisionTreeClassifier(), 1, "one class only"),
    ],
)
def test_a_model_that_has_no_form_says_why(data, model, n_classes, reason):
    X, y = data[0], np.arange(240) % n_classes
    result = sw.permutation_importance(model.fit(X, y), X, y, n_repeats=1)
    assert result.engine == "plain"
    assert reason in result.engine_reason


def test_catboost_with_text(data):
    X, y = data[0], 1 * (data[1] > 0)
    words = np.random.default_rng(0).choice(["item", "fine", "box", "late"], len(y))
    X = X.assign(review=np.where(y, "good ", "bad ") + words)
    model = CatBoostClassifier(5, depth=2, text_features=["review"], **QUIET).fit(X, y)
    assert "text" in assert_as_sklearn(model, X, y, n_repeats=1).engine_reason


def test_catboost_pools_its_targets(data):
    X, y = data[0], data[0][["a", "b"]].to_numpy() * [5, 1]
    model = CatBoostRegressor(20, depth=3, loss_function="MultiRMSE", **QUIET).fit(X, y)
    result = assert_as_sklearn(model, X, y, "trees")
    assert result.baseline_score == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("engine", ["trees", "plain"])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "f1", "matthews_corrcoef"])
def test_a_booster_takes_labels_of_either_sign(data, scoring, engine):
    X, y = data[0], np.where(data[1] > 0, 1, -1)
    booster = lgb.train({"objective": "binary", "verbose": -1}, lgb.Dataset(X, y), 10)
    options = {"scoring": scoring, "engine": engine, "random_state": 0}
    signed, plain = (sw.permutation_importance(booster, X, v, **options) for v in (y, y.clip(0)))
    assert signed.baseline_score == pytest.approx(plain.baseline_score)
    np.testing.assert_allclose(signed.importances, plain.importances)


@pytest.mark.parametrize("kept", [1, slice(1, 2)])
@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_one_column_of_probabilities_is_the_positive_class(data, kept, scoring):
    X, y = data[0], data[1] > 0
    model = LogisticRegression().fit(X, y)

    class Network:
        classes_, predict = model.classes_, model.predict

        def predict_proba(self, X):
            return model.predict_proba(X)[:, kept]

    ours, theirs = (
        sw.permutation_importance(each, X, y, scoring=scoring, random_state=0)
        for each in (Network(), model)
    )
    np.testing.assert_allclose(ours.importances, theirs.importances, atol=1e-9)


class Hazard(Ridge):
    def fit(self, X, y):
        return super().fit(X, y["time"])

    def score(self, X, y):
        return super().score(X[y["event"]], y["time"][y["event"]])


def test_a_survival_target_has_named_fields(data):
    X, y = data[0], np.zeros(240, [("event", bool), ("time", float)])
    y["event"], y["time"] = X.d > -1, data[1]
    assert_as_sklearn(Hazard().fit(X, y), X, y)
    assert sw.cross_importance(Hazard(), X, y, cv=2, n_repeats=1).to_frame().index[0] == "a"
    y["time"][7] = np.nan
    with pytest.raises(ValueError, match="first at position 7"):
        sw.cross_importance(Hazard(), X, y)
