"""Normalised discounted cumulative gain, for all the queries at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._metrics.base import Scale
from shufflewise._metrics.correlation import OrderMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, Undefined


@dataclass(eq=False)
class NDCG(OrderMetric):
    """A query scores Σ y d / ideal, as in scikit-learn, or 0 if it has no relevant row.

    A row in place r has the discount d = 1 / log2(1 + r), or 0 beyond place k. Tied rows share
    their places. `ideal` is Σ y d in the order of y itself.

    A query's discounts add up to the same in any order. So, with ȳ its mean relevance, it scores
    ȳ Σ d / ideal by chance, and each row adds the *term* (y − ȳ) d / ideal to that.
    """

    queries: Array
    """Each row's label. The arrays by query follow the order in which the labels first appear."""
    k: int | None = None

    def prepare(self) -> None:
        y = self.numbers_of(self.target)
        if y.min() < 0:  # Not `Undefined`, for which a panel's periods may be left out.
            raise BadInput(
                f"NDCG takes y as relevance, which cannot be negative, but y has {y.min():g}. "
                'Turn y into grades from 0 up, or use scoring="ic".'
            )
        self.codes, self.labels = pd.factorize(self.queries, use_na_sentinel=False)
        self.sizes = np.bincount(self.codes)
        self._bounds = np.append(0, self.sizes.cumsum())
        self._order = np.argsort(self.codes, kind="stable").astype(np.uintp)
        places = np.arange(1, self.sizes.max() + 1)
        by_place = (places <= (self.k or np.inf)) / np.log2(1 + places)
        self._running = np.append(0, by_place.cumsum())

        ideal = self.by_query(y * self._discounts(y[None])[0])
        self.has_relevant = ideal > 0
        ideal = np.where(self.has_relevant, ideal, 1)
        # Taking away one of its own values leaves a query of equal rows at exactly 0.
        some = y[self._order[self._bounds[:-1]]]
        mean = some + self.by_query(y - some[self.codes]) / self.sizes
        self._worth = (y - mean[self.codes]) / ideal[self.codes]
        self.can_move = self.by_query(abs(self._worth)) > 0
        """Whether the order of each query matters."""
        self.by_luck = mean * self._running[self.sizes] / ideal
        """Each query's mean score over all orders."""
        given = self.target.sample_weight
        weights = np.ones(len(self.sizes)) if given is None else self.by_query(given) / self.sizes
        weights = weights * (self.sizes > 1)
        self.weights = weights / (weights.sum() or 1)
        """Each query's share: the mean weight of its rows. One row alone is no ranking."""

    @property
    def scale(self) -> Scale:
        return Scale(perfect=float(self.weights @ self.has_relevant))

    def by_query(self, values: Array) -> Array:
        """Add up values by row, which lie along the last axis."""
        return np.add.reduceat(values.take(self._order.view(np.intp), -1), self._bounds[:-1], -1)

    def terms(self, predictions: Array) -> Array:
        """Return what each row adds to its query's score by chance, by vector and row."""
        terms = self._discounts(self.as_numbers(predictions))
        terms *= self._worth
        return terms

    def _discounts(self, scores: Array) -> Array:
        from shufflewise._metrics.ndcg_kernel import discount  # It loads Numba.

        scores = np.require(scores, np.float64, ["C", "W"])
        if not np.isfinite(scores).all():
            raise Undefined("the model predicts NaN or infinity")
        discounts = np.empty(scores.shape)
        discount(scores, self._order, self._bounds, self._running, discounts)
        return discounts
