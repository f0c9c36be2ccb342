"""Metrics of how well the rows of a class rank above the others."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from shufflewise._metrics.base import WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import Ranking, dot


class OneVsRest(WholeSampleMetric):
    """Each class is scored against the rest, and the scores are averaged."""

    needs: ClassVar[tuple[str, ...]] = ("decision_function", "predict_proba")

    def prepare(self) -> None:
        target = self.target
        if target.n_classes < 2:
            raise Undefined("y has only one class")
        self.shares = np.eye(2)[self.positive] if target.n_classes == 2 else self.class_shares()
        target.require_present(np.flatnonzero(self.shares))
        self._members = {k: target.codes == k for k in np.flatnonzero(self.shares).tolist()}

    @property
    def positive(self) -> int:
        return 1

    @property
    def hidden_share(self) -> float:
        """Influences compare a row with the rest of its class, so a lone member has none."""
        sizes = np.bincount(self.target.codes[self.target.weights > 0])
        return float(1 / sizes[sizes > 0].min())

    def class_shares(self) -> Array:
        return np.full(self.target.n_classes, 1 / self.target.n_classes)

    def scores_of(self, predictions: Array, k: int) -> Array:
        """Return what ranks class k, from several vectors of predictions."""
        return predictions[..., k] if predictions.ndim == 3 else predictions if k else -predictions

    @abstractmethod
    def separation(
        self, ranking: Ranking, is_member: Array, share: float, explain: bool
    ) -> tuple[Array, Array | None]:
        """Score one class, which has this share of the weight. Arrays are by place."""

    def evaluate(self, predictions: Array, influence: Array | None) -> Array:
        total = np.zeros(len(predictions))
        for k, is_member in self._members.items():
            ranking, share = Ranking(self.scores_of(predictions, k)), self.target.class_weights[k]
            score, pull = self.separation(
                ranking, ranking.by_place(is_member), share, influence is not None
            )
            total += self.shares[k] * score
            if influence is not None and pull is not None:
                influence += ranking.by_row(pull if self.shares[k] == 1 else self.shares[k] * pull)
        return total


class OneVsRestAUC(OneVsRest):
    needs: ClassVar[tuple[str, ...]] = ("predict_proba",)

    def prepare(self) -> None:
        super().prepare()
        self.target.require_present(range(self.target.n_classes))

    def separation(
        self, ranking: Ranking, is_member: Array, share: float, explain: bool
    ) -> tuple[Array, Array | None]:
        members = is_member * self.weights_by_place(ranking)
        ranks, pairs = ranking.centred_ranks(self.target.uneven_weights), share * (1 - share)
        gini = dot(members, ranks) / pairs
        if not explain:
            return (1 + gini) / 2, None
        # A member gains by the other rows below it, and any other row by the members above it.
        pull = ranks - (gini * (1 - 2 * share))[:, None]
        pull *= is_member
        is_even = self.target.uneven_weights is None
        pull -= (
            ranking.lead(is_member) * self.target.weights[0] if is_even else ranking.lead(members)
        )
        pull -= (gini * share)[:, None]
        pull /= 2 * pairs
        return (1 + gini) / 2, pull


class WeightedOneVsRestAUC(OneVsRestAUC):
    def class_shares(self) -> Array:
        return self.target.class_weights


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

    def separation(
        self, ranking: Ranking, is_member: Array, share: float, explain: bool
    ) -> tuple[Array, Array | None]:
        weights = np.broadcast_to(self.weights_by_place(ranking), is_member.shape)
        members, called = is_member * weights, ranking.at_or_above(weights)
        called[called <= 0] = 1
        precision = ranking.at_or_above(members) / called
        average = dot(members, precision) / share
        if not explain:
            return average, None
        # A row also moves the precision at every member that ranks no higher.
        reach = members / called
        own = precision - average[:, None] + ranking.at_or_below(reach)
        return average, (is_member * own - ranking.at_or_below(reach * precision)) / share
