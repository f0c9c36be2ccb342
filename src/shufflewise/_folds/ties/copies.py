"""Rows that copy others, and whether there are more of them than chance would give."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from shufflewise._files.columns import kind_of
from shufflewise._files.digit_dates import as_days
from shufflewise._utils.arrays import Array, Columns

MARGIN = 3
"""Columns depend on each other in more ways than the estimate of chance allows for."""
LEAST_CHANCE = 0.25
"""With this many expected, it takes four copied rows to count."""
FALSE_ALARMS = 1e-3
"""The chance of taking rows that are equal by accident for copies."""
CUTS = (2, 4, 8, 16)
"""Into how many parts the features are cut. Finer parts cost more passes and find little more."""


def row_hashes(columns: Sequence[pd.Series]) -> Array:
    """Return a number for each row that depends on its values, not on its place or spelling."""
    return np.asarray(sum(_hashes(columns)))


def find_copies(features: Sequence[pd.Series], y: pd.Series) -> Array | None:
    """Return a label that equal rows share, if they are too many to be chance.

    The number of distinct rows that come twice or more is tested against a Poisson distribution
    with mean `MARGIN * sum(min(matches by chance, 1)) + LEAST_CHANCE`, for each estimate.
    """
    columns = [*features, y]
    rows = row_hashes(columns)
    labels = pd.factorize(rows)[0]
    n_copied = np.count_nonzero(np.bincount(labels) > 1)
    if not (features and n_copied):
        return None
    firsts = np.unique(labels, return_index=True)[1]
    for matches in _matches_by_chance(list(_hashes(columns)), rows, firsts):
        expected = MARGIN * np.minimum(matches[firsts], 1).sum() + LEAST_CHANCE
        if stats.poisson.sf(n_copied - 1, expected) > FALSE_ALARMS:
            return None
    return np.asarray(labels)


def _matches_by_chance(columns: list[Array], rows: Array, firsts: Array) -> Iterator[Array]:
    """Yield estimates of how many rows would equal each row by chance.

    One takes all columns for independent, and one those that no others decide. Each of the rest
    takes just one part of the columns for independent of the others. That is the missing cell
    of a two-by-two table: rows that match in the part or not, and in the other columns or not.
    """
    n_rows = len(rows)
    n_equal = _n_alike(rows)
    for chosen in (columns, _coarse_key(columns, firsts)):
        if chosen:
            yield n_rows * np.exp(sum(np.log(_n_alike(column) / n_rows) for column in chosen))
    for positions in _parts(len(columns)):
        part = np.asarray(sum(columns[j] for j in positions))
        in_part_only = _n_alike(part) - n_equal
        in_rest_only = _n_alike(rows - part) - n_equal
        in_neither = n_rows - in_part_only - in_rest_only - n_equal
        yield in_part_only * in_rest_only / np.maximum(in_neither, 1)


def _coarse_key(columns: list[Array], firsts: Array) -> list[Array]:
    """Return coarse columns that are just enough to tell the distinct rows, `firsts`, apart."""
    n_values = [len(pd.unique(column)) for column in columns]
    hashes = np.asarray(sum(columns))[firsts]
    key = []
    for j in np.argsort(n_values, kind="stable")[::-1]:
        without = hashes - columns[j][firsts]
        if len(pd.unique(without)) == len(firsts):
            hashes = without
        elif n_values[j] > len(firsts) / 2:  # It all but names the rows, copied or not.
            return []
        else:
            key.append(columns[j])
    return key


def _parts(n_columns: int) -> set[Columns]:
    """Return the target, which is last, and the features' halves, quarters and so on."""
    parts = (part for count in CUTS for part in np.array_split(np.arange(n_columns - 1), count))
    return {(n_columns - 1,), *(tuple(part) for part in parts if len(part))}


def _n_alike(hashes: Array) -> Array:
    """Return for each row how many have its hash, itself included."""
    codes = pd.factorize(hashes)[0]
    return np.asarray(np.bincount(codes)[codes])


def _hashes(columns: Sequence[pd.Series]) -> Iterator[Array]:
    """Yield hashes that can be added up: each column is salted by its position."""
    for position, values in enumerate(columns):
        if kind_of(values) == "category":
            values = values.astype("category").cat.codes
        elif kind_of(values) == "date":
            values = as_days(values)
        # Zero and NaN each have more than one pattern of bits.
        numbers = np.where(values.isna(), np.nan, values.to_numpy(float) + 0.0)
        yield pd.util.hash_array(pd.util.hash_array(numbers) + np.uint64(position + 1))
