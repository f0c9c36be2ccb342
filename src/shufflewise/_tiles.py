"""Work in tiles, so that rows × features × repeats is never held at once, and who runs them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

import joblib

from shufflewise._common import cut

T = TypeVar("T")

TILE_VALUES = 2**18  # Predictions in a tile that is to stay in the processor's cache.
LARGE_TILE_VALUES = 2**21
ROW_STEP = 512


@dataclass(frozen=True)
class Tile:
    groups: slice
    repeats: slice
    rows: slice


def lay_tiles(
    n_groups: int, n_repeats: int, n_rows: int, width: int, *, cut_rows: bool, one_group: bool
) -> list[Tile]:
    """Cover a job whose predictions have `width` numbers each. Threads play no part in this."""
    rows = n_rows
    if cut_rows:
        steps = TILE_VALUES // (n_groups * n_repeats * width * ROW_STEP)
        rows = min(n_rows, ROW_STEP * max(1, steps))
    vectors = max(1, LARGE_TILE_VALUES // (rows * width))
    groups = 1 if one_group else max(1, vectors // n_repeats)
    spans = (cut(n_groups, groups), cut(n_repeats, vectors), cut(n_rows, rows))
    return [Tile(*each) for each in product(*spans)]


def count_threads(n_jobs: int | None) -> int:
    cores = int(joblib.cpu_count())
    if (limit := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdigit():
        cores = min(cores, int(limit))
    return max(1, cores + 1 + n_jobs if n_jobs and n_jobs < 0 else min(cores, n_jobs or cores))


def on_threads(work: Callable[..., T], jobs: Iterable[Any], n_threads: int) -> Iterator[T]:
    if n_threads <= 1:
        yield from (work(*job) for job in jobs)
        return
    # Not joblib: it polls for results every 10 ms, which is long beside a whole job here.
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield from pool.map(lambda job: work(*job), jobs)
    finally:
        pool.shutdown(cancel_futures=True)
