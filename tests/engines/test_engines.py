"""Each fast engine against the plain one, prediction by prediction."""

import gc
import sys
import weakref
from dataclasses import replace

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cross_decomposition, discriminant_analysis, ensemble, svm, tree
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import run_python

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines import choose_engine
from shufflewise._engines.building import BUILDERS
from shufflewise._engines.fast import FastEngine, FormResponder
from shufflewise._engines.linear import LinearSums
from shufflewise._engines.plain import PlainEngine
from shufflewise._engines.trees.blocks import BlockSums
from shufflewise._engines.trees.walks import WalkSums
from shufflewise._models import linear, read_model
from shufflewise._models.columns import Route
from shufflewise._models.forms import LEAF
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning:sklearn"
)
seeds = st.integers(0, 2**31)
few = settings(max_examples=settings().max_examples // 8)


@pytest.fixture(autouse=True)
def _both_kernels_at_any_size(monkeypatch):
    monkeypatch.setattr("shufflewise._engines.trees.FEW_TREES", 0)
    monkeypatch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)


def light(kind=lgb.LGBMRegressor, **options):
    defaults = {"n_estimators": 8, "min_child_samples": 3, "min_data_per_group": 3, "cat_smooth": 1}
    return kind(**defaults | options, verbose=-1, n_jobs=1)


def extreme(kind=xgb.XGBRegressor, **options):
    return kind(**{"n_estimators": 6, "max_depth": 4} | options, n_jobs=1)


def cat(kind=catboost.CatBoostRegressor, **options):
    return kind(
        iterations=6, depth=3, verbose=0, thread_count=1, allow_writing_files=False, **options
    )


def hist(kind=ensemble.HistGradientBoostingRegressor, **options):
    return kind(**{"max_iter": 6, "min_samples_leaf": 3} | options)


def gradient(kind=ensemble.GradientBoostingRegressor, **options):
    return kind(**{"n_estimators": 6} | options)


def builder_of(model, table):
    form = read_model(unwrap(model).model)
    return BUILDERS[type(form)](form, Route(model, table, unwrap(model)))


def assert_engines_agree(model, X, seed=0):
    """Every kernel that suits the model gives its predictions, and keeps its ties."""
    table, predictor = as_table(X), Predictor(model)
    builder = builder_of(model, table)
    form = builder.form
    responses = predictor.responses & set(form.head)
    rng, rows = np.random.default_rng(seed), np.arange(table.n_rows)
    donors = np.array([rng.permutation(rows) for _ in range(2)])
    features = ((0,), (1, len(table.names) - 1), *((j,) for j in range(2, len(table.names) - 1)))
    plain = PlainEngine(predictor, table, responses)
    expected = plain.shuffled(features, donors, rows)
    for sums in builder.candidates():
        engine = FastEngine(FormResponder(builder, sums, responses, None), responses, len(rows))
        shuffled = engine.shuffled(features, donors, rows)
        for response in responses:
            pairs = [(engine.baseline, plain.baseline), (shuffled, expected)]
            for ours, theirs in ((a[response], b[response]) for a, b in pairs):
                if theirs.dtype.kind != "f":
                    assert_array_equal(ours, theirs)
                    continue
                tolerance = 2e-5 if theirs.dtype == np.float32 else 1e-10
                assert_allclose(ours, theirs, tolerance, tolerance)
                if getattr(sums, "_in_order", False) and name_of(model).startswith(
                    ("Random", "Extra")
                ):
                    assert_array_equal(ours, theirs)
        # A row with the same values as another has the same sums, however it came by them.
        cells = pd.concat(
            pd.DataFrame(dense(form.encode(as_table(table.shuffled(feature, drawn, rows)))))
            for feature in features
            for drawn in donors
        )
        twins = cells.groupby(list(cells), dropna=False).ngroup().to_numpy()
        found = pd.DataFrame(sums.shuffled(features, donors, rows).reshape(len(cells), -1))
        assert (found.groupby(twins).nunique() == 1).all(axis=None)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def make_rows(rng, n_rows, gaps):
    X = np.c_[
        rng.normal(size=n_rows),
        rng.integers(-2, 3, n_rows),
        rng.normal(size=n_rows).round(1),
        rng.integers(0, 2, n_rows) * rng.exponential(size=n_rows),
    ]
    signal = X[:, 0] + X[:, 1] * (X[:, 2] > 0) + X[:, 3] + rng.normal(size=n_rows) / 2
    if gaps:
        X[:, :2][rng.random((n_rows, 2)) < 0.15] = np.nan
        signal += 2 * np.isnan(X[:, 0])
    return X, signal


