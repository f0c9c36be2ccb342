"""How closely two columns are related, on one scale from 0 to 1."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.ranking import Ranking

FEWEST_PAIRS = 10  # Columns that are filled together in fewer rows count as unrelated.
FEW = 0.1  # What two columns share in under this share of the rows counts in proportion.
RANKED_AT_ONCE = 2**20  # Cells. Ranking takes a dozen times their room.
BLOCK = 1024  # Columns that are compared with as many others at once.


class Associations:
    """A table's columns, ready to be compared a block at a time. It takes 4 bytes a cell."""

    def __init__(self, table: Table, periods: Array | None) -> None:
        self._ranks = np.zeros((len(table.names), table.n_rows), np.float32)
        self._levels: dict[int, sparse.csr_array] = {}
        every = range(len(table.names))
        for some in cut(len(every), max(1, RANKED_AT_ONCE // table.n_rows)):
            (at, numbers), categories = _split(table.select(every[some]))
            self._ranks[some][at] = _ranks(numbers, periods)
            self._levels |= {some.start + j: _indicators(codes) for j, codes in categories.items()}

    def blocks(self, ours: Array, theirs: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Yield the parts of `between`, each with its rows and columns there."""
        for rows in cut(len(ours), BLOCK):
            for columns in cut(len(theirs), BLOCK):
                yield rows, columns, self._block(ours[rows], theirs[columns])

    def between(self, ours: Array, theirs: Array) -> Array:
        strength = np.empty((len(ours), len(theirs)), np.float32)
        for rows, columns, block in self.blocks(ours, theirs):
            strength[rows, columns] = block
        return strength

    def _block(self, ours: Array, theirs: Array) -> Array:
        our_ranks, their_ranks = self._ranks[ours], self._ranks[theirs]
        strength = _correlation(our_ranks, their_ranks)  # It is 0 for a category, so far.
        our_levels, their_levels = (
            {i: self._levels[j] for i, j in enumerate(side.tolist()) if j in self._levels}
            for side in (ours, theirs)
        )
        for i, levels in our_levels.items():
            strength[i] = _category_with_numbers(levels, their_ranks)
        for i, levels in their_levels.items():
            strength[:, i] = np.maximum(strength[:, i], _category_with_numbers(levels, our_ranks))
        if our_levels and their_levels:
            every = sparse.hstack(list(their_levels.values()), "csr")
            sizes = [levels.shape[1] for levels in their_levels.values()]
            owner = np.repeat(np.arange(len(sizes)), sizes)
            for i, levels in our_levels.items():
                strength[i, list(their_levels)] = _category_with_categories(levels, every, owner)
        return strength


def explained_by(codes: Array, table: Table) -> Array:
    """Return the share of each column's variance in rank that lies between the labels."""
    (at, numbers), categories = _split(table)
    ranks = _ranks(np.vstack([numbers, *categories.values()]), None)
    shares = np.zeros(len(table.names))
    shares[[*at, *categories]] = _share_explained(_indicators(codes), ranks)
    return shares


def _split(table: Table) -> tuple[tuple[list[int], Array], dict[int, Array]]:
    """Return the columns that have an order, as numbers by column, and the codes of the others."""
    is_numeric = table.numeric()
    at = [j for j, flag in enumerate(is_numeric) if flag]
    matrix: Any = table.select(at).matrix(np.float64) if at else np.empty((table.n_rows, 0))
    ordered, categories = [(matrix.toarray() if sparse.issparse(matrix) else matrix).T], {}
    for j in (j for j, flag in enumerate(is_numeric) if not flag):
        values = table.column(j)
        if values.dtype.kind in "bMm":
            at.append(j)
            ordered.append(np.where(pd.isna(values), np.nan, values.astype(np.int64))[None])
        else:
            with suppress(TypeError):  # Lists and the like have no levels.
                categories[j] = pd.factorize(values, use_na_sentinel=False)[0]
    return (at, np.concatenate(ordered)), categories


def _ranks(numbers: Array, periods: Array | None) -> Array:
    """Return ranks by column and row, from -1/2 to 1/2 within each period. NaN stays NaN."""
    if periods is not None:
        by_period = pd.DataFrame(numbers.T).groupby(periods)
        ranks = by_period.rank() / (by_period.transform("count") + 1) - 0.5
        return np.asarray(ranks.to_numpy().T.round(12))
    missing = np.isnan(numbers)
    ranking = Ranking(np.nan_to_num(numbers))
    leads = ranking.by_row(ranking.lead(ranking.by_place(~missing)))
    return np.where(missing, np.nan, _ratio(leads, 2 * (~missing).sum(axis=1, keepdims=True)))


def _correlation(ours: Array, theirs: Array) -> Array:
    """Return the absolute correlation of each two columns, over the rows that have both."""
    if not (np.isnan(ours).any() or np.isnan(theirs).any()):
        products = _unit(ours) @ _unit(theirs).T
        return np.asarray(np.abs(products, out=products))
    we_have, they_have = 1.0 * ~np.isnan(ours), 1.0 * ~np.isnan(theirs)
    ours, theirs = (np.nan_to_num(each).astype(np.float64) for each in (ours, theirs))
    pairs = we_have @ they_have.T
    our_sums, their_sums = ours @ they_have.T, we_have @ theirs.T
    spreads = _spread(ours**2 @ they_have.T, our_sums, pairs)
    spreads *= _spread(we_have @ (theirs**2).T, their_sums, pairs)
    covariances = ours @ theirs.T - _ratio(our_sums * their_sums, pairs)
    either = we_have.sum(axis=1)[:, None] + they_have.sum(axis=1) - pairs
    shares = _ratio(covariances**2, spreads) * _overlap(pairs, either)
    return np.asarray(np.sqrt(shares) * (pairs >= min(FEWEST_PAIRS, ours.shape[1])))


def _unit(ranks: Array) -> Array:
    lengths = np.sqrt(np.square(ranks).sum(axis=1, keepdims=True))
    return np.asarray(ranks / np.where(lengths > 0, lengths, 1))


def _spread(squares: Array, sums: Array, counts: Array) -> Array:
    spread = squares - _ratio(sums**2, counts)
    return np.where(spread < 1e-9 * squares, 0, spread)


def _indicators(codes: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _share_explained(levels: sparse.csr_array, ranks: Array) -> Array:
    """Return the share of each column's variance that a category explains beyond chance."""
    filled, ranks = ~np.isnan(ranks.T), np.nan_to_num(ranks.T).astype(np.float64)
    counts, total = levels.T @ (1.0 * filled), (ranks**2).sum(axis=0)
    explained = _ratio(_ratio((levels.T @ ranks) ** 2, counts).sum(axis=0), total)
    return _beyond_chance(explained, filled.sum(axis=0), np.count_nonzero(counts, axis=0))


def _category_with_numbers(levels: sparse.csr_array, ranks: Array) -> Array:
    """The correlation ratio."""
    n_rows, n_filled = ranks.shape[1], (~np.isnan(ranks)).sum(axis=1)
    # For a flag, eight times the variance in rank is its variety as a category.
    variety = 8 * _ratio(np.nansum(ranks**2, axis=1), n_filled)
    weight = _weight(variety, 1 - ((levels.sum(axis=0) / n_rows) ** 2).sum())
    return np.asarray(
        np.sqrt(_share_explained(levels, ranks) * weight * _overlap(n_filled, n_rows))
    )


def _category_with_categories(
    levels: sparse.csr_array, others: sparse.csr_array, owner: Array
) -> Array:
    """The root of Goodman and Kruskal's tau, in the direction in which it is larger.

    Tau is the share of one category's variety that the other explains, so a level counts by its
    rows. In Cramér's V a level of five rows counts as much as any other.
    """
    n_rows, cells = levels.shape[0], (levels.T @ others).tocoo()
    our_sizes, their_sizes = levels.sum(axis=0), others.sum(axis=0)
    our_variety = 1 - ((our_sizes / n_rows) ** 2).sum()
    their_variety = 1 - np.bincount(owner, (their_sizes / n_rows) ** 2)

    def tau(variety: Array, other_variety: Array, other_sizes: Array, n_levels: Any) -> Array:
        left = 1 - np.bincount(owner[cells.col], cells.data**2 / other_sizes) / n_rows
        explained = _beyond_chance(_ratio(variety - left, variety), n_rows, n_levels)
        return np.asarray(explained * _weight(variety, other_variety))

    of_theirs = tau(their_variety, our_variety, our_sizes[cells.row], len(our_sizes))
    of_ours = tau(our_variety, their_variety, their_sizes[cells.col], np.bincount(owner))
    return np.asarray(np.sqrt(np.maximum(of_theirs, of_ours)))


def _beyond_chance(share: Array, n_rows: Any, n_levels: Any) -> Array:
    """Adjust a share that is explained, so that many levels do not pass for association."""
    adjusted = _ratio(share * (n_rows - 1) - (n_levels - 1), n_rows - n_levels)
    return np.asarray(adjusted.clip(0) * (n_rows - n_levels >= FEWEST_PAIRS))


def _weight(variety: Array, of_explainer: Array) -> Array:
    """Discount a nearly constant column, unless the one that explains it is nearly constant too.

    Variety is the chance that two rows differ. A category explains the flag of its own rarest
    level in full, yet the flag says next to nothing of the category.
    """
    return _ratio(variety, np.minimum(of_explainer, 2 * FEW * (1 - FEW))).clip(0, 1)


def _overlap(both: Array, either: Any) -> Array:
    """Discount columns that are both filled in only a few of the rows where either is."""
    return _ratio(both, FEW * either).clip(0, 1)


def _ratio(a: Array, b: Array) -> Array:
    return np.asarray(np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b > 0))
