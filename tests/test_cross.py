import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, inspection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import CONTAINERS

import shufflewise as sw


def cross(model, X, y, **options):
    return sw.cross_importance(model, X, y, **{"random_state": 0, "n_repeats": 3} | options)


@pytest.mark.parametrize("container", ["numpy", "pandas", "polars", "pyarrow"])
def test_it_is_sklearns_function_run_on_each_fold(data, container):
    X, y = data
    weights, stream, expected = np.arange(len(X)) % 4 + 1, np.random.RandomState(0), []
    for train, test in KFold().split(X):
        model = Ridge(50).fit(X.iloc[train], y[train], weights[train])
        options = {"sample_weight": weights[test], "random_state": stream, "n_repeats": 3}
        expected.append(inspection.permutation_importance(model, X.iloc[test], y[test], **options))
    result = cross(Ridge(50), CONTAINERS[container](X), y, sample_weight=weights)
    assert_allclose(result.by_split, [fold.importances_mean for fold in expected], atol=1e-12)
    assert_allclose(result.importances, np.mean([fold.importances for fold in expected], axis=0))


def test_baselines_are_cross_val_scores_and_the_model_stays_unfitted(data):
    X, y, model = data[0], data[1].sort_values().to_numpy() > 0, LogisticRegression()
    results = cross(model, X, y, scoring=["roc_auc", "accuracy"])
    for name, result in results.items():
        assert_allclose(result.baseline_by_split, cross_val_score(model, X, y, scoring=name))
    assert not hasattr(model, "coef_")


def test_an_unseeded_splitter_is_asked_once(data):
    X = data[0].assign(same=1.0)
    noise = np.random.default_rng(1).normal(size=len(X))
    result = cross(DecisionTreeRegressor(), X, noise, cv=KFold(shuffle=True))
    assert result.baseline_score < 0
    assert not result.importances[-1].any()


def test_a_generator_of_splits(data):
    splits = KFold(3).split(data[0])
    assert_array_equal(
        cross(Ridge(), *data, cv=splits).importances, cross(Ridge(), *data, cv=3).importances
    )
    with pytest.raises(ValueError, match="used up"):
        cross(Ridge(), *data, cv=splits)


class Spy(RegressorMixin, BaseEstimator):
    """Fails if it is shown a value of `time` from beyond the twenty rows after its training."""

    def fit(self, X, y, stamp=None, label=None):
        assert list(X) == ["time"]
        assert label == "kept"
        assert_array_equal(stamp, X.time)
        self.last_ = X.time.max()
        return self

    def predict(self, X):
        assert X.time.max() <= self.last_ + 20
        return X.time.to_numpy()


def test_no_donor_comes_from_the_future_and_params_follow_the_rows():
    X = pd.DataFrame({"time": range(100)})
    params = {"stamp": list(range(100)), "label": "kept"}
    assert cross(Spy(), X, X.time, cv=TimeSeriesSplit(4), params=params).importances.min() > 0


def test_groups_stay_whole_and_their_column_is_no_feature(data):
    X, y = data
    patient = np.arange(len(X)) % 30
    expected = cross(Ridge(), X, y, groups=patient, cv=GroupKFold())
    result = cross(Ridge(), X.assign(patient=patient), y, groups="patient")
    assert result.feature_names == list("abcd")
    assert_allclose(result.importances, expected.importances, atol=1e-14)


def test_weights_reach_the_model_through_wrappers(data):
    weights = np.arange(len(data[0])) % 5
    expected = cross(Ridge(90), *data, sample_weight=weights).importances
    idle = StandardScaler(with_mean=False, with_std=False)
    pipeline = make_pipeline(idle, Ridge(90))
    assert_allclose(cross(pipeline, *data, sample_weight=weights).importances, expected)
    search = GridSearchCV(Ridge(), {"alpha": [90]})
    assert_allclose(cross(search, *data, sample_weight=weights, scoring="r2").importances, expected)
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(
            idle.set_fit_request(sample_weight=False), Ridge(90).set_fit_request(sample_weight=True)
        )
        assert_allclose(cross(routed, *data, sample_weight=weights).importances, expected)
    notes = cross(KNeighborsRegressor(), *data, sample_weight=weights).notes
    assert any("in the score only" in note for note in notes)


def test_a_fold_with_one_class_is_named(data):
    y = np.r_[np.arange(160) % 2, np.zeros(80, int)]
    with pytest.raises(ValueError, match=r'In fold 2: scoring="roc_auc" is undefined'):
        cross(LogisticRegression(), data[0], y, cv=KFold(3), scoring="roc_auc")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": LeaveOneOut()}, "at least 2 test rows"),
        ({"cv": 1}, "cv cannot split"),
        ({"cv": GroupKFold()}, "cv cannot split.*groups"),
        ({"cv": [(np.arange(200), np.arange(150, 240))]}, "also training rows"),
        ({"cv": TimeSeriesSplit(), "groups": np.arange(240) % 9}, "on both sides of fold 0"),
        ({"groups": "a", "features": ["a"]}, '"a" labels the rows'),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_bad_folds(data, options, message):
    with pytest.raises(ValueError, match=message):
        cross(Ridge(), *data, **options)


def test_wrappers_that_take_no_weights_still_work(data):
    voters = VotingClassifier([("near", KNeighborsClassifier()), ("line", LogisticRegression())])
    for model in (OneVsRestClassifier(LogisticRegression()), voters):
        notes = cross(model, data[0], data[1] > 0, sample_weight=data[1].abs(), cv=2).notes
        assert "in the score only" in notes[0]


def test_what_would_leak_or_mismatch_is_refused(data):
    with pytest.raises(ValueError, match="frozen"):
        cross(FrozenEstimator(Ridge().fit(*data)), *data)
    with pytest.raises(ValueError, match="in another order"):
        cross(Ridge(), *data, params={"sample_weight": data[1].abs().sort_values()})


def test_catboost_with_categories(data):
    model = CatBoostRegressor(9, cat_features=["a"], verbose=0, allow_writing_files=False)
    result = cross(model, data[0].assign(a=(data[0].a > 0).astype(str)), data[1], cv=2)
    assert result.to_frame().verdict["a"] == "signal"
