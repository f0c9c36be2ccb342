"""The share of a loss that a model explains: R², the D² scores and explained variance."""

from abc import ABC
from dataclasses import dataclass

import numpy as np

from shufflewise._metrics.base import MeanLoss, WholeSampleMetric
from shufflewise._metrics.class_losses import Brier, LogLoss
from shufflewise._metrics.losses import Deviance, Pinball, SquaredError
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import dot


@dataclass(eq=False)
class Explained(MeanLoss, ABC):
    """1 - L / N, so drop = R / N, for the mean loss L and its rise R.

    N is the null loss, that of the best guess, and is itself a mean over rows. The guess is at
    a minimum of N, so its own noise does not move N.
    """

    perfect = 1.0
    known_null_loss: float | None = None
    """That of the whole table, where the target is only a part or a summary of it."""

    def prepare(self) -> None:
        super().prepare()
        target = self.target
        target.require_varying(target.numbers if self.response == "predict" else target.codes)
        self.null_loss = self.known_null_loss or float(self.null_losses() @ target.weights)
        if self.null_loss <= 0:
            raise Undefined("a constant predicts y without loss")

    def null_losses(self) -> Array:
        return self.losses(self.guess(), slice(None))

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(1 - mean_loss / self.null_loss)

    def other_terms(self, losses: Array) -> Array:
        return self.null_losses()

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        return np.full_like(rise, 1 / self.null_loss), -rise / self.null_loss / self.null_loss


class R2(Explained, SquaredError):
    """Of squared error, whose null loss is the variance of y."""


@dataclass(eq=False)
class D2Deviance(Explained, Deviance):
    """Of a Tweedie deviance."""


@dataclass(eq=False)
class D2Pinball(Explained, Pinball):
    """Of the pinball loss, which at alpha = 1/2 is half the absolute error."""


class D2LogLoss(Explained, LogLoss):
    """Of log loss."""


@dataclass(eq=False)
class D2Brier(Explained, Brier):
    """Of the Brier score."""


class ExplainedVariance(WholeSampleMetric):
    """1 - U, where U = mean(e²), for errors e and a target y at mean 0, in units of y's deviation.

    influence = U y² - e²
    """

    chance = 0.0

    def prepare(self) -> None:
        target = self.target
        target.require_varying(target.numbers)
        self._deviation = np.sqrt(target.weights @ (target.numbers - target.mean) ** 2)
        self._squares = ((target.numbers - target.mean) / self._deviation) ** 2

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        errors = np.subtract(predictions, self.target.numbers, order="C")
        errors -= dot(errors, self.target.weights)[:, None]
        errors /= self._deviation
        squares = np.square(errors, out=errors)
        unexplained = dot(squares, self.target.weights)
        if influence is not None:
            influence += unexplained[:, None] * self._squares - squares
        return 1 - unexplained
