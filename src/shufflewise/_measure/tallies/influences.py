"""The tally of a metric that needs all the rows at once. Its noise comes from their influences."""

from functools import cached_property

import numpy as np

from shufflewise._inference.blocks import HarmSums, Pairs, noise_of, shuffle_spread
from shufflewise._inference.errors import SLOPE_FACTOR
from shufflewise._measure.finding import Drops
from shufflewise._measure.tallies.base import ScoredTally, Totals, finite
from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array, cut

VALUES_AT_ONCE = 2**15
"""The metric's working arrays then stay in the processor's cache."""


class InfluenceTally(ScoredTally[WholeSampleMetric]):
    def _score_baseline(self) -> float:
        self._influence = np.zeros((1, len(self.baseline))) if self.blocks else None
        return float(self.metric.evaluate(self.baseline[None], self._influence)[0])

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        return self._totals(self.metric, predictions, self._changed(predictions), pairs)

    @cached_property
    def guessed(self) -> Totals:
        metric, guess = self.metric.by_chance(self.baseline)
        changed = (
            self._changed(guess[None, None]) if metric is self.metric else np.zeros((1, 2), int)
        )
        return self._totals(metric, guess[None, None], changed, self._unmoved)

    def _totals(
        self, metric: WholeSampleMetric, predictions: Array, changed: Array, pairs: Pairs
    ) -> Totals:
        drops = np.zeros(predictions.shape[:2])
        harms = np.zeros(predictions.shape[:3] if self.blocks else 0)
        for batch in cut(len(changed), max(1, VALUES_AT_ONCE // self.baseline.size)):
            some = tuple(changed[batch].T)
            influence = np.zeros((len(some[0]), len(self.baseline))) if self.blocks else None
            drops[some] = self.score - metric.evaluate(predictions[some], influence)
            if influence is not None and self._influence is not None:
                harms[some] = np.subtract(self._influence, influence, out=influence)
        if not self.blocks:
            return Totals(drops[None])
        sums = self.blocks.harm_sums(harms, self.metric.target.weights, pairs)
        return Totals(drops[None], sums._asdict())

    def drops(self, totals: Totals) -> Drops:
        drops = finite(totals.by_repeat)
        if not self.blocks:
            return Drops(drops)
        hidden = self.metric.hidden_share * shuffle_spread(drops[0]) ** 2
        # That luck can explain no more than the drop, so an idle feature keeps an error of 0.
        hidden += (
            np.minimum(self.metric.hidden_step(self.baseline), abs(drops[0].mean(axis=1))) ** 2
        )
        noise = noise_of(HarmSums(**totals.by_feature), self.blocks.shares, hidden=hidden)
        noise = noise._replace(seen=self.metric.skew_factor * noise.seen)
        return Drops(drops, noise.times(SLOPE_FACTOR))