def target_for(model, signal, n_classes=2):
    if is_classifier(model):
        return pd.qcut(signal, n_classes, labels=False)
    return np.exp(signal / 4)


def on_thresholds(rng, model, X):
    """Put a third of the values on a threshold, or one step of either float type from it."""
    trees, X = read_model(model), X.copy()
    for j in np.unique(trees.column[trees.column != LEAF]):
        edges = trees.threshold[(trees.column == j) & (abs(trees.threshold) < 1e30)]
        near = [np.nextafter(e, to) for e in (edges, np.float32(edges)) for to in (-np.inf, np.inf)]
        chosen = rng.random(len(X)) < 1 / 3
        X[chosen, j] = rng.choice(np.concatenate([edges, *near, [0, 1e-36]]), chosen.sum())
    return X


BAGGING = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
TREE_MODELS = [
    light(),
    light(boosting_type="dart"),
    light(**BAGGING),
    light(zero_as_missing=True),
    light(use_missing=False),
    light(reg_sqrt=True),
    light(min_child_samples=500),
    *(light(objective=name) for name in ("poisson", "gamma", "tweedie", "quantile", "huber")),
    light(lgb.LGBMClassifier),
    light(lgb.LGBMClassifier, sigmoid=0.7),
    light(lgb.LGBMClassifier, **BAGGING),
    extreme(),
    extreme(booster="dart", rate_drop=0.3),
    extreme(tree_method="exact", gamma=0.3),
    extreme(missing=1.0),
    extreme(xgb.XGBRFRegressor),
    *(extreme(objective=name) for name in ("count:poisson", "reg:gamma", "reg:tweedie")),
    extreme(xgb.XGBClassifier),
    cat(),
    cat(nan_mode="Max"),
    cat(loss_function="Poisson"),
    cat(catboost.CatBoostClassifier),
    hist(),
    hist(loss="poisson"),
    hist(ensemble.HistGradientBoostingClassifier),
    gradient(),
    gradient(loss="huber", init="zero"),
    gradient(n_estimators=50, n_iter_no_change=1, learning_rate=0.9),
    gradient(ensemble.GradientBoostingClassifier),
    ensemble.RandomForestRegressor(4),
    ensemble.RandomForestClassifier(4),
    ensemble.RandomForestClassifier(4, min_samples_leaf=3),
    ensemble.ExtraTreesRegressor(4, max_leaf_nodes=12),
    ensemble.ExtraTreesClassifier(4),
    tree.DecisionTreeRegressor(),
    tree.DecisionTreeClassifier(max_depth=4),
    tree.ExtraTreeRegressor(),
]


def name_of(model):
    return type(model).__name__


