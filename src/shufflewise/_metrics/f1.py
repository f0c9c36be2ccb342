"""F1 and its averages. The micro average is accuracy."""

from abc import abstractmethod

import numpy as np

from shufflewise._common import Array
from shufflewise._metrics.base import Metric, Undefined


class AveragedF1(Metric):
    needs = ("class",)

    @abstractmethod
    def shares(self, occurs: Array) -> Array:
        """Return each class's share in the average, given which are in y or the predictions."""

    def scores(self, predictions: Array) -> Array:
        target, size = self.target, len(self.target.labels)
        scores = np.empty(len(predictions))
        for i, predicted in enumerate(predictions):
            hits = np.bincount(predicted, target.weights * (predicted == target.codes), size)
            total = np.bincount(predicted, target.weights, size) + target.class_weights
            occurs = total > 0
            if not target.weights.all():  # As in scikit-learn, a row of no weight counts here.
                occurs[predicted] = occurs[target.codes] = True
            scores[i] = self.shares(occurs) @ (2 * hits / np.where(total > 0, total, 1))
        return scores


class F1(AveragedF1):
    def prepare(self) -> None:
        if len(self.target.labels) > 2:
            raise Undefined('there are more than two classes; use "f1_macro" or "f1_weighted"')
        self.target.require_present([self.target.positive])

    def shares(self, occurs: Array) -> Array:
        return np.asarray(np.arange(len(occurs)) == self.target.positive)


class MacroF1(AveragedF1):
    def shares(self, occurs: Array) -> Array:
        return np.asarray(occurs / occurs.sum())


class WeightedF1(AveragedF1):
    def shares(self, occurs: Array) -> Array:
        return self.target.class_weights
