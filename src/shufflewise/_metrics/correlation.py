"""The information coefficient: how predictions correlate with the target."""

import numpy as np

from shufflewise._metrics.base import Target, WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking, dot


class PearsonIC(WholeSampleMetric):
    """Constant predictions rank nothing, and count as 0."""

    chance = 0.0

    @classmethod
    def responses(cls, target: Target) -> tuple[str, ...]:
        if target.classes is None:
            return ("predict",)
        lone_score = ("decision_function",) if len(target.classes) == 2 else ()
        return ("predict_proba", *lone_score, "predict")

    def prepare(self) -> None:
        self.y = self.numbers_of(self.target)
        self.target.require_varying(self.y)
        self._y, self._y_scale = _standard(self._centred_target(), self.target.weights)

    @staticmethod
    def numbers_of(target: Target) -> Array:
        """Two classes that are named in text count as 0 and 1."""
        is_binary = target.classes is not None and len(target.classes) == 2
        return (
            1.0 * target.codes
            if is_binary and target.values.dtype.kind in "OUS"
            else target.numbers
        )

    def _centred_target(self) -> Array:
        return np.asarray(self.y - self.target.weights @ self.y)

    def as_numbers(self, predictions: Array) -> Array:
        """A classifier ranks rows by their expected class."""
        if predictions.ndim == 2:
            return predictions
        assert self.target.classes is not None
        if len(self.target.classes) == 2:
            return predictions[..., 1]
        if self.target.classes.dtype.kind not in "iuf":
            raise Undefined("the classes have no order")
        return np.asarray((predictions * self.target.classes).sum(axis=-1))

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        weights, x = self.target.weights, self.as_numbers(predictions)
        # Taking away one of its values leaves a constant at exactly 0.
        x = np.subtract(x, x[:, [weights.argmax()]], dtype=float, order="C")
        x, _ = _standard(x - dot(x, weights)[:, None], weights)
        correlation = dot(x * weights, self._y)
        if influence is not None:
            influence += _direct_pull(x, self._y, correlation)
        return correlation


class SpearmanIC(PearsonIC):
    def _centred_target(self) -> Array:
        self._y_ranking = ranking = Ranking(self.y[None])
        return np.asarray(ranking.by_row(ranking.centred_ranks(self.target.uneven_weights))[0])

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        ranking = Ranking(self.as_numbers(predictions))
        weights, y = self.weights_by_place(ranking), ranking.by_place(self._y)
        x, x_scale = _standard(ranking.centred_ranks(self.target.uneven_weights), weights)
        correlation = dot(x * weights, y)
        if influence is not None:
            # A row also lifts the ranks of the rows above it, in the predictions and in y.
            r, in_y = correlation[:, None], self._y_ranking
            through_x = ranking.lead(weights * (y - r * x)) * x_scale
            influence += ranking.by_row(_direct_pull(x, y, correlation) - through_x)
            through_y = in_y.lead(in_y.by_place(ranking.by_row(weights * (x - r * y))))
            influence -= in_y.by_row(through_y) * self._y_scale
        return correlation


def _standard(centred: Array, weights: Array) -> tuple[Array, Array]:
    """Return values with unit variance, and the factor that gave it. A constant stays 0."""
    deviation = np.sqrt(dot(centred * weights, centred))[..., None]
    scale = np.divide(1, deviation, out=np.zeros(deviation.shape), where=deviation != 0)
    return centred * scale, scale


def _direct_pull(x: Array, y: Array, correlation: Array) -> Array:
    return np.asarray(x * y - correlation[:, None] * (x**2 + y**2) / 2)
