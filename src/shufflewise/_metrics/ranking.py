"""Metrics of how well the members of a class rank above the other rows.

In the formulas, m_i is 1 if row i is a member and otherwise 0, and s is the members' weight.
"""

from abc import abstractmethod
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


class AUC(OneVsRestAUC):
    """The AUC of the later of two classes."""

    needs = OneVsRest.needs

    def prepare(self) -> None:
        if self.target.n_classes > 2:
            raise Undefined('there are more than two classes; use "roc_auc_ovr"')
        super().prepare()


class AveragePrecision(OneVsRest):
    """AP = mean(m precision) / s, where precision is the members' share of the flagged weight.

    The weight that is flagged at a row is all that ranks at or above it. So a row also moves the
    precision at each member j that ranks no higher:

        influence_i = (m_i (precision_i - AP) + sum_j w_j (m_i - precision_j) / flagged_j) / s
    """

    @property
    def positive(self) -> int:
        return self.target.positive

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
