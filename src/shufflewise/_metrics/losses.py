"""Metrics that follow from a mean over rows."""

import numpy as np

from shufflewise._common import Array
from shufflewise._metrics.base import MeanLoss, Undefined


class SquaredError(MeanLoss):
    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.square(errors, out=errors))


class RootSquaredError(SquaredError):
    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(-np.sqrt(np.maximum(mean_loss, 0)))


class R2(SquaredError):
    def prepare(self) -> None:
        y, weights = self.target.varying_numbers(), self.target.weights
        self._variance = weights @ (y - weights @ y) ** 2

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(1 - mean_loss / self._variance)


class AbsoluteError(MeanLoss):
    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.abs(errors, out=errors))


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


class LogLoss(MeanLoss):
    needs = ("predict_proba",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes, tiny = self.target.codes[rows], np.finfo(predictions.dtype).eps
        of_truth = predictions[..., np.arange(len(codes)), codes]
        return np.asarray(-np.log(np.clip(of_truth, tiny, 1 - tiny), dtype=np.float64))


class Brier(MeanLoss):
    needs = ("predict_proba",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes, n_classes = self.target.codes[rows], predictions.shape[-1]
        counted = range(n_classes) if n_classes > 2 else [1]
        return np.asarray(sum((predictions[..., k] - 1.0 * (codes == k)) ** 2 for k in counted))


def _require_probabilities(predictions: Array) -> None:
    if predictions.min() < 0 or predictions.max() > 1:
        raise Undefined("the model's predictions are not probabilities")
