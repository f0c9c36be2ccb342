"""Undoing what Dask does to text.

It turns every column of objects into strings, with a missing value that encoders take for an
unknown level. The model must get what it was trained on.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from shufflewise._models.expected import OPAQUE, Expected, Input, Kind
from shufflewise._models.levels import as_levels

FLAGS = pd.Index([False, True], dtype=object)


def inputs_by_column(expected: Expected, features: Sequence[Hashable]) -> dict[Hashable, Input]:
    names = expected.names or features
    if len(names) != expected.n_inputs:
        return {}
    return dict(zip(names, expected.inputs, strict=True))


def restored(part: pd.DataFrame, inputs: Mapping[Hashable, Input]) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, kind in part.dtypes.items():
        wanted = inputs.get(name, OPAQUE)
        is_dasks = isinstance(kind, pd.StringDtype) and kind.na_value is pd.NA
        if is_dasks or (wanted.missing is None and kind != "category"):
            part[name] = _as_objects(part[name], wanted)
    return part


def _as_objects(column: pd.Series, wanted: Input) -> pd.Series:
    codes, distinct = pd.factorize(column)
    values = distinct.tolist()
    if wanted.levels is not None:
        values = as_levels(values, wanted.levels)
    elif wanted.kind is Kind.NUMBER:
        values = as_levels(values, FLAGS)
    gap = None if wanted.missing is None else np.nan
    cells = np.array([*values, gap], object)[codes]
    # Plain text gets pandas' own type for it. That must not depend on what a partition holds.
    is_text = wanted.levels is None and wanted.kind is not Kind.NUMBER and gap is not None
    return pd.Series(cells, column.index, None if is_text else object)
