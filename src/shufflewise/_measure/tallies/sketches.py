"""The tally of a partition, for a metric that needs all the rows: it adds them to a sketch."""

from dataclasses import dataclass

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._inference.blocks import Blocks, Pairs, effective_count, jackknife
from shufflewise._measure.finding import Drops, Finding
from shufflewise._measure.tallies.base import Summed, Tally, Totals, finite
from shufflewise._metrics.base import Metric, Target
from shufflewise._metrics.sketches import Sketch
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class Sketched(Metric):
    """The scores need a fine sketch. The noise needs a coarse one for each block left out."""

    def __init__(self, fine: Sketch, coarse: Sketch, target: Target) -> None:
        super().__init__(target, fine.metric.response)
        self.fine, self.coarse = fine, coarse


class SketchTally(Tally):
    """Its splits are the cells of the fine sketch."""

    def __init__(self, metric: Sketched, baseline: Array, blocks: Blocks | None) -> None:
        self._metric, self.response = metric, metric.response
        self._baseline, self.blocks = baseline, blocks
        self.splits = range(metric.fine.size)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        fine, target = self._metric.fine, self._metric.target
        by_cell = np.zeros((fine.size, *predictions.shape[:2]))
        n_blocks = self.blocks.count if self.blocks else 0
        left_out = np.zeros((len(predictions), n_blocks, self._metric.coarse.size))
        for feature, repeat in np.ndindex(predictions.shape[:2]):
            cells, amounts = fine.entries(predictions[feature, repeat], target)
            by_cell[:, feature, repeat] = np.bincount(cells.ravel(), amounts.ravel(), fine.size)
            if self.blocks:
                labels = self.blocks.labels
                own, donors = labels[pairs.rows], labels[pairs.donors[repeat]]
                left_out[feature] += self._left_out(
                    predictions[feature, repeat], own, donors, n_blocks
                )
        return Totals(by_cell, {"left_out": left_out})

    def _left_out(self, predictions: Array, own: Array, donors: Array, n_blocks: int) -> Array:
        """Return, for each block, the coarse sketch of the pairs that do not touch it."""
        coarse = self._metric.coarse
        cells, amounts = coarse.entries(predictions, self._metric.target)

        def by_block(blocks: Array, counted: Array) -> Array:
            places = (cells + coarse.size * blocks.astype(np.intp)).ravel()
            return np.bincount(places, counted.ravel(), n_blocks * coarse.size).reshape(
                n_blocks, -1
            )

        as_rows, as_donors = by_block(own, amounts), by_block(donors, amounts * (own != donors))
        return np.asarray(as_rows.sum(axis=0) - as_rows - as_donors)

    def sums(self, totals: Totals, donors: Donors) -> "SketchSums":
        assert donors.batches
        # The baseline must lose the same pairs with each block as the shuffles do.
        pairs = Pairs(slice(0, len(self._baseline)), np.vstack([*donors.batches()]))
        unmoved = np.broadcast_to(self._baseline, (1, donors.n_repeats, *self._baseline.shape))
        return SketchSums(
            self._metric.fine,
            self._metric.coarse,
            self.totals(unmoved, pairs),
            totals,
            self.blocks.shares if self.blocks else np.zeros(0),
            self.blocks.run_length if self.blocks else 1,
        )


@dataclass(frozen=True)
class SketchSums(Summed):
    fine: Sketch
    coarse: Sketch
    baseline: Totals
    shuffled: Totals
    block_shares: Array
    run_length: int

    def finding(self) -> Finding:
        fine, metric = self.fine, self.fine.metric
        before, after = self.baseline.by_repeat[:, 0, 0], self.shuffled.by_repeat
        score = fine.score(before)
        drops = finite(score - np.apply_along_axis(fine.score, 0, after))
        gain = np.array([[score - fine.chance(before)]])
        noise = gain_noise = None
        if len(self.block_shares):
            baselines = self._scores_left_out(self.baseline)
            noise = jackknife(baselines - self._scores_left_out(self.shuffled), drops)
            gain_noise = jackknife(baselines, gain)
        return Finding(
            [0],
            np.array([score]),
            Drops(drops[None], noise),
            Drops(gain[None], gain_noise),
            metric.scale,
            n_blocks=effective_count(self.block_shares) if noise else 0,
            run_length=self.run_length,
            is_by_class=metric.is_by_class,
            binning_error=max(fine.error(before), np.apply_along_axis(fine.error, 0, after).max()),
        )

    def _scores_left_out(self, totals: Totals) -> Array:
        return np.apply_along_axis(self._score_if_defined, -1, totals.by_feature["left_out"])

    def _score_if_defined(self, cells: Array) -> float:
        try:
            return self.coarse.score(cells) if cells.any() else np.nan
        except Undefined:
            return np.nan
