"""The information coefficient: how predictions correlate with the target."""

import numpy as np

from shufflewise._metrics.base import Metric, Target, WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking, dot


class OrderMetric(Metric):
    """A metric of one number for each row, which a regressor or a classifier can give."""

    @classmethod
    def responses(cls, target: Target) -> tuple[str, ...]:
        if target.classes is None:
            return ("predict",)
        margin = ("decision_function",) if len(target.classes) == 2 else ()
        return ("predict_proba", *margin, "predict")

    @staticmethod
    def numbers_of(target: Target) -> Array:
        """Return a target as numbers. Two classes that are named in text count as 0 and 1."""
        is_binary = target.classes is not None and len(target.classes) == 2
        is_text = target.values.dtype.kind in "OUS"
        return target.codes.astype(float) if is_binary and is_text else target.numbers

    def as_numbers(self, predictions: Array) -> Array:
        """Return one number by vector and row. Probabilities give the expected class."""
        if predictions.ndim == 2:
            return predictions
        assert self.target.classes is not None
        if len(self.target.classes) == 2:
            return predictions[..., 1]
        if self.target.classes.dtype.kind not in "iuf":
            raise Undefined("the classes have no order")
        return np.asarray((predictions * self.target.classes).sum(axis=-1))


class PearsonIC(OrderMetric, WholeSampleMetric):
    """r = mean(x y), where x and y are the predictions and the target at mean 0 and variance 1.

    Constant predictions rank nothing, and score 0.
    """

    chance = 0.0

    def prepare(self) -> None:
        self.y = self.numbers_of(self.target)
        self.target.require_varying(self.y)
        self._standard_y, self._y_scale = _standardised(self._centred_y(), self.target.weights)

    def _centred_y(self) -> Array:
        return np.asarray(self.y - self.target.weights @ self.y)

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        weights = self.target.weights
        x = self.as_numbers(predictions)
        # Taking away one of its own values leaves a constant vector at exactly 0.
        x = np.subtract(x, x[:, [weights.argmax()]], dtype=float, order="C")
        x, _ = _standardised(x - dot(x, weights)[:, None], weights)
        correlation = dot(x * weights, self._standard_y)
        if influence is not None:
            influence += _pearson_influence(x, self._standard_y, correlation[:, None])
        return correlation


class SpearmanIC(PearsonIC):
    """Pearson's r between ranks. A row's rank is the weight below it less the weight above it.

    A row's weight also moves the ranks of the other rows. So, with s_x and s_y the standard
    deviations of the ranks, the influence of row i is Pearson's, plus

        sum_j w_j sign(x_j - x_i) (y_j - r x_j) / s_x     through the ranks of the predictions
        sum_j w_j sign(y_j - y_i) (x_j - r y_j) / s_y     through the ranks of the target
    """

    def _centred_y(self) -> Array:
        self._y_ranking = Ranking(self.y[None])
        ranks = self._y_ranking.centred_ranks(self.target.uneven_weights)
        return np.asarray(self._y_ranking.by_row(ranks)[0])

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        ranking = Ranking(self.as_numbers(predictions))
        weights = self.weights_by_place(ranking)
        x, x_scale = _standardised(ranking.centred_ranks(self.target.uneven_weights), weights)
        y = ranking.by_place(self._standard_y)
        correlation = dot(x * weights, y)
        if influence is not None:
            r = correlation[:, None]
            through_x = ranking.lead(weights * (y - r * x)) * x_scale
            influence += ranking.by_row(_pearson_influence(x, y, r) - through_x)
            residuals = self._y_ranking.by_place(ranking.by_row(weights * (x - r * y)))
            influence -= self._y_ranking.by_row(self._y_ranking.lead(residuals)) * self._y_scale
        return correlation


def _standardised(centred: Array, weights: Array) -> tuple[Array, Array]:
    """Return values with unit variance, and the factor that gave it. A constant stays 0."""
    deviation = np.sqrt(dot(centred * weights, centred))[..., None]
    scale = np.divide(1, deviation, out=np.zeros(deviation.shape), where=deviation != 0)
    return centred * scale, scale


def _pearson_influence(x: Array, y: Array, r: Array) -> Array:
    """Return x y - r (x² + y²) / 2, each row's influence on the r of standardised x and y."""
    return np.asarray(x * y - r * (x**2 + y**2) / 2)
