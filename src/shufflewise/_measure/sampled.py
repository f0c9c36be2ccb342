"""The totals of shuffles that were drawn, tile by tile."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shufflewise._engines.base import Engine
from shufflewise._inference.blocks import Pairs
from shufflewise._measure.job import Job
from shufflewise._measure.scoring import naming
from shufflewise._measure.tallies.base import Tally, Totals
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tiles import Tile, lay_tiles
from shufflewise._metrics.losses import SquaredError
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.heap import keep_large_blocks
from shufflewise._utils.threads import in_turn, on_threads, on_workers

WORTH_COMPILING = 40_000_000
"""Predictions. For fewer, loading Numba costs more than the fused pass saves."""


class TileScorer(NamedTuple):
    score: Callable[[Engine, dict[str, Tally], tuple[Columns, ...], Pairs], dict[str, Totals]]
    holds_predictions: bool


def sampled_totals(job: Job, features: Sequence[Columns]) -> dict[str, Totals]:
    """Return each score's totals. Tiles are added in order, on any number of threads."""
    keep_large_blocks()
    scorer, n_repeats = _choose_scorer(job, len(features)), job.donors.n_repeats
    totals = {
        name: Totals(np.zeros((len(tally.splits), len(features), n_repeats)))
        for name, tally in job.tallies.items()
    }
    n_done, n_columns = 0, len(job.sample.table.names)
    for donors in job.donors.of(features):
        size = donors.shape[-2]
        tiles = lay_tiles(job, len(features), size, n_columns, scorer.holds_predictions)
        with closing(_score_tiles(job, scorer, tiles, features, donors)) as results:
            for tile, by_score in zip(tiles, results, strict=True):
                for name, found in by_score.items():
                    _add(totals[name], found, job.tallies[name].splits_in(tile.rows), tile, n_done)
                job.advance(len(features) * size / n_repeats / len(tiles))
        n_done += size
    return totals


def _add(
    totals: Totals, found: Totals, splits: slice | Array, tile: Tile, first_repeat: int
) -> None:
    totals.by_repeat[..., first_repeat:][splits, tile.features, tile.repeats] += found.by_repeat
    for name, sums in found.by_feature.items():
        if name not in totals.by_feature:
            totals.by_feature[name] = np.zeros((totals.by_repeat.shape[1], *sums.shape[1:]))
        totals.by_feature[name][tile.features] += sums


def _score_tiles(
    job: Job, scorer: TileScorer, tiles: list[Tile], features: Sequence[Columns], donors: Array
) -> Generator[dict[str, Totals], None, None]:
    @lru_cache(1)  # Tiles of all the rows come one after another with the same donors.
    def pairs_of(first_repeat: int, end_repeat: int, first_row: int, end_row: int) -> Pairs:
        return Pairs(slice(first_row, end_row), donors[first_repeat:end_repeat, first_row:end_row])

    def task(tile: Tile) -> tuple[Engine, dict[str, Tally], tuple[Columns, ...], Pairs]:
        if donors.ndim == 3:
            own = donors[tile.features, tile.repeats, tile.rows]
            pairs = Pairs(tile.rows, own[0] if len(own) == 1 else own)
        else:
            pairs = pairs_of(tile.repeats.start, tile.repeats.stop, tile.rows.start, tile.rows.stop)
        return job.engine, job.tallies, tuple(features[tile.features]), pairs

    tasks = map(task, tiles)
    is_thread_safe = all(tally.is_thread_safe for tally in job.tallies.values())
    if job.engine.traits.calls_model:
        # A library's models release the GIL and can share memory. Other code gets processes.
        prefer = "threads" if is_thread_safe and job.engine.traits.is_row_wise else None
        return on_workers(scorer.score, tasks, job.n_jobs, prefer)
    return (on_threads if is_thread_safe else in_turn)(scorer.score, tasks)


def _choose_scorer(job: Job, n_features: int) -> TileScorer:
    is_quadratic = job.engine.traits.is_additive and all(
        isinstance(tally, LossTally) and isinstance(tally.loss, SquaredError)
        for tally in job.tallies.values()
    )
    n_predictions = n_features * job.donors.n_repeats * job.sample.table.n_rows
    if is_quadratic and not job.donors.matching and n_predictions >= WORTH_COMPILING:
        from shufflewise._measure.quadratic import score_fused

        return TileScorer(score_fused, holds_predictions=False)
    return TileScorer(_predict_and_score, holds_predictions=True)


def _predict_and_score(
    engine: Engine, tallies: dict[str, Tally], features: tuple[Columns, ...], pairs: Pairs
) -> dict[str, Totals]:
    rows = np.arange(pairs.rows.start, pairs.rows.stop)
    predictions, totals = engine.shuffled(features, pairs.donors, rows), {}
    for name, tally in tallies.items():
        with naming(name):
            totals[name] = _totals(tally, predictions[tally.response], pairs)
    return totals


def _totals(tally: Tally, predictions: Array, pairs: Pairs) -> Totals:
    """Only the noise depends on who the donors were, and only if it is read from blocks."""
    if pairs.donors.ndim == 2:
        return tally.totals(predictions, pairs)
    if not tally.blocks:
        return tally.totals(predictions, Pairs(pairs.rows, pairs.donors[0]))
    each_feature = zip(predictions[:, None], pairs.donors, strict=True)
    return Totals.side_by_side([tally.totals(own, Pairs(pairs.rows, d)) for own, d in each_feature])
