"""Partitions give the whole table's answer only if the model predicts each row by itself."""

from collections.abc import Collection

import numpy as np

from shufflewise._data.table import Table
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.errors import BadInput

ROWS_COMPARED = 256
"""A model of the user's own that ranks or centres its input shows it among so many rows."""


def require_row_wise(predictor: Predictor, table: Table, responses: Collection[str]) -> None:
    """Refuse a model that ranks or centres within its input.

    An eighth of some rows are predicted `among` the rest, then so `again`, and then `alone`. A
    model may be random, and a network rounds differently in batches of another size. So it allows

        mean|alone - among| <= 10 mean|again - among| + std(among) / 100 + mean|among| / 1e6
    """
    if is_library_made(predictor.estimator):
        return
    rows = np.arange(min(table.n_rows, ROWS_COMPARED))
    few = rows[: 1 + len(rows) // 8]
    for response in set(responses) - {"table"}:
        among, again, alone = (
            predictor.respond(response, table.shuffled((), some, some))[few].astype(np.float64)
            for some in (rows, rows, few)
        )
        noise = 10 * abs(again - among).mean() + 1e-2 * among.std() + 1e-6 * abs(among).mean()
        if abs(alone - among).mean() > noise:
            raise BadInput(
                "The model's prediction for a row depends on the other rows that it is given, so "
                "the partitions would change it. Name those rows with period or within, or "
                "collect X into memory."
            )