@pytest.mark.parametrize("model", TREE_MODELS, ids=name_of)
@few
@example(seed=847812325, n_classes=2, dtype="f4")  # A forest's votes cancel but for rounding.
@given(seed=seeds, n_classes=st.sampled_from([2, 3]), dtype=st.sampled_from(["f4", "f8"]))
def test_trees_on_thresholds_and_gaps(model, seed, n_classes, dtype):
    rng, takes_gaps = np.random.default_rng(seed), not name_of(model).startswith("Gradient")
    X, signal = make_rows(rng, 150, takes_gaps)
    model = clone(model).set_params(random_state=seed).fit(X, target_for(model, signal, n_classes))
    held_out = on_thresholds(rng, model, make_rows(rng, 70, takes_gaps)[0])
    if takes_gaps:
        held_out[rng.random(70) < 0.1, 2:] = np.nan  # These had no gap in training.
    if name_of(model).startswith(("LGBM", "Hist", "XGBR")):
        held_out[:2, 0] = -np.inf, np.inf
    assert_engines_agree(model, held_out.astype(dtype), seed)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (light(lgb.LGBMClassifier, objective="multiclassova"), 3),
        (extreme(xgb.XGBClassifier, objective="multi:softmax"), 3),
        (extreme(xgb.XGBClassifier, multi_strategy="multi_output_tree"), 3),
        (gradient(ensemble.GradientBoostingClassifier, loss="exponential"), 2),
    ],
)
def test_trees_with_other_links(model, n_classes):
    X, signal = make_rows(np.random.default_rng(0), 200, gaps=False)
    assert_engines_agree(model.fit(X, target_for(model, signal, n_classes)), X)


@pytest.mark.parametrize(
    "model",
    [
        light(),
        light(lgb.LGBMClassifier),
        extreme(enable_categorical=True),
        extreme(xgb.XGBClassifier, enable_categorical=True, max_cat_to_onehot=9),
        hist(),
        hist(ensemble.HistGradientBoostingClassifier),
    ],
    ids=name_of,
)
@few
@given(seed=seeds)
def test_native_categories_reordered_missing_and_unseen(model, seed):
    rng = np.random.default_rng(seed)

    def make(n_rows, towns):
        X = pd.DataFrame({"x": rng.normal(size=n_rows)})
        X["town"] = pd.Categorical(rng.choice([*towns, None], n_rows), rng.permutation(towns))
        X["size"] = pd.Categorical(rng.choice([5, 70, 300], n_rows), [5, 70, 300], ordered=True)
        X["shop"] = pd.Categorical(rng.choice(list("abcde"), n_rows), list("abcde"))
        signal = X.x + X.town.isin(towns[::3]) * 3 + (X["size"] == 70) + X.shop.isin(["a", "d"])
        return X, signal.to_numpy()

    towns = [f"town {i}" for i in range(40)]
    X, signal = make(400, towns)
    model = clone(model).fit(X, target_for(model, signal))
    assert len(read_model(model).categories.node)
    unseen = [] if name_of(model).startswith("XGB") else ["nowhere"]  # XGBoost refuses these.
    assert_engines_agree(model, make(90, towns[5:] + unseen)[0], seed)


def test_xgboost_looks_for_its_missing_value_among_a_frames_own_codes():
    X, y = make_rows(np.random.default_rng(0), 200, gaps=False)
    X = pd.DataFrame({"x": X[:, 0], "z": X[:, 2], "shop": pd.Categorical(X[:, 1].astype(int))})
    model = extreme(enable_categorical=True, missing=0).fit(X, y + X.shop.cat.codes)
    assert_engines_agree(model, X.assign(shop=X.shop.cat.reorder_categories([2, 1, 0, -1, -2])))


@pytest.mark.filterwarnings("ignore:Sparse arrays from pandas")
def test_the_zeros_of_a_sparse_frame_are_no_gaps_to_xgboost():
    X, y = make_rows(np.random.default_rng(0), 200, gaps=False)
    X = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    assert_engines_agree(extreme().fit(X, y), X)


def test_long_whole_levels_stay_apart_beside_a_gap():
    X, y = make_rows(np.random.default_rng(0), 200, gaps=False)
    codes = X[:, 1].astype(int) + 1
    X = pd.DataFrame(X[:, [0, 2]]).rename(columns=str)
    X["hash"] = pd.Categorical.from_codes(codes, 2**62 + np.arange(4))
    assert_engines_agree(light().fit(X, y + 5 * (codes % 2)), X)


