"""Metrics of rows that each have any number of labels. y and p have a column of 0 or 1 for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shufflewise._metrics.base import MeanLoss
from shufflewise._metrics.class_losses import HitRate
from shufflewise._metrics.overlap import F1, RECALL, Counts, Overlap, Ratio
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import dot


class Hamming(MeanLoss):
    """-mean(the share of a row's labels that are wrong)."""

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray((_flags(predictions) != self.target.numbers[rows]).mean(axis=-1))

    def guess(self) -> Array:
        y = self.target.numbers
        return np.broadcast_to(self.target.weights @ y > 0.5, y.shape)


class SubsetZeroOne(Hamming):
    """-mean([any of a row's labels is wrong])."""

    def losses(self, predictions: Array, rows: slice) -> Array:
        return np.asarray(super().losses(predictions, rows) > 0, np.float64)

    def guess(self) -> Array:
        sets, codes = np.unique(self.target.numbers, axis=0, return_inverse=True)
        commonest = sets[np.bincount(codes.ravel(), self.target.weights).argmax()]
        return np.broadcast_to(commonest, self.target.values.shape)


class SubsetAccuracy(HitRate, SubsetZeroOne):
    """1 - mean([any of a row's labels is wrong])."""


@dataclass(eq=False)
class RowOverlap(HitRate):
    """The "samples" average: the mean of each row's own ratio, from the counts of its labels."""

    ratio: Ratio = F1
    zero_division: float | str = "warn"

    def losses(self, predictions: Array, rows: slice) -> Array:
        y, flags = self.target.numbers[rows], _flags(predictions)
        counts = Counts(dot(flags, y), flags.sum(axis=-1), y.sum(axis=-1))
        return 1 - self.ratio.of(counts, self.zero_division)[0]

    def guess(self) -> Array:
        """Return the commonest labels, as many of them as score best."""
        y, weights = self.target.numbers, self.target.weights
        places = np.argsort(-weights @ y).argsort()
        guesses = (np.broadcast_to(places < n, y.shape) for n in range(len(places) + 1))
        return min(guesses, key=lambda guess: self.losses(guess, slice(None)) @ weights)

    def by_chance(self, baseline: Array) -> tuple[Self, Array]:
        """To predict every label makes recall perfect. Its rival is the predictions, shuffled."""
        if self.ratio != RECALL:
            return super().by_chance(baseline)
        return self, np.random.default_rng(0).permutation(baseline)


class LabelOverlap(Overlap):
    """Each label has its own counts, and a row adds to those of all its labels."""

    def prepare(self) -> None:
        if not (self.target.weights @ self.target.numbers).any():
            raise Undefined("no row has a label")

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        flags = _flags(predictions)
        y = np.broadcast_to(self.target.numbers, flags.shape)
        by_row = Counts(flags * y, flags, y)
        counts = Counts(*(self.target.weights @ each for each in by_row))
        scores, slopes = self.of_counts(counts, np.ones(counts.hits.shape))
        if influence is not None:
            for own, count, slope in zip(by_row, counts, slopes, strict=True):
                influence += dot(own, slope[:, None]) - dot(count, slope)[:, None]
        return scores

    def members(self, predictions: Array) -> Array:
        return predictions

    def guess(self) -> Array:
        return np.ones(self.target.values.shape)


def are_flags(values: Array) -> bool:
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def _flags(predictions: Array) -> Array:
    if not are_flags(predictions):
        raise Undefined("the model predicts other values than 0 and 1")
    return np.asarray(predictions, np.float64, order="C")
