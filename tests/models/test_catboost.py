"""CatBoost with categories, and with any way of growing trees, against its own predictions."""

import json

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoost, CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from support import importances, run_json, run_python

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines import trees
from shufflewise._engines.trees import lookups
from shufflewise._models import read_model
from shufflewise._models.catboost.export import exported, hashes_of
from shufflewise._models.columns import Route
from shufflewise._models.pipelines import Unwrapped

QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
LEVELS = ["flag", "shop", "code", "town"]
N_TRAINED = 600
CTRS = ["Borders:TargetBorderCount=3", "Buckets:TargetBorderCount=2", "Counter"]
CTRS += ["BinarizedTargetMeanValue:TargetBorderCount=4"]


def make_table(seed=0, n_rows=300):
    """Return rows to train on, and others that also have new levels and gaps in a new column."""
    rng = np.random.default_rng(seed)
    n = N_TRAINED + n_rows
    flag, shop, code = rng.integers(2, size=n), rng.integers(5, size=n), rng.integers(9, size=n)
    town = rng.zipf(1.5, n).clip(max=60)
    a, b, c = rng.normal(size=(3, n))
    y = rng.normal(size=(5, 9))[shop, code] + rng.normal(size=(2, 5))[flag, shop] * 2
    y += rng.normal(size=61)[town] + (a > 0) * rng.normal(size=9)[code] * 2 + b + flag
    is_held_out = np.arange(n) >= N_TRAINED

    def sometimes():
        return is_held_out & (rng.random(n) < 0.05)

    X = pd.DataFrame(
        {
            "a": np.where(rng.random(n) < 0.1, np.nan, a),
            "flag": np.where(sometimes(), "new", np.array(["no", "yes"])[flag]),
            "shop": pd.Categorical(np.array(["", "é", "B", "b", "x" * 70])[shop]),
            "b": np.where(sometimes(), np.nan, b),
            "code": np.where(sometimes(), 10**12, code - 3),
            "town": [f"town {each}" for each in np.where(sometimes(), -town, town)],
            "c": c,
        }
    )
    return X[:N_TRAINED], y[:N_TRAINED], X[N_TRAINED:], y[N_TRAINED:]


def regressor(**options):
    """With so few trees, CatBoost combines no columns unless it is told to."""
    defaults = {"iterations": 25, "depth": 4, "cat_features": LEVELS, "model_size_reg": 0}
    return CatBoostRegressor(**QUIET | defaults | options, max_ctr_complexity=4)


def both_kernels(model, X, monkeypatch):
    monkeypatch.setattr(trees, "FEW_WALKS", 0)
    builder = trees.LookupBuilder(
        read_model(model), Route(model, as_table(X), Unwrapped((), model))
    )
    return builder, list(builder.candidates())


def raw(model, X):
    return model.predict(X, prediction_type="RawFormulaVal").reshape(len(X), -1)


def assert_as_plain(model, X, y, **options):
    fast, plain = (
        sw.permutation_importance(model, X, y, engine=engine, random_state=0, **options)
        for engine in ("trees", "plain")
    )
    assert abs(plain.importances).max() > 0
    assert_allclose(fast.importances, plain.importances, atol=1e-10)


@pytest.fixture(scope="module")
def fitted():
    X, y, *held_out = make_table()
    return regressor(iterations=60).fit(X, y), *held_out


def test_the_fixture_has_every_kind_of_combination(fitted):
    ctrs = exported(fitted[0])["features_info"]["ctrs"]
    kinds = {tuple(each["combination_element"] for each in ctr["elements"][:2]) for ctr in ctrs}
    assert {pair[1] for pair in kinds if len(pair) == 2} == {
        *("cat_feature_value", "float_feature", "cat_feature_exact_value")
    }


