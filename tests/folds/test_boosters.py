"""Early stopping and rankers over folds. Spies on each library's `fit` see what it is given."""

import pickle
from functools import wraps
from types import SimpleNamespace

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost as xgb
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as with_sampler
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import shufflewise as sw

KINDS = {
    "lightgbm": (lgb.LGBMRegressor, lgb.LGBMClassifier, lgb.LGBMRanker),
    "xgboost": (xgb.XGBRegressor, xgb.XGBClassifier, xgb.XGBRanker),
    "catboost": (CatBoostRegressor, CatBoostClassifier, CatBoostRanker),
}
SETTINGS = {
    "lightgbm": {"verbose": -1, "n_jobs": 1, "min_child_samples": 5},
    "xgboost": {"n_jobs": 1},
    "catboost": {"verbose": 0, "allow_writing_files": False, "thread_count": 1},
}
OFFSETS = {"lightgbm": "init_score", "xgboost": "base_margin", "catboost": "baseline"}
REGRESSOR, CLASSIFIER, RANKER = range(3)
STOP = {"early_stopping_rounds": 2}
N = 400
RNG = np.random.default_rng(0)
X = pd.DataFrame({"row": np.arange(N, dtype=float), "a": RNG.normal(size=N), "b": RNG.random(N)})
Y = X.a.to_numpy() + RNG.normal(size=N) / 2
GRADES = np.digitize(Y, [-1, 0, 1])
QUERY = RNG.permutation(N) // 10
ORDER = make_scorer(lambda y, prediction: np.corrcoef(y, prediction)[0, 1])


def booster(library="lightgbm", task=REGRESSOR, **settings):
    usual = {"n_estimators": 8, "max_depth": 2, "learning_rate": 0.5}
    return KINDS[library][task](**usual | SETTINGS[library] | settings)


def run(model, y=Y, table=X, **options):
    usual = {"cv": 2, "n_repeats": 1, "random_state": 0, "features": ["a", "b"]}
    return sw.cross_importance(model, table, y, **usual | options)


def first_column(table):
    return np.asarray(table)[:, 0].astype(float).round().astype(int)


def validation_in(given):
    """Return the validation rows, and what comes with them, from any library's arguments."""
    if "eval_X" in given:
        [table], extras = given["eval_X"], ("eval_sample_weight", "eval_init_score", "eval_group")
    elif "eval_set" not in given:
        return None, None, None, None
    elif isinstance(pool := given["eval_set"][0], tuple):
        table, extras = pool[0], ("sample_weight_eval_set", "base_margin_eval_set", "eval_qid")
    else:
        table = np.zeros((1, 1)) if pool.get_cat_feature_indices() else pool.get_features()
        return table, pool.get_weight(), pool.get_baseline().ravel(), pool.get_group_id_hash()
    return table, *(given.get(name, [None])[0] for name in extras)


@pytest.fixture
def fits(monkeypatch):
    """A record of each call of a booster's `fit`."""
    calls = []

    def spy_on(kind):
        real = kind.fit

        @wraps(real)
        def fit(self, X, y, **given):
            table, weights, offsets, queries = validation_in(given)
            held = None if table is None else first_column(table)
            seen = {"table": table, "weights": weights, "offsets": offsets, "queries": queries}
            calls.append(
                SimpleNamespace(model=self, rows=first_column(X), held=held, given=given, **seen)
            )
            return real(self, X, y, **given)

        monkeypatch.setattr(kind, "fit", fit)

    for kinds in KINDS.values():
        for kind in kinds:
            spy_on(kind)
    return calls


def asking():
    for name in ("early_stopping_round", "early_stopping", "n_iter_no_change"):
        yield booster(**{name: 2}), {}
    yield booster(), {"callbacks": [lgb.early_stopping(2, verbose=False)]}
    yield booster("xgboost", callbacks=[xgb.callback.EarlyStopping(rounds=2)]), {}
    yield booster("catboost"), STOP
    for setting in (
        {"od_wait": 2},
        {"od_type": "Iter"},
        {"od_pval": 0.1},
        {"use_best_model": True},
    ):
        yield booster("catboost", **setting), {}
    for library in KINDS:
        yield booster(library, **STOP), {}


