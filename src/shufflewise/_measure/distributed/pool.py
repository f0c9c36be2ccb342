"""The pool: rows drawn from the whole table, which stand in for it as donors.

A rare or extreme value can carry much of a feature's importance, and an even draw would miss it.
So an unusual row is drawn more readily, and then serves as many times less often.
"""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from shufflewise._measure.distributed.places import places_in
from shufflewise._utils.arrays import Array

CELLS = 2**21
FEWEST_ROWS = 5_000
MOST_ROWS = 100_000
"""The even draw has so many cells, which every worker can hold, within these limits on its rows.
As many rows again are drawn for being unusual."""
FOR_SMALL_PARTITIONS = 0.25
"""As a share of the even draw: the rows that are taken alike from all partitions besides."""
GLANCE = 256
"""So many values show whether a column is continuous."""


@dataclass(frozen=True)
class Odds:
    """How likely a row is to be drawn."""

    share: float
    """Of the rows, in the even draw."""
    per_partition: float
    """Further rows from each, since a small partition may hold a value that no other has."""

    @classmethod
    def of(cls, n_rows: int, n_columns: int, n_partitions: int) -> Self:
        size = int(np.clip(CELLS // n_columns, FEWEST_ROWS, MOST_ROWS))
        return cls(size / max(1, n_rows), FOR_SMALL_PARTITIONS * size / n_partitions)

    def chances(self, part: pd.DataFrame) -> Array:
        """Return share × (1 + surprise / mean surprise) + per_partition / rows, by row."""
        if self.share >= 1 or part.empty:
            return np.ones(len(part))
        surprise = sum(_surprise(column) for _, column in part.items())
        chances = self.share * (1 + surprise / np.mean(surprise)) + self.per_partition / len(part)
        return np.asarray(np.minimum(chances, 1))


def _surprise(column: pd.Series) -> Array:
    """Return how unusual each value is, by its size and by its rarity. Each has a mean of 1."""
    if column.dtype.kind not in "iuf":
        with suppress(TypeError):  # Lists and the like have no levels.
            return _rarity(column)
        return np.ones(len(column))
    values = column.to_numpy(np.float64, na_value=np.nan)
    is_finite = np.isfinite(values)
    glance = values[:: 1 + len(values) // GLANCE]
    is_discrete = 2 * len(pd.unique(glance)) < len(glance)
    rarity = _rarity(values) if is_discrete else 0
    if not is_finite.all():
        rarity = rarity if is_discrete else _rarity(is_finite)
        values = np.where(is_finite, values, np.median(values[is_finite]) if is_finite.any() else 0)
    squares = np.square(values - values.mean())
    size = squares.mean()
    return np.asarray(rarity + (squares / size if 0 < size < np.inf else np.ones(len(values))))


def _rarity(values: pd.Series | Array) -> Array:
    """Return the mean size of a level over the size of each value's own."""
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    return np.asarray((len(codes) / len(counts) / counts)[codes])


@dataclass(frozen=True)
class Pool:
    rows: pd.DataFrame
    places: Array
    """Where each row is in the table."""
    chances: Array
    tickets: Array
    """Each row's random number. It was drawn because that is below its chance."""

    @classmethod
    def draw(cls, part: pd.DataFrame, number: int, seed: int, odds: Odds) -> Self:
        chances = odds.chances(part)
        tickets = np.random.default_rng([seed, number]).random(len(part))
        drawn = np.flatnonzero(tickets < chances)
        rows = part.take(drawn).reset_index(drop=True)
        return cls(rows, places_in(part, number)[drawn], chances[drawn], tickets[drawn])

    @classmethod
    def join(cls, pools: Sequence[Self], categories: Mapping[Hashable, pd.Index]) -> Self:
        rows = pd.concat([with_categories(pool.rows, categories) for pool in pools])
        by_pool = ((pool.places, pool.chances, pool.tickets) for pool in pools)
        places, chances, tickets = map(np.concatenate, zip(*by_pool, strict=True))
        order = np.argsort(tickets / chances)  # Random, whatever the chances.
        rows = rows.take(order).reset_index(drop=True)
        return cls(rows, places[order], chances[order], tickets[order])

    def seated(self, seats: Array, n_rows: int) -> Array:
        """Return the row in each of the table's seats. A row fills as many as it stands for."""
        widths, was_sure = 1 / self.chances, self.chances == 1
        if not was_sure.all():
            widths[~was_sure] *= (n_rows - was_sure.sum()) / widths[~was_sure].sum()
        return np.searchsorted(np.cumsum(widths), seats + 0.5).clip(max=len(widths) - 1)


def with_categories(part: pd.DataFrame, categories: Mapping[Hashable, pd.Index]) -> pd.DataFrame:
    """Give every partition the same categories, so that its rows can take any other's values."""
    part = part.copy(deep=False)
    for name, known in categories.items():
        part[name] = part[name].astype("category").cat.set_categories(known)
    return part