@settings(max_examples=settings().max_examples // 2)
@given(
    seed=st.integers(0, 1000),
    n_classes=st.sampled_from([0, 2, 3]),
    ctr=st.sampled_from([None, *CTRS]),
    options=st.fixed_dictionaries(
        {
            "grow_policy": st.sampled_from(["SymmetricTree", "Depthwise", "Lossguide"]),
            "one_hot_max_size": st.sampled_from([0, 2, 5, 255]),
            "nan_mode": st.sampled_from(["Min", "Max"]),
            "ctr_leaf_count_limit": st.sampled_from([None, 6]),
        }
    ),
    order=st.permutations(range(7)),
)
def test_any_shuffle_gives_the_models_own_sums(seed, n_classes, ctr, options, order):
    X, y, held_out, _ = make_table(seed, 120)
    model = regressor(iterations=12, random_seed=seed, **options)
    if n_classes:
        model = CatBoostClassifier(**model.get_params() | {"loss_function": None})
        y = pd.qcut(y, n_classes, labels=False)
    if ctr:
        ctr = ctr.partition(":")[0] if n_classes else ctr
        model.set_params(simple_ctr=[ctr], combinations_ctr=[ctr])
    model.fit(X, y)
    rng = np.random.default_rng(seed)
    features = (tuple(order[:2]), *((j,) for j in order[2:]), ())
    rows, donors = rng.integers(120, size=70), rng.integers(120, size=(2, 70))
    table = as_table(held_out)
    shuffled = [table.shuffled(feature, each, rows) for feature in features for each in donors]
    theirs = raw(model, pd.concat(shuffled)).reshape(len(features), 2, 70, -1)
    with pytest.MonkeyPatch.context() as monkeypatch:
        builder, candidates = both_kernels(model, held_out, monkeypatch)
    assert len(candidates) == 2
    for sums in candidates:
        assert_allclose(sums.baseline, raw(model, held_out), atol=1e-11)
        assert_allclose(sums.shuffled(features, donors, rows), theirs, atol=1e-11)
        matrix = builder.encode(as_table(shuffled[0]))
        assert_allclose(sums.given(matrix, rows), theirs[0, 0], atol=1e-11)


def test_given_rows_may_have_levels_and_gaps_that_the_table_lacks(fitted, monkeypatch):
    model, X, _ = fitted
    X = X.dropna().query("town != 'town 1'")
    rows = np.arange(len(X))
    changed = X.assign(town="town 1", a=X.a.mask(X.c > 0), b=np.inf)
    builder, candidates = both_kernels(model, X, monkeypatch)
    for sums in cloudpickle.loads(cloudpickle.dumps(candidates)):
        assert_array_equal(sums.given(builder.encode(as_table(X)), rows), sums.baseline)
        found = sums.given(builder.encode(as_table(changed)), rows)
        assert_allclose(found, raw(model, changed), atol=1e-11)


def test_the_importances_are_scikit_learns(fitted):
    model, X, y = fitted
    ours = sw.permutation_importance(model, X, y, engine="trees", n_repeats=2, random_state=0)
    theirs = inspection.permutation_importance(model, X, y, n_repeats=2, random_state=0)
    assert_allclose(ours.importances, theirs.importances, atol=1e-10)


def test_columns_in_another_order_and_a_further_one(fitted):
    model, X, y = fitted
    assert_as_plain(model, X[X.columns[::-1]].assign(further=X.c), y)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.to_numpy(object),
        lambda X: X.astype(dict.fromkeys(LEVELS, "category")),
        lambda X: X.astype({"code": "Int64", "town": object}).assign(flag=X.flag == "yes"),
        lambda X: pl.DataFrame({name: X[name].tolist() for name in X}),
    ],
    ids=["objects", "categorical", "nullable and boolean", "polars"],
)
def test_any_container(convert):
    X, y, held_out, target = make_table()
    model = regressor(cat_features=[1, 2, 4, 5]).fit(convert(X), y)
    assert_as_plain(model, convert(held_out), target, n_repeats=2)


