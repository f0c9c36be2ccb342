"""Tallies for one partition, whose sums add up to those of the whole table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shufflewise._inference.errors import N_BLOCKS, N_JACKKNIFE_BLOCKS, Blocks, jackknife
from shufflewise._measure.tallies import tally_for
from shufflewise._measure.tallies.base import Drops, Tally, finite
from shufflewise._measure.tallies.kinds import LossTally, loss_drops
from shufflewise._metrics.base import MeanLoss, Target
from shufflewise._metrics.sketches import Sketch
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


@dataclass(frozen=True)
class WholeTarget(Target):
    """A table's target as a few weighted values, with a sample for what those do not show."""

    sample: Array

    @cached_property
    def median(self) -> float:
        return float(np.median(self.sample.astype(np.float64)))


@dataclass(frozen=True)
class PartTarget(Target):
    """Some rows of a target, which know what the whole is like."""

    whole: Target

    @cached_property
    def weights(self) -> Array:
        assert self.sample_weight is not None
        assert self.whole.sample_weight is not None
        return np.asarray(self.sample_weight / self.whole.sample_weight.sum())

    @cached_property
    def mean(self) -> float:
        return self.whole.mean

    @cached_property
    def median(self) -> float:
        return self.whole.median

    @cached_property
    def variance(self) -> float:
        return self.whole.variance

    @cached_property
    def unit(self) -> float:
        return self.whole.unit

    @cached_property
    def labels(self) -> list[Any]:
        return self.whole.labels

    @cached_property
    def class_weights(self) -> Array:
        return self.whole.class_weights

    def require_varying(self, numbers: Array) -> None:
        """The whole does."""


@dataclass(frozen=True)
class Outcome:
    baseline: float
    drops: Drops
    edge: Drops
    """The drop to a model without features."""
    n_blocks: float
    error: float = 0.0
    """The most by which binning can have moved a score."""


class Summed(ABC):
    """How one score is split into sums by partition, and put together again."""

    metric: Any

    @abstractmethod
    def tally(self, target: PartTarget, baseline: Array, labels: Array) -> Tally:
        """`labels` are large random numbers, for the rows and then for their donors."""

    @abstractmethod
    def collect(self, tally: Any, donors: Array, totals: Array, sums: Array) -> list[Array]: ...

    @abstractmethod
    def finish(self, sums: list[Array]) -> Outcome: ...


class SummedLoss(Summed):
    def __init__(self, metric: MeanLoss) -> None:
        self.metric = metric

    def tally(self, target: PartTarget, baseline: Array, labels: Array) -> Tally:
        metric = type(self.metric)(target, self.metric.response)
        return LossTally(metric, baseline, Blocks.of(labels, target.weights, N_BLOCKS))

    def collect(self, tally: Any, donors: Array, totals: Array, sums: Array) -> list[Array]:
        shared = [tally.blocks.shares, tally.mean_loss, tally.other_sums()]
        return [*shared, totals, sums, *tally.guessed()]

    def finish(self, sums: list[Array]) -> Outcome:
        shares, mean_loss, others, *parts = sums
        blocks = Blocks(np.zeros(0, int), shares)
        drops, edge = (
            loss_drops(self.metric, blocks, mean_loss, others, *pair)
            for pair in (parts[:2], parts[2:])
        )
        return Outcome(float(finite(self.metric.from_loss(mean_loss))), drops, edge, blocks.size)


class SummedSketch(Summed):
    """The intervals need only a coarse sketch, but one for each block that is left out."""

    def __init__(self, fine: Sketch, coarse: Sketch) -> None:
        self.metric, self.fine, self.coarse = fine.metric, fine, coarse

    def tally(self, target: PartTarget, baseline: Array, labels: Array) -> Tally:
        return SketchTally(
            self, target, baseline, Blocks.of(labels, target.weights, N_JACKKNIFE_BLOCKS)
        )

    def collect(self, tally: Any, donors: Array, totals: Array, sums: Array) -> list[Array]:
        unmoved = np.broadcast_to(tally.baseline, (1, len(donors), *tally.baseline.shape))
        before, before_left_out = tally.part(unmoved, donors, slice(0, donors.shape[1]))
        return [tally.blocks.shares, before[:, 0, 0], before_left_out[0], totals, sums]

    def finish(self, sums: list[Array]) -> Outcome:
        shares, before, before_left_out, after, after_left_out = sums
        baseline = self.fine.score(before)
        falls = baseline - np.apply_along_axis(self.fine.score, 0, after)
        left_out = np.apply_along_axis(
            self._if_defined, -1, np.concatenate([[before_left_out], after_left_out])
        )
        error = max(self.fine.error(before), np.apply_along_axis(self.fine.error, 0, after).max())
        chance = tally_for(self.metric, self.metric.guess(), None).baselines
        lead = (baseline - chance)[None]
        edge = Drops(lead[None], jackknife(left_out[:1], lead))
        drops = Drops(finite(falls)[None], jackknife(left_out[0] - left_out[1:], falls))
        return Outcome(baseline, drops, edge, 1 / (shares @ shares), error)

    def _if_defined(self, sums: Array) -> float:
        try:
            return self.coarse.score(sums) if sums.any() else np.nan
        except Undefined:
            return np.nan


class SketchTally(Tally):
    """Its splits are the cells of the fine sketch."""

    blocks: Blocks

    def __init__(
        self, summed: SummedSketch, target: PartTarget, baseline: Array, blocks: Blocks
    ) -> None:
        self._summed, self._target, self.splits = summed, target, range(summed.fine.size)
        self.metric, self.baseline, self.blocks = summed.metric, baseline, blocks

    def _start(self) -> Array:
        raise NotImplementedError("A part has no score of its own.")

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        fine, coarse, count = self._summed.fine, self._summed.coarse, self.blocks.count
        totals = np.zeros((fine.size, *predictions.shape[:2]))
        left_out = np.zeros((len(predictions), count, coarse.size))
        for group, repeat in np.ndindex(predictions.shape[:2]):
            cells, amounts = fine.entries(predictions[group, repeat], self._target)
            totals[:, group, repeat] = np.bincount(cells.ravel(), amounts.ravel(), fine.size)
            cells, amounts = coarse.entries(predictions[group, repeat], self._target)
            own, donor = self.blocks.labels[rows], self.blocks.labels[donors[repeat]]
            as_own, as_donor = (
                np.bincount(
                    (cells + coarse.size * block.astype(np.intp)).ravel(),
                    each.ravel(),
                    count * coarse.size,
                ).reshape(count, -1)
                for block, each in ((own, amounts), (donor, amounts * (own != donor)))
            )
            left_out[group] += as_own.sum(axis=0) - as_own - as_donor
        return totals, left_out

    def finish(self, totals: Array, sums: Array) -> Drops:
        raise NotImplementedError("A part has no drops of its own.")
