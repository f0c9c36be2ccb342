"""Comparing the columns of a table with each other, on one scale from 0 to 1."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data import strengths
from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.ranking import Ranking

RANKED_AT_ONCE = 2**20
"""Cells. Ranking takes a dozen times their room."""
BLOCK = 1024
"""Columns that are compared with as many others at once. Their strengths then take 4 MB."""
DECIMALS = 12
"""Of a rank within a period. Rounding to so many leaves a constant column at exactly 0."""


class Associations:
    """A table's columns, ready to be compared a block at a time. It takes 4 bytes a cell.

    `ours` and `theirs` are always two arrays of column positions.
    """

    def __init__(self, table: Table, periods: Array | None) -> None:
        self._ranks = np.empty((len(table.names), table.n_rows), np.float32)
        self._levels: dict[int, sparse.csr_array] = {}
        for some in cut(len(table.names), max(1, RANKED_AT_ONCE // table.n_rows)):
            numbers, categories = numbers_and_categories(table.select(range(some.stop)[some]))
            self._ranks[some] = _ranks(numbers, periods)
            self._levels |= {some.start + j: _indicators(codes) for j, codes in categories.items()}
        every = np.arange(len(table.names))
        self._all_pairs = self._compared(every, every) if len(every) <= BLOCK else None
        """Those of a narrow table are worked out only once."""

    def blocks(self, ours: Array, theirs: Array) -> Iterator[tuple[slice, slice, Array]]:
        """Yield the parts of `between`, each after its rows and its columns there."""
        for rows in cut(len(ours), BLOCK):
            for columns in cut(len(theirs), BLOCK):
                yield rows, columns, self._block(ours[rows], theirs[columns])

    def between(self, ours: Array, theirs: Array) -> Array:
        """Return the strength of each pair, with a row for each of ours."""
        strength = np.empty((len(ours), len(theirs)), np.float32)
        for rows, columns, block in self.blocks(ours, theirs):
            strength[rows, columns] = block
        return strength

    def _block(self, ours: Array, theirs: Array) -> Array:
        if self._all_pairs is None:
            return self._compared(ours, theirs)
        return self._all_pairs[ours].take(theirs, axis=1)

    def _compared(self, ours: Array, theirs: Array) -> Array:
        """A category's ranks are all 0, so each step leaves at 0 the pairs that are not its own."""
        our_ranks, their_ranks = self._ranks[ours], self._ranks[theirs]
        our_levels, their_levels = self._levels_among(ours), self._levels_among(theirs)
        strength = strengths.correlation(our_ranks, their_ranks)
        for i, levels in our_levels.items():
            strength[i] = strengths.correlation_ratio(levels, their_ranks)
        for i, levels in their_levels.items():
            strength[:, i] += strengths.correlation_ratio(levels, our_ranks)
        if our_levels and their_levels:
            pairs = np.ix_(list(our_levels), list(their_levels))
            strength[pairs] = strengths.root_tau([*our_levels.values()], [*their_levels.values()])
        return strength

    def _levels_among(self, columns: Array) -> dict[int, sparse.csr_array]:
        """Return the levels of the columns that are categories, by their position in `columns`."""
        return {i: self._levels[j] for i, j in enumerate(columns.tolist()) if j in self._levels}


def by_value(table: Table, periods: Array | None) -> Array:
    """Return |Pearson's r| of each pair, within periods. A category has none, and counts as 1."""
    numbers, categories = numbers_and_categories(table)
    values = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan).T, copy=False)
    means = values.mean() if periods is None else values.groupby(periods).transform("mean")
    centred = values.to_numpy().T - np.atleast_2d(means).T
    strength = strengths.correlation(centred, centred).clip(0, 1)
    strength[list(categories)] = strength[:, list(categories)] = 1
    return np.asarray(strength)


def explained_by(codes: Array, table: Table) -> Array:
    """Return the share of each column's variance in rank that lies between the labels `codes`."""
    numbers, categories = numbers_and_categories(table)
    for j, category in categories.items():
        numbers[j] = category
    return strengths.share_explained(_indicators(codes), _ranks(numbers, None))


def numbers_and_categories(table: Table) -> tuple[Array, dict[int, Array]]:
    """Return numbers by column and row, and the codes of each column that has no order.

    Flags and times have an order. The numbers of a column without one are all 0.
    """
    is_numeric = np.array(table.numeric())
    numbers = np.zeros((len(table.names), table.n_rows))
    if is_numeric.any():
        matrix = table.select(np.flatnonzero(is_numeric).tolist()).matrix(np.float64)
        numbers[is_numeric] = (matrix.toarray() if sparse.issparse(matrix) else matrix).T
    categories = {}
    for j in np.flatnonzero(~is_numeric).tolist():
        values = table.column(j)
        if values.dtype.kind in "bMm":
            numbers[j] = np.where(pd.isna(values), np.nan, values.astype(np.int64))
        else:
            with suppress(TypeError):  # Lists and the like have no levels.
                categories[j], _ = pd.factorize(values, use_na_sentinel=False)
    return numbers, categories


def _ranks(numbers: Array, periods: Array | None) -> Array:
    """Return ranks by column and row, from -1/2 to 1/2 within each period. NaN stays NaN."""
    if periods is not None:
        by_period = pd.DataFrame(numbers.T).groupby(periods)
        ranks = by_period.rank() / (by_period.transform("count") + 1) - 0.5
        return np.asarray(ranks.to_numpy().T.round(DECIMALS))
    is_filled = ~np.isnan(numbers)
    ranking = Ranking(np.nan_to_num(numbers))
    leads = ranking.by_row(ranking.lead(ranking.by_place(is_filled)))
    return np.where(is_filled, leads / (2 * is_filled.sum(axis=1, keepdims=True).clip(1)), np.nan)


def _indicators(codes: Array) -> sparse.csr_array:
    """Return a matrix by row and level, with a 1 at each row's level."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
