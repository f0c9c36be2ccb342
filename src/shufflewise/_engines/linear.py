"""Linear sums under a shuffle: take out the row's own term, and put in its donor's."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from shufflewise._engines.base import Addends, Traits, joint_codes
from shufflewise._engines.fast import Builder, Sums, flatten, on_grid
from shufflewise._engines.matrices import chunks, gather, narrowed, numeric_input, pieces
from shufflewise._engines.sums import is_loaded
from shufflewise._models.column_sums import Layer, Network
from shufflewise._models.forms import Linear, Matrix
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import Lock, allowed, for_each, threads

FEW_FEATURES = 64
"""For up to so many features, a dense product adds up their columns faster than a sparse one."""
ARRAYS_AT_ONCE = 4
"""Making a piece's terms keeps about so many arrays of its size in the processor's cache."""
MANY_OUTPUTS = 3
WORTH_LOADING = 5 * 10**7
"""With so many outputs, the model runs as a network of one layer, if that kernel is loaded or the
table has so many terms."""
WIDE = 8
"""With so many outputs, making a term again is quicker than fetching it."""
ROUNDINGS = 4
"""A term on the grid is off by at most so many rounding steps of the largest sum."""


class LinearBuilder(Builder[Linear]):
    name = "linear"

    def candidates(self) -> Iterator[Sums]:
        table = self.route.table
        is_view = table.is_one_array and not self.route.inner.steps
        matrix = self.encode(table) if is_view else numeric_input(table, self.encode)
        if self._suits_kernel(matrix):
            from shufflewise._engines.sums.networks import ClassSums

            layer = Layer(self.form.coef, self.form.intercept)
            yield ClassSums(Network((layer,), head=self.form.head), matrix)
        yield LinearSums(self.form, matrix)

    def _suits_kernel(self, matrix: Matrix) -> bool:
        n_columns, n_outputs = self.form.coef.shape
        if sparse.issparse(matrix) or n_outputs < MANY_OUTPUTS or n_columns != matrix.shape[1]:
            return False
        return is_loaded("networks") or matrix.shape[0] * n_columns * n_outputs >= WORTH_LOADING


class LinearSums:
    """shuffled sum = sum - the feature's term in the row + its term in the donor"""

    traits = Traits(seconds_per_value=5e-9, is_additive=True, most_terms=2**24)
    non_finite_rows: Array = np.empty(0, np.intp)

    def __init__(self, model: Linear, matrix: Matrix) -> None:
        n_columns = matrix.shape[1]
        if n_columns != len(model.coef):
            raise Unsupported(f"it was trained on {len(model.coef)} columns, but X has {n_columns}")
        self._model = model
        self._matrix = matrix
        self._coef = model.coef.astype(np.float64)
        parts = [slice(None)] if sparse.issparse(matrix) else pieces(matrix)
        largest = np.max([np.max(abs(matrix[rows]) @ abs(self._coef)) for rows in parts])
        self._bound = 2 * largest + abs(model.intercept).max()
        """No sum is larger, though a shuffle puts together parts of two rows."""
        if not np.isfinite(self._bound):
            raise Unsupported("X has missing or infinite values")
        self._sums = self._terms((tuple(range(n_columns)),))[..., 0]
        self._sums += on_grid(model.intercept.astype(np.float64), self._bound)[:, None]
        self.baseline = self._sums.T.astype(np.result_type(matrix.dtype, model.coef.dtype))
        self._n_threads = allowed.get()
        self._latest: dict[tuple[Columns, ...], Array] = {}
        self._lock = Lock()

    def _terms(self, features: tuple[Columns, ...], only_rows: Array | None = None) -> Array:
        """Return what each feature adds to the sums, by output, row and feature."""
        matrix = self._matrix if only_rows is None else self._matrix[only_rows]
        columns, feature_of = flatten(features)
        coefs = self._coef[columns].T
        terms = np.empty((len(coefs), matrix.shape[0], len(features)))
        if sparse.issparse(matrix):
            entries = matrix[:, columns].tocoo()
            cells = entries.row.astype(np.intp) * len(features) + feature_of[entries.col]
            for out, coef in zip(terms, coefs, strict=True):
                products = on_grid(entries.data * coef[entries.col], self._bound)
                out[:] = np.bincount(cells, products, out.size).reshape(out.shape)
            return terms
        is_one_each = np.array_equal(feature_of, range(len(features)))
        membership = None if is_one_each else _membership(feature_of, len(features))
        matrix, places = narrowed(matrix, columns)

        def fill(rows: slice) -> None:
            values = gather(matrix, rows, places)
            for out, coef in zip(terms[:, rows], coefs, strict=True):
                if membership is None:
                    on_grid(np.multiply(values, coef, out=out), self._bound)
                else:
                    out[:] = on_grid(values * coef, self._bound) @ membership

        for_each(fill, pieces(matrix, ARRAYS_AT_ONCE * len(columns)))
        return terms

    def _shared_terms(self, features: tuple[Columns, ...]) -> Array:
        """Return `_terms`, made only once for the tiles of the same features that come in a row."""
        with self._lock:
            if features not in self._latest:
                self._latest.clear()
                with threads(self._n_threads):  # The other tiles' threads wait for the lock.
                    self._latest[features] = self._terms(features)
            return self._latest[features]

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        if len(self._sums) >= WIDE and all(len(feature) == 1 for feature in features):
            return self._shuffled_wide(flatten(features)[0], donors, rows)
        own, donated = self._own_and_donated(features, donors, rows)
        rest = (self._sums[:, None, rows] - own)[:, :, None]
        sums = np.add(donated, rest, out=donated if donors.shape[1] == len(rows) else None)
        return np.moveaxis(np.asarray(sums, self.baseline.dtype), 0, -1)

    def _shuffled_wide(self, columns: Array, donors: Array, rows: Array) -> Array:
        """Make the terms of a few outputs at a time, each where it is needed."""
        matrix, places = narrowed(self._matrix, columns)
        own, donated = (
            np.ascontiguousarray(np.moveaxis(gather(matrix, each, places), -1, 0), np.float64)
            for each in (rows[None], donors)
        )
        coefs = self._coef[columns].T[..., None, None]
        sums = np.empty((len(coefs), len(columns), len(donors), len(rows)))
        for some in chunks(len(sums), ARRAYS_AT_ONCE * sums[0].size):
            rest = self._sums[some, None, None, rows] - on_grid(own * coefs[some], self._bound)
            on_grid(np.multiply(donated, coefs[some], out=sums[some]), self._bound)
            sums[some] += rest
        return np.moveaxis(np.asarray(sums, self.baseline.dtype), 0, -1)

    def _own_and_donated(
        self, features: tuple[Columns, ...], donors: Array, rows: Array
    ) -> tuple[Array, Array]:
        """Return the rows' terms by output, feature and row, and their donors' by repeat too."""
        if len(rows) == len(self.baseline) and (rows[:-1] < rows[1:]).all():
            # This is the whole table. Lay each vector out in one piece, for metrics that sort it.
            terms = np.ascontiguousarray(self._terms(features).transpose(0, 2, 1))
            return terms, terms.take(donors, axis=2)
        if donors.size == len(rows):  # So few donors do not repay the terms of the whole table.
            terms = self._terms(features, np.append(rows, donors))
            rows = np.arange(len(rows))
            donors = len(rows) + rows.reshape(donors.shape)
        else:
            terms = self._shared_terms(features)
        own = np.moveaxis(terms.take(rows, axis=1), -1, 1)
        return own, np.moveaxis(terms.take(donors, axis=1), -1, 1)

    def given(self, matrix: Matrix, rows: Array) -> Array:
        """Any other way would cost more than the product. Rounding alone must change nothing."""
        sums = np.asarray(matrix @ self._model.coef + self._model.intercept, self.baseline.dtype)
        unmoved = self.baseline[rows]
        steps = abs(sums - unmoved) / (ROUNDINGS * np.sqrt(len(self._coef)))
        precision = np.finfo(sums.dtype).eps
        if not (steps <= precision * self._bound).all():
            return sums
        # In single precision, the rounding of the largest row would hide real changes in the rest.
        sizes = abs(matrix) @ abs(self._coef) + abs(self._model.intercept)
        rounding = precision * sizes + np.finfo(np.float64).eps * self._bound
        return unmoved if (steps <= rounding).all() else sums

    def addends(self, features: tuple[Columns, ...]) -> Addends:
        """Where each column is a feature, an array of doubles serves as it is, without a copy."""
        matrix = self._matrix
        is_usable = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous
        each_column = tuple((j,) for j in range(matrix.shape[1]))
        if is_usable and matrix.dtype == np.float64 and features == each_column:
            return Addends(matrix, self._coef[:, 0].copy())
        return Addends(self._shared_terms(features)[0], np.ones(len(features)))

    def donor_kinds(self, feature: Columns) -> Array:
        return joint_codes(self._terms((feature,))[..., 0], len(self.baseline))


def _membership(feature_of: Array, n_features: int) -> Matrix:
    """Return a matrix with a 1 for each column and its feature."""
    if n_features <= FEW_FEATURES:
        return np.eye(n_features)[feature_of]
    return sparse.csr_array(sparse.identity(n_features))[feature_of]
