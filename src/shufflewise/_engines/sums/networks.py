"""Networks and kernel machines under a shuffle. Only the first layer's sums can be reused."""

from functools import partial

import numpy as np

from shufflewise._engines.fast import grid_shift, on_grid
from shufflewise._engines.sums.base import ColumnSums, Swaps, column_ranges, filled_in
from shufflewise._engines.sums.network_kernel import LOG2_E, VANISHED, Plan, Room, add_outputs
from shufflewise._engines.sums.vectors import aligned
from shufflewise._models.column_sums import Activation, Layer, Network
from shufflewise._models.forms import Matrix
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import stop_if_abandoned

UNITS_AT_ONCE = 128
"""The sums of so many stay in the processor's cache."""
SECONDS_PER_UNIT = 4e-10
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

    def _sums(self, swaps: Swaps, rows: Array | None) -> Array:
        out = _run(self._plans, swaps, self._n_outputs)
        if self._intercepts is not None:
            out += self._intercepts
        return out


class ClassSums(NetworkSums):
    """One layer with a unit for each class, as in a linear classifier. It `Picks` the top one.

    Its baseline is its first layer, so a shuffle need read only the columns that move.
    """

    reads_whole_rows = False

    def __init__(self, network: Network, matrix: Matrix) -> None:
        super().__init__(network, matrix)
        self._exact = self.baseline
        if self.baseline.dtype != np.float64:
            self._exact = self._unshuffled(matrix, np.float64)

    def _sums(self, swaps: Swaps, rows: Array | None, picks: bool = False) -> Array:
        [plan] = self._plans
        if rows is not None:
            known = aligned(self._n_outputs, len(rows))
            known[:, : len(rows)] = self._exact.T.take(rows, axis=1)
            plan = plan._replace(weights=plan.weights[swaps.columns], known=known)
            swaps = swaps._replace(columns=np.arange(len(swaps.columns)))
        return _run([plan], swaps, 1 if picks else self._n_outputs, picks)

    def best(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        found = np.empty((len(features), donors.shape[-2], 1, len(rows)), np.int32)
        self._fill(found, partial(self._sums, picks=True), self._matrix, features, donors, rows)
        return found[:, :, 0]


def _run(plans: list[Plan], swaps: Swaps, n_outputs: int, picks: bool = False) -> Array:
    n_features, n_repeats, n_rows = swaps.shape
    widest = max(plan.sizes.max() for plan in plans)
    sizes = swaps.own.shape[1], n_repeats * len(swaps.columns), *[widest] * 4
    room = Room(*map(aligned, sizes))
    out = aligned(n_features * n_repeats * n_outputs, n_rows)
    out = out.reshape(n_features, n_repeats, n_outputs, -1)
    for plan in plans:
        stop_if_abandoned()
        add_outputs(plan, swaps, room, picks, out)
    return out[..., :n_rows]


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
            grid_shift(bound),
            int(network.activation if later else Activation.IDENTITY),
            network.degree,
            np.array([len(biases), *(len(each.biases) for each in following)]),
            np.concatenate([np.empty(0), *packed]),
            outputs,
            known=np.empty((0, 0)),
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
