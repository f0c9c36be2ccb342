"""Sums of trees that also test derived columns, each looked up by a few of the model's own."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from shufflewise._data.table import as_table
from shufflewise._engines.base import joint_codes
from shufflewise._engines.matrices import MOST_COPIED, Piecemeal
from shufflewise._engines.trees.lookup_kernel import look_up, table_of
from shufflewise._engines.trees.shared import TreeSums, changed_columns
from shufflewise._models.forms import LookupTrees, Matrix, starts
from shufflewise._utils.arrays import Array, Columns, cut

STAYS = -1
"""What stands for the place, among the moved columns, of one that is not moved."""
VALUES_AT_ONCE = 2**20
"""So many derived values repay the calls that make them, and stay in the processor's last cache."""
FEWEST_ROWS = 512
"""The kernels are slow on fewer rows, so many repeats are cut up rather than the rows."""
SECONDS_PER_LOOKUP = 4e-9
"""About what it takes to derive a value and to hand it to a kernel."""


class Lookups:
    """A form's lookups, which give the derived columns. Their input is by column, then row."""

    def __init__(self, form: LookupTrees) -> None:
        self.n_own = form.n_columns
        self.tables = [table_of(lookup) for lookup in form.lookups]
        self._start = self.n_own + starts([len(table.values) for table in self.tables])
        self.width = int(self._start[-1])
        self.reads = np.zeros((len(self.tables), self.n_own), bool)
        """By lookup and own column."""
        for reads, table in zip(self.reads, self.tables, strict=True):
            reads[table.terms["column"]] = True

    def reading(self, columns: Columns) -> list[int]:
        """Return the lookups that involve any of these own columns."""
        numbers: list[int] = np.flatnonzero(self.reads[:, list(columns)].any(axis=1)).tolist()
        return numbers

    def columns_of(self, numbers: list[int]) -> Columns:
        """Return the derived columns that some lookups give."""
        return tuple(j for i in numbers for j in range(self._start[i], self._start[i + 1]))

    def fill(
        self, out: Array, numbers: list[int], own: Array, columns: Columns, moved: Array
    ) -> None:
        """Fill `out`, by column, repeat and row, from some lookups, with `moved` in `columns`."""
        place = np.full(self.n_own, STAYS)
        place[list(columns)] = np.arange(len(columns))
        first = 0
        for table in (self.tables[i] for i in numbers):
            look_up(*table, own, moved, place, out[first : first + len(table.values)])
            first += len(table.values)

    def widened(self, matrix: Array) -> Matrix:
        """Return the trees' matrix, or a stand-in for it if it would be too large."""
        if len(matrix) * self.width <= MOST_COPIED:
            return self._with_derived(matrix)
        head = self._with_derived(matrix[:2])
        return Piecemeal(as_table(matrix), lambda rows: self._with_derived(rows.native), head)

    def _with_derived(self, matrix: Array) -> Array:
        own = np.ascontiguousarray(matrix.T)
        out = np.empty((self.width, 1, len(matrix)), np.float32)
        out[: self.n_own, 0] = own
        self.fill(out[self.n_own :], list(range(len(self.tables))), own, (), np.empty((0, 0, 0)))
        return out[:, 0].T


class _Batch(NamedTuple):
    """Features that share no lookup, so that the trees' kernel can take them in one pass."""

    places: list[int]
    """Where each is among the features that were asked for."""
    features: tuple[Columns, ...]
    """Each one's own columns, then the derived ones that involve them."""
    own: Columns
    """The own columns of them all."""
    lookups: list[int]
    derived: Columns
    """The columns that those lookups give."""


