"""The part that each column of a Dask frame plays for the model."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.reading import Labels, checked_weights, require_aligned
from shufflewise._measure.distributed.text import inputs_by_column, restored
from shufflewise._models import expected_by
from shufflewise._models.columns import was_trained_without
from shufflewise._models.expected import Input
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted, suggestion

UNLIKE = "{} is not cut into the same partitions as X. Make it a column of X, and pass its name."


@dataclass(frozen=True)
class FrameRoles:
    """The name of the column that plays each part, or None."""

    y: Hashable
    sample_weight: Hashable | None = None
    within: Hashable | None = None
    groups: Hashable | None = None
    period: Hashable | None = None
    asset: Hashable | None = None
    by: Hashable | None = None
    horizon: int | None = None
    also_features: tuple[Hashable, ...] = ()
    """The columns of `within` and `by`, if the model gets them."""
    inputs: dict[Hashable, Input] = field(default_factory=dict)
    """What the model expects of each column."""

    @property
    def labels(self) -> list[Hashable]:
        """The columns that the model does not get."""
        optional = (name for name in (self.within, self.by) if name not in self.also_features)
        every = (self.y, self.sample_weight, *optional, self.groups, self.period, self.asset)
        return [name for name in every if name is not None]

    @property
    def stratum(self) -> Hashable | None:
        """The rows that share this label must be in one partition."""
        return self.within if self.period is None else self.period

    def segment_labels(self, part: pd.DataFrame) -> pd.Series:
        """Return the labels of `by` as the pool holds them, which is as the model gets them."""
        return restored(part[[self.by]], self.inputs)[self.by]

    def weights(self, part: pd.DataFrame) -> Array:
        if self.sample_weight is None:
            return np.ones(len(part))
        return checked_weights(part[self.sample_weight].to_numpy(), may_be_zero=True)


def read_roles(
    estimator: Any, X: Any, y: Any, sample_weight: Any, labels: Labels
) -> tuple[Any, FrameRoles]:
    """Return the frame with each role in a column, and the names of those columns."""
    given = {role: getattr(labels, role) for role in ("within", "groups", "period", "asset", "by")}
    names = {}
    for role, source in (given | {"y": y, "sample_weight": sample_weight}).items():
        if source is not None or role == "y":
            X, names[role] = _in_a_column(X, role, source)
    expected = expected_by(estimator)
    columns = [names[role] for role in ("within", "by") if names.get(role, "") is given[role]]
    also_features = tuple(name for name in columns if not was_trained_without(expected, name))
    roles = FrameRoles(**names, horizon=labels.horizon, also_features=also_features, inputs={})
    features = [name for name in X.columns if name not in roles.labels]
    return X, replace(roles, inputs=inputs_by_column(expected, features))


def _in_a_column(X: Any, role: str, source: Any) -> tuple[Any, Hashable]:
    """Return X with a column for a role that was given as a name or a Series, and its name."""
    name = f"__{role}__"
    if isinstance(source, sys.modules["dask.dataframe"].Series):
        return _with_series(X, source, role), name
    if not (isinstance(source, str) or is_whole(source)):
        raise BadType(f"With a Dask frame, {role} must be a column name or a Dask Series.")
    if source in X.columns:
        return X, source
    if source == X.index.name:
        return X.assign(**{name: X.index}), name
    near = suggestion(source, X.columns)
    raise BadInput(f"{role}={quoted(source)} is not a column of X. {near}")


def _with_series(X: Any, series: Any, role: str) -> Any:
    """Match rows by position. `assign` would go by the index, which files often repeat."""
    # Optimising merges the partitions of a narrow read, and so would cut the two differently.
    frames, columns = (each.to_delayed(optimize_graph=False) for each in (X, series))
    if len(frames) != len(columns):
        raise BadInput(UNLIKE.format(role))
    beside = sys.modules["dask"].delayed(_beside)
    return sys.modules["dask.dataframe"].from_delayed(
        [beside(*pair, role) for pair in zip(frames, columns, strict=True)],
        _beside(X._meta, series._meta, role),
        verify_meta=False,
    )


def _beside(part: pd.DataFrame, values: pd.Series, role: str) -> pd.DataFrame:
    if len(part) != len(values):
        raise BadInput(UNLIKE.format(role))
    require_aligned(part, values, role)
    return part.assign(**{f"__{role}__": values.array})
