"""The columns of a Dask frame that are not features, by the part that they play."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array, quoted, suggestion
from shufflewise._models.columns import was_trained_without
from shufflewise._sample import Labels, checked_weights


@dataclass(frozen=True)
class Roles:
    y: Hashable
    sample_weight: Hashable | None = None
    within: Hashable | None = None
    groups: Hashable | None = None
    period: Hashable | None = None
    asset: Hashable | None = None
    is_within_a_feature: bool = False

    @property
    def labels(self) -> list[Hashable]:
        within = None if self.is_within_a_feature else self.within
        every = (self.y, self.sample_weight, within, self.groups, self.period, self.asset)
        return [name for name in every if name is not None]

    @property
    def stratum(self) -> Hashable | None:
        """The rows that share this label must be in one partition."""
        return self.within if self.period is None else self.period

    def weights(self, part: pd.DataFrame) -> Array:
        if self.sample_weight is None:
            return np.ones(len(part))
        return checked_weights(part[self.sample_weight].to_numpy(), may_be_zero=True)


def read_roles(
    estimator: Any, X: Any, y: Any, sample_weight: Any, labels: Labels
) -> tuple[Any, Roles]:
    """Return the frame with each role in a column, and the names of those columns."""
    given = {role: getattr(labels, role) for role in ("within", "groups", "period", "asset")}
    names = {}
    for role, source in (given | {"y": y, "sample_weight": sample_weight}).items():
        if source is not None or role == "y":
            X, names[role] = _in_a_column(X, role, source)
    is_feature = (
        labels.within is not None
        and names["within"] is labels.within
        and not was_trained_without(estimator, labels.within)
    )
    return X, Roles(**names, is_within_a_feature=is_feature)


def _in_a_column(X: Any, role: str, source: Any) -> tuple[Any, Hashable]:
    if isinstance(source, sys.modules["dask.dataframe"].Series):
        values = source
    elif not isinstance(source, str | int):
        raise TypeError(f"With a Dask frame, {role} must be a column name or a Dask Series.")
    elif source in X.columns:
        return X, source
    elif source == X.index.name:
        values = X.index
    else:
        near = suggestion(source, X.columns)
        raise ValueError(f"{role}={quoted(source)} is not a column of X. {near}")
    return X.assign(**{f"__{role}__": values}), f"__{role}__"
