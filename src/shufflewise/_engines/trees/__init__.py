"""Tree sums under a shuffle. Importing this package loads Numba."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shufflewise._engines.base import Sums
from shufflewise._engines.trees.block_kernel import MOST_LEAVES
from shufflewise._engines.trees.blocks import BlockSums
from shufflewise._engines.trees.paths import PathSums
from shufflewise._models.forms import LEAF, Trees
from shufflewise._utils.errors import Unsupported

FEW_TREES, FEW_WALKS = 10, 30_000


def tree_sums(trees: Trees, matrix: Any) -> Iterator[Sums]:
    """Yield each kernel that suits the trees, fastest first."""
    if trees.column.max() >= matrix.shape[1]:
        raise Unsupported(f"it was trained on more than the {matrix.shape[1]} columns of X")
    n_leaves = np.add.reduceat(trees.column == LEAF, trees.start[:-1], dtype=np.intp)
    fits_bytes = max(n_leaves.max(), (np.diff(trees.start) - n_leaves).max()) <= MOST_LEAVES
    # Different leaves can tie by coincidence, which only the path kernel reproduces. That is
    # common in a deep forest, and it costs little to be sure of in a small job.
    is_small = trees.n_trees <= FEW_TREES or trees.n_trees * matrix.shape[0] <= FEW_WALKS
    if fits_bytes and not trees.ties_easily and not is_small:
        yield BlockSums(trees, matrix)
    yield PathSums(trees, matrix)
