"""Wrappers, steps and models, nested in any order, against the plain engine and scikit-learn."""

import pickle

import cloudpickle
import dask.dataframe as dd
import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import ensemble, inspection, multiclass, multioutput
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA, FastICA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RANSACRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import CONTAINERS, make_panel, run_json

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines import building, choose_engine
from shufflewise._engines.trees import TreeBuilder
from shufflewise._models.predictor import Predictor

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:X does not have valid feature names"
)


@pytest.fixture(autouse=True, scope="module")
def _kernels_at_any_size():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TreeBuilder, "is_repaid_by", lambda *_: True)
        patch.setattr("shufflewise._engines.trees.FEW_TREES", 0)
        patch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)
        yield


def light(kind=lgb.LGBMRegressor):
    return kind(n_estimators=6, num_leaves=7, min_child_samples=5, verbose=-1, n_jobs=1)


class OwnRidge(Ridge):
    """A subclass, which no engine reads."""


def with_ratio(X):
    X = np.asarray(X)
    return np.c_[X, X[:, 0] / (1 + abs(X[:, 1]))]


def ranked(X):
    return pd.DataFrame(X).rank(pct=True).to_numpy()


def make_rows(seed, n_rows=500, n_classes=0):
    """The last column is constant in training, so that no model uses it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    X["c"] = X.c.round()
    y = X.a + X.b * (X.c > 0) + rng.normal(size=n_rows) / 2
    X.loc[: n_rows // 2, "e"] = 0
    if n_classes:
        y = np.array(["high", "low", "middle"])[pd.qcut(y, n_classes, labels=False)]
    return X[: n_rows // 2], y[: n_rows // 2], X[n_rows // 2 :], y[n_rows // 2 :]


def assert_as_in_sklearn(model, X, y, engine=None, tolerance=1e-9, **options):
    options |= {"n_repeats": 2, "random_state": 0}
    ours = sw.permutation_importance(model, X, y, **options)
    theirs = inspection.permutation_importance(model, X, y, **options)
    assert_allclose(ours.importances, theirs.importances, atol=tolerance)
    assert engine in (None, ours.engine), ours.engine_reason
    return ours


def named(models):
    return [(f"m{number}", model) for number, model in enumerate(models)]


STEPS = st.sampled_from(
    [
        StandardScaler(),
        PCA(random_state=0),
        Normalizer(),
        FunctionTransformer(with_ratio),
        FunctionTransformer(ranked),
        make_column_transformer((PolynomialFeatures(2), [0, 1]), remainder=StandardScaler()),
        make_column_transformer((FunctionTransformer(ranked), [1]), remainder="passthrough"),
    ]
)


def in_any_estimator(inner, bagging, voting, stacking, last):
    pairs = st.lists(inner, min_size=2, max_size=2).map(named)
    return st.one_of(
        st.builds(lambda step, model: make_pipeline(clone(step), model), STEPS, inner),
        inner.map(lambda model: bagging(model, 2, bootstrap_features=True, random_state=0)),
        pairs.map(lambda members: voting(members, weights=[2, 1])),
        st.builds(
            lambda two, both: stacking(two, last, cv=2, passthrough=both), pairs, st.booleans()
        ),
    )


REGRESSORS = st.recursive(
    st.sampled_from([light(), Ridge(), DecisionTreeRegressor(max_depth=3), OwnRidge()]),
    lambda inner: st.one_of(
        in_any_estimator(
            inner,
            ensemble.BaggingRegressor,
            ensemble.VotingRegressor,
            ensemble.StackingRegressor,
            Ridge(),
        ),
        inner.map(lambda m: TransformedTargetRegressor(m, func=np.arcsinh, inverse_func=np.sinh)),
        inner.map(lambda model: ensemble.AdaBoostRegressor(model, n_estimators=3, random_state=0)),
    ),
    max_leaves=3,
)
CLASSIFIERS = st.recursive(
    st.sampled_from(
        [
            light(lgb.LGBMClassifier),
            LogisticRegression(),
            DecisionTreeClassifier(max_depth=3),
            BernoulliNB(),
        ]
    ),
    lambda inner: st.one_of(
        in_any_estimator(
            inner,
            ensemble.BaggingClassifier,
            lambda members, weights: ensemble.VotingClassifier(members, voting="soft"),
            ensemble.StackingClassifier,
            LogisticRegression(),
        ),
        st.builds(
            lambda model, method: CalibratedClassifierCV(model, method=method, cv=2),
            inner,
            st.sampled_from(["sigmoid", "isotonic", "temperature"]),
        ),
        inner.map(multiclass.OneVsRestClassifier),
    ),
    max_leaves=3,
)


@given(st.one_of(REGRESSORS, CLASSIFIERS), st.integers(0, 2**16), st.integers(2, 3))
@settings(max_examples=settings().max_examples * 2)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_nesting_matches_the_plain_engine(model, seed, n_classes):
    X, y, new_X, new_y = make_rows(seed, 300, n_classes if is_classifier(model) else 0)
    model = clone(model).fit(X, y)
    scoring = ["neg_brier_score"] if is_classifier(model) else ["r2"]
    options = {"scoring": scoring, "n_repeats": 2, "random_state": seed}
    [fast] = sw.permutation_importance(model, new_X, new_y, **options).values()
    [plain] = sw.permutation_importance(model, new_X, new_y, engine="plain", **options).values()
    assert_allclose(fast.importances, plain.importances, atol=1e-9)
    assert fast.baseline_score == pytest.approx(plain.baseline_score, abs=1e-9)
    # Only a model that no engine reads is a reason for the plain one.
    assert not fast.engine_reason or "exact type" in fast.engine_reason


def three(kind=lgb.LGBMRegressor, other=xgb.XGBRegressor, linear=Ridge):
    return named([light(kind), other(n_estimators=6, max_depth=3, n_jobs=1), linear()])


CLASSIFYING = (lgb.LGBMClassifier, xgb.XGBClassifier, LogisticRegression)
WRAPPERS = {
    "calibrated": CalibratedClassifierCV(light(lgb.LGBMClassifier), cv=2),
    "tuned": TunedThresholdClassifierCV(light(lgb.LGBMClassifier), cv=2),
    "fixed": FixedThresholdClassifier(light(lgb.LGBMClassifier), threshold=0.4, pos_label="high"),
    "hard votes": ensemble.VotingClassifier(three(*CLASSIFYING)),
    "stacked classes": ensemble.StackingClassifier(three(*CLASSIFYING), cv=2),
    "one against one": multiclass.OneVsOneClassifier(light(lgb.LGBMClassifier)),
    "boosted": ensemble.AdaBoostClassifier(light(lgb.LGBMClassifier), n_estimators=3),
    "votes": ensemble.VotingRegressor(three(), n_jobs=1),
    "stacked": ensemble.StackingRegressor(three(), light(), cv=2),
    "own inverse": TransformedTargetRegressor(
        light(), func=lambda y: 2 * y, inverse_func=lambda y: y / 2
    ),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_each_wrapper_is_fast_and_leaves_the_model_alone(name):
    X, y, new_X, new_y = make_rows(0, n_classes=2 * is_classifier(WRAPPERS[name]))
    model = clone(WRAPPERS[name]).fit(X, y)
    model.predict(new_X)
    before = cloudpickle.dumps(model)
    result = sw.permutation_importance(model, new_X, new_y)
    assert cloudpickle.dumps(model) == before
    assert (result.engine_reason, result.engine.endswith("trees")) == ("", True)
    assert not result.importances[-1].any()
    assert_as_in_sklearn(model, new_X, new_y, tolerance=1e-6)


def test_a_threshold_on_a_fitted_model_and_one_model_for_each_output():
    X, y, new_X, new_y = make_rows(0)
    fitted = light(lgb.LGBMClassifier).fit(X, y > 0)
    for inner in (fitted, FrozenEstimator(fitted)):
        assert_as_in_sklearn(FixedThresholdClassifier(inner), new_X, new_y > 0, "trees")
    y, new_y = np.c_[y, y - 2 * X.b], np.c_[new_y, new_y - 2 * new_X.b]
    model = multioutput.MultiOutputRegressor(light()).fit(X, y)
    assert_as_in_sklearn(model, new_X, new_y, "trees")
    for kind in (multioutput.MultiOutputClassifier, multiclass.OneVsRestClassifier):
        model = kind(light(lgb.LGBMClassifier)).fit(X, 1 * (y > 0))
        assert_as_in_sklearn(model, new_X, 1 * (new_y > 0), "trees", scoring="f1_macro")
        assert_as_in_sklearn(model, new_X, 1 * (new_y > 0), scoring="roc_auc")


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_member_that_cannot_be_read_is_named_and_the_others_stay_fast(n_jobs):
    X, y, new_X, new_y = make_rows(0)
    model = ensemble.VotingRegressor(named([light(), Ridge(), RANSACRegressor()])).fit(X, y)
    result = assert_as_in_sklearn(model, new_X, new_y, "linear and plain and trees", n_jobs=n_jobs)
    assert result.engine_reason.startswith("for its member RANSACRegressor, no fast engine")


def test_a_member_that_is_misread_is_named_too():
    X, y, new_X, new_y = make_rows(0)
    model = ensemble.VotingRegressor(named([light(), Ridge()])).fit(X, y)
    honest = model.estimators_[1].predict
    model.estimators_[1].predict = lambda X: 1.01 * honest(X)
    result = assert_as_in_sklearn(model, new_X, new_y, "plain and trees")
    assert result.engine_reason.startswith("for its member Ridge, its own predictions differ")


def test_steps_that_are_traced_wrongly_are_run_as_they_are():
    X, y, new_X, new_y = make_rows(0)
    model = make_pipeline(StandardScaler(), light()).fit(X.to_numpy()[:, ::-1], y)
    honest = model[0].transform
    model[0].transform = lambda X: honest(X[:, ::-1])
    assert_as_in_sklearn(model, new_X.to_numpy(), new_y, "trees")


@pytest.mark.parametrize("container", ["numpy", "pandas", "polars"])
@pytest.mark.parametrize("function", [with_ratio, ranked])
@pytest.mark.parametrize(("last", "engine"), [(light(), "trees"), (Ridge(), "linear")])
def test_any_function_runs_as_it_is_before_a_fast_model(container, function, last, engine):
    X, y, new_X, new_y = make_rows(0)
    model = make_pipeline(FunctionTransformer(function), clone(last))
    model.fit(CONTAINERS[container](X), y)
    options = {"n_repeats": 2, "random_state": 0}
    fast, plain = (
        sw.permutation_importance(model, CONTAINERS[container](new_X), new_y, engine=e, **options)
        for e in (engine, "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-10)
    assert function is ranked or not fast.importances[-1].any()


def test_a_function_that_needs_the_whole_table_gets_it():
    def centred(X):
        assert len(X) == 250
        return X - X.mean()

    X, y, new_X, new_y = make_rows(0)
    model = make_pipeline(FunctionTransformer(centred), light()).fit(X, y)
    assert_as_in_sklearn(model, new_X, new_y, "trees")


@pytest.mark.parametrize("last", [light(), OwnRidge()])
def test_only_the_columns_that_a_function_gets_go_through_the_steps_again(last):
    X, y, new_X, new_y = make_rows(0)
    X, new_X = (each.assign(memo=[[j] for j in range(len(each))]) for each in (X, new_X))
    calls = []
    function = FunctionTransformer(lambda X: calls.append(len(X)) or with_ratio(X))
    steps = make_column_transformer(
        (function, ["a", "b"]),
        (OneHotEncoder(max_categories=3, handle_unknown="infrequent_if_exist"), ["c"]),
    )
    model = make_pipeline(steps, clone(last)).fit(X, y)
    assert_as_in_sklearn(model, new_X, new_y)

    def n_calls(features):
        calls.clear()
        sw.permutation_importance(model, new_X, new_y, features=features, n_repeats=7)
        return len(calls)

    assert n_calls(["a", "c", "d", "memo"]) == n_calls(["a"]) == n_calls(["memo"]) + 7


AFFINE = [
    [StandardScaler(), PCA(3)],
    [PCA(4, whiten=True), StandardScaler(), SelectKBest(k=2)],
    [OneHotEncoder(handle_unknown="ignore"), TruncatedSVD(3, random_state=0)],
    [PCA(3), FastICA(2, random_state=0), GaussianRandomProjection(2, random_state=0)],
    [LinearDiscriminantAnalysis()],
]


@pytest.mark.parametrize("steps", AFFINE)
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_affine_steps_fold_into_a_linear_model(steps, output, monkeypatch):
    X, y, new_X, new_y = make_rows(0, n_classes=3)
    model = clone(make_pipeline(*steps, LogisticRegression()))
    model[-2].set_output(transform=output)
    model.fit(X.round(1) + 1000, y)
    monkeypatch.delattr(building, "StepsResponder")
    monkeypatch.setattr("shufflewise._models.affine.PROBE_VALUES", 10)
    assert_as_in_sklearn(model, new_X.round(1) + 1000, new_y, "linear", scoring="neg_log_loss")


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (ensemble.BaggingRegressor(max_features=3, bootstrap_features=True), 0, "r2"),
        (ensemble.BaggingClassifier(max_samples=0.02), 3, ["accuracy", "roc_auc_ovr"]),
        (ensemble.AdaBoostRegressor(), 0, "r2"),
        (ensemble.AdaBoostRegressor(DecisionTreeRegressor(), n_estimators=12), 0, "r2"),
        (ensemble.AdaBoostClassifier(), 2, ["accuracy", "roc_auc", "neg_log_loss"]),
        (ensemble.AdaBoostClassifier(), 3, ["accuracy", "roc_auc_ovr", "neg_log_loss"]),
        (ensemble.AdaBoostClassifier(DecisionTreeClassifier()), 3, "accuracy"),  # It stops at once.
    ],
)
@pytest.mark.filterwarnings("ignore:Using the fractional value")
def test_bagged_and_boosted_trees_are_read_as_one_model(model, n_classes, scoring, monkeypatch):
    X, y, new_X, new_y = make_rows(0, n_classes=n_classes)
    model = clone(model).set_params(random_state=0).fit(X, y)
    monkeypatch.delattr(building, "WrapperResponder")
    for each in np.atleast_1d(scoring).tolist():
        assert_as_in_sklearn(model, new_X, new_y, "trees", scoring=each)


def shipped():
    members = named([make_pipeline(FunctionTransformer(with_ratio), light()), Ridge()])
    return make_pipeline(StandardScaler(), ensemble.VotingRegressor(members))


def test_exact_mode_is_the_plain_engines():
    X, y, new_X, new_y = make_rows(0, 200)
    members = named([make_pipeline(Normalizer(), light()), Ridge()])
    model = ensemble.StackingRegressor(members, cv=2).fit(X, y)
    fast, plain = (
        sw.permutation_importance(model, new_X, new_y, n_repeats="exact", engine=engine)
        for engine in ("trees", "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-10)


def test_exact_mode_tells_none_from_nan_as_an_encoder_does():
    X = np.resize(np.array(["a", None, np.nan], object), (30, 1))
    y = np.resize([0.0, 5.0, 1.0], 30)
    model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(X, y)
    result = sw.permutation_importance(model, X, y, n_repeats="exact", engine="plain")
    assert result.importances_mean == pytest.approx([2])  # A perfect fit, shuffled, has R² = -1.


def test_one_large_row_in_single_precision_hides_no_change_in_the_others():
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    y = X @ np.float32([3, 0.05, 1])
    steps = make_column_transformer((PolynomialFeatures(), [1, 2]), remainder="passthrough")
    model = make_pipeline(steps, Ridge()).fit(X, y)
    X[5, 0] = 1e6
    options = {"scoring": "neg_median_absolute_error", "random_state": 0}
    ours = sw.permutation_importance(model, X, y, engine="linear", **options)
    theirs = inspection.permutation_importance(model, X, y, **options)
    assert_allclose(ours.importances, theirs.importances, atol=1e-5)


def test_folds_panels_and_dask_match_the_plain_engine():
    X, y, new_X, new_y = make_rows(0)
    panel, returns = make_panel(15, 12)
    frame = dd.from_pandas(new_X.assign(y=new_y), 2)
    model = shipped().fit(X, y)
    in_order = X.assign(d=np.sort(X.d))  # It is bound to the folds, and has training donors.
    calls = [
        lambda **options: sw.cross_importance(shipped(), in_order, y, n_repeats=2, **options),
        lambda **options: sw.cross_importance(
            shipped(), panel, returns, period="month", asset="ticker", cv=2, **options
        ),
        lambda **options: sw.permutation_importance(model, frame, "y", **options),
    ]
    for call in calls:
        fast, plain = (call(engine=engine, random_state=0) for engine in ("auto", "plain"))
        assert fast.engine == "linear and trees"
        assert_allclose(fast.importances, plain.importances, atol=1e-10)
    selector = sw.SelectByShuffling(shipped(), threshold=0.02, random_state=0).fit(X, y)
    assert selector.importance_.engine == "linear and trees"
    assert selector.features_to_drop_[-2:] == ["d", "e"]


def test_the_command_measures_a_saved_wrapper(tmp_path):
    X, y, new_X, new_y = make_rows(0, n_classes=2)
    model = clone(WRAPPERS["calibrated"]).fit(X, y)
    joblib.dump(model, tmp_path / "model.pkl")
    new_X.assign(y=new_y).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--target", "y", "--model", tmp_path / "model.pkl", "--allow-pickle"]
    found = run_json(tmp_path / "rows.csv", *options)
    plain = sw.permutation_importance(model, new_X, new_y, scoring="roc_auc", engine="plain")
    assert (found["engine"], found["baseline_score"]) == (
        "trees",
        pytest.approx(plain.baseline_score),
    )


def test_a_row_keeps_its_offset_behind_a_function():
    X, y, _, _ = make_rows(0)
    model = make_pipeline(FunctionTransformer(with_ratio), light())
    options = {"params": {"lgbmregressor__init_score": X.d.to_numpy()}, "random_state": 0, "cv": 2}
    fast, plain = (
        sw.cross_importance(model, X, y, engine=e, **options) for e in ("trees", "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-10)


def test_an_engine_can_go_to_a_worker_process():
    X, y, new_X, new_y = make_rows(0)
    engine = choose_engine(
        "auto", Predictor(shipped().fit(X, y)), as_table(new_X), {"predict"}, None, new_y.to_numpy()
    )
    rows = np.arange(len(new_X))
    here, there = (
        each.shuffled(((0,),), rows[None, ::-1], rows)["predict"]
        for each in (engine, pickle.loads(cloudpickle.dumps(engine)))
    )
    assert (here == there).all()
