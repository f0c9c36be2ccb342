"""Trust, then verify: a fast engine must first give the model's own predictions on some rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from shufflewise._data.table import Blend, Table
from shufflewise._engines.base import Engine, Predictions
from shufflewise._engines.suspects import surprising_rows, unusual_rows
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput

# A check asks the model about this many random rows, or about one for each so many cells of the
# table if that is more. The plain engine would ask about five thousand times as many.
FEWEST_RANDOM, CELLS_PER_RANDOM, MOST_RANDOM = 384, 2**12, 2**12
MOST_SETS = 32  # Of columns in one partition, so that the sets of both fit into 64 bits.
ROWS_COMPARED = 256  # For a model of the user's own, among which it may rank or centre.


class Check:
    """Compares an engine with the model itself, on the rows where a misreading would show.

    Those are unusual rows of the caller's table, the rows that the engine finds most surprising,
    and random ones. They are tried as they are and with some columns taken from a donor.
    """

    def __init__(
        self, predictor: Predictor, table: Table, target: Array | None, responses: Collection[str]
    ) -> None:
        self._predictor, self._table, self._target = predictor, table, target
        self._responses, self._stream = sorted(responses), np.random.default_rng(0)
        size = np.clip(table.n_rows * table.width // CELLS_PER_RANDOM, FEWEST_RANDOM, MOST_RANDOM)
        self._random = self._stream.choice(table.n_rows, min(size, table.n_rows), replace=False)
        self._unusual = unusual_rows(table, self._random, size // 4)
        self._n_surprising = size // 6
        self._partitions = _crossed_partitions(len(table.names), self._stream)

    def is_passed_by(self, engine: Engine, non_finite: Array) -> bool:
        """`non_finite` are rows in which the engine meets NaN or infinity."""
        finest = max(self._responses, key=lambda each: engine.baseline[each].dtype.kind == "f")
        surprising = surprising_rows(
            engine.baseline[finest], self._target, self._predictor.classes, self._n_surprising
        )
        suspects = np.unique(np.concatenate([self._unusual, surprising, non_finite]))
        others = np.setdiff1d(self._random, suspects)
        unmoved = {response: engine.baseline[response][suspects] for response in self._responses}
        questions = [_Questions(suspects, suspects, np.zeros(len(suspects), np.uint64), unmoved)]
        column_bits = np.zeros(len(self._table.names), np.uint64)
        for number, sets in enumerate(self._partitions):
            bits = np.uint64(1) << np.arange(len(sets), dtype=np.uint64) + number * MOST_SETS
            for columns, bit in zip(sets, bits, strict=True):
                column_bits[list(columns)] |= bit
            rows = np.append(suspects, others[number :: len(self._partitions)])
            questions.append(self._with_a_set_moved(engine, finest, rows, sets, bits))
        blend = Blend(
            np.concatenate([each.rows for each in questions]),
            np.concatenate([each.donors for each in questions]),
            np.concatenate([each.bits for each in questions]),
            column_bits,
        )
        return all(
            _close(
                np.concatenate([each.answers[response] for each in questions]),
                self._predictor.respond(response, self._table.blended(blend)),
            )
            for response in self._responses
        )

    def _with_a_set_moved(
        self, engine: Engine, finest: str, rows: Array, sets: tuple[Columns, ...], bits: Array
    ) -> "_Questions":
        """Move in each row the set that changes it most, or in every fourth row any set."""
        donors, places = self._stream.permutation(rows), np.arange(len(rows))
        shuffled = engine.shuffled(sets, donors[None], rows)
        before, after = engine.baseline[finest][rows], shuffled[finest][:, 0]
        change = abs(after - before) if before.dtype.kind == "f" else after != before
        chosen = change.reshape(len(sets), len(rows), -1).max(axis=2).argmax(axis=0)
        chosen[::4] = self._stream.integers(len(sets), size=len(chosen[::4]))
        answers = {response: shuffled[response][chosen, 0, places] for response in self._responses}
        return _Questions(rows, donors, bits[chosen], answers)


@dataclass(frozen=True)
class _Questions:
    """Rows to ask the model about, and the engine's answers."""

    rows: Array
    donors: Array
    bits: Array
    """The set of columns that each row takes from its donor."""
    answers: Predictions


def _crossed_partitions(n_columns: int, stream: np.random.Generator) -> list[tuple[Columns, ...]]:
    """Lay the columns out in a square, and return its rows and its columns as sets.

    Any two columns then move apart in one of the two, up to a thousand columns, so a reading that
    confuses them is caught.
    """
    side = min(MOST_SETS, int(np.ceil(np.sqrt(n_columns))))
    down, across = np.divmod(stream.permutation(n_columns), side)
    return [
        tuple(tuple(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels))
        for labels in (down % side, across)
    ]


def require_row_wise(predictor: Predictor, table: Table, responses: Collection[str]) -> None:
    """Refuse a model that ranks or centres within its input, for work that cuts the table up."""
    if is_library_made(predictor.estimator):
        return
    rows = np.arange(min(table.n_rows, ROWS_COMPARED))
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
