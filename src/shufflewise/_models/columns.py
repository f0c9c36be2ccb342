"""A table's columns, put as a fitted model was trained on them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shufflewise._data.table import Table
from shufflewise._models import expected_by, habits_of, reading
from shufflewise._models.expected import Expected, name_key
from shufflewise._models.forms import Estimator
from shufflewise._models.lineage import MIXED, Lineage
from shufflewise._models.pipelines import Unwrapped, final_model
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, Unsupported
from shufflewise._utils.wording import listed

ABSENT = -1
"""What stands for the position of a column that the table lacks."""


def was_trained_without(expected: Expected, column: Hashable) -> bool:
    return bool(expected.names) and name_key(column) not in map(name_key, expected.names)


def query_columns(estimator: Estimator, table: Table) -> list[int]:
    """Return the column in which a ranker finds its queries, if X has it."""
    name = habits_of(final_model(estimator)).query_column
    return [table.position(name, "X")] if name and name in table else []


def as_trained(
    expected: Expected, table: Table, labels: tuple[int, ...], queries: Sequence[int] = ()
) -> Table:
    """Return the table without labels that the model never saw, and in the order of its training.

    A model that goes by position would otherwise answer for swapped columns without a word.
    """
    labels = tuple(j for j in labels if j not in queries)
    if not (expected.names and table.has_names):
        return table if expected.n_inputs == len(table.names) else table.without(labels)
    table = table.without([j for j in labels if was_trained_without(expected, table.names[j])])
    places = _by_name(expected, table)
    if (places != ABSENT).all():
        order = np.arange(len(table.names))
        order[np.sort(places)] = places  # Further columns stay where they are.
        return table.select(order.tolist())
    if not expected.by_name and all(isinstance(name, str) for name in table.names):
        lacking = [expected.names[j] for j in np.flatnonzero(places == ABSENT)]
        raise BadInput(f"X lacks {listed(lacking)}, which the model was trained on.")
    return table


def _by_name(expected: Expected, table: Table) -> Array:
    """Return the table's column for each of the model's names, or ABSENT."""
    exact = {str(name): j for j, name in enumerate(table.names)}
    respelt = {} if expected.by_name else {name_key(name): j for name, j in exact.items()}
    return np.array([exact.get(name, respelt.get(name, ABSENT)) for name in expected.names])


def _places(expected: Expected, table: Table) -> Array:
    """Return the table's column that the model takes for each of those in its training.

    Where no name matches, a model either goes by position or refuses the table.
    """
    if expected.names and table.has_names:
        places = _by_name(expected, table)
        is_found = places != ABSENT
        if is_found.any() if expected.by_name else is_found.all():
            return places
    return np.arange(len(table.names))


def _all_present(places: Array) -> Array:
    if (places == ABSENT).any():
        raise Unsupported("X lacks columns that it was trained on")
    return places


@dataclass(frozen=True)
class Route:
    """The way from the caller's table to one of the models inside an estimator."""

    estimator: Estimator
    table: Table
    inner: Unwrapped
    """That model, and all the steps that the table passes on its way there."""

    @cached_property
    def owners(self) -> Array:
        """The table's column behind each that the model reads."""
        with reading():
            places = _places(expected_by(self.estimator), self.table)
            return _all_present(places[self.inner.owners(len(places))])

    @property
    def lineage(self) -> Lineage:
        """The lineage of the steps, in terms of the table's columns."""
        with reading():
            places = _places(expected_by(self.estimator), self.table)
            found = self.inner.lineage(len(places))
            is_owned = found.owners != MIXED
            owners = np.full(len(found.owners), MIXED)
            owners[is_owned] = _all_present(places[found.owners[is_owned]])
            return Lineage(owners, _all_present(places[found.mixed]), found.culprit)

    def carry(self, rows: Table) -> Table:
        """Return what the model reads of some of the table's rows, in the order of its training."""
        rows = self.inner.transform(rows)
        return rows.select(_all_present(_places(self._expected, rows)).tolist())

    @cached_property
    def _expected(self) -> Expected:
        return expected_by(self.inner.model)
