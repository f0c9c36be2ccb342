"""Threads for work that releases the GIL, and stopping them when the caller leaves."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import joblib

JOBS_AHEAD = 8
"""Jobs in hand for each thread: enough to keep it busy, and few results to hold."""

T = TypeVar("T")

allowed = ContextVar("threads", default=1)
"""How many threads the current job may use. Each of them starts from 1, so they do not nest."""


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Allow the work inside every core, within `n_jobs` and OMP_NUM_THREADS.

    As in joblib, an `n_jobs` of -1 means every core, -2 all but one, and so on.
    """
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    is_alone = n_jobs == 1 or limit == "1"
    cores = 1 if is_alone else int(joblib.cpu_count())  # Counting them reads several files.
    if limit.isdigit():
        cores = min(cores, int(limit))
    n_jobs = n_jobs or -1
    before = allowed.set(max(1, cores + 1 + n_jobs if n_jobs < 0 else min(cores, n_jobs)))
    try:
        yield
    finally:
        allowed.reset(before)


class Lock:
    """A lock that can go to a worker process with its owner, where it becomes a new one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[type["Lock"], tuple[()]]:
        return Lock, ()


@dataclass
class _Caller:
    """Whoever waits for some work. Only the main thread hears Ctrl-C, so workers look here."""

    works_for: "_Caller | None"
    has_left: bool = False


_caller: ContextVar[_Caller | None] = ContextVar("caller", default=None)


def stop_if_abandoned() -> None:
    """End a worker's job if nobody waits for it any more. Every long loop calls this."""
    caller = _caller.get()
    while caller:
        if caller.has_left:
            raise CancelledError
        caller = caller.works_for


@contextmanager
def stoppable(work: Callable[..., T]) -> Iterator[Callable[..., T]]:
    """Yield `work` in a form that stops, on whatever thread it runs, once this block is left."""
    caller = _Caller(_caller.get())
    try:
        yield partial(_work_for, caller, work)
    finally:
        caller.has_left = True


def _work_for(caller: _Caller, work: Callable[..., T], *arguments: Any) -> T:
    """Run `work` so that `stop_if_abandoned`, within it, looks to this caller."""
    before = _caller.set(caller)
    try:
        stop_if_abandoned()
        return work(*arguments)
    finally:
        _caller.reset(before)


def in_turn(work: Callable[..., T], jobs: Iterable[Any]) -> Generator[T, None, None]:
    """Yield `work(*job)` for each job, on this thread."""
    for job in jobs:
        stop_if_abandoned()
        yield work(*job)


def on_threads(work: Callable[..., T], jobs: Iterable[Any]) -> Generator[T, None, None]:
    """Yield `work(*job)` for each job, in order. Closing the generator stops the work.

    This does without joblib, which polls for results every 10 ms: long beside a whole job here.
    """
    n_threads = allowed.get()
    jobs = iter(jobs)
    firsts = list(islice(jobs, min(2, n_threads)))
    if len(firsts) < 2:  # One job, or one thread, needs no pool.
        yield from in_turn(work, chain(firsts, jobs))
        return
    with ThreadPoolExecutor(n_threads) as pool, stoppable(work) as task:
        waiting: deque[Future[T]] = deque()
        for job in chain(firsts, jobs):
            waiting.append(pool.submit(task, *job))
            if len(waiting) > JOBS_AHEAD * n_threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def on_workers(
    work: Callable[..., T], jobs: Iterable[Any], n_jobs: int | None, prefer: str | None
) -> Generator[T, None, None]:
    """Yield `work(*job)` for each job, in order, from joblib's workers.

    This is for work that calls a model. Closing the generator does not wait for that call.
    """
    from sklearn.utils.parallel import Parallel, delayed  # The command starts without it.

    with stoppable(work) as task:
        workers = Parallel(n_jobs, return_as="generator", prefer=prefer)
        yield from workers(delayed(task)(*job) for job in jobs)


def for_each(work: Callable[[slice], object], pieces: Iterable[slice]) -> None:
    """Call `work` on each piece, on threads, for what it writes."""
    for _ in on_threads(work, zip(pieces)):
        pass
