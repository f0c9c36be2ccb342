"""The walk kernel, for deep trees: one walk serves all the repeats.

The donors that leave a row's own path at a split all enter the same child, and from there they
follow the row's own values until the shuffled feature is tested again. So a *walker* stands for a
set of donors, and forks only at those tests. The set is a bit for each repeat or, for a curve, a
span of donors in rising order.

All the walkers of a tree go down a level at a time, with no branch on the data, so that their
memory reads overlap. Positions are unsigned, which spares Numba a test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64, uintp

from shufflewise._engines.trees.instructions import above, add_where, choose, touch
from shufflewise._models.forms import WORD_BITS
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, kernel

LANES = (8, 16, 32)
"""The sizes of a vector, which has a lane for each repeat. A walker has a bit for each lane."""
FEW_OUTPUTS = 6
"""Up to so many, adding zeros is quicker than testing for them."""
CACHE_LINE = 64
SPLITS_PER_ROW = 64
"""The walks of one row read about so many of a tree's splits."""
AT_LEAF = np.uint32(2**31)
"""A node is the number of a split, or this plus the number of a leaf."""
AT_FORK = np.uint32(2**30)
"""It is added to the split at which a walker waits to fork."""
WALKER = np.dtype([(name, np.uint32) for name in ("node", "row", "lead", "repeats")], align=True)
"""`lead` is the column that stands for its feature, and `repeats` has a bit for each."""
PATH = np.dtype([("columns", np.uint64), ("leaf", np.uint32)])
"""A row's way down a tree. `columns` has a bit for each that it tests, modulo 64."""
NO_LEAD = np.uint32(2**32 - 1)


class Rules(NamedTuple):
    """What a split needs beside its threshold."""

    by_split: Array
    """Where NaN goes, and which words hold the codes that go left."""
    words: Array


class Forest(NamedTuple):
    splits: Array
    """Each has a threshold, a column, and its left and right child."""
    rules: Rules | None
    """Without a NaN or a category there are none, and the kernel is compiled without them."""
    leaves: Array
    """By leaf and output."""
    trees: Array
    """Each has a root, the first output that it adds to, and its spans of splits and of leaves."""


class Batch(NamedTuple):
    """Some rows, end to end, with only the columns that the trees test."""

    own: Array
    width: np.uintp
    lead_of: Array | None
    """For each column, the one that stands for its feature. None if that is always itself."""


class Shuffles(NamedTuple):
    donated: Array
    """A vector for each of the batch's values. Those of columns that stay play no part."""
    leads: Array
    """The column that stands for each feature."""
    feature_of: Array
    """The inverse of `leads`."""
    n_repeats: int


class Spans(NamedTuple):
    """Values for one column, in rising order, which every row takes in turn."""

    column: int
    n_values: int
    n_left: Array
    """How many of them go left at each split that tests the column."""
    most_leaves: int
    """The most that one row can reach in one tree."""