def test_category_codes_outside_the_range():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(0, 70, 600), rng.normal(size=(600, 2))]
    y = X[:, 0] % 3 + X[:, 1]
    odd = X[:60].copy()
    odd[:7, 0] = -1, -3, 70, 96, 1e6, np.nan, 2.5
    assert_engines_agree(light().fit(X, y, categorical_feature=[0]), odd)
    typed = extreme(enable_categorical=True, feature_types=["c", "q", "q"])
    assert_engines_agree(typed.fit(X, y), odd)


@pytest.mark.parametrize("model", [hist(), extreme(enable_categorical=True)], ids=name_of)
def test_polars_categories(model):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"x": rng.normal(size=200), "z": rng.normal(size=200)})
    X = X.with_columns(shop=pl.Series(rng.choice(list("dcba"), 200), dtype=pl.Enum(list("dcba"))))
    assert_engines_agree(model.fit(X, (X["x"] + (X["shop"] == "b")).to_numpy()), X)


@pytest.mark.parametrize(
    "model",
    [
        light(num_leaves=256, n_estimators=2, min_child_samples=1),
        light(num_leaves=400, n_estimators=2, min_child_samples=1),
        light(max_bin=2000, n_estimators=40, num_leaves=100, learning_rate=0.3),
        extreme(max_depth=14, n_estimators=2, min_child_weight=0, reg_lambda=0),
        gradient(max_depth=7, n_estimators=30),
    ],
    ids=name_of,
)
def test_more_leaves_or_thresholds_than_a_byte_holds(model):
    rng = np.random.default_rng(0)
    X, signal = make_rows(rng, 2500, gaps=not name_of(model).startswith("Gradient"))
    trees = read_model(model.fit(X, signal))
    n_thresholds = len(np.unique(trees.threshold[trees.column == 0]))
    assert np.diff(trees.start).max() >= 2 * 256 - 1 or n_thresholds > 255
    assert_engines_agree(model, on_thresholds(rng, model, X[:1100]))


def test_early_stopping_and_bare_boosters():
    X, y = make_rows(np.random.default_rng(0), 300, gaps=True)
    train, valid = lgb.Dataset(X[:200], y[:200]), lgb.Dataset(X[200:], y[200:])
    booster = lgb.train(
        {"verbose": -1, "learning_rate": 0.9},
        train,
        200,
        [valid],
        callbacks=[lgb.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.current_iteration()
    stopped = extreme(n_estimators=200, learning_rate=0.9, early_stopping_rounds=3)
    stopped.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    assert stopped.best_iteration + 1 < stopped.get_booster().num_boosted_rounds()
    for model in (booster, stopped, stopped.get_booster(), light(n_estimators=230).fit(X, y)):
        assert_engines_agree(model, X)
    for labels in (y > 0, pd.qcut(y, 3, labels=False)):
        assert_engines_agree(light(lgb.LGBMClassifier).fit(X, labels).booster_, X)
        assert_engines_agree(extreme(xgb.XGBClassifier).fit(X, labels).get_booster(), X)


@pytest.mark.parametrize(
    "model",
    [light(), extreme(), gradient(), ensemble.RandomForestRegressor(3), lm.Ridge()],
    ids=name_of,
)
def test_sparse_and_whole_number_input(model):
    X, y = make_rows(np.random.default_rng(0), 200, gaps=False)
    X = sparse.csr_matrix(X)
    X.data[:9] = 0  # Stored zeros, which XGBoost tells from absent entries.
    assert_engines_agree(model.fit(X, y), X)
    large = (X.toarray() * 10).astype(np.int64) + 2**24  # Beyond what float32 holds exactly.
    if not isinstance(model, lm.Ridge):
        assert_engines_agree(model.fit(large, y), large)
        assert_engines_agree(model.fit(pd.DataFrame(large), y), pd.DataFrame(large))


@pytest.mark.parametrize(
    "model",
    [extreme(), ensemble.RandomForestRegressor(3), lm.Ridge(), lm.MultiTaskLasso(0.01)],
    ids=name_of,
)
def test_several_outputs(model):
    X, y = make_rows(np.random.default_rng(0), 200, gaps=False)
    assert_engines_agree(model.fit(X, np.c_[y, y**2, X[:, 0]]), X)


LINEAR_MODELS = [
    *(
        getattr(lm, name)()
        for name in linear.TYPES["sklearn.linear_model"]
        if not name.startswith(("MultiTask", "PassiveAggressive"))  # The last are deprecated.
    ),
    lm.TweedieRegressor(power=1.5),
    lm.SGDClassifier(loss="log_loss", alpha=0.1),
    lm.SGDClassifier(loss="modified_huber"),
    svm.LinearSVC(),
    svm.LinearSVR(),
    svm.SVR(kernel="linear"),
    discriminant_analysis.LinearDiscriminantAnalysis(),
    cross_decomposition.PLSRegression(),
]


@pytest.mark.parametrize("model", LINEAR_MODELS, ids=name_of)
@few
@given(seed=seeds, n_classes=st.sampled_from([2, 3]))
def test_linear_models_with_ties(model, seed, n_classes):
    rng = np.random.default_rng(seed)
    X, signal = make_rows(rng, 60, gaps=False)
    model = clone(model).fit(X, target_for(model, signal, n_classes))
    assert_engines_agree(model, rng.choice([0.1, 0.7, -1.3], (80, 4)), seed)


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (lm.LogisticRegression(), "linear"),
        (ensemble.RandomForestClassifier(6, min_samples_leaf=3, random_state=0), "trees"),
        (light(lgb.LGBMClassifier), "trees"),
        (extreme(xgb.XGBClassifier), "trees"),
    ],
)
def test_scores_that_turn_on_ties_are_those_of_the_plain_engine(model, engine):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 3, (700, 4)) / 10
    y = X.sum(axis=1) + rng.normal(size=700) / 8 > 0.4
    options = {"scoring": ["roc_auc", "average_precision", "accuracy"], "random_state": 0}
    fast = sw.permutation_importance(model.fit(X, y), X, y, engine=engine, **options)
    for name, plain in sw.permutation_importance(model, X, y, engine="plain", **options).items():
        assert_allclose(fast[name].importances, plain.importances, atol=1e-14)


