"""The sums of harm that `blocks.py` takes of all the rows, for every segment in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shufflewise._inference.blocks import Blocks, HarmSums, Pairs
from shufflewise._utils.arrays import Array


@dataclass(frozen=True)
class SegmentCredit:
    """A pair counts for the segment of its row, wherever its donor is from."""

    places: Array
    """Each row's segment."""
    weights: Array
    """Each row's share of its segment's weight, or 0 if it has no segment."""
    count: int
    blocks: Blocks | None

    def sums(self, harms: Array, unit: float, pairs: Pairs) -> tuple[Array, dict[str, Array]]:
        """Take the harms by feature, repeat and row.

        Return their means by segment, feature and repeat. If there are blocks, also return the
        fields of `HarmSums` in this unit, by feature and segment.
        """
        # Each sparse product would otherwise make its own copy in this order.
        by_pair = np.ascontiguousarray(harms.transpose(1, 2, 0)).reshape(pairs.donors.size, -1)
        weights, n_repeats = self.weights[pairs.rows], len(pairs.donors)
        in_repeats = (np.arange(n_repeats)[:, None], weights)
        if not self.blocks:
            means = self._by_segment(self._adder(pairs, n_repeats, [in_repeats]) @ by_pair)
            return means.transpose(1, 0, 2), {}

        # A segment's cells are its repeats, the blocks of rows, those of donors, and one more.
        first_row, first_donor, last = (n_repeats + k * self.blocks.count for k in range(3))
        own = self.blocks.labels[pairs.rows].astype(np.int32)
        donors = self.blocks.labels[pairs.donors].astype(np.int32)
        weights_apart = weights * (own != donors)
        entries: list[tuple[Array | int, Array]] = [
            in_repeats,
            (first_row + own, weights),
            (first_donor + donors, weights_apart),
            (last, weights_apart**2),
        ]
        adder = self._adder(pairs, last + 1, entries)
        harm = self._by_segment(adder @ by_pair)
        weight = self._by_segment(np.bincount(adder.indices, adder.data, adder.shape[0])[:, None])
        means = harm[..., :first_row].transpose(1, 0, 2)
        if unit != 1:  # So that the squares stay within range.
            by_pair, harm = by_pair / unit, harm / unit

        squares = np.square(by_pair)
        apart_squares = self._adder(pairs, 1, [(0, weights_apart**2)]) @ squares
        squares *= by_pair > 0
        sums = HarmSums(
            by_row_block=harm[..., first_row:first_donor],
            by_donor_block=harm[..., first_donor:last],
            row_block_weights=weight[..., first_row:first_donor],
            donor_block_weights=weight[..., first_donor:last],
            apart_squared_weights=weight[..., last],
            apart_harms=harm[..., last],
            apart_squares=apart_squares.T,
            harmful_squares=(self._adder(pairs, 1, [(0, weights**2)]) @ squares).T,
        )
        return means, sums._asdict()

    def _adder(
        self, pairs: Pairs, n_cells: int, entries: Sequence[tuple[Array | int, Array]]
    ) -> sparse.csc_array:
        """Return the matrix that adds each pair to cells of its segment, each with a factor."""
        shape = *pairs.donors.shape, len(entries)
        cells, factors = np.empty(shape, np.int32), np.empty(shape)
        first_cells = n_cells * self.places[pairs.rows]
        for k, (cell, factor) in enumerate(entries):
            cells[..., k], factors[..., k] = first_cells + cell, factor
        starts = np.arange(0, cells.size + 1, len(entries), dtype=np.int32)
        size = self.count * n_cells, pairs.donors.size
        return sparse.csc_array((factors.ravel(), cells.ravel(), starts), size)

    def _by_segment(self, sums: Array) -> Array:
        """Take sums by cell and feature, and return them by feature, segment and cell."""
        return sums.reshape(self.count, -1, sums.shape[1]).transpose(2, 0, 1)
