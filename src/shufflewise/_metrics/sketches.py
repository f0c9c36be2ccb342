"""Sketches: small sums that add up over partitions, for metrics that need all the rows.

The ranking metrics sort predictions into bins, count the rows of a bin as tied, and say how far
off that could make them. The others follow from their sketches exactly.

A sketch's `metric` is prepared on a summary of the whole target, and its `examples` are the
predictions for a sample of the rows.
"""

from abc import ABC, abstractmethod

import numpy as np

from shufflewise._metrics.base import Target, WholeSampleMetric
from shufflewise._metrics.confusion import ConfusionMetric
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.explained import ExplainedVariance
from shufflewise._metrics.ranking import AveragePrecision, OneVsRest
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

EMPTY = 1e-15
"""Of the total weight. A cell that is emptied by subtraction keeps a rounding error below this."""
CONSTANT = 1e-12
"""Of the mean square. A variance below this is only the rounding error of its two terms."""
GAPS = slice(None, None, 2)
"""The bins that lie between edges, from either end. Only their rows may be tied in error."""


class Bins:
    """Bins in rising order: the gap below an edge, the edge itself, the next gap, and so on.

    The edges are quantiles of the examples. A value that often repeats thus gets its own bin.
    """

    def __init__(self, n_edges: int, *examples: Array) -> None:
        even = np.linspace(0, 1, n_edges // len(examples))
        quantiles = [np.quantile(each, even, method="nearest") for each in examples if len(each)]
        self._edges = np.append(np.unique(np.concatenate(quantiles)), np.inf)
        self.count = 2 * len(self._edges) - 1

    def of(self, values: Array) -> Array:
        """Return each value's bin."""
        if not np.isfinite(values).all():
            raise Undefined("the model predicts NaN or infinity")
        edge = np.searchsorted(self._edges, values)
        return np.where(self._edges[edge] == values, 2 * edge + 1, 2 * edge)


class Sketch(ABC):
    """A flat array of cells, each a sum over rows, from which a score can be read."""

    metric: WholeSampleMetric
    size: int
    """The number of cells."""

    @abstractmethod
    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        """Return the cells that each row adds to and the amounts, both by entry and row."""

    @abstractmethod
    def score(self, sums: Array) -> float:
        """Return the score of the rows that these cells add up."""

    def error(self, sums: Array) -> float:
        """Return the most by which `score` can be off."""
        return 0.0

    def chance(self, sums: Array) -> float:
        """Return the score of a model without features."""
        return float(self.metric.evaluate(self.metric.guess()[None], None)[0])


class Confusion(Sketch):
    """The weight of the rows by true class and predicted class."""

    def __init__(self, metric: ConfusionMetric) -> None:
        self.metric = metric
        self._labels = np.array(metric.target.labels)
        self.size = len(self._labels) ** 2

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        return (target.codes * len(self._labels) + predictions)[None], target.weights[None]

    def score(self, sums: Array) -> float:
        metric, predictions = self._as_rows(sums)
        return float(metric.evaluate(predictions[None], None)[0])

    def chance(self, sums: Array) -> float:
        metric, predictions = self._as_rows(sums)
        metric, guess = metric.by_chance(predictions)
        return float(metric.evaluate(guess[None], None)[0])

    def _as_rows(self, sums: Array) -> tuple[WholeSampleMetric, Array]:
        target, predictions = _rows_of(sums.reshape(len(self._labels), -1), self._labels)
        return self.metric.on(target), predictions


class Histogram(Sketch):
    """For each scored class and each bin of its score, the weight of other rows and of members."""

    metric: OneVsRest

    def __init__(self, metric: OneVsRest, n_edges: int, examples: Array, codes: Array) -> None:
        self.metric = metric
        self._bins: dict[int, Bins] = {}
        self._cells: dict[int, slice] = {}
        self._emphasis = np.array([metric.emphasis(k) for k in metric.is_member])
        self.size = 0
        for k in metric.is_member:
            scores = metric.scores_of(examples[None], k)[0]
            self._bins[k] = Bins(n_edges, scores, scores[codes == k])
            self._cells[k] = slice(self.size, self.size + 2 * self._bins[k].count)
            self.size = self._cells[k].stop

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        cells = np.empty((len(self._bins), len(predictions)), np.intp)
        for entry, (k, bins) in enumerate(self._bins.items()):
            for_others = 2 * bins.of(self.metric.scores_of(predictions[None], k)[0])
            cells[entry] = self._cells[k].start + for_others + (target.codes == k)
        return cells, self._emphasis[:, target.codes] * target.weights

    def _tables(self, sums: Array) -> list[tuple[float, Array]]:
        """Return each class's share, and its weights by bin: of the other rows, then of members."""
        shares = self.metric.shares
        return [(shares[k], sums[cells].reshape(-1, 2).T) for k, cells in self._cells.items()]

    def score(self, sums: Array) -> float:
        total = 0.0
        for share, table in self._tables(sums):
            target, places = _rows_of(table, np.arange(2))
            of_two = type(self.metric)(target, "decision_function")
            total += share * float(of_two.evaluate(places[None], None)[0])
        return total

    def error(self, sums: Array) -> float:
        bound = _precision_error if isinstance(self.metric, AveragePrecision) else _auc_error
        return sum(share * bound(*table) for share, table in self._tables(sums))


class Moments(Sketch):
    """The weighted sums of 1, x, y, x², y² and x y, for the predictions x and the target y.

    Both are first moved to about 0, so that a variance is no small difference of large sums.
    """

    metric: PearsonIC
    size = 6

    def __init__(self, metric: PearsonIC, examples: Array) -> None:
        self.metric = metric
        self._middle = np.median(metric.as_numbers(examples[None]))

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        x = self.metric.as_numbers(predictions[None])[0].astype(np.float64) - self._middle
        y = self.metric.numbers_of(target) - self.metric.target.weights @ self.metric.y
        amounts = target.weights * np.array([np.ones(len(x)), x, y, x * x, y * y, x * y])
        return np.broadcast_to(np.arange(self.size)[:, None], amounts.shape), amounts

    def score(self, sums: Array) -> float:
        weight, *moments = sums
        return _correlation(*(moment / weight for moment in moments))


class ErrorMoments(Sketch):
    """The weighted sums of 1, e, e², y and y², for errors e and a target y, moved to about 0."""

    size = 5

    def __init__(self, metric: ExplainedVariance, examples: Array) -> None:
        self.metric = metric
        self._bias = np.median(examples) - metric.target.mean

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        e, y = predictions - target.numbers - self._bias, target.numbers - self.metric.target.mean
        amounts = target.weights * np.array([np.ones(len(e)), e, e * e, y, y * y])
        return np.broadcast_to(np.arange(self.size)[:, None], amounts.shape), amounts

    def score(self, sums: Array) -> float:
        _, e, ee, y, yy = sums / sums[0]
        if yy - y * y <= CONSTANT * yy:
            raise Undefined("y is the same in every row")
        return float(1 - (ee - e * e) / (yy - y * y))


class RankedBins(Sketch):
    """For each bin of the predictions: its weight, and the sums of y's rank and of its square.

    `y_weights` is the weight of the whole table in each of `y_bins`, which fixes y's ranks.
    """

    metric: SpearmanIC

    def __init__(
        self, metric: SpearmanIC, n_edges: int, examples: Array, y_bins: Bins, y_weights: Array
    ) -> None:
        self.metric = metric
        self._bins = Bins(n_edges, metric.as_numbers(examples[None])[0])
        self._y_bins = y_bins
        self._y_weights = y_weights
        self.size = 3 * self._bins.count

    def entries(self, predictions: Array, target: Target) -> tuple[Array, Array]:
        y = _ranks(self._y_weights)[self._y_bins.of(self.metric.numbers_of(target))]
        cells = 3 * self._bins.of(self.metric.as_numbers(predictions[None])[0])
        return cells + np.arange(3)[:, None], target.weights * np.array([np.ones(len(y)), y, y * y])

    def score(self, sums: Array) -> float:
        weights, y, yy = sums.reshape(-1, 3).T
        x = _ranks(weights)
        moments = np.array([weights @ x, y.sum(), weights @ x**2, yy.sum(), x @ y])
        return _correlation(*moments / weights.sum())

    def error(self, sums: Array) -> float:
        """A correlation is the cosine of an angle, and so moves by no more than the angle does."""
        weights, _, _ = sums.reshape(-1, 3).T
        return _angle_of_binning(weights) + _angle_of_binning(self._y_weights)


def _rows_of(weights: Array, classes: Array) -> tuple[Target, Array]:
    """Turn weights by true class and prediction into a target and predictions, a row a cell."""
    codes, predictions = np.nonzero(weights > EMPTY * weights.sum())
    target = Target(classes[codes], classes[codes], weights[codes, predictions], classes)
    return target, predictions


def _auc_error(others: Array, members: Array) -> float:
    """Return half the share of (member, other row) pairs that share a gap, and so count as tied."""
    return float(members[GAPS] @ others[GAPS] / (2 * members.sum() * others.sum()))


def _precision_error(others: Array, members: Array) -> float:
    """Return the mean, over members, of the range of precision within their gap.

    It is highest if all the gap's members rank above its other rows, and lowest if below.
    """
    hits = np.cumsum(members[::-1])[::-1]  # At or above each bin.
    false_alarms = np.cumsum(others[::-1])[::-1]
    tiny = np.finfo(float).tiny  # It makes 0 / 0 come out as 0.
    highest = hits / (hits + false_alarms - others + tiny)
    lowest = (hits - members) / (hits - members + false_alarms + tiny)
    return float(members[GAPS] @ (highest - lowest)[GAPS] / members.sum())


def _angle_of_binning(weights: Array) -> float:
    """Return the most by which binning turns a vector of ranks: atan(sqrt(lost / kept)).

    Tying a share s of the rows takes s³ of the ranks' variance. So lost is at most the sum of s³
    over the gaps, and kept is 1 less that sum over all the bins.
    """
    cubes = (weights / weights.sum()) ** 3
    return float(np.arctan2(np.sqrt(cubes[GAPS].sum()), np.sqrt(max(0, 1 - cubes.sum()))))


def _ranks(weights: Array) -> Array:
    """Return the middle rank of each bin, from -1/2 to 1/2."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum() - 0.5)


def _correlation(x: float, y: float, xx: float, yy: float, xy: float) -> float:
    """Return (xy - x y) / sqrt((xx - x²) (yy - y²)) from these means, or 0 for a constant x."""
    variances = (xx - x * x) * (yy - y * y)
    return float((xy - x * y) / np.sqrt(variances)) if xx - x * x > CONSTANT * xx else 0.0
