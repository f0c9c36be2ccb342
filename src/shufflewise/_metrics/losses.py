"""Metrics that follow from a mean over rows."""

from abc import ABC

import numpy as np

from shufflewise._metrics.base import MeanLoss
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class SquaredError(MeanLoss):
    @property
    def unit(self) -> float:
        return float(np.clip(self.target.unit, 1e-150, 1e150) ** 2)  # Itself within range.

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.square(errors, out=errors))

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.mean)


class RootSquaredError(SquaredError):
    is_linear = False

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(-np.sqrt(np.maximum(mean_loss, 0)))

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        least = 1e-40 * self.target.unit  # A perfect model has no finite slope.
        after, before = (
            0.5 / np.maximum(-self.from_loss(loss), least) for loss in (mean_loss + rise, mean_loss)
        )
        return after, after - before


class R2(SquaredError):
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
    @property
    def unit(self) -> float:
        return self.target.unit

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.abs(errors, out=errors))

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.median)


class Accuracy(MeanLoss):
    needs = ("class",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray(predictions != self.target.codes[rows], np.float64)

    def from_loss(self, mean_loss: Array) -> Array:
        return 1 - mean_loss


class BalancedAccuracy(Accuracy):
    def prepare(self) -> None:
        shares = self.target.class_weights
        cost = np.divide(1 / np.count_nonzero(shares), shares, out=0 * shares, where=shares > 0)
        self._cost = cost[self.target.codes]

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray((predictions != self.target.codes[rows]) * self._cost[rows])


class ProbabilityLoss(MeanLoss, ABC):
    needs = ("predict_proba",)

    def prepare(self) -> None:
        self._n_classes = self.target.n_classes

    def guess(self) -> Array:
        shares = self.target.class_weights.clip(0, 1)
        return np.broadcast_to(shares, (len(self.target.weights), self._n_classes))


class LogLoss(ProbabilityLoss):
    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes, tiny = self.target.codes[rows], np.finfo(predictions.dtype).eps
        of_truth = predictions[..., np.arange(len(codes)), codes]
        return np.asarray(-np.log(np.clip(of_truth, tiny, 1 - tiny), dtype=np.float64))


class Brier(ProbabilityLoss):
    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes, n_classes = self.target.codes[rows], predictions.shape[-1]
        counted = range(n_classes) if n_classes > 2 else [1]
        return np.asarray(sum((predictions[..., k] - 1.0 * (codes == k)) ** 2 for k in counted))


def _require_probabilities(predictions: Array) -> None:
    if predictions.min() < 0 or predictions.max() > 1:
        raise Undefined("the model's predictions are not probabilities")
