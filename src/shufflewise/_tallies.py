"""Tallies: one metric's baseline, and running sums of how far shuffles fall from it."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shufflewise._common import Array, Undefined, cut
from shufflewise._inference import (
    N_BLOCKS,
    N_JACKKNIFE_BLOCKS,
    SLOPE_FACTOR,
    Blocks,
    jackknife_variance,
)
from shufflewise._metrics.base import MeanLoss, Metric, Target, Whole
from shufflewise._metrics.scorers import Called, Foreign
from shufflewise._panel import FEWEST_ASSETS
from shufflewise._sample import Sample

SCORED_AT_ONCE = 2**15


@dataclass(frozen=True)
class Drops:
    values: Array
    """By split, feature and repeat. There is one split, or one for each period of a panel."""
    variances: Array | None = None
    """Of each feature's mean."""


class Tally(ABC):
    baselines: Array
    """The score of each split."""
    splits: Sequence[int] = (0,)

    def __init__(self, metric: Any, baseline: Any, blocks: Blocks | None) -> None:
        self.metric, self.baseline, self.blocks = metric, baseline, blocks
        if metric.shape is not None and metric.shape != baseline.shape:
            raise Undefined(f"it needs predictions of shape {metric.shape}, not {baseline.shape}")
        self.baselines = finite(self._start())

    @abstractmethod
    def _start(self) -> Array: ...

    @abstractmethod
    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        """Return two sums that add up over tiles: by split, group and repeat, and by group."""

    def finish(self, totals: Array, sums: Array) -> Drops:
        return Drops(
            finite(totals), self.blocks.variance(sums, SLOPE_FACTOR) if self.blocks else None
        )

    def splits_in(self, rows: slice) -> slice:
        return slice(None)

    @cached_property
    def edge(self) -> Drops | None:
        """The drop to a model without features, which predicts the same for every row."""
        if isinstance(self.metric, Foreign):
            return None
        if self.metric.chance is not None and not self.blocks:
            return Drops(self.baselines[:, None, None] - self.metric.chance)
        rows = np.arange(len(self.baseline))
        totals, sums = self.part(self.metric.guess()[None, None], rows[None], slice(0, len(rows)))
        return self.finish(totals, np.asarray(sums))

    def rises(self, predictions: Array, rows: slice) -> Array:
        """For a mean loss, return each row's loss less its baseline loss."""
        raise NotImplementedError

    def means(self, values: Array) -> Array:
        """Return each split's weighted mean of values by row."""
        return np.array([values @ self.metric.target.weights])

    def _changed(self, predictions: Array) -> Array:
        """Return the groups and repeats worth scoring. The others drop exactly 0."""
        if isinstance(self.metric, Called):
            return np.argwhere(np.ones(predictions.shape, bool))
        return np.argwhere((predictions != self.baseline).any(tuple(range(2, predictions.ndim))))


class LossTally(Tally):
    metric: MeanLoss

    def _start(self) -> Array:
        self.losses = self.metric.losses(self.baseline, slice(None))
        self.mean_loss = self.losses @ self.metric.target.weights
        return self.metric.from_loss(self.mean_loss)[None]

    def rises(self, predictions: Array, rows: slice) -> Array:
        rises = self.metric.losses(predictions, rows)
        rises -= self.losses[rows]  # Row by row, so that an unchanged vector gives exactly 0.
        return rises

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        rises, weights = self.rises(predictions, rows), self.metric.target.weights[rows]
        totals = (rises.transpose(1, 0, 2) @ weights).T
        return totals[None], self.blocks.sums(rises, weights, donors, rows) if self.blocks else 0

    def other_sums(self) -> Array:
        if not self.blocks:
            return np.zeros(0)
        return self.blocks.totals(self.metric.other_terms(self.losses) * self.metric.target.weights)

    def finish(self, totals: Array, sums: Array) -> Drops:
        return loss_drops(self.metric, self.blocks, self.mean_loss, self.other_sums(), totals, sums)


def loss_drops(
    metric: MeanLoss,
    blocks: Blocks | None,
    mean_loss: Array,
    others: Array,
    rises: Array,
    sums: Array,
) -> Drops:
    drops = finite(metric.from_loss(mean_loss) - metric.from_loss(mean_loss + rises))
    if not blocks:
        return Drops(drops)
    slope, other_slope = metric.slopes(mean_loss, rises[0].mean(axis=1))
    besides = np.outer(other_slope, others - blocks.shares * others.sum())
    return Drops(drops, blocks.variance(sums, slope, besides))


