import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    TimeSeriesSplit,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import CONTAINERS

import shufflewise as sw
from shufflewise._selection import kin


def selector(model=None, **options):
    return sw.SelectByShuffling(model or Ridge(), **{"random_state": 0} | options)


@pytest.mark.parametrize("seed", range(10))
def test_diabetes(seed):
    X, y = load_diabetes(return_X_y=True)
    X = pd.DataFrame(X)
    fitted = sw.SelectByShuffling(LinearRegression(), "r2", 3, random_state=seed).fit(X, y)
    assert fitted.initial_model_performance_ == pytest.approx(0.488702129804, abs=1e-11)
    assert fitted.features_to_drop_ == [0, 1, 3, 6, 7, 9]
    pd.testing.assert_frame_equal(fitted.transform(X), X[[2, 4, 5, 8]])


def test_attributes_and_output(data):
    X, y = data[0].assign(town="Ely", same=1.0)[["town", *"dcba", "same"]], data[1]
    fitted = selector().fit(X, y)
    assert fitted.variables_ == list(fitted.performance_drifts_) == [*"dcba", "same"]
    assert (fitted.feature_names_in_, fitted.n_features_in_) == (list(X), 6)
    assert fitted.get_support() == [True, False, False, True, True, False]
    assert (
        fitted.get_feature_names_out()
        == list(fitted.transform(X.iloc[:, ::-1]))
        == ["town", "b", "a"]
    )
    assert fitted.performance_drifts_std_["same"] == 0
    assert fitted.performance_drifts_std_["a"] == fitted.importance_.to_frame().spread["a"]
    assert_array_equal(
        fitted.feature_importances_[[0, 4, 5]], [0, fitted.performance_drifts_["a"], 0]
    )
    assert fitted.feature_importances_.min() == 0
    assert fitted.transform(X[:1]).shape == (1, 3)
    assert pickle.loads(pickle.dumps(fitted)).transform(X).equals(fitted.transform(X))


def test_each_container_comes_back(data):
    assert list(selector().fit_transform(data[0].to_numpy(), data[1]).columns) == ["x0", "x1"]
    for name in ("polars", "pyarrow", "csr"):
        X = CONTAINERS[name](data[0])
        kept = selector().fit_transform(X, data[1])
        assert (type(kept), kept.shape) == (type(X), (240, 2))
    assert isinstance(selector().set_output(transform="polars").fit_transform(*data), pl.DataFrame)


def test_thresholds(data):
    X, y = data[0].drop(columns="d").assign(same=1.0), data[1]
    assert selector(threshold=0).fit(X, y).features_to_drop_ == ["same"]
    assert selector(threshold=-1).fit(X, y).features_to_drop_ == []
    drop = selector().fit(X, y).performance_drifts_["b"]
    assert selector(threshold=drop).fit(X, y).get_feature_names_out() == ["a"]
    assert selector().fit(X[["a"]], y).features_to_drop_ == []
    assert selector(threshold="significant").fit(*data).features_to_drop_ == ["d"]
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector(threshold=9).fit_transform(X, y).shape == (240, 0)


def test_the_mean_is_never_below_zero():
    X = pd.DataFrame({"turns": np.random.default_rng(0).normal(size=200), "same": 1.0})
    y = X.turns * np.repeat([1, -1], 100)
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector(cv=2).fit(X, y).threshold_ == 0


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(),
        LinearDiscriminantAnalysis(),
    ],
)
@pytest.mark.parametrize(
    ("labels", "score"), [(["no", "yes"], "roc_auc"), (list("xyz"), "roc_auc_ovr")]
)
def test_any_classifier_gets_a_fitting_score(data, model, labels, score):
    fitted = selector(model).fit(data[0], pd.qcut(data[1], len(labels), labels=labels))
    assert fitted.importance_.scoring == score
    assert "a" in fitted.get_feature_names_out()


def test_folds_and_weights_are_those_of_cross_importance(data):
    weights, groups = np.arange(240) % 3, np.arange(240) % 20
    for cv, labels in ((GroupKFold(4), groups), (TimeSeriesSplit(3), None)):
        expected = sw.cross_importance(
            Ridge(99), *data, cv=cv, groups=labels, sample_weight=weights, random_state=0
        )
        for given in (cv, cv.split(data[0], **({} if labels is None else {"groups": labels}))):
            fitted = selector(Ridge(99), cv=given).fit(*data, weights, labels)
            assert_array_equal(fitted.importance_.importances, expected.importances)


def test_an_unseeded_splitter_never_scores_training_rows(data):
    fitted = selector(DecisionTreeRegressor(), cv=KFold(shuffle=True)).fit(
        data[0].assign(same=1), data[1]
    )
    assert fitted.initial_model_performance_ < 0.9
    assert fitted.performance_drifts_["same"] == 0


def test_column_order_does_not_matter(data):
    a, b = (
        selector().fit(X, data[1]).performance_drifts_ for X in (data[0], data[0].iloc[:, ::-1])
    )
    assert a == pytest.approx(b)


def test_variables_and_groups(data):
    X, y = data[0].assign(sign=np.where(data[0].a > 0, "up", "down")), data[1]
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["sign"]), remainder="passthrough"), Ridge()
    )
    fitted = selector(model, variables=["sign", "d", "gone"], confirm_variables=True).fit(X, y)
    assert (fitted.variables_, fitted.features_to_drop_) == (["d", "sign"], ["d"])
    assert selector(feature_groups={"ad": ["a", "d"]}).fit(X, y).features_to_drop_ == ["b", "c"]


