"""The noise in a drop, read from how it differs between blocks of rows.

A drop is a weighted mean over pairs of a row and its donor. Each pair does some *harm*: the rise
in the row's loss or, for a score that is no mean, the fall in the row's influence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array

N_BLOCKS = 50
"""Enough for a t-test to lose little, and few enough that every block has rows."""
N_JACKKNIFE_BLOCKS = 10
"""Fewer, since each costs a further score."""
MIRRORED_SHARE = 0.75
"""A real feature's harms hold its effect as well as noise, so all of them would blunt its test."""

Entries: TypeAlias = Sequence[tuple[Array, Array]]
"""Each has a cell and a factor for every pair, or for every row if the repeats share them."""


class Noise(NamedTuple):
    """The standard errors of one held-out set's drops, by feature, before any widening."""

    seen: Array
    """Of a drop as large as the one that was seen."""
    null: Array
    """Of the drop of a feature that does not help. Tests go by this one."""

    def times(self, factor: Array | float) -> "Noise":
        return Noise(factor * self.seen, factor * self.null)


class HarmSums(NamedTuple):
    """Sums of harm h and weight w over pairs, by feature. They add up over tiles and partitions.

    A pair is *apart* if its row and its donor are in different blocks.
    """

    by_row_block: Array
    """Σ wh, for each block of the row."""
    by_donor_block: Array
    """Σ wh over the pairs that are apart, for each block of the donor."""
    row_block_weights: Array
    donor_block_weights: Array
    """These two are the same sums with h = 1."""
    apart_squared_weights: Array
    """Σ w² over the pairs that are apart."""
    apart_harms: Array
    """Σ w²h over those."""
    apart_squares: Array
    """Σ w²h² over those."""
    harmful_squares: Array
    """Σ w²h² over all the pairs with h > 0."""

    def reweighted(self, factor: float) -> "HarmSums":
        """Return the sums as they would be with every weight times the factor."""
        of_weights, of_squared_weights = self[:4], self[4:]
        return HarmSums(
            *(factor * each for each in of_weights),
            *(factor**2 * each for each in of_squared_weights),
        )


class _Credit(NamedTuple):
    """What each pair counts for."""

    in_blocks: sparse.csc_array
    """Its weight in the block of its row, and below those, in the block of its donor."""
    block_weights: Array
    squared_weights: Array | sparse.csc_array
    apart_squared_weights: Array | sparse.csc_array
    apart_total: Array
    """The sum of those."""


@dataclass(frozen=True)
class Pairs:
    """Some rows, and their donors by repeat and row. Tiles of other features may share it."""

    rows: slice
    donors: Array
    credits: dict["Blocks", _Credit] = field(default_factory=dict)

    def by_pair(self, values: Array) -> Array:
        """Take values by feature, repeat and row, and return them by pair and feature."""
        return values.transpose(1, 2, 0).reshape(self.donors.size, -1)

    def adder(self, n_cells: int, entries: Entries) -> sparse.csc_array:
        """Return the matrix that adds each pair to some cells. It is built without a sort."""
        shape = *self.donors.shape, len(entries)
        cells, factors = np.empty(shape, np.int32), np.empty(shape)
        for k, (cell, factor) in enumerate(entries):
            cells[..., k], factors[..., k] = cell, factor
        starts = np.arange(0, cells.size + 1, len(entries), dtype=np.int32)
        return sparse.csc_array(
            (factors.ravel(), cells.ravel(), starts), (n_cells, self.donors.size)
        )


