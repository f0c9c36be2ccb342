"""F1 and its averages over classes. The micro average is accuracy."""

from abc import abstractmethod

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class AveragedF1(WholeSampleMetric):
    """sum_k share_k F1_k, where F1_k = 2 hits_k / total_k.

    hits_k is the weight that is rightly predicted as class k, and total_k is the weight that is
    predicted as k plus the weight that is truly k. A row adds to the totals of its true and its
    predicted class, so with gain_k = 2 share_k / total_k and cost_k = share_k F1_k / total_k,

        influence_i = [p_i = y_i] gain_{p_i} - cost_{p_i} - cost_{y_i}

    Where the shares are the classes' weights, a row also adds to its own: F1_{y_i} - score more.
    """

    needs = ("class",)

    @abstractmethod
    def shares(self, occurs: Array) -> Array:
        """Return each class's share in the average, given which are in y or the predictions."""

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        target = self.target
        n_labels = len(target.labels)
        scores = np.empty(len(predictions))
        for vector, predicted in enumerate(predictions):
            is_hit = predicted == target.codes
            totals = np.bincount(predicted, target.weights, n_labels) + target.class_weights
            occurs = totals > 0
            if not target.weights.all():  # As in scikit-learn, a row of no weight counts here.
                occurs[predicted] = occurs[target.codes] = True
            totals[totals == 0] = 1  # Such a class has no hits either, and so an F1 of 0.
            f1 = 2 * np.bincount(predicted, target.weights * is_hit, n_labels) / totals
            shares = self.shares(occurs)
            scores[vector] = shares @ f1
            if influence is not None:
                gain = 2 * shares / totals
                cost = f1 * shares / totals
                influence[vector] += is_hit * gain[predicted] - cost[predicted] - cost[target.codes]
                if isinstance(self, WeightedF1):
                    influence[vector] += f1[target.codes] - scores[vector]
        return scores


class F1(AveragedF1):
    """The F1 of the positive class, of two."""

    def prepare(self) -> None:
        if len(self.target.labels) > 2:
            raise Undefined('there are more than two classes; use "f1_macro" or "f1_weighted"')
        self.target.require_present([self.target.positive])

    def shares(self, occurs: Array) -> Array:
        return np.asarray(np.arange(len(occurs)) == self.target.positive)

    def guess(self) -> Array:
        return np.full(len(self.target.weights), self.target.positive)


class MacroF1(AveragedF1):
    """Every class that occurs has the same share."""

    def shares(self, occurs: Array) -> Array:
        return np.asarray(occurs / occurs.sum())


class WeightedF1(AveragedF1):
    """A class's share is its weight in y."""

    def shares(self, occurs: Array) -> Array:
        return self.target.class_weights
