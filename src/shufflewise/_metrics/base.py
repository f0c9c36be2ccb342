"""What a metric is: a target, prepared once, against which many prediction vectors are scored.

In the formulas of this package, row i has the target y_i, the prediction p_i and the weight w_i.
The weights add up to 1, and every mean is weighted by them.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from shufflewise._data.sample import take_rows
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking
from shufflewise._utils.wording import listed, quoted

ORDINARY_SIZE = 1e30
"""Up to this, and down to its inverse, even fourth powers stay within the range of a float."""


@dataclass(frozen=True)
class Target:
    """The true values of some rows, and what metrics derive from them, each computed once."""

    y: Any
    """The values in the caller's container, for scorers that are not built in."""
    values: Array
    sample_weight: Array | None
    classes: Array | None
    """The classes that the model can predict, if it names any."""

    def take(self, rows: Array) -> "Target":
        sample_weight = take_rows(self.sample_weight, rows)
        return Target(take_rows(self.y, rows), self.values[rows], sample_weight, self.classes)

    @cached_property
    def weights(self) -> Array:
        """The rows' weights, scaled to add up to 1."""
        self.require_weight()
        weights = np.ones(len(self.values)) if self.sample_weight is None else self.sample_weight
        return np.asarray(weights / weights.sum())

    def require_weight(self) -> None:
        if self.sample_weight is not None and not self.sample_weight.any():
            raise Undefined("every row has weight 0")

    @cached_property
    def uneven_weights(self) -> Array | None:
        """The weights, or None if they are all equal, which allows faster ranking."""
        return self.weights if self.weights.min() < self.weights.max() else None

    @cached_property
    def numbers(self) -> Array:
        """The values as finite floats."""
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

    @property
    def typical(self) -> "Target":
        """Rows that are spread as the whole table's are, even if these are only a part of it."""
        return self

    @cached_property
    def unit(self) -> float:
        """The size of y if that is extreme, and otherwise 1. Sums of squares are kept in it."""
        size = float(abs(self.numbers).max())
        return size if size > ORDINARY_SIZE or 0 < size < 1 / ORDINARY_SIZE else 1.0

    def require_varying(self, numbers: Array) -> None:
        """Refuse a target whose `numbers` are the same in every row that has weight."""
        if np.ptp(numbers[self.weights > 0]) == 0:
            raise Undefined("y is the same in every row")

    @cached_property
    def labels(self) -> list[Hashable]:
        """The model's classes, then any others that y has."""
        present = sorted(pd.unique(self.values).tolist())
        if self.classes is None:
            return present
        known = self.classes.tolist()
        unseen = [label for label in present if label not in known]
        if unseen == present:
            raise Undefined(f"y has {listed(present)}, but the model's classes are {listed(known)}")
        if self.values.dtype.kind == "f" and not all(label.is_integer() for label in unseen):
            raise Undefined("y is continuous")
        return [*known, *unseen]

    @cached_property
    def codes(self) -> Array:
        """Each row's position in `labels`."""
        codes, present = pd.factorize(self.values)
        position = {label: code for code, label in enumerate(self.labels)}
        return np.asarray(np.take([position[label] for label in present.tolist()], codes))

    @cached_property
    def class_weights(self) -> Array:
        """Each label's share of the weight."""
        return np.bincount(self.codes, self.weights, len(self.labels))

    @property
    def n_classes(self) -> int:
        """The number of classes, for metrics that need the model to have an output for each."""
        if self.classes is not None and len(self.labels) > len(self.classes):
            unseen = self.labels[len(self.classes) :]
            raise Undefined(f"y has {listed(unseen)}, which the model was not trained on")
        return len(self.labels)

    def positive(self, label: Hashable = None) -> int:
        """Return the code of this class. By default it is 1, or else the later: "yes", not "no"."""
        if label is None:
            return self.labels.index(1) if 1 in self.labels else len(self.labels) - 1
        if label not in self.labels:
            raise Undefined(f"pos_label={quoted(label)} is not among {listed(self.labels)}")
        return self.labels.index(label)

    def require_present(self, codes: Iterable[int]) -> None:
        """Refuse a target in which one of these classes has no weight."""
        absent = [self.labels[code] for code in codes if not self.class_weights[code]]
        if absent:
            raise Undefined(f"y has no row of class {listed(absent)}")


class Scale(NamedTuple):
    """How to read a metric's scores."""

    perfect: float = 1.0
    sign: int = 1
    has_usable_error: bool = True

    @staticmethod
    def mean(scales: Sequence["Scale"], counts: Sequence[int] | None = None) -> "Scale":
        """Return the scale of a mean of scores. The best score may depend on the rows."""
        perfect = np.average([scale.perfect for scale in scales], weights=counts)
        return scales[0]._replace(perfect=float(perfect))


