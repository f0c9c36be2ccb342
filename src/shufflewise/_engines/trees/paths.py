"""The path kernel, for any trees: walk again only from where a donor's value leaves the path.

It adds the trees up in the model's order and precision, so its sums match to the last bit.
"""

from typing import Any

import numpy as np
from numba import uintp

from shufflewise._common import Array, Columns
from shufflewise._engines.base import chunks, flatten, gather
from shufflewise._engines.trees.compiling import helper, kernel
from shufflewise._engines.trees.kinds import TreeSums
from shufflewise._models.forms import LEAF, Trees

NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("left", np.uint32),
        ("right", np.uint32),
        ("first_word", np.uint32),
        ("n_words", np.uint32),
        ("missing_left", np.bool_),
    ],
    align=True,
)
ROWS_PER_VISIT = 64  # A tree is worth fetching into the cache for this many rows.


def pack_nodes(trees: Trees, column: Array) -> Array:
    """Put each node's fields side by side, so that a step reads one cache line."""
    nodes = np.zeros(len(column), NODE)
    nodes["column"] = column
    for field in ("threshold", "left", "right", "missing_left"):
        nodes[field] = getattr(trees, field)
    nodes["first_word"][trees.categories.node] = trees.categories.start[:-1]
    nodes["n_words"][trees.categories.node] = np.diff(trees.categories.start)
    return nodes


class PathSums(TreeSums):
    def __init__(self, trees: Trees, matrix: Any) -> None:
        super().__init__(trees, matrix)
        self.seconds_per_value = 3e-9 * trees.n_trees
        is_used = np.bincount(trees.column - LEAF, minlength=matrix.shape[1] + 1)[1:] > 0
        self._used = np.flatnonzero(is_used)
        self._nodes = pack_nodes(trees, np.append(np.cumsum(is_used) - 1, LEAF)[trees.column])
        self._value = np.require(trees.value, requirements=["C", "W"])
        rows = np.arange(matrix.shape[0])
        self.baseline = self.shuffled(((),), rows[None], rows)[0, 0]

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        trees, n_used = self._trees, len(self._used)
        donors = np.broadcast_to(donors, (len(donors), len(rows)))
        columns, owners = flatten(groups)
        in_use = np.isin(columns, self._used)
        moved = np.searchsorted(self._used, columns[in_use])
        # A row's values are its own, then each moved column's from every donor.
        group_of, donated_at = np.full(n_used, -1), np.zeros(n_used, np.intp)
        group_of[moved] = owners[in_use]
        donated_at[moved] = n_used + len(donors) * np.arange(len(moved))
        sums = np.empty((len(rows), len(trees.base), len(groups) * len(donors)), self._value.dtype)
        sums[:] = trees.base[:, None]
        for piece in chunks(len(rows), 8 * sums[0].size + n_used, at_least=ROWS_PER_VISIT):
            own = gather(self._matrix, rows[piece], self._used, trees.absent)
            donated = gather(self._matrix, donors[:, piece], columns[in_use], trees.absent)
            values = np.empty((len(own), n_used + donated[:, 0].size))
            values[:, :n_used] = own
            values[:, n_used:] = donated.transpose(1, 2, 0).reshape(len(own), -1)
            _add_trees(
                *(self._nodes, trees.categories.words, self._value, trees.start, trees.output),
                *(values, group_of, donated_at, len(donors), sums[piece]),
            )
        return sums.reshape(len(rows), -1, len(groups), len(donors)).transpose(2, 3, 0, 1)


