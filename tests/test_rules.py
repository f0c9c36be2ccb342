"""The rules that every entry point keeps, over random models, containers, engines and options."""

import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from support import CONTAINERS, Formula

import shufflewise as sw

MODELS = [
    (LinearRegression(), "linear"),
    (RandomForestRegressor(3, max_features=None, random_state=0), "trees"),
    (GradientBoostingRegressor(n_estimators=12, random_state=0), "trees"),
    (lgb.LGBMRegressor(n_estimators=12, min_child_samples=4, verbose=-1, n_jobs=1), "trees"),
]
SCORES = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error", "explained_variance"]
seeds, models = st.integers(0, 2**31), st.sampled_from(MODELS)
containers = st.sampled_from(["numpy", "fortran", "pandas", "polars", "pyarrow"])


def draw(seed):
    """`level` is the same within each stratum, and `same` everywhere."""
    rng = np.random.default_rng(seed)
    strata = rng.permutation(np.arange(rng.integers(60, 120)) % 12)
    X = pd.DataFrame(rng.normal(size=(len(strata), 3)).round(rng.integers(3)), columns=list("abc"))
    X = X.assign(level=strata / 4, same=0.5)
    return X, (X.a * 2 + X.b * X.c + X.level + rng.normal(size=len(X))).to_numpy(), strata


@st.composite
def options(draw_one, strata):
    optional = {
        "scoring": st.sampled_from([*SCORES, "ic"]),
        "sample_weight": st.just(1 + strata % 3),
        "max_samples": st.just(0.9),
        "within": st.just(strata % 2),
        "groups": st.just(strata),
        "feature_groups": st.just({"ac": [0, 2]}),
    }
    return draw_one(
        st.fixed_dictionaries(
            {"n_repeats": st.integers(1, 3), "random_state": seeds}, optional=optional
        )
    )


@pytest.mark.parametrize("names", [[None, "a"], [False, True]])
def test_columns_with_odd_names_are_features_like_any_other(names):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((60, 2)), columns=pd.Index(names, dtype=object))
    y = X.to_numpy() @ [2, 1] + rng.normal(size=60) / 5
    ours, right = (
        sw.permutation_importance(lambda X: np.asarray(X) @ [2, 1], each, y, random_state=0)
        for each in (X, X.to_numpy())
    )
    assert_allclose(ours.importances, right.importances)


@given(seeds, models, containers, st.sampled_from(SCORES), st.booleans())
def test_same_seed_same_numbers_as_sklearn(seed, model, container, scoring, is_fast):
    X, y, strata = draw(seed)
    shared = {
        "scoring": scoring,
        "n_repeats": 2,
        "random_state": seed,
        "sample_weight": 1 + strata % 3,
    }
    expected = inspection.permutation_importance(clone(model[0]).fit(X, y), X, y, **shared)
    X = CONTAINERS[container](X)
    found = sw.permutation_importance(
        clone(model[0]).fit(X, y), X, y, engine=model[1] if is_fast else "plain", **shared
    )
    assert_allclose(found.importances, expected.importances, atol=1e-9)


@given(seeds, models, containers, st.data())
def test_engine_container_and_threads_change_nothing_and_nothing_is_changed(
    seed, model, container, data
):
    frame, y, strata = draw(seed)
    if model[1] == "linear":  # Its own matrix product may round two equal rows differently.
        frame["b"] += np.linspace(0, 1, len(frame))
    X, chosen = CONTAINERS[container](frame), data.draw(options(strata))
    expected = sw.permutation_importance(
        clone(model[0]).fit(frame, y), frame, y, engine="plain", **chosen
    )
    fitted = clone(model[0]).fit(X, y)
    before = np.array(X), y.copy(), fitted.predict(X), pickle.dumps(fitted.get_params())
    found = sw.permutation_importance(fitted, X, y, engine=model[1], n_jobs=2, **chosen)
    assert_allclose(found.importances, expected.importances, atol=1e-9)
    errors = (each.to_frame().std_error[each.feature_names] for each in (found, expected))
    assert_allclose(*errors, atol=1e-9)
    assert not found.importances[-1].any()
    for old, new in zip(
        before, (np.array(X), y, fitted.predict(X), pickle.dumps(fitted.get_params())), strict=True
    ):
        assert_array_equal(old, new)


@given(seeds, models, containers, st.sampled_from(["within", "period"]))
def test_what_cannot_be_moved_is_unmeasured_and_kept(seed, model, container, cause):
    X, y, strata = draw(seed)
    options = {
        "within": {"within": strata},
        "period": {"period": strata, "horizon": 1},
    }[cause]
    selector = sw.SelectByShuffling(model[0], threshold=9, n_repeats=1, **options).fit(
        CONTAINERS[container](X), y
    )
    assert selector.get_support(indices=True) == [3]
    assert selector.importance_.to_frame().verdict.eq("unmeasured").sum() == 1


class Witness(BaseEstimator):
    """Fails if it is asked about a row, a group or a nearby period that it was trained on."""

    def __init__(self, kept_apart=None, distance=1):
        self.kept_apart, self.distance = kept_apart, distance

    def fit(self, X, y):
        self.seen_, self.kind_ = self.kept_apart[np.asarray(X)[:, 0].astype(int)], type(X)
        return self

    def predict(self, X):
        rows = np.asarray(X)[:, 0].astype(int)
        assert abs(self.kept_apart[rows][:, None] - self.seen_).min() >= self.distance
        assert type(X) is self.kind_
        return rows


@given(
    seeds,
    containers,
    st.sampled_from(["rows", "groups", "period"]),
    st.integers(1, 3),
    st.sampled_from([2, KFold(3)]),
)
def test_nothing_leaks(seed, container, unit, horizon, cv):
    X, y, strata = draw(seed)
    X = CONTAINERS[container](X.assign(a=np.arange(len(X))))
    model, options = {
        "rows": (Witness(np.arange(len(y))), {"cv": KFold(3, shuffle=True)}),
        "groups": (Witness(strata), {"groups": strata}),
        "period": (Witness(strata, horizon), {"period": strata, "horizon": horizon, "cv": cv}),
    }[unit]
    assert (
        sw.cross_importance(model, X, y, scoring="r2", n_repeats=2, **options).importances[0].any()
    )


@given(
    seeds,
    st.sampled_from([sw.permutation_importance, sw.cross_importance]),
    st.sampled_from(["y", "sample_weight", "within", "groups"]),
)
def test_rows_match_by_position_or_not_at_all(seed, function, argument):
    X, y, strata = draw(seed)
    arguments = {"y": y, argument: pd.Series(strata).sample(frac=1, random_state=seed)}
    with pytest.raises(ValueError, match=f"{argument} has the index labels of X in another order"):
        function(LinearRegression().fit(X, y), X, **arguments)


@given(
    seeds,
    st.sampled_from([*SCORES, "ic", "pearson_ic"]),
    st.sampled_from([np.nan, np.inf]),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_score_that_is_not_a_number_never_passes(seed, scoring, bad, is_panel):
    X, y, strata = draw(seed)
    model = Formula(lambda Z: Z.a.where(Z.c == X.c[Z.index], bad))  # Only under a shuffle of c.
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        sw.permutation_importance(model, X, y, scoring=scoring, period=strata if is_panel else None)
