"""What the fast engines share: sums under a shuffle, which the model's head makes predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Generic, Protocol, TypeVar, runtime_checkable

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Addends, Additive, Predictions, Responder, Traits
from shufflewise._models import heads, reading
from shufflewise._models.columns import Route
from shufflewise._models.forms import Form, Matrix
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

    def given(self, matrix: Matrix, rows: Array) -> Array:
        """Return the sums by row and output, for these rows with any of their columns changed."""

    def donor_kinds(self, feature: Columns) -> Array:
        """Return a code for each row, shared by rows that the form cannot tell apart as donors."""


@runtime_checkable
class Picks(Protocol):
    """What sums also offer if they find the top output sooner than they would write all out."""

    def best(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        """Return `heads.first_best` of the shuffled sums."""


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


class FormResponder:
    """A `Responder` over a form's sums. In a shuffle, each row keeps its own offset."""

    def __init__(
        self, builder: Builder[Any], sums: Sums, responses: Collection[str], offsets: Array | None
    ) -> None:
        form: Form = builder.form
        self.engines = {builder.name: ""}
        self.non_finite_rows = sums.non_finite_rows
        is_additive = sums.traits.is_additive and form.head.get("predict") is heads.flattened
        precision = float(np.finfo(sums.baseline.dtype).eps)
        width = sums.baseline.shape[1]
        self.traits = replace(
            sums.traits, is_additive=is_additive, width=width, precision=precision
        )
        self._builder = builder
        self._sums = sums
        self._as_read = ColumnsRead(builder.owners)
        takes_top = form.head.get("class") is heads.first_best and offsets is None
        self._picker = sums if takes_top and isinstance(sums, Picks) else None
        self._offsets = None
        if offsets is not None:
            self._offsets = offsets.astype(form.offset_type) - form.replaced_by_offset
        self.baseline = self._respond(sums.baseline, slice(None), responses)

    def shuffled(
        self, features: tuple[Columns, ...], donors: Array, rows: Array, responses: Collection[str]
    ) -> Predictions:
        as_read, found = self._as_read(features), {}
        if self._picker and "class" in responses:
            found["class"] = self._by_feature(self._picker.best, as_read, donors, rows)
        if others := [response for response in responses if response not in found]:
            sums = self._by_feature(self._sums.shuffled, as_read, donors, rows)
            found |= self._respond(sums, rows, others)
        return found

    def _by_feature(
        self, work: Callable[..., Array], features: tuple[Columns, ...], donors: Array, rows: Array
    ) -> Array:
        if donors.ndim == 2 or self.traits.takes_own_donors:
            return work(features, donors, rows)
        return np.concatenate(
            [work((f,), own, rows) for f, own in zip(features, donors, strict=True)]
        )

    def given(self, table: Table, rows: Array, responses: Collection[str]) -> Predictions:
        return self._respond(self._sums.given(self._builder.encode(table), rows), rows, responses)

    def donor_kinds(self, feature: Columns) -> Array:
        return self._sums.donor_kinds(self._as_read((feature,))[0])

    def addends(self, features: tuple[Columns, ...]) -> Addends:
        assert isinstance(self._sums, Additive)
        return self._sums.addends(self._as_read(features))

    def _respond(self, sums: Array, rows: Array | slice, responses: Collection[str]) -> Predictions:
        if self._offsets is not None:
            sums = (sums + self._offsets[rows]).astype(sums.dtype, copy=False)
        with np.errstate(all="ignore"):  # Links overflow to their limits; metrics refuse a NaN.
            return {response: self._builder.form.head[response](sums) for response in responses}


class FastEngine:
    """An `Engine` over a responder that has passed its check."""

    def __init__(self, responder: Responder, responses: Collection[str], n_scored: int) -> None:
        self._responder = responder
        self.engines = responder.engines
        self.traits = responder.traits
        self.baseline = {name: responder.baseline[name][:n_scored] for name in responses}

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        return self._responder.shuffled(features, donors, rows, self.baseline)

    def donor_kinds(self, feature: Columns) -> Array:
        return self._responder.donor_kinds(feature)

    def addends(self, features: tuple[Columns, ...]) -> Addends:
        assert isinstance(self._responder, Additive)
        return self._responder.addends(features)


class ColumnsRead:
    """Turns features into the columns that a model reads, given the table's column behind each."""

    def __init__(self, owners: Array) -> None:
        self._owners = owners
        self._known: dict[tuple[Columns, ...], tuple[Columns, ...]] = {}

    def __call__(self, features: tuple[Columns, ...]) -> tuple[Columns, ...]:
        if features not in self._known:
            feature_of = {j: number for number, feature in enumerate(features) for j in feature}
            read: list[list[int]] = [[] for _ in features]
            columns = np.flatnonzero(np.isin(self._owners, list(feature_of)))
            for column, owner in zip(columns.tolist(), self._owners[columns].tolist(), strict=True):
                read[feature_of[owner]].append(column)
            self._known[features] = tuple(map(tuple, read))
        return self._known[features]


def flatten(features: tuple[Columns, ...]) -> tuple[Array, Array]:
    """Return the columns of all the features in turn, and the feature of each."""
    columns = np.array([j for feature in features for j in feature], np.intp)
    return columns, np.repeat(np.arange(len(features)), [len(feature) for feature in features])


def on_grid(terms: Array, bound: float) -> Array:
    """Round terms, in place, onto a grid on which they add exactly and in any order.

    That holds while their sizes total at most `bound`. So two rows that the model ties stay tied,
    however their sums were reached.
    """
    shift = grid_shift(bound)
    terms += shift
    terms -= shift
    return terms


def grid_shift(bound: float) -> np.float64:
    """Return 3 * 2**e, with 2**e just above `bound`.

    Any term plus that lies between 2**(e + 1) and 2**(e + 2), where floats are evenly spaced.
    """
    return np.float64(np.ldexp(3.0, np.frexp(bound)[1]))


def from_donors(
    read: Callable[[Array, Array], Array], donors: Array, columns: Array, feature_of: Array
) -> Array:
    """Return some columns by repeat, row and column, each from the donors of its feature.

    `read` takes rows of any shape, and columns.
    """
    if donors.ndim == 2 or not len(columns):
        return read(donors if donors.ndim == 2 else donors[0], columns)
    firsts = np.flatnonzero(np.diff(feature_of, prepend=-1))
    runs = zip(feature_of[firsts], np.split(columns, firsts[1:]), strict=True)
    return np.concatenate([read(donors[feature], own) for feature, own in runs], axis=-1)
