"""Trust, then verify: a fast engine must first give the model's own predictions on some rows."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from shufflewise._data.table import Blend, Table
from shufflewise._engines.base import Predictions, Responder
from shufflewise._engines.suspects import surprising_rows, unusual_rows
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array, Columns

DIFFERS = "its own predictions differ from those worked out from its parameters"

FEWEST_RANDOM = 384
CELLS_PER_RANDOM = 2**12
MOST_RANDOM = 2**12
"""A check asks the model about one random row for each so many cells of the table, within these
limits. The plain engine would ask about five thousand times as many."""
MOST_SETS = 32
"""The sets of columns in one grouping, so that those of both fit into 64 bits."""
ROWS_FOR_SPREAD = 1000
"""So many predictions give their typical spread closely enough."""


class _Questions(NamedTuple):
    """Rows to ask the model about, and the engine's answers."""

    rows: Array
    donors: Array
    bits: Array
    """The set of columns that each row takes from its donor."""
    answers: Predictions


class Check:
    """Compares an engine with the model itself, on the rows where a misreading would show.

    Those are unusual rows of the caller's table, the rows that the engine finds most surprising,
    and random ones. They are tried as they are and with some columns taken from a donor.
    """

    def __init__(
        self, predictor: Predictor, table: Table, target: Array, responses: Collection[str]
    ) -> None:
        self._predictor = predictor
        self._table = table
        self._target = target
        self.responses = sorted(responses)
        """Labels can agree where the numbers behind them do not, so those are checked too."""
        if predictor.classes is not None and set(responses) <= {"class", "predict"}:
            numbers = sorted({"decision_function", "predict_proba"} & predictor.responses)
            is_bare = predictor.expected.bare is not None
            self.responses += [n for n in numbers if is_bare or hasattr(predictor.estimator, n)][:1]
        self._stream = np.random.default_rng(0)
        size = np.clip(table.n_rows * table.width // CELLS_PER_RANDOM, FEWEST_RANDOM, MOST_RANDOM)
        self._random = self._stream.choice(table.n_rows, min(size, table.n_rows), replace=False)
        self._unusual = unusual_rows(table, self._random, most=size // 4)
        self._n_surprising = size // 6
        self._groupings = _crossed_sets(len(table.names), self._stream)

    def is_passed_by(self, engine: Responder) -> bool:
        try:
            return self._agrees_on_some_rows(engine)
        except Exception:
            if engine.traits.is_row_wise:
                raise
            return False  # Code of the user's own may refuse a part of the table in any way.

    def is_passed_on_whole_table_by(self, engine: Responder) -> bool:
        """Compare a model that looks across rows, on the table as it is and under one shuffle."""
        if engine.traits.is_row_wise or len(self._target) < self._table.n_rows:
            return False
        rows = np.arange(self._table.n_rows)
        donors = self._stream.permutation(rows)
        for moved in ((), tuple(range(0, len(self._table.names), 2))):
            answers = engine.shuffled((moved,), donors[None], rows, self.responses)
            for response, ours in answers.items():
                X = self._table.shuffled(moved, donors, rows)
                if not _close(ours[0, 0], self._predictor.respond(response, X, rows), engine):
                    return False
        return True

    def _agrees_on_some_rows(self, engine: Responder) -> bool:
        """Ask the model once for each response."""
        baseline = engine.baseline
        finest = max(self.responses, key=lambda response: baseline[response].dtype.kind == "f")
        classes = self._predictor.classes
        surprising = surprising_rows(baseline[finest], self._target, classes, self._n_surprising)
        suspects = np.unique(np.concatenate([self._unusual, surprising, engine.non_finite_rows]))
        others = np.setdiff1d(self._random, suspects)
        unmoved = {response: baseline[response][suspects] for response in self.responses}
        questions = [_Questions(suspects, suspects, np.zeros(len(suspects), np.uint64), unmoved)]
        column_bits = np.zeros(len(self._table.names), np.uint64)
        for number, sets in enumerate(self._groupings):
            bits = np.uint64(1) << (np.arange(len(sets), dtype=np.uint64) + number * MOST_SETS)
            for columns, bit in zip(sets, bits, strict=True):
                column_bits[list(columns)] |= bit
            rows = np.append(suspects, others[number :: len(self._groupings)])
            questions.append(self._with_a_set_moved(engine, finest, rows, sets, bits))
        blend = Blend(
            np.concatenate([each.rows for each in questions]),
            np.concatenate([each.donors for each in questions]),
            np.concatenate([each.bits for each in questions]),
            column_bits,
        )
        for response in self.responses:
            ours = np.concatenate([each.answers[response] for each in questions])
            theirs = self._predictor.respond(response, self._table.blended(blend), blend.rows)
            if not _close(ours, theirs, engine):
                return False
        return True

    def _with_a_set_moved(
        self, engine: Responder, finest: str, rows: Array, sets: tuple[Columns, ...], bits: Array
    ) -> _Questions:
        """Move in each row the set that changes it most, or in every fourth row any set."""
        donors = self._stream.permutation(rows)
        shuffled = engine.shuffled(sets, donors[None], rows, self.responses)
        before = engine.baseline[finest][rows]
        after = shuffled[finest][:, 0]
        change = abs(after - before) if before.dtype.kind == "f" else after != before
        chosen = change.reshape(len(sets), len(rows), -1).max(axis=2).argmax(axis=0)
        chosen[::4] = self._stream.integers(len(sets), size=len(chosen[::4]))
        answers = {name: each[chosen, 0, np.arange(len(rows))] for name, each in shuffled.items()}
        return _Questions(rows, donors, bits[chosen], answers)


def _crossed_sets(n_columns: int, stream: np.random.Generator) -> list[tuple[Columns, ...]]:
    """Lay the columns out in a square, and group them once by its rows and once by its columns.

    Any two columns then move apart in one of the two, up to a thousand columns, so a reading that
    confuses them is caught.
    """
    side = min(MOST_SETS, int(np.ceil(np.sqrt(n_columns))))
    down, across = np.divmod(stream.permutation(n_columns), side)
    return [
        tuple(tuple(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels))
        for labels in (down % side, across)
    ]


def spread_of(predictions: Array) -> Array:
    """Return how far each prediction is from the others, on a scale that outliers do not set.

    spread = max(|prediction - median|, median absolute deviation), over the distinct predictions.
    """
    distinct = np.unique(predictions[:: 1 + len(predictions) // ROWS_FOR_SPREAD]).astype(np.float64)
    middle = np.median(distinct)
    return np.asarray(np.maximum(abs(predictions - middle), np.median(abs(distinct - middle))))


def _close(ours: Array, theirs: Array, engine: Responder) -> bool:
    """Allow rounding that is small beside the differences between rows, which scores rest on.

    A sum over thousands of trees may be off by 2000 eps of the spread, and doubles are allowed at
    least 1e-9 of it. On top come a prediction's own last bits, which are all that a probability
    near 1 has to differ by.
    """
    if ours.shape != theirs.shape or theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    if not np.isfinite(theirs).all():
        return False
    precision = max(float(np.finfo(theirs.dtype).eps), engine.traits.precision)
    last_bits = 4 * precision * np.minimum(abs(theirs), 1) + 4e-15 * abs(theirs)
    allowed = max(2000 * precision, 1e-9) * spread_of(theirs) + last_bits
    return bool((abs(ours - theirs) <= allowed).all())
