"""What the fast engines share: sums under a shuffle, which the model's head makes predictions."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Addends, Additive, Predictions, Traits
from shufflewise._models import heads, reading
from shufflewise._models.columns import Route
from shufflewise._models.forms import Form, Matrix
from shufflewise._models.offsets import Offsets
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported

F = TypeVar("F", bound=Form)


class Sums(Protocol):
    """A form's sums for every row of the table. Its columns are those that the model reads."""

    baseline: Array
    """By row and output."""
    traits: Traits
    non_finite_rows: Array
    """Some rows in which it meets NaN or infinity, which the model itself may refuse."""

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        """Return the sums by feature, repeat, row and output, for what `Engine.shuffled` takes."""

    def donor_kinds(self, feature: Columns) -> Array:
        """Return a code for each row, shared by rows that the form cannot tell apart as donors."""


class Builder(ABC, Generic[F]):
    """Makes the sums of one kind of form. It is cheap until `candidates` is called."""

    name: ClassVar[str]
    """The engine's name, as `engine=` takes it and the result gives it."""

    def __init__(self, form: F, route: Route) -> None:
        self.form = form
        self.route = route
        self.owners = route.owners

    @abstractmethod
    def candidates(self) -> Iterable[Sums]:
        """Return ways to work out the sums, fastest first. The first to pass the check is used."""

    def is_repaid_by(self, n_calls: int) -> bool:
        """Return whether a job of so many shuffles gains more than it costs to get started."""
        return True

    def encode(self, rows: Table) -> Matrix:
        """Return the numbers that the form reads for some rows of the caller's table."""
        with reading():
            try:
                matrix = self.form.encode(self.route.carry(rows))
            except (TypeError, ValueError) as error:
                raise Unsupported(f"X cannot be turned into its input ({error})") from error
        if matrix.shape[1] != len(self.owners):
            raise Unsupported("its preprocessing gives other columns than expected")
        return matrix


class FastEngine:
    """An `Engine` over a form's sums. In a shuffle, each row keeps its own offset."""

    reason = ""

    def __init__(
        self,
        builder: Builder[Any],
        sums: Sums,
        responses: Collection[str],
        offsets: Offsets | None = None,
        n_scored: int | None = None,
    ) -> None:
        form: Form = builder.form
        self.name = builder.name
        is_unlinked = form.head.get("predict") is heads.flattened
        self.traits = replace(sums.traits, is_additive=sums.traits.is_additive and is_unlinked)
        self._sums = sums
        self._head = {response: form.head[response] for response in responses}
        self._as_read = cache(partial(_as_read, builder.owners))
        self._offsets = offsets.values - form.replaced_by_offset if offsets else None
        self.baseline = self._respond(sums.baseline[:n_scored], slice(n_scored))

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        return self._respond(self._sums.shuffled(self._as_read(features), donors, rows), rows)

    def donor_kinds(self, feature: Columns) -> Array:
        return self._sums.donor_kinds(self._as_read((feature,))[0])

    def addends(self, features: tuple[Columns, ...]) -> Addends:
        assert isinstance(self._sums, Additive)
        return self._sums.addends(self._as_read(features))

    def _respond(self, sums: Array, rows: Array | slice) -> Predictions:
        if self._offsets is not None:
            sums = (sums + self._offsets[rows]).astype(sums.dtype, copy=False)
        with np.errstate(all="ignore"):  # Links overflow to their limits; metrics refuse a NaN.
            return {response: respond(sums) for response, respond in self._head.items()}


def _as_read(owners: Array, features: tuple[Columns, ...]) -> tuple[Columns, ...]:
    """Return each feature as the columns that the model reads, given the table's behind each."""
    feature_of = {column: number for number, feature in enumerate(features) for column in feature}
    read: list[list[int]] = [[] for _ in features]
    for column in np.flatnonzero(np.isin(owners, list(feature_of))).tolist():
        read[feature_of[owners[column]]].append(column)
    return tuple(map(tuple, read))


def flatten(features: tuple[Columns, ...]) -> tuple[Array, Array]:
    """Return the columns of all the features in turn, and the feature of each."""
    columns = np.array([j for feature in features for j in feature], np.intp)
    return columns, np.repeat(np.arange(len(features)), [len(feature) for feature in features])


def on_grid(terms: Array, bound: float) -> Array:
    """Round terms, in place, onto a grid on which they add exactly and in any order.

    That holds while their sizes total at most `bound`. So two rows that the model ties stay tied,
    however their sums were reached. With 2**e just above `bound`, each term plus 3 * 2**e lies
    between 2**(e + 1) and 2**(e + 2), where floats are evenly spaced.
    """
    shift = np.ldexp(3.0, np.frexp(bound)[1])
    terms += shift
    terms -= shift
    return terms
