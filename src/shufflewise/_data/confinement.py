"""Columns that a shuffle can barely move, because rows that may swap have much the same values."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.association import explained_by
from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array, cut

BETWEEN_STRATA = 0.98
"""A share of a column's variance. It allows for a few odd cells in a macro series."""
BETWEEN_FOLDS = 0.2
"""A shuffle within folds misses about this share of the drop, too much to overlook."""
CHANCE_DEVIATIONS = 6
"""In small folds a share must also be so far above chance."""
SORTED_SHARE = 0.7
"""That much is always enough. A sorted column has three quarters between two folds."""
ROWS_CHECKED, STRATA_CHECKED, FEWEST_PER_FOLD = 1000, 100, 5
"""Enough to know a share to a few hundredths."""
FEWEST_ENTRIES = 10
"""With fewer among those rows, a sparse column cannot fill a fold."""
COLUMNS_AT_ONCE = 1000
"""Their ranks then take 8 MB."""


def confined_to_strata(sample: Sample, features: Features) -> Array:
    """Return which features have nearly one value within each stratum."""
    if sample.strata is None:
        return np.zeros(len(features), bool)
    # From a few strata only, so that even small ones appear with several rows.
    stream = np.random.default_rng(0)
    rows = np.flatnonzero(np.isin(sample.strata, stream.choice(sample.strata, STRATA_CHECKED)))
    rows = stream.choice(rows, min(ROWS_CHECKED, len(rows)), replace=False)
    is_stuck = _share_between(sample, rows, sample.strata[rows]) >= BETWEEN_STRATA
    return np.array([is_stuck[list(each)].all() for each in positions(sample.table, features)])


def bound_to_folds(sample: Sample, tests: Sequence[Array]) -> frozenset[Hashable]:
    """Return the columns of which each fold's test rows hold only a part of the range.

    By chance, the share between k folds of n rows in all has a deviation of √(2(k − 1)) / (n − k).
    """
    stream, most = np.random.default_rng(0), max(FEWEST_PER_FOLD, ROWS_CHECKED // len(tests))
    some = [stream.choice(rows, min(most, len(rows)), replace=False) for rows in tests]
    rows, folds = np.concatenate(some), np.repeat(np.arange(len(some)), [*map(len, some)])
    by_chance = np.sqrt(2 * (len(some) - 1)) / max(1, len(rows) - len(some))
    enough = np.clip(CHANCE_DEVIATIONS * by_chance, BETWEEN_FOLDS, SORTED_SHARE)
    bound = np.flatnonzero(_share_between(sample, rows, folds) >= enough)
    return frozenset(sample.table.names[j] for j in bound)


def _share_between(sample: Sample, rows: Array, labels: Array) -> Array:
    """Return the share of each column's variance in rank that lies between the labels."""
    # Text is numbered as it first appears, so rows in the order of their labels would make any
    # varied text seem to follow them.
    order = np.random.default_rng(0).permutation(len(rows))
    table, codes = sample.table.take(rows[order]), pd.factorize(labels[order])[0]
    shares, columns = np.zeros(len(table.names)), np.arange(len(table.names))
    if sparse.issparse(table.native):
        columns = np.flatnonzero(np.diff(table.native.tocsc().indptr) >= FEWEST_ENTRIES)
    for some in cut(len(columns), COLUMNS_AT_ONCE):
        shares[columns[some]] = explained_by(codes, table.select(columns[some].tolist()))
    return shares
