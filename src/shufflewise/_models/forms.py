"""What a reader turns a fitted model into: sums over columns or trees, then a head."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt, Unsupported

Head: TypeAlias = Mapping[str, Callable[[Array], Array]]
"""For each response of the model, how it follows from the sums, whose last axis is the output."""

LEAF = -1


def is_exactly(estimator: Any, module: str, *names: str) -> bool:
    """Match by type without importing. A subclass may predict in its own way, so it never does."""
    name = type(estimator).__name__
    return name in names and type(estimator) is getattr(sys.modules.get(module), name, None)


@dataclass(frozen=True)
class Linear:
    coef: Array
    """By column and output."""
    intercept: Array
    head: Head

    def encode(self, table: Table) -> Any:
        return table.matrix([np.float64, np.float32])


@dataclass(frozen=True)
class CategorySets:
    """For each categorical split, the codes that go left, as bits in 32-bit words."""

    node: Array = field(default_factory=lambda: np.empty(0, np.intp))
    start: Array = field(default_factory=lambda: np.zeros(1, np.intp))
    """Where each split's words begin, and where the last one's end."""
    words: Array = field(default_factory=lambda: np.empty(0, np.uint32))

    @classmethod
    def of(cls, node: Array, sets: Sequence[Array]) -> "CategorySets":
        if not len(node):
            return cls()
        return cls(
            node, starts([len(words) for words in sets]), np.concatenate(sets, dtype=np.uint32)
        )


@dataclass(frozen=True)
class Trees:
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
    head: Head
    encode: Callable[[Table], Any]
    """Returns the numbers that the model compares with its thresholds."""
    categories: CategorySets = field(default_factory=CategorySets)
    absent: float = 0.0
    """What an entry that a sparse matrix does not store counts as."""
    averaged: bool = False
    """Whether it is one of scikit-learn's forests or single trees."""
    ties_easily: bool = False
    """Whether the leaves are round fractions, whose sums often coincide."""
    offset_replaces_base: bool = False
    """Whether a row's offset takes the place of `base`, rather than adding to it."""

    def __post_init__(self) -> None:
        # The kernels check no bounds, and rely on children coming after their parent.
        split = np.flatnonzero(self.column != LEAF)
        end, children = (
            per_node(self.start, self.start[1:])[split],
            (self.left[split], self.right[split]),
        )
        if not all(((split < child) & (child < end)).all() for child in children):
            raise Corrupt("its nodes do not form trees in top-down order")
        n_parents = np.bincount(
            np.concatenate([self.start[:-1], *children]), minlength=len(self.column)
        )
        is_stray = self.column.min() < LEAF or (self.column[self.categories.node] == LEAF).any()
        # Pruning strands leaves only.
        if is_stray or n_parents.max() > 1 or not n_parents[split].all():
            raise Corrupt("its nodes do not form trees")
        if self.output.min() < 0 or self.output.max() + self.value.shape[1] > len(self.base):
            raise Corrupt("its trees add to outputs that it lacks")
        if np.isnan(self.threshold[split]).any() or not np.isfinite(self.value).all():
            raise Unsupported("it has a threshold or a leaf that is not a number")

    @property
    def n_trees(self) -> int:
        return len(self.start) - 1


def starts(sizes: Any) -> Array:
    """Return where each of several runs begins when they are joined, then their total."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.intp)


def per_node(start: Array, per_tree: Any) -> Array:
    return np.repeat(per_tree, np.diff(start))