def with_donors_only(model, wanted, offsets=None):
    """Return an engine that scores 600 of 900 rows, and its table."""
    rng = np.random.default_rng(1)
    X, y = make_rows(rng, 900, gaps=False)
    predictor = Predictor(model, offsets)
    engine = choose_engine(wanted, predictor, as_table(X), {"predict"}, None, y[:600])
    assert list(engine.engines) == [wanted]
    return engine, X


def assert_takes_donors_beyond(engine, X, predict):
    """`predict` takes a table, and the positions of the scored rows that it stands for."""
    rng, scored = np.random.default_rng(2), np.arange(600)
    assert_allclose(engine.baseline["predict"], predict(X[:600], scored), atol=1e-5)
    # All the rows, a tile of them, one repeat only, and one donor for all the rows.
    shapes = [(scored, (3, 600)), (scored[70:600], (3, 530)), (scored, (1, 600)), (scored, (4, 1))]
    features = ((0,), (1, 3))
    for rows, shape in shapes:
        donors = rng.integers(600, 900, shape)
        found = engine.shuffled(features, donors, rows)["predict"]
        for feature, by_repeat in zip(features, found, strict=True):
            for drawn, ours in zip(donors, by_repeat, strict=True):
                shuffled = X[rows]
                shuffled[:, feature] = X[drawn][:, feature]
                assert_allclose(ours, predict(shuffled, rows), atol=1e-5)
    assert len(engine.donor_kinds((0,))) == 900


