"""What `cross_importance` hands to `fit`: offsets, callbacks, rows for early stopping, labels."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from scipy import sparse, special
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import shufflewise as sw

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
KEYWORDS = {"lightgbm": "init_score", "xgboost": "base_margin", "catboost": "baseline"}
HALVES = [(np.arange(120), np.arange(120, 240))]


def booster(library, n_classes=0):
    if library == "lightgbm":
        kind = lgb.LGBMClassifier if n_classes else lgb.LGBMRegressor
        return kind(n_estimators=12, num_leaves=4, learning_rate=0.3, verbose=-1, n_jobs=1)
    if library == "xgboost":
        return (xgb.XGBClassifier if n_classes else xgb.XGBRegressor)(n_estimators=12, max_depth=2)
    return (CatBoostClassifier if n_classes else CatBoostRegressor)(12, 0.3, 2, **QUIET)


def sums_of(model, X, offset):
    """The raw scores, by a route that shufflewise does not take."""
    if isinstance(model, xgb.XGBModel):
        return model.get_booster().predict(xgb.DMatrix(X, base_margin=offset), output_margin=True)
    if isinstance(model, lgb.LGBMModel):
        return model.booster_.predict(X, raw_score=True) + offset
    return model.predict(X, prediction_type="RawFormulaVal") + offset


def score_by_hand(library, n_classes, X, y, offset):
    [(train, test)] = HALVES
    model = booster(library, n_classes)
    model.fit(X.iloc[train], y[train], **{KEYWORDS[library]: offset[train]})
    sums = sums_of(model, X.iloc[test], offset[test])
    if not n_classes:
        return -metrics.mean_squared_error(y[test], sums)
    chances = special.expit(sums) if n_classes == 2 else special.softmax(sums, axis=1)
    return -metrics.log_loss(y[test], chances)


def with_offset(data, n_classes):
    X, y = data[0], data[1].to_numpy() / 3
    offset = 2 * np.random.default_rng(1).normal(size=(240, 3))
    if n_classes == 3:
        return X, (offset + np.outer(y, [-1, 0, 1])).argmax(axis=1), offset
    y = y + offset[:, 0]
    return X, 1 * (y > 0) if n_classes else y, offset[:, 0]


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("library", KEYWORDS)
def test_an_offset_counts_on_every_engine(data, library, n_classes):
    X, y, offset = with_offset(data, n_classes)
    score = "neg_log_loss" if n_classes else "neg_mean_squared_error"

    def run(**options):
        options = {"scoring": score, "n_repeats": 2, "random_state": 0, "cv": HALVES} | options
        params = {KEYWORDS[library]: offset}
        return sw.cross_importance(booster(library, n_classes), X, y, params=params, **options)

    right = score_by_hand(library, n_classes, X, y, offset)
    plain = run(engine="plain")
    for other in (run(engine="trees"), run(scoring=lambda *a: metrics.get_scorer(score)(*a))):
        assert other.baseline_score == pytest.approx(right, rel=1e-5)
        np.testing.assert_allclose(other.importances, plain.importances, atol=1e-5)
    fast, slow = (run(engine=each, n_repeats="exact", features="a") for each in ("trees", "plain"))
    np.testing.assert_allclose(fast.importances, slow.importances, atol=1e-5)
    own, called = run(scoring=None, engine="trees"), run(scoring=lambda m, X, y: m.score(X, y))
    np.testing.assert_allclose(own.importances, called.importances, atol=1e-5)
    without = score_by_hand(library, n_classes, X.assign(a=0.0), y, offset)
    refit = run(method="refit", features="a")
    assert refit.importances_mean[0] == pytest.approx(right - without, abs=1e-5)


@pytest.mark.parametrize("engine", ["trees", "plain"])
def test_an_offset_reaches_the_end_of_a_pipeline_in_a_search(data, engine):
    X, y, offset = with_offset(data, 0)
    model = Pipeline([("same", FunctionTransformer()), ("last", booster("lightgbm"))])
    result = sw.cross_importance(
        GridSearchCV(model, {}, cv=2),
        X,
        y,
        cv=HALVES,
        params={"last__init_score": list(offset)},
        scoring="neg_mean_squared_error",
        engine=engine,
    )
    assert result.baseline_score == pytest.approx(score_by_hand("lightgbm", 0, X, y, offset))


def test_an_offset_that_cannot_count_is_refused(data):
    model = TransformedTargetRegressor(booster("lightgbm"))
    with pytest.raises(ValueError, match="is an offset"):
        sw.cross_importance(model, *data, params={"init_score": np.ones(240)})


def panel(n_periods=24):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_periods * 20, 3)), columns=list("abc"))
    X = X.assign(date=np.arange(len(X)) // 20, name=np.arange(len(X)) % 20)
    X = X.sample(frac=1, random_state=0, ignore_index=True)
    return X, (X.a + rng.normal(size=len(X))).mask(X.index % 17 == 0)


@pytest.mark.parametrize(
    "options",
    [{"engine": "trees"}, {"engine": "plain", "max_samples": 0.8}, {"method": "refit"}],
    ids=str,
)
def test_an_offset_stays_with_its_row_in_a_panel(options):
    """To squared error, starting from an offset is the same as taking it off the target."""
    X, y = panel()
    offset = 5 * np.random.default_rng(1).normal(size=len(X))
    model = booster("lightgbm").set_params(boost_from_average=False)
    options = options | {"period": "date", "asset": "name", "horizon": 1, "cv": 2}
    options |= {"scoring": "neg_mean_squared_error", "random_state": 0}
    ours = sw.cross_importance(model, X, y + offset, params={"init_score": offset}, **options)
    right = sw.cross_importance(model, X, y, **options)
    assert ours.baseline_score == pytest.approx(right.baseline_score, abs=1e-5)
    np.testing.assert_allclose(ours.importances, right.importances, atol=1e-5)


@pytest.mark.parametrize("method", ["shuffle", "refit"])
def test_the_skill_of_an_offset_is_not_the_models(data, method):
    rng = np.random.default_rng(2)
    offset, noise = 50 * rng.normal(size=240), rng.normal(size=240)

    def notes(y):
        model, params = booster("lightgbm"), {"init_score": offset}
        options = {"params": params, "method": method, "random_state": 0}
        return " ".join(sw.cross_importance(model, data[0], offset + y, **options).notes)

    assert "no better than chance" in notes(noise)
    assert "no better than chance" not in notes(data[1])
    assert "near perfect" not in notes(data[1])


def test_folds_share_no_argument(data):
    class Marking(Ridge):
        def fit(self, X, y, state):
            assert not state[0]
            state[0]["used"] = True
            return super().fit(X, y)

    state = [{}]
    sw.cross_importance(Marking(), *data, params={"state": state})
    assert state == [{}]


def test_folds_on_threads_stop_early_by_themselves(data):
    X, y = data
    model = booster("lightgbm").set_params(n_estimators=100)
    stop = lgb.early_stopping(3, verbose=False)
    params = {"eval_X": X[120:], "eval_y": y[120:], "callbacks": [stop]}  # As many rows as X.
    scores = {
        sw.cross_importance(model, X[:120], y[:120], params=params, n_jobs=n).baseline_score
        for n in (1, 2, 2)
    }
    assert len(scores) == 1


SPELLINGS = {
    "pairs": lambda X, y: (booster("xgboost"), {"eval_set": [(X, y)], "verbose": False}),
    "tuples": lambda X, y: (booster("xgboost"), {"eval_set": ((X, y), (X, y)), "verbose": False}),
    "apart": lambda X, y: (booster("lightgbm"), {"eval_X": (X,), "eval_y": (y,)}),
    "arrays": lambda X, y: (booster("lightgbm"), {"eval_X": X.to_numpy(), "eval_y": y.to_numpy()}),
    "pair": lambda X, y: (booster("catboost"), {"eval_set": (X, y)}),
    "pool": lambda X, y: (booster("catboost"), {"eval_set": Pool(X, y)}),
    "hist": lambda X, y: (
        HistGradientBoostingRegressor(max_iter=3, early_stopping=True),
        {"X_val": X, "y_val": y},
    ),
    "transformed": lambda X, y: (
        Pipeline([("scale", StandardScaler()), ("last", booster("catboost"))]),
        {"last__eval_set": [(StandardScaler().fit_transform(X), y)]},
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_early_stopping_must_not_see_test_rows(data, spelling):
    X, y = data
    for rows in (np.arange(240), np.random.default_rng(0).permutation(240)[:50]):
        model, params = SPELLINGS[spelling](X.iloc[rows], y[rows])
        with pytest.raises(ValueError, match="holds rows that the folds test"):
            sw.cross_importance(model, X, y, params=params)
    model, params = SPELLINGS[spelling](X[:50], y[:50])
    sw.cross_importance(model, X[50:], y[50:], params=params, cv=2, n_repeats=1)
    sw.cross_importance(model, X, y, params=params, cv=HALVES, n_repeats=1)


def test_a_pool_with_categories_is_known_by_its_predictions(data):
    X, y = data[0].assign(shop=np.resize(list("pqrs"), 240)), np.where(data[1] > 0, "up", "down")
    model, rows = (
        CatBoostClassifier(30, cat_features=["shop"], **QUIET),
        X.sample(frac=1, random_state=0).index,
    )
    options = {"params": {"eval_set": Pool(X.loc[rows[:60]], y[rows[:60]], ["shop"])}, "cv": 2}
    with pytest.raises(ValueError, match="holds rows that the folds test"):
        sw.cross_importance(model, X, y, **options)
    sw.cross_importance(model, X.loc[rows[60:]], y[rows[60:]], n_repeats=1, **options)


class Stopping(Ridge):
    def fit(self, X, y, eval_set):
        return super().fit(np.arange(2)[:, None], [0, 1])

    def predict(self, X):
        return np.zeros(X.shape[0])


def is_refused(X, y, eval_set):
    try:
        options = {"cv": KFold(2), "n_repeats": 1, "scoring": "neg_mean_squared_error"}
        sw.cross_importance(Stopping(), X, y, params={"eval_set": [eval_set]}, **options)
    except ValueError as error:
        if "holds rows" not in str(error):
            raise
        return True
    return False


@pytest.mark.parametrize("n_columns", [1, 3, 5, 7, 12])
def test_rows_that_repeat_by_chance_are_not_copies(n_columns):
    rng = np.random.default_rng(n_columns)

    def draw(n_rows):
        X = pd.DataFrame(rng.poisson(0.7, (n_rows, n_columns))).add_prefix("c")
        X = X.assign(shop=rng.choice(["p", "q", None], n_rows))
        return X, 1 * (X.c0 + 0.3 * rng.normal(size=n_rows) > 0.5)

    for n_rows in (20, 300, 2000):
        X, y = draw(600)
        assert not is_refused(X, y, draw(n_rows))
    some = X.sample(100, random_state=0).index
    assert is_refused(X, y, (X.loc[some], y[some]))
    assert is_refused(X, y, (X[400:].to_numpy(), y[400:].to_numpy()))


def test_a_grid_that_is_run_again_is_no_copy():
    rng, X = np.random.default_rng(0), np.indices((20, 20)).reshape(2, -1).T
    first, second = rng.integers(0, 2, (2, len(X)))
    assert not is_refused(X, first, (X, second))


def test_a_single_or_a_sparse_copy_is_found(data):
    X, y = data[0].to_numpy(), data[1].to_numpy()
    assert is_refused(X[:200], y[:200], (X[199:], y[199:]))
    assert is_refused(sparse.csr_array(X.clip(0)), y, (X.clip(0)[::3], y[::3]))


@pytest.mark.parametrize("method", ["shuffle", "refit"])
def test_a_panel_selector_works_in_a_pipeline(method):
    X, y = panel(48)
    labels = {"period": "date", "asset": "name", "horizon": 1, "cv": 2}
    selector = sw.SelectByShuffling(Ridge(), threshold=0.02, random_state=0, n_repeats=2, **labels)
    options = {"method": method, "features": ["a", "b"], "random_state": 0, **labels}
    result = sw.cross_importance(make_pipeline(selector, Ridge()), X, y + X.b / 2, **options)
    assert result.to_frame().index.tolist() == ["a", "b"]
    assert result.baseline_score > 0.5
    assert result.engine == ("linear" if method == "shuffle" else "plain")


def test_catboost_with_categories_is_copied_inside_a_pipeline(data):
    X = data[0].assign(shop=np.resize(list("pqrs"), 240))
    last = CatBoostClassifier(10, cat_features=["shop"], **QUIET)
    result = sw.cross_importance(make_pipeline(FunctionTransformer(), last), X, X.shop == "p", cv=2)
    assert result.to_frame().index[0] == "shop"
    assert not last.is_fitted()


@pytest.mark.parametrize("inner", [KNeighborsRegressor(), Ridge()], ids=str)
@pytest.mark.parametrize("is_stacked", [False, True])
def test_weights_reach_a_wrapped_model_only_if_it_takes_them(data, inner, is_stacked):
    X, y = data
    model = StackingRegressor([("ridge", Ridge())], inner)
    if not is_stacked:
        model, y = MultiOutputRegressor(inner), np.c_[y, X.b]
    result = sw.cross_importance(model, X, y, sample_weight=1 + (X.c > 0), cv=2, n_repeats=1)
    is_noted = any("takes no weights" in note for note in result.notes)
    assert is_noted == isinstance(inner, KNeighborsRegressor)


def test_a_default_score_that_the_model_cannot_give_names_one_that_it_can(data):
    X, y = data[0], np.digitize(data[1], [-1, 1])
    with pytest.raises(TypeError, match=r'which SVC lacks\. Pass .*"balanced_accuracy"'):
        sw.SelectByShuffling(SVC()).fit(X, y)
    assert "a" in sw.SelectByShuffling(SVC(), "balanced_accuracy").fit(X, y).get_feature_names_out()
