"""Laying trees out for the walk kernel, so that a step down reads one small record."""

from typing import NamedTuple

import numpy as np

from shufflewise._engines.matrices import gather
from shufflewise._engines.trees.walk_kernel import AT_LEAF, Forest, Rules
from shufflewise._models.forms import LEAF, Matrix, Trees
from shufflewise._utils.arrays import Array

RULE = np.dtype(
    [("first_word", np.uint32), ("n_words", np.uint32), ("missing_right", np.bool_)], align=True
)
TREE_FIELDS = ("root", "output", "first_split", "end_split", "first_leaf", "end_leaf")
TREE = np.dtype([(name, np.uint32) for name in TREE_FIELDS])


def packed(
    trees: Trees, value: Array, place_of: Array, precision: np.dtype
) -> tuple[Forest, Array]:
    """Return the trees for values of this precision, and what each node is called there.

    `value` is what each node adds, and the values of column j will be at `place_of[j]`.
    """
    is_leaf = trees.column == LEAF
    leaves, nodes = np.flatnonzero(is_leaf), np.flatnonzero(~is_leaf)
    numbers = np.empty(len(is_leaf), np.uint32)
    numbers[nodes] = np.arange(len(nodes), dtype=np.uint32)
    numbers[leaves] = np.arange(len(leaves), dtype=np.uint32) + AT_LEAF
    fields = [("threshold", precision), ("column", np.uint32), ("children", np.uint32, 2)]
    splits = np.empty(len(nodes), np.dtype(fields, align=True))
    splits["threshold"] = _rounded_down(trees.threshold[nodes], precision)
    splits["column"] = place_of[trees.column[nodes]]
    splits["children"][:, 0] = numbers[trees.left[nodes]]
    splits["children"][:, 1] = numbers[trees.right[nodes]]
    rules = np.zeros(len(nodes), RULE)
    rules["missing_right"] = np.logical_not(trees.missing_left[nodes])
    rules["first_word"][numbers[trees.categories.node]] = trees.categories.start[:-1]
    rules["n_words"][numbers[trees.categories.node]] = np.diff(trees.categories.start)
    values = value.take(leaves, axis=0)
    leaf_start = np.searchsorted(leaves, trees.start)
    split_start = trees.start - leaf_start
    by_tree = np.empty(trees.n_trees, TREE)
    by_tree["root"], by_tree["output"] = numbers[trees.start[:-1]], trees.output
    by_tree["first_split"], by_tree["end_split"] = split_start[:-1], split_start[1:]
    by_tree["first_leaf"], by_tree["end_leaf"] = leaf_start[:-1], leaf_start[1:]
    return Forest(splits, Rules(rules, trees.categories.words), values, by_tree), numbers


def _rounded_down(thresholds: Array, precision: np.dtype) -> Array:
    """A value of this precision is at most a threshold just when it is at most the result.

    The bits of neighbouring floats differ by 1, which is far quicker to add than `nextafter`.
    """
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(precision)
    bits = nearest.view(f"i{precision.itemsize}")
    bits -= (nearest > thresholds) * (np.sign(bits) | 1)
    return nearest


class Curve(NamedTuple):
    """Some donors' values of one column, in rising order and with NaN last."""

    column: int
    n_donors: int
    n_numbers: int
    places: Array | slice
    """Where each donor is in that order."""
    n_left: Array
    """How many of the numbers go left at each split that tests the column."""
    most_leaves: int
    """The most that one row can reach in one tree."""


def curve_of(trees: Trees, matrix: Matrix, columns: Array, donors: Array) -> Curve | None:
    """Return None if the values have no order: those of several columns, or categories."""
    if len(columns) != 1 or columns[0] in trees.column[trees.categories.node]:
        return None
    values = gather(matrix, donors, columns, trees.absent)[:, 0]
    order = np.argsort(values, kind="stable")
    numbers = values[order[: np.count_nonzero(~np.isnan(values))]]
    is_tested = trees.column == columns[0]
    among_splits = is_tested[trees.column != LEAF]
    n_left = np.zeros(len(among_splits), np.uint32)
    n_left[among_splits] = np.searchsorted(numbers, trees.threshold[is_tested], "right")
    most_leaves = 1 + np.add.reduceat(is_tested, trees.start[:-1], dtype=np.intp).max()
    places = slice(None) if (order[:-1] < order[1:]).all() else np.argsort(order)
    return Curve(int(columns[0]), len(donors), len(numbers), places, n_left, int(most_leaves))
