"""Threads, start-up, memory, growth and clusters."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster
from made_up import make_rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import Row, cores, once, versus, warm
from workloads import HEADLINE, encoding, in_pandas, light, with_text

import shufflewise as sw
from shufflewise._measure import sampled
from shufflewise._measure.distributed import partition

FIRST_CALL = """
import time, shufflewise as sw, workloads
model, X, y = workloads.HEADLINE.fitted()
start = time.perf_counter()
sw.permutation_importance(model, X, y)
print(time.perf_counter() - start)
"""
WORKER_BYTES, PARTITION_ROWS = 1_500_000_000, 50_000
SECONDS_TO_CTRL_C = 5


def threads():
    """Two threads against one"""
    model, X, y = HEADLINE.fitted()
    for n_repeats, target in ((5, None), (30, 1.7)):
        with cores(2):
            (one, a), (two, b) = (
                warm(
                    lambda n=n, r=n_repeats: sw.permutation_importance(
                        model, X, y, n_repeats=r, n_jobs=n, random_state=0
                    ),
                    15,
                )
                for n in (1, 2)
            )
        assert_array_equal(a.importances, b.importances)
        yield Row(f"LightGBM, {n_repeats} repeats", versus(two, one), one / two, at_least=target)


def start_up():
    """Starting up"""
    with TemporaryDirectory() as cache:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "cwd": Path(__file__).parent}
        for job, most in (
            ("LightGBM on a fresh install", 15),
            ("The same in a later process", 1),
        ):
            yield Row(
                job,
                "",
                float(subprocess.check_output([sys.executable, "-c", FIRST_CALL], **options)),
                " s",
                at_most=most,
            )
    command = [sys.executable, "-m", "shufflewise"]
    yield Row(
        "`shufflewise --help`",
        "",
        warm(lambda: subprocess.check_output([*command, "--help"]))[0],
        " s",
        at_most=0.3,
    )
    yield Row(
        "`shufflewise demo`",
        "",
        warm(lambda: subprocess.run([*command, "demo"], capture_output=True, check=True))[0],
        " s",
    )


def extra_memory(model, container):
    X, y = make_rows(1_000_000, 100)
    size, X = (
        X.nbytes,
        {"NumPy": lambda X: X, "pandas": in_pandas, "polars": pl.DataFrame}[container](X),
    )
    sw.permutation_importance(model.fit(X[:10_000], y[:10_000]), X[:100_000], y[:100_000])
    return bytes_added(lambda: sw.permutation_importance(model, X, y)), size


def bytes_added(work):
    process, is_done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch():
        while not is_done.wait(0.002):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    work()
    is_done.set()
    return max(seen) - seen[0]


def in_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def memory():
    """Extra memory on 1,000,000 × 100, as a multiple of the table"""
    models = {
        "LightGBM": light(),
        "Extra trees, 20 full trees": ExtraTreesRegressor(20, random_state=0),
        "Ridge": Ridge(),
        "Scaler and ridge": make_pipeline(StandardScaler(), Ridge()),
    }
    for name, container in (
        ("LightGBM", "NumPy"),
        ("LightGBM", "polars"),
        ("Extra trees, 20 full trees", "NumPy"),
        ("Ridge", "pandas"),
        ("Scaler and ridge", "pandas"),
    ):
        extra, size = in_fresh_process(extra_memory, models[name], container)
        yield Row(
            f"{name}, {container}",
            f"{extra / 1e6:.0f} MB against {size / 1e6:.0f} MB",
            extra / size,
            at_most=1,
        )


def wide_table(kind):
    """Return 300 × 50,000 and a target."""
    rng = np.random.default_rng(0)
    if kind == "Sparse":
        X = sparse.random_array((300, 50_000), density=0.01, format="csr", random_state=rng)
    else:
        n_sources = {"Dense": 50_000, "Twins in pairs": 25_000, "All twins of each other": 1}[kind]
        X = np.tile(rng.normal(size=(300, n_sources)), 50_000 // n_sources)
        X += 0.1 * rng.normal(size=X.shape)
    return X, X[:, -5:].sum(axis=1) + rng.normal(size=300)


def selector_cost(kind):
    X, y = wide_table(kind)
    return once(lambda: bytes_added(lambda: sw.SelectByShuffling(Ridge()).fit(X, y)))


def wide():
    """The selector's extra memory, with ridge on 300 × 50,000"""
    for kind in ("Dense", "Sparse", "Twins in pairs", "All twins of each other"):
        seconds, extra = in_fresh_process(selector_cost, kind)
        yield Row(kind, f"In {seconds:.0f} s", extra / 1e6, " MB", at_most=1000)


