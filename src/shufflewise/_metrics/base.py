"""What a metric is: a target, prepared once, against which many prediction vectors are scored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shufflewise._data.sample import take_rows
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking
from shufflewise._utils.wording import listed, quoted

ORDINARY_SIZE = 1e30  # Up to this, and down to its inverse, even fourth powers stay within range.


@dataclass(frozen=True)
class Target:
    y: Any
    """In the caller's container."""
    values: Array
    sample_weight: Array | None
    classes: Array | None
    """What the model can predict, if it says."""

    def take(self, rows: Array) -> "Target":
        return Target(
            take_rows(self.y, rows),
            self.values[rows],
            take_rows(self.sample_weight, rows),
            self.classes,
        )

    @cached_property
    def weights(self) -> Array:
        """They add up to 1."""
        weights = np.ones(len(self.values)) if self.sample_weight is None else self.sample_weight
        if not weights.any():
            raise Undefined("every row has weight 0")
        return np.asarray(weights / weights.sum())

    @cached_property
    def uneven_weights(self) -> Array | None:
        return self.weights if self.weights.min() < self.weights.max() else None

    @cached_property
    def commonest(self) -> int:
        return int(self.class_weights.argmax())

    @cached_property
    def numbers(self) -> Array:
        try:
            numbers = self.values.astype(np.float64)
        except (TypeError, ValueError):
            raise Undefined(f"y is not numeric: it has {quoted(self.values[0])}") from None
        if not np.isfinite(numbers).all():
            raise Undefined("y has an infinite value")
        return numbers

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.numbers)

    @cached_property
    def median(self) -> float:
        return float(np.median(self.numbers))

    @cached_property
    def variance(self) -> float:
        return float(self.weights @ (self.numbers - self.mean) ** 2)

    @cached_property
    def unit(self) -> float:
        """The size of y if that is extreme, and otherwise 1."""
        size = float(abs(self.numbers).max())
        return size if size > ORDINARY_SIZE or 0 < size < 1 / ORDINARY_SIZE else 1.0

    def require_varying(self, numbers: Array) -> None:
        if np.ptp(numbers[self.weights > 0]) == 0:
            raise Undefined("y is the same in every row")

    @cached_property
    def labels(self) -> list[Any]:
        """The model's classes, then any others that y has."""
        present = sorted(pd.unique(self.values).tolist())
        if self.classes is None:
            return present
        known = self.classes.tolist()
        if not set(known).intersection(present):
            raise Undefined(f"y has {listed(present)}, but the model's classes are {listed(known)}")
        if self.values.dtype.kind == "f" and any(label % 1 for label in set(present) - set(known)):
            raise Undefined("y is continuous")
        return [*known, *(label for label in present if label not in known)]

    @cached_property
    def codes(self) -> Array:
        """Each row's position in `labels`."""
        codes, present = pd.factorize(self.values)
        position = {label: code for code, label in enumerate(self.labels)}
        return np.asarray(np.take([position[label] for label in present.tolist()], codes))

    @cached_property
    def class_weights(self) -> Array:
        return np.bincount(self.codes, self.weights, len(self.labels))

    @property
    def n_classes(self) -> int:
        """The number of classes, for metrics that need the model to have an output for each."""
        if self.classes is not None and (unseen := self.labels[len(self.classes) :]):
            raise Undefined(f"y has {listed(unseen)}, which the model was not trained on")
        return len(self.labels)

    @property
    def positive(self) -> int:
        """Class 1, as in scikit-learn, or else the later of two: "yes" rather than "no"."""
        return self.labels.index(1) if 1 in self.labels else len(self.labels) - 1

    def require_present(self, codes: Any) -> None:
        if absent := [self.labels[code] for code in codes if not self.class_weights[code]]:
            raise Undefined(f"y has no row of class {listed(absent)}")


class Metric:
    """Greater is better. Predictions are by row, or by row and class, after any leading axes."""

    needs: ClassVar[tuple[str, ...]] = ("predict",)
    chance: ClassVar[float | None] = None
    """The score of `guess`, if it is always the same."""

    def __init__(self, target: Target, response: str) -> None:
        self.target, self.response = target, response
        self.prepare()

    @classmethod
    def responses(cls, target: Target) -> tuple[str, ...]:
        """Return the responses that it can score, best first."""
        return cls.needs

    def prepare(self) -> None:
        """Do the work that depends on the target alone, and refuse one that cannot be scored."""

    @property
    def shape(self) -> tuple[int, ...] | None:
        """That of one vector of predictions, or None for any."""
        target, n_rows = self.target, len(self.target.weights)
        if self.response in ("predict", "class"):
            return (n_rows,)
        n_classes = len(target.labels if target.classes is None else target.classes)
        is_lone = self.response == "decision_function" and n_classes == 2
        return (n_rows,) if is_lone else (n_rows, n_classes)

    def guess(self) -> Array:
        """Return the same prediction for every row, as a model without features would make it."""
        assert self.shape
        return (
            np.full(self.shape, self.target.commonest)
            if self.response == "class"
            else np.zeros(self.shape)
        )


class WholeSampleMetric(Metric, ABC):
    """A metric that needs all the rows at once."""

    @abstractmethod
    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        """Score several vectors, stacked along the first axis.

        Add to `influence`, by vector and row, how the score changes with that row's weight.
        """

    @property
    def hidden_share(self) -> float:
        """The most of the score's variance that the influences can miss."""
        return 0.0

    def weights_by_place(self, ranking: Ranking) -> Array:
        uneven = self.target.uneven_weights
        return self.target.weights if uneven is None else ranking.by_place(uneven)


class MeanLoss(Metric, ABC):
    """A metric that follows from a weighted mean over rows, and so can take them in pieces."""

    is_linear: ClassVar[bool] = True
    """Whether the mean of its scores is the score of the mean loss."""

    @abstractmethod
    def losses(self, predictions: Array, rows: slice) -> Array:
        """Return a new float64 array with the loss of each of these rows."""

    @property
    def unit(self) -> float:
        """The size of the losses if that is extreme, and otherwise 1."""
        return 1.0

    def from_loss(self, mean_loss: Array) -> Array:
        return -mean_loss

    def other_terms(self, losses: Array) -> Array:
        """Return values by row on whose mean a drop depends, besides the rise in mean loss."""
        return losses

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        """Return how a drop changes with the rise, and with the mean of the other terms."""
        return np.ones_like(rise), np.zeros_like(rise)
