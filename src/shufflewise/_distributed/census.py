"""A first pass over the partitions: what the whole table holds, and a pool of donors from it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from shufflewise._common import Array, listed
from shufflewise._sample import checked_weights

T = TypeVar("T")
FAN_IN = 4
MOST_TARGET_VALUES = 1000


@dataclass(frozen=True)
class Columns:
    """The columns that are not features, by their part."""

    y: Hashable
    sample_weight: Hashable | None
    within: Hashable | None
    groups: Hashable | None
    period: Hashable | None
    asset: Hashable | None

    @property
    def stratum(self) -> Hashable | None:
        """The rows that share this label must be in one partition."""
        return self.within if self.period is None else self.period

    def weights(self, part: pd.DataFrame) -> Array:
        if self.sample_weight is None:
            return np.ones(len(part))
        return checked_weights(part[self.sample_weight].to_numpy(), may_be_zero=True)


@dataclass(frozen=True)
class Census:
    sizes: tuple[int, ...]
    """The rows with a target in each partition."""
    n_untargeted: int
    targets: pd.Series
    """Weights by value. For a target of many values, two that have its mean and variance."""
    is_condensed: bool
    categories: dict[Hashable, pd.Index]
    strata: pd.DataFrame
    """For each stratum, its `rows` with a target and the `partitions` that it lies in."""
    pool: pd.DataFrame
    tickets: Array
    """Each pool row's random number. Those below a common share are in the pool, in their order."""

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def donors(self, number: int, n_repeats: int, stream: np.random.RandomState) -> Array:
        """Return a partition's donors by repeat and row, as rows of the pool.

        The partitions take the pool's rows in turn, so that each of them serves as often.
        """
        starts = sum(self.sizes[:number]) + (len(self.pool) * np.arange(n_repeats)) // n_repeats
        return np.array([start + stream.permutation(self.sizes[number]) for start in starts]) % len(
            self.pool
        )


def take_census(
    part: pd.DataFrame,
    number: int,
    names: list[Hashable],
    columns: Columns,
    seed: int,
    share: float,
) -> Census:
    if set(part.columns) != set(names):
        lacking, extra = [n for n in names if n not in part], [n for n in part if n not in names]
        faults = [
            f"{verb} {listed(each)}"
            for verb, each in (("lacks", lacking), ("also has", extra))
            if each
        ]
        raise ValueError(
            f"The partitions' columns differ: partition {number} {' and '.join(faults)}."
        )
    has_target = part[columns.y].notna()
    if columns.period is None and not has_target.all():
        raise ValueError(
            f"y is missing in {(~has_target).sum()} rows of partition {number}. Drop those rows."
        )
    for role in ("groups", "period", "asset"):
        if (name := getattr(columns, role)) is not None and part[name].hasnans:
            raise ValueError(
                f"{role} is missing in partition {number}. Drop those rows or fill them."
            )
    part = part if has_target.all() else part[has_target]
    labels = [] if columns.stratum is None else part[columns.stratum].to_numpy()
    tickets = draw_tickets(seed, number, len(part))
    drawn = np.flatnonzero(tickets < share)
    targets = pd.Series(columns.weights(part), part[columns.y].to_numpy())
    return Census(
        (len(part),),
        int((~has_target).sum()),
        *_condensed(targets, False),
        {
            name: kind.categories
            for name, kind in part.dtypes.items()
            if isinstance(kind, pd.CategoricalDtype)
        },
        pd.Series(labels).value_counts(dropna=False).to_frame("rows").assign(partitions=1),
        part.take(drawn)[names].reset_index(drop=True),
        tickets[drawn],
    )


def draw_tickets(seed: int, number: int, n_rows: int) -> Array:
    return np.random.default_rng([seed, number]).random(n_rows)


def join_censuses(parts: Sequence[Census]) -> Census:
    n_untargeted = sum(part.n_untargeted for part in parts)
    sizes = tuple(size for part in parts for size in part.sizes)
    parts = [part for part in parts if part.n_rows] or parts[:1]
    categories: dict[Hashable, pd.Index] = {}
    for part in parts:
        for name, own in part.categories.items():
            categories[name] = (
                own if own.equals(known := categories.get(name, own)) else known.union(own)
            )
    tickets = np.concatenate([part.tickets for part in parts])
    drawn = np.argsort(tickets)
    pools = [with_categories(part.pool, categories) for part in parts]
    return Census(
        sizes,
        n_untargeted,
        *_condensed(
            pd.concat([part.targets for part in parts]), any(part.is_condensed for part in parts)
        ),
        categories,
        pd.concat([part.strata for part in parts]).groupby(level=0, dropna=False, sort=False).sum(),
        pd.concat(pools).take(drawn).reset_index(drop=True),
        tickets[drawn],
    )


def _condensed(targets: pd.Series, must: bool) -> tuple[pd.Series, bool]:
    total = targets.sum()
    if (
        not (must or targets.index.nunique() > MOST_TARGET_VALUES)
        or targets.index.dtype.kind not in "iuf"
    ):
        return targets.groupby(level=0).sum(), False
    values, shares = targets.index.to_numpy(float), targets.to_numpy() / (total or 1)
    mean = shares @ values
    deviation = np.sqrt(shares @ (values - mean) ** 2)
    return pd.Series(total / 2, [mean - deviation, mean + deviation]), True


def with_categories(part: pd.DataFrame, categories: dict[Hashable, pd.Index]) -> pd.DataFrame:
    """Give every partition the same categories, so that its rows can take any other's values."""
    part = part.copy(deep=False)
    for name, known in categories.items():
        part[name] = part[name].astype("category").cat.set_categories(known)
    return part


def reduce_in_order(dask: Any, tasks: list[Any], join: Callable[..., T]) -> T:
    """Join results a few at a time, in an order that does not depend on who finishes first."""
    while True:
        tasks = [dask.delayed(join)(tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
        if len(tasks) == 1:
            result: T = tasks[0].compute()
            return result
