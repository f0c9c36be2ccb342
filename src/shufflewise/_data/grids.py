"""Grids: the values of a feature that are tried, each in all the rows, to trace its effect."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array

GRID_SIZE = 20
"""A point for every 5% of the rows shows a curve's shape, and so many levels can still be read."""
UNORDERED = ("string", "bytes", "mixed", "mixed-integer")
"""What pandas calls values that have no order, or none but the alphabet's."""
FLAGS = (["no", "yes"], ["n", "y"], ["false", "true"], ["off", "on"])
"""Pairs of words of which the second is more."""


@dataclass(frozen=True)
class Grid:
    """Some of a feature's own values, in order. If it has gaps, the last is NaN."""

    values: list[Any]
    donors: Array
    """For each value, a row of the sample that has it."""
    shares: Array
    """The weighted share of the rows that each value stands for."""
    scale: Literal["numbers", "ranks", "levels"]
    """Numbers and dates lie on a line, ranks have only an order, and levels have none."""


def lay_grids(sample: Sample, features: Features, rows: Array) -> dict[Hashable, Grid]:
    """Return grids from some of the rows, for those of the features that can have one."""
    table, shares = sample.table, sample.shares
    rows = rows[shares[rows] > 0]
    shares, categories = shares[rows] / shares[rows].sum(), table.categories()
    grids = {}
    for (name, names), columns in zip(features.items(), positions(table, features), strict=True):
        values = [table.column(j)[rows] for j in columns]
        if not all(map(_are_single_values, values)):
            continue
        if len(columns) > 1:
            grid = _of_group(names, values, shares)
        elif columns[0] in categories:
            is_pandas = isinstance(table.native, pd.DataFrame)
            is_ordered = is_pandas and table.native.dtypes.iloc[columns[0]].ordered
            grid = _of_column(values[0], shares, categories[columns[0]] if is_ordered else ())
        else:
            grid = _of_column(values[0], shares)
        if grid:
            grids[name] = replace(grid, donors=rows[grid.donors])
    return grids


def _are_single_values(values: Array) -> bool:
    """Cells may hold sequences or embeddings instead."""
    return values.dtype != object or all(map(pd.api.types.is_hashable, values))


def _of_column(values: Array, shares: Array, order: Array | tuple[()] | None = None) -> Grid:
    """`order` is set for a categorical column: to its categories if they are ordered."""
    codes, distinct = pd.factorize(values)
    is_gap = codes < 0
    known = pd.Index(distinct, tupleize_cols=False)
    masses = np.bincount(codes[~is_gap], shares[~is_gap], len(known))
    kind = pd.api.types.infer_dtype(known)
    scale: Literal["numbers", "ranks", "levels"]
    if order is not None and len(order):
        scale, ranking = "ranks", np.argsort(pd.Index(order).get_indexer(known))
    elif kind in UNORDERED:
        words = np.array([str(each).casefold() for each in known])
        scale = "ranks" if sorted(words) in FLAGS else "levels"
        ranking = np.lexsort([np.array([str(each) for each in known]), words])
    else:
        scale = "ranks" if kind == "boolean" else "numbers" if order is None else "levels"
        ranking = known.argsort()
        if known.dtype.kind == "f" and np.isfinite(known).any():
            ranking = ranking[np.isfinite(known[ranking])]

    places, held = (_commonest if scale == "levels" else _quantiles)(masses[ranking])
    chosen = ranking[places]
    donors, points = _examples(codes)[chosen], known[chosen].tolist()
    if is_gap.any():
        points.append(np.nan)
        donors, held = np.append(donors, is_gap.argmax()), np.append(held, shares[is_gap].sum())
    return Grid(points, donors, held, scale)


def _of_group(names: Sequence[Hashable], columns: list[Array], shares: Array) -> Grid | None:
    """Columns that are one-hot, or that have few joint values, have those as their levels."""
    codes = np.zeros(len(shares), np.intp)
    is_one_hot = all(each.dtype.kind in "biuf" and np.isin(each, (0, 1)).all() for each in columns)
    is_one_hot = is_one_hot and np.sum(columns, axis=0).max() <= 1
    for values in columns:
        own, distinct = pd.factorize(values, use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0]
        if codes.max() >= GRID_SIZE and not is_one_hot:
            return None

    def label(row: int) -> str:
        cells = {name: values[row] for name, values in zip(names, columns, strict=True)}
        if is_one_hot:
            return next((str(name) for name, cell in cells.items() if cell), "none")
        return ", ".join(f"{name}={cell}" for name, cell in cells.items())

    labels = np.array([label(row) for row in _examples(codes)], object)
    return replace(_of_column(labels[codes], shares), scale="levels")


def _examples(codes: Array) -> Array:
    """Return the first row with each code. Codes count up from 0 as they appear, or are -1."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _commonest(masses: Array) -> tuple[Array, Array]:
    """Return the places of the largest masses, and those masses."""
    places = np.sort(np.argsort(-masses.round(12), kind="stable")[:GRID_SIZE])
    return places, masses[places]


def _quantiles(masses: Array) -> tuple[Array, Array]:
    """Return the place at the middle of each of `GRID_SIZE` equal runs, and each run's mass.

    No value counts for more than one run, so a column that is mostly 0 still shows its others.
    """
    if len(masses) <= GRID_SIZE:
        return np.arange(len(masses)), masses
    rising = np.sort(masses)
    # With the k largest set aside, each other run holds an equal part of the rest.
    sizes = np.cumsum(rising)[::-1][:GRID_SIZE] / np.arange(GRID_SIZE, 0, -1)
    size = sizes.min()
    lengths = np.minimum(masses / size, 1)
    ends = np.cumsum(lengths).round(6)  # So that rounding does not settle a tie.
    places = np.unique(np.searchsorted(ends, np.arange(GRID_SIZE) + 0.5))
    middles = ends - lengths / 2
    runs = np.minimum(middles.astype(np.intp), GRID_SIZE - 1)
    runs[places] = np.arange(len(places))
    return places, np.bincount(np.minimum(runs, len(places) - 1), masses)
