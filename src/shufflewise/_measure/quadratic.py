"""A linear model under squared error, in one compiled pass that makes no predictions.

There the engine does so little that writing its predictions down would be most of the cost.
Importing this module loads Numba.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import uintp, void

from shufflewise._inference.errors import HARMFUL_SQUARES, N_OVERALL, PLAIN, SQUARES
from shufflewise._measure.tallies.kinds import LossTally
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.compiling import helper, intrinsic, kernel

AHEAD = 3  # Rows whose donors are fetched from memory before they are needed.


def score_tile(
    engine: Any,
    tallies: dict[str, LossTally],
    groups: tuple[Columns, ...],
    donors: Array,
    rows: slice,
) -> list[tuple[slice, Array, Array | float]]:
    """Return what `LossTally.part` would. All forms of squared error share it."""
    tally = next(iter(tallies.values()))
    target, blocks = tally.metric.target, tally.blocks
    values, coef = engine.addends(groups)
    own = blocks.labels[rows] if blocks else np.zeros(donors.shape[1], np.uint8)
    theirs = blocks.labels[donors] if blocks else np.zeros(donors.shape, np.uint8)
    totals = np.zeros((len(donors), len(groups)))
    sums = np.zeros((2 * (blocks.count if blocks else 1) + N_OVERALL, len(groups)))
    ones, errors = np.zeros(len(sums)), tally.baseline[rows] - target.numbers[rows]
    unit, is_weighted = np.sqrt(tally.metric.unit), target.uneven_weights is not None
    values = values.view()
    values.flags.writeable = False  # The caller's may be, and each kind would be compiled anew.
    _add_rises(
        values, coef / unit, errors / unit, target.weights[rows], rows.start,
        np.ascontiguousarray(donors), own, theirs, totals, sums, ones, is_weighted,
    )  # fmt: skip
    if not is_weighted:  # Then this sum follows from those by donor, and the kernel is spared it.
        sums[PLAIN] = target.weights[0] * np.split(sums[:-N_OVERALL], 2)[1].sum(axis=0)
    both = np.stack(np.broadcast_arrays(sums.T, ones), axis=1) if blocks else 0.0
    return [(slice(None), tally.metric.unit * totals.T[None], both)] * len(tallies)


@intrinsic
def _prefetch(_: Any, values: Any, cell: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind),
            [address, flag(0), flag(3), flag(1)],
        )

    return void(values, uintp), emit


@kernel
def _add_rises(
    values: Array, coef: Array, errors: Array, weights: Array, first_row: int, donors: Array,
    own: Array, theirs: Array, totals: Array, sums: Array, ones: Array, is_weighted: bool,
) -> None:  # fmt: skip
    """Add each pair's rise in loss to `totals` by repeat, and to `sums` as `Blocks.sums` does."""
    n_groups, n_blocks = len(coef), (len(sums) - N_OVERALL) // 2
    for i in range(len(errors)):
        row, weight, twice_error = uintp(first_row + i), weights[i], 2 * errors[i]
        for repeat in range(len(donors)):
            coming = donors[repeat, min(i + AHEAD, len(errors) - 1)] * values.shape[1]
            for g in range(0, n_groups + 7, 8):  # Every cache line that the row touches.
                _prefetch(values, coming + g)
            donor = uintp(donors[repeat, i])
            mine, other = uintp(own[i]), uintp(n_blocks + theirs[repeat, i])
            apart = weight * (own[i] != theirs[repeat, i])
            _add_pair(
                values[donor], values[row], coef, twice_error, weight, apart,
                totals[repeat], sums[mine], sums[other],
                sums[PLAIN], sums[SQUARES], sums[HARMFUL_SQUARES], is_weighted,
            )  # fmt: skip
            ones[mine] += weight
            ones[other] += apart
            ones[PLAIN] += apart**2
    ones[PLAIN:] = ones[PLAIN]


@helper
def _add_pair(
    donated: Array, own: Array, coef: Array, twice_error: float, weight: float, apart: float,
    total: Array, mine: Array, other: Array, squared_weights: Array, squares: Array,
    harmful_squares: Array, is_weighted: bool,
) -> None:  # fmt: skip
    for g in range(len(coef)):
        change = coef[g] * (donated[g] - own[g])
        rise = change * (change + twice_error)
        total[g] += weight * rise
        mine[g] += weight * rise
        other[g] += apart * rise
        if is_weighted:
            squared_weights[g] += apart**2 * rise
        squares[g] += (apart * rise) ** 2
        harmful_squares[g] += (weight * max(rise, 0.0)) ** 2
