"""Threads for work that releases the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib

T = TypeVar("T")

allowed = ContextVar("threads", default=1)
"""How many threads the current job may use. Each of them starts from 1, so they do not nest."""


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Allow the work inside every core, within `n_jobs` and OMP_NUM_THREADS."""
    cores = int(joblib.cpu_count())
    if (limit := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdigit():
        cores = min(cores, int(limit))
    wanted = cores + 1 + n_jobs if n_jobs and n_jobs < 0 else n_jobs or cores
    before = allowed.set(max(1, min(cores, wanted)))
    try:
        yield
    finally:
        allowed.reset(before)


def on_threads(work: Callable[..., T], jobs: Iterable[Any]) -> Iterator[T]:
    """Yield `work(*job)` for each job, in order."""
    jobs = list(jobs)
    if min(allowed.get(), len(jobs)) <= 1:
        yield from (work(*job) for job in jobs)
        return
    # Not joblib: it polls for results every 10 ms, which is long beside a whole job here.
    pool = ThreadPoolExecutor(allowed.get())
    try:
        yield from pool.map(lambda job: work(*job), jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def for_each(work: Callable[[slice], object], pieces: Iterable[slice]) -> None:
    for _ in on_threads(work, zip(pieces)):
        pass