def test_exact_mode_is_the_mean_over_every_donor(fitted):
    model, X, y = fitted[0], fitted[1][:60], fitted[2][:60]
    options = {"n_repeats": "exact", "scoring": "neg_mean_squared_error", "engine": "trees"}
    found = sw.permutation_importance(model, X, y, **options).importances_mean
    rows, donors = np.divmod(np.arange(60 * 60), 60)
    for j, ours in enumerate(found):
        errors = model.predict(as_table(X).shuffled((j,), donors, rows)) - y[rows]
        assert ours == pytest.approx((errors**2).mean() - ((model.predict(X) - y) ** 2).mean())


def test_work_in_small_pieces_gives_the_same(fitted, monkeypatch):
    for name, value in {"MOST_COPIED": 0, "VALUES_AT_ONCE": 500, "FEWEST_ROWS": 128}.items():
        monkeypatch.setattr(lookups, name, value)
    monkeypatch.setattr(trees, "FEW_WALKS", 0)
    assert_as_plain(*fitted)


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_other_policies_on_numbers(policy, scoring):
    X, y, held_out, target = make_table()
    model = CatBoostClassifier(15, grow_policy=policy, **QUIET)
    model.fit(X[["a", "b", "code"]], np.digitize(y, [0, 2]))
    assert_as_plain(
        model, held_out[["a", "b", "code"]], np.digitize(target, [0, 2]), scoring=scoring
    )


def test_a_ranker_and_the_base_class():
    X, y, *held_out = make_table()
    options = QUIET | {"iterations": 15, "cat_features": LEVELS}
    ranker = CatBoostRanker(**options).fit(X, 1.0 * (y > 1), group_id=np.arange(len(y)) // 20)
    for model in ranker, CatBoost(options | {"loss_function": "Poisson"}).fit(X, abs(y)):
        assert_as_plain(model, *held_out, scoring="neg_mean_squared_error", n_repeats=2)


def test_levels_that_share_a_hash_each_get_it():
    levels = [str(number) for number in range(200_000)]
    hashes = hashes_of(levels)
    assert len(set(hashes.values())) < len(hashes) == len(levels)


def test_a_level_that_catboost_refuses_is_not_given_a_meaning(fitted):
    model, X, y = fitted
    with pytest.raises(ValueError, match="a level must be text or a whole number, not nan"):
        sw.permutation_importance(model, X.assign(town=X.town.mask(X.c > 2)), y, engine="trees")


def test_an_unknown_statistic_is_named(fitted, monkeypatch):
    model = json.loads(json.dumps(exported(fitted[0])).replace('"Counter"', '"Novel"'))
    monkeypatch.setattr("shufflewise._models.catboost.exported", lambda _: model)
    with pytest.raises(Exception, match="unknown type Novel"):
        read_model(fitted[0])


@pytest.mark.parametrize("file_format", ["cbm", "json"])
def test_the_command_reads_a_saved_model(tmp_path, file_format):
    X, y, held_out, target = make_table()
    X, held_out = X.drop(columns="shop"), held_out.drop(columns="shop")
    model = regressor(cat_features=["flag", "code", "town"]).fit(X, y)
    model.save_model(path := tmp_path / f"model.{file_format}", file_format)
    held_out.assign(y=target).to_csv(tmp_path / "rows.csv", index=False)
    arguments = [tmp_path / "rows.csv", "--target", "y", "--model", path]
    found = importances(run_json(*arguments, "--engine", "trees", "--seed", 0, "--repeats", 5))
    plain = sw.permutation_importance(model, held_out, target, engine="plain", random_state=0)
    assert_allclose([found[name] for name in X], plain.importances_mean, atol=1e-9)


def test_a_small_job_compiles_nothing():
    code = """
import sys, catboost, pandas, shufflewise
X, y = pandas.DataFrame({"a": list("abcd") * 20, "b": range(80)}), list(range(4)) * 20
model = catboost.CatBoostRegressor(5, cat_features=["a"], verbose=0, allow_writing_files=False)
print(shufflewise.permutation_importance(model.fit(X, y), X, y).engine, "numba" in sys.modules)
"""
    assert run_python(code).split() == ["plain", "False"]
