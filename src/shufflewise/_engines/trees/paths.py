"""The path kernel, for any trees: walk again only from where a donor's value leaves the path.

It adds the trees up in the model's order and precision, so its sums match to the last bit.
"""

from typing import Any

import numpy as np
from numba import uint32, uintp

from shufflewise._engines.base import Traits, flatten
from shufflewise._engines.matrices import Piecemeal, chunks, gather
from shufflewise._engines.trees.kinds import MOST_DONATED, TreeSums
from shufflewise._models.forms import LEAF, Trees
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.compiling import helper, kernel
from shufflewise._utils.threads import on_threads, stop_if_abandoned

NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("column", np.int32),
        ("children", np.uint32, 2),  # Right, then left. Indexing, unlike choosing, never branches.
        ("first_word", np.uint32),
        ("n_words", np.uint32),
        ("missing_left", np.bool_),
    ],
    align=True,
)
ROWS_PER_VISIT = 64  # A tree is worth fetching into the cache for this many rows.
WALKS_PER_CALL = 2**23  # Ctrl-C cannot reach a kernel, so each call must be over in a moment.


def pack_nodes(trees: Trees, column: Array) -> Array:
    """Put each node's fields side by side, so that a step reads one cache line."""
    nodes = np.zeros(len(column), NODE)
    nodes["column"] = column
    nodes["threshold"], nodes["missing_left"] = trees.threshold, trees.missing_left
    nodes["children"][:, 0], nodes["children"][:, 1] = trees.right, trees.left
    nodes["first_word"][trees.categories.node] = trees.categories.start[:-1]
    nodes["n_words"][trees.categories.node] = np.diff(trees.categories.start)
    return nodes


class PathSums(TreeSums):
    def __init__(self, trees: Trees, matrix: Any) -> None:
        super().__init__(trees, matrix.whole() if isinstance(matrix, Piecemeal) else matrix)
        self.traits = Traits(seconds_per_value=3e-9 * trees.n_trees, most_donated=MOST_DONATED)
        is_used = np.bincount(trees.column - LEAF, minlength=matrix.shape[1] + 1)[1:] > 0
        self._used = np.flatnonzero(is_used)
        self._nodes = pack_nodes(trees, np.append(np.cumsum(is_used) - 1, LEAF)[trees.column])
        self._value = np.require(trees.value, requirements=["C", "W"])
        rows = np.arange(matrix.shape[0])
        pieces = [(((),), rows[None, piece], rows[piece]) for piece in cut(len(rows), 2048)]
        self.baseline = np.concatenate([sums[0, 0] for sums in on_threads(self.shuffled, pieces)])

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
        width = max(8 * sums[0].size, len(moved) * len(donors)) + n_used
        for piece in chunks(len(rows), width, at_least=ROWS_PER_VISIT):
            own = gather(self._matrix, rows[piece], self._used, trees.absent)
            donated = gather(self._matrix, donors[:, piece], columns[in_use], trees.absent)
            values = np.empty((len(own), n_used + donated[:, 0].size), own.dtype)
            values[:, :n_used] = own
            values[:, n_used:] = donated.transpose(1, 2, 0).reshape(len(own), -1)
            for some in cut(trees.n_trees, max(1, WALKS_PER_CALL // sums[piece].size)):
                stop_if_abandoned()
                _add_trees(
                    *(self._nodes, trees.categories.words, self._value),
                    *(trees.start[some], trees.output[some]),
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
    """Add every tree to `sums[row, output, group * n_repeats + repeat]`.

    All rows, and then all walkers, go down one level at a time. Each level is decided in one loop
    and sifted in another, with no branch on the data, so that their memory reads overlap.
    """
    n_rows, _, n_shuffles = sums.shape
    most = n_rows * n_shuffles
    walkers, arrived = np.empty((most, 4), np.uint32), np.empty(most, value.dtype)
    own, forks = np.empty(n_rows, np.uint32), np.empty((n_rows, 2), np.uint32)
    active, chosen = np.empty(most + 1, np.uint32), np.empty(most + 1, np.uint32)
    flags = np.empty(most, np.bool_)
    has_left = np.zeros((n_rows, n_shuffles), np.bool_)
    for tree in range(len(output)):
        own[:] = start[tree]
        n_walkers, n_active = 0, n_rows * (nodes[start[tree]].column != LEAF)
        _count_up(active, n_active)
        while n_active:
            for i in range(n_active):
                row = active[i]
                node = nodes[own[row]]
                column = uintp(node.column)
                left, group = _goes_left(node, words, values[row, column]), group_of[column]
                own[row] = _child(node, left)
                forks[i, 0], forks[i, 1] = _child(node, not left), max(group, 0)
                for repeat in range(n_repeats):
                    shuffle = uintp(forks[i, 1] * n_repeats + repeat)
                    donated = values[row, uintp(donated_at[column] + repeat * (group >= 0))]
                    leaves = (_goes_left(node, words, donated) != left) & (group >= 0)
                    flags[uintp(i * n_repeats + repeat)] = leaves & (not has_left[row, shuffle])
                    has_left[row, shuffle] |= leaves
            _count_up(chosen, n_active * n_repeats)
            for c in range(_sift(chosen, flags, n_active * n_repeats)):
                i, w = chosen[c] // uint32(n_repeats), uintp(n_walkers)
                walkers[w, AT], walkers[w, GROUP] = forks[i, 0], forks[i, 1]
                walkers[w, ROW], walkers[w, REPEAT] = active[i], chosen[c] - i * uintp(n_repeats)
                n_walkers += 1
            for i in range(n_active):
                flags[i] = nodes[own[active[i]]].column != LEAF
            n_active = _sift(active, flags, n_active)

        _count_up(active, n_walkers)
        for i in range(n_walkers):
            flags[i] = nodes[walkers[i, AT]].column != LEAF
        n_active = _sift(active, flags, n_walkers)
        while n_active:
            for i in range(n_active):
                w = active[i]
                node = nodes[walkers[w, AT]]
                column, donated = node.column, donated_at[uintp(node.column)] + walkers[w, REPEAT]
                column += (group_of[uintp(column)] == walkers[w, GROUP]) * (donated - column)
                at = _child(node, _goes_left(node, words, values[walkers[w, ROW], uintp(column)]))
                walkers[w, AT] = at
            for i in range(n_active):
                flags[i] = nodes[walkers[active[i], AT]].column != LEAF
            n_active = _sift(active, flags, n_active)

        # Every shuffle gets the row's own leaf, but for those with a walker.
        for i in range(n_walkers):
            chosen[i] = walkers[i, GROUP] * n_repeats + walkers[i, REPEAT]
            has_left[walkers[i, ROW], chosen[i]] = False
        for k in range(value.shape[1]):
            out = uintp(output[tree] + k)
            for i in range(n_walkers):
                arrived[i] = sums[walkers[i, ROW], out, chosen[i]] + value[walkers[i, AT], k]
            for row in range(n_rows):
                leaf = value[own[row], k]
                for i in range(n_shuffles):
                    sums[row, out, i] += leaf
            for i in range(n_walkers):
                sums[walkers[i, ROW], out, chosen[i]] = arrived[i]


@helper
def _child(node: Any, left: bool) -> Any:
    return node.children[uintp(left)]


@helper
def _count_up(items: Array, count: int) -> None:
    for i in range(count):
        items[i] = i


@helper
def _sift(items: Array, flags: Array, count: int) -> int:
    """Move the flagged items to the front, and return how many they are."""
    kept = uintp(0)
    for i in range(count):
        items[kept] = items[i]
        kept += uintp(flags[i])
    return int(np.intp(kept))
