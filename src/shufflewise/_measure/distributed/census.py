"""A first pass over the partitions: what the whole table holds, and a pool of donors from it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.pool import Odds, Pool
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.distributed.text import restored
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed

MOST_TARGET_VALUES = 1000
"""Numbers with more values than this are no classes, so their mean and variance will do."""


@dataclass(frozen=True)
class Census:
    sizes: tuple[int, ...]
    """The rows with a target in each partition."""
    targets: pd.Series
    """Weights by value. For a target of many values, its least and one more, which
    together have its mean and variance."""
    is_condensed: bool
    """Whether `targets` holds those two."""
    categories: dict[Hashable, pd.Index]
    """The levels of each categorical column, from all the partitions."""
    strata: pd.DataFrame
    """For each stratum, its `rows` with a target and the `partitions` that it lies in."""
    pool: Pool
    odds: Odds

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def donors(self, number: int, n_repeats: int, stream: np.random.RandomState) -> Array:
        """Return a partition's donors by repeat and row, as rows of the pool.

        In each repeat the partitions share the whole pool out, each taking a run of it.
        """
        starts = sum(self.sizes[:number]) + self.n_rows * np.arange(n_repeats) // n_repeats
        seats = (starts[:, None] + np.arange(self.sizes[number])) % self.n_rows
        return np.array([stream.permutation(run) for run in self.pool.seated(seats, self.n_rows)])


def take_census(
    X: Any, parts: Sequence[Any], roles: FrameRoles, seed: int, advance: Callable[[float], object]
) -> Census:
    try:
        odds = Odds.of(X[roles.y].count().compute(), len(X.columns), len(parts))
        census = pass_over(parts, _count, _join, (list(X.columns), roles, seed, odds), advance)
    except KeyError as error:  # How Dask's readers meet a file without one of the columns.
        raise BadInput(f"The partitions' columns differ: {error.args[0]}.") from error
    if census.n_rows < 2:
        raise BadInput(f"X needs at least 2 rows with a target, but has {census.n_rows}.")
    return census


def _count(
    part: pd.DataFrame, number: int, given: tuple[list[Hashable], FrameRoles, int, Odds]
) -> Census:
    names, roles, seed, odds = given
    _require_complete(part, number, names, roles)
    part = restored(part[names], roles.inputs)
    if part[roles.y].hasnans:
        part = part.dropna(subset=[roles.y])
    labels = [] if roles.stratum is None else part[roles.stratum].to_numpy()
    return Census(
        (len(part),),
        *condensed(pd.Series(roles.weights(part), part[roles.y].to_numpy()), False),
        {name: kind.categories for name, kind in part.dtypes.items() if kind == "category"},
        pd.Series(labels).value_counts(dropna=False).to_frame("rows").assign(partitions=1),
        Pool.draw(part, number, seed, odds),
        odds,
    )


def _require_complete(
    part: pd.DataFrame, number: int, names: list[Hashable], roles: FrameRoles
) -> None:
    differences = {
        "lacks": [name for name in names if name not in part],
        "also has": part.columns.difference(names).tolist(),
    }
    if faults := [f"{verb} {listed(each)}" for verb, each in differences.items() if each]:
        raise BadInput(
            f"The partitions' columns differ: partition {number} {' and '.join(faults)}."
        )
    # A panel's latest rows may have no target yet.
    for role in ("groups", "period", "asset", *(["y"] if roles.period is None else [])):
        if (name := getattr(roles, role)) is not None and part[name].hasnans:
            raise BadInput(
                f"{role} is missing in {part[name].isna().sum()} of the {len(part)} rows of "
                f"partition {number}. Drop those rows or fill them."
            )


def _join(parts: Sequence[Census]) -> Census:
    filled = [part for part in parts if part.n_rows] or parts[:1]
    categories: dict[Hashable, pd.Index] = {}
    for part in filled:
        for name, own in part.categories.items():
            known = categories.get(name, own)
            sort = False if part.pool.rows[name].cat.ordered else None
            categories[name] = own if own.equals(known) else known.union(own, sort)
    targets = pd.concat([part.targets for part in filled])
    strata = pd.concat([part.strata for part in filled])
    return Census(
        tuple(size for part in parts for size in part.sizes),
        *condensed(targets, any(part.is_condensed for part in filled)),
        categories,
        strata.groupby(level=0, dropna=False, sort=False).sum(),
        Pool.join([part.pool for part in filled], categories),
        parts[0].odds,
    )


def condensed(targets: pd.Series, was_condensed: bool) -> tuple[pd.Series, bool]:
    """Return weights by distinct value, or else at two values, and whether it is that.

    One is the least value, d below the mean, by which a score can tell if y is in its domain. The
    other lies V / d above the mean. With shares in the ratio V to d², they keep the variance V.
    """
    is_numeric, total = targets.index.dtype.kind in "iuf", targets.sum()
    if not (is_numeric and (was_condensed or targets.index.nunique() > MOST_TARGET_VALUES)):
        return targets.groupby(level=0).sum(), False
    values, shares = targets.index.to_numpy(float), targets.to_numpy() / (total or 1)
    least = values.min()
    below = shares @ (values - least)
    if not below:
        return pd.Series(total, [least]), True
    above = shares @ (values - least - below) ** 2 / below
    weights = total * np.array([above, below]) / (above + below)
    return pd.Series(weights, [least, least + below + above]), True
