"""Metrics that follow from the confusion matrix C: the weight by true and predicted class.

In the formulas, t and p are the classes' shares of the truth and of the predictions.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import dot

CELLS_AT_ONCE = 2**16
"""With many classes and few rows, the matrices would take more room than the predictions."""


class ConfusionMetric(WholeSampleMetric):
    """A row adds to one cell, so its influence is the slope in that cell, less the mean slope."""

    needs = ("class",)

    @abstractmethod
    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        """Return the score of each matrix, and its slope in each cell.

        `occurs` says, by matrix, which classes are in y or in the predictions. As in
        scikit-learn, a row of no weight counts for that.
        """

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        n_labels = len(self.target.labels)
        scores = np.empty(len(predictions))
        for some in cut(len(predictions), max(1, CELLS_AT_ONCE // n_labels**2)):
            shape = some.stop - some.start, n_labels, n_labels
            cells = predictions[some] + n_labels * self.target.codes
            cells += n_labels**2 * np.arange(len(cells))[:, None]
            counts = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
            if (weights := self.target.uneven_weights) is None:
                matrices = counts / cells.shape[1]
            else:
                weights = np.tile(weights, len(cells))
                matrices = np.bincount(cells.ravel(), weights, counts.size).reshape(shape)
            occurs = counts.sum(axis=1) + counts.sum(axis=2) > 0
            scores[some], slopes = self.of_matrices(matrices, occurs)
            if influence is not None:
                centred = slopes - (slopes * matrices).sum(axis=(1, 2), keepdims=True)
                influence[some] += centred.take(cells)
        return scores


class Matthews(ConfusionMetric):
    """r = (trace(C) - t·p) / sqrt(T P), with T = 1 - t·t and P = 1 - p·p. It is 0 if either is.

    slope_ab = ([a = b] - p_a - t_b) / sqrt(T P) + r (t_a / T + p_b / P)
    """

    chance = 0.0

    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        t, p = matrices.sum(axis=2), matrices.sum(axis=1)
        # Written so, the spread of a lone class is exactly 0.
        by_t, by_p = (inverse(dot(x, x.sum(axis=1, keepdims=True) - x)) for x in (t, p))
        scale = np.sqrt(by_t * by_p)
        r = (matrices.trace(axis1=1, axis2=2) - dot(t, p)) * scale
        slopes = (np.eye(t.shape[1]) - by_cell(p, t)) * scale[:, None, None]
        return r, slopes + by_cell((r * by_t)[:, None] * t, (r * by_p)[:, None] * p)


@dataclass(eq=False)
class Kappa(ConfusionMetric):
    """1 - O / E: the cost of the disagreements, O = sum(W C), over that by chance, E = t W p.

        slope_ab = (O / E ((W p)_a + (W t)_b) - W_ab) / E

    W is 1 for any two classes, or else grows with their distance among the classes that occur.
    """

    chance = 0.0
    weights: str | None = None

    def prepare(self) -> None:
        self.target.require_varying(self.target.codes)
        self._order = np.argsort(np.array(self.target.labels))

    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        places = occurs[:, self._order].cumsum(axis=1)[:, self._order.argsort()]
        distances = abs(by_cell(places, -places))
        costs = {None: distances > 0, "linear": distances, "quadratic": distances**2}[self.weights]
        t, p = matrices.sum(axis=2), matrices.sum(axis=1)
        if_true, if_predicted = dot(costs, p[:, None]), dot(costs, t[:, None])
        expected = dot(t, if_true)
        ratio = (costs * matrices).sum(axis=(1, 2)) / expected
        slopes = ratio[:, None, None] * by_cell(if_true, if_predicted) - costs
        return 1 - ratio, slopes / expected[:, None, None]


class PositiveLikelihoodRatio(ConfusionMetric):
    """The share of the later class that is predicted as that class, over the share of the other.

    Where the second share is 0 the ratio counts as 1, as in scikit-learn's scorer.
    """

    perfect = np.inf

    def prepare(self) -> None:
        if len(self.target.labels) != 2:
            raise Undefined("it needs two classes")
        self.target.require_present(range(2))
        self._earlier, self._later = np.argsort(np.array(self.target.labels)).tolist()

    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        return self._ratios(matrices, predicted=self._later)

    def _ratios(self, matrices: Array, predicted: int) -> tuple[Array, Array]:
        t = matrices.sum(axis=2)
        shares = matrices[..., predicted] / t
        by_divisor = inverse(shares[:, self._earlier])
        ratios = np.where(by_divisor > 0, shares[:, self._later] * by_divisor, 1)
        in_share = np.empty(shares.shape)
        in_share[:, self._later], in_share[:, self._earlier] = by_divisor, -ratios * by_divisor
        share_in_cell = ((np.arange(2) == predicted) - shares[..., None]) / t[..., None]
        return ratios, in_share[..., None] * share_in_cell


class NegativeLikelihoodRatio(PositiveLikelihoodRatio):
    """Minus the same ratio, for the shares that are predicted as the earlier class."""

    perfect = 0.0

    def of_matrices(self, matrices: Array, occurs: Array) -> tuple[Array, Array]:
        ratios, slopes = self._ratios(matrices, predicted=self._earlier)
        return -ratios, -slopes


def by_cell(by_true_class: Array, by_predicted_class: Array) -> Array:
    """Return the sum of a term for each cell's true class and one for its predicted class."""
    return np.asarray(by_true_class[:, :, None] + by_predicted_class[:, None, :])


def inverse(values: Array) -> Array:
    """Return 1 / values, and 0 for 0."""
    return np.asarray(np.divide(1, values, out=np.zeros(values.shape), where=values > 0))
