"""The plain engine: shuffle the table and ask the model. It is the oracle for the others."""

from collections.abc import Collection
from typing import Any

import numpy as np

from shufflewise._common import Array, Columns, Unsupported, cut
from shufflewise._engines.base import Predictions, joint_codes
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._table import Table
from shufflewise._trial import Trial

BATCH_ROWS, BATCH_CELLS = 2**15, 2**19


class PlainEngine:
    name = "plain"
    is_additive = False
    seconds_per_value = 2e-6

    def __init__(self, predictor: Predictor, table: Table, responses: Collection[str]) -> None:
        self._predictor, self._table = predictor, table
        self._rows = rows = np.arange(table.n_rows)
        self.baseline = {response: self._ask(response, (), rows, rows) for response in responses}
        self.is_row_wise = (
            "table" not in responses and is_library_made(predictor.estimator) and self._can_stack()
        )

    def _ask(self, response: str, columns: Columns, donors: Array, rows: Array) -> Any:
        if response == "table":
            return Trial(self._predictor.estimator, self._table, columns, donors, rows)
        return self._predictor.respond(response, self._table.shuffled(columns, donors, rows))

    def _can_stack(self) -> bool:
        """Check that some rows are predicted alike when they come twice, and without the rest."""
        rows = np.tile(self._rows[:: 1 + len(self._rows) // 32], 2)
        return all(
            _is_rounding(self._ask(response, (), rows, rows), baseline[rows])
            for response, baseline in self.baseline.items()
        )

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        donors = np.broadcast_to(donors, (len(donors), len(rows)))
        return {
            response: np.array([self._repeats(response, group, donors, rows) for group in groups])
            for response in self.baseline
        }

    def _repeats(self, response: str, columns: Columns, donors: Array, rows: Array) -> Any:
        if self.is_row_wise:
            # Batches of one size stack the repeats of a small table, and keep a large one in cache.
            drawn, own = donors.ravel(), np.tile(rows, len(donors))
            size = int(np.clip(BATCH_CELLS // self._table.width, 256, BATCH_ROWS))
            batches = [self._ask(response, columns, drawn[b], own[b]) for b in cut(len(own), size)]
            predictions = np.split(np.concatenate(batches), len(donors))
        else:
            predictions = [self._ask(response, columns, drawn, rows) for drawn in donors]
        if response == "table":
            return predictions
        # A column that the model ignores must change nothing, not even the last bit.
        baseline = self.baseline[response][rows]
        return [baseline if _is_rounding(each, baseline) else each for each in predictions]

    def donor_kinds(self, group: Columns) -> Array:
        if not self.is_row_wise:
            raise Unsupported("the model has code of your own, which may look across rows")
        return joint_codes([self._table.column(j) for j in group], self._table.n_rows)


def _is_rounding(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype.kind != "f":
        return np.array_equal(a, b)
    allowed = 8 * np.finfo(a.dtype).eps * abs(b).max()
    with np.errstate(invalid="ignore"):
        return bool(abs(a[:64] - b[:64]).max() <= allowed and abs(a - b).max() <= allowed)
