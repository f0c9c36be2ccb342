"""A target of several columns, whose score is a weighted mean of the columns' own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shufflewise._metrics.base import MeanLoss, Metric, Target, WholeSampleMetric
from shufflewise._metrics.explained import Explained
from shufflewise._utils.arrays import Array
from shufflewise._utils.ranking import dot


@dataclass(eq=False, kw_only=True)
class ByColumn(Metric):
    """sum_j share_j score_j. Predictions have the columns on their last axis."""

    of_column: Callable[[Target, str], Metric]
    multioutput: str | Array = "uniform_average"
    """Or "variance_weighted", or a weight for each column."""

    def prepare(self) -> None:
        target = self.target
        classes = None if self.response == "predict" else np.arange(2)
        self.parts = [
            self.of_column(Target(y, y, target.sample_weight, classes), self.response)
            for y in target.values.T
        ]
        self.perfect = self.parts[0].perfect
        if not isinstance(self.multioutput, str):
            sizes = np.asarray(self.multioutput, np.float64)
        elif self.multioutput == "variance_weighted":
            sizes = target.weights @ (target.numbers - target.weights @ target.numbers) ** 2
        else:
            sizes = np.ones(len(self.parts))
        self.shares = sizes / sizes.sum()

    def guess(self) -> Array:
        if self.response != "predict":
            return np.zeros(self.target.values.shape)
        return np.stack([part.guess() for part in self.parts], axis=-1)


class ColumnLosses(ByColumn, MeanLoss):
    """For scores that are linear in a mean loss. Their mean is again such a score.

    A share that is explained counts each column's loss in units of its null loss. Its noise
    treats the null losses as one, which is exact for "variance_weighted".
    """

    depends_on_other_rows = True

    def prepare(self) -> None:
        super().prepare()
        self._parts = [part for part in self.parts if isinstance(part, MeanLoss)]
        null_losses = [part.null_loss for part in self.parts if isinstance(part, Explained)]
        self._is_explained = bool(null_losses)
        self._factors = self.shares / (null_losses or 1)

    @property
    def unit(self) -> float:
        return 1.0 if self._is_explained else max(part.unit for part in self._parts)

    def losses(self, predictions: Array, rows: slice) -> Array:
        total = np.zeros_like(predictions[..., 0], np.float64)
        for j, part in enumerate(self._parts):
            losses = part.losses(predictions[..., j], rows)
            total += np.multiply(losses, self._factors[j], out=losses)
        return total

    def from_loss(self, mean_loss: Array) -> Array:
        return self.perfect - mean_loss

    def other_terms(self, losses: Array) -> Array:
        return self.losses(self.guess(), slice(None))

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        return np.ones_like(rise), -rise * self._is_explained


class ColumnScores(ByColumn, WholeSampleMetric):
    """For all other scores. A row's influence is the same mean of those in each column."""

    @property
    def hidden_share(self) -> float:
        return max(
            each.hidden_share if isinstance(each, WholeSampleMetric) else 0 for each in self.parts
        )

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        total = np.zeros(len(predictions))
        for j, part in enumerate(self.parts):
            own = None if influence is None else np.zeros(influence.shape)
            total += self.shares[j] * _evaluate(part, predictions[..., j], own)
            if influence is not None:
                influence += self.shares[j] * own
        return total


def _evaluate(metric: Metric, predictions: Array, influence: Array | None) -> Array:
    """Also take a function of a mean loss L, where influence = slope × (L - the row's loss)."""
    if isinstance(metric, WholeSampleMetric):
        return metric.evaluate(predictions, influence)
    assert isinstance(metric, MeanLoss)
    losses = metric.losses(predictions, slice(None))
    mean_loss = dot(np.ascontiguousarray(losses), metric.target.weights)
    if influence is not None:
        slope, _ = metric.slopes(mean_loss, np.zeros(len(mean_loss)))
        influence += slope[:, None] * (mean_loss[:, None] - losses)
    return metric.from_loss(mean_loss)
