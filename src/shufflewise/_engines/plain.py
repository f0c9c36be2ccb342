"""The plain engine: shuffle the table and ask the model. It is the oracle for the others."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from shufflewise._data.shuffled_table import ShuffledTable
from shufflewise._data.table import Table
from shufflewise._engines.base import Predictions, Traits, joint_codes
from shufflewise._engines.checking import spread_of
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import stop_if_abandoned

BATCH_ROWS, BATCH_CELLS = 2**15, 2**19


class PlainEngine:
    name = "plain"

    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        responses: Collection[str],
        reason: str = "",
        n_scored: int | None = None,
    ) -> None:
        self._predictor, self._table, self.reason = predictor, table, reason
        self._rows = rows = np.arange(n_scored or table.n_rows)
        self.baseline = {response: self._ask(response, (), rows, rows) for response in responses}
        self._noise = {response: _noise(each) for response, each in self.baseline.items()}
        is_row_wise = (
            "table" not in responses and is_library_made(predictor.estimator) and self._can_stack()
        )
        self.traits = Traits(seconds_per_value=2e-6, calls_model=True, is_row_wise=is_row_wise)

    def _ask(self, response: str, columns: Columns, donors: Array, rows: Array) -> Any:
        stop_if_abandoned()
        if response == "table":
            return ShuffledTable(self._predictor.model_for, self._table, columns, donors, rows)
        return self._predictor.respond(response, self._table.shuffled(columns, donors, rows), rows)

    def _can_stack(self) -> bool:
        """Check that some rows are predicted alike when they come twice, and without the rest."""
        rows = np.tile(self._rows[:: 1 + len(self._rows) // 32], 2)
        return all(
            _is_same(self._ask(response, (), rows, rows), *self._unmoved(response, rows))
            for response in self.baseline
        )

    def _unmoved(self, response: str, rows: Array) -> tuple[Array, Array | None]:
        noise = self._noise[response]
        return self.baseline[response][rows], None if noise is None else noise[rows]

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        donors = np.broadcast_to(donors, (len(donors), len(rows)))
        return {
            response: np.array([self._repeats(response, group, donors, rows) for group in groups])
            for response in self.baseline
        }

    def _repeats(self, response: str, columns: Columns, donors: Array, rows: Array) -> Any:
        if self.traits.is_row_wise:
            # Batches of one size stack the repeats of a small table, and keep a large one in cache.
            drawn, own = donors.ravel(), np.tile(rows, len(donors))
            size = int(np.clip(BATCH_CELLS // self._table.width, 256, BATCH_ROWS))
            batches = [self._ask(response, columns, drawn[b], own[b]) for b in cut(len(own), size)]
            predictions = np.split(np.concatenate(batches), len(donors))
        else:
            predictions = [self._ask(response, columns, drawn, rows) for drawn in donors]
        return self.settled(response, predictions, rows)

    def settled(self, response: str, predictions: Sequence[Any], rows: Array) -> Sequence[Any]:
        """A column that the model ignores must change nothing, not even the last bit."""
        if response == "table":
            return predictions
        baseline, noise = self._unmoved(response, rows)
        return [baseline if _is_same(each, baseline, noise) else each for each in predictions]

    def donor_kinds(self, group: Columns) -> Array:
        if not self.traits.is_row_wise:
            raise Unsupported("the model has code of your own, which may look across rows")
        return joint_codes([self._table.column(j) for j in group], self._table.n_rows)


def _noise(baseline: Any) -> Array | None:
    """Return how far batching alone can move each prediction: its last bits, if they are slight."""
    if (
        not isinstance(baseline, np.ndarray)
        or baseline.dtype.kind != "f"
        or not np.isfinite(baseline).all()
    ):
        return None
    precision, spread = np.finfo(baseline.dtype).eps, spread_of(baseline)
    return np.asarray(
        np.minimum(16 * precision * (abs(baseline) + spread), max(32 * precision, 1e-9) * spread)
    )


def _is_same(a: Array, b: Array, noise: Array | None) -> bool:
    if noise is None or a.shape != b.shape:
        return np.array_equal(a, b)
    return all((abs(a[rows] - b[rows]) <= noise[rows]).all() for rows in (slice(64), slice(None)))