@helper
def _goes_left(node: Any, words: Array, x: float) -> bool:
    left = (x <= node.threshold) | (np.isnan(x) & node.missing_left)
    if node.n_words and not np.isnan(x):
        left = -1 < x < 32 * node.n_words and (
            words[node.first_word + int(x) // 32] >> int(x) % 32 & 1 == 1
        )
    return left  # type: ignore[no-any-return]


@kernel
def go_right(nodes: Array, words: Array, values: Array) -> Array:
    """Return, by value and node, whether the value goes right."""
    right = np.empty((len(values), len(nodes)), np.bool_)
    for i in range(len(values)):
        for j in range(len(nodes)):
            right[i, j] = not _goes_left(nodes[j], words, values[i])
    return right


# A walker is one row under one shuffle that has left the row's own path.
AT, ROW, GROUP, REPEAT = range(4)


@kernel
def _add_trees(
    nodes: Array, words: Array, value: Array, start: Array, output: Array,
    values: Array, group_of: Array, donated_at: Array, n_repeats: int, sums: Array,
) -> None:  # fmt: skip
    """Add every tree to `sums[row, output, group * n_repeats + repeat]`."""
    n_rows, _, n_shuffles = sums.shape
    walkers = np.empty((n_rows * n_shuffles + 1, 4), np.uint32)
    walking = np.empty(len(walkers), np.uint32)
    arrived = np.empty(len(walkers), value.dtype)
    leaf = np.empty(n_rows, np.uintp)
    last_left = np.full(n_shuffles, -1)
    for tree in range(len(output)):
        # Follow each row's path, and start a walker where a shuffle first leaves it.
        n_walkers = 0
        for row in range(n_rows):
            visit, at = tree * n_rows + row, uintp(start[tree])
            while nodes[at].column != LEAF:
                node = nodes[at]
                column, group = uintp(node.column), group_of[uintp(node.column)]
                left = _goes_left(node, words, values[row, column])
                at, other = (node.left, node.right) if left else (node.right, node.left)
                for repeat in range(n_repeats if group >= 0 else 0):
                    shuffle, w = uintp(group * n_repeats + repeat), uintp(n_walkers)
                    x, last = values[row, uintp(donated_at[column] + repeat)], last_left[shuffle]
                    leaves = (_goes_left(node, words, x) != left) & (last != visit)
                    # Written always and kept sometimes: a branch here could not be predicted.
                    walkers[w, AT], walkers[w, ROW] = other, row
                    walkers[w, GROUP], walkers[w, REPEAT] = group, repeat
                    last_left[shuffle] = last + leaves * (visit - last)
                    n_walkers += leaves
            leaf[row] = at

        # Move all walkers one level at a time, so that their memory reads overlap.
        n_walking = 0
        for i in range(n_walkers):
            walking[uintp(n_walking)] = i
            n_walking += nodes[walkers[i, AT]].column != LEAF
        while n_walking:
            n_still = 0
            for i in range(n_walking):
                w = walking[i]
                node = nodes[walkers[w, AT]]
                column, donated = node.column, donated_at[uintp(node.column)] + walkers[w, REPEAT]
                column += (group_of[uintp(column)] == walkers[w, GROUP]) * (donated - column)
                left = _goes_left(node, words, values[walkers[w, ROW], uintp(column)])
                walkers[w, AT] = at = uintp(node.right - left * (node.right - node.left))
                walking[uintp(n_still)] = w
                n_still += nodes[at].column != LEAF
            n_walking = n_still

        # Every shuffle gets the row's own leaf, but for those with a walker.
        for k in range(value.shape[1]):
            total = sums[:, output[tree] + k]
            for i in range(n_walkers):
                shuffle = uintp(walkers[i, GROUP] * n_repeats + walkers[i, REPEAT])
                arrived[i] = total[walkers[i, ROW], shuffle] + value[walkers[i, AT], k]
            for row in range(n_rows):
                own, every_shuffle = value[leaf[row], k], sums[row, output[tree] + k]
                for i in range(n_shuffles):
                    every_shuffle[i] += own
            for i in range(n_walkers):
                shuffle = uintp(walkers[i, GROUP] * n_repeats + walkers[i, REPEAT])
                total[walkers[i, ROW], shuffle] = arrived[i]
