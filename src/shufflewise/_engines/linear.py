"""Linear sums under a shuffle: take out the row's own term, and put in its donor's."""

from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse

from shufflewise._engines.base import Traits, flatten, grid_offset, joint_codes
from shufflewise._engines.matrices import Piecemeal, gather, pieces
from shufflewise._models.forms import Linear
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import allowed, for_each, threads

FEW_GROUPS = 64  # Up to here a dense product is the faster, and takes little room.


class LinearSums:
    traits = Traits(seconds_per_value=5e-9, is_additive=True, most_terms=2**24)

    def __init__(self, model: Linear, matrix: Any) -> None:
        n_columns = matrix.shape[1]
        if n_columns != len(model.coef):
            raise Unsupported(f"it was trained on {len(model.coef)} columns, but X has {n_columns}")
        self._matrix, self._coef = matrix, model.coef.astype(np.float64)
        self._dtype = np.result_type(matrix.dtype, model.coef.dtype)
        self._n_threads = allowed.get()
        parts = [slice(None)] if sparse.issparse(matrix) else pieces(matrix)
        # A shuffle puts together parts of two rows.
        bound = 2 * np.max([np.max(abs(matrix[rows]) @ abs(self._coef)) for rows in parts])
        if not np.isfinite(bound):
            raise Unsupported("X has missing or infinite values")
        self._offset = grid_offset(bound + abs(model.intercept).max())
        self._sums = self._terms((tuple(range(n_columns)),))[..., 0]
        self._sums += self._on_grid(model.intercept.copy())[:, None]
        self.baseline = self._sums.T.astype(self._dtype)
        self._latest: dict[tuple[Columns, ...], Array] = {}
        self._lock = Lock()

    def _on_grid(self, terms: Array) -> Array:
        terms += self._offset
        terms -= self._offset
        return terms

    def _terms(self, groups: tuple[Columns, ...], some: Array | None = None) -> Array:
        """Return what each group adds to the sums, by output, row and group."""
        matrix = self._matrix if some is None else self._matrix[some]
        columns, owners = flatten(groups)
        n_rows, is_single = matrix.shape[0], np.array_equal(owners, range(len(groups)))
        terms = np.empty((self._coef.shape[1], n_rows, len(groups)))
        if sparse.issparse(matrix):
            entries = matrix[:, columns].tocoo()
            cells = entries.row.astype(np.intp) * len(groups) + owners[entries.col]
            for out, coef in zip(terms, self._coef[columns].T, strict=True):
                each = self._on_grid(entries.data * coef[entries.col])
                out[:] = np.bincount(cells, each, out.size).reshape(out.shape)
            return terms
        membership = None if is_single else _membership(owners, len(groups))
        matrix, places = (
            matrix.narrowed(columns) if isinstance(matrix, Piecemeal) else (matrix, columns)
        )

        def fill(rows: slice) -> None:
            values = gather(matrix, rows, places)
            for out, coef in zip(terms[:, rows], self._coef[columns].T, strict=True):
                if membership is None:
                    self._on_grid(np.multiply(values, coef, out=out))
                else:
                    out[:] = self._on_grid(values * coef) @ membership

        for_each(fill, pieces(matrix, 4 * len(columns)))
        return terms

    def _shared_terms(self, groups: tuple[Columns, ...]) -> Array:
        """Tiles of the same groups follow one another, and need their terms only once."""
        with self._lock:
            if groups not in self._latest:
                self._latest.clear()
                with threads(self._n_threads):  # The other tiles' threads wait for the lock.
                    self._latest[groups] = self._terms(groups)
            return self._latest[groups]

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        sums = self._sums[:, rows]
        if len(rows) == len(self.baseline):
            # Lay each vector out in one piece, as the metrics that sort it will want.
            terms = np.ascontiguousarray(self._terms(groups).transpose(0, 2, 1))
            own, given = terms, terms.take(donors, axis=2)
        else:
            if donors.size == len(rows):  # It needs only these rows' terms.
                terms = self._terms(groups, np.append(rows, donors))
                rows, donors = (
                    np.arange(len(rows)),
                    np.arange(len(rows), 2 * len(rows)).reshape(donors.shape),
                )
            else:
                terms = self._shared_terms(groups)
            own, given = (np.moveaxis(terms.take(each, axis=1), -1, 1) for each in (rows, donors))
        rest = (sums[:, None] - own)[:, :, None]
        given = np.add(given, rest, out=given if donors.shape[1] == len(rows) else None)
        return np.moveaxis(np.asarray(given, self._dtype), 0, -1)

    def addends(self, groups: tuple[Columns, ...]) -> tuple[Array, Array]:
        matrix = self._matrix
        is_plain = (
            isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous and matrix.dtype == float
        )
        if is_plain and groups == tuple(zip(range(matrix.shape[1]))):
            return matrix, self._coef[:, 0].copy()
        return self._shared_terms(groups)[0], np.ones(len(groups))

    def donor_kinds(self, group: Columns) -> Array:
        return joint_codes(self._terms((group,))[..., 0], len(self.baseline))


def _membership(owners: Array, n_groups: int) -> Any:
    """Return a matrix with a 1 for each column and its group."""
    if n_groups <= FEW_GROUPS:
        return 1.0 * (owners[:, None] == np.arange(n_groups))
    entries = np.ones(len(owners)), owners, np.arange(len(owners) + 1)
    return sparse.csr_array(entries, (len(owners), n_groups))