@pytest.mark.parametrize(
    ("model", "wanted", "kernel"),
    [
        (lm.Ridge(), "linear", LinearSums),
        (make_pipeline(StandardScaler(), lm.Ridge()), "linear", LinearSums),
        (light(), "trees", BlockSums),
        (ensemble.RandomForestRegressor(3, bootstrap=False), "trees", WalkSums),
        (lm.Ridge(), "plain", None),
    ],
)
def test_rows_beyond_the_target_are_only_donors(model, wanted, kernel):
    model.fit(*make_rows(np.random.default_rng(0), 300, gaps=False))
    engine, X = with_donors_only(model, wanted)
    assert kernel is None or isinstance(engine._responder._sums, kernel)
    assert_takes_donors_beyond(engine, X, lambda X, rows: model.predict(X))
    if wanted == "linear":
        values, factors = engine.addends(((0,), (1, 2, 3)))
        assert_allclose(np.diff(values @ factors), np.diff(model.predict(X)), atol=1e-9)


@pytest.mark.parametrize("n_offsets", [600, 900])
@pytest.mark.parametrize("way", ["blocks", "walks", "plain"])
@pytest.mark.parametrize("model", [light(), extreme()], ids=name_of)
def test_a_row_keeps_its_offset_whoever_its_donor_is(model, way, n_offsets, monkeypatch):
    monkeypatch.setattr("shufflewise._engines.trees.FEW_TREES", 99 if way == "walks" else 0)
    model.fit(*make_rows(np.random.default_rng(0), 300, gaps=False))
    offsets = np.random.default_rng(3).normal(size=(n_offsets, 1))
    engine, X = with_donors_only(model, "plain" if way == "plain" else "trees", offsets)

    def predict(X, rows):
        if isinstance(model, xgb.XGBRegressor):
            return model.predict(X, base_margin=offsets[rows])
        return model.predict(X) + offsets[rows, 0]

    assert_takes_donors_beyond(engine, X, predict)


@pytest.mark.parametrize("wanted", ["trees", "plain"])
def test_a_dart_booster_takes_its_offset_as_in_training(wanted):
    X, y = make_rows(np.random.default_rng(0), 100, gaps=False)
    offsets = X[:, :1] / 2
    model = extreme(booster="dart", rate_drop=0.3).fit(X, y, base_margin=offsets)
    engine = choose_engine(wanted, Predictor(model, offsets), as_table(X), {"predict"}, None, y)
    expected = model.get_booster().predict(xgb.DMatrix(X, base_margin=offsets))
    assert_allclose(engine.baseline["predict"], expected, atol=1e-5)


def test_all_the_rows_in_another_order(data):
    X, y = data[0].to_numpy(), data[1].to_numpy()
    model, rows = lm.Ridge().fit(X, y), np.arange(len(X))[::-1]
    engine = choose_engine("linear", Predictor(model), as_table(X), {"predict"}, None, y)
    found = engine.shuffled(((0,),), np.arange(len(X))[None], rows)["predict"]
    assert_allclose(found[0, 0], model.predict(np.c_[X[:, 0], X[rows, 1:]]))


def test_only_a_job_that_is_known_to_be_small_stays_off_the_kernels(data, monkeypatch):
    monkeypatch.delitem(sys.modules, WalkSums.__module__)
    predictor, table = Predictor(light().fit(*data)), as_table(data[0])

    def chosen(wanted, n_calls):
        return choose_engine(wanted, predictor, table, {"predict"}, n_calls, data[1].to_numpy())

    assert "too small" in chosen("auto", 20).engines["plain"]
    builder = builder_of(predictor.estimator, table)
    assert builder.is_repaid_by(10**6)
    monkeypatch.undo()
    monkeypatch.setattr(type(builder), "is_repaid_by", lambda *_: False)
    assert [*chosen("auto", None).engines, *chosen("trees", 20).engines] == ["trees", "trees"]


def test_a_subclass_is_not_taken_for_its_parent(data):
    class Ridge(lm.Ridge):
        def predict(self, X):
            return np.tanh(super().predict(X))

    model = Ridge().fit(*data)
    assert sw.permutation_importance(model, *data).engine == "plain"
    with pytest.raises(ValueError, match=r'engine="linear" cannot run this Ridge: .*exact type'):
        sw.permutation_importance(model, *data, engine="linear")


