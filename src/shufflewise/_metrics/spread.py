"""The quantile spread: what is earned by buying the top fifth and selling the bottom fifth."""

import numpy as np

from shufflewise._metrics.base import Scale, WholeSampleMetric
from shufflewise._metrics.correlation import OrderMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.ranking import Ranking, dot

FIFTH = 0.2
NEAR = 0.05
"""Rows within this share of the weight from a cut show the mean target at the cut."""


class QuantileSpread(OrderMetric, WholeSampleMetric):
    """5 mean(t y) − 5 mean(b y), where t and b are a row's shares in the top and bottom fifths.

    Each fifth holds exactly a fifth of the weight. The row at a cut counts in part, and rows that
    are tied there share that part, so constant predictions score 0.

    More weight on a row of the top fifth pushes out rows at the cut, whose mean target is m. So
    its influence is 5 t (y − m), less the mean of that, and likewise for the bottom fifth.
    """

    chance = 0.0
    skew_factor = 1.15
    """Only two fifths of the rows count, and a few large groups can fill them."""

    def prepare(self) -> None:
        y = self.numbers_of(self.target)
        self.target.require_varying(y)
        self._y = y - self.target.weights @ y

    @property
    def scale(self) -> Scale:
        return Scale(perfect=float(self.evaluate(self._y[None], None)[0]))

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        ranking = Ranking(self.as_numbers(predictions))
        y = ranking.by_place(self._y)
        weights = np.broadcast_to(self.weights_by_place(ranking), y.shape)
        above, below = 1 - ranking.at_or_below(weights), 1 - ranking.at_or_above(weights)
        tied = np.maximum(1 - (above + below), np.finfo(float).eps)  # Rows may have no weight.

        def shares(ahead: Array, size: float) -> Array:
            """Return how much of each row lies within the first `size` of the weight."""
            return np.asarray(np.clip((size - ahead) / tied, 0, 1))

        def influence_on_mean(ahead: Array) -> Array:
            near = weights * (shares(ahead, FIFTH + NEAR) - shares(ahead, FIFTH - NEAR))
            terms = shares(ahead, FIFTH) * (y - dot(near, y)[:, None] / (2 * NEAR)) / FIFTH
            return np.asarray(terms - dot(terms, weights)[:, None])

        if influence is not None:
            influence += ranking.by_row(influence_on_mean(above) - influence_on_mean(below))
        return dot(weights * (shares(above, FIFTH) - shares(below, FIFTH)), y) / FIFTH
