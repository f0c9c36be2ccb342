"""Effects, or partial dependence: the mean prediction when every row takes one value.

    effect(v) = sum of w_i f(x_i with the feature set to v) / sum of w_i

To an engine that is a shuffle in which all the rows have the same donor.
"""

from collections.abc import Hashable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.donors import Donors
from shufflewise._data.features import Features, positions
from shufflewise._data.grids import Grid, lay_grids
from shufflewise._data.sample import Sample
from shufflewise._engines import choose_engine
from shufflewise._engines.base import Engine
from shufflewise._measure.finding import Curves, Measurement
from shufflewise._measure.job import Job, unheard
from shufflewise._measure.options import Options
from shufflewise._measure.tiles import lay_tiles
from shufflewise._models.columns import as_trained, query_columns
from shufflewise._models.pipelines import final_model
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import on_threads, on_workers

ONLY_LABELS = (
    "effects=True needs numbers to average, but the model predicts only labels. Measure a function "
    "that returns its probabilities for one target."
)


class _Reading(NamedTuple):
    """Which of a model's responses is averaged."""

    response: str
    quantity: str
    """Its name for a reader."""
    classes: Array | None = None

    def numbers(self, predictions: Array, n_axes: int) -> Array:
        """Return predictions as numbers, with one axis of outputs after the first `n_axes`."""
        if self.response == "class":
            assert self.classes is not None
            return np.asarray(predictions[..., None] == np.arange(len(self.classes)), float)
        return predictions.reshape(*predictions.shape[:n_axes], -1)


class _Rows(NamedTuple):
    positions: Array
    shares: Array
    baseline: Array

    def of(self, span: slice) -> "_Rows":
        return _Rows(*(each[span] for each in self))


@dataclass(frozen=True)
class Tracer:
    """Traces the effects of any model on some of a sample's rows, always on the same grids."""

    sample: Sample
    features: Features
    grids: dict[Hashable, Grid]

    @classmethod
    def over(cls, sample: Sample, features: Features, held_out: Array) -> "Tracer":
        return cls(sample, features, lay_grids(sample, features, held_out))

    def added_to(
        self, measured: Measurement, estimator: Any, options: Options, offsets: Array | None = None
    ) -> Measurement:
        """Return a measurement with the curves of its model, on the rows that it scored."""
        rows = pd.Index(self.sample.origin).get_indexer(measured.rows)
        return replace(measured, curves=self.curves(estimator, rows, options, offsets))

    def curves(
        self, estimator: Any, rows: Array, options: Options, offsets: Array | None = None
    ) -> Curves:
        scored = self.sample.take(rows)
        predictor = Predictor(estimator, None if offsets is None else offsets[scored.origin])
        reading = _reading_of(predictor, scored)

        # The donors that are not among the scored rows follow them in the engine's table.
        donors = np.concatenate([rows[:0], *(grid.donors for grid in self.grids.values())])
        every = np.append(rows, np.setdiff1d(donors, rows))
        table = self.sample.table.take(every)
        queries = query_columns(estimator, table)
        table = as_trained(predictor.expected, table, self.sample.label_columns, queries)
        wanted = "plain" if options.engine == "plain" else "auto"
        n_calls = options.n_folds * len(donors)
        target = scored.target if scored.target.shape[:1] == rows.shape else scored.rows
        engine = choose_engine(wanted, predictor, table, {reading.response}, n_calls, target)

        baseline = engine.baseline[reading.response]
        if baseline.dtype.kind not in "biuf":
            raise BadInput(ONLY_LABELS)
        baseline = reading.numbers(baseline, 1).astype(np.float64)
        mean = scored.shares @ baseline
        job = Job(engine, {}, scored, Donors.given(table, donors), 0, options.n_jobs, unheard)
        changes = self._changes(job, reading, baseline, pd.Index(every))
        return Curves(
            self.grids,
            {name: mean + change for name, change in changes.items()},
            spread=np.sqrt(scored.shares @ (baseline - mean) ** 2),
            outputs=_name_outputs(reading, scored, len(mean)),
            quantity=reading.quantity,
            is_by_class=reading.classes is not None,
        )

    def _changes(
        self, job: Job, reading: _Reading, baseline: Array, every: pd.Index
    ) -> dict[Hashable, Array]:
        """Return how far each value moves the mean prediction, by feature, value and output."""
        columns = dict(zip(self.features, positions(job.donors.table, self.features), strict=True))
        donors = {name: every.get_indexer(grid.donors) for name, grid in self.grids.items()}
        width = max(map(len, columns.values()))
        sizes = {len(each) for each in donors.values()}
        tiles = {size: lay_tiles(job, 1, size, width) for size in sizes}
        work = [(name, tile) for name, own in donors.items() for tile in tiles[len(own)]]
        engine, scored = job.engine, _Rows(job.sample.rows, job.sample.shares, baseline)
        tasks = (
            (engine, reading, columns[name], donors[name][tile.repeats], scored.of(tile.rows))
            for name, tile in work
        )
        if engine.traits.calls_model:
            prefer = "threads" if engine.traits.is_row_wise else None
            results = on_workers(_change, tasks, job.n_jobs, prefer)
        else:
            results = on_threads(_change, tasks)
        changes = {name: np.zeros((len(own), baseline.shape[1])) for name, own in donors.items()}
        with closing(results):
            for (name, tile), change in zip(work, results, strict=True):
                changes[name][tile.repeats] += change
        return changes


def _change(
    engine: Engine, reading: _Reading, columns: Columns, donors: Array, rows: _Rows
) -> Array:
    """Sum changes rather than predictions, so that an ignored feature is exactly level."""
    [predictions] = engine.shuffled((columns,), donors[:, None], rows.positions)[reading.response]
    return np.asarray(rows.shares @ (reading.numbers(predictions, 2) - rows.baseline))


def _reading_of(predictor: Predictor, sample: Sample) -> _Reading:
    """Prefer probabilities and then decision values, as scikit-learn does."""
    estimator, target = predictor.estimator, sample.target
    if predictor.classes is None:
        # A classifier of several targets has classes for each. Only 0 and 1 have a useful mean.
        by_target = getattr(estimator, "classes_", None)
        if isinstance(by_target, list) and any(set(each) - {0, 1} for each in by_target):
            raise BadInput(ONLY_LABELS)
        return _Reading("predict", "prediction")
    classes = None  # With several labels to a row, each has a probability of its own.
    if target.ndim < 2:
        classes = predictor.classes_for(target)
    if predictor.expected.bare or hasattr(estimator, "predict_proba"):
        return _Reading("predict_proba", "probability", classes)
    is_by_pair = getattr(final_model(estimator), "decision_function_shape", None) == "ovo"
    if "decision_function" in predictor.responses and not (
        is_by_pair and len(predictor.classes) > 2
    ):
        return _Reading("decision_function", "decision value", classes)
    if classes is None:
        return _Reading("predict", "prediction")
    return _Reading("class", "predicted share", classes)


def _name_outputs(reading: _Reading, sample: Sample, n_outputs: int) -> list[Hashable]:
    """Return the classes, or else the target's columns. A lone output is the last class's."""
    names = getattr(sample.y, "column_names", getattr(sample.y, "columns", ()))
    if reading.classes is not None:
        names = reading.classes.tolist()[-n_outputs:]
    return list(names if len(names) == n_outputs else range(n_outputs))