def long_job(name):
    X, y = make_rows(100_000, 20)
    if name == "The selector's search for twins":
        return partial(sw.SelectByShuffling(Ridge()).fit, *wide_table("Twins in pairs"))
    if name == "Folds on threads":
        return partial(sw.cross_importance, Ridge(), X, y, n_jobs=2, n_repeats=10_000)
    if name == "A deep forest":
        forest = ExtraTreesRegressor(300).fit(X[:3000], y[:3000])
        sw.permutation_importance(forest, X[:100], y[:100], engine="trees")
        return partial(sw.permutation_importance, forest, X[:5000], y[:5000], n_repeats=400)
    if name == "Exact mode":
        options = {"n_repeats": "exact", "scoring": "neg_mean_absolute_error"}
        X = X[:, :4]
        return partial(sw.permutation_importance, Ridge().fit(X, y), X, y, **options)
    X = in_pandas(X)
    model, options = light().fit(X[:10_000], y[:10_000]), {"engine": "plain", "n_repeats": 100}
    if name == "Dask, on threads":
        X, y = dd.from_pandas(X.assign(y=y), 4), "y"
    return partial(sw.permutation_importance, model, X, y, n_jobs=2, **options)


def seconds_to_stop(name):
    """Return how long after a SIGINT the caller hears of it, and the process falls idle."""
    job = long_job(name)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sent = time.perf_counter() + SECONDS_TO_CTRL_C
    threading.Timer(SECONDS_TO_CTRL_C, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        job()
    except KeyboardInterrupt:
        heard = time.perf_counter() - sent
        while True:
            idle, used = time.perf_counter() - sent, time.process_time()
            time.sleep(0.1)
            if time.process_time() - used < 0.005:
                return heard, idle
    raise AssertionError(f"{name} was over before it could be interrupted.")


def interrupts():
    """From Ctrl-C until all work has stopped"""
    for name in (
        "Exact mode",
        "A deep forest",
        "The plain engine on two threads",
        "Folds on threads",
        "The selector's search for twins",
        "Dask, on threads",
    ):
        heard, idle = in_fresh_process(seconds_to_stop, name)
        yield Row(name, f"The caller hears in {heard:.2f} s", idle, " s", at_most=2)


def seconds_with_heap(model, X, y, on_dask, keeps_memory):
    """Time a job in this process, with or without the functions of `_utils/heap.py`."""
    if not keeps_memory:
        sampled.keep_large_blocks = lambda: None
        partition.room_in_heap = nullcontext
    if on_dask:
        X, y = dd.from_pandas(X.assign(y=y), 1), "y"
    with cores(1), dask.config.set(scheduler="synchronous"):
        return warm(lambda: sw.permutation_importance(model, X, y))[0]


def allocator():
    """Time if the allocator is left to itself, as a multiple of ours"""
    X, y = make_rows(40_000, 24)
    X = with_text(X)
    job = partial(in_fresh_process, seconds_with_heap, encoding(Ridge()).fit(X, y), X, y)
    as_in_a_worker = {"MALLOC_TRIM_THRESHOLD_": "65536"}
    for name, settings in {"In memory": {}, "As in a Dask worker": as_in_a_worker}.items():
        with mock.patch.dict(os.environ, settings):
            ours, left = (job(bool(settings), keeps_memory) for keeps_memory in (True, False))
        yield Row(f"{name}, one-hot and ridge on 40,000 × 24", versus(left, ours), left / ours)


def growth():
    """Time for ten times the work, from LightGBM on 100,000 × 100"""

    def seconds(n_rows=100_000, n_columns=100, n_repeats=5):
        X, y = make_rows(n_rows, n_columns)
        model = light().fit(X[:10_000], y[:10_000])
        with cores(1):
            return warm(lambda: sw.permutation_importance(model, X, y, n_repeats=n_repeats), 3)[0]

    usual = seconds()
    for name, more in {
        "Rows": {"n_rows": 10**6},
        "Features": {"n_columns": 1000},
        "Repeats": {"n_repeats": 50},
    }.items():
        taken = seconds(**more)
        yield Row(name, versus(taken, usual), taken / usual, at_most=12)


def cluster():
    """Dask: rows per second per core, as a multiple of the rate in memory"""
    n_partitions = -(-4 * 2 * WORKER_BYTES // (PARTITION_ROWS * 100 * 8))
    X, y = make_rows(1_000_000, 100, seed=n_partitions)
    X = in_pandas(X)
    model = light().fit(X[:10_240], y[:10_240])
    with cores(1):
        seconds, expected = warm(lambda: sw.permutation_importance(model, X, y))
    in_memory = len(y) / seconds
    with TemporaryDirectory() as folder:
        for seed in range(n_partitions):
            X, y = make_rows(PARTITION_ROWS, 100, seed)
            in_pandas(X).assign(y=y).to_parquet(
                Path(folder, f"{seed:03}.parquet"), use_dictionary=False
            )
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": WORKER_BYTES}
        with (
            LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as local,
            Client(local),
        ):
            frame = dd.read_parquet(folder, split_row_groups=False)
            sw.permutation_importance(model, frame.partitions[:2], "y")
            seconds, found = once(lambda: sw.permutation_importance(model, frame, "y"))
    assert_allclose(found.importances_mean, expected.importances_mean, rtol=0.05, atol=1e-3)
    rate = found.n_rows / seconds / 2
    stored = f"{size / 1e9:.1f} GB of Parquet, two workers of {WORKER_BYTES / 1e9:g} GB"
    job = f"LightGBM on {found.n_rows:,} × 100: {stored}, {seconds:.0f} s"
    yield Row(job, f"{rate:,.0f} against {in_memory:,.0f}", rate / in_memory, at_least=0.5)
