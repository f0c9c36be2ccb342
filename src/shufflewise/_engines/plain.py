"""The plain engine: shuffle the table and ask the model. It is the oracle for the others."""

from collections.abc import Collection

import numpy as np

from shufflewise._common import Array, Columns
from shufflewise._engines.base import Predictions
from shufflewise._models.predictor import Predictor, Response
from shufflewise._table import Table


class PlainEngine:
    name = "plain"

    def __init__(self, predictor: Predictor, table: Table, responses: Collection[Response]) -> None:
        self._predictor, self._table = predictor, table
        self.baseline = {
            response: predictor.respond(response, table.copy()) for response in responses
        }

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        assert len(rows) == self._table.n_rows, "A model may look across rows, so it sees them all."

        def predict(response: Response, columns: Columns, drawn: Array) -> Array:
            return self._predictor.respond(response, self._table.shuffled(columns, drawn))

        return {
            response: np.array([[predict(response, group, d) for d in donors] for group in groups])
            for response in self.baseline
        }
