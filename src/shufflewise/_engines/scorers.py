"""Fast predictions for a scorer that takes the model and X.

It gets a copy of the model that answers from an engine, but only when it is asked about the very
table that the scorer was handed, unchanged. Anything else goes to the real model.
"""

from collections.abc import Callable, Collection
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from shufflewise._data.shuffled_table import ShuffledTable
from shufflewise._data.table import Table
from shufflewise._engines.base import Engine, Predictions
from shufflewise._models.forms import Estimator
from shufflewise._models.methods import METHODS, named
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported


class Double:
    """A shallow copy of a model, in which a scorer finds the same class and the same parts."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._copy = copy(predictor.estimator)
        if self._copy is predictor.estimator:  # As with a function or a module.
            raise TypeError("The model cannot be copied.")

    def answering(
        self, table: Table, rows: Array, methods: Collection[str], answer: Callable[[str], Any]
    ) -> tuple[Estimator, Any]:
        """Return a model and X. For that X, `answer` gives the output of these methods."""
        real = self._predictor.model_for(rows)
        model: Estimator = (
            self._predictor.model_for(rows) if self._predictor.offsets else self._copy
        )
        handed = table.copy()

        def method(name: str) -> Callable[..., Any]:
            def predict(*arguments: Any, **options: Any) -> Any:
                is_plain = len(arguments) == 1 and not options
                if is_plain and arguments[0] is handed and table.equals(handed):
                    return answer(name)
                return getattr(real, name)(*arguments, **options)

            return named(name, predict)

        model.__dict__.update({name: method(name) for name in methods})
        return model, handed


def methods_asked(
    score: Callable[[Estimator, Any], object], expected: object, predictor: Predictor, table: Table
) -> set[str]:
    """Return the methods by which a scorer has the model predict its X, into a plain array.

    `expected` is its answer with the real model. If a double changes that, none is returned.
    """
    rows = np.arange(table.n_rows)
    asked = set()

    def answer(name: str) -> Any:
        output = getattr(predictor.model_for(rows), name)(table.copy())
        if type(output) is np.ndarray and output.shape[1:] != (1,):  # Engines flatten a column.
            asked.add(name)
        return output

    methods = [name for name in METHODS if hasattr(predictor.estimator, name)]
    try:
        found = score(*Double(predictor).answering(table, rows, methods, answer))
    except Exception:  # A model or a scorer of the user's own may object in any way.
        return set()
    return asked if repr(found) == repr(expected) else set()


@dataclass(frozen=True, eq=False)
class AnsweredTable(ShuffledTable):
    """A shuffled table whose predictions are known."""

    double: Double = field(kw_only=True)
    predictions: Predictions = field(kw_only=True)
    is_row_wise: bool = field(kw_only=True)
    """Whether they also hold for some of the rows by themselves."""

    def narrowed(self, span: slice | Array) -> Self:
        return replace(super().narrowed(span), predictions=self._of_rows(span))

    def model_and_X(self, some: Array | slice) -> tuple[Any, Any]:
        rows = self.rows[some]
        X = self.table.shuffled(self.columns, self.donors[some], rows)
        known = self._of_rows(some)
        table = type(self.table)(X, self.table.names)
        return self.double.answering(table, rows, known, lambda name: known[name].copy())

    def _of_rows(self, some: Array | slice) -> Predictions:
        holds = self.is_row_wise or len(self.rows[some]) == len(self.rows)
        return {name: each[some] for name, each in self.predictions.items()} if holds else {}


class ScorerEngine:
    """An `Engine` that adds the response "table" to those of a fast one."""

    def __init__(
        self, engine: Engine, predictor: Predictor, table: Table, asked: Collection[str]
    ) -> None:
        self._engine = engine
        self._predictor = predictor
        self._table = table
        self._asked = asked
        self._double = Double(predictor)
        self.engines = engine.engines
        self.traits = replace(engine.traits, calls_model=True, is_additive=False)
        rows = np.arange(len(next(iter(engine.baseline.values()))))
        unmoved: Any = self._answered((), rows, rows, engine.baseline)
        self.baseline = engine.baseline | {"table": unmoved}

    def _answered(
        self, columns: Columns, donors: Array, rows: Array, predictions: Predictions
    ) -> AnsweredTable:
        return AnsweredTable(
            *(self._predictor.model_for, self._table, columns, donors, rows),
            double=self._double,
            predictions={name: predictions[name] for name in self._asked},
            is_row_wise=self.traits.is_row_wise,
        )

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        found = self._engine.shuffled(features, donors, rows)
        tables = np.empty((len(features), len(donors)), object)
        for feature, repeat in np.ndindex(tables.shape):
            vector = {name: each[feature, repeat] for name, each in found.items()}
            tables[feature, repeat] = self._answered(
                features[feature], donors[repeat], rows, vector
            )
        return found | {"table": tables}

    def donor_kinds(self, feature: Columns) -> Array:
        raise Unsupported("the scorer needs the model and X")
