"""Score an engine's shuffles, tile by tile, against the baseline."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from shufflewise._common import Array, Columns
from shufflewise._engines.base import Engine
from shufflewise._metrics.base import MeanLoss, Metric, Undefined
from shufflewise._metrics.scorers import Foreign
from shufflewise._scoring import naming
from shufflewise._tiles import count_threads, lay_tiles, on_threads

SCORED_AT_ONCE = 2**15


class Tally:
    """One metric's baseline, and how far the shuffles in a tile fall from it."""

    def __init__(self, name: str, metric: Metric, baseline: Array) -> None:
        self.name, self.metric, self._baseline = name, metric, baseline
        with naming(name):
            if metric.shape not in (None, baseline.shape):
                raise Undefined(
                    f"it needs predictions of shape {metric.shape}, not {baseline.shape}"
                )
            self.score = float(_finite(metric.scores(baseline[None]))[0])

    def part(self, predictions: Array, rows: slice) -> Array:
        """Return numbers by group and repeat that add up over a table's tiles."""
        drops = np.zeros(predictions.shape[:2])
        # An unchanged vector drops exactly 0, and is not worth scoring.
        changed = np.argwhere(
            (predictions != self._baseline).any(tuple(range(2, predictions.ndim)))
        )
        size = max(1, SCORED_AT_ONCE // self._baseline.size)
        for first in range(0, len(changed), size):
            some = tuple(changed[first : first + size].T)
            drops[some] = self.score - self.metric.scores(predictions[some])
        return drops

    def drops(self, total: Array) -> Array:
        return total


class LossTally(Tally):
    metric: MeanLoss

    def __init__(self, name: str, metric: MeanLoss, baseline: Array) -> None:
        super().__init__(name, metric, baseline)
        self._losses = metric.losses(baseline, slice(None))

    def part(self, predictions: Array, rows: slice) -> Array:
        rise = self.metric.losses(predictions, rows)
        rise -= self._losses[rows]  # Row by row, so that an unchanged vector gives exactly 0.
        return np.asarray(rise.transpose(1, 0, 2) @ self.metric.target.weights[rows]).T

    def drops(self, total: Array) -> Array:
        before = self._losses @ self.metric.target.weights
        return np.asarray(self.metric.from_loss(before) - self.metric.from_loss(before + total))


def start_tallies(engine: Engine, metrics: Mapping[str, Metric]) -> list[Tally]:
    return [
        LossTally(name, metric, engine.baseline[metric.response])
        if isinstance(metric, MeanLoss)
        else Tally(name, metric, engine.baseline[metric.response])
        for name, metric in metrics.items()
    ]


def measure_drops(
    engine: Engine,
    tallies: Sequence[Tally],
    groups: Sequence[Columns],
    donors: Array,
    n_jobs: int | None,
    advance: Callable[[float], object],
) -> list[Array]:
    """Return each tally's drops by group and repeat. `advance` hears what share is newly done."""
    is_plain = engine.name == "plain"
    cut_rows = not is_plain and all(isinstance(tally, LossTally) for tally in tallies)
    tiles = lay_tiles(
        len(groups),
        len(donors),
        donors.shape[1],
        _width(engine, tallies),
        cut_rows=cut_rows,
        one_group=is_plain,
    )
    jobs = (
        (engine, tallies, tuple(groups[tile.groups]), donors[tile.repeats, tile.rows], tile.rows)
        for tile in tiles
    )
    if is_plain:
        results = Parallel(n_jobs, return_as="generator")(
            delayed(_score_tile)(*job) for job in jobs
        )
    else:
        is_ours = not any(isinstance(tally.metric, Foreign) for tally in tallies)
        results = on_threads(
            _score_tile, jobs, min(len(tiles), count_threads(n_jobs)) if is_ours else 1
        )
    totals = np.zeros((len(tallies), len(groups), len(donors)))
    for tile, parts in zip(tiles, results, strict=True):  # In order, whatever the thread count.
        totals[:, tile.groups, tile.repeats] += parts
        advance(1 / len(tiles))
    drops = []
    for tally, total in zip(tallies, totals, strict=True):
        with naming(tally.name):
            drops.append(_finite(tally.drops(total)))
    return drops


def _score_tile(
    engine: Engine,
    tallies: Sequence[Tally],
    groups: tuple[Columns, ...],
    donors: Array,
    rows: slice,
) -> list[Array]:
    predictions = engine.shuffled(groups, donors, np.arange(rows.start, rows.stop))
    parts = []
    for tally in tallies:
        with naming(tally.name):
            parts.append(tally.part(predictions[tally.metric.response], rows))
    return parts


def _width(engine: Engine, tallies: Sequence[Tally]) -> int:
    """Return how many numbers an engine holds for one prediction."""
    classes = tallies[0].metric.target.classes
    n_sums = 1 if classes is None or len(classes) == 2 else len(classes)
    return max(n_sums, *(int(each[0].size) for each in engine.baseline.values()))


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise Undefined("it came out as NaN or infinite, so check the model's predictions and y")
    return scores