@pytest.mark.parametrize(("model", "params"), list(asking()))
def test_a_model_that_asks_gets_a_fifth_of_the_training_rows(fits, model, params, capsys):
    result = run(model, params=params)
    for fit, (train, _) in zip(fits, KFold(2).split(X), strict=True):
        assert sorted([*fit.rows, *fit.held]) == train.tolist()
        assert len(fit.held) == 40
        assert "fit" not in vars(fit.model)
    assert "a random fifth of its rows" in result.setup["early stopping"]
    assert not capsys.readouterr().out


def test_a_model_that_does_not_ask_or_has_its_own_keeps_every_row(fits):
    models = [*map(booster, KINDS), booster(early_stopping_round=0)]
    results = [*map(run, models), run(booster("catboost", eval_fraction=0.2, **STOP))]
    results.append(run(booster(**STOP), params={"eval_X": (X[:9] + 0.1,), "eval_y": (-Y[:9],)}))
    assert {len(fit.rows) for fit in fits} == {200}
    assert not any("early stopping" in result.setup for result in results)


@pytest.mark.parametrize("library", KINDS)
def test_the_score_is_that_of_a_model_stopped_by_hand(fits, library):
    model = booster(library, n_estimators=200, **STOP)
    result = run(model, cv=[(np.arange(300), np.arange(300, N))], engine="trees")
    held = (X[240:300], Y[240:300])
    given = {"eval_set": [held], "verbose": False}
    given = {"eval_X": held[:1], "eval_y": held[1:]} if library == "lightgbm" else given
    right = model.fit(X[:240], Y[:240], **given).score(X[300:], Y[300:])
    assert result.baseline_score == pytest.approx(right, rel=1e-5)
    unstopped = booster(library, n_estimators=200).fit(X[:240], Y[:240])
    assert right != pytest.approx(unstopped.score(X[300:], Y[300:]), rel=1e-3)


def test_a_used_callback_starts_afresh():
    model = booster("xgboost", callbacks=[xgb.callback.EarlyStopping(rounds=1)])
    fresh = run(model).baseline_score
    model.fit(X, Y / 100, eval_set=[(X, Y / 100)], verbose=False)
    assert run(model).baseline_score == fresh


@pytest.mark.parametrize("library", KINDS)
def test_classes_are_stratified_and_the_seed_decides(fits, library):
    y = np.where(np.arange(N) % 20 == 0, 1, 0)
    y = y if library == "xgboost" else np.array(["usual", "rare"])[y]
    model = booster(library, CLASSIFIER, **STOP)
    results = [run(model, y, random_state=seed) for seed in (0, 0, 1)]
    assert [(fit.held % 20 == 0).sum() for fit in fits] == [2] * 6
    assert set(fits[0].held) == set(fits[2].held) != set(fits[4].held)
    assert "stratified" in results[0].setup["early stopping"]


def test_lightgbm_validates_on_the_right_classes_with_their_weights(fits):
    y = np.where(Y > 0, 7, 3)
    run(booster(task=CLASSIFIER, class_weight={3: 1, 7: 4}, **STOP), y)
    fit = fits[0]
    weights = np.where(y[fit.held] == 7, 4, 1)
    chances = fit.model.predict_proba(X.iloc[fit.held])
    right = sklearn.metrics.log_loss(y[fit.held], chances, sample_weight=weights)
    assert fit.model.best_score_["valid_0"]["binary_logloss"] == pytest.approx(right)


def test_a_class_that_comes_late_is_still_learnt(fits):
    y = np.where(np.isin(np.arange(N), [290, 295, 350]), 2, Y > 0)
    run(booster("xgboost", CLASSIFIER, **STOP), y, cv=[(np.arange(300), np.arange(300, N))])
    assert set(fits[0].held) == set(range(240, 300)) - {290, 295}
    assert {290, 295} < set(fits[0].rows)


def test_validation_rows_of_one_class_are_refused():
    y, model = Y > 0, booster(task=CLASSIFIER, **STOP)
    cv = [(np.arange(300), np.arange(300, N))]
    y[240:300] = False
    with pytest.raises(ValueError, match="early stopping have only one class"):
        run(model, y, cv=cv)
    y[240] = True
    assert "latest fifth" in run(model, y, cv=cv).setup["early stopping"]


