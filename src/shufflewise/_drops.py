"""Score an engine's shuffles against the baseline, tile by tile."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from shufflewise._common import Array, Columns
from shufflewise._engines.base import Engine
from shufflewise._heap import keep_large_blocks
from shufflewise._job import Job
from shufflewise._metrics.losses import SquaredError
from shufflewise._metrics.scorers import Foreign
from shufflewise._scoring import naming
from shufflewise._tallies.base import Drops, Tally
from shufflewise._tallies.kinds import LossTally
from shufflewise._threads import on_threads
from shufflewise._tiles import lay_tiles

WORTH_COMPILING = 4 * 10**7


def sampled_drops(job: Job, groups: Sequence[Columns], donors: Array) -> list[Drops]:
    drops = []
    for (name, tally), sums in zip(job.tallies.items(), add_up(job, groups, donors), strict=True):
        with naming(name):
            drops.append(tally.finish(*sums))
    return drops


def add_up(job: Job, groups: Sequence[Columns], donors: Array) -> list[tuple[Array, Array]]:
    """Return the totals of each tally's parts."""
    engine, tallies = job.engine, job.tallies
    keep_large_blocks()
    score_tile = _scorer(engine, tallies, len(groups) * donors.size)
    tiles = lay_tiles(job, len(groups), len(donors), is_fused=score_tile is not _score_tile)
    tasks = (
        (engine, tallies, tuple(groups[tile.groups]), donors[tile.repeats, tile.rows], tile.rows)
        for tile in tiles
    )
    is_ours = not any(isinstance(tally.metric, Foreign) for tally in tallies.values())
    if engine.name == "plain":
        # A library's models release the GIL and can share memory. Other code gets processes.
        prefer = "threads" if is_ours and engine.is_row_wise else None
        workers = Parallel(job.n_jobs, return_as="generator", prefer=prefer)
        results = workers(delayed(_score_tile)(*task) for task in tasks)
    else:
        results = on_threads(score_tile, tasks) if is_ours else starmap(score_tile, tasks)

    totals = [np.zeros((len(tally.splits), len(groups), len(donors))) for tally in tallies.values()]
    sums: list[Any] = [None] * len(tallies)
    for tile, parts in zip(tiles, results, strict=True):  # In order, whatever the thread count.
        for t, (splits, total, more) in enumerate(parts):
            totals[t][splits, tile.groups, tile.repeats] += total
            if sums[t] is None:
                sums[t] = np.zeros((len(groups), *np.shape(more)[1:]))
            sums[t][tile.groups] += more
        job.advance(1 / len(tiles))
    return list(zip(totals, sums, strict=True))


def _scorer(engine: Engine, tallies: dict[str, Tally], n_values: int) -> Callable[..., Any]:
    is_quadratic = all(
        isinstance(each, LossTally) and isinstance(each.metric, SquaredError)
        for each in tallies.values()
    )
    if engine.is_additive and is_quadratic and n_values >= WORTH_COMPILING:
        from shufflewise._quadratic import score_tile

        return score_tile
    return _score_tile


def _score_tile(
    engine: Engine,
    tallies: dict[str, Tally],
    groups: tuple[Columns, ...],
    donors: Array,
    rows: slice,
) -> list[tuple[slice, Array, Array | float]]:
    predictions = engine.shuffled(groups, donors, np.arange(rows.start, rows.stop))
    parts = []
    for name, tally in tallies.items():
        with naming(name):
            part = tally.part(predictions[tally.metric.response], donors, rows)
        parts.append((tally.splits_in(rows), *part))
    return parts
