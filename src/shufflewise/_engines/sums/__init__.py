"""Sums over columns under a shuffle: take out the row's own terms, and put in its donor's.

The kernels load Numba, so they are imported only when needed.
"""

import sys

import numpy as np
from scipy import sparse

from shufflewise._engines.fast import Builder, F, Sums
from shufflewise._engines.matrices import numeric_input
from shufflewise._engines.sums.gaussians import GaussianSums
from shufflewise._engines.trees import SECONDS_PER_CALL, SECONDS_TO_LOAD
from shufflewise._models.column_sums import Gaussians, Neighbours, Network
from shufflewise._models.forms import Matrix
from shufflewise._utils.errors import Unsupported

LEAST_STORED = 0.01
"""If a sparse input stores a smaller share of its values, the model may gain more by skipping
its zeros than the kernels save."""
MOST_FILLED = 2**24
"""The most values of a sparse model that are written out in full."""
MOST_SINGLES = 2**16
LOPSIDED = 4
"""The kernel works in doubles. That loses to a model in single precision whose later layers have
more than so many weights, and so many times as many as the first."""
SECONDS_PER_POINT = 1.5e-9
"""About what a search for neighbours takes for one row and one training row, without a tree."""
POINTS_PER_SEARCH = 200
TREE_GROWTH = 2.0
"""A tree is searched in the time that the kernel takes for so many training rows, times so much
for each column."""


class _SumsBuilder(Builder[F]):
    name = "sums"

    def matrix(self, parameters: Matrix) -> Matrix:
        """Return the encoded table, for a model with these parameters by column and unit."""
        n_columns, n_units = parameters.shape
        if n_columns != len(self.owners):
            raise Unsupported(
                f"it was trained on {n_columns} columns, but X has {len(self.owners)}"
            )
        matrix = numeric_input(self.route.table, self.encode)
        is_large = sparse.issparse(parameters) and n_columns * n_units > MOST_FILLED
        is_thin = (
            sparse.issparse(matrix) and matrix.nnz < LEAST_STORED * matrix.shape[0] * n_columns
        )
        if is_large or is_thin:
            raise Unsupported("its input is too wide and sparse to be worth filling in")
        return matrix

    def _is_repaid(self, module: str, seconds_per_row: float, n_calls: int) -> bool:
        """Return whether a kernel is loaded, or the plain engine would take longer than that."""
        per_call = SECONDS_PER_CALL + seconds_per_row * self.route.table.n_rows
        return is_loaded(module) or n_calls * per_call >= SECONDS_TO_LOAD


def is_loaded(module: str) -> bool:
    return f"{__name__}.{module}" in sys.modules


class NetworkBuilder(_SumsBuilder[Network]):
    def candidates(self) -> list[Sums]:
        first, *later = (layer.weights for layer in self.form.layers)
        matrix = self.matrix(first)
        is_single = matrix.dtype == first.dtype == np.float32
        if is_single and sum(each.size for each in later) > max(
            MOST_SINGLES, LOPSIDED * first.size
        ):
            raise Unsupported("its large later layers are quicker in its own single precision")
        from shufflewise._engines.sums.networks import NetworkSums

        return [NetworkSums(self.form, matrix)]

    def is_repaid_by(self, n_calls: int) -> bool:
        n_weights = sum(layer.weights.size for layer in self.form.layers)
        return self._is_repaid("networks", n_weights * self.form.seconds_per_weight, n_calls)


class NeighbourBuilder(_SumsBuilder[Neighbours]):
    def candidates(self) -> list[Sums]:
        n_points, n_columns = self.form.points.shape
        if self.form.uses_tree and (n_points / POINTS_PER_SEARCH) ** (1 / n_columns) > TREE_GROWTH:
            raise Unsupported("its own tree is quicker, among so many rows of so few columns")
        matrix = self.matrix(self.form.points.T)
        from shufflewise._engines.sums.neighbours import NeighbourSums

        return [NeighbourSums(self.form, matrix)]

    def is_repaid_by(self, n_calls: int) -> bool:
        return self._is_repaid("neighbours", SECONDS_PER_POINT * len(self.form.targets), n_calls)


class GaussianBuilder(_SumsBuilder[Gaussians]):
    def candidates(self) -> list[Sums]:
        return [GaussianSums(self.form, self.matrix(self.form.means))]