@pytest.mark.parametrize("model", [lm.Ridge(), hist()], ids=name_of)
def test_a_model_that_predicts_otherwise_falls_back(data, model):
    honest = model.fit(*data).predict
    assert sw.permutation_importance(model, *data).engine != "plain"
    model.predict = lambda X: honest(X) * 1.0001
    result = sw.permutation_importance(model, *data)
    assert (result.engine, "differ" in result.engine_reason) == ("plain", True)


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (light(linear_tree=True), "linear_tree"),
        (gradient(init=lm.Ridge()), "init"),
        (xgb.XGBRegressor(booster="gblinear"), "gblinear"),
        (svm.SVR(), "it is a sum model"),
        (lm.Ridge(), "it is a linear model"),
    ],
)
def test_insisting_on_an_engine_says_why_not(data, model, reason):
    with pytest.raises(ValueError, match=reason):
        sw.permutation_importance(model.fit(*data), *data, engine="trees")


def test_a_response_that_the_form_lacks_is_left_to_the_model(data, monkeypatch):
    X, y = data[0], data[1] > 0
    model = lm.LogisticRegression().fit(X, y)
    monkeypatch.setattr("shufflewise._models.linear._head", lambda _: {})
    result = sw.permutation_importance(model, X, y, scoring="neg_log_loss", n_repeats=1)
    assert result.engine_reason == "the score needs its predict_proba"


def test_many_features_of_several_columns():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 140)), rng.normal(size=50)
    predictor, rows = Predictor(lm.Ridge().fit(X, y)), np.arange(50)
    pairs = tuple((j, j + 70) for j in range(70))
    fast, plain = (
        choose_engine(name, predictor, as_table(X), {"predict"}, None, y).shuffled(
            pairs, rows[None, ::-1], rows
        )
        for name in ("linear", "plain")
    )
    assert_allclose(fast["predict"], plain["predict"], atol=1e-10)


@pytest.mark.parametrize(
    ("model", "value"),
    [(lm.Ridge(), np.nan), (gradient(), np.nan), (ensemble.RandomForestRegressor(2), np.inf)],
)
def test_a_value_that_the_model_refuses_is_refused_wherever_it_is(model, value):
    X, y = make_rows(np.random.default_rng(0), 5000, gaps=False)
    model.fit(X[:200], y[:200])
    X[4321, 2] = value
    with pytest.raises(ValueError, match=r"contains (NaN|infinity)"):
        sw.permutation_importance(model, X, y)


def test_rounding_that_would_swamp_the_signal_is_not_tolerated():
    X, y = make_rows(np.random.default_rng(0), 400, gaps=False)
    far_from_zero = extreme(n_estimators=60).fit(X, y + 1e6)
    huge_outlier = X.copy()
    huge_outlier[7, 0] = 1e18
    for model, rows, target in (
        (far_from_zero, X, y + 1e6),
        (lm.Ridge().fit(X, y), huge_outlier, y),
    ):
        auto, plain = (
            sw.permutation_importance(
                model, rows, target, scoring="ic", random_state=0, engine=name
            )
            for name in ("auto", "plain")
        )
        assert_allclose(auto.importances, plain.importances, atol=1e-12)


@pytest.mark.parametrize("scoring", ["r2", "ic"])
@pytest.mark.parametrize(
    "model", [light(), ensemble.RandomForestRegressor(2), lm.Ridge()], ids=name_of
)
def test_threads_and_tiles_do_not_change_the_answer(model, scoring, monkeypatch):
    X, y = make_rows(np.random.default_rng(0), 1700, gaps=False)
    options = {"scoring": scoring, "random_state": 0}
    whole = sw.permutation_importance(model.fit(X, y), X, y, **options)
    monkeypatch.setattr("shufflewise._measure.tiles.TILE_VALUES", 1)
    monkeypatch.setattr("shufflewise._measure.tiles.LARGE_TILE_VALUES", 4000)
    one, two = (sw.permutation_importance(model, X, y, n_jobs=n, **options) for n in (1, 2))
    assert one.engine != "plain"
    assert_array_equal(one.importances, two.importances)
    assert_allclose(one.importances, whole.importances, atol=1e-12)


