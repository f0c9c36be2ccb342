"""Tree sums under a shuffle. The kernels load Numba, so they are imported only when needed."""

import sys
from collections.abc import Iterator

import numpy as np

from shufflewise._engines.fast import Builder, Sums
from shufflewise._engines.matrices import numeric_input
from shufflewise._engines.trees.shared import TreeSums
from shufflewise._models.forms import LEAF, LookupTrees, Matrix, Trees
from shufflewise._utils.errors import Unsupported

FEW_TREES = 10
FEW_WALKS = 30_000
"""With so few trees, or trees times rows, sums in the model's order cost next to nothing."""
SECONDS_TO_LOAD = 1.5
"""About what it takes to import Numba and read the kernels from its cache."""
SECONDS_PER_CALL = 1e-4
SECONDS_PER_TREE = 1e-6
SECONDS_PER_FOREST_TREE = 8e-6
SECONDS_PER_STEP = 4e-9
"""About what a model's own `predict` takes: to start, for each tree, and for each node that a row
passes. A forest calls each of its trees from Python."""


class TreeBuilder(Builder[Trees]):
    name = "trees"

    def candidates(self) -> Iterator[Sums]:
        return tree_sums(self.form, numeric_input(self.route.table, self.encode))

    def is_repaid_by(self, n_calls: int) -> bool:
        return _is_repaid(self.form, self.route.table.n_rows, n_calls)


class LookupBuilder(Builder[LookupTrees]):
    name = "trees"

    def candidates(self) -> Iterator[Sums]:
        from shufflewise._engines.trees.lookups import Lookups, LookupSums

        matrix = self.encode(self.route.table)[:, : self.form.n_columns]
        _require_columns(self.form.n_columns, matrix)
        lookups = Lookups(self.form)
        for sums in tree_sums(self.form.trees, lookups.widened(matrix)):
            yield LookupSums(lookups, matrix, sums)

    def is_repaid_by(self, n_calls: int) -> bool:
        return _is_repaid(self.form.trees, self.route.table.n_rows, n_calls)


def _is_repaid(trees: Trees, n_rows: int, n_calls: int) -> bool:
    """Return whether the kernels are loaded, or the plain engine would take longer than that.

    A row takes about log2(nodes + 1) steps down a tree.
    """
    n_steps = n_rows * np.log2(np.diff(trees.start) + 1).sum()
    per_tree = SECONDS_PER_FOREST_TREE if trees.loops_in_python else SECONDS_PER_TREE
    per_call = SECONDS_PER_CALL + per_tree * trees.n_trees + SECONDS_PER_STEP * n_steps
    return f"{__name__}.walks" in sys.modules or bool(n_calls * per_call >= SECONDS_TO_LOAD)


def _require_columns(n_columns: int, matrix: Matrix) -> None:
    if n_columns > matrix.shape[1]:
        raise Unsupported(f"it was trained on more than the {matrix.shape[1]} columns of X")


def tree_sums(trees: Trees, matrix: Matrix) -> Iterator[TreeSums]:
    """Yield each way to add up the trees that suits them, fastest first.

    Different leaves can tie by coincidence, which only sums in the model's order reproduce. That is
    common among round fractions, and it costs little to be sure of in a small job.
    """
    from shufflewise._engines.trees.block_kernel import MOST_LEAVES
    from shufflewise._engines.trees.blocks import BlockSums
    from shufflewise._engines.trees.walks import WalkSums

    _require_columns(trees.column.max() + 1, matrix)
    n_leaves = np.add.reduceat(trees.column == LEAF, trees.start[:-1], dtype=np.intp)
    n_splits = np.diff(trees.start) - n_leaves
    is_small = trees.n_trees <= FEW_TREES or trees.n_trees * matrix.shape[0] <= FEW_WALKS
    if not (trees.ties_easily or is_small):
        fits_blocks = max(n_leaves.max(), n_splits.max()) <= MOST_LEAVES
        yield BlockSums(trees, matrix) if fits_blocks else WalkSums(trees, matrix)
    yield WalkSums(trees, matrix, in_order=True)
