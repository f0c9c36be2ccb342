"""Scorers that take the model and X, on the fast engines."""

from copy import deepcopy

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import CONTAINERS, make_panel

import shufflewise as sw

OPTIONS = {"n_repeats": 3, "random_state": 0}


def error(model, X, y):
    return -np.mean(abs(model.predict(X) - np.asarray(y)))


def after_a_change(model, X, y):
    before = error(model, X, y)
    X[X.columns[0]] *= 2
    return before + error(model, X, y)


def in_another_order(model, X, y):
    return error(model, X, y) + error(model, X[::-1], y)


def by_its_parts(model, X, y):
    return error(model, X, y) * model[-1].coef_[0] + model.score(X, y)


def spoiling_the_answer(model, X, y):
    model.predict(X)[:] = 0
    return error(model, X, y)


def after_a_refit(model, X, y):
    return error(deepcopy(model).fit(X, y), X, y)


def of_a_copy(model, X, y):
    return error(model, X.copy(), y)


@pytest.mark.parametrize(
    ("scorer", "engine"),
    [
        *((each, "linear") for each in (error, after_a_change, in_another_order)),
        *((each, "linear") for each in (by_its_parts, spoiling_the_answer)),
        *((each, "plain") for each in (after_a_refit, of_a_copy)),
    ],
)
def test_any_scorer_gets_the_models_own_answers(data, scorer, engine):
    X, y = data
    model = make_pipeline(StandardScaler(), Ridge(50)).fit(X[:100], y[:100])
    ours, plain = (
        sw.permutation_importance(model, X, y, scoring=scorer, engine=wanted, **OPTIONS)
        for wanted in ("auto", "plain")
    )
    assert ours.engine == engine
    assert_allclose(ours.importances, plain.importances, atol=1e-10)
    assert "predict" not in vars(model)


@pytest.mark.parametrize("container", ["numpy", "pandas", "polars", "pyarrow", "csr"])
def test_the_model_is_not_asked_again_for_each_shuffle(data, container, monkeypatch):
    X, y = CONTAINERS[container](data[0]), data[1] > 0
    model = LogisticRegression().fit(X, y)

    def profit(model, X, y):
        return {"odds": model.predict_proba(X)[y, 1].mean(), "hits": np.mean(model.predict(X) == y)}

    plain = sw.permutation_importance(
        model, X, y, scoring=profit, engine="plain", n_repeats=20, random_state=0
    )
    calls, honest = [], LogisticRegression.predict
    monkeypatch.setattr(LogisticRegression, "predict", lambda *a: calls.append(1) or honest(*a))
    fast = sw.permutation_importance(model, X, y, scoring=profit, n_repeats=20, random_state=0)
    assert 0 < len(calls) < 10
    for name in plain:
        assert_allclose(fast[name].importances, plain[name].importances, atol=1e-12)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_trees_beside_a_built_in_score_as_in_sklearn(data, n_jobs):
    X, y = data
    model = lgb.LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1).fit(X, y)
    options = {
        "scoring": {"own": lambda model, X, y: -abs(model.predict(X) - y).mean(), "r2": "r2"},
        **OPTIONS,
    }
    ours = sw.permutation_importance(model, X, y, engine="trees", n_jobs=n_jobs, **options)
    for name, theirs in inspection.permutation_importance(model, X, y, **options).items():
        assert_allclose(ours[name].importances, theirs.importances, atol=1e-10)


def test_intervals_periods_and_offsets_match_the_plain_engine(data):
    X, y = data
    panel, returns = make_panel(15, 12)
    boosting = lgb.LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1)
    calls = [
        ("linear", (Ridge(), X, y), {"intervals": True}),
        ("linear", (Ridge(), panel, returns), {"period": "month", "asset": "ticker"}),
        ("trees", (boosting, X, y), {"params": {"init_score": y.to_numpy() / 2}}),
    ]
    for engine, arguments, options in calls:
        fast, plain = (
            sw.cross_importance(*arguments, scoring=error, cv=2, engine=e, **options, **OPTIONS)
            for e in (engine, "plain")
        )
        columns = ["importance", "std_error"]
        assert_allclose(fast.to_frame()[columns], plain.to_frame()[columns], atol=1e-10)


def test_a_score_from_a_dict_cannot_take_the_place_of_another(data):
    scoring = {"own": lambda model, X, y: {"r2": 2 * model.score(X, y)}, "r2": "r2"}
    with pytest.raises(ValueError, match='more than one score named "r2"'):
        sw.permutation_importance(Ridge().fit(*data), *data, scoring=scoring)
