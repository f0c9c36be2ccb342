"""A linear model under squared error, in one compiled pass that makes no predictions.

There the engine does so little that writing its predictions down would be most of the cost.
Importing this module loads Numba.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import uintp, void

from shufflewise._inference.blocks import Blocks, HarmSums, Pairs
from shufflewise._measure.tallies.base import Tally, Totals
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.compiling import helper, intrinsic, kernel

ROWS_AHEAD = 3
"""Their donors are fetched from memory before they are needed."""
VALUES_PER_CACHE_LINE = 8


def score_fused(
    engine: Any, tallies: dict[str, Tally], features: tuple[Columns, ...], pairs: Pairs
) -> dict[str, Totals]:
    """Return what `LossTally.totals` would. All forms of squared error have the same."""
    tally = next(iter(tallies.values()))
    assert isinstance(tally, LossTally)
    target, rows = tally.metric.target, pairs.rows
    values, factors = engine.addends(features)
    values = values.view()
    values.flags.writeable = False  # The caller's may be, and each kind would be compiled anew.
    blocks = tally.blocks or Blocks(np.zeros(len(values), np.uint8), np.ones(1))
    mean_rises = np.zeros((len(pairs.donors), len(features)))
    # The kernel wants the features along the last axis.
    sums = HarmSums(
        by_row_block=np.zeros((blocks.count, len(features))),
        by_donor_block=np.zeros((blocks.count, len(features))),
        row_block_weights=np.zeros((blocks.count, 1)),
        donor_block_weights=np.zeros((blocks.count, 1)),
        apart_squared_weights=np.zeros(1),
        apart_harms=np.zeros(len(features)),
        apart_squares=np.zeros(len(features)),
        harmful_squares=np.zeros(len(features)),
    )
    scale, is_weighted = np.sqrt(tally.metric.unit), target.uneven_weights is not None
    errors = (tally.baseline[rows] - target.numbers[rows]) / scale
    _add_rises(
        values, factors / scale, errors, target.weights[rows], is_weighted, rows.start,
        np.ascontiguousarray(pairs.donors), blocks.labels[rows], blocks.labels[pairs.donors],
        mean_rises, *sums,
    )  # fmt: skip
    if not is_weighted:  # Then this sum follows from another, and the kernel is spared it.
        sums.apart_harms[:] = target.weights[0] * sums.by_donor_block.sum(axis=0)
    by_feature = {name: each.T for name, each in sums._asdict().items() if tally.blocks}
    return dict.fromkeys(tallies, Totals(tally.metric.unit * mean_rises.T[None], by_feature))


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
    values: Array, factors: Array, errors: Array, weights: Array, is_weighted: bool, first_row: int,
    donors: Array, row_blocks: Array, donor_blocks: Array, mean_rises: Array,
    by_row_block: Array, by_donor_block: Array, row_block_weights: Array,
    donor_block_weights: Array, apart_squared_weights: Array, apart_harms: Array,
    apart_squares: Array, harmful_squares: Array,
) -> None:  # fmt: skip
    """Add each pair's rise in loss to `mean_rises`, and to the fields of `HarmSums`."""
    n_features, last = len(factors), len(errors) - 1
    for i in range(len(errors)):
        row, row_block, weight = uintp(first_row + i), uintp(row_blocks[i]), weights[i]
        for repeat in range(len(donors)):
            coming = donors[repeat, min(i + ROWS_AHEAD, last)] * values.shape[1]
            for step in range(0, n_features + VALUES_PER_CACHE_LINE - 1, VALUES_PER_CACHE_LINE):
                _prefetch(values, coming + step)
            donor, donor_block = uintp(donors[repeat, i]), uintp(donor_blocks[repeat, i])
            weight_apart = weight * (row_block != donor_block)
            _add_pair(
                values[donor], values[row], factors, 2 * errors[i], weight, weight_apart,
                is_weighted, mean_rises[repeat], by_row_block[row_block],
                by_donor_block[donor_block], apart_harms, apart_squares, harmful_squares,
            )  # fmt: skip
            row_block_weights[row_block, 0] += weight
            donor_block_weights[donor_block, 0] += weight_apart
            apart_squared_weights[0] += weight_apart**2


@helper
def _add_pair(
    donated: Array, own: Array, factors: Array, twice_error: float, weight: float,
    weight_apart: float, is_weighted: bool, mean_rises: Array, in_row_block: Array,
    in_donor_block: Array, apart_harms: Array, apart_squares: Array, harmful_squares: Array,
) -> None:  # fmt: skip
    """When a prediction with error e changes by c, its loss rises by (e + c)² − e² = c(c + 2e)."""
    for j in range(len(factors)):
        change = factors[j] * (donated[j] - own[j])
        rise = change * (change + twice_error)
        mean_rises[j] += weight * rise
        in_row_block[j] += weight * rise
        in_donor_block[j] += weight_apart * rise
        if is_weighted:
            apart_harms[j] += weight_apart**2 * rise
        apart_squares[j] += (weight_apart * rise) ** 2
        harmful_squares[j] += (weight * max(rise, 0.0)) ** 2
