"""Laying trees out as steps for the block kernel, and feeding it blocks of rows."""

from typing import Any

import numpy as np

from shufflewise._common import Array, Columns, cut
from shufflewise._engines.base import flatten, grid_offset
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
    REDONE,
    RIGHT,
    SETTLED,
    VECTOR,
    accumulate,
    add_changes,
    add_leaves,
    transpose,
)
from shufflewise._engines.trees.kinds import TreeSums
from shufflewise._engines.trees.lanes import Lanes
from shufflewise._models.forms import LEAF, Trees, per_node
from shufflewise._threads import for_each


class BlockSums(TreeSums):
    seconds_per_value = 3e-9

    def __init__(self, trees: Trees, matrix: Any, n_threads: int) -> None:
        super().__init__(trees, matrix)
        self._lanes = Lanes(trees, matrix, n_threads)
        self._tree = per_node(trees.start, np.arange(trees.n_trees))
        is_leaf = trees.column == LEAF
        self._splits = splits = np.flatnonzero(~is_leaf)
        self._leaf_start = np.append(0, np.cumsum(is_leaf))[trees.start]
        leaf_number = np.cumsum(is_leaf) - 1 - self._leaf_start[self._tree]
        split_number = np.arange(len(is_leaf)) - trees.start[self._tree] - leaf_number - 1
        self._slot = np.where(is_leaf, leaf_number, SETTLED + split_number)
        self._steps = self._steps_of(splits)
        self._lineage = _lineage(trees, splits)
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

        for_each(add_up, cut(len(rows), BLOCK), n_threads)
        self._sums += ((trees.base + offset) - offset)[:, None]
        self.baseline = self._sums.T.astype(trees.value.dtype)

    @property
    def _forest(self) -> tuple[Array, ...]:
        step_start = self._trees.start - self._leaf_start
        return self._steps, step_start, self._leaves, self._leaf_start, self._trees.output

    def _steps_of(self, nodes: Array) -> Array:
        steps = np.zeros((len(nodes), DONATED + 1), np.uint32)
        steps[:, OUT], steps[:, LANE] = self._slot[nodes], LANES + self._lanes.lane[nodes]
        steps[:, MASK], steps[:, CUT] = self._lanes.mask[nodes], self._lanes.cut[nodes]
        steps[:, LEFT] = self._slot[self._trees.left[nodes]]
        steps[:, RIGHT] = self._slot[self._trees.right[nodes]]
        return steps

    def _make_plan(self, groups: tuple[Columns, ...], n_repeats: int) -> tuple[Array, ...]:
        """Return the moved lanes, and a job for each tree and group: the steps to take again."""
        trees, lanes, n_nodes = self._trees, self._lanes, len(self._tree)
        columns, owners = flatten(groups)
        group_of = np.full(max(columns.max(initial=0), trees.column.max()) + 2, -1)
        group_of[columns] = owners
        node, ancestor = self._lineage[:, group_of[trees.column[self._lineage[0]]] >= 0]
        job = self._tree[node] * len(groups) + group_of[trees.column[node]]
        key, n_below = np.unique(job * n_nodes + ancestor, return_counts=True)
        # Above the lowest node that has all of a job's splits below it, nothing need be redone.
        job = key // n_nodes
        is_needless = np.zeros(len(key), bool)
        has_all = n_below == n_below[np.searchsorted(job, job)]
        is_needless[:-1] = has_all[1:] & (job[1:] == job[:-1])
        key = key[~is_needless]
        job, node = np.divmod(key, n_nodes)

        steps = self._steps_of(node)
        steps[:, OUT] += REDONE - SETTLED
        for side, child in ((LEFT, trees.left), (RIGHT, trees.right)):
            below = job * n_nodes + child[node]
            steps[key.take(np.searchsorted(key, below), mode="clip") == below, side] += (
                REDONE - SETTLED
            )
        moved = np.flatnonzero(group_of[lanes.column] >= 0)
        steps[:, DONATED] = donated = group_of[trees.column[node]] == job % len(groups)
        place = np.searchsorted(moved, lanes.lane[node[donated]])
        steps[donated, LANE] = LANES + len(lanes.column) + place * n_repeats
        jobs, step_start = np.unique(job, return_index=True)
        job_start = np.searchsorted(jobs // len(groups), np.arange(trees.n_trees + 1))
        return moved, job_start, jobs % len(groups), np.append(step_start, len(steps)), steps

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


def _lineage(trees: Trees, splits: Array) -> Array:
    """Return every pair of a split and a node at or above it."""
    parent = np.full(len(trees.column), -1)
    parent[trees.left[splits]] = parent[trees.right[splits]] = splits
    pairs = [np.stack([splits, splits])]
    while pairs[-1].size:
        node, above = pairs[-1][0], parent[pairs[-1][1]]
        pairs.append(np.stack([node[above >= 0], above[above >= 0]]))
    return np.concatenate(pairs, axis=1)
