"""Twins: columns that carry much the same information."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from shufflewise._association import association
from shufflewise._common import Array, quoted
from shufflewise._errors import BadInput
from shufflewise._sample import Labels, Sample, read_sample

TWINS = 0.7
ROWS = 10_000
MOST_COLUMNS = 20_000


def cluster_features(
    X: Any, *, threshold: float = TWINS, period: Any = None
) -> dict[str, list[Hashable]]:
    """Group the columns that move together, for use as `feature_groups`.

    In a group, every two columns have an absolute Spearman correlation of at least `threshold`
    (complete linkage). A category is compared with numbers by the correlation ratio, and with
    another category by Cramér's V. Of a long table, 10,000 random rows are used.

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
    """From 0 to 1, between the columns that are in a group, group by group."""


def find_twins(
    sample: Sample, columns: Sequence[int], threshold: float = TWINS, n_rows: int = ROWS
) -> Twins:
    if len(columns) > MOST_COLUMNS:
        raise BadInput(
            f"X has {len(columns):,} columns. At most {MOST_COLUMNS:,} can be clustered."
        )
    rows = _some_rows(sample, n_rows)
    table = sample.table if len(rows) == sample.table.n_rows else sample.table.take(rows)
    table = table.select(columns)
    strength = association(table, None if sample.periods is None else sample.periods[rows])
    # Most columns have no partner at all, and need no linkage.
    paired = np.flatnonzero((strength >= threshold - 1e-9).sum(axis=1) > 1)
    members: list[Array] = []
    if len(paired):
        distances = squareform(1 - strength[np.ix_(paired, paired)], checks=False)
        labels = hierarchy.fcluster(hierarchy.complete(distances), 1 - threshold + 1e-9, "distance")
        members = [paired[labels == label] for label in pd.unique(labels)]
        members = [cluster for cluster in members if len(cluster) > 1]
    groups = [[table.names[j] for j in cluster] for cluster in members]
    order = [j for cluster in members for j in cluster]
    names = pd.Index([table.names[j] for j in order], tupleize_cols=False)
    return Twins(
        {_name(group): group for group in groups},
        pd.DataFrame(strength[np.ix_(order, order)], names, names),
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
