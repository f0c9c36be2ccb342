"""F1 and its averages. The micro average is accuracy."""

from abc import abstractmethod

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class AveragedF1(WholeSampleMetric):
    needs = ("class",)

    @abstractmethod
    def shares(self, occurs: Array) -> Array:
        """Return each class's share in the average, given which are in y or the predictions."""

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        target, size = self.target, len(self.target.labels)
        scores = np.empty(len(predictions))
        for i, predicted in enumerate(predictions):
            is_hit = predicted == target.codes
            total = np.bincount(predicted, target.weights, size) + target.class_weights
            occurs = total > 0
            if not target.weights.all():  # As in scikit-learn, a row of no weight counts here.
                occurs[predicted] = occurs[target.codes] = True
            total[total == 0] = 1
            shares, f1 = (
                self.shares(occurs),
                2 * np.bincount(predicted, target.weights * is_hit, size) / total,
            )
            scores[i] = shares @ f1
            if influence is not None:
                gain, cost = 2 * shares / total, f1 * shares / total
                influence[i] += is_hit * gain[predicted] - cost[predicted] - cost[target.codes]
                if shares is target.class_weights:  # Then a row also adds to its class's share.
                    influence[i] += f1[target.codes] - scores[i]
        return scores


class F1(AveragedF1):
    def prepare(self) -> None:
        if len(self.target.labels) > 2:
            raise Undefined('there are more than two classes; use "f1_macro" or "f1_weighted"')
        self.target.require_present([self.target.positive])

    def shares(self, occurs: Array) -> Array:
        return np.asarray(np.arange(len(occurs)) == self.target.positive)

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.positive)


class MacroF1(AveragedF1):
    def shares(self, occurs: Array) -> Array:
        return np.asarray(occurs / occurs.sum())


class WeightedF1(AveragedF1):
    def shares(self, occurs: Array) -> Array:
        return self.target.class_weights
