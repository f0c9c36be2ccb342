"""Seeing through pipelines and wrappers to the model at their end.

Where every output column of the preprocessing depends on one input column, the table can be
transformed once, and an input's outputs shuffled together.
"""

from dataclasses import dataclass
from typing import Any

from shufflewise._data.table import Table, as_table
from shufflewise._models.forms import Estimator
from shufflewise._models.lineage import Lineage, lineage_of, n_inputs_of
from shufflewise._models.steps import acting_steps, is_a, is_pipeline
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


@dataclass(frozen=True)
class Unwrapped:
    """A model, and the steps that its input passes first."""

    steps: tuple[Estimator, ...]
    model: Estimator

    def transform(self, table: Table) -> Table:
        return as_table(self.through_steps(table.copy()), fewest_rows=1) if self.steps else table

    def through_steps(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def lineage(self, n_columns: int) -> Lineage:
        """Return where the columns that the model receives come from."""
        return lineage_of(self.steps, n_columns, n_inputs_of(self.model))

    def owners(self, n_columns: int) -> Array:
        """Return, for each column that the model receives, the input column that it came from."""
        lineage = self.lineage(n_columns)
        if lineage.culprit:
            raise Unsupported(f"its {lineage.culprit} step may mix columns")
        return lineage.owners


def unwrap(estimator: Estimator) -> Unwrapped:
    """See through pipelines, frozen models and fitted searches."""
    steps: list[Estimator] = []
    while True:
        if is_pipeline(estimator):
            steps += acting_steps(estimator, stop=-1)
            estimator = estimator[-1]
        elif is_a(estimator, "frozen", "FrozenEstimator"):
            estimator = estimator.estimator
        elif is_search(estimator) and hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            return Unwrapped(tuple(steps), estimator)


def final_model(estimator: Estimator) -> Estimator:
    """Return the model at the end of pipelines and searches, which need not be fitted."""
    model = unwrap(estimator).model
    return final_model(model.estimator) if is_search(model) else model


def is_search(estimator: Estimator) -> bool:
    return is_a(estimator, "model_selection", *SEARCHES)


def lacks_intercept(estimator: Estimator) -> bool:
    """Return whether a constant column, unless it is zero, gives the model something new."""
    return not getattr(final_model(estimator), "fit_intercept", True)
