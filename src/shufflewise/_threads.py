"""Threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import joblib

T = TypeVar("T")


def count_threads(n_jobs: int | None) -> int:
    cores = int(joblib.cpu_count())
    if (limit := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdigit():
        cores = min(cores, int(limit))
    return max(1, cores + 1 + n_jobs if n_jobs and n_jobs < 0 else min(cores, n_jobs or cores))


def on_threads(work: Callable[..., T], jobs: Iterable[Any], n_threads: int) -> Iterator[T]:
    """Yield `work(*job)` for each job, in order."""
    jobs = list(jobs)
    if min(n_threads, len(jobs)) <= 1:
        yield from (work(*job) for job in jobs)
        return
    # Not joblib: it polls for results every 10 ms, which is long beside a whole job here.
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(lambda job: work(*job), jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def for_each(work: Callable[[slice], object], pieces: Iterable[slice], n_threads: int) -> None:
    for _ in on_threads(work, ((piece,) for piece in pieces), n_threads):
        pass
