"""Metrics that follow from a mean over rows. L is the mean loss, and R its rise in a shuffle."""

from abc import ABC

import numpy as np

from shufflewise._metrics.base import MeanLoss
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

LARGEST_SQUARABLE = 1e150
"""The squares of this and of its inverse are still within the range of a float."""
LEAST_ERROR = 1e-40
"""In units of y. It stands in for an error of 0, at which a square root has no finite slope."""


class SquaredError(MeanLoss):
    """-mean((p - y)²)."""

    @property
    def unit(self) -> float:
        return float(np.clip(self.target.unit, 1 / LARGEST_SQUARABLE, LARGEST_SQUARABLE) ** 2)

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.square(errors, out=errors))

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.mean)


class RootSquaredError(SquaredError):
    """-sqrt(mean((p - y)²)), so drop = sqrt(L + R) - sqrt(L)."""

    is_linear = False

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(-np.sqrt(np.maximum(mean_loss, 0)))

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        least = LEAST_ERROR * self.target.unit
        before = 0.5 / np.maximum(-self.from_loss(mean_loss), least)
        after = 0.5 / np.maximum(-self.from_loss(mean_loss + rise), least)
        return after, after - before


class R2(SquaredError):
    """1 - mean((p - y)²) / V, so drop = R / V. V is the variance of y, itself a mean over rows."""

    def prepare(self) -> None:
        self.target.require_varying(self.target.numbers)
        self.variance = self.target.variance

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(1 - mean_loss / self.variance)

    def other_terms(self, losses: Array) -> Array:
        return self.losses(self.guess(), slice(None))

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        return np.full_like(rise, 1 / self.variance), -rise / self.variance / self.variance


class AbsoluteError(MeanLoss):
    """-mean(|p - y|)."""

    @property
    def unit(self) -> float:
        return self.target.unit

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.abs(errors, out=errors))

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.median)


class Accuracy(MeanLoss):
    """1 - mean([p ≠ y])."""

    needs = ("class",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray(predictions != self.target.codes[rows], np.float64)

    def from_loss(self, mean_loss: Array) -> Array:
        return 1 - mean_loss


class BalancedAccuracy(Accuracy):
    """1 - mean([p ≠ y] / (K share_y)): the mean recall of the K classes that y has."""

    def prepare(self) -> None:
        shares = self.target.class_weights
        cost = np.divide(1 / np.count_nonzero(shares), shares, out=0 * shares, where=shares > 0)
        self._cost_of_a_miss = cost[self.target.codes]

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray((predictions != self.target.codes[rows]) * self._cost_of_a_miss[rows])


class ProbabilityLoss(MeanLoss, ABC):
    """A loss of p_k, the probability that the model gives to each class k."""

    needs = ("predict_proba",)

    def prepare(self) -> None:
        self._n_classes = self.target.n_classes

    def guess(self) -> Array:
        shares = self.target.class_weights.clip(0, 1)  # Rounding may take a lone class past 1.
        return np.broadcast_to(shares, (len(self.target.weights), self._n_classes))


class LogLoss(ProbabilityLoss):
    """mean(log p_y), with p kept one rounding step from 0 and 1, as in scikit-learn."""

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes = self.target.codes[rows]
        of_true_class = predictions[..., np.arange(len(codes)), codes]
        step = np.finfo(predictions.dtype).eps
        return np.asarray(-np.log(np.clip(of_true_class, step, 1 - step), dtype=np.float64))


class Brier(ProbabilityLoss):
    """-mean(sum_k (p_k - [y = k])²). Of two classes only the second counts, as in scikit-learn."""

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes = self.target.codes[rows]
        counted = range(self._n_classes) if self._n_classes > 2 else [1]
        errors = (predictions[..., k] - (codes == k).astype(np.float64) for k in counted)
        return np.asarray(sum(error**2 for error in errors))


def _require_probabilities(predictions: Array) -> None:
    if predictions.min() < 0 or predictions.max() > 1:
        raise Undefined("the model's predictions are not probabilities")
