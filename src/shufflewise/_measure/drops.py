"""Score an engine's shuffles against the baseline, tile by tile."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._engines.base import Engine
from shufflewise._measure.job import Job
from shufflewise._measure.scoring import naming
from shufflewise._measure.tallies.base import Drops, Tally
from shufflewise._measure.tallies.kinds import LossTally
from shufflewise._measure.tiles import GROUPS_AT_ONCE, Tile, joined, lay_tiles
from shufflewise._metrics.foreign import Foreign
from shufflewise._metrics.losses import SquaredError
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.heap import keep_large_blocks
from shufflewise._utils.threads import in_turn, on_threads, on_workers

WORTH_COMPILING = 4 * 10**7


def sampled_drops(job: Job, groups: Sequence[Columns], donors: Array | Donors) -> list[Drops]:
    batches = []
    for some in cut(len(groups), GROUPS_AT_ONCE):
        added = add_up(job.part((some.stop - some.start) / len(groups)), groups[some], donors)
        drops = []
        for (name, tally), sums in zip(job.tallies.items(), added, strict=True):
            with naming(name):
                drops.append(tally.finish(*sums))
        batches.append(drops)
    return joined(batches)


def add_up(
    job: Job, groups: Sequence[Columns], donors: Array | Donors
) -> list[tuple[Array, Array]]:
    """Return the totals of each tally's parts."""
    tallies, n_repeats = job.tallies, len(donors)
    keep_large_blocks()
    score_tile = _scorer(job.engine, tallies, len(groups) * n_repeats * job.sample.table.n_rows)
    totals = [np.zeros((len(tally.splits), len(groups), n_repeats)) for tally in tallies.values()]
    sums: list[Any] = [None] * len(tallies)
    n_done, is_fused = 0, score_tile is not _score_tile
    for run in donors.runs() if isinstance(donors, Donors) else [donors]:
        tiles = lay_tiles(job, len(groups), len(run), len(job.sample.table.names), is_fused)
        with closing(_score_tiles(job, score_tile, tiles, groups, run)) as results:
            for tile, parts in zip(tiles, results, strict=True):  # In order, on any thread count.
                for t, (splits, total, more) in enumerate(parts):
                    totals[t][..., n_done:][splits, tile.groups, tile.repeats] += total
                    if sums[t] is None:
                        sums[t] = np.zeros((len(groups), *np.shape(more)[1:]))
                    sums[t][tile.groups] += more
                job.advance(len(run) / n_repeats / len(tiles))
        n_done += len(run)
    return list(zip(totals, sums, strict=True))


def _score_tiles(
    job: Job,
    score_tile: Callable[..., Any],
    tiles: list[Tile],
    groups: Sequence[Columns],
    donors: Array,
) -> Generator[Any, None, None]:
    engine, tallies = job.engine, job.tallies
    tasks = (
        (engine, tallies, tuple(groups[tile.groups]), donors[tile.repeats, tile.rows], tile.rows)
        for tile in tiles
    )
    is_ours = not any(isinstance(tally.metric, Foreign) for tally in tallies.values())
    if engine.traits.calls_model:
        # A library's models release the GIL and can share memory. Other code gets processes.
        prefer = "threads" if is_ours and engine.traits.is_row_wise else None
        return on_workers(score_tile, tasks, job.n_jobs, prefer)
    return (on_threads if is_ours else in_turn)(score_tile, tasks)


def _scorer(engine: Engine, tallies: dict[str, Tally], n_values: int) -> Callable[..., Any]:
    is_quadratic = all(
        isinstance(each, LossTally) and isinstance(each.metric, SquaredError)
        for each in tallies.values()
    )
    if engine.traits.is_additive and is_quadratic and n_values >= WORTH_COMPILING:
        from shufflewise._measure.quadratic import score_tile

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
