"""Metrics of how well the members of a class rank above the other rows.

In the formulas, m_i is 1 if row i is a member and otherwise 0, and s is the members' weight.
"""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking, dot


class OneVsRest(WholeSampleMetric):
    """sum_k share_k score_k, where each class k is scored against the rest.

    Of two classes, the positive one has the whole share.
    """

    needs: ClassVar[tuple[str, ...]] = ("decision_function", "predict_proba")

    def prepare(self) -> None:
        target = self.target
        if target.n_classes < 2:
            raise Undefined("y has only one class")
        self.shares = np.eye(2)[self.positive] if target.n_classes == 2 else self.class_shares()
        self.is_member = {k: target.codes == k for k in np.flatnonzero(self.shares).tolist()}
        target.require_present(self.is_member)

    @property
    def positive(self) -> int:
        """The code of the class that is scored, if there are two."""
        return 1

    @property
    def hidden_share(self) -> float:
        """1 / the rows of the smallest class, as influences compare a row with its own class."""
        sizes = np.bincount(self.target.codes[self.target.weights > 0])
        return float(1 / sizes[sizes > 0].min())

    def class_shares(self) -> Array:
        """Return each class's share in the average, if there are more than two."""
        return np.full(self.target.n_classes, 1 / self.target.n_classes)

    def emphasis(self, k: int) -> Array:
        """Return a factor on the weight of each class's rows, for when class k is scored."""
        return np.ones(self.target.n_classes)

    def scores_of(self, predictions: Array, k: int) -> Array:
        """Return what ranks class k, by vector and row. A lone margin speaks for class 1."""
        if predictions.ndim == 3:
            return predictions[..., k]
        return predictions if k == 1 else -predictions

    @abstractmethod
    def score_class(self, k: int, ranking: Ranking, influence: Array | None) -> Array:
        """Return score_k for each vector, and add share_k times its influences to `influence`."""

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        total = np.zeros(len(predictions))
        for k in self.is_member:
            ranking = Ranking(self.scores_of(predictions, k))
            total += self.shares[k] * self.score_class(k, ranking, influence)
        return total


class OneVsRestAUC(OneVsRest):
    """AUC = (1 + G) / 2, with Gini's G = mean(m rank) / (s (1 - s)).

    A row's rank is the weight below it less the weight above it, and its lead is the same for
    the members' weight alone. A member gains by the other rows below it, and any other row by
    the members above it:

        influence = (m (rank - G (1 - 2 s)) - lead - G s) / (2 s (1 - s))
    """

    needs: ClassVar[tuple[str, ...]] = ("predict_proba",)
    chance = 0.5

    def prepare(self) -> None:
        super().prepare()
        self.target.require_present(range(self.target.n_classes))

    def score_class(self, k: int, ranking: Ranking, influence: Array | None) -> Array:
        is_member = ranking.by_place(self.is_member[k])
        member_weights = is_member * self.weights_by_place(ranking)
        ranks = ranking.centred_ranks(self.target.uneven_weights)
        s = self.target.class_weights[k]
        gini = dot(member_weights, ranks) / (s * (1 - s))
        if influence is not None:
            by_place = ranks - (gini * (1 - 2 * s))[:, None]
            by_place *= is_member
            if self.target.uneven_weights is None:  # Counts add up far faster than weights.
                by_place -= ranking.lead(is_member) * self.target.weights[0]
            else:
                by_place -= ranking.lead(member_weights)
            by_place -= (gini * s)[:, None]
            by_place /= 2 * s * (1 - s) / self.shares[k]
            influence += ranking.by_row(by_place)
        return np.asarray((1 + gini) / 2)


class WeightedOneVsRestAUC(OneVsRestAUC):
    """A class's share is its weight in y."""

    def class_shares(self) -> Array:
        return self.target.class_weights


