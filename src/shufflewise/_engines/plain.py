"""The plain engine: shuffle the table and ask the model. It is the oracle for the others."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shufflewise._data.shuffled_table import ShuffledTable
from shufflewise._data.table import Table
from shufflewise._data.table.base import Container
from shufflewise._engines.base import Predictions, Traits, joint_codes
from shufflewise._engines.checking import spread_of
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import stop_if_abandoned

BATCH_CELLS = 2**19
FEWEST_BATCH_ROWS = 256
BATCH_ROWS = 2**15
"""A batch has about so many cells, within these limits on its rows. That stacks the repeats of a
small table into one call, and keeps a large table in the processor's cache."""
GLANCE = 32
"""So many rows are enough to show that predictions differ, in nearly every case where they do."""


PLAIN = Traits(seconds_per_value=2e-6, calls_model=True)


class PlainEngine:
    """An `Engine` for any model. The first `n_scored` rows are scored, or else all."""

    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        responses: Collection[str],
        reason: str = "",
        n_scored: int | None = None,
    ) -> None:
        self.engines = {"plain": reason}
        self._predictor = predictor
        self._table = table
        rows = np.arange(n_scored or table.n_rows)
        self.baseline = {response: self._ask(response, (), rows, rows) for response in responses}
        self._noise = {response: _noise(each) for response, each in self.baseline.items()}
        is_known = "table" not in responses and is_library_made(predictor.estimator)
        is_row_wise = is_known and self._can_stack(np.tile(rows[:: 1 + len(rows) // GLANCE], 2))
        self.traits = replace(PLAIN, is_row_wise=is_row_wise)

    def _ask(self, response: str, columns: Columns, donors: Array, rows: Array) -> Any:
        """Return one vector of predictions, or the `ShuffledTable` that stands for it."""
        stop_if_abandoned()
        if response == "table":
            return ShuffledTable(self._predictor.model_for, self._table, columns, donors, rows)
        return self._predictor.respond(response, self._table.shuffled(columns, donors, rows), rows)

    def _can_stack(self, rows: Array) -> bool:
        """Check that some rows are predicted alike when they come twice, and without the rest."""
        return all(
            _is_same(self._ask(response, (), rows, rows), *self._unmoved(response, rows))
            for response in self.baseline
        )

    def _unmoved(self, response: str, rows: Array) -> tuple[Array, Array | None]:
        """Return the baseline of some rows, and how far rounding alone can move it."""
        noise = self._noise[response]
        return self.baseline[response][rows], None if noise is None else noise[rows]

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        return {
            response: np.array([self._repeats(response, each, donors, rows) for each in features])
            for response in self.baseline
        }

    def _repeats(self, response: str, feature: Columns, donors: Array, rows: Array) -> list[Array]:
        if response == "table":
            return [self._ask(response, feature, drawn, rows) for drawn in donors]
        batches = in_batches(self._table, feature, donors, rows, self.traits.is_row_wise)
        predictions = [self._predictor.respond(response, X, own) for X, own in batches]
        return self.settled(response, np.split(np.concatenate(predictions), len(donors)), rows)

    def settled(self, response: str, predictions: list[Array], rows: Array) -> list[Array]:
        """Put the baseline in place of each vector that differs from it only by rounding.

        A column that the model ignores must change nothing, not even the last bit.
        """
        if response == "table":
            return predictions
        baseline, noise = self._unmoved(response, rows)
        return [baseline if _is_same(each, baseline, noise) else each for each in predictions]

    def donor_kinds(self, feature: Columns) -> Array:
        return kinds_by_value(self._table, feature, self.traits.is_row_wise)


class PlainResponder:
    """A `Responder` for a model inside another, which no fast engine can take."""

    non_finite_rows: Array = np.empty(0, np.intp)

    def __init__(
        self, predictor: Predictor, table: Table, responses: Collection[str], reason: str
    ) -> None:
        self._predictor = predictor
        self._table = table
        self._plain = {each: PlainEngine(predictor, table, [each]) for each in responses}
        self.engines = {"plain": reason}
        self.baseline = {each: plain.baseline[each] for each, plain in self._plain.items()}
        is_row_wise = all(plain.traits.is_row_wise for plain in self._plain.values())
        floats = [each.dtype for each in self.baseline.values() if each.dtype.kind == "f"]
        precision = max((float(np.finfo(dtype).eps) for dtype in floats), default=0.0)
        width = sum(each.size // len(each) for each in self.baseline.values())
        self.traits = replace(PLAIN, is_row_wise=is_row_wise, width=width, precision=precision)

    def shuffled(
        self, features: tuple[Columns, ...], donors: Array, rows: Array, responses: Collection[str]
    ) -> Predictions:
        return {
            each: self._plain[each].shuffled(features, donors, rows)[each] for each in responses
        }

    def given(self, table: Table, rows: Array, responses: Collection[str]) -> Predictions:
        found = {each: self._predictor.respond(each, table.copy(), rows) for each in responses}
        return {each: settled(found[each], self.baseline[each][rows]) for each in responses}

    def donor_kinds(self, feature: Columns) -> Array:
        return kinds_by_value(self._table, feature, self.traits.is_row_wise)


def in_batches(
    table: Table, feature: Columns, donors: Array, rows: Array, is_row_wise: bool
) -> Iterator[tuple[Container, Array]]:
    """Yield the shuffled tables of all the repeats end to end, each batch with its own rows.

    Code that may look across rows gets one repeat at a time.
    """
    drawn = np.broadcast_to(donors, (len(donors), len(rows))).ravel()
    own = np.tile(rows, len(donors))
    size = int(np.clip(BATCH_CELLS // table.width, FEWEST_BATCH_ROWS, BATCH_ROWS))
    for batch in cut(len(own), size if is_row_wise else len(rows)):
        stop_if_abandoned()
        yield table.shuffled(feature, drawn[batch], own[batch]), own[batch]


def kinds_by_value(table: Table, feature: Columns, is_row_wise: bool) -> Array:
    """Return the kinds of donor for a model that may tell any two values apart.

    Objects also go by their type, since an encoder takes None and NaN for different levels.
    """
    if not is_row_wise:
        raise Unsupported("the model has code of your own, which may look across rows")
    columns = [table.column(j) for j in feature]
    types = [np.vectorize(type, "O")(values) for values in columns if values.dtype.kind == "O"]
    return joint_codes(columns + types, table.n_rows)


def settled(predictions: Array, baseline: Array) -> Array:
    """Return the baseline in place of predictions that differ from it only by rounding."""
    return baseline if _is_same(predictions, baseline, _noise(baseline)) else predictions


def _noise(baseline: Array | ShuffledTable) -> Array | None:
    """Return how far batching alone can move each prediction, or None if it must not move at all.

    That is its last four bits, as long as they are slight beside the spread of the predictions:

        min(16 eps (|prediction| + spread), max(32 eps, 1e-9) spread)
    """
    if isinstance(baseline, ShuffledTable):
        return None
    if baseline.dtype.kind != "f" or not np.isfinite(baseline).all():
        return None
    precision = np.finfo(baseline.dtype).eps
    spread = spread_of(baseline)
    last_bits = 16 * precision * (abs(baseline) + spread)
    return np.asarray(np.minimum(last_bits, max(32 * precision, 1e-9) * spread))


def _is_same(one: Array, other: Array, noise: Array | None) -> bool:
    """Return whether two vectors differ by no more than `noise`. A glance usually settles it."""
    if noise is None or one.shape != other.shape:
        return np.array_equal(one, other)
    spans = (slice(GLANCE), slice(None))
    return all((abs(one[rows] - other[rows]) <= noise[rows]).all() for rows in spans)
