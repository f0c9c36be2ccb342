"""Twins: columns that carry much the same information."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.association import Associations, by_value
from shufflewise._data.linkage import Nearest, clusters, nearest_of_each
from shufflewise._data.reading import Labels, read_sample
from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

TWINS = 0.7
"""The association from which columns are twins. Each then explains half the other's variance."""
ROWS = 10_000
"""So many give a correlation to within about 0.01."""
MOST_COLUMNS = 100_000
"""The time grows with their square."""
MOST_CELLS = 2**26
"""A wide table gives fewer rows, so that its ranks fit in 270 MB."""
CELLS_BY_VALUE = 2**22
"""For Pearson's correlation, which holds several copies of its cells in double precision."""
MOST_SHOWN = 2000
"""Columns in a result's matrix of twins, which then takes 32 MB at most."""
ROUNDING = 1e-5
"""The share of a threshold by which an association may miss it, being in single precision."""
PANEL_RUN = 50
"""Rows of a panel that are drawn together, so that a period has enough of them to rank."""
MOST_NAMED = 3
"""The name of more twins than this is cut short, to fit in a table or a plot."""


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
    is_number = isinstance(threshold, int | float) and not isinstance(threshold, bool)
    if not (is_number and 0 < threshold <= 1):
        raise BadInput(f"threshold must be above 0 and at most 1, not {quoted(threshold)}.")
    sample = read_sample(X, None, None, Labels(period=period)).without_labels()
    return find_twins(sample, range(len(sample.table.names)), threshold).groups


@dataclass(frozen=True)
class Twins:
    """The sets of columns that are each other's twins, and how alike they are."""

    groups: dict[str, list[Hashable]]
    """The columns of each set under its name, as `feature_groups` takes them."""
    association: pd.DataFrame
    """From 0 to 1, between the first `MOST_SHOWN` columns that are in a set, set by set."""
    closest: dict[Hashable, float] = field(default_factory=dict)
    """For each column in a set, its strongest association with another."""


def varying_among(sample: Sample, columns: Sequence[int]) -> list[int]:
    """Return the columns that vary. The others have no twin, and are most of a hashed table."""
    return list(compress(columns, sample.table.varies()[list(columns)]))


def find_twins(
    sample: Sample, columns: Sequence[int], threshold: float = TWINS, n_rows: int = ROWS
) -> Twins:
    """Find the twins among some columns, judging by at most `n_rows` rows."""
    return find_twins_at(sample, columns, [threshold], n_rows)[0]


def find_twins_at(
    sample: Sample, columns: Sequence[int], thresholds: Sequence[float], n_rows: int = ROWS
) -> list[Twins]:
    """Find the twins at each threshold, from one comparison of the columns."""
    if len(columns) * min(n_rows, sample.table.n_rows) > MOST_CELLS or len(columns) > MOST_COLUMNS:
        columns = varying_among(sample, columns)
    if len(columns) > MOST_COLUMNS:
        raise BadInput(
            f"X has {len(columns):,} columns that vary. At most {MOST_COLUMNS:,} can be clustered."
        )
    if len(columns) < 2:
        return [Twins({}, pd.DataFrame()) for _ in thresholds]
    table, periods = _part(sample, columns, min(n_rows, MOST_CELLS // len(columns)))
    associations = Associations(table, periods)
    nearest = nearest_of_each(associations, len(columns))
    return [_twins(table, associations, nearest, threshold) for threshold in thresholds]


def correlations_by_value(sample: Sample, names: list[Hashable]) -> pd.DataFrame:
    """Return Pearson's correlation between the columns of these names, without its sign."""
    if not names:
        return pd.DataFrame()
    [columns] = sample.table.positions([names], "X")
    part = _part(sample, columns, min(ROWS, CELLS_BY_VALUE // len(columns)))
    return _square(by_value(*part), names)


def _twins(table: Table, associations: Associations, nearest: Nearest, threshold: float) -> Twins:
    found = clusters(associations, nearest, threshold * (1 - ROUNDING))
    sets = [[table.names[j] for j in cluster] for cluster in found]
    members = np.array([j for cluster in found for j in cluster], np.intp)
    closest = {table.names[j]: nearest.strength[j] for j in members}
    shown = members[:MOST_SHOWN]
    strength = associations.between(shown, shown).clip(0, 1).astype(np.float64)
    np.fill_diagonal(strength, 1)
    association = _square(strength, [table.names[j] for j in shown])
    return Twins(_named(sets), association, closest)


def _square(strength: Array, names: list[Hashable]) -> pd.DataFrame:
    index = pd.Index(names, tupleize_cols=False)
    return pd.DataFrame(strength, index, index, copy=False)


def _part(sample: Sample, columns: Sequence[int], n_rows: int) -> tuple[Table, Array | None]:
    """Return some columns in at most so many rows, and those rows' periods."""
    rows = _some_rows(sample, n_rows)
    table = sample.table if len(rows) == sample.table.n_rows else sample.table.take(rows)
    return table.select(columns), None if sample.periods is None else sample.periods[rows]


def _some_rows(sample: Sample, most: int) -> Array:
    """Return a fixed random choice of rows. In a panel, runs of them share their periods."""
    n_rows = sample.table.n_rows
    if n_rows <= most:
        return np.arange(n_rows)
    run = 1 if sample.periods is None else PANEL_RUN
    runs = np.sort(np.random.default_rng(0).choice(n_rows // run, most // run, replace=False))
    return np.asarray(run * runs[:, None] + np.arange(run)).ravel()


def _named(sets: list[list[Hashable]]) -> dict[str, list[Hashable]]:
    """Two sets can spell the same name, as "a + b" with "c" and "a" with "b + c" do."""
    named: dict[str, list[Hashable]] = {}
    for columns in sets:
        name = _name(columns)
        while name in named:
            name += "'"
        named[name] = columns
    return named


def _name(columns: Sequence[Hashable]) -> str:
    """Return a name such as "a + b + c", or "a + b + 5 more"."""
    names = [str(name) for name in columns]
    first, second, *others = names
    return " + ".join(names if len(names) <= MOST_NAMED else [first, second, f"{len(others)} more"])
