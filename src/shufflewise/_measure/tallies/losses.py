"""The tally of a metric that follows from a mean loss over rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._inference.blocks import Blocks, HarmSums, Pairs, effective_count, noise_of
from shufflewise._measure.finding import Drops, Finding
from shufflewise._measure.part_target import PartTarget
from shufflewise._measure.tallies.base import ScoredTally, Summed, Totals, finite
from shufflewise._metrics.base import MeanLoss
from shufflewise._utils.arrays import Array


class LossTally(ScoredTally[MeanLoss]):
    takes_rows_in_pieces = True

    def _score_baseline(self) -> Array:
        self.loss = self.metric
        self._losses = self.metric.losses(self.baseline, slice(None))
        self._mean_loss = self._losses @ self.metric.target.weights
        return self.metric.from_loss(self._mean_loss)

    def rises(self, predictions: Array, rows: slice) -> Array:
        """Return each row's loss less its baseline loss. An unchanged row gives exactly 0."""
        rises = self.metric.losses(predictions, rows)
        rises -= self._losses[rows]
        return rises

    def means(self, values: Array) -> Array:
        """Return each split's weighted mean of values by row."""
        return np.array([values @ self.metric.target.weights])

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        rises = self.rises(predictions, pairs.rows)
        return Totals(self.mean_rises(rises, pairs.rows), self.harm_sums(rises, pairs, self.blocks))

    def mean_rises(self, rises: Array, rows: slice) -> Array:
        """Take the rises by feature, repeat and row, and return their part of the mean."""
        return np.asarray((rises.transpose(1, 0, 2) @ self.metric.target.weights[rows]).T[None])

    def harm_sums(self, rises: Array, pairs: Pairs, blocks: Blocks | None) -> dict[str, Array]:
        """Take the same rises, and overwrite them."""
        if not blocks:
            return {}
        if self.metric.unit != 1:  # So that their squares stay within range.
            rises /= self.metric.unit
        return blocks.harm_sums(rises, self.metric.target.weights[pairs.rows], pairs)._asdict()

    def drops(self, totals: Totals) -> Drops:
        return self._unshuffled.drops(totals)

    def sums(self, totals: Totals, donors: Donors) -> "LossSums":
        run_length = self.blocks.run_length if self.blocks else 1
        return LossSums(self._unshuffled, totals, self.guessed, run_length)

    @cached_property
    def _unshuffled(self) -> "BaselineLoss":
        metric, target = self.metric, self.metric.target
        shares = other_terms = np.zeros(0)
        if self.blocks:
            shares = self.blocks.shares
            other_terms = self.blocks.totals(metric.other_terms(self._losses) * target.weights)
        if isinstance(target, PartTarget):  # Its rows need not travel with its sums.
            metric = metric.on(target.whole)
        return BaselineLoss(metric, self._mean_loss, shares, other_terms)


@dataclass(frozen=True)
class BaselineLoss(Summed):
    """Sums over the rows as they are. Without intervals, there are no blocks."""

    metric: MeanLoss
    mean_loss: Array
    block_shares: Array
    block_other_terms: Array

    def drops(self, totals: Totals) -> Drops:
        """Return score(L) − score(L + rise) for the mean loss L, with delta-method noise."""
        metric, rises = self.metric, totals.by_repeat
        drops = finite(metric.from_loss(self.mean_loss) - metric.from_loss(self.mean_loss + rises))
        if not len(self.block_shares):
            return Drops(drops)
        slope, other_slope = metric.slopes(self.mean_loss, rises[0].mean(axis=1))
        centred = self.block_other_terms - self.block_shares * self.block_other_terms.sum()
        besides = np.outer(other_slope / slope, centred) / metric.unit
        noise = noise_of(HarmSums(**totals.by_feature), self.block_shares, besides)
        return Drops(drops, noise.times(metric.unit).times(slope))


@dataclass(frozen=True)
class LossSums(Summed):
    baseline: BaselineLoss
    shuffled: Totals
    guessed: Totals
    run_length: int

    def finding(self) -> Finding:
        baseline, metric = self.baseline, self.baseline.metric
        return Finding(
            [0],
            finite(metric.from_loss(baseline.mean_loss))[None],
            baseline.drops(self.shuffled),
            baseline.drops(self.guessed),
            metric.scale,
            n_blocks=effective_count(baseline.block_shares) if len(baseline.block_shares) else 0,
            run_length=self.run_length,
            is_by_class=metric.is_by_class,
            is_mean_loss=True,
        )
