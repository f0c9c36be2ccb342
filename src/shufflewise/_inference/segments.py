"""The sums of harm that `blocks.py` takes of all the rows, for every segment in one pass."""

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
        n_repeats = len(pairs.donors)
        by_pair = harms.transpose(1, 2, 0).reshape(pairs.donors.size, -1)
        places, weights = self.places[pairs.rows], self.weights[pairs.rows]

        def adder(cells: Array, factors: Array, n_cells: int) -> sparse.csc_array:
            """Return the matrix that adds each pair, times its factor, to a cell of its segment."""
            cells, factors = (np.broadcast_to(a, pairs.donors.shape) for a in (cells, factors))
            starts = np.arange(cells.size + 1, dtype=np.int32)
            entries = factors.ravel(), (n_cells * places + cells).ravel(), starts
            return sparse.csc_array(entries, (self.count * n_cells, cells.size))

        def by_segment(sums: Array) -> Array:
            return sums.reshape(self.count, -1, sums.shape[1]).transpose(2, 0, 1)

        repeats = np.arange(n_repeats, dtype=np.int32)[:, None]
        means = by_segment(adder(repeats, weights, n_repeats) @ by_pair).transpose(1, 0, 2)
        if not self.blocks:
            return means, {}
        if unit != 1:  # So that the squares stay within range.
            by_pair = by_pair / unit
        own, donors = self.blocks.labels[pairs.rows], self.blocks.labels[pairs.donors]
        weights_apart, ones = weights * (own != donors), np.ones((len(by_pair), 1))
        as_rows = adder(own, weights, self.blocks.count)
        as_donors = adder(donors, weights_apart, self.blocks.count)
        first = np.zeros(1, np.int32)
        apart, every = adder(first, weights_apart**2, 1), adder(first, weights**2, 1)
        squares = np.square(by_pair)
        sums = HarmSums(
            by_row_block=by_segment(as_rows @ by_pair),
            by_donor_block=by_segment(as_donors @ by_pair),
            row_block_weights=by_segment(as_rows @ ones),
            donor_block_weights=by_segment(as_donors @ ones),
            apart_squared_weights=(apart @ ones).T,
            apart_harms=(apart @ by_pair).T,
            apart_squares=(apart @ squares).T,
            harmful_squares=(every @ np.multiply(squares, by_pair > 0, out=squares)).T,
        )
        return means, sums._asdict()
