"""Metrics of numbers that follow from a mean over rows.

L is the mean loss, and R its rise in a shuffle.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shufflewise._metrics.base import MeanLoss
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

LARGEST_SQUARABLE = 1e150
"""The squares of this and of its inverse are still within the range of a float."""
NEARLY_ZERO = 1e-40
"""It stands in for 0 where a root has no finite slope, or a deviance no value."""
LEAST_DIVISOR = np.finfo(np.float64).eps
"""What a percentage error divides by where y is 0, as in scikit-learn."""


class NumberLoss(MeanLoss, ABC):
    """A loss of a predicted number."""

    @abstractmethod
    def best_constant(self) -> float:
        """Return the number with the least mean loss."""

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.best_constant())


class SquaredError(NumberLoss):
    """-mean((p - y)²)."""

    @property
    def unit(self) -> float:
        return float(np.clip(self.target.unit, 1 / LARGEST_SQUARABLE, LARGEST_SQUARABLE) ** 2)

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.square(errors, out=errors))

    def best_constant(self) -> float:
        return self.target.mean


class SquaredLogError(NumberLoss):
    """-mean((log(1 + p) - log(1 + y))²)."""

    def prepare(self) -> None:
        if self.target.numbers.min() <= -1:
            raise Undefined("y has a value of -1 or less")
        self._logs = np.log1p(self.target.numbers)

    def losses(self, predictions: Array, rows: slice) -> Array:
        if predictions.min() <= -1:
            raise Undefined("the model predicts a value of -1 or less")
        errors = np.log1p(predictions, dtype=np.float64)
        errors -= self._logs[rows]
        return np.asarray(np.square(errors, out=errors))

    def best_constant(self) -> float:
        typical = self.target.typical
        return float(np.expm1(typical.weights @ np.log1p(typical.numbers)))


class Root(MeanLoss, ABC):
    """-sqrt(L), so drop = sqrt(L + R) - sqrt(L)."""

    is_linear = False

    def from_loss(self, mean_loss: Array) -> Array:
        return np.asarray(-np.sqrt(np.maximum(mean_loss, 0)))

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        least = NEARLY_ZERO * np.sqrt(self.unit)
        before = 0.5 / np.maximum(-self.from_loss(mean_loss), least)
        after = 0.5 / np.maximum(-self.from_loss(mean_loss + rise), least)
        return after, after - before


class RootSquaredError(Root, SquaredError):
    """-sqrt(mean((p - y)²))."""


class RootSquaredLogError(Root, SquaredLogError):
    """-sqrt(mean((log(1 + p) - log(1 + y))²))."""


class AbsoluteError(NumberLoss):
    """-mean(|p - y|)."""

    @property
    def unit(self) -> float:
        return self.target.unit

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.abs(errors, out=errors))

    def best_constant(self) -> float:
        return _quantile(self.target.typical.numbers, self.target.typical.weights, 0.5)


class PercentageError(NumberLoss):
    """-mean(|p - y| / |y|)."""

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(np.maximum(abs(self.target.numbers), LEAST_DIVISOR))

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        return np.asarray(np.divide(np.abs(errors, out=errors), self._sizes[rows], out=errors))

    def best_constant(self) -> float:
        typical = self.target.typical
        return _quantile(typical.numbers, typical.weights / self.on(typical)._sizes, 0.5)


@dataclass(eq=False)
class Pinball(NumberLoss):
    """-mean(max(alpha (y - p), (1 - alpha) (p - y)))."""

    alpha: float = 0.5

    @property
    def unit(self) -> float:
        return self.target.unit

    def losses(self, predictions: Array, rows: slice) -> Array:
        errors = predictions - self.target.numbers[rows]
        if_too_low = -self.alpha * errors
        errors *= 1 - self.alpha
        return np.asarray(np.maximum(errors, if_too_low, out=errors))

    def best_constant(self) -> float:
        return _quantile(self.target.typical.numbers, self.target.typical.weights, self.alpha)


@dataclass(eq=False)
class Deviance(NumberLoss):
    """-2 mean(d), for the Tweedie distribution of any power but 0, which is squared error.

    power 1, Poisson's    d = y log(y / p) - y + p
    power 2, gamma        d = y / p - log(y / p) - 1
    any other             d = max(y, 0)^b / (a b) - y p^a / a + p^b / b

    where a = 1 - power and b = 2 - power.
    """

    power: float = 1

    def prepare(self) -> None:
        least = self.target.numbers.min()
        if self.power >= 2 and least <= 0:
            raise Undefined("y has a value of 0 or less")
        if self.power >= 1 and least < 0:
            raise Undefined("y has a negative value")

    def losses(self, predictions: Array, rows: slice) -> Array:
        if predictions.min() <= 0:
            raise Undefined("the model predicts a value of 0 or less")
        y, p = self.target.numbers[rows], np.asarray(predictions, np.float64)
        if self.power == 1:
            d = np.where(y > 0, y, 1) / p  # Where y is 0, any finite logarithm will do.
            np.log(d, out=d)
            d *= y
            d += p
            d -= y
        elif self.power == 2:
            d = y / p
            d -= np.log(d)
            d -= 1
        else:
            a, b = 1 - self.power, 2 - self.power
            d = p * (1 / b)
            d -= y / a
            d *= p**a
            d += np.maximum(y, 0) ** b / (a * b)
        d *= 2
        return np.asarray(d)

    def best_constant(self) -> float:
        return max(self.target.mean, NEARLY_ZERO)


def _quantile(values: Array, weights: Array, share: float) -> float:
    """Return the least value that has this share of the weight at or below it."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, share * running[-1])]])