def test_a_small_job_loads_nothing_heavy():
    code = """
import sys
import shufflewise as sw
assert "sklearn" not in sys.modules
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
X, y = load_diabetes(return_X_y=True)
for model in (Ridge(), RandomForestRegressor(20)):
    print(sw.permutation_importance(model.fit(X, y), X, y).engine)
print({"numba", "matplotlib", "duckdb", "dask", "lightgbm", "xgboost"} & set(sys.modules))
"""
    assert run_python(code).split() == ["linear", "plain", "set()"]


@pytest.mark.parametrize(
    "model", [lm.Ridge(), light(), ensemble.RandomForestRegressor(2)], ids=name_of
)
@pytest.mark.parametrize(
    "options",
    [{}, {"scoring": "ic"}, {"n_repeats": "exact"}, {"feature_groups": {"ad": ["a", "d"]}}],
)
def test_large_table_shortcuts_change_nothing(data, model, options, monkeypatch):
    X, y = pl.from_pandas(data[0]), data[1].to_numpy()
    model, options = make_pipeline(StandardScaler(), model).fit(X, y), options | {"random_state": 0}
    expected = sw.permutation_importance(model, X, y, **options).to_frame()
    for name, value in (("MOST_COPIED", 0), ("PIECE_VALUES", 200), ("SLAB_VALUES", 500)):
        monkeypatch.setattr(f"shufflewise._engines.matrices.{name}", value)
    monkeypatch.setattr("shufflewise._measure.sampled.WORTH_COMPILING", 0)
    monkeypatch.setattr(LinearSums, "traits", replace(LinearSums.traits, most_terms=240))
    found = sw.permutation_importance(model, X, y, **options)
    assert found.engine != "plain"
    pd.testing.assert_frame_equal(found.to_frame(), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(("model", "engine"), [(lm.Ridge(), "linear"), (light(), "trees")])
def test_the_table_is_let_go_without_waiting_for_the_collector(model, engine):
    X, y = make_rows(np.random.default_rng(0), 300, gaps=False)
    sw.permutation_importance(model.fit(X.copy(), y), X.copy(), y, engine=engine)
    gc.disable()
    try:
        sw.permutation_importance(model, X, y, engine=engine)
        held, X = weakref.ref(X), None
        assert held() is None
    finally:
        gc.enable()


def test_early_stopped_xgboost_keeps_its_levels():
    rng = np.random.default_rng(0)
    plans = rng.choice(["basic", "plus", "trial", "vip"], 4000, p=[0.5, 0.48, 0.015, 0.005])
    X = pd.DataFrame({"plan": pd.Categorical(plans), "x": rng.normal(size=4000)})
    y = 20.0 * (X.plan == "vip") + X.x + rng.normal(size=4000)
    model = xgb.XGBRegressor(max_depth=2, enable_categorical=True, early_stopping_rounds=2)
    model.fit(X[:2000], y[:2000], eval_set=[(X[2000:], y[2000:])], verbose=False)
    X, y = X[plans != "trial"], y[plans != "trial"]
    X = X.assign(plan=X.plan.cat.remove_unused_categories())
    fast, plain = (
        sw.permutation_importance(model, X, y, engine=engine, random_state=0).importances
        for engine in ("trees", "plain")
    )
    np.testing.assert_allclose(fast, plain, atol=1e-5)


@pytest.mark.parametrize(
    ("booster", "form"), [("gblinear", np.asarray), ("gbtree", sparse.csc_matrix)]
)
def test_an_xgboost_booster_that_cannot_predict_in_place(data, booster, form):
    X, y = form(data[0].to_numpy()), data[1]
    model = xgb.train({"booster": booster}, xgb.DMatrix(X, y), 5)
    errors = y - model.predict(xgb.DMatrix(X))
    result = sw.permutation_importance(model, X, y, scoring="neg_mean_squared_error")
    assert result.baseline_score == pytest.approx(-np.mean(errors**2), rel=1e-5)