def test_what_the_shuffle_cannot_move_is_kept_and_labels_go(data):
    X = data[0].assign(clinic=np.arange(240) % 4).assign(size=lambda X: X.clinic * 3.0)
    fitted = selector(cv=LeaveOneGroupOut(), within=X.clinic).fit(X, data[1], groups="clinic")
    assert (
        list(fitted.transform(X))
        == list(fitted.transform(X.drop(columns="clinic")))
        == ["a", "b", "size"]
    )
    assert fitted.threshold_ == pytest.approx(
        np.mean([fitted.performance_drifts_[name] for name in "abcd"])
    )


def test_in_a_search_with_routed_metadata(data):
    weights, groups = np.arange(240) % 3, np.arange(240) % 20
    with config_context(enable_metadata_routing=True):
        step = selector().set_fit_request(sample_weight=True, groups=True)
        last = Ridge().set_fit_request(sample_weight=False).set_score_request(sample_weight=True)
        search = GridSearchCV(
            make_pipeline(step, last),
            {"selectbyshuffling__threshold": [None, 0.01]},
            cv=GroupKFold(3),
        )
        search.fit(*data, sample_weight=weights, groups=groups)
    chosen = search.best_estimator_[0]
    assert chosen.features_to_drop_ == ["d"]
    assert (
        chosen.performance_drifts_ == clone(chosen).fit(*data, weights, groups).performance_drifts_
    )


def test_it_ranks_for_other_selectors(data):
    assert list(RFE(selector(), n_features_to_select=3).fit(*data).get_feature_names_out()) == list(
        "abc"
    )
    assert list(
        SelectFromModel(selector(), threshold=0.01).fit(*data).get_feature_names_out()
    ) == list("abc")


def test_a_pipeline_with_it_keeps_the_fast_engine(data):
    model = make_pipeline(selector(), Ridge()).fit(*data)
    fast, plain = (
        sw.permutation_importance(model, *data, random_state=0, engine=e)
        for e in ("linear", "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": []}, "no variables"),
        ({"variables": ["e"]}, 'variables names "e", which is not a column'),
        ({"threshold": "high"}, "threshold must be"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"scoring": ["r2", "ic"]}, "one score"),
        ({"scoring": lambda model, X, y: {"a": 0.0, "b": 1.0}}, "one score"),
        ({"variables": ["a"], "feature_groups": {"ab": ["a", "b"]}}, '"b", which is not among'),
        (
            {"variables": ["a", "shop"], "asset": "shop", "period": np.arange(240) // 10},
            "labels the rows",
        ),
        ({"method": "drop"}, "method must be one of"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(ValueError, match=message):
        selector(**options).fit(data[0].assign(shop=np.arange(240) % 10), data[1])


def test_a_note_says_when_not_all_columns_were_searched_for_twins(data, monkeypatch):
    monkeypatch.setattr(kin, "MOST_COLUMNS", 3)
    result = selector().fit(data[0].assign(twin=data[0].a), data[1]).importance_
    assert "among the first 3 columns" in result.notes[0]
    assert result.twins.empty


def test_bad_data(data):
    X, y = data
    with pytest.raises(NotFittedError):
        selector().transform(X)
    with pytest.raises(ValueError, match='X lacks "b"'):
        selector().fit(X, y).transform(X.drop(columns="b"))
    with pytest.raises(ValueError, match="input_features is not equal"):
        selector().fit(X, y).get_feature_names_out(list("dcba"))
    with pytest.raises(ValueError, match=r"needs intervals.*at least 30 rows"):
        selector(threshold="significant").fit(X[:20], y[:20])
    with pytest.raises(ValueError, match=r'In fold 2: scoring="roc_auc" is undefined'):
        selector(LogisticRegression(), cv=KFold(3)).fit(X, np.r_[np.arange(160) % 2, np.zeros(80)])


WEIGHTS = "A repeated row is also a further donor, which a weight is not."
EXCUSED = {
    "check_sample_weight_equivalence_on_dense_data": WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WEIGHTS,
    "check_dtype_object": (
        "A column that is not numeric passes through, where the check wants an error."
    ),
    "check_estimators_nan_inf": "transform only picks columns, and so lets any value through.",
}


@parametrize_with_checks(
    [selector(scoring="neg_mean_squared_error", n_repeats=2)],
    expected_failed_checks=lambda _: EXCUSED,
)
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_sklearns_estimator_checks(estimator, check):
    check(estimator)


def test_columns_that_are_not_numeric():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=90), "town": rng.choice(["p", "q"], 90)})
    X["pet"] = rng.choice(["cat", "dog"], 90)
    y = X.a + 3 * (X.town == "p")
    [note, *_] = sw.SelectByShuffling(Ridge()).fit(X, y).importance_.notes
    assert '"town"' in note
    assert 'variables="all"' in note

    encoder = make_column_transformer((OneHotEncoder(), ["town", "pet"]), remainder="passthrough")
    selector = sw.SelectByShuffling(make_pipeline(encoder, Ridge()), threshold=0.05)
    with pytest.raises(ValueError, match=r'cannot be fitted without.*"town".*variables="all"'):
        selector.fit(X, y)
    assert list(selector.set_params(variables="all").fit_transform(X, y)) == ["a", "town"]
    with pytest.raises(ValueError, match=r"^In fold 0.*alpha"):  # No column is to blame.
        sw.SelectByShuffling(Ridge(alpha=-1)).fit(X, y)
    named_all = sw.SelectByShuffling(Ridge(), variables="all").fit(X.assign(all=X.a), y)
    assert named_all.variables_ == ["all"]
