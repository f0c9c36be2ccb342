"""Linear sums under a shuffle: take out the row's own term, and put in its donor's."""

from functools import cache
from typing import Any

import numpy as np

from shufflewise._common import Array, Columns, Unsupported
from shufflewise._engines.base import chunks, flatten, gather, grid_offset
from shufflewise._models.forms import Linear


class LinearSums:
    def __init__(self, model: Linear, matrix: Any) -> None:
        self._matrix = matrix
        n_rows, n_columns = matrix.shape
        if n_columns != len(model.coef):
            raise Unsupported(f"it was trained on {len(model.coef)} columns, but X has {n_columns}")
        self._coef = model.coef.T.astype(np.float64)
        self._dtype = np.result_type(matrix.dtype, model.coef.dtype)
        self._flatten = cache(flatten)
        pieces = chunks(n_rows, model.coef.size)
        # A shuffle puts together parts of two rows.
        bound = 2 * np.max([np.max(abs(matrix[rows]) @ abs(self._coef.T)) for rows in pieces])
        if not np.isfinite(bound):
            raise Unsupported("X has missing or infinite values")
        self._offset = grid_offset(bound + abs(model.intercept).max())
        every_row, every_column = np.arange(n_rows), np.arange(n_columns)
        terms = (self._terms(every_row[rows], every_column) - self._offset for rows in pieces)
        self._sums = np.concatenate([piece.sum(axis=-1) for piece in terms], axis=1)
        self._sums += ((model.intercept + self._offset) - self._offset)[:, None]
        self.baseline = self._sums.T.astype(self._dtype)

    def _terms(self, rows: Array, columns: Array) -> Array:
        """Return each term plus the grid's offset, by output, row and column."""
        values = gather(self._matrix, rows, columns).astype(np.float64, copy=False)[None]
        coef = np.expand_dims(self._coef[:, columns], tuple(range(1, rows.ndim + 1)))
        terms = np.multiply(values, coef, out=values if len(coef) == 1 else None)
        terms += self._offset
        return np.asarray(terms)

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        columns, owners = self._flatten(groups)
        sums, own = self._terms(donors, columns), self._terms(rows[None], columns)
        baseline = self._sums[:, None, rows, None]
        if np.array_equal(owners, np.arange(len(groups))):
            sums += np.subtract(baseline, own, out=own)
        else:
            changes = np.subtract(sums, own, out=sums)
            sums = np.zeros((*changes.shape[:-1], len(groups)))
            filled, first = np.unique(owners, return_index=True)  # A pipeline may drop a column.
            sums[..., filled] = np.add.reduceat(changes, first, axis=-1)
            sums += baseline
        return sums.astype(self._dtype, copy=False).transpose(3, 1, 2, 0)
