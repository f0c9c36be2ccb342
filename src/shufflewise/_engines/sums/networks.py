"""Networks and kernel machines under a shuffle. Only the first layer's sums can be reused."""

from functools import partial

import numpy as np

from shufflewise._engines.fast import on_grid
from shufflewise._engines.sums.base import ColumnSums, Swaps, column_ranges, filled_in
from shufflewise._engines.sums.network_kernel import LOG2_E, VANISHED, Plan, Room, add_outputs
from shufflewise._engines.sums.vectors import aligned
from shufflewise._models.column_sums import Activation, Layer, Network
from shufflewise._models.forms import Matrix
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import Unsupported

UNITS_AT_ONCE = 128
"""The sums of so many stay in the processor's cache."""
SECONDS_PER_UNIT = 2e-10
SECONDS_PER_WEIGHT = 2e-11
"""About what the kernel takes for a unit of the first layer, and for a weight of a later one."""
LARGEST_SUM = 1e300
"""Beyond this, the grid would overflow."""


class NetworkSums(ColumnSums):
    def __init__(self, network: Network, matrix: Matrix) -> None:
        first, *later = network.layers
        self._plans = _plans(network, column_ranges(matrix))
        self._intercepts = later[-1].biases[:, None] if later else None
        n_later = sum(len(plan.later) for plan in self._plans)
        seconds = SECONDS_PER_UNIT * len(first.biases) + SECONDS_PER_WEIGHT * n_later
        dtype = np.result_type(matrix.dtype, first.weights.dtype)
        super().__init__(matrix, len(network.layers[-1].biases), dtype, seconds)

    def _sums(self, swaps: Swaps, rows: Array | None, picks: bool = False) -> Array:
        n_features, n_repeats, n_rows = swaps.shape
        widest = max(plan.sizes.max() for plan in self._plans)
        sizes = swaps.own.shape[1], n_repeats * len(swaps.columns), widest, widest, widest
        room = Room(*map(aligned, sizes))
        shape = n_features, n_repeats, 1 if picks else self._n_outputs
        out = aligned(int(np.prod(shape)), n_rows).reshape(*shape, -1)
        for plan in self._plans:
            add_outputs(plan, swaps, room, picks, out)
        if self._intercepts is not None:
            out += self._intercepts
        return np.asarray(out[..., :n_rows])


class ClassSums(NetworkSums):
    """One layer with a unit for each class, as in a linear classifier. It `Picks` the top one."""

    def best(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        work = partial(self._sums, picks=True)
        return self._by_piece(work, self._matrix, rows, features, donors, picks=True)[..., 0]


def _plans(network: Network, ranges: Array) -> list[Plan]:
    """Cut a network of two layers into runs of units, whose outputs add up. Others stay whole.

    The last of several layers loses its biases, which are added once all the runs are in.
    """
    first, *later = network.layers
    n_columns, n_units = first.weights.shape
    scales = np.full(n_columns, np.sqrt(LOG2_E)) * network.scales
    runs = cut(n_units, UNITS_AT_ONCE if len(later) == 1 else n_units)
    plans = []
    for units in runs:
        weights, biases = filled_in(first.weights[:, units]), first.biases[units].astype(float)
        bound = _largest_sum(Layer(weights, biases), network.activation, scales, ranges)
        following, outputs = list(later), np.arange(n_units if not later else 0)
        if later:
            last = filled_in(later[-1].weights[units if len(later) == 1 else slice(None)])
            outputs = np.flatnonzero(last.any(axis=0))  # A support vector serves few of the pairs.
            following[-1] = Layer(last[:, outputs], np.zeros(len(outputs)))
        packed = [np.column_stack([each.biases, each.weights.T]).ravel() for each in following]
        plan = Plan(
            weights,
            on_grid(biases, bound),
            scales,
            float(np.ldexp(3.0, np.frexp(bound)[1])),
            int(network.activation),
            network.degree,
            np.array([len(biases), *(len(each.biases) for each in following)]),
            np.concatenate([np.empty(0), *packed]),
            outputs,
        )
        plans.append(plan)
    return plans


def _largest_sum(first: Layer, activation: Activation, scales: Array, ranges: Array) -> float:
    """Return a bound on the units' sums, for any row whose values lie within the ranges."""
    with np.errstate(all="ignore"):
        if activation is Activation.RADIAL:
            low, high = ranges[..., None]
            gaps = np.maximum(high - first.weights, first.weights - low) * scales[:, None]
            sums = np.minimum(gaps**2, VANISHED).sum(axis=0)
        else:
            sums = np.einsum("j,ju->u", abs(ranges).max(axis=0), abs(first.weights))
        bound = float((sums + abs(first.biases)).max())
    if not bound < LARGEST_SUM:
        raise Unsupported("its sums overflow")
    return bound