class OneVsOneAUC(OneVsRestAUC):
    """sum_kb share_kb A_kb, where A_kb is the AUC of the output for class k, against class b alone.

    With u_i the share of k's members that rank above row i, and ties counted half, A_kb is the
    mean of u in class b. So, with v_j = w_j share_kb / s_b for a row j of another class b,

        influence_i = share_kb (u_i - A_kb) / s_b                         for a row of class b
        influence_i = (the sum of v below row i - sum_b share_kb A_kb) / s_k     for a member
    """

    @cached_property
    def pair_shares(self) -> Array:
        n_classes = self.target.n_classes
        return (1 - np.eye(n_classes)) / (n_classes * (n_classes - 1))

    def class_shares(self) -> Array:
        return np.asarray(self.pair_shares.sum(axis=1))

    def emphasis(self, k: int) -> Array:
        factors = self.pair_shares[k] / self.target.class_weights
        return np.where(np.arange(len(factors)) == k, 1, factors)

    def through_shares(self, k: int, by_pair: Array) -> Array | float:
        """Return what a row of each class adds by moving the shares of k's pairs."""
        return 0.0

    def score_class(self, k: int, ranking: Ranking, influence: Array | None) -> Array:
        if self.target.n_classes == 2:
            return super().score_class(k, ranking, influence)
        s, shares = self.target.class_weights, self.pair_shares[k]
        codes, weights = ranking.by_place(self.target.codes), self.weights_by_place(ranking)
        is_member = codes == k
        u = (1 - ranking.lead(is_member * weights) / s[k]) / 2
        cells = codes + len(s) * np.arange(len(codes))[:, None]
        by_pair = np.bincount(cells.ravel(), (u * weights).ravel()).reshape(-1, len(s)) / s
        total = dot(by_pair, shares)
        if influence is not None:
            factors = (shares / s).take(codes)
            below = (ranking.lead(factors * weights) + self.shares[k]) / 2
            by_class = self.through_shares(k, by_pair) - by_pair * shares / s
            as_member = is_member * (below - total[:, None]) / s[k]
            influence += ranking.by_row(factors * u + by_class.take(cells) + as_member)
        return np.asarray(total / self.shares[k])


class WeightedOneVsOneAUC(OneVsOneAUC):
    """share_kb = (s_k + s_b) / (2 (K - 1)), for K classes."""

    @cached_property
    def pair_shares(self) -> Array:
        s = self.target.class_weights
        return np.asarray((1 - np.eye(len(s))) * np.add.outer(s, s) / (2 * (len(s) - 1)))

    def through_shares(self, k: int, by_pair: Array) -> Array:
        gains = by_pair / (2 * (self.target.n_classes - 1))
        gains[:, k] = gains.sum(axis=1) - gains[:, k]
        return np.asarray(gains - dot(gains, self.target.class_weights)[:, None])


class AUC(OneVsRestAUC):
    """The AUC of the later of two classes."""

    needs = OneVsRest.needs

    def prepare(self) -> None:
        if self.target.n_classes > 2:
            raise Undefined('there are more than two classes; use "roc_auc_ovr"')
        super().prepare()


@dataclass(eq=False)
class AveragePrecision(OneVsRest):
    """AP = mean(m precision) / s, where precision is the members' share of the flagged weight.

    The weight that is flagged at a row is all that ranks at or above it. So a row also moves the
    precision at each member j that ranks no higher:

        influence_i = (m_i (precision_i - AP) + sum_j w_j (m_i - precision_j) / flagged_j) / s
    """

    pos_label: Hashable = None

    def prepare(self) -> None:
        if self.target.n_classes > 2 and self.pos_label not in (None, 1):
            raise Undefined("pos_label is for two classes, but there are more")
        super().prepare()

    @property
    def positive(self) -> int:
        return self.target.positive(self.pos_label)

    def score_class(self, k: int, ranking: Ranking, influence: Array | None) -> Array:
        is_member = ranking.by_place(self.is_member[k])
        weights = np.broadcast_to(self.weights_by_place(ranking), is_member.shape)
        member_weights = is_member * weights
        flagged = ranking.at_or_above(weights)
        flagged[flagged <= 0] = 1  # Only rows of no weight are there, and they count for nothing.
        precision = ranking.at_or_above(member_weights) / flagged
        s = self.target.class_weights[k]
        average = dot(member_weights, precision) / s
        if influence is not None:
            leverage = member_weights / flagged
            as_member = precision - average[:, None] + ranking.at_or_below(leverage)
            by_place = is_member * as_member - ranking.at_or_below(leverage * precision)
            influence += ranking.by_row(by_place / (s / self.shares[k]))
        return np.asarray(average)
