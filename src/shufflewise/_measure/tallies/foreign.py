"""The tally of a scorer that is not built in. Its noise takes a call for each block left out."""

import numpy as np

from shufflewise._inference.blocks import Pairs, jackknife
from shufflewise._measure.finding import Drops
from shufflewise._measure.tallies.base import ScoredTally, Totals, finite
from shufflewise._metrics.foreign import Called, Foreign
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.threads import stop_if_abandoned


class ForeignTally(ScoredTally[Foreign]):
    is_thread_safe = False
    gain_over_chance = None

    def _score_baseline(self) -> float:
        try:
            return self.metric.score_on(self.baseline, None)
        except ValueError as error:
            if isinstance(self.metric, Called):  # Then it may be the model that failed.
                raise
            raise Undefined(str(error).rstrip(".")) from error

    def _changed(self, predictions: Array) -> Array:
        if isinstance(self.metric, Called):  # It gets tables, whose predictions we never see.
            return np.argwhere(np.ones(predictions.shape, bool))
        return super()._changed(predictions)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        drops = np.zeros(predictions.shape[:2])
        left_out = np.zeros((len(predictions), self.blocks.count if self.blocks else 0))
        baselines: dict[tuple[int, int], float] = {}
        for feature, repeat in self._changed(predictions):
            stop_if_abandoned()
            shuffled = predictions[feature, repeat]
            drops[feature, repeat] = self.score - self.metric.score_on(shuffled, None)
            for block in range(left_out.shape[1]):
                assert self.blocks
                stays = self.blocks.labels != block
                kept = np.flatnonzero(stays[: pairs.donors.shape[1]] & stays[pairs.donors[repeat]])
                if (repeat, block) not in baselines:
                    baselines[repeat, block] = self._score_if_defined(self.baseline, kept)
                after = self._score_if_defined(shuffled, kept)
                left_out[feature, block] += baselines[repeat, block] - after
        return Totals(drops[None], {"left_out": left_out})

    def _score_if_defined(self, predictions: Array, rows: Array) -> float:
        try:
            return self.metric.score_on(predictions, rows)
        except ValueError:  # Such as a block that held all the rows of one class.
            return np.nan

    def drops(self, totals: Totals) -> Drops:
        drops = finite(totals.by_repeat)
        if not self.blocks:
            return Drops(drops)
        return Drops(drops, jackknife(totals.by_feature["left_out"] / drops.shape[2], drops[0]))
