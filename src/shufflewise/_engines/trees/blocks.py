"""Laying trees out as steps for the block kernel, and feeding it blocks of rows."""

from typing import Any

import numpy as np

from shufflewise._engines.base import Traits, flatten, grid_offset
from shufflewise._engines.trees.block_kernel import (
    BLOCK,
    CUT,
    DONATED,
    LANE,
    LANES,
    LEFT,
    MASK,
    MOST_LEAVES,
    OUT,
    RIGHT,
    SETTLED,
    VECTOR,
    accumulate,
    add_changes,
    add_leaves,
    plan_jobs,
    transpose,
)
from shufflewise._engines.trees.kinds import MOST_DONATED, TreeSums
from shufflewise._engines.trees.lanes import Lanes
from shufflewise._models.forms import LEAF, Trees, per_node
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.threads import for_each, stop_if_abandoned


class BlockSums(TreeSums):
    traits = Traits(seconds_per_value=3e-9, most_donated=MOST_DONATED)

    def __init__(self, trees: Trees, matrix: Any) -> None:
        super().__init__(trees, matrix)
        self._lanes = Lanes(trees, matrix)
        is_leaf = trees.column == LEAF
        self._leaf_start = np.append(0, np.cumsum(is_leaf))[trees.start]
        self._step_start = trees.start - self._leaf_start
        self._steps = self._lay_steps(is_leaf)
        # Not `functools.cache`, whose cycle would keep the table in memory after the job.
        self._plans: dict[Any, tuple[Array, ...]] = {}

        leaves = trees.value[is_leaf].astype(np.float64)
        largest = np.maximum.reduceat(abs(leaves).max(axis=1), self._leaf_start[:-1])
        offset = grid_offset(np.bincount(trees.output, largest).max() + abs(trees.base).max())
        self._leaves = np.ascontiguousarray(((leaves + offset) - offset).T)
        rows = np.arange(matrix.shape[0])
        self._sums = np.zeros((len(trees.base), len(rows)))

        def add_up(block: slice) -> None:
            sums = np.zeros((len(trees.base), BLOCK))
            add_leaves(self._work(rows[block], 0), *self._forest, sums)
            self._sums[:, block] = sums[:, : block.stop - block.start]

        for_each(add_up, cut(len(rows), BLOCK))
        self._sums += ((trees.base + offset) - offset)[:, None]
        self.baseline = self._sums.T.astype(trees.value.dtype)

    @property
    def _forest(self) -> tuple[Array, ...]:
        return self._steps, self._step_start, self._leaves, self._leaf_start, self._trees.output

    def _lay_steps(self, is_leaf: Array) -> Array:
        """Return a step for each split, which chooses its slot from those of its children."""
        trees, lanes, splits = self._trees, self._lanes, np.flatnonzero(~is_leaf)
        leaf_number = np.cumsum(is_leaf) - 1 - per_node(trees.start, self._leaf_start[:-1])
        split_number = np.cumsum(~is_leaf) - 1 - per_node(trees.start, self._step_start[:-1])
        slot = np.where(is_leaf, leaf_number, SETTLED + split_number)
        steps = np.zeros((len(splits), DONATED + 1), np.uint32)
        steps[:, OUT], steps[:, LANE] = slot[splits], LANES + lanes.lane[splits]
        steps[:, MASK], steps[:, CUT] = lanes.mask[splits], lanes.cut[splits]
        steps[:, LEFT], steps[:, RIGHT] = slot[trees.left[splits]], slot[trees.right[splits]]
        return steps

    def _make_plan(self, groups: tuple[Columns, ...], n_repeats: int) -> tuple[Array, ...]:
        """Return the moved lanes, and a job for each tree and group: the steps to take again."""
        columns, owners = flatten(groups)
        group_of = np.full(self._matrix.shape[1], -1)
        group_of[columns] = owners
        lane_group = group_of[self._lanes.column]
        donated = LANES + len(lane_group) + n_repeats * (np.cumsum(lane_group >= 0) - 1)
        jobs = plan_jobs(self._steps, self._step_start, lane_group, donated, len(groups))
        return np.flatnonzero(lane_group >= 0), *jobs

    def _work(self, rows: Array, n_donated: int) -> Array:
        """Return the slots for a block, with its leaves and lanes filled in."""
        n_lanes = len(self._lanes.column)
        memory = np.empty((LANES + n_lanes + n_donated) * BLOCK + VECTOR, np.uint8)
        skip = -memory.ctypes.data % VECTOR  # A vector that straddles cache lines is slower.
        work = memory[skip : skip - VECTOR].reshape(-1, BLOCK)
        work[:SETTLED] = np.arange(MOST_LEAVES, dtype=np.uint8)[:, None]
        transpose(self._lanes.take(rows[None], np.arange(n_lanes)), work[LANES:])
        return work

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        if (key := (groups, len(donors))) not in self._plans:
            self._plans[key] = self._make_plan(*key)
        moved, *plan = self._plans[key]
        # With one donor for all rows, a row's sums over the repeats are a step function.
        is_curve = donors.shape[1] < len(rows)
        sums = np.empty((len(self._sums), len(groups), len(donors), len(rows)))
        sums[:] = 0 if is_curve else self._sums[:, None, None, rows]
        for block in cut(len(rows), BLOCK):
            stop_if_abandoned()
            work = self._work(rows[block], len(moved) * len(donors))
            donated = work[LANES + len(self._lanes.column) :]
            if is_curve:
                donated[:] = self._lanes.take(donors, moved).T.reshape(-1, 1)
            else:
                transpose(self._lanes.take(donors[:, block], moved), donated)
            add_changes(work, *self._forest, *plan, sums, block.start, is_curve)
        if is_curve:
            sums[:, :, 0] += self._sums[:, None, rows]
            accumulate(sums.reshape(-1, len(donors), len(rows)))
        return np.moveaxis(sums.astype(self.baseline.dtype, copy=False), 0, -1)
