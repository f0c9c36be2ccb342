"""Trust, then verify: a fast engine must first give the model's own predictions on some rows."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

from shufflewise._common import Array
from shufflewise._engines.base import Engine
from shufflewise._engines.matrices import pieces
from shufflewise._errors import BadInput
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._table import Table

N_ROWS = 64


class Probe:
    """The model's own predictions for a few rows, as they are and with half the columns moved."""

    def __init__(
        self, predictor: Predictor, table: Table, unusual: Any, responses: Collection[str]
    ) -> None:
        stream = np.random.default_rng(0)
        some = stream.choice(table.n_rows, min(N_ROWS, table.n_rows), replace=False)
        self._rows = rows = np.union1d(some, unusual).astype(np.intp)
        self._columns = tuple(range(0, len(table.names), 2))
        self._donors = stream.permutation(rows)
        twice = (self._columns, np.append(rows, self._donors), np.tile(rows, 2))
        self._expected = {
            response: np.split(predictor.respond(response, table.shuffled(*twice)), 2)
            for response in responses
        }

    def agrees_with(self, engine: Engine) -> bool:
        shuffled = engine.shuffled((self._columns,), self._donors[None], self._rows)
        return all(
            _close(engine.baseline[response][self._rows], unmoved)
            and _close(shuffled[response][0, 0], moved)
            for response, (unmoved, moved) in self._expected.items()
        )


def require_row_wise(predictor: Predictor, table: Table, responses: Collection[str]) -> None:
    """Refuse a model that ranks or centres within its input, for work that cuts the table up."""
    if is_library_made(predictor.estimator):
        return
    rows = np.arange(min(table.n_rows, 4 * N_ROWS))
    few = rows[: 1 + len(rows) // 8]
    for response in set(responses) - {"table"}:
        among, again, alone = (
            predictor.respond(response, table.shuffled((), some, some))[few].astype(np.float64)
            for some in (rows, rows, few)
        )
        # A model may be random, and a network rounds differently in batches of another size.
        noise = 10 * abs(again - among).mean() + 1e-2 * among.std() + 1e-6 * abs(among).mean()
        if abs(alone - among).mean() > noise:
            raise BadInput(
                "The model's prediction for a row depends on the other rows that it is given, so "
                "the partitions would change it. Name those rows with period or within, or "
                "collect X into memory."
            )


def unusual_rows(matrix: Any) -> Array:
    """Return some rows with NaN and some with infinity, which the model may well refuse."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        kinds = [entries.row[test(entries.data)] for test in (np.isnan, np.isinf)]
    else:
        has_nan, has_infinity = np.zeros((2, matrix.shape[0]), bool)
        for rows in pieces(matrix):
            if not np.isfinite(values := matrix[rows]).all():
                has_nan[rows], has_infinity[rows] = (
                    test(values).any(axis=1) for test in (np.isnan, np.isinf)
                )
        kinds = [np.flatnonzero(has_nan), np.flatnonzero(has_infinity)]
    return np.concatenate([rows[:: 1 + 4 * len(rows) // N_ROWS] for rows in kinds])


def spread_of(predictions: Array) -> Array:
    """Return how far each prediction is from the others, on a scale that outliers do not set."""
    distinct = np.unique(predictions[:: 1 + len(predictions) // 1000]).astype(np.float64)
    middle = np.median(distinct)
    return np.asarray(np.maximum(abs(predictions - middle), np.median(abs(distinct - middle))))


def _close(ours: Array, theirs: Array) -> bool:
    """Allow rounding that is small beside the differences between rows, which scores rest on."""
    if ours.shape != theirs.shape or theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    if not np.isfinite(theirs).all():
        return False
    precision = np.finfo(theirs.dtype).eps
    # A probability near 1 has only its last bits to differ by.
    last_bits = 4 * precision * np.minimum(abs(theirs), 1) + 4e-15 * abs(theirs)
    allowed = max(2000 * precision, 1e-9) * spread_of(theirs) + last_bits
    return bool((abs(ours - theirs) <= allowed).all())
