"""A tally for each kind of metric."""

from typing import Any

import numpy as np

from shufflewise._inference.errors import SLOPE_FACTOR, Blocks, jackknife, shuffle_spread
from shufflewise._measure.tallies.base import Drops, Tally, finite
from shufflewise._metrics.base import MeanLoss, WholeSampleMetric
from shufflewise._metrics.foreign import Called, Foreign
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import Undefined
from shufflewise._utils.threads import stop_if_abandoned

SCORED_AT_ONCE = 2**15


class LossTally(Tally):
    metric: MeanLoss

    def _start(self) -> Array:
        self.blocks = self.blocks and self.blocks.in_units(self.metric.unit)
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
    besides = np.outer(other_slope / slope, others - blocks.shares * others.sum())
    return Drops(drops, blocks.in_units(metric.unit).noise(sums, besides).times(slope))


class WholeTally(Tally):
    metric: WholeSampleMetric

    def _start(self) -> Array:
        self._influence = np.zeros((1, len(self.baseline))) if self.blocks else None
        return self.metric.evaluate(self.baseline[None], self._influence)

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        drops, changed = np.zeros(predictions.shape[:2]), self._changed(predictions)
        harms = np.zeros(predictions.shape[:3] if self.blocks else 0)
        for batch in cut(len(changed), max(1, SCORED_AT_ONCE // self.baseline.size)):
            some, influence = tuple(changed[batch].T), None
            if self._influence is not None:
                influence = np.zeros((len(some[0]), len(self.baseline)))
            drops[some] = self.baselines - self.metric.evaluate(predictions[some], influence)
            if influence is not None and self._influence is not None:
                harms[some] = np.subtract(self._influence, influence, out=influence)
        weights = self.metric.target.weights
        return drops[None], self.blocks.sums(harms, weights, donors, rows) if self.blocks else 0

    def finish(self, totals: Array, sums: Array) -> Drops:
        drops = finite(totals)
        if not self.blocks:
            return Drops(drops)
        hidden = self.metric.hidden_share * shuffle_spread(drops[0]) ** 2
        return Drops(drops, self.blocks.noise(sums, hidden=hidden).times(SLOPE_FACTOR))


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
            stop_if_abandoned()
            shuffled = predictions[group, repeat]
            drops[group, repeat] = self.baselines[0] - self.metric.score_on(shuffled, None)
            for block in range(left_out.shape[1]):
                assert self.blocks
                stays = self.blocks.labels != block
                kept = np.flatnonzero(stays & stays[donors[repeat]])
                if (repeat, block) not in before:
                    before[repeat, block] = self._score_if_defined(self.baseline, kept)
                after = self._score_if_defined(shuffled, kept)
                left_out[group, block] += before[repeat, block] - after
        return drops[None], left_out

    def _score_if_defined(self, predictions: Any, rows: Array) -> float:
        try:
            return self.metric.score_on(predictions, rows)
        except ValueError:  # Such as a block that held all the rows of one class.
            return np.nan

    def finish(self, totals: Array, sums: Array) -> Drops:
        drops = finite(totals)
        return Drops(drops, jackknife(sums / drops.shape[2], drops[0]) if self.blocks else None)
