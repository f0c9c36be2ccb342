"""A saved model: what it says it expects, and what only its predictions can tell."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.saved_models.values import FLAGS, takes_text
from shufflewise._models import expected_by
from shufflewise._models.expected import Input, name_key
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed

ROWS_TRIED = 200
"""Enough rows for a level that the model knows to change some prediction."""
FLAG_SPELLINGS = (("0", "1"), ("False", "True"), ("false", "true"), ("FALSE", "TRUE"))
STRANGER = "\0"
"""A level that no model has seen."""

Forms: TypeAlias = Mapping[str, Mapping[str, pd.Series]]
"""Other forms that columns could take, by the name of the form and then of the column."""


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

    def with_known_spelling(
        self, X: pd.DataFrame, name: str, written: list[str], wanted: Input
    ) -> Input:
        """For a model that kept only hashes, find how it spelled the flags or numbers in a column.

        It answers alike for all levels that it never saw, so a spelling that it knows stands out.
        """
        spellings: list[Sequence[str]] = [written]
        numbers = pd.to_numeric(pd.Series(written), errors="coerce")
        if {text.strip().lower() for text in written} <= {*FLAGS, "0", "1"}:
            spellings += FLAG_SPELLINGS
        elif (numbers % 1 == 0).all():
            spellings.append([str(int(number)) for number in numbers.unique()])
        if all({*each} == {*written} for each in spellings):
            return wanted
        rows = X.sample(min(len(X), ROWS_TRIED), random_state=0)
        unknown = self.outputs(rows.assign(**{name: STRANGER}))
        for levels in spellings:
            tried = rows.assign(**{name: np.resize(np.array(levels, object), len(rows))})
            if not np.array_equal(self.outputs(tried), unknown):
                known = pd.Index(levels, dtype=object)
                return wanted if levels is written else replace(wanted, levels=known)
        return wanted

    def first_accepted(self, X: pd.DataFrame, forms: Forms) -> pd.DataFrame:
        """Return X in the first form that the model can predict, or raise its objection to X.

        The smallest changes come first: none, then one column, then all that can take one form.
        """
        singly = [{name: columns[name]} for columns in forms.values() for name in columns]
        jointly = [columns for columns in forms.values() if len(columns) > 1]
        objections = []
        for changes in ({}, *singly, *jointly):
            tried = X.copy(deep=False)
            for name, values in changes.items():
                tried[name] = values
            try:
                self.outputs(tried)
                return tried
            except BadInput as objection:
                objections.append(str(objection))
        raise BadInput(objections[0])
