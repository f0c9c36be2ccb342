"""The protocol that every engine keeps, and what the fast ones share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._models import heads
from shufflewise._models.forms import Head
from shufflewise._utils.arrays import Array, Columns

Predictions: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Traits:
    """What an engine costs, and how its work may be cut up and spread."""

    seconds_per_value: float
    calls_model: bool = False
    """Then it runs on joblib's workers, and takes one feature and all the rows at a time."""
    is_row_wise: bool = True
    """Whether it is known to predict each row by itself, with no code of the user's."""
    is_additive: bool = False
    """Whether a prediction is a sum of one term for each column."""
    most_terms: int | None = None
    """A limit on rows times outputs times features, if it holds a term for each."""
    most_donated: int | None = None
    """A limit on moved columns times repeats, if it holds each for every row of a tile."""


class Engine(Protocol):
    name: str
    reason: str
    """Why it is not a fast one, if it is not."""
    baseline: Predictions
    """For the scored rows as they are. Any further rows of the table are only donors."""
    traits: Traits

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        """Predict by group, repeat and row.

        In repeat r, row `rows[i]` takes the group's columns from row `donors[r, i]`. If
        `donors` has one column, all the rows take them from that donor.
        """

    def donor_kinds(self, group: Columns) -> Array:
        """Return a code for each row, shared by rows that the model cannot tell apart as donors."""


class Sums(Protocol):
    """The same as an engine, for the sums that a model's head turns into predictions."""

    baseline: Array
    traits: Traits

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Array: ...

    def donor_kinds(self, group: Columns) -> Array: ...


class FastEngine:
    """`owners` gives the table's column behind each column of the sums, as a pipeline maps them.

    `offsets`, by row and output, are added to the sums. They stay with their rows in a shuffle.
    """

    reason = ""

    def __init__(
        self,
        name: str,
        sums: Sums,
        head: Head,
        responses: Collection[str],
        owners: Array,
        offsets: Array | None = None,
        n_scored: int | None = None,
    ) -> None:
        self.name, self._sums = name, sums
        is_additive = sums.traits.is_additive and head.get("predict") is heads.flattened
        self.traits = replace(sums.traits, is_additive=is_additive)
        self._head = {response: head[response] for response in responses}
        self._inner = cache(partial(_inner_groups, owners))
        self._offsets = offsets
        self.baseline = self._respond(sums.baseline[:n_scored], slice(None))

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        return self._respond(self._sums.shuffled(self._inner(groups), donors, rows), rows)

    def donor_kinds(self, group: Columns) -> Array:
        return self._sums.donor_kinds(self._inner((group,))[0])

    def addends(self, groups: tuple[Columns, ...]) -> tuple[Array, Array]:
        """If additive, return values by row and group, and factors that make them its terms."""
        return self._sums.addends(self._inner(groups))  # type: ignore[attr-defined, no-any-return]

    def _respond(self, sums: Array, rows: Array | slice) -> Predictions:
        if self._offsets is not None:
            sums = (sums + self._offsets[rows]).astype(sums.dtype, copy=False)
        with np.errstate(all="ignore"):  # Links overflow to their limits; metrics refuse a NaN.
            return {response: respond(sums) for response, respond in self._head.items()}


def _inner_groups(owners: Array, groups: tuple[Columns, ...]) -> tuple[Columns, ...]:
    group_of = {column: number for number, group in enumerate(groups) for column in group}
    inner: list[list[int]] = [[] for _ in groups]
    for column in np.flatnonzero(np.isin(owners, list(group_of))).tolist():
        inner[group_of[owners[column]]].append(column)
    return tuple(map(tuple, inner))


def grid_offset(bound: Any) -> Array:
    """Return a number that, added and taken away again, rounds a term onto a common grid.

    Terms on the grid whose sizes total at most `bound` add exactly, in any order. So two rows
    that the model ties stay tied, however their sums were reached.
    """
    return np.asarray(np.ldexp(3.0, np.frexp(bound)[1]))


def joint_codes(columns: Iterable[Array], n_rows: int) -> Array:
    """Number the distinct rows of some columns, in rising order if there is one column."""
    codes = np.zeros(n_rows, np.intp)
    for values in columns:
        own, distinct = pd.factorize(values, sort=values.dtype.kind != "O", use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0] if codes.any() else own
    return codes


def flatten(groups: tuple[Columns, ...]) -> tuple[Array, Array]:
    """Return the columns of all the groups in turn, and the group of each."""
    columns = np.array([j for group in groups for j in group], np.intp)
    return columns, np.repeat(np.arange(len(groups)), [len(group) for group in groups])
