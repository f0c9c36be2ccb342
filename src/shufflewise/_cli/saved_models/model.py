"""A model that the user fitted, and what it expects of a table's columns."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.saved_models.values import takes_text
from shufflewise._models import expected_by
from shufflewise._models.expected import name_key
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed


class SavedModel:
    """Wherever a method takes `columns`, they are the table's, in the order of the inputs."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.expected = expected_by(estimator)

    def names_for(self, columns: Sequence[str]) -> dict[str, str]:
        """Return the model's own name for each column, or the column's where that does as well."""
        return {
            column: column if not self.expected.by_name and name_key(column) == name else name
            for column, name in zip(columns, self.expected.names, strict=True)
        }

    def require_count(self, columns: Sequence[str]) -> None:
        if self.expected.n_inputs not in (0, len(columns)):
            raise BadInput(
                f"The model takes {self.expected.n_inputs} unnamed columns, but there are "
                f"{len(columns)}. List them with --features."
            )

    def say_order(self, columns: Sequence[str], has_header: bool) -> None:
        """Where columns cannot be matched by name, check their number and show their order."""
        if not (has_header and self.expected.names):
            self.require_count(columns)
            cause = f"The {'file' if self.expected.names else 'model'} has no column names"
            say(f"{cause}, so the model gets {listed(columns)}, in that order.")

    def takes_as_text(self, columns: Sequence[str]) -> list[str]:
        """Return the columns that the model takes as text, whatever they look like."""
        if len(columns) != self.expected.n_inputs:
            return []
        pairs = zip(columns, self.expected.inputs, strict=True)
        return [name for name, wanted in pairs if takes_text(wanted)]

    def outputs(self, X: pd.DataFrame) -> Array:
        """Return the model's finest predictions. If it refuses the rows, they are bad input."""
        predictor = Predictor(self.estimator)
        response = "predict_proba" if hasattr(self.estimator, "predict_proba") else "predict"
        try:
            with warnings.catch_warnings(action="ignore"):  # The measurement will give them again.
                return predictor.respond(response, X.copy())
        except MemoryError:
            raise
        except Exception as error:  # Each library has its own, and a user's step can raise any.
            reason = (str(error).strip() or "it gives no reason").splitlines()[0]
            gaps = X.columns[X.isna().any()]
            hint = f' Column "{gaps[0]}" has gaps.' if len(gaps) and "NaN" in reason else ""
            raise BadInput(
                f"The model cannot predict these rows. {type(error).__name__}: {reason}{hint}"
            ) from error