@pytest.mark.parametrize("task", [REGRESSOR, CLASSIFIER])
def test_groups_stay_whole(fits, task):
    cv = GroupKFold(2)
    run(booster(task=task, **STOP), Y > 0 if task else Y, groups=QUERY.astype(str), cv=cv)
    for fit, (train, _) in zip(fits, cv.split(X, Y, QUERY.astype(str)), strict=True):
        assert sorted([*fit.rows, *fit.held]) == train.tolist()
        assert len(set(QUERY[fit.held]) - set(QUERY[fit.rows])) == 4 == len(set(QUERY[fit.held]))


@pytest.mark.parametrize("is_listed", [False, True])
def test_ordered_folds_validate_on_their_latest_rows_after_their_own_gap(fits, is_listed):
    cv = TimeSeriesSplit(3, gap=5)
    result = run(booster(**STOP), cv=list(cv.split(X)) if is_listed else cv)
    for fit, (train, _) in zip(fits, cv.split(X), strict=True):
        n_held = len(train) // 5
        assert fit.held.tolist() == train[-n_held:].tolist()
        assert fit.rows.tolist() == train[: -n_held - 5].tolist()
    assert "latest fifth of its rows, after a gap of 5" in result.setup["early stopping"]


@pytest.mark.parametrize("labels", [{"period": QUERY, "horizon": 3}, {"groups": QUERY}], ids=list)
def test_a_walk_forward_validates_on_its_latest_periods_purged(fits, labels):
    cv = sw.WalkForward(min_train=20, refit_every=10, gap=2 * ("groups" in labels))
    run(booster(**STOP), cv=cv, **labels)
    for fit, (_, test) in zip(fits, cv.split(groups=QUERY), strict=True):
        assert QUERY[fit.held].max() == QUERY[test].min() - 3
        assert QUERY[fit.rows].max() == QUERY[fit.held].min() - 3
        assert len(fit.held) == 10 * round((QUERY[fit.held].max() + 1) / 5)


def test_a_panel_that_trains_on_both_sides_validates_before_its_test(fits):
    is_tested = (QUERY >= 20) & (QUERY < 25)
    cv = [(np.flatnonzero(~is_tested), np.flatnonzero(is_tested))]
    result = run(booster(**STOP), cv=cv, period=QUERY, horizon=2)
    assert set(QUERY[fits[0].held]) == set(range(12, 19))
    assert set(QUERY[fits[0].rows]) == {*range(11), *range(26, 40)}
    assert "purged at horizon 2" in result.setup["early stopping"]


def test_too_few_periods_to_hold_back_is_an_error():
    with pytest.raises(ValueError, match="Fold 0 trains on too few periods"):
        run(booster(**STOP), cv=sw.WalkForward(min_train=5), period=QUERY, horizon=3)


@pytest.mark.parametrize("library", KINDS)
def test_validation_rows_pass_through_steps_that_never_saw_them(fits, library, tmp_path):
    steps = [("scale", StandardScaler()), ("end", Pipeline([("last", booster(library, **STOP))]))]
    weights, offsets = 1 + X.b.to_numpy(), X.b.to_numpy() / 2
    run(
        Pipeline(steps, memory=str(tmp_path)),
        cv=[(np.arange(300), np.arange(300, N))],
        sample_weight=weights,
        params={f"end__last__{OFFSETS[library]}": offsets},
    )
    [fit] = fits
    right = StandardScaler().fit(X[:240]).transform(X[240:300])
    np.testing.assert_allclose(fit.table, right, rtol=1e-6)
    np.testing.assert_allclose(fit.weights, weights[240:300], rtol=1e-6)
    np.testing.assert_allclose(fit.offsets, offsets[240:300], rtol=1e-6)


def test_samplers_searches_routing_and_categories(fits):
    run(with_sampler(RandomOverSampler(), booster(task=CLASSIFIER, **STOP)), Y > 1)
    run(make_pipeline(FunctionTransformer(), GridSearchCV(booster(**STOP), {}, cv=2)))
    with sklearn.config_context(enable_metadata_routing=True):
        last = booster("xgboost", **STOP).set_fit_request(sample_weight=True)
        run(make_pipeline(FunctionTransformer(), last), sample_weight=1 + X.b)
    np.testing.assert_allclose(fits[-1].weights, 1 + X.b[fits[-1].held])
    for fit in fits:
        assert len(fit.held) == 40
        assert not set(fit.held) & set(fit.rows)
    shops = X.assign(shop=np.resize(list("pqr"), N))
    run(booster("catboost", cat_features=["shop"], **STOP), table=shops)
    run(booster("catboost", **STOP), table=shops, params={"cat_features": ["shop"]})


