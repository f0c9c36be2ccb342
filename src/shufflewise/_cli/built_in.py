"""A file's columns as the built-in models take them, and their effects in the file's terms."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from shufflewise._cli.study import Study
from shufflewise._cli.targets import LARGEST, read_target
from shufflewise._files.columns import kind_of
from shufflewise._files.digit_dates import as_days
from shufflewise._result.importance import Importance
from shufflewise._utils.wording import listed

MILLISECONDS_A_DAY = 86_400_000


def suit_built_in_model(study: Study) -> None:
    """Turn dates into days and huge values into gaps, and settle the kind of target."""
    X = study.X = study.X.copy(deep=False)
    infinite = []
    for name, values in list(X.items()):
        if kind_of(values) == "date":
            X[name] = as_days(values)
            study.as_days.append(name)
        elif kind_of(values) == "number" and values.abs().max() > LARGEST:
            X[name] = _within_range(values)
            if X[name].count() < values.count():
                infinite.append(name)
    if infinite:
        study.notes.append(
            f"Infinite values were taken as missing in {listed(infinite)}, as were any over "
            f"{LARGEST:.0e}."
        )
    study.y, study.n_classes = read_target(study.y, study.request.task, bool(study.request.period))


def _within_range(values: pd.Series) -> pd.Series:
    """Blank the huge values. No built-in model minds a unit, so a huge column is scaled down."""
    sizes = values.abs()
    usual = sizes[np.isfinite(sizes) & (sizes > 0)].quantile(0.5, interpolation="lower")
    scale = usual if usual > np.sqrt(LARGEST) else 1
    return (values / scale).mask(sizes / scale > LARGEST)


def with_dates_restored(result: Importance, as_days: Collection[Hashable]) -> Importance:
    """Show dates as dates, though the built-in models took them as days since 1970."""
    effects = result.effects
    if effects is None or not as_days:
        return result
    values = effects["value"].astype(object)
    is_float = values.map(lambda each: isinstance(each, float))
    is_day = effects["feature"].isin(as_days) & is_float & values.notna()
    since = (values[is_day].astype(float) * MILLISECONDS_A_DAY).round().astype("int64")
    values[is_day] = since.astype("datetime64[ms]").astype(object)
    return replace(result, effects=effects.assign(value=values))
