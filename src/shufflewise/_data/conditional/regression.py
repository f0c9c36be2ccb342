"""Predicting a feature from the other columns: in sample, unshrunk, and from shared covariances.

Every main term of the others takes part, if there are rows enough. Further terms are added one by
one, each time the one that best explains the feature or the target. A curve that matters to the
target is worth matching on even where the feature follows it only faintly.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from shufflewise._data.conditional.terms import Role, Terms
from shufflewise._utils.arrays import Array, Columns

NOTHING_LEFT = 1e-4
"""A term with less of its variance unexplained counts as known."""
RIDGE = 1e-6
"""It lets copies and whole sets of levels be inverted, and is well below `NOTHING_LEFT`."""
MOST_ADDED = 40
ROWS_PER_ADDED = 10
ROWS_PER_MAIN = 2
"""With fewer rows for each main term, those too are chosen one by one."""


class Fit(NamedTuple):
    """A feature's main terms and normal scores, as the other columns predict them."""

    predictions: Array
    """By term and row."""
    variance_left: float
    """Added up over those terms."""
    is_determined: bool


class Regression:
    """With G the terms' covariances and M the main terms, all that is shared follows from

    precision P = G[M, M]⁻¹,  slopes B = P G[M],  covariances left C = G − G[:, M] B

    Taking some main terms O out again adds B[O]ᵀ P[O, O]⁻¹ B[O] to C.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        values, n_rows = terms.values, terms.values.shape[1]
        n_main = int(np.count_nonzero(terms.roles == Role.MAIN))
        self._n_fixed = n_fixed = n_main * (ROWS_PER_MAIN * n_main <= terms.n_free_rows)
        self.kept_variance = 1 - max(n_fixed - 1, 0) / max(terms.n_free_rows, 1)
        """The share of a feature's own variance that a fit in sample does not take away."""
        aims = np.flatnonzero(terms.roles != Role.CURVE)
        covariances = values[aims] @ values.T / n_rows
        fixed = covariances[:n_fixed]
        self._precision = np.linalg.inv(fixed[:, :n_fixed] + RIDGE * np.eye(n_fixed))
        self._slopes = self._precision @ fixed
        self._varies = np.einsum("ij,ij->i", values, values) > 0
        self._variances = self._varies - np.einsum("ij,ij->j", fixed, self._slopes)
        covariances -= covariances[:, :n_fixed] @ self._slopes
        self._left: dict[int, Array] = dict(zip(aims.tolist(), covariances, strict=True))
        """Rows of C. Those of the curves are worked out only if they are chosen."""

    def _covariances_left(self, term: int) -> Array:
        if term not in self._left:
            values = self._terms.values
            row = values @ values[term] / values.shape[1]
            self._left[term] = row - row[: self._n_fixed] @ self._slopes
        return self._left[term]

    def fit(self, feature: Columns, also_without: Sequence[int] = ()) -> Fit:
        roles, parents = self._terms.roles, self._terms.parents
        is_own = np.isin(parents[:, 0], feature) & (roles <= Role.RANK) & self._varies
        is_barred = np.asarray(np.isin(parents, [*feature, *also_without]).any(axis=1))
        own, out = np.flatnonzero(is_own), np.flatnonzero(is_barred[: self._n_fixed])
        restored = np.linalg.solve(self._precision[np.ix_(out, out)], self._slopes[out])
        others = _Others(self._covariances_left, self._slopes[out], restored)
        aims = np.append(own, np.flatnonzero(roles == Role.TARGET))
        added, variances = self._chosen(others, aims, ~is_barred & (roles != Role.TARGET))

        rows = others.covariances(added)
        added_slopes = np.linalg.solve(rows[:, added], rows[:, own])
        both = np.append(own, added)
        on_fixed = self._slopes[:, both] - self._precision[:, out] @ restored[:, both]
        fixed_slopes = on_fixed[:, : len(own)] - on_fixed[:, len(own) :] @ added_slopes
        values = self._terms.values
        predictions = fixed_slopes.T @ values[: self._n_fixed] + added_slopes.T @ values[added]
        return Fit(
            predictions,
            float(variances[own].sum()),
            self._is_determined(own, variances[own] <= NOTHING_LEFT),
        )

    def _chosen(self, others: "_Others", aims: Array, is_free: Array) -> tuple[Array, Array]:
        """Return the terms to add, and the variance that each term then has left.

        A term is added while r² × (rows − terms so far) ≥ 2 ln(all terms), where r is its partial
        correlation with some aim. Chance seldom passes that.
        """
        n_rows, n_terms = self._terms.n_free_rows, len(is_free)
        covariances = others.covariances(aims)
        variances = self._variances + others.variances_restored
        added: list[int] = []
        factors = np.empty((0, n_terms))  # Of a Cholesky decomposition, term by term.
        while len(aims) and len(added) < min(MOST_ADDED, n_rows // ROWS_PER_ADDED):
            floored = np.maximum(variances, NOTHING_LEFT)
            shares = (covariances**2 / floored[aims, None]).max(axis=0) / floored
            shares *= is_free & (variances > NOTHING_LEFT)
            best = int(shares.round(9).argmax())
            if shares[best] * (n_rows - self._n_fixed - len(added)) < 2 * np.log(n_terms):
                break
            factor = others.covariances(np.array([best]))[0] - factors[:, best] @ factors
            factor /= np.sqrt(variances[best])
            covariances -= np.outer(factor[aims], factor)
            variances -= factor**2
            factors = np.vstack([factors, factor])
            added.append(best)
        return np.array(added, np.intp), variances

    def _is_determined(self, own: Array, is_known: Array) -> bool:
        """A column's value is also known if its rank is, as with a logarithm."""
        columns, roles = self._terms.parents[own, 0], self._terms.roles[own]
        is_value = np.isin(np.arange(len(own)), np.unique(columns, return_index=True)[1])
        by_rank = is_value & np.isin(columns, columns[is_known & (roles == Role.RANK)])
        return bool(len(own) and (is_known | by_rank)[roles == Role.MAIN].all())


class _Others:
    """The covariances that are left by the main terms of all but some columns."""

    def __init__(self, left_by_all: Callable[[int], Array], slopes: Array, restored: Array) -> None:
        self._left_by_all, self._slopes, self._restored = left_by_all, slopes, restored
        self.variances_restored = np.einsum("ij,ij->j", slopes, restored)

    def covariances(self, terms: Array) -> Array:
        rows = self._slopes[:, terms].T @ self._restored
        for row, term in zip(rows, terms.tolist(), strict=True):
            row += self._left_by_all(term)
        return np.asarray(rows)