WRAPPERS = {
    "target": TransformedTargetRegressor,
    "calibrated": CalibratedClassifierCV,
    "vote": lambda model: VotingRegressor([("ridge", Ridge()), ("booster", model)]),
    "search": lambda model: GridSearchCV(make_pipeline(StandardScaler(), model), {}),
    "candidate": lambda model: GridSearchCV(Pipeline([("last", Ridge())]), {"last": [model]}),
    "also a step": lambda model: make_pipeline(SelectFromModel(model), model),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("library", KINDS)
def test_a_booster_out_of_reach_is_refused_before_any_fit(fits, library, wrapper):
    model = booster(library, CLASSIFIER if wrapper == "calibrated" else REGRESSOR, **STOP)
    with pytest.raises(ValueError, match=f"^{type(model).__name__} stops early, but cannot"):
        run(WRAPPERS[wrapper](model), GRADES)
    assert not fits


def test_a_search_may_be_what_asks_catboost_to_stop(fits):
    run(GridSearchCV(booster("catboost"), [{"od_wait": [2]}], cv=2))
    assert {len(fit.held) for fit in fits} == {40}


class SelfStopping(RegressorMixin, BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X[20:], y[20:], eval_set=[(X[:20], y[:20])])
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_a_wrapped_booster_that_gets_rows_in_another_way_is_left_alone(fits):
    model = booster("catboost", **STOP)
    run(SelfStopping(model))
    run(TransformedTargetRegressor(model), params={"eval_set": [(X[:9] + 0.1, -Y[:9])]})
    run(make_pipeline(sw.SelectByShuffling(model, cv=2, n_repeats=1), Ridge()))
    assert all(fit.given["eval_set"] for fit in fits)


def test_a_ranker_whose_rows_must_not_move_cannot_stop_early():
    with pytest.raises(ValueError, match="queries that params gives by position"):
        run(booster("catboost", RANKER, **STOP), GRADES, params={"pairs": [(0, 1)]})


def test_refits_and_the_selector_stop_on_the_same_rows(fits):
    run(booster(**STOP), method="refit")
    assert [set(fit.held) for fit in fits] == [set(fits[0].held)] * 3 + [set(fits[3].held)] * 3
    selector = sw.SelectByShuffling(booster(**STOP), cv=2, n_repeats=1, random_state=0).fit(X, Y)
    assert set(fits[6].held) == set(fits[0].held)
    assert pickle.loads(pickle.dumps(selector)).get_feature_names_out() == ["a"]


def assert_are_whole_queries(rows, codes, is_sizes):
    codes = np.repeat(np.arange(len(codes)), codes) if is_sizes else np.asarray(codes)
    assert len(set(zip(codes, QUERY[rows], strict=True))) == len(set(codes)) == len(rows) / 10
    assert (codes[1:] != codes[:-1]).sum() == len(set(codes)) - 1


@pytest.mark.parametrize("label", ["groups", "period"])
@pytest.mark.parametrize("stop", [{}, STOP], ids=["whole", "stopped"])
@pytest.mark.parametrize("library", KINDS)
def test_a_ranker_gets_whole_queries_from_rows_in_any_order(fits, library, stop, label):
    labels = {"groups": QUERY.astype(str)} if label == "groups" else {label: QUERY, "horizon": 1}
    model = make_pipeline(FunctionTransformer(), booster(library, RANKER, **stop))
    result = run(model, GRADES, scoring=ORDER, **labels)
    assert result.baseline_score > 0.6
    argument = {"lightgbm": "group", "xgboost": "qid", "catboost": "group_id"}[library]
    for fit in fits:
        assert_are_whole_queries(fit.rows, fit.given[argument], library == "lightgbm")
        if stop:
            assert_are_whole_queries(fit.held, fit.queries, library == "lightgbm")


@pytest.mark.parametrize("library", KINDS)
def test_a_ranker_gets_weights_as_its_library_takes_them(fits, library):
    weights = 1 + X.b.to_numpy()
    means = pd.Series(weights).groupby(QUERY).transform("mean").to_numpy()
    model = booster(library, RANKER, **STOP)
    result = run(model, GRADES, groups=QUERY, sample_weight=weights, scoring="r2")
    fit = fits[0]
    right = {"lightgbm": weights[fit.rows], "xgboost": means[fit.rows][::10]}
    given = fit.given["group_weight" if library == "catboost" else "sample_weight"]
    np.testing.assert_allclose(given, right.get(library, means[fit.rows]))
    assert any("whole queries" in note for note in result.notes) == (library != "lightgbm")


def test_the_default_folds_keep_the_queries_of_a_rankers_own_column_whole():
    model, table = booster("xgboost", RANKER), X.assign(qid=QUERY)
    scores = []
    for train, test in GroupKFold(2).split(X, Y, QUERY):
        train, test = (rows[np.argsort(QUERY[rows], kind="stable")] for rows in (train, test))
        predictions = model.fit(table.iloc[train], GRADES[train]).predict(table.iloc[test])
        scores.append(ndcg_score(GRADES[test].reshape(-1, 10), predictions.reshape(-1, 10)))
    result = run(model, GRADES, table, scoring="ndcg")
    np.testing.assert_allclose(result.baseline_by_split, scores)


@pytest.mark.parametrize(
    ("library", "argument"),
    [("xgboost", "qid"), ("xgboost", "group"), ("lightgbm", "group"), ("catboost", "group_id")],
)
def test_queries_in_params_are_the_groups(library, argument):
    sizes = [7, 13] * 20
    query = np.repeat(np.arange(40), sizes)
    model = Pipeline([("last", booster(library, RANKER, **STOP))])
    params = {f"last__{argument}": sizes if argument == "group" else query}
    ours, right = run(model, GRADES, params=params, cv=3), run(model, GRADES, groups=query, cv=3)
    pd.testing.assert_frame_equal(ours.to_frame(), right.to_frame())
    with pytest.raises(ValueError, match="on both sides of fold"):
        run(model, GRADES, params=params, cv=KFold(3))


@pytest.mark.parametrize("threshold", [None, "smallest"])
def test_the_selector_passes_a_rankers_own_column_through(threshold):
    model = booster("xgboost", RANKER)
    selector = sw.SelectByShuffling(model, cv=2, threshold=threshold, n_repeats=1, random_state=0)
    right = clone(selector).fit(X, GRADES, groups=QUERY)
    selector.fit(X.assign(qid=QUERY), GRADES)
    assert selector.performance_drifts_ == pytest.approx(right.performance_drifts_)
    assert selector.get_feature_names_out() == ["a", "qid"]


def test_a_ranker_may_name_its_queries_in_its_own_way():
    folds = list(GroupKFold(2).split(X, Y, QUERY))

    def score(library, table=X, **options):
        model = booster(library, RANKER, **STOP)
        return run(model, GRADES, table, cv=folds, scoring="r2", **options).baseline_score

    right = score("xgboost", groups=QUERY)
    assert score("xgboost", X.assign(qid=QUERY)) == pytest.approx(right)
    assert score("xgboost", params={"qid": QUERY}) == pytest.approx(right)
    assert np.isfinite(score("catboost", params={"group_id": QUERY}))
    options = {"cv": [(np.arange(200), np.arange(200, N))], "scoring": "r2"}
    sizes = run(booster(task=RANKER), GRADES, params={"group": [10] * 20}, **options)
    groups = run(booster(task=RANKER), GRADES, groups=np.arange(N) // 10, **options)
    assert sizes.baseline_score == pytest.approx(groups.baseline_score)


@pytest.mark.parametrize("library", KINDS)
def test_a_ranker_without_queries_is_an_error(library):
    with pytest.raises(ValueError, match=r"Pass groups.* or period"):
        run(booster(library, RANKER), GRADES, scoring="r2")
    with pytest.raises(ValueError, match="would break up the queries"):
        run(GridSearchCV(booster(library, RANKER), {}), GRADES, groups=QUERY, scoring="r2")


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_ranker_that_needs_grades_says_how_to_make_them(library):
    model, options = booster(library, RANKER), {"period": QUERY, "horizon": 1}
    with pytest.raises(ValueError, match="whole numbers from 0 to 3") as caught:
        run(model, **options)
    advice = str(caught.value).partition("as in ")[2].removesuffix(".")
    grades = eval(advice, {"np": np, "y": pd.Series(Y), "query": QUERY})
    assert run(model, grades, **options).baseline_score > 0.6
