"""What only a saved model's predictions can tell: whether it takes the rows, and in which form."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.saved_models.values import FLAGS
from shufflewise._models.expected import Input
from shufflewise._utils.errors import BadInput

ROWS_TRIED = 200
"""Enough rows for a level that the model knows to change some prediction."""
FLAG_SPELLINGS = (("0", "1"), ("False", "True"), ("false", "true"), ("FALSE", "TRUE"))
STRANGER = "\0"
"""A level that no model has seen."""

Forms: TypeAlias = Mapping[str, Mapping[str, pd.Series]]
"""Other forms that columns could take, by the name of the form and then of the column."""


def with_known_spelling(
    model: SavedModel, X: pd.DataFrame, name: str, written: list[str], wanted: Input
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
    unknown = model.outputs(rows.assign(**{name: STRANGER}))
    for levels in spellings:
        tried = rows.assign(**{name: np.resize(np.array(levels, object), len(rows))})
        if not np.array_equal(model.outputs(tried), unknown):
            return wanted if levels is written else replace(wanted, levels=pd.Index(levels, object))
    return wanted


def first_accepted(model: SavedModel, X: pd.DataFrame, forms: Forms) -> pd.DataFrame:
    """Return X in the first form that the model can predict, or raise its objection to X.

    The smallest changes come first: none, then one column, then all that can take one form.
    """
    singly = [{name: columns[name]} for columns in forms.values() for name in columns]
    jointly = [columns for columns in forms.values() if len(columns) > 1]
    first_objection = None
    for changes in ({}, *singly, *jointly):
        tried = X.copy(deep=False)
        for name, values in changes.items():
            tried[name] = values
        try:
            model.outputs(tried)
            return tried
        except BadInput as objection:
            first_objection = first_objection or objection
    assert first_objection
    raise first_objection
