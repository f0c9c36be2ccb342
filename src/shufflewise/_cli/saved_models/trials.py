"""What only a saved model's predictions can tell: whether it takes the rows, and in which form."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli.saved_models.values import FLAGS
from shufflewise._models.expected import Input
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

ROWS_TRIED = 200
FLAG_SPELLINGS = (("0", "1"), ("False", "True"), ("false", "true"), ("FALSE", "TRUE"))
STRANGER = "\0"  # A level that no model has seen.


def outputs(model: Any, X: pd.DataFrame) -> Array:
    """Return the model's finest predictions. If it refuses the rows, they are bad input."""
    predictor = Predictor(model)
    response = "predict_proba" if hasattr(model, "predict_proba") else "predict"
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
    model: Any, X: pd.DataFrame, name: str, written: list[str], wanted: Input
) -> Input:
    """For a model that kept only hashes, find how it spelled the flags or numbers in a column.

    It answers alike for all levels that it never saw, so a spelling that it knows stands out.
    """
    spellings: list[Sequence[str]] = [written]
    if {text.strip().lower() for text in written} <= {*FLAGS, "0", "1"}:
        spellings += FLAG_SPELLINGS
    elif (numbers := pd.to_numeric(pd.Series(written), errors="coerce")).mod(1).eq(0).all():
        spellings.append([str(int(number)) for number in numbers.unique()])
    if all({*each} == {*written} for each in spellings):
        return wanted
    rows = X.sample(min(len(X), ROWS_TRIED), random_state=0)
    unknown = outputs(model, rows.assign(**{name: STRANGER}))
    for levels in spellings:
        tried = rows.assign(**{name: np.resize(np.array(levels, object), len(rows))})
        if not np.array_equal(outputs(model, tried), unknown):
            is_as_written = levels is written
            return (
                wanted if is_as_written else replace(wanted, levels=pd.Index(levels, dtype=object))
            )
    return wanted


def first_accepted(
    model: Any, X: pd.DataFrame, readings: Mapping[str, Mapping[str, pd.Series]]
) -> pd.DataFrame:
    """Return X in the first form that the model can predict, or raise its objection to X.

    `readings` holds other forms that columns could take, by the name of the form and of the column.
    """
    try:
        outputs(model, X)
    except BadInput:
        for changes in _changes(readings):
            other = X.copy(deep=False)
            for name, values in changes.items():
                other[name] = values
            try:
                outputs(model, other)
            except BadInput:
                continue
            return other
        raise
    return X


def _changes(
    readings: Mapping[str, Mapping[str, pd.Series]],
) -> Iterator[Mapping[str, pd.Series]]:
    """Yield the smallest changes first: one column, then all that can take one form."""
    for columns in readings.values():
        yield from ({name: values} for name, values in columns.items())
    yield from (columns for columns in readings.values() if len(columns) > 1)
