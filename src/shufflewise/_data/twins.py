"""Twins: columns that carry much the same information."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.association import Associations
from shufflewise._data.linkage import clusters, nearest_of_each
from shufflewise._data.sample import Labels, Sample, read_sample
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

TWINS = 0.7
ROWS = 10_000
MOST_COLUMNS = 100_000  # The time grows with their square.
MOST_CELLS = 2**26  # A wide table gives fewer rows, so that its ranks fit in 270 MB.
MOST_SHOWN = 2000  # A result's matrix of twins then takes 32 MB at most.
ROUNDING = 1e-5  # Of a threshold, since associations are in single precision.


def cluster_features(
    X: Any, *, threshold: float = TWINS, period: Any = None
) -> dict[str, list[Hashable]]:
    """Group the columns that move together, for use as `feature_groups`.

    In a group, every two columns have an absolute Spearman correlation of at least `threshold`
    (complete linkage). A category is compared with numbers by the correlation ratio, and with
    another category by Goodman and Kruskal's tau. At most 10,000 random rows are used.

    Args:
        X: Any table that `permutation_importance` takes.
        threshold: The weakest association allowed within a group, above 0 and at most 1.
        period: A panel's date. Columns are then compared by their ranks within each period.

    Returns:
        The columns of each group of two or more, under a name such as `"height + weight"`.
    """
    if (
        isinstance(threshold, bool)
        or not isinstance(threshold, int | float)
        or not 0 < threshold <= 1
    ):
        raise BadInput(f"threshold must be above 0 and at most 1, not {quoted(threshold)}.")
    sample = read_sample(X, None, None, Labels(period=period)).without_labels()
    return find_twins(sample, range(len(sample.table.names)), threshold).groups


@dataclass(frozen=True)
class Twins:
    groups: dict[str, list[Hashable]]
    association: pd.DataFrame
    """From 0 to 1, between the first `MOST_SHOWN` columns that are in a group, group by group."""
    closest: dict[Hashable, float] = field(default_factory=dict)
    """For each column in a group, its strongest association with another."""


def varying_among(sample: Sample, columns: Sequence[int]) -> list[int]:
    """A constant column has no twin, and most columns of a hashed table are empty."""
    return list(compress(columns, sample.table.varies()[list(columns)]))


def find_twins(
    sample: Sample, columns: Sequence[int], threshold: float = TWINS, n_rows: int = ROWS
) -> Twins:
    if len(columns) * min(n_rows, sample.table.n_rows) > MOST_CELLS or len(columns) > MOST_COLUMNS:
        columns = varying_among(sample, columns)
    if len(columns) > MOST_COLUMNS:
        raise BadInput(
            f"X has {len(columns):,} columns that vary. At most {MOST_COLUMNS:,} can be clustered."
        )
    if len(columns) < 2:
        return Twins({}, pd.DataFrame())
    rows = _some_rows(sample, min(n_rows, MOST_CELLS // len(columns)))
    table = sample.table if len(rows) == sample.table.n_rows else sample.table.take(rows)
    table = table.select(columns)
    associations = Associations(table, None if sample.periods is None else sample.periods[rows])
    nearest = nearest_of_each(associations, len(columns))
    members = clusters(associations, nearest, threshold * (1 - ROUNDING))
    groups = [[table.names[j] for j in cluster] for cluster in members]
    order = np.array([j for cluster in members for j in cluster], np.intp)
    shown = order[:MOST_SHOWN]
    strength = associations.between(shown, shown).astype(np.float64).clip(0, 1)
    np.fill_diagonal(strength, 1)
    names = pd.Index([table.names[j] for j in shown], tupleize_cols=False)
    return Twins(
        {_name(group): group for group in groups},
        pd.DataFrame(strength, names, names),
        {table.names[j]: nearest.strength[j] for j in order},
    )


def _some_rows(sample: Sample, most: int) -> Array:
    """Return a fixed random choice of rows. In a panel, runs of them share their periods."""
    n_rows, stream = sample.table.n_rows, np.random.default_rng(0)
    if n_rows <= most:
        return np.arange(n_rows)
    run = 1 if sample.periods is None else 50
    firsts = run * np.sort(stream.choice(n_rows // run, most // run, replace=False))
    return np.asarray(firsts[:, None] + np.arange(run)).ravel()


def _name(group: Sequence[Hashable]) -> str:
    shown = [str(name) for name in group]
    return " + ".join(shown if len(shown) <= 3 else [*shown[:2], f"{len(shown) - 2} more"])
