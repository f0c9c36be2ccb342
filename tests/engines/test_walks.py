"""Deep trees under any number of repeats, and in exact mode, against the plain engine."""

import os

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from support import run_python

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines.trees import walk_kernel
from shufflewise._engines.trees.blocks import BlockSums
from shufflewise._engines.trees.walks import WalkSums
from shufflewise._models import read_model

CODED = 3
CLASSES = np.linspace(-1, 3, 7)
DEEP = {"n_estimators": 4, "min_child_samples": 1, "verbose": -1, "n_jobs": 1}
MODELS = {
    "forest": ensemble.RandomForestRegressor(4, random_state=0),
    "classes": ensemble.ExtraTreesClassifier(4, min_samples_leaf=3, random_state=0),
    "categories": lgb.LGBMRegressor(num_leaves=300, min_data_per_group=1, **DEEP),
    "single precision": xgb.XGBRegressor(n_estimators=4, max_depth=12, n_jobs=1),
}


def make_rows(rng, n_rows, gaps):
    X = rng.normal(size=(n_rows, 5))
    X[:, 1], X[:, CODED] = X[:, 1].round(1).clip(0), rng.integers(40, size=n_rows)
    y = X[:, 0] * X[:, 1] + X[:, 2] + X[:, CODED] % 3 + rng.normal(size=n_rows)
    X[:, :2][rng.random((n_rows, 2)) < gaps] = np.nan
    return X, y


def fitted(name, X, y):
    model = clone(MODELS[name])
    options = {"categorical_feature": [CODED]} if name == "categories" else {}
    return model.fit(X, np.digitize(y, CLASSES) if is_classifier(model) else y, **options)


@given(
    st.sampled_from(list(MODELS)),
    st.integers(0, 2**16),
    st.sampled_from([1, 8, 9, 32, 41]),
    st.sampled_from(["gaps", "sparse", "dense"]),
    st.booleans(),
    st.sampled_from([((0,), (2, 1), (CODED,)), ((0,),), ((1,),), ((CODED,),), ((4, 0),)]),
)
def test_any_donors_give_the_models_own_predictions(name, seed, n_repeats, kind, is_one, features):
    rng = np.random.default_rng(seed)
    X, y = make_rows(rng, 500, gaps=0.2 * (kind == "gaps"))
    container = sparse.csr_matrix if kind == "sparse" else np.asarray
    model = fitted(name, container(X[:350]), y[:350])
    trees, rows = read_model(model), rng.integers(500, size=140)
    donors = rng.integers(500, size=(n_repeats, 1 if is_one else len(rows)))
    response = "predict_proba" if is_classifier(model) else "predict"
    theirs = []
    for columns in map(list, features):
        tables = np.repeat(X[None, rows], n_repeats, axis=0)
        tables[..., columns] = X[donors][..., columns]
        theirs.append(getattr(model, response)(container(tables.reshape(-1, 5))))
    for in_order in (False, True):
        sums = WalkSums(trees, trees.encode(as_table(container(X))), in_order)
        ours = trees.head[response](sums.shuffled(features, donors, rows))
        assert_allclose(ours.ravel(), np.ravel(theirs), atol=1000 * np.finfo(ours.dtype).eps)
        if in_order and name in ("forest", "classes") and not is_one:
            assert_array_equal(ours.ravel(), np.ravel(theirs))


@pytest.mark.parametrize("name", [*MODELS, "calibrated"])
def test_exact_mode_walks_each_curve_once(name, monkeypatch):
    monkeypatch.setattr("shufflewise._engines.trees.FEW_TREES", 0)
    monkeypatch.setattr("shufflewise._engines.trees.FEW_WALKS", 0)
    monkeypatch.setattr("shufflewise._engines.trees.block_kernel.MOST_LEAVES", 0)
    X, y = make_rows(np.random.default_rng(0), 1100, gaps=0.1)
    if name == "calibrated":
        model = CalibratedClassifierCV(MODELS["classes"], cv=2).fit(X[:950], y[:950] > 1)
    else:
        model = fitted(name, X[:950], y[:950])
    y = np.digitize(y, [1] if name == "calibrated" else CLASSES) if is_classifier(model) else y
    scoring = "neg_brier_score" if is_classifier(model) else "r2"
    curves, honest = [], walk_kernel.add_steps
    monkeypatch.setattr(walk_kernel, "add_steps", lambda *a: curves.append(1) or honest(*a))
    fast, plain = (
        sw.permutation_importance(
            model, X[950:], y[950:], scoring=scoring, n_repeats="exact", engine=engine
        ).to_frame()[["importance", "std_error"]]
        for engine in ("trees", "plain")
    )
    assert curves
    assert_allclose(fast, plain, atol=1e-6)


@pytest.mark.parametrize("grades", [False, True])
def test_a_forest_of_round_fractions_keeps_its_ties(grades):
    X, y = make_rows(np.random.default_rng(0), 3000, gaps=0)
    y = y.round() if grades else y > 1
    kind = ensemble.RandomForestRegressor if grades else ensemble.RandomForestClassifier
    model = kind(24, min_samples_leaf=2, random_state=0).fit(X[:600], y[:600])
    options = {"scoring": "ic" if grades else "roc_auc", "random_state": 0}
    fast, plain = (
        sw.permutation_importance(model, X[600:], y[600:], engine=engine, **options)
        for engine in ("trees", "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-14)


def test_many_repeats_of_large_trees_go_to_the_walk_kernel_and_change_nothing():
    X, y = make_rows(np.random.default_rng(0), 2000, gaps=0.1)
    model = lgb.LGBMRegressor(num_leaves=200, **DEEP).fit(X, y)
    sums, rows = BlockSums(read_model(model), X), np.arange(300)
    donors = np.random.default_rng(1).integers(2000, size=(30, 300))
    few = sums.shuffled(((0,), (1, 2)), donors[:5], rows)
    assert sums._walks is None
    assert_array_equal(sums.shuffled(((0,), (1, 2)), donors, rows)[:, :5], few)
    assert sums._walks


def test_a_leaf_that_dwarfs_the_others_does_not_blur_their_curves():
    X, y = make_rows(np.random.default_rng(0), 500, gaps=0)
    X[0, 4], y[0] = 99, 1e15
    model = ensemble.RandomForestRegressor(12, random_state=0).fit(X[:400], y[:400])
    X, y = X[400:].clip(max=2), y[400:]
    fast, plain = (
        sw.permutation_importance(model, X, y, n_repeats="exact", engine=engine).importances
        for engine in ("trees", "plain")
    )
    assert_allclose(fast, plain, atol=1e-9)


def test_on_a_processor_without_wide_vectors():
    code = """
import numpy as np, shufflewise as sw
from sklearn.ensemble import RandomForestRegressor
X = np.random.default_rng(0).normal(size=(2000, 3))
for depth in (4, None):
    model = RandomForestRegressor(20, max_depth=depth).fit(X[:700], X[:700].prod(axis=1))
    fast, plain = (
        sw.permutation_importance(model, X, X[:, 0], engine=engine, random_state=0).importances
        for engine in ("trees", "plain")
    )
    np.testing.assert_allclose(fast, plain, atol=1e-12)
"""
    run_python(code, env={**os.environ, "NUMBA_CPU_NAME": "generic"})
