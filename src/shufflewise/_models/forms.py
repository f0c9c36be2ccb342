"""What a reader turns a fitted model into: sums over columns or trees, then a head."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt, Unsupported

Estimator: TypeAlias = Any
"""A model of any library, or a step of a pipeline. They have no type in common."""
Matrix: TypeAlias = Any
"""Numbers by row and column: an array, a sparse matrix, or the engines' `Piecemeal`."""
Head: TypeAlias = Mapping[str, Callable[[Array], Array]]
"""For each response of the model, how it follows from the sums, whose last axis is the output."""

LEAF = -1
"""What stands for the column of a node that has no split."""
WORD_BITS = 32
"""A set of category codes is stored as bits, in words of this size."""
TERM = np.dtype(
    [
        ("column", np.intp),
        ("weight", np.uint64),
        ("is_level", np.bool_),
        ("low", np.float64),
        ("high", np.float64),
        ("takes_nan", np.bool_),
    ],
    align=True,
)
"""One part of a lookup's key. If `is_level`, it is the weight times the column's whole number x.

Otherwise it is the weight if low < x <= high, or if x is NaN and it `takes_nan`, and else zero.
"""


def is_exactly(estimator: Estimator, module: str, *names: str) -> bool:
    """Match by type without importing. A subclass may predict in its own way, so it never does."""
    name = type(estimator).__name__
    return name in names and type(estimator) is getattr(sys.modules.get(module), name, None)


@dataclass(frozen=True, kw_only=True)
class Form:
    """A model in terms that no library owns. Each subclass has an engine that adds up its sums."""

    head: Head
    encode: Callable[[Table], Matrix] = lambda table: table.matrix([np.float64, np.float32])
    """Returns the numbers that the model works with, cast as its library casts them."""
    replaced_by_offset: Array | float = 0.0
    """The part of each output's sum that a row's offset takes the place of."""
    offset_type: type[np.floating] = np.float64
    """The precision in which its library takes an offset."""


@dataclass(frozen=True)
class Linear(Form):
    """sums = X @ coef + intercept"""

    coef: Array
    """By column and output."""
    intercept: Array


@dataclass(frozen=True)
class CategorySets:
    """For each categorical split, the codes that go left, as bits in 32-bit words."""

    node: Array = field(default_factory=lambda: np.empty(0, np.intp))
    start: Array = field(default_factory=lambda: np.zeros(1, np.intp))
    """Where each split's words begin, and where the last one's end."""
    words: Array = field(default_factory=lambda: np.empty(0, np.uint32))

    @classmethod
    def of(cls, node: Array, sets: Sequence[Array]) -> "CategorySets":
        """Join the sets of some nodes, each given as its own words."""
        start = starts([len(words) for words in sets])
        return cls(node, start, np.concatenate(sets, dtype=np.uint32)) if sets else cls()


@dataclass(frozen=True)
class Trees(Form):
    """All the nodes of an ensemble, tree after tree.

    A row goes left when its value is at most the threshold, or is in the node's category set.
    NaN goes where `missing_left` says.
    """

    start: Array
    """Each tree's root, then the number of nodes."""
    column: Array
    """LEAF at a leaf."""
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    value: Array
    """By node and output. Its type is the one that the model adds in."""
    output: Array
    """The first output that each tree adds to."""
    base: Array
    """What each output's sum starts from."""
    categories: CategorySets = field(default_factory=CategorySets)
    absent: float = 0.0
    """What an entry that a sparse matrix does not store counts as."""
    loops_in_python: bool = False
    """Whether its own `predict` calls each tree from Python, as scikit-learn's forests do."""
    ties_easily: bool = False
    """Whether the leaves are round fractions, whose sums often coincide."""

    def __post_init__(self) -> None:
        """Refuse what would lead astray the kernels, which check no bounds.

        A leaf may have no parent, since pruning strands some.
        """
        is_split = self.column != LEAF
        split = np.flatnonzero(is_split)
        tree_end = np.repeat(self.start[1:], np.diff(np.searchsorted(split, self.start)))
        is_reached = np.zeros(len(is_split), bool)
        is_reached[self.start[:-1]] = True
        for children in (self.left[split], self.right[split]):
            if not ((split < children) & (children < tree_end)).all():
                raise Corrupt("its nodes do not form trees in top-down order")
            is_reached[children] = True
        has_one_parent_each = np.count_nonzero(is_reached) == self.n_trees + 2 * len(split)
        is_stray = self.column.min() < LEAF or not is_split[self.categories.node].all()
        if is_stray or not has_one_parent_each or (is_split & ~is_reached).any():
            raise Corrupt("its nodes do not form trees")
        if self.output.min() < 0 or self.output.max() + self.value.shape[1] > len(self.base):
            raise Corrupt("its trees add to outputs that it lacks")
        if np.isnan(self.threshold[split]).any() or not np.isfinite(self.value).all():
            raise Unsupported("it has a threshold or a leaf that is not a number")

    @property
    def n_trees(self) -> int:
        return len(self.start) - 1


class Lookup(NamedTuple):
    """A table that gives derived columns. A row's key is the sum of the terms, modulo 2**64."""

    terms: Array
    keys: Array
    values: Array
    """By derived column and key, in single precision. One more at the end is for any other key."""


@dataclass(frozen=True)
class LookupTrees(Form):
    """Trees whose columns are the model's own, in single precision, then those of each lookup.

    `encode` gives the model's own, as a dense array of doubles.
    """

    trees: Trees
    lookups: tuple[Lookup, ...]
    n_columns: int
    """How many are the model's own."""

    def __post_init__(self) -> None:
        """Refuse what would lead astray the kernels, which check no bounds."""
        for terms, keys, values in self.lookups:
            is_known = (terms["column"] >= 0) & (terms["column"] < self.n_columns)
            if not is_known.all() or values.shape[1] != len(keys) + 1:
                raise Corrupt("its tables do not fit its columns")


def dense(matrix: Matrix) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def starts(sizes: ArrayLike) -> Array:
    """Return where each of several runs begins when they are joined, then their total."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def per_node(start: Array, per_tree: Array) -> Array:
    """Give each node its tree's value."""
    return np.repeat(per_tree, np.diff(start))


def joined(trees: Iterable[Any], name: str) -> Array:
    """Return one field of all the nodes, from trees that hold each field under its name."""
    return np.concatenate([tree[name] for tree in trees])
