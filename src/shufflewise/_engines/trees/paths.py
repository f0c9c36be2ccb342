"""The path kernel, for any trees: walk again only from where a donor's value leaves the path.

It adds the trees up in the model's order and precision, so its sums match to the last bit.
Positions are cast to unsigned types, which spares Numba a test for negative ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import uint32, uintp

from shufflewise._engines.base import Traits
from shufflewise._engines.fast import flatten
from shufflewise._engines.matrices import Piecemeal, chunks, gather
from shufflewise._engines.trees.shared import MOST_DONATED, TreeSums
from shufflewise._models.forms import LEAF, WORD_BITS, Matrix, Trees
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.compiling import helper, kernel
from shufflewise._utils.threads import on_threads, stop_if_abandoned

Node: TypeAlias = Any
"""One record of the type `NODE`."""
Donate: TypeAlias = Callable[[slice, Array], Array]
"""Given some rows and some moved columns, returns their values by repeat, row, column."""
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
WALKER = np.dtype([(name, np.uint32) for name in ("node", "row", "feature", "repeat")], align=True)
"""One row under one shuffle that has left the row's own path, and the node that it has reached."""
ROWS_PER_VISIT = 64
"""A tree is worth fetching into the cache for this many rows."""
ROWS_PER_TASK = 2048
"""Enough rows of the baseline to be worth handing to a thread."""
VALUES_PER_SUM = 8
"""The kernel keeps about so many numbers for each sum that it works on."""
WALKS_PER_CALL = 2**23
"""Ctrl-C cannot reach a kernel, so each call must be over in a moment."""


class Batch(NamedTuple):
    """Some rows under some shuffles. Its columns are only those that the trees test."""

    values: Array
    """For each row, its own columns, then each moved column from the donor of every repeat."""
    feature_of: Array
    """The feature that moves each column, or -1."""
    donated_at: Array
    """Where in `values` each moved column's first repeat is."""
    n_repeats: int


def pack_nodes(trees: Trees, column: Array) -> Array:
    """Put each node's fields side by side, so that a step reads one cache line."""
    nodes = np.zeros(len(column), NODE)
    nodes["column"] = column
    nodes["threshold"] = trees.threshold
    nodes["missing_left"] = trees.missing_left
    nodes["children"][:, 0] = trees.right
    nodes["children"][:, 1] = trees.left
    nodes["first_word"][trees.categories.node] = trees.categories.start[:-1]
    nodes["n_words"][trees.categories.node] = np.diff(trees.categories.start)
    return nodes