class WholeTally(Tally):
    metric: Whole

    def _start(self) -> Array:
        self._influence = np.zeros((1, len(self.baseline))) if self.blocks else None
        return self.metric.evaluate(self.baseline[None], self._influence)

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        drops, changed = np.zeros(predictions.shape[:2]), self._changed(predictions)
        gains = np.zeros(predictions.shape[:3] if self.blocks else 0)
        for batch in cut(len(changed), max(1, SCORED_AT_ONCE // self.baseline.size)):
            some, influence = tuple(changed[batch].T), None
            if self._influence is not None:
                influence = np.zeros((len(some[0]), len(self.baseline)))
            drops[some] = self.baselines - self.metric.evaluate(predictions[some], influence)
            if influence is not None and self._influence is not None:
                gains[some] = np.subtract(influence, self._influence, out=influence)
        weights = self.metric.target.weights
        return drops[None], self.blocks.sums(gains, weights, donors, rows) if self.blocks else 0


class ForeignTally(Tally):
    """Its variance takes a further call of the scorer for each block that is left out."""

    metric: Foreign

    def _start(self) -> Array:
        try:
            return np.array([self.metric.score_on(self.baseline, None)])
        except ValueError as error:
            if isinstance(self.metric, Called):  # Then it may be the model that failed.
                raise
            raise Undefined(str(error).rstrip(".")) from error

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        drops = np.zeros(predictions.shape[:2])
        left_out = np.zeros((len(predictions), self.blocks.count if self.blocks else 0))
        before: dict[tuple[int, int], float] = {}
        for group, repeat in self._changed(predictions):
            shuffled = predictions[group, repeat]
            drops[group, repeat] = self.baselines[0] - self.metric.score_on(shuffled, None)
            for block in range(left_out.shape[1]):
                assert self.blocks
                stays = self.blocks.labels != block
                kept = np.flatnonzero(stays & stays[donors[repeat]])
                if (repeat, block) not in before:
                    before[repeat, block] = self._score_if_defined(self.baseline, kept)
                left_out[group, block] += before[repeat, block] - self._score_if_defined(
                    shuffled, kept
                )
        return drops[None], left_out

    def _score_if_defined(self, predictions: Any, rows: Array) -> float:
        try:
            return self.metric.score_on(predictions, rows)
        except ValueError:  # Such as a block that held all the rows of one class.
            return np.nan

    def finish(self, totals: Array, sums: Array) -> Drops:
        return Drops(
            finite(totals), jackknife_variance(sums / totals.shape[2]) if self.blocks else None
        )


class PanelTally(Tally):
    """A tally for each period. Tiles hold whole periods."""

    def __init__(self, periods: dict[int, tuple[slice, Tally]], baseline: Any) -> None:
        self.splits, self.periods = list(periods), list(periods.values())
        self.metric, self.baseline, self.blocks = self.periods[0][1].metric, baseline, None
        self.baselines = self._start()

    def _start(self) -> Array:
        return np.concatenate([tally.baselines for _, tally in self.periods])

    def splits_in(self, rows: slice) -> slice:
        return slice(
            *(
                bisect_left(self.periods, row, key=lambda each: each[0].start)
                for row in (rows.start, rows.stop)
            )
        )

    def _within(self, rows: slice) -> Iterator[tuple[slice, Tally]]:
        for span, tally in self.periods[self.splits_in(rows)]:
            yield slice(span.start - rows.start, span.stop - rows.start), tally

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        totals = [
            tally.part(rows_of(predictions, span, 2), donors, slice(None))[0]
            for span, tally in self._within(rows)
        ]
        return np.reshape(totals, (-1, *predictions.shape[:2])), 0

    def rises(self, predictions: Array, rows: slice) -> Array:
        rises = np.zeros(predictions.shape[:3])
        for span, tally in self._within(rows):
            rises[..., span] = tally.rises(predictions[:, :, span], slice(None))
        return rises

    def means(self, values: Array) -> Array:
        return np.concatenate([tally.means(values[span]) for span, tally in self.periods])

    def finish(self, totals: Array, sums: Array) -> Drops:
        pairs = zip(self.periods, totals, strict=True)
        return Drops(
            np.concatenate([tally.finish(total[None], sums).values for (_, tally), total in pairs])
        )

    @cached_property
    def edge(self) -> Drops | None:
        edges = [tally.edge for _, tally in self.periods]
        return edges[0] and Drops(np.concatenate([edge.values for edge in edges if edge]))


def start_tally(
    metric_for: Callable[[Target], Metric],
    target: Target,
    baseline: Any,
    sample: Sample,
    intervals: bool | str,
) -> Tally:
    if not sample.panel:
        metric = metric_for(target)
        if isinstance(metric, Foreign):
            blocks = Blocks.deal(sample, N_JACKKNIFE_BLOCKS) if intervals is True else None
        else:
            blocks = Blocks.deal(sample, N_BLOCKS) if intervals else None
        return tally_for(metric, baseline, blocks)
    periods, reason = {}, Undefined(f"no period has {FEWEST_ASSETS} rows")
    for period, span in sample.spans().items():
        if span.stop - span.start >= FEWEST_ASSETS:
            try:  # A period may lack what the score needs, such as a second class.
                metric = metric_for(target.take(np.arange(span.start, span.stop)))
            except Undefined as error:
                reason = error
            else:
                periods[period] = span, tally_for(metric, rows_of(baseline, span, 0), None)
    if not periods:
        raise reason
    return PanelTally(periods, baseline)


def tally_for(metric: Metric, baseline: Any, blocks: Blocks | None) -> Tally:
    if isinstance(metric, MeanLoss):
        return LossTally(metric, baseline, blocks)
    return (WholeTally if isinstance(metric, Whole) else ForeignTally)(metric, baseline, blocks)


def rows_of(predictions: Any, rows: slice, axis: int) -> Any:
    """Cut rows out of predictions, or out of the trials that stand in for them."""
    if np.ndim(predictions) > axis:
        return predictions[(*[slice(None)] * axis, rows)]
    return np.frompyfunc(lambda trial: trial.narrowed(rows), 1, 1)(predictions)


def finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise Undefined("it came out as NaN or infinite, so check the model's predictions and y")
    return scores
