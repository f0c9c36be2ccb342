"""Score an engine's shuffles against the baseline, tile by tile."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from shufflewise._common import Array, Columns
from shufflewise._engines.base import Engine
from shufflewise._metrics.scorers import Foreign
from shufflewise._sample import Sample
from shufflewise._scoring import naming
from shufflewise._tallies import Drops, Tally
from shufflewise._tiles import count_threads, lay_tiles, on_threads


def sampled_drops(
    engine: Engine,
    tallies: dict[str, Tally],
    groups: Sequence[Columns],
    sample: Sample,
    n_jobs: int | None,
    advance: Callable[[float], object] | None,
    *,
    donors: Array,
) -> list[Drops]:
    """Return each tally's drops. `advance` hears what share of the work is newly done."""
    added, drops = add_up(engine, tallies, groups, sample, n_jobs, advance, donors), []
    for (name, tally), sums in zip(tallies.items(), added, strict=True):
        with naming(name):
            drops.append(tally.finish(*sums))
    return drops


def add_up(
    engine: Engine,
    tallies: dict[str, Tally],
    groups: Sequence[Columns],
    sample: Sample,
    n_jobs: int | None,
    advance: Callable[[float], object] | None,
    donors: Array,
) -> list[tuple[Array, Array]]:
    """Return the totals of each tally's parts."""
    tiles = lay_tiles(engine, list(tallies.values()), len(groups), len(donors), sample)
    jobs = (
        (engine, tallies, tuple(groups[tile.groups]), donors[tile.repeats, tile.rows], tile.rows)
        for tile in tiles
    )
    is_ours = not any(isinstance(tally.metric, Foreign) for tally in tallies.values())
    if engine.name == "plain":
        # A library's models release the GIL and can share memory. Other code gets processes.
        prefer = "threads" if is_ours and getattr(engine, "is_row_wise", False) else None
        workers = Parallel(n_jobs, return_as="generator", prefer=prefer)
        results = workers(delayed(_score_tile)(*job) for job in jobs)
    else:
        results = on_threads(
            _score_tile, jobs, min(len(tiles), count_threads(n_jobs)) if is_ours else 1
        )

    totals = [np.zeros((len(tally.splits), len(groups), len(donors))) for tally in tallies.values()]
    sums: list[Any] = [None] * len(tallies)
    for tile, parts in zip(tiles, results, strict=True):  # In order, whatever the thread count.
        for t, (splits, total, more) in enumerate(parts):
            totals[t][splits, tile.groups, tile.repeats] += total
            if sums[t] is None:
                sums[t] = np.zeros((len(groups), *np.shape(more)[1:]))
            sums[t][tile.groups] += more
        if advance:
            advance(1 / len(tiles))
    return list(zip(totals, sums, strict=True))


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