class PathSums(TreeSums):
    def __init__(self, trees: Trees, matrix: Matrix) -> None:
        super().__init__(trees, matrix.whole() if isinstance(matrix, Piecemeal) else matrix)
        self.traits = Traits(seconds_per_value=3e-9 * trees.n_trees, most_donated=MOST_DONATED)
        place = np.full(matrix.shape[1] + 1, LEAF)  # The last is for LEAF, which is -1.
        place[self._used] = np.arange(len(self._used))
        self._nodes = pack_nodes(trees, place[trees.column])
        self._value = np.require(trees.value, requirements=["C", "W"])
        rows = np.arange(matrix.shape[0])
        no_columns = ((),)
        tasks = [(no_columns, rows[None, at], rows[at]) for at in cut(len(rows), ROWS_PER_TASK)]
        self.baseline = np.concatenate([sums[0, 0] for sums in on_threads(self.shuffled, tasks)])

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        donors = np.broadcast_to(donors, (len(donors), len(rows)))

        def from_donors(piece: slice, wanted: Array) -> Array:
            return gather(self._matrix, donors[:, piece], wanted, self._trees.absent)

        return self._add_up(features, from_donors, len(donors), rows)

    def replaced_apart(
        self, features: tuple[Columns, ...], columns: Columns, values: Array, rows: Array
    ) -> Array:
        place = np.empty(self._matrix.shape[1], np.intp)
        place[list(columns)] = np.arange(len(columns))

        def from_values(piece: slice, wanted: Array) -> Array:
            return values[:, piece, place[wanted]]

        return self._add_up(features, from_values, len(values), rows)

    def _add_up(
        self, features: tuple[Columns, ...], donate: Donate, n_repeats: int, rows: Array
    ) -> Array:
        """Return the sums by feature, repeat, row and output."""
        trees = self._trees
        n_used = len(self._used)
        columns, owners = flatten(features)
        is_used = np.isin(columns, self._used)
        moved = np.searchsorted(self._used, columns[is_used])
        feature_of = np.full(n_used, -1)
        feature_of[moved] = owners[is_used]
        donated_at = np.zeros(n_used, np.intp)
        donated_at[moved] = n_used + n_repeats * np.arange(len(moved))
        sums = np.empty((len(rows), len(trees.base), len(features) * n_repeats), self._value.dtype)
        sums[:] = trees.base[:, None]
        width = max(VALUES_PER_SUM * sums[0].size, len(moved) * n_repeats) + n_used
        for piece in chunks(len(rows), width, at_least=ROWS_PER_VISIT):
            own = gather(self._matrix, rows[piece], self._used, trees.absent)
            donated = donate(piece, columns[is_used])
            values = np.empty((len(own), n_used + donated[:, 0].size), np.result_type(own, donated))
            values[:, :n_used] = own
            values[:, n_used:] = donated.transpose(1, 2, 0).reshape(len(own), -1)
            batch = Batch(values, feature_of, donated_at, n_repeats)
            for some in cut(trees.n_trees, max(1, WALKS_PER_CALL // sums[piece].size)):
                stop_if_abandoned()
                _add_trees(
                    self._nodes, trees.categories.words, self._value,
                    trees.start[some], trees.output[some], batch, sums[piece],
                )  # fmt: skip
        return sums.reshape(len(rows), -1, len(features), n_repeats).transpose(2, 3, 0, 1)


@helper
def _goes_left(node: Node, words: Array, x: float) -> bool:
    """Test a value against the node's threshold, or against its set of codes if it has one."""
    left: bool = (x <= node.threshold) | (np.isnan(x) & node.missing_left)
    if node.n_words and not np.isnan(x):
        left = -1 < x < WORD_BITS * node.n_words and (
            (words[node.first_word + int(x) // WORD_BITS] >> (int(x) % WORD_BITS)) & 1 == 1
        )
    return left


@kernel
def go_right(nodes: Array, words: Array, values: Array) -> Array:
    """Return, by value and node, whether the value goes right."""
    right = np.empty((len(values), len(nodes)), np.bool_)
    for i in range(len(values)):
        for j in range(len(nodes)):
            right[i, j] = not _goes_left(nodes[j], words, values[i])
    return right


@kernel
def _add_trees(
    nodes: Array, words: Array, value: Array, roots: Array, output: Array, batch: Batch, sums: Array
) -> None:
    """Add the trees with these `roots` to `sums[row, output, feature * n_repeats + repeat]`.

    All rows, and then all walkers, go down one level at a time. Each level is decided in one loop
    and sifted in another, with no branch on the data, so that their memory reads overlap.
    """
    values, feature_of, donated_at, n_repeats = batch
    n_rows, _, n_shuffles = sums.shape
    most_walkers = n_rows * n_shuffles
    walkers = np.empty(most_walkers, WALKER)
    walker_sums = np.empty(most_walkers, value.dtype)
    has_walker = np.zeros((n_rows, n_shuffles), np.bool_)
    own_node = np.empty(n_rows, np.uint32)
    forks = np.empty(n_rows, WALKER)  # Where each active row's walkers would start.
    active = np.empty(most_walkers + 1, np.uint32)  # The rows or walkers not yet at a leaf.
    chosen = np.empty(most_walkers + 1, np.uint32)
    flags = np.empty(most_walkers, np.bool_)

    def step_rows(n_active: int) -> None:
        """Move each active row down, and flag the repeats whose donor first goes the other way."""
        for i in range(n_active):
            row = active[i]
            node = nodes[own_node[row]]
            column = uintp(node.column)
            left = _goes_left(node, words, values[row, column])
            is_moved = feature_of[column] >= 0
            feature = max(feature_of[column], 0)
            own_node[row] = node.children[uintp(left)]
            forks[i].node = node.children[uintp(not left)]
            forks[i].feature = feature
            for repeat in range(n_repeats):
                shuffle = uintp(feature * n_repeats + repeat)
                donated = values[row, uintp(donated_at[column] + _pick(is_moved, repeat, 0))]
                parts = (_goes_left(node, words, donated) != left) & is_moved
                flags[uintp(i * n_repeats + repeat)] = parts & (not has_walker[row, shuffle])
                has_walker[row, shuffle] |= parts

    def start_walkers(n_active: int, n_walkers: int) -> int:
        """Start a walker for each flagged row and repeat, and return how many there now are."""
        _count_up(chosen, n_active * n_repeats)
        n_new: int = _sift(chosen, flags, n_active * n_repeats)
        for new in range(n_new):
            i = chosen[new] // uint32(n_repeats)
            walker = walkers[uintp(n_walkers + new)]
            walker.node = forks[i].node
            walker.feature = forks[i].feature
            walker.row = active[i]
            walker.repeat = chosen[new] - i * uintp(n_repeats)
        return n_walkers + n_new

    def finish_walkers(n_walkers: int) -> None:
        """Take the walkers to their leaves. Each reads its own feature from its donor."""
        _count_up(active, n_walkers)
        n_active = n_walkers
        while n_active:
            for i in range(n_active):
                flags[i] = nodes[walkers[active[i]].node].column != LEAF
            n_active = _sift(active, flags, n_active)
            for i in range(n_active):
                walker = walkers[active[i]]
                node = nodes[walker.node]
                is_moved = feature_of[uintp(node.column)] == walker.feature
                place = _pick(is_moved, donated_at[uintp(node.column)] + walker.repeat, node.column)
                left = _goes_left(node, words, values[walker.row, uintp(place)])
                walker.node = node.children[uintp(left)]

    def add_leaves(first_output: int, n_walkers: int) -> None:
        """Add each row's own leaf under every shuffle, but a walker's leaf where there is one."""
        shuffle_of = chosen
        for i in range(n_walkers):
            shuffle_of[i] = walkers[i].feature * n_repeats + walkers[i].repeat
            has_walker[walkers[i].row, shuffle_of[i]] = False
        for k in range(value.shape[1]):
            out = uintp(first_output + k)
            for i in range(n_walkers):
                walker = walkers[i]
                walker_sums[i] = sums[walker.row, out, shuffle_of[i]] + value[walker.node, k]
            for row in range(n_rows):
                leaf = value[own_node[row], k]
                for shuffle in range(n_shuffles):
                    sums[row, out, shuffle] += leaf
            for i in range(n_walkers):
                sums[walkers[i].row, out, shuffle_of[i]] = walker_sums[i]

    for tree in range(len(roots)):
        own_node[:] = roots[tree]
        n_walkers = 0
        n_active = 0 if nodes[roots[tree]].column == LEAF else n_rows
        _count_up(active, n_active)
        while n_active:
            step_rows(n_active)
            n_walkers = start_walkers(n_active, n_walkers)
            for i in range(n_active):
                flags[i] = nodes[own_node[active[i]]].column != LEAF
            n_active = _sift(active, flags, n_active)
        finish_walkers(n_walkers)
        add_leaves(output[tree], n_walkers)


@helper
def _pick(condition: bool, if_true: int, if_false: int) -> int:
    """Choose by arithmetic, since the processor could not predict a branch on the data."""
    return if_false + condition * (if_true - if_false)


@helper
def _count_up(items: Array, count: int) -> None:
    for i in range(count):
        items[i] = i


@helper
def _sift(items: Array, flags: Array, count: int) -> int:
    """Move the flagged items to the front, without a branch, and return how many they are."""
    kept = uintp(0)
    for i in range(count):
        items[kept] = items[i]
        kept += uintp(flags[i])
    return int(np.intp(kept))
