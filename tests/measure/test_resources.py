"""Bounded memory, and stopping when the caller leaves."""

import signal
import threading
import tracemalloc
from concurrent.futures import CancelledError

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge

import shufflewise as sw
from shufflewise._engines.fast import FastEngine
from shufflewise._engines.plain import PlainEngine
from shufflewise._utils import threads as _threads

PATIENCE = 20  # Seconds after which a wait counts as a hang.


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)


@pytest.fixture
def ctrl_c():
    """A process that was started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("engine", ["linear", "plain"])
def test_donors_in_runs_give_scikit_learns_numbers(data, engine, monkeypatch, two_cores):
    model, options = Ridge().fit(*data), {"n_repeats": 13, "random_state": 3}

    def measured(**more):
        return sw.permutation_importance(model, *data, engine=engine, **options, **more)

    strata = np.arange(len(data[1])) % 7
    at_once = measured().to_frame(), measured(within=strata).to_frame()
    monkeypatch.setattr("shufflewise._data.donors.DONORS_PER_BATCH", 1)
    monkeypatch.setattr("shufflewise._measure.held_out.FEATURES_AT_ONCE", 3)
    found = measured(n_jobs=1)
    assert_allclose(found.importances, permutation_importance(model, *data, **options).importances)
    assert_array_equal(found.importances, measured(n_jobs=2).importances)
    pd.testing.assert_frame_equal(found.to_frame(), at_once[0])
    pd.testing.assert_frame_equal(measured(within=strata).to_frame(), at_once[1])


def test_the_donors_of_all_repeats_are_never_held_together(monkeypatch):
    monkeypatch.setattr("shufflewise._data.donors.DONORS_PER_BATCH", 10**5)
    X = np.random.default_rng(0).normal(size=(10_000, 1))
    model, options = Ridge().fit(X, X[:, 0]), {"n_repeats": 1500}
    peak = peak_bytes(lambda: sw.permutation_importance(model, X, X[:, 0], **options))
    assert peak < 8 * 1500 * 10_000 / 2


def test_exact_mode_in_batches_changes_nothing(data, monkeypatch):
    model, options = (
        Ridge().fit(*data),
        {"n_repeats": "exact", "scoring": "neg_mean_absolute_error"},
    )
    at_once = sw.permutation_importance(model, *data, **options).to_frame()
    monkeypatch.setattr("shufflewise._measure.held_out.FEATURES_AT_ONCE", 3)
    monkeypatch.setattr("shufflewise._measure.exact.MOST_KINDS_KEPT", 1)
    found = sw.permutation_importance(model, *data, **options).to_frame()
    pd.testing.assert_frame_equal(found, at_once)


def test_a_forest_in_several_kernel_calls_keeps_its_sums(data, monkeypatch):
    monkeypatch.setattr("shufflewise._engines.trees.walks.WALKS_PER_CALL", 1)
    model = RandomForestRegressor(5, random_state=0).fit(*data)
    assert_allclose(
        sw.permutation_importance(model, *data, engine="trees", random_state=0).importances,
        permutation_importance(model, *data, random_state=0).importances,
    )


def test_too_many_drops_are_refused_at_once():
    X = np.random.default_rng(0).normal(size=(40, 3000))
    model = Ridge().fit(X, X[:, 0])
    with pytest.raises(ValueError, match="but is 300,000,000"):
        sw.permutation_importance(model, X, X[:, 0], n_repeats=100_000)
    panel = {"period": np.arange(40) // 10, "n_repeats": 20_000}
    with pytest.raises(ValueError, match="but is 240,000,000"):
        sw.permutation_importance(model, X, X[:, 0], **panel)


def test_a_partition_with_too_many_donors_is_refused():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2)), columns=["a", "y"])
    model = Ridge().fit(table[["a"]], table.y)
    with pytest.raises(ValueError, match="rows of a partition"):
        sw.permutation_importance(model, dd.from_pandas(table, 1), "y", n_repeats=100_000)


def test_a_table_as_wide_as_hashed_text():
    rng = np.random.default_rng(0)
    narrow, used = rng.normal(size=(60, 3)), np.array([0, 70_000, 2**20 - 1])
    X = sparse.csr_array((narrow.ravel(), np.tile(used, 60), 3 * np.arange(61)), (60, 2**20))
    y, model = narrow @ [1, 2, 3], Ridge()
    expected = permutation_importance(model.fit(narrow, y), narrow, y, random_state=0)
    model.coef_ = np.bincount(used, model.coef_)
    model.n_features_in_ = 2**20
    found = sw.permutation_importance(model, X, y, random_state=0)
    assert_allclose(found.importances[used], expected.importances)
    assert np.count_nonzero(found.importances_mean) == 3


def test_the_search_for_twins_holds_no_matrix_of_all_pairs(monkeypatch):
    monkeypatch.setattr("shufflewise._data.linkage.LINKED_AT_ONCE", 500)
    monkeypatch.setattr("shufflewise._data.twins.MOST_SHOWN", 100)
    X = np.tile(np.random.default_rng(0).normal(size=(60, 4000)), 2)
    assert peak_bytes(lambda: sw.cluster_features(X)) < 2 * 8000**2


def test_many_groups_need_no_matrix_of_columns_by_groups():
    X = np.random.default_rng(0).normal(size=(40, 6000))
    model, pairs = Ridge().fit(X, X[:, 0]), {f"g{j}": [j, j + 1] for j in range(0, 6000, 2)}
    found = []

    def measure(**options):
        found.append(sw.permutation_importance(model, X, X[:, 0], random_state=0, **options))

    assert peak_bytes(lambda: measure(feature_groups=pairs)) < 8 * 6000 * 3000 / 2
    measure(features=[], feature_groups={"g2": [2, 3]}, engine="plain")
    assert_allclose(found[0].importances[1], found[1].importances[0])


def test_a_column_in_features_and_in_a_group_is_refused(data):
    model, groups = Ridge().fit(*data), {"pair": ["a", "b"]}
    with pytest.raises(ValueError, match='"b" is named in features and in the group "pair"'):
        sw.permutation_importance(model, *data, features=["b", "c"], feature_groups=groups)
    found = sw.permutation_importance(model, *data, features=["pair", "c"], feature_groups=groups)
    assert found.feature_names == ["pair", "c"]


class Interruption:
    """A worker's endless job, during which the user presses Ctrl-C."""

    def __init__(self):
        self.first, self.has_stopped = threading.Lock(), threading.Event()

    def __call__(self):
        if self.first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        for _ in range(100 * PATIENCE):
            try:
                _threads.stop_if_abandoned()
            except CancelledError:
                self.has_stopped.set()
                raise
            self.has_stopped.wait(0.01)