class LookupSums:
    """Works out again the derived columns that involve a moved one, and asks the trees' sums."""

    def __init__(self, lookups: Lookups, matrix: Array, sums: TreeSums) -> None:
        self._lookups = lookups
        self._own = np.ascontiguousarray(matrix.T)
        """By column and row."""
        self._sums = sums
        self._batches: dict[tuple[Columns, ...], list[_Batch]] = {}
        self.baseline = sums.baseline
        self.non_finite_rows = sums.non_finite_rows
        seconds = SECONDS_PER_LOOKUP * lookups.reads.sum(axis=0).mean()
        self.traits = replace(
            sums.traits,
            seconds_per_value=sums.traits.seconds_per_value + seconds,
            takes_own_donors=False,
        )

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        if features not in self._batches:
            self._batches[features] = self._in_batches(tuple(map(self._known, features)))
        shape = (self.baseline.shape[1], len(features), len(donors), len(rows))
        sums = np.moveaxis(np.empty(shape, self.baseline.dtype), 0, -1)  # As the kernels lay them.
        own = self._own.take(rows, axis=1)
        donor_of = np.broadcast_to(donors, (len(donors), len(rows)))
        for batch in self._batches[features]:
            if not batch.lookups:
                sums[batch.places] = self._sums.shuffled(batch.features, donors, rows)
                continue
            for repeats, piece in _pieces(batch, len(donors), len(rows)):
                moved = np.stack([self._own[j].take(donor_of[repeats, piece]) for j in batch.own])
                found = self._with_moved(batch, moved, own[:, piece], rows[piece])
                sums[batch.places, repeats, piece] = found
        return sums

    def given(self, matrix: Array, rows: Array) -> Array:
        """Return the sums by row and output for a matrix that is `rows` with some changes."""
        every_column = np.arange(self._lookups.n_own)
        changed = changed_columns(self._own.T, rows, matrix, every_column, absent=0.0)
        sums = np.array(self.baseline[rows])
        if len(changed):
            batch = self._batch((tuple(changed.tolist()),), [0])
            for _, piece in _pieces(batch, 1, len(rows)):
                own = matrix[piece].T
                sums[piece] = self._with_moved(batch, own[changed, None], own, rows[piece])[0, 0]
        return sums

    def donor_kinds(self, feature: Columns) -> Array:
        """Tell donors apart by the trees' own splits, and by each term of a key."""
        feature = self._known(feature)
        parts = [self._sums.donor_kinds(feature)]
        tables = [self._lookups.tables[i] for i in self._lookups.reading(feature)]
        for j in feature if tables else ():
            terms = np.concatenate([table.terms[table.terms["column"] == j] for table in tables])
            edges = np.unique([terms["low"], terms["high"]])
            values = self._own[j]
            if terms["is_level"].any():
                parts.append(values)
            elif len(terms):
                parts.append(np.where(np.isnan(values), -1, np.searchsorted(edges, values)))
        return joint_codes(parts, self._own.shape[1])

    def _known(self, feature: Columns) -> Columns:
        """Leave out the table's further columns, whose places the derived ones have."""
        return tuple(j for j in feature if j < self._lookups.n_own)

    def _in_batches(self, features: tuple[Columns, ...]) -> list[_Batch]:
        """Put each feature into the first batch with which it shares no lookup.

        Those with no lookups have one to themselves, since they come straight from the donors.
        """
        direct: list[int] = []
        places: list[list[int]] = []
        taken: list[set[int]] = []
        for place, feature in enumerate(features):
            numbers = self._lookups.reading(feature)
            if not numbers:
                direct.append(place)
                continue
            if not any(each.isdisjoint(numbers) for each in taken):
                places.append([])
                taken.append(set())
            first = next(i for i, each in enumerate(taken) if each.isdisjoint(numbers))
            places[first].append(place)
            taken[first].update(numbers)
        return [self._batch(features, some) for some in [direct, *places] if some]

    def _batch(self, features: tuple[Columns, ...], places: list[int]) -> _Batch:
        reading, columns_of = self._lookups.reading, self._lookups.columns_of
        own = tuple(j for place in places for j in features[place])
        widened = tuple(features[i] + columns_of(reading(features[i])) for i in places)
        return _Batch(places, widened, own, reading(own), columns_of(reading(own)))

    def _with_moved(self, batch: _Batch, moved: Array, own: Array, rows: Array) -> Array:
        """Return the sums by feature, repeat, row and output.

        `moved` has the batch's own columns by column, repeat and row, and `own` has all the
        columns as the rows have them.
        """
        own, moved = np.ascontiguousarray(own), np.ascontiguousarray(moved)
        columns = batch.own + batch.derived
        values = np.empty((len(columns), *moved.shape[1:]), np.float32)
        values[: len(moved)] = moved
        self._lookups.fill(values[len(moved) :], batch.lookups, own, batch.own, moved)
        return self._sums.replaced_apart(batch.features, columns, np.moveaxis(values, 0, -1), rows)


def _pieces(batch: _Batch, n_repeats: int, n_rows: int) -> list[tuple[slice, slice]]:
    """Cut the repeats and the rows so that a batch's new values are few enough to hold."""
    width = len(batch.own) + len(batch.derived)
    rows_each = FEWEST_ROWS * max(1, VALUES_AT_ONCE // (width * n_repeats * FEWEST_ROWS))
    repeats_each = max(1, VALUES_AT_ONCE // (width * rows_each))
    return list(product(cut(n_repeats, repeats_each), cut(n_rows, rows_each)))
