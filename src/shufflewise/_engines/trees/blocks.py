"""Laying trees out as steps for the block kernel, and feeding it blocks of rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shufflewise._engines.base import Traits
from shufflewise._engines.fast import flatten, from_donors
from shufflewise._engines.trees import block_kernel as kernel
from shufflewise._engines.trees.block_kernel import BLOCK, LANES, SETTLED, Forest, Plan
from shufflewise._engines.trees.lanes import Lanes
from shufflewise._engines.trees.shared import MOST_DONATED, TreeSums, on_cache_lines, on_one_grid
from shufflewise._engines.trees.walks import WalkSums
from shufflewise._models.forms import LEAF, Matrix, Trees, per_node, starts
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.threads import for_each, stop_if_abandoned

MOST_LEAF_REPEATS = 3000
"""A block costs about leaves times repeats, and a walk hardly grows with either. On trees of four
libraries, the walk kernel measured faster from 2,400 with 10 features, and from 4,500 with 60."""


class _Moves(NamedTuple):
    """The lanes that some features move, the feature of each, and the steps to take again."""

    lanes: Array
    feature_of: Array
    plan: Plan


class BlockSums(TreeSums):
    traits = Traits(seconds_per_value=3e-9, takes_own_donors=True, most_donated=MOST_DONATED)

    def __init__(self, trees: Trees, matrix: Matrix, any_gaps: bool = False) -> None:
        super().__init__(trees, matrix)
        self._lanes = Lanes(trees, matrix, any_gaps)
        self._with_any_gaps: BlockSums | None = None
        """Made only if NaN is put into a column that had none."""
        value, base = on_one_grid(trees)
        self._forest = _lay_out(trees, value, self._lanes)
        self._mean_leaves = self._forest.leaves.shape[1] / trees.n_trees
        self._walks: WalkSums | None = None
        """Made only for many repeats. It has the same grid, and so the very same sums."""
        self._plans: dict[tuple[tuple[Columns, ...], int], _Moves] = {}
        """Not `functools.cache`, whose cycle would keep the table in memory after the job."""
        rows = np.arange(matrix.shape[0])
        self._sums = np.zeros((len(trees.base), len(rows)))

        def add_up(block: slice) -> None:
            sums = np.zeros((len(trees.base), BLOCK))
            kernel.add_leaves(self._slots(rows[block], 0), self._forest, sums)
            self._sums[:, block] = sums[:, : block.stop - block.start]

        for_each(add_up, cut(len(rows), BLOCK))
        self._sums += base[:, None]
        self.baseline = self._sums.T.astype(trees.value.dtype)

    def _make_plan(self, features: tuple[Columns, ...], n_repeats: int) -> _Moves:
        columns, owners = flatten(features)
        feature_of = np.full(self._matrix.shape[1], -1)
        feature_of[columns] = owners
        lane_feature = feature_of[self._lanes.column]
        is_moved = lane_feature >= 0
        donated_slot = LANES + len(lane_feature) + n_repeats * (np.cumsum(is_moved) - 1)
        plan = kernel.plan_jobs(self._forest, lane_feature, donated_slot, len(features))
        return _Moves(np.flatnonzero(is_moved), lane_feature[is_moved], plan)

    def _slots(self, rows: Array, n_donated: int) -> Array:
        """Return the slots for a block, with its leaves and its own lanes filled in."""
        n_lanes = len(self._lanes.column)
        slots = on_cache_lines((LANES + n_lanes + n_donated, BLOCK), np.dtype(np.uint8))
        slots[:SETTLED] = np.arange(SETTLED, dtype=np.uint8)[:, None]
        kernel.transpose(self._lanes.take(rows[None], np.arange(n_lanes)), slots[LANES:])
        return slots

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        """With one donor for all rows, a row's sums over the repeats are a curve of few steps."""
        n_repeats, is_curve = donors.shape[-2], donors.shape[-1] < len(rows)
        if not is_curve and n_repeats * self._mean_leaves > MOST_LEAF_REPEATS:
            self._walks = self._walks or WalkSums(self._trees, self._matrix)
            return self._walks.shuffled(features, donors, rows)

        def donate(block: slice, lanes: Array, slots: Array) -> None:
            if is_curve:
                slots[:] = self._lanes.take(donors, lanes).T.reshape(-1, 1)
            else:
                owners = self._plan(features, n_repeats).feature_of
                kernel.transpose(
                    from_donors(self._lanes.take, donors[..., block], lanes, owners), slots
                )

        return self._add_up(features, donate, n_repeats, rows, is_curve)

    def replaced_apart(
        self, features: tuple[Columns, ...], columns: Columns, values: Array, rows: Array
    ) -> Array:
        places, n_repeats = np.array(columns, np.intp), len(values)
        by_column = np.moveaxis(values, -1, 0).reshape(len(columns), n_repeats * len(rows))
        by_column = np.ascontiguousarray(by_column)
        if (np.isnan(by_column).any(axis=1) & ~self._lanes.takes_nan[places]).any():
            if self._with_any_gaps is None:
                self._with_any_gaps = BlockSums(self._trees, self._matrix, any_gaps=True)
            return self._with_any_gaps.replaced_apart(features, columns, values, rows)
        n_lanes = len(self._plan(features, n_repeats).lanes)
        recoded = np.empty((n_lanes, n_repeats * len(rows)), np.uint8)
        self._lanes.recode(places, by_column.T, recoded.T)
        by_slot = recoded.reshape(n_lanes * n_repeats, len(rows))

        def from_values(block: slice, lanes: Array, slots: Array) -> None:
            slots[:, : block.stop - block.start] = by_slot[:, block]

        return self._add_up(features, from_values, n_repeats, rows)

    def _plan(self, features: tuple[Columns, ...], n_repeats: int) -> _Moves:
        if (features, n_repeats) not in self._plans:
            self._plans[features, n_repeats] = self._make_plan(features, n_repeats)
        return self._plans[features, n_repeats]

    def _add_up(
        self,
        features: tuple[Columns, ...],
        donate: Callable[[slice, Array, Array], None],
        n_repeats: int,
        rows: Array,
        is_curve: bool = False,
    ) -> Array:
        """Return the sums by feature, repeat, row and output.

        Given a block of the rows and the moved lanes, `donate` fills their slots for each repeat.
        """
        moved, _, plan = self._plan(features, n_repeats)
        sums = np.empty((len(self._sums), len(features), n_repeats, len(rows)))
        sums[:] = 0 if is_curve else self._sums[:, None, None, rows]
        for block in cut(len(rows), BLOCK):
            stop_if_abandoned()
            slots = self._slots(rows[block], len(moved) * n_repeats)
            donate(block, moved, slots[LANES + len(self._lanes.column) :])
            kernel.add_changes(slots, self._forest, plan, sums, block.start, is_curve)
        if is_curve:
            sums[:, :, 0] += self._sums[:, None, rows]
            kernel.accumulate(sums.reshape(-1, n_repeats, len(rows)))
        return np.moveaxis(sums.astype(self.baseline.dtype, copy=False), 0, -1)


def _lay_out(trees: Trees, value: Array, lanes: Lanes) -> Forest:
    """Give each node a slot, and each split a step that chooses its slot from its children's."""
    is_leaf = trees.column == LEAF
    leaf_start = starts(is_leaf)[trees.start]
    step_start = trees.start - leaf_start
    leaf_number = np.cumsum(is_leaf) - 1 - per_node(trees.start, leaf_start[:-1])
    split_number = np.cumsum(~is_leaf) - 1 - per_node(trees.start, step_start[:-1])
    slot = np.where(is_leaf, leaf_number, SETTLED + split_number)
    splits = np.flatnonzero(~is_leaf)
    steps = np.zeros(len(splits), kernel.STEP)
    steps["out"] = slot[splits]
    steps["lane"] = LANES + lanes.lane[splits]
    steps["mask"] = lanes.mask[splits]
    steps["cut"] = lanes.cut[splits]
    steps["left"] = slot[trees.left[splits]]
    steps["right"] = slot[trees.right[splits]]
    leaves = np.ascontiguousarray(value[is_leaf].T)
    return Forest(steps, step_start, leaves, leaf_start, trees.output)