@helper
def _fetch(forest: Forest, tree: Any, n_rows: int) -> None:
    """Read ahead a tree that the rows will mostly cover. In order, memory is ten times as fast."""
    if tree.end_split - tree.first_split <= SPLITS_PER_ROW * n_rows:
        for split in range(tree.first_split, tree.end_split, CACHE_LINE // forest.splits.itemsize):
            touch(forest.splits, split)
        n_outputs, step = forest.leaves.shape[1], CACHE_LINE // forest.leaves.itemsize
        for item in range(tree.first_leaf * n_outputs, tree.end_leaf * n_outputs, step):
            touch(forest.leaves, item)


@helper
def _lead(lead_of: Array | None, column: int) -> Any:
    return column if lead_of is None else lead_of[column]


@helper
def _goes_right(splits: Array, rules: Rules | None, node: int, x: float) -> bool:
    right: bool = x > splits[node].threshold
    if rules is not None:
        rule = rules.by_split[node]
        right |= np.isnan(x) & rule.missing_right
        if rule.n_words and not np.isnan(x):
            right = not -1 < x < WORD_BITS * rule.n_words or (
                (rules.words[rule.first_word + int(x) // WORD_BITS] >> (int(x) % WORD_BITS)) & 1
                == 0
            )
    return right


@kernel
def go_right(forest: Forest, nodes: Array, values: Array) -> Array:
    """Return, by value and split, whether the value goes right."""
    right = np.empty((len(values), len(nodes)), np.bool_)
    for i in range(len(values)):
        for j in range(len(nodes)):
            right[i, j] = _goes_right(forest.splits, forest.rules, nodes[j], values[i])
    return right


@helper
def _lanes_right(splits: Array, rules: Rules | None, node: int, vector: Any) -> Any:
    """Return a bit for each lane whose value goes right."""
    if rules is None:
        return above(vector, splits[node].threshold, False)
    if not rules.by_split[node].n_words:
        return above(vector, splits[node].threshold, rules.by_split[node].missing_right)
    bits = uint64(0)
    for lane in range(len(vector.lanes)):
        bits |= uint64(_goes_right(splits, rules, node, vector.lanes[lane])) << uint64(lane)
    return bits


@helper
def _descend(
    forest: Forest, batch: Batch, walkers: Array, active: Array, n_active: int, forking: Array
) -> Any:
    """Take each active walker down to a leaf, or else to a split that tests its feature.

    List the latter in `forking`, and return how many they are.
    """
    n_started = n_active
    for i in range(n_started):
        forking[i] = active[i]
    while n_active:
        for i in range(n_active):
            walker = walkers[active[i]]
            node = walker.node
            split = forest.splits[node]
            x = batch.own[walker.row * batch.width + split.column]
            child = split.children[uintp(_goes_right(forest.splits, forest.rules, node, x))]
            forks = _lead(batch.lead_of, split.column) == walker.lead
            walker.node = choose(forks, node | AT_FORK, child)
        n_kept = uintp(0)  # In a pass of its own, so that no step waits for the one before.
        for i in range(n_active):
            active[n_kept] = number = active[i]
            n_kept += uintp(walkers[number].node < AT_FORK)
        n_active = n_kept
    n_forking = uintp(0)
    for i in range(n_started):
        forking[n_forking] = number = forking[i]
        n_forking += uintp(walkers[number].node < AT_LEAF)
    return n_forking


@helper
def _fork(
    split: Any, walkers: Array, old: int, new: int, sides: Any, active: Array, n_active: int
) -> Any:
    """Send a walker to the first side that some of its donors take, and a new one to the right.

    The new one counts only if both sides are taken. Return how many walkers are then active.
    """
    takes_left, takes_right = sides
    walker, other = walkers[old], walkers[new]
    first, second = split.children[uintp(not takes_left)], split.children[1]
    other.node, other.row, other.lead = second, walker.row, walker.lead
    walker.node = first
    active[n_active] = old
    n_active += uintp(first < AT_LEAF)
    active[n_active] = new
    return n_active + uintp((second < AT_LEAF) & takes_left & takes_right)


@kernel
def add_leaves(forest: Forest, batch: Batch, sums: Array) -> None:
    """Add each row's own leaves to `sums[row, output]`, tree by tree."""
    walkers = np.empty(len(sums), WALKER)
    active, forking = np.empty(len(sums), np.uint32), np.empty(len(sums), np.uint32)
    for tree in forest.trees:
        _fetch(forest, tree, len(sums))
        for row in range(len(sums)):
            walker = walkers[row]
            walker.node, walker.row, walker.lead, active[row] = tree.root, row, NO_LEAD, row
        _descend(forest, batch, walkers, active, uintp(len(sums) * (tree.root < AT_LEAF)), forking)
        for k in range(forest.leaves.shape[1]):
            output = uintp(tree.output + k)
            for row in range(len(sums)):
                sums[row, output] += forest.leaves[walkers[row].node ^ AT_LEAF, k]


@kernel
def trace(forest: Forest, batch: Batch, paths: Array) -> None:
    """Fill in `paths[tree, row]`."""
    for number, tree in enumerate(forest.trees):
        _fetch(forest, tree, paths.shape[1])
        for row in range(paths.shape[1]):
            node, columns = tree.root, uint64(0)
            while node < AT_LEAF:
                split = forest.splits[node]
                x = batch.own[uintp(row) * batch.width + split.column]
                columns |= _bit_of(split.column)
                node = split.children[uintp(_goes_right(forest.splits, forest.rules, node, x))]
            paths[number, row].leaf, paths[number, row].columns = node ^ AT_LEAF, columns


@helper
def _bit_of(column: int) -> Any:
    return uint64(1) << (uint64(column) & uint64(63))


@kernel
def add_steps(forest: Forest, batch: Batch, spans: Spans, paths: Array, steps: Array) -> None:
    """Add to `steps[output, donor, row]` how a row's sum changes from the donor before.

    The first changes from the row's own sum, and one more at the end takes what is left over.
    """
    walkers = np.empty(steps.shape[2] * spans.most_leaves + 1, WALKER)
    first, end = np.empty(len(walkers), np.uint32), np.empty(len(walkers), np.uint32)
    active, forking = np.empty(len(walkers), np.uint32), np.empty(len(walkers), np.uint32)
    for place, tree in enumerate(forest.trees):
        n_walkers = uintp(0)
        _fetch(forest, tree, steps.shape[2])
        for row in range(steps.shape[2]):  # Most paths never test the column.
            walker = walkers[n_walkers]
            walker.node, walker.row, walker.lead = tree.root, row, spans.column
            active[n_walkers], first[n_walkers], end[n_walkers] = n_walkers, 0, spans.n_values
            n_walkers += uintp(paths[place, row].columns & _bit_of(spans.column) != 0)
        n_active = n_starters = n_walkers
        while n_active:
            n_forking = _descend(forest, batch, walkers, active, n_active, forking)
            n_active = uintp(0)
            for i in range(n_forking):
                number = forking[i]
                node = walkers[number].node ^ AT_FORK
                middle = min(max(spans.n_left[node], first[number]), end[number])
                sides = (first[number] < middle, middle < end[number])
                split = forest.splits[node]
                n_active = _fork(split, walkers, number, n_walkers, sides, active, n_active)
                first[n_walkers], end[n_walkers] = middle, end[number]
                end[number] = choose(sides[0], middle, end[number])
                n_walkers += uintp(sides[0] & sides[1])
        for k in range(forest.leaves.shape[1]):
            output = uintp(tree.output + k)
            for number in range(n_starters):
                row = walkers[number].row
                steps[output, 0, row] -= forest.leaves[paths[place, row].leaf, k]
            for number in range(n_walkers):
                walker = walkers[number]
                leaf = forest.leaves[walker.node ^ AT_LEAF, k]
                steps[output, first[number], walker.row] += leaf
                steps[output, end[number], walker.row] -= leaf


@kernel
def add_shuffled(
    forest: Forest, batch: Batch, shuffles: Shuffles, sums: Array, in_order: bool
) -> None:
    """Add the trees to `sums[row, feature, output]`, which are vectors.

    Either every sum gets its leaf `in_order`, as in the model, or those that change get the change.
    """
    splits, rules = forest.splits, forest.rules
    own, width, lead_of = batch
    donated, leads, feature_of, n_repeats = shuffles
    n_rows, every_repeat = len(sums), uint32((1 << n_repeats) - 1)
    on_path = np.zeros(len(own), np.uint32)  # At a row's lead: the repeats that have not left.
    for row in range(n_rows):
        for lead in leads:
            on_path[uintp(row) * width + lead] = every_repeat
    replaced = np.empty(n_rows, forest.leaves.dtype)
    own_node = np.empty(n_rows, np.uint32)
    walkers = np.empty(n_rows * len(leads) * n_repeats + 1, WALKER)
    active, forking = np.empty(len(walkers) + n_rows, np.uint32), np.empty(len(walkers), np.uint32)

    def follow_rows(root: int) -> Any:
        """Take each row to its leaf, and start a walker wherever some repeats leave its path."""
        n_walkers = uintp(0)
        for row in range(n_rows):
            own_node[row], active[row] = root, row
        n_active = uintp(n_rows * (root < AT_LEAF))
        while n_active:
            n_kept = uintp(0)
            for i in range(n_active):
                row = active[i]
                node = own_node[row]
                split = splits[node]
                start, lead = row * width, _lead(lead_of, split.column)
                right = _goes_right(splits, rules, node, own[start + split.column])
                child, other = split.children[uintp(right)], split.children[uintp(not right)]
                donors_right = _lanes_right(splits, rules, node, donated[start + split.column])
                leaving = (donors_right ^ -uint32(right)) & on_path[start + lead]
                on_path[start + lead] ^= leaving
                walker = walkers[n_walkers]
                walker.node, walker.row, walker.lead, walker.repeats = other, row, lead, leaving
                n_walkers += uintp(leaving != 0)
                own_node[row], active[n_kept] = child, row
                n_kept += uintp(child < AT_LEAF)
            n_active = n_kept
        return n_walkers

    def finish_walkers(n_walkers: int) -> int:
        """Take the walkers to their leaves, and return how many they have become."""
        n_active = uintp(0)
        for number in range(n_walkers):
            active[n_active] = number
            n_active += uintp(walkers[number].node < AT_LEAF)
        while n_active:
            n_forking = _descend(forest, batch, walkers, active, n_active, forking)
            n_active = uintp(0)
            for i in range(n_forking):
                number = forking[i]
                walker = walkers[number]
                node = walker.node ^ AT_FORK
                split = splits[node]
                vector = donated[walker.row * width + split.column]
                right = _lanes_right(splits, rules, node, vector) & walker.repeats
                left = walker.repeats ^ right
                sides = (left != 0, right != 0)
                n_active = _fork(split, walkers, number, n_walkers, sides, active, n_active)
                walker.repeats = choose(sides[0], left, right)
                walkers[n_walkers].repeats = right
                n_walkers += uintp(sides[0] & sides[1])
        return n_walkers

    def add_each_output(n_walkers: int, first_output: int) -> None:
        for k in range(forest.leaves.shape[1]):
            output = uintp(first_output + k)
            for row in range(n_rows):
                replaced[row] = 0 if in_order else forest.leaves[own_node[row] ^ AT_LEAF, k]
            for number in range(n_walkers):
                walker = walkers[number]
                amount = forest.leaves[walker.node ^ AT_LEAF, k] - replaced[walker.row]
                add_where(sums[walker.row, feature_of[walker.lead], output], amount, walker.repeats)

    def add_outputs_that_count(n_walkers: int, first_output: int) -> None:
        """Of many classes, a leaf holds only a few."""
        for number in range(n_walkers):
            walker = walkers[number]
            row, feature = walker.row, feature_of[walker.lead]
            leaf, own_leaf = walker.node ^ AT_LEAF, own_node[row] ^ AT_LEAF
            for k in range(forest.leaves.shape[1]):
                amount = forest.leaves[leaf, k] - (0 if in_order else forest.leaves[own_leaf, k])
                if amount:
                    add_where(sums[row, feature, uintp(first_output + k)], amount, walker.repeats)

    def add_own_leaves(first_output: int) -> None:
        for row in range(n_rows):
            for k in range(forest.leaves.shape[1]):
                amount = forest.leaves[own_node[row] ^ AT_LEAF, k]
                if amount:
                    for lead in leads:
                        stayed = on_path[uintp(row) * width + lead]
                        add_where(
                            sums[row, feature_of[lead], uintp(first_output + k)], amount, stayed
                        )

    for tree in forest.trees:
        _fetch(forest, tree, n_rows)
        n_starters = follow_rows(tree.root)
        n_walkers = finish_walkers(n_starters)
        if forest.leaves.shape[1] <= FEW_OUTPUTS:
            add_each_output(n_walkers, tree.output)
        else:
            add_outputs_that_count(n_walkers, tree.output)
        if in_order:
            add_own_leaves(tree.output)
        for number in range(n_starters):
            on_path[walkers[number].row * width + walkers[number].lead] = every_repeat
