"""Metrics of how predictions order the rows, and the Pearson correlation."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from shufflewise._common import Array
from shufflewise._metrics.base import Metric, Undefined


class Ranking:
    """Several vectors of scores, each in rising order. Tied rows share a place."""

    def __init__(self, scores: Array) -> None:
        scores = np.ascontiguousarray(scores)
        self.order = scores.argsort(axis=-1)
        ordered = scores.take(self.order + scores.shape[-1] * np.arange(len(scores))[:, None])
        if not np.isfinite(ordered[:, [0, -1]]).all():
            raise Undefined("the model predicts NaN or infinity")
        self._ties_next = ordered[:, :-1] == ordered[:, 1:]
        self._has_ties = self._ties_next.any()

    def at_or_below(self, weights: Array) -> Array:
        """Return the weight that ranks no higher than each place. `weights` are by place."""
        return self._running(weights, self._ties_next)

    def at_or_above(self, weights: Array) -> Array:
        return self._running(weights[:, ::-1], self._ties_next[:, ::-1])[:, ::-1]

    def _running(self, weights: Array, ties_next: Array) -> Array:
        through = np.cumsum(weights, axis=-1)
        if self._has_ties:  # Every place in a tie takes the total at the last of them.
            np.maximum(through[:, :-1], ties_next * through[:, -1:], out=through[:, :-1])
            np.minimum.accumulate(through[:, ::-1], axis=-1, out=through[:, ::-1])
        return through

    def lead(self, weights: Array) -> Array:
        """Return the weight below each place minus the weight above it: twice a centred rank."""
        through = self.at_or_below(weights)
        if not self._has_ties:
            return np.asarray(2 * through - weights - through[:, -1:])
        below = np.zeros(weights.shape)
        np.maximum.accumulate(through[:, :-1] * ~self._ties_next, axis=-1, out=below[:, 1:])
        return np.asarray(below - (through[:, -1:] - through))


def dot(a: Array, b: Array) -> Array:
    """Row by row, with a result that does not depend on which other rows are there."""
    return np.asarray(np.einsum("...i,...i", a, b))


class OneVsRest(Metric):
    """A score of how well one class ranks above the others, averaged over the classes."""

    needs: ClassVar[tuple[str, ...]] = ("decision_function", "predict_proba")

    def prepare(self) -> None:
        if self.target.n_classes < 2:
            raise Undefined("y has only one class")
        self._shares = self.shares()
        self.target.require_present(np.flatnonzero(self._shares))

    def shares(self) -> Array:
        n_classes = self.target.n_classes
        return np.eye(2)[self.positive] if n_classes == 2 else np.full(n_classes, 1 / n_classes)

    @property
    def positive(self) -> int:
        return 1

    @abstractmethod
    def separation(self, ranking: Ranking, members: Array, others: Array) -> Array:
        """Score one class, given the weights by row of its members and of the other rows."""

    def scores(self, predictions: Array) -> Array:
        total = np.zeros(len(predictions))
        for k in np.flatnonzero(self._shares):
            scores = (
                predictions[..., k] if predictions.ndim == 3 else predictions * (2 * int(k) - 1)
            )
            members = self.target.weights * (self.target.codes == k)
            others = self.target.weights - members
            total += self._shares[k] * self.separation(Ranking(scores), members, others)
        return total


class OneVsRestAUC(OneVsRest):
    needs: ClassVar[tuple[str, ...]] = ("predict_proba",)

    def prepare(self) -> None:
        super().prepare()
        self.target.require_present(range(self.target.n_classes))

    def separation(self, ranking: Ranking, members: Array, others: Array) -> Array:
        lead = dot(members[ranking.order], ranking.lead(others[ranking.order]))
        return np.asarray((1 + lead / (members.sum() * others.sum())) / 2)


class WeightedOneVsRestAUC(OneVsRestAUC):
    def shares(self) -> Array:
        return super().shares() if self.target.n_classes == 2 else self.target.class_weights


class AUC(OneVsRestAUC):
    needs = OneVsRest.needs

    def prepare(self) -> None:
        if self.target.n_classes > 2:
            raise Undefined('there are more than two classes; use "roc_auc_ovr"')
        super().prepare()


class AveragePrecision(OneVsRest):
    @property
    def positive(self) -> int:
        return self.target.positive

    def separation(self, ranking: Ranking, members: Array, others: Array) -> Array:
        # From the top down, so that the few rows there are not the difference of two large sums.
        found, weights = members[ranking.order], self.target.weights[ranking.order]
        called = ranking.at_or_above(weights)
        precision = ranking.at_or_above(found) / np.where(called > 0, called, 1)
        return np.asarray(dot(found, precision) / members.sum())


class PearsonIC(Metric):
    """Constant predictions rank nothing, and count as 0."""

    def prepare(self) -> None:
        y = self.prepared(self.target.varying_numbers())
        self._y = y / np.sqrt(self.target.weights @ y**2)

    def prepared(self, y: Array) -> Array:
        return np.asarray(y - self.target.weights @ y)

    def scores(self, predictions: Array) -> Array:
        weights = self.target.weights
        shifted = np.subtract(
            predictions, predictions[:, [weights.argmax()]], dtype=float, order="C"
        )
        return _correlation(shifted - dot(shifted, weights)[:, None], self._y, weights)


class SpearmanIC(PearsonIC):
    def prepared(self, y: Array) -> Array:
        ranking, ranks = Ranking(y[None]), np.empty(len(y))
        ranks[ranking.order] = ranking.lead(self.target.weights[ranking.order])
        return ranks

    def scores(self, predictions: Array) -> Array:
        ranking = Ranking(predictions)
        weights = self.target.weights[ranking.order]
        return _correlation(ranking.lead(weights), self._y[ranking.order], weights)


def _correlation(centred: Array, standard: Array, weights: Array) -> Array:
    weighted = weights * centred
    variance = dot(weighted, centred)
    return np.asarray(dot(weighted, standard) / np.sqrt(np.where(variance == 0, 1, variance)))
