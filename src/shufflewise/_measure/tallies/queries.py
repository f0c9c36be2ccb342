"""The tally of NDCG. Its queries may be thousands, so it scores them all in one pass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shufflewise._data.sample import Sample
from shufflewise._inference.blocks import N_BLOCKS, Blocks, HarmSums, Pairs, noise_of
from shufflewise._measure.finding import Drops, Finding
from shufflewise._measure.tallies.base import ScoredTally, Totals
from shufflewise._measure.tallies.influences import VALUES_AT_ONCE
from shufflewise._metrics.ndcg import NDCG
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import Undefined
from shufflewise._utils.ranking import dot

NO_RANKING = "no query with weight has two rows"
ROUNDING = 1e-13
"""Equally relevant rows that swap places change a query's score by less, and only by rounding."""


def deal_queries(metric: NDCG, sample: Sample, n_donors: int, weights: Array) -> Blocks:
    by_query = replace(sample, groups=metric.codes, weights=weights)
    return Blocks.deal(by_query, n_donors - len(weights), N_BLOCKS, 1)


class QueriesTally(ScoredTally[NDCG]):
    """The weighted mean over the queries, or in a panel each period's own score as a split.

    A pair's harm is the fall in its row's term, times the size of its query. The mean harm of a
    query's rows is then its drop, and each donor still answers for what it did.
    """

    def __init__(
        self,
        metric: NDCG,
        baseline: Array,
        is_panel: bool,
        deal: Callable[[Array], Blocks] | None,
        is_whole: bool,
    ) -> None:
        """`deal` takes the rows' weights, and is None if no intervals are wanted."""
        self._is_panel = is_panel
        self._counted = np.flatnonzero(metric.weights)
        self._sizes = metric.sizes[metric.codes].astype(float)
        self._row_weights = metric.weights[metric.codes] / self._sizes
        blocks = None
        if self._is_panel:
            self.splits = metric.labels[self._counted].tolist()
        elif deal:
            # A query whose order does not matter tells nothing of the noise.
            telling = self._row_weights * metric.can_move[metric.codes]
            blocks = deal(telling / (telling.sum() or 1))
        super().__init__(metric, baseline, blocks)
        if is_whole:
            self._require_rankings()

    def _require_rankings(self) -> None:
        """Refuse rows that no order could score better. A partition may be such rows."""
        if not len(self._counted):
            raise Undefined(NO_RANKING)
        if not self.metric.can_move[self._counted].any():
            raise Undefined("y is the same in every row of each query")

    def _score_baseline(self) -> float:
        self._terms = self.metric.terms(self.baseline[None])
        self._scores = self.metric.by_luck + self.metric.by_query(self._terms[0])
        return float(self._scores @ self.metric.weights)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        drops = np.zeros((len(self.splits), *predictions.shape[:2]))
        squares = np.zeros(predictions.shape[:2])
        harms = np.zeros(predictions.shape[:3] if self.blocks else 0)
        changed, weights = self._changed(predictions), self.metric.weights
        for batch in cut(len(changed), max(1, VALUES_AT_ONCE // self.baseline.size)):
            some = tuple(changed[batch].T)
            falls = self._terms - self.metric.terms(predictions[some])
            by_query = self.metric.by_query(falls)
            by_query[abs(by_query) < ROUNDING] = 0
            if self._is_panel:
                drops[:, *some] = by_query[:, self._counted].T
            else:
                drops[0, *some] = dot(by_query, weights)
            if self.blocks:
                harms[some] = falls * self._sizes
                squares[some] = dot(np.maximum(by_query, 0) ** 2, weights**2)
        if not self.blocks:
            return Totals(drops)
        sums = self.blocks.harm_sums(harms, self._row_weights, pairs)
        # One row's loss of a place is another's gain, so only a whole query can be harmed.
        return Totals(drops, sums._replace(harmful_squares=squares.sum(axis=1))._asdict())

    def drops(self, totals: Totals) -> Drops:
        if not self.blocks:
            return Drops(totals.by_repeat)
        return Drops(totals.by_repeat, noise_of(HarmSums(**totals.by_feature), self.blocks.shares))

    def finding(self, totals: Totals) -> Finding:
        finding = replace(super().finding(totals), remarks=self._remarks())
        if not self._is_panel:
            return finding
        return replace(finding, baselines=self._scores[self._counted], why_undefined=NO_RANKING)

    def _remarks(self) -> frozenset[str]:
        applies = {
            "NDCG leaves out the queries that have only one row.": (
                not self._is_panel and self.metric.sizes.min() == 1
            ),
            "Some queries have no relevant row. Their NDCG is 0, as in scikit-learn.": (
                not self.metric.has_relevant[self._counted].all()
            ),
        }
        return frozenset(remark for remark, does in applies.items() if does)
