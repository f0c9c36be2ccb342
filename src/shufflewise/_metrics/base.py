"""What a metric is: a target, prepared once, against which many prediction vectors are scored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from shufflewise._common import Array, listed, quoted


class Undefined(ValueError):
    """The score does not exist for these rows. The message says why."""


@dataclass(frozen=True)
class Target:
    values: Array
    weights: Array
    """They add up to 1."""
    classes: Array | None
    """What the model can predict, if it says."""

    @cached_property
    def numbers(self) -> Array:
        try:
            numbers = self.values.astype(np.float64)
        except (TypeError, ValueError):
            raise Undefined(f"y is not numeric: it has {quoted(self.values[0])}") from None
        if not np.isfinite(numbers).all():
            raise Undefined("y has an infinite value")
        return numbers

    def varying_numbers(self) -> Array:
        if np.ptp(self.numbers[self.weights > 0]) == 0:
            raise Undefined("y is the same in every row")
        return self.numbers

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


class Metric(ABC):
    """Greater is better. Predictions are by row, or by row and class, after any leading axes."""

    needs: ClassVar[tuple[str, ...]] = ("predict",)
    """The responses that it can score, best first."""

    def __init__(self, target: Target, response: Any) -> None:
        self.target, self.response = target, response
        self.prepare()

    def prepare(self) -> None:  # noqa: B027
        """Do the work that depends on the target alone, and refuse one that cannot be scored."""

    @property
    def shape(self) -> tuple[int, ...] | None:
        """That of one vector of predictions, or None for any."""
        n_rows = len(self.target.weights)
        if self.response in ("predict", "class"):
            return (n_rows,)
        n_classes = self.target.n_classes
        is_lone = self.response == "decision_function" and n_classes == 2
        return (n_rows,) if is_lone else (n_rows, n_classes)

    @abstractmethod
    def scores(self, predictions: Array) -> Array:
        """Score each of several vectors, stacked along the first axis."""


class MeanLoss(Metric):
    """A metric that follows from a weighted mean over rows, and so can take them in pieces."""

    @abstractmethod
    def losses(self, predictions: Array, rows: slice) -> Array:
        """Return a new float64 array with the loss of each of these rows."""

    def from_loss(self, mean_loss: Array) -> Array:
        return -mean_loss

    def scores(self, predictions: Array) -> Array:
        return self.from_loss(self.losses(predictions, slice(None)) @ self.target.weights)
