"""How closely each two columns are related, on one scale from 0 to 1."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._common import Array
from shufflewise._order import Ranking
from shufflewise._table import Table

FEWEST_PAIRS = 10  # Columns that are filled together in fewer rows count as unrelated.


def association(table: Table, periods: Array | None) -> Array:
    numbers, categories = _split(table)
    strength = np.zeros((len(table.names),) * 2)
    at, ranks = numbers[0], _ranks(numbers[1], periods)
    strength[np.ix_(at, at)] = _correlation(ranks)
    if categories:
        levels = [_indicators(codes) for codes in categories.values()]
        every, places = sparse.hstack(levels, "csr"), list(categories)
        owner = np.repeat(np.arange(len(levels)), [each.shape[1] for each in levels])
        for j, own in zip(places, levels, strict=True):
            strength[j, at] = strength[at, j] = _correlation_ratio(own, ranks)
            strength[j, places] = _cramers_v(own, every, owner)
    np.fill_diagonal(strength, 1)
    return strength.clip(0, 1, out=strength)


def explained_by(codes: Array, table: Table) -> Array:
    """Return the share of each column's variance in rank that lies between the labels."""
    (at, numbers), categories = _split(table)
    ranks = _ranks(np.vstack([numbers, *categories.values()]), None)
    shares = np.zeros(len(table.names))
    shares[[*at, *categories]] = _correlation_ratio(_indicators(codes), ranks) ** 2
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
    """Return ranks by column and row, centred on 0 within each period. NaN stays NaN."""
    if periods is not None:
        by_period = pd.DataFrame(numbers.T).groupby(periods)
        ranks = by_period.rank() / (by_period.transform("count") + 1) - 0.5
        return np.asarray(ranks.to_numpy().T.round(12))
    missing = np.isnan(numbers)
    ranking = Ranking(np.nan_to_num(numbers))
    return np.where(missing, np.nan, ranking.by_row(ranking.lead(ranking.by_place(~missing))))


def _correlation(ranks: Array) -> Array:
    """Return the absolute correlation of each two columns, over the rows that have both."""
    missing = np.isnan(ranks)
    if not missing.any():
        ranks = _ratio(ranks, np.linalg.norm(ranks, axis=1, keepdims=True))
        return np.asarray(abs(ranks @ ranks.T))
    ranks, filled = np.where(missing, 0, ranks), 1.0 * ~missing
    pairs, sums = filled @ filled.T, ranks @ filled.T
    squares = ranks**2 @ filled.T
    spread = squares - _ratio(sums**2, pairs)
    spread[spread < 1e-9 * squares] = 0
    correlation = _ratio(ranks @ ranks.T - _ratio(sums * sums.T, pairs), np.sqrt(spread * spread.T))
    return np.asarray(abs(correlation) * (pairs >= min(FEWEST_PAIRS, ranks.shape[1])))


def _indicators(codes: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def _correlation_ratio(levels: sparse.csr_array, ranks: Array) -> Array:
    """The share of each column's variance that a category explains beyond chance, as a root."""
    filled, ranks = ~np.isnan(ranks.T), np.nan_to_num(ranks.T)
    counts, total = levels.T @ (1.0 * filled), (ranks**2).sum(axis=0)
    explained = _ratio(_ratio((levels.T @ ranks) ** 2, counts).sum(axis=0), total)
    n_rows, n_levels = filled.sum(axis=0), np.count_nonzero(counts, axis=0)
    adjusted = _ratio(explained * (n_rows - 1) - (n_levels - 1), n_rows - n_levels)
    return np.asarray(np.sqrt(adjusted.clip(0)) * (n_rows - n_levels >= FEWEST_PAIRS))


def _cramers_v(levels: sparse.csr_array, others: sparse.csr_array, owner: Array) -> Array:
    """With Bergsma's correction, so that many levels do not pass for association."""
    n_rows, counts = levels.shape[0], (levels.T @ others).tocoo()
    expected = levels.sum(axis=0)[counts.row] * others.sum(axis=0)[counts.col]
    phi = np.bincount(owner[counts.col], counts.data**2 / expected) - 1
    ours, theirs = levels.shape[1] - 1, np.bincount(owner) - 1
    phi -= ours * theirs / (n_rows - 1)
    room = np.minimum(*(free - free**2 / (n_rows - 1) for free in (ours, theirs)))
    return np.asarray(
        np.sqrt(_ratio(phi.clip(0), room)) * (n_rows - np.maximum(ours, theirs) > FEWEST_PAIRS)
    )


def _ratio(a: Array, b: Array) -> Array:
    return np.asarray(np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b > 0))