@dataclass(eq=False)
class Metric:
    """A score, of which greater is better.

    A vector of predictions is by row, or by row and class. Several are stacked on leading axes.
    `response` says what they are: the output of the model's method of that name, or "class" for
    the codes of the predicted classes. A metric with parameters is a dataclass, and they are
    its fields.
    """

    needs: ClassVar[tuple[str, ...]] = ("predict",)
    """The responses that the metric can score, best first."""
    chance: ClassVar[float | None] = None
    """The score of `guess`, if it is the same for every target."""
    perfect = 1.0
    """The best score. If that is 0, the score is a loss that has been negated."""

    target: Target
    response: str
    _: KW_ONLY
    is_reversed: bool = False
    """Whether the caller wants the score negated, which is done only in the result."""

    def __post_init__(self) -> None:
        self.prepare()

    def on(self, target: Target) -> Self:
        """Return the same metric for another target."""
        return replace(self, target=target)

    @property
    def scale(self) -> Scale:
        return Scale(self.perfect, -1 if self.is_reversed else 1)

    @property
    def is_by_class(self) -> bool:
        """Whether each row is of one class, so that a rare class makes the score noisy."""
        return self.response != "predict" and self.target.values.ndim == 1

    @classmethod
    def responses(cls, target: Target) -> tuple[str, ...]:
        """Return the responses that the metric can score against this target, best first."""
        return cls.needs

    def prepare(self) -> None:
        """Do the work that depends on the target alone, and refuse one that cannot be scored."""

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape of one vector of predictions, or None if any will do."""
        if self.response in ("predict", "class") or self.target.values.ndim > 1:
            return self.target.values.shape
        n_rows = len(self.target.weights)
        n_classes = len(self.target.labels if self.target.classes is None else self.target.classes)
        has_one_margin = self.response == "decision_function" and n_classes == 2
        return (n_rows,) if has_one_margin else (n_rows, n_classes)

    def guess(self) -> Array:
        """Return the same prediction for every row, as a model without features would make it."""
        assert self.shape
        constant = self.target.class_weights.argmax() if self.response == "class" else 0.0
        return np.full(self.shape, constant)

    def by_chance(self, baseline: Array) -> tuple[Self, Array]:
        """Return a metric and predictions whose score a model must beat to show any skill."""
        return self, self.guess()


class WholeSampleMetric(Metric, ABC):
    """A metric that needs all the rows at once.

    Its standard error comes from each row's influence: the slope of the score in that row's
    weight, with the weights rescaled to add up to 1 again.
    """

    skew_factor: ClassVar[float] = 1.0
    """It widens the intervals of large drops, but not the tests, where few rows carry the score."""

    @abstractmethod
    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        """Return a score for each vector, and add to `influence`, which is by vector and row."""

    @property
    def hidden_share(self) -> float:
        """The most of the score's variance that the influences can miss."""
        return 0.0

    def hidden_step(self, baseline: Array) -> float:
        """Return how far the luck of single rows can move the score, unseen by the influences."""
        return 0.0

    def weights_by_place(self, ranking: Ranking) -> Array:
        """Return the weights in the order of a ranking. Equal weights need no reordering."""
        uneven = self.target.uneven_weights
        return self.target.weights if uneven is None else ranking.by_place(uneven)


class MeanLoss(Metric, ABC):
    """A metric that follows from a mean of losses by row, and so can take the rows in pieces.

    With L the mean loss, and R its rise under a shuffle: drop = from_loss(L) - from_loss(L + R).
    """

    perfect = 0.0
    is_linear: ClassVar[bool] = True
    """Whether the mean of several scores is the score of their mean loss."""
    depends_on_other_rows: ClassVar[bool] = False
    """Whether a row's loss may change with the rows that are scored with it."""

    @abstractmethod
    def losses(self, predictions: Array, rows: slice) -> Array:
        """Return a new float64 array with the loss of each of these rows."""

    @property
    def unit(self) -> float:
        """The size of the losses if that is extreme, and otherwise 1."""
        return 1.0

    def from_loss(self, mean_loss: Array) -> Array:
        """Return the score that goes with a mean loss."""
        return -mean_loss

    def other_terms(self, losses: Array) -> Array:
        """Return values by row on whose mean a drop depends, besides the rise in mean loss."""
        return losses

    def slopes(self, mean_loss: Array, rise: Array) -> tuple[Array, Array]:
        """Return a drop's slope in the rise, and its slope in the mean of `other_terms`."""
        return np.ones_like(rise), np.zeros_like(rise)