@pytest.mark.parametrize("job", ["tiles", "exact", "plain", "folds", "dask"])
@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It needs POSIX signals.")
@pytest.mark.usefixtures("two_cores", "ctrl_c")
def test_workers_stop_when_the_caller_is_interrupted(data, job, monkeypatch):
    (X, y), interruption = data, Interruption()
    model, engine = Ridge().fit(X, y), PlainEngine if job == "plain" else FastEngine
    shuffled = engine.shuffled

    def interrupted(*arguments):
        if threading.current_thread() is not threading.main_thread():
            interruption()
        return shuffled(*arguments)

    monkeypatch.setattr(engine, "shuffled", interrupted)
    monkeypatch.setattr("shufflewise._measure.tiles.LARGE_TILE_VALUES", 1000)
    frame = dd.from_pandas(X.assign(y=y), 2)
    calls = {
        "tiles": lambda: sw.permutation_importance(model, X, y),
        "exact": lambda: sw.permutation_importance(model, X, y, n_repeats="exact"),
        "plain": lambda: sw.permutation_importance(model, X, y, engine="plain", n_jobs=2),
        "folds": lambda: sw.cross_importance(model, X, y, n_jobs=2),
        "dask": lambda: sw.permutation_importance(model, frame, "y"),
    }
    with dask.config.set(scheduler="threads", num_workers=2), pytest.raises(KeyboardInterrupt):
        calls[job]()
    assert interruption.has_stopped.wait(PATIENCE)


def test_threads_take_jobs_as_they_need_them(two_cores):
    jobs = iter(zip(range(1000)))
    with _threads.threads(2):
        results = _threads.on_threads(abs, jobs)
        assert next(results) == 0
        results.close()
    assert len(list(jobs)) > 900
