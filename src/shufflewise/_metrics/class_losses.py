"""Metrics of classes that follow from a mean over rows."""

from abc import ABC
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from shufflewise._metrics.base import MeanLoss
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class HitRate(MeanLoss, ABC):
    """1 - L, where the loss L is a share of misses."""

    perfect = 1.0

    def from_loss(self, mean_loss: Array) -> Array:
        return 1 - mean_loss


class ZeroOne(MeanLoss):
    """-mean([p ≠ y])."""

    needs = ("class",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray(predictions != self.target.codes[rows], np.float64)


class Accuracy(HitRate, ZeroOne):
    """1 - mean([p ≠ y])."""


class BalancedAccuracy(Accuracy):
    """1 - mean([p ≠ y] / (K share_y)): the mean recall of the K classes that y has."""

    depends_on_other_rows = True

    def prepare(self) -> None:
        shares = self.target.class_weights
        cost = np.divide(1 / np.count_nonzero(shares), shares, out=0 * shares, where=shares > 0)
        self._cost_of_a_miss = cost[self.target.codes]

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray((predictions != self.target.codes[rows]) * self._cost_of_a_miss[rows])


class OutputLoss(MeanLoss, ABC):
    """A loss of p_k, the model's output for each class k. Two classes may share one margin."""

    def prepare(self) -> None:
        self._n_classes = self.target.n_classes

    def guess(self) -> Array:
        shares = self.target.class_weights.clip(0, 1)  # Rounding may take a lone class past 1.
        return self._for_every_row(shares)

    def _for_every_row(self, by_class: Array) -> Array:
        assert self.shape
        return np.broadcast_to(by_class if self.shape[1:] else np.diff(by_class), self.shape)

    def _of_true_class(self, predictions: Array, rows: slice) -> Array:
        codes = self.target.codes[rows]
        return np.asarray(predictions[..., np.arange(len(codes)), codes])


class LogLoss(OutputLoss):
    """mean(log p_y), with p kept one rounding step from 0 and 1, as in scikit-learn."""

    needs = ("predict_proba",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        of_true_class = self._of_true_class(predictions, rows)
        step = np.finfo(predictions.dtype).eps
        return np.asarray(-np.log(np.clip(of_true_class, step, 1 - step), dtype=np.float64))


@dataclass(eq=False)
class Brier(OutputLoss):
    """-mean(sum_k (p_k - [y = k])²). Of two classes only one counts, as in scikit-learn."""

    needs = ("predict_proba",)
    pos_label: Hashable = None

    def prepare(self) -> None:
        super().prepare()
        one = 1 if self.pos_label is None else self.target.positive(self.pos_label)
        self._counted = range(self._n_classes) if self._n_classes > 2 else [one]

    def losses(self, predictions: Array, rows: slice) -> Array:
        _require_probabilities(predictions)
        codes = self.target.codes[rows]
        errors = (predictions[..., k] - (codes == k).astype(np.float64) for k in self._counted)
        return np.asarray(sum(error**2 for error in errors))


@dataclass(eq=False)
class TopK(HitRate, OutputLoss):
    """1 - mean([k or more classes rank above y]).

    As in scikit-learn, the later class wins a tie, unless there are only two.
    """

    needs = ("decision_function", "predict_proba")
    k: int = 2

    def losses(self, predictions: Array, rows: slice) -> Array:
        if np.isnan(predictions.min()):
            raise Undefined("the model predicts NaN")
        codes = self.target.codes[rows]
        if self._n_classes == 2:
            is_margin = self.response == "decision_function"
            n_above = (predictions > 0 if is_margin else predictions[..., 1] > 0.5) != codes
        else:
            own = self._of_true_class(predictions, rows)
            by_class = enumerate(np.moveaxis(predictions, -1, 0))
            n_above = sum((each > own) | ((each == own) & (codes < k)) for k, each in by_class)
        return np.asarray(n_above >= self.k, np.float64)


class Hinge(OutputLoss):
    """-mean(max(0, 1 - margin)), where the margin is the lead of y's output over all others."""

    needs = ("decision_function",)

    def losses(self, predictions: Array, rows: slice) -> Array:
        codes = self.target.codes[rows]
        if self._n_classes == 2:
            margins = predictions * (2.0 * codes - 1)
        else:
            by_class = enumerate(np.moveaxis(predictions, -1, 0))
            rival = np.max([np.where(codes == k, -np.inf, each) for k, each in by_class], axis=0)
            margins = self._of_true_class(predictions, rows) - rival
        return np.asarray(np.maximum(1 - margins, 0), np.float64)

    def guess(self) -> Array:
        """A lead of 1 pays only for a class that has over half of the weight."""
        return self._for_every_row(1.0 * (self.target.class_weights > 0.5))


def _require_probabilities(predictions: Array) -> None:
    if predictions.min() < 0 or predictions.max() > 1:
        raise Undefined("the model's predictions are not probabilities")
