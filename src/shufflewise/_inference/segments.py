"""Sums over pairs for every segment in one pass."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shufflewise._inference.blocks import Blocks, Entries, Pairs
from shufflewise._utils.arrays import Array


@dataclass(frozen=True)
class Places:
    """A pair counts for the segment of its row, wherever its donor is from."""

    by_row: Array
    count: int

    def adder(self, pairs: Pairs, n_cells: int, entries: Entries) -> sparse.csc_array:
        """Like `Pairs.adder`, with a run of so many cells for each segment."""
        firsts = n_cells * self.by_row[pairs.rows]
        moved = [(firsts + cell, factor) for cell, factor in entries]
        return pairs.adder(self.count * n_cells, moved)

    def totals(self, values: Array, weights: Array, pairs: Pairs) -> Array:
        """Take values by feature, repeat and row. Return sums by segment, feature and repeat."""
        n_repeats = len(pairs.donors)
        adder = self.adder(pairs, n_repeats, [(np.arange(n_repeats)[:, None], weights)])
        sums: Array = adder @ pairs.by_pair(values)
        return sums.reshape(self.count, n_repeats, -1).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentedBlocks(Blocks):
    """Its sums of harm have an axis of segments, after that of the features."""

    places: Places

    def _adder(self, pairs: Pairs, n_cells: int, entries: Entries) -> sparse.csc_array:
        return self.places.adder(pairs, n_cells, entries)

    def _in_total(self, pairs: Pairs, factors: Array) -> sparse.csc_array:
        return self.places.adder(pairs, 1, [(np.zeros(1, np.int32), factors)])