@dataclass(frozen=True, eq=False)
class Blocks:
    """Rows dealt into blocks, with groups kept whole, or else runs of similar neighbours."""

    labels: Array
    """The block of each scored row, and then of each row that is only a donor."""
    shares: Array
    """Each block's share of the weight."""
    run_length: int = 1

    @classmethod
    def by_number(cls, numbers: Array, weights: Array, count: int, run_length: int = 1) -> Self:
        """Put rows with the same number into one block. Only the scored rows have weights."""
        labels = (numbers % count).astype(np.uint8)
        return cls(labels, np.bincount(labels[: len(weights)], weights, count), run_length)

    @classmethod
    def deal(cls, sample: Sample, n_only_donors: int, most: int, run_length: int) -> Self:
        rows = sample.rows
        if run_length > 1:
            count = int(np.clip(len(rows) // run_length, 2 if run_length < len(rows) else 1, most))
            numbers = rows * count // len(rows)
        else:
            members = rows if sample.groups is None else pd.factorize(sample.groups)[0]
            n_members = int(members.max()) + 1
            count = min(most, n_members)
            numbers = np.random.default_rng(0).permutation(n_members)[members]
        numbers = np.append(numbers, np.arange(n_only_donors))
        return cls.by_number(numbers, sample.shares, count, run_length)

    def narrowed(self, rows: Array, weights: Array) -> "Blocks":
        """Return the same blocks for some rows, and then a donor to stand in for each block."""
        numbers = np.append(self.labels[rows], np.arange(self.count))
        return self.by_number(numbers, weights, self.count, self.run_length)

    def stand_ins(self, donors: Array, n_rows: int) -> Array:
        """Return the donors' positions in blocks that were narrowed to so many rows."""
        return n_rows + self.labels[donors].astype(np.intp)

    @property
    def count(self) -> int:
        return len(self.shares)

    def totals(self, values: Array) -> Array:
        """Add up values by row into their blocks."""
        return np.bincount(self.labels[: len(values)], values, self.count)

    def harm_sums(self, harms: Array, weights: Array, pairs: Pairs) -> HarmSums:
        """Take the harms by feature, repeat and row. They are overwritten."""
        if self not in pairs.credits:
            pairs.credits[self] = self._credit(weights, pairs)
        credit, by_pair = pairs.credits[self], pairs.by_pair(harms)
        shape = -1, *credit.squared_weights.shape[:-1], 2, self.count
        by_block = (credit.in_blocks @ by_pair).T.reshape(shape)
        block_weights = credit.block_weights.reshape(shape)
        apart_harms = credit.apart_squared_weights @ by_pair
        is_harmful = by_pair > 0
        squares = np.square(by_pair, out=by_pair)
        apart_squares = credit.apart_squared_weights @ squares
        squares *= is_harmful
        return HarmSums(
            by_row_block=by_block[..., 0, :],
            by_donor_block=by_block[..., 1, :],
            row_block_weights=block_weights[..., 0, :],
            donor_block_weights=block_weights[..., 1, :],
            apart_squared_weights=credit.apart_total[None],
            apart_harms=apart_harms.T,
            apart_squares=apart_squares.T,
            harmful_squares=(credit.squared_weights @ squares).T,
        )

    def _credit(self, weights: Array, pairs: Pairs) -> _Credit:
        own, donors = self.labels[pairs.rows], self.labels[pairs.donors]
        weights_apart = weights * (own != donors)
        entries = [(own, weights), (self.count + donors, weights_apart)]
        in_blocks, ones = self._adder(pairs, 2 * self.count, entries), np.ones(donors.size)
        apart = self._in_total(pairs, weights_apart**2)
        return _Credit(
            in_blocks, in_blocks @ ones, self._in_total(pairs, weights**2), apart, apart @ ones
        )

    def _adder(self, pairs: Pairs, n_cells: int, entries: Entries) -> sparse.csc_array:
        return pairs.adder(n_cells, entries)

    def _in_total(self, pairs: Pairs, factors: Array) -> Array | sparse.csc_array:
        """Return what adds up all the pairs, each with its factor."""
        return np.broadcast_to(factors, pairs.donors.shape).ravel()


def effective_count(shares: Array) -> float:
    """Return how many equal blocks these are worth: 1 / Σ share²."""
    return float(1 / (shares @ shares or 1))


def noise_of(
    sums: HarmSums, shares: Array, besides: Array | None = None, hidden: Array | float = 0
) -> Noise:
    """Return the errors of the mean harm.

    The blocks miss a rare event that these rows happen to lack, such as a positive row with a rare
    flag. The shuffles do bring it about. If the feature is noise, each harm that they do was as
    likely to be a gain of the same size, so the null variance is at least a share of Σ w²h² over
    the harmful pairs of one shuffle.

    Args:
        sums: Those of all the pairs.
        shares: Each block's share of the weight.
        besides: The centred sums, by feature and block, of a term of the rows alone. It grows with
            the drop, so it has no part in the null error.
        hidden: Variance that the harms do not show.
    """
    variance = _variance(sums, shares, 0.0)
    mirrored = MIRRORED_SHARE * sums.harmful_squares / sums.row_block_weights.sum(axis=1)
    seen = variance if besides is None else _variance(sums, shares, besides)
    return Noise(np.sqrt(seen + hidden), np.sqrt(np.maximum(variance, mirrored) + hidden))


def _variance(sums: HarmSums, shares: Array, besides: Array | float) -> Array:
    """Return max(k Σ (r + d)² − t, k Σ r² / 2), summing over B blocks, with k = B / (B − 1).

    r and d are a block's centred harms as rows and as donors. t is the pairs' own noise, which
    (r + d)² counts in two blocks.
    """
    n_repeats = sums.row_block_weights.sum(axis=1, keepdims=True)
    mean = sums.by_row_block.sum(axis=1, keepdims=True) / n_repeats
    n_blocks = effective_count(shares)
    apart = _centre_of_apart(sums, mean, n_blocks)
    as_rows = (sums.by_row_block - mean * sums.row_block_weights) / n_repeats + besides
    as_donors = (sums.by_donor_block - apart * sums.donor_block_weights) / n_repeats
    apart, n_repeats = apart[:, 0], n_repeats[:, 0]
    counted_twice = (
        sums.apart_squares - 2 * apart * sums.apart_harms + apart**2 * sums.apart_squared_weights
    ) / n_repeats**2
    correction = n_blocks / max(n_blocks - 1, 1e-9)  # A lone block gets no interval later.
    both = correction * ((as_rows + as_donors) ** 2).sum(axis=1) - counted_twice
    return np.asarray(np.maximum(both, correction * (as_rows**2).sum(axis=1) / 2))


def _centre_of_apart(sums: HarmSums, mean: Array, n_blocks: float) -> Array:
    """Return the harm that is expected of a pair that is apart.

    It is the mean of all, unless more pairs stay in one block than the 1 / B of chance. In small
    strata many rows are their own donors, and do no harm. The centre then moves towards the mean
    of the pairs that are apart, by the share of those staying that chance does not explain.
    """
    n_pairs = sums.row_block_weights.sum(axis=1, keepdims=True)
    n_apart = sums.donor_block_weights.sum(axis=1, keepdims=True)
    own_mean = sums.by_donor_block.sum(axis=1, keepdims=True) / np.where(n_apart > 0, n_apart, 1)
    unexplained = 1 - 1 / np.maximum(1, n_blocks * (1 - n_apart / n_pairs))
    return np.asarray(mean + unexplained * (own_mean - mean))


def deviation(values: Array, ddof: int = 0) -> Array:
    """Return the standard deviation along the last axis, even where squares would overflow."""
    unit = np.ldexp(1.0, np.frexp(abs(values).max(axis=-1))[1] - 1)
    return np.asarray(unit * (values / unit[..., None]).std(axis=-1, ddof=ddof))


def shuffle_spread(drops: Array) -> Array:
    """Return how much one shuffle's score varies. To noise, the rows as given are just one more."""
    return deviation(drops, ddof=min(1, drops.shape[-1] - 1))


def jackknife(left_out: Array, drops: Array) -> Noise:
    """Return √((B − 1) × the variance of the drops with each of B blocks left out in turn).

    `left_out` is by feature and block, and `drops` by feature and repeat.
    """
    seen = np.sqrt(left_out.shape[-1] - 1) * deviation(left_out)
    return Noise(seen, np.maximum(seen, shuffle_spread(drops)))
