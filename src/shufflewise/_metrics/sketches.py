"""Sketches: small sums that add up over parts of a table, for metrics that need all its rows.

F1 and the Pearson correlation follow from theirs exactly. The ranking metrics sort predictions
into bins, count the rows of a bin as tied, and say how far off that could make them.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from shufflewise._metrics.base import Target
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.f1 import AveragedF1
from shufflewise._metrics.ranking import AveragePrecision, OneVsRest
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class Bins:
    """A bin for each edge, which holds true ties, and one for each gap around the edges."""

    def __init__(self, n_edges: int, *examples: Array) -> None:
        even = np.linspace(0, 1, n_edges // len(examples))
        quantiles = [np.quantile(each, even, method="nearest") for each in examples if len(each)]
        self._edges = np.append(np.unique(np.concatenate(quantiles)), np.inf)
        self.count = 2 * len(self._edges) - 1

    def of(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise Undefined("the model predicts NaN or infinity")
        place = np.searchsorted(self._edges, values)
        return np.asarray(2 * place + (self._edges[place] == values))


class Sketch(ABC):
    """`metric` is prepared on a summary of the whole target."""

    size: int

    def __init__(self, metric: Any) -> None:
        self.metric = metric

    @abstractmethod
    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        """Return the cells that each row adds to and the amounts, both by entry and row."""

    @abstractmethod
    def score(self, sums: Array) -> float: ...

    def error(self, sums: Array) -> float:
        """Return the most by which `score` can be off."""
        return 0.0

    def _of_cells(
        self, truth: Array, predicted: Array, weights: Array, classes: Array, response: str
    ) -> float:
        """Score the cells as weighted rows, so that the metric itself does the arithmetic."""
        filled = weights > 1e-15 * weights.sum()  # A cell that is emptied keeps a rounding error.
        y = classes[truth[filled]]
        metric = type(self.metric)(Target(y, y, weights[filled], classes), response)
        return float(metric.evaluate(predicted[None, filled], None)[0])


class Confusion(Sketch):
    def __init__(self, metric: AveragedF1) -> None:
        super().__init__(metric)
        self._labels = np.array(metric.target.labels)
        self.size = len(self._labels) ** 2

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        return (target.codes * len(self._labels) + predictions)[None], target.weights[None]

    def score(self, sums: Array) -> float:
        truth, predicted = np.divmod(np.arange(self.size), len(self._labels))
        return self._of_cells(truth, predicted, sums, self._labels, "class")


class Histogram(Sketch):
    """For each class and bin of its score, the weight of the other rows and of its own."""

    def __init__(self, metric: OneVsRest, n_edges: int, examples: Array, codes: Array) -> None:
        super().__init__(metric)
        self._classes = np.flatnonzero(metric.shares).tolist()
        scores = {k: metric.scores_of(examples[None], k)[0] for k in self._classes}
        self._bins = [Bins(n_edges, scores[k], scores[k][codes == k]) for k in self._classes]
        self._first = 2 * np.cumsum([0, *(bins.count for bins in self._bins)])
        self.size = int(self._first[-1])

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        cells = [
            first
            + 2 * bins.of(self.metric.scores_of(predictions[None], k)[0])
            + (target.codes == k)
            for k, bins, first in zip(self._classes, self._bins, self._first, strict=False)
        ]
        return np.array(cells), np.broadcast_to(target.weights, (len(cells), len(predictions)))

    def _mean(self, each: Any, sums: Array) -> float:
        return float(
            self.metric.shares[self._classes]
            @ [each(part) for part in np.split(sums, self._first[1:-1])]
        )

    def score(self, sums: Array) -> float:
        def one_class(cells: Array) -> float:
            place, is_member = np.divmod(np.arange(len(cells)), 2)
            return self._of_cells(is_member, place, cells, np.arange(2), "decision_function")

        return self._mean(one_class, sums)

    def error(self, sums: Array) -> float:
        def one_class(cells: Array) -> float:
            others, members = cells.reshape(-1, 2)[::-1].T
            if not isinstance(self.metric, AveragePrecision):
                return float(members[::2] @ others[::2] / (2 * members.sum() * others.sum()))
            # Within a gap, precision lies between that with its members first, and with them last.
            found, missed, tiny = np.cumsum(members), np.cumsum(others), np.finfo(float).tiny
            most = found / (found + missed - others + tiny)
            least = (found - members) / (found - members + missed + tiny)
            return float(members[::2] @ (most - least)[::2] / members.sum())

        return self._mean(one_class, sums)


class Moments(Sketch):
    size = 6

    def __init__(self, metric: PearsonIC, examples: Array) -> None:
        super().__init__(metric)
        self._middle = np.median(metric.as_numbers(examples[None]))

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        x = self.metric.as_numbers(predictions[None])[0].astype(np.float64) - self._middle
        y = self.metric.numbers_of(target) - self.metric.target.weights @ self.metric.y
        amounts = target.weights * np.array([np.ones(len(x)), x, y, x * x, y * y, x * y])
        return np.broadcast_to(np.arange(self.size)[:, None], amounts.shape), amounts

    def score(self, sums: Array) -> float:
        return _correlation(*sums[1:] / sums[0])


class RankedBins(Sketch):
    """For each bin of the predictions: its weight, and the sums of y's rank and of its square."""

    def __init__(
        self, metric: SpearmanIC, n_edges: int, examples: Array, y_bins: Bins, y_weights: Array
    ) -> None:
        super().__init__(metric)
        self._bins = Bins(n_edges, metric.as_numbers(examples[None])[0])
        self._y_bins, self._y_weights, self.size = y_bins, y_weights, 3 * self._bins.count

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        y = _ranks(self._y_weights)[self._y_bins.of(self.metric.numbers_of(target))]
        cells = 3 * self._bins.of(self.metric.as_numbers(predictions[None])[0])
        return cells + np.arange(3)[:, None], target.weights * np.array([np.ones(len(y)), y, y * y])

    def score(self, sums: Array) -> float:
        weights, y, yy = sums.reshape(-1, 3).T / sums[::3].sum()
        x = _ranks(weights)
        return _correlation(weights @ x, y.sum(), weights @ x**2, yy.sum(), x @ y)

    def error(self, sums: Array) -> float:
        # Binning projects each rank vector, which turns it by at most this angle.
        shares = (weights / weights.sum() for weights in (sums[::3], self._y_weights))
        return float(
            sum(
                np.arctan2(np.sqrt(np.sum(each[::2] ** 3)), np.sqrt(max(0, 1 - np.sum(each**3))))
                for each in shares
            )
        )


def _ranks(weights: Array) -> Array:
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum() - 0.5)


def _correlation(x: float, y: float, xx: float, yy: float, xy: float) -> float:
    spread = (xx - x * x) * (yy - y * y)
    return float((xy - x * y) / np.sqrt(spread)) if xx - x * x > 1e-12 * xx else 0.0
