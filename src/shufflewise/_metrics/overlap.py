"""Precision, recall, F-beta and Jaccard: how far the predicted members overlap the true ones."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._metrics.confusion import ConfusionMetric, by_cell, inverse
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import dot


class Counts(NamedTuple):
    """The members that are rightly predicted, predicted, and true. Or a score's slope in each."""

    hits: Array
    predicted: Array
    true: Array


class Ratio(NamedTuple):
    """hits / D, where the divisor D adds up the counts with these factors."""

    hits: float
    predicted: float
    true: float

    @classmethod
    def f_beta(cls, beta: float) -> Self:
        return cls(0, 1 / (1 + beta**2), 1 - 1 / (1 + beta**2))

    def of(self, counts: Counts, zero_division: float | str) -> tuple[Array, Array]:
        """Return the ratios, which are `zero_division` where D is 0, and 1 / D."""
        divisor = self.predicted * counts.predicted + self.true * counts.true
        by_divisor = inverse(divisor + self.hits * counts.hits)
        return np.where(by_divisor > 0, counts.hits * by_divisor, zero_division == 1), by_divisor


PRECISION, RECALL, F1 = Ratio.f_beta(0), Ratio.f_beta(np.inf), Ratio.f_beta(1)
JACCARD = Ratio(hits=-1, predicted=1, true=1)


@dataclass(eq=False)
class Overlap(WholeSampleMetric, ABC):
    """sum_k share_k ratio_k, over the classes k. The micro average pools their counts instead.

    With D_k the ratio's divisor, and c the factor of a count in it, the slope in that count is

        share_k ([the count is the hits] - c ratio_k) / D_k

    Where the shares follow the true counts, the slope in those has (ratio_k - score) / total more.
    """

    ratio: Ratio = F1
    average: str = "binary"
    zero_division: float | str = "warn"
    is_at_random: bool = False
    """Whether to score the predictions as if dealt out at random: hits = predicted × true."""

    def of_counts(self, counts: Counts, is_counted: Array) -> tuple[Array, Counts]:
        """Return the scores and their slopes. All is by vector and class."""
        given = counts
        if self.is_at_random:
            counts = counts._replace(hits=counts.predicted * counts.true)
        if self.average == "micro":
            counts = Counts(*(each.sum(axis=1, keepdims=True) for each in counts))
            is_counted = np.ones((1, 1))
        sizes = counts.true if self.average == "weighted" else is_counted
        total = sizes.sum(axis=1, keepdims=True)
        ratios, by_divisor = self.ratio.of(counts, self.zero_division)
        scores = dot(sizes / total, ratios)

        gain = np.broadcast_to(sizes / total * by_divisor, given.hits.shape)
        hits, predicted, true = (-factor * ratios * gain for factor in self.ratio)
        hits += gain
        if self.average == "weighted":
            true += (ratios - scores[:, None]) / total
        if self.is_at_random:
            predicted += hits * given.true
            true += hits * given.predicted
            hits[:] = 0
        return scores, Counts(hits, predicted, true)

    @abstractmethod
    def members(self, predictions: Array) -> Array:
        """Return whether each row is predicted to be of each class that can count."""

    def hidden_step(self, baseline: Array) -> float:
        """sqrt(sum_k (share_k / m_k)² / 2), for the precision of classes predicted in m_k rows.

        If those are all right, or all wrong, they have no influence, however few they are.
        """
        if self.ratio != PRECISION or self.average == "micro":
            return 0.0
        weights, target = self.target.weights, self.target
        n_rows = self.members(baseline)[weights > 0].sum(axis=0)
        sizes = np.ones(len(n_rows))
        if self.average == "weighted":
            sizes = target.class_weights if self.is_by_class else weights @ target.numbers
        return float(np.linalg.norm(sizes / sizes.sum() * inverse(n_rows)) / np.sqrt(2))

    def by_chance(self, baseline: Array) -> tuple[Self, Array]:
        """Return the better of a constant guess and the model's own predictions, dealt at random.

        Recall takes no constant, since to predict every member makes it perfect.
        """
        rivals = [(replace(self, is_at_random=True), baseline)]
        if self.ratio != RECALL:
            rivals.append((self, self.guess()))
        return max(rivals, key=lambda rival: rival[0].evaluate(rival[1][None], None)[0])


@dataclass(eq=False)
class ClassOverlap(Overlap, ConfusionMetric):
    """Each row is of one class. The binary average counts only the positive class, of two."""

    pos_label: Hashable = None

    def prepare(self) -> None:
        if self.average != "binary":
            return
        if len(self.target.labels) > 2:
            raise Undefined('there are more than two classes; use its "macro" or "weighted" form')
        self._positive = self.target.positive(self.pos_label)
        if self.zero_division == "warn" and self.ratio not in (PRECISION, JACCARD):
            self.target.require_present([self._positive])  # These rest on recall.

    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        classes = np.arange(matrices.shape[1])
        counts = Counts(matrices[:, classes, classes], matrices.sum(axis=1), matrices.sum(axis=2))
        is_counted = (classes == self._positive)[None] if self.average == "binary" else occurs
        scores, in_counts = self.of_counts(counts, is_counted)
        slopes = by_cell(in_counts.true, in_counts.predicted)
        slopes[:, classes, classes] += in_counts.hits
        return scores, slopes

    def members(self, predictions: Array) -> Array:
        counted = [self._positive] if self.average == "binary" else range(len(self.target.labels))
        return np.asarray(predictions[:, None] == np.array(counted))

    def guess(self) -> Array:
        if self.average != "binary":
            return super().guess()
        return np.full(len(self.target.weights), self._positive)
