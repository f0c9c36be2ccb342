"""Gaussian naive Bayes under a shuffle. It has few sums for a row, so NumPy is quick enough."""

import numpy as np

from shufflewise._engines.fast import on_grid
from shufflewise._engines.sums.base import ColumnSums, Swaps, by_feature, column_ranges
from shufflewise._models.column_sums import Gaussians
from shufflewise._models.forms import Matrix
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SECONDS_PER_CLASS = 1e-8
LARGEST_SUM = 1e20
"""Beyond this, even the fine grid is too coarse for the terms of ordinary rows."""


class GaussianSums(ColumnSums):
    """Each term is kept in two parts, on a coarse grid and a fine one.

    A column that is constant within a class has next to no variance there, and so terms in the
    billions. One grid that holds those would blur all the others.
    """

    def __init__(self, form: Gaussians, matrix: Matrix) -> None:
        self._means = form.means.T.astype(np.float64)
        self._factors = -0.5 / form.variances.T.astype(np.float64)
        self._constants = form.constants
        with np.errstate(over="ignore"):
            terms = (column_ranges(matrix)[:, None] - self._means) ** 2 * self._factors
            self._bounds = abs(terms).max(axis=0).sum(axis=1)
        if not self._bounds.max() < LARGEST_SUM:
            raise Unsupported("X has values too far from its means")
        n_classes = len(form.constants)
        dtype = np.result_type(matrix.dtype, form.means.dtype, form.constants.dtype)
        super().__init__(matrix, n_classes, dtype, SECONDS_PER_CLASS * n_classes)

    def _terms(self, values: Array, columns: Array | slice, k: int) -> tuple[Array, Array]:
        """Return both parts of class k's terms, for values whose first axis is the column."""
        terms = values - self._means[k, columns, None, None]
        terms *= terms
        terms *= self._factors[k, columns, None, None]
        coarse = on_grid(terms.copy(), self._bounds[k])
        terms -= coarse
        return coarse, on_grid(terms, 4 * np.spacing(self._bounds[k]) * self._means.shape[1])

    def _sums(self, swaps: Swaps, rows: Array | None) -> Array:
        n_features, n_repeats, n_rows = swaps.shape
        own = np.ascontiguousarray(swaps.own.T)[:, None]
        donated = np.ascontiguousarray(swaps.donated.transpose(2, 0, 1))
        out = np.zeros((self._n_outputs, n_features, n_repeats, n_rows))
        for k, sums in enumerate(out):
            parts = self._terms(own, slice(None), k), self._terms(donated, swaps.columns, k)
            for before, after in zip(*parts, strict=True):
                rest = before.sum(axis=0) - by_feature(before[swaps.columns], swaps.start)
                sums += rest + by_feature(after, swaps.start)
            sums += self._constants[k]
        return np.moveaxis(out, 0, 2)
