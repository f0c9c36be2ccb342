"""What is shuffled: single columns and named groups of them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._data.twins import find_twins
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted

MOST_FEATURES = 2**22  # Four times the usual width of hashed text.

Features: TypeAlias = dict[Hashable, tuple[Hashable, ...]]
"""The names of the columns behind each row of a result."""


def read_features(sample: Sample, features: Any, feature_groups: Any) -> Features:
    """Resolve the two options, in column order. A group stands where its first column does."""
    table = sample.table
    is_auto = isinstance(feature_groups, str) and feature_groups == "auto"
    groups = {} if is_auto else _read_groups(table, feature_groups)
    if features is None:
        asked = set(range(len(table.names))).difference(sample.label_columns)
    else:
        asked = {
            table.position(name, "features") for name in as_names(features) if name not in groups
        }
    if is_auto and asked:
        groups = _read_groups(table, find_twins(sample, sorted(asked)).groups)
    grouped = {j for columns in groups.values() for j in columns}
    if labels := (asked | grouped).intersection(sample.label_columns):
        raise BadInput(f"{quoted(table.names[min(labels)])} labels the rows and is no feature.")
    if features is not None and not is_auto and (twice := asked & grouped):
        group = next(name for name, columns in groups.items() if min(twice) in columns)
        raise BadInput(
            f"{quoted(table.names[min(twice)])} is named in features and in the group "
            f"{quoted(group)}. A column is shuffled alone or with its group: take it out of one."
        )
    asked -= grouped
    if len(asked) + len(groups) > MOST_FEATURES:
        raise BadInput(
            f"At most {MOST_FEATURES:,} features can be measured. Use features or feature_groups."
        )
    singles = {table.names[j]: (j,) for j in asked}
    if clashes := [name for name in groups if name in singles]:
        raise BadInput(
            f"feature_groups has a group named {quoted(clashes[0])}, like a column outside it. "
            "Rename the group."
        )
    if not singles and not groups:
        raise BadInput("features is empty: there is nothing to measure.")
    ordered = sorted((singles | groups).items(), key=lambda item: item[1])
    return {name: tuple(table.names[j] for j in columns) for name, columns in ordered}


def positions(table: Table, features: Features) -> list[Columns]:
    return [
        tuple(table.position(name, "features") for name in names) for names in features.values()
    ]


def _read_groups(table: Table, feature_groups: Any) -> dict[Hashable, Columns]:
    if feature_groups is None:
        return {}
    if not isinstance(feature_groups, Mapping):
        raise BadType(
            f'feature_groups must map names to lists of columns, or be "auto", '
            f"but is {quoted(feature_groups)}."
        )
    groups: dict[Hashable, Columns] = {}
    owners: dict[int, Hashable] = {}
    for group, members in feature_groups.items():
        argument = f"feature_groups[{quoted(group)}]"
        groups[group] = tuple(
            sorted({table.position(name, argument) for name in as_names(members)})
        )
        if not groups[group]:
            raise BadInput(f"{argument} is empty.")
        for j in groups[group]:
            if owners.setdefault(j, group) != group:
                raise BadInput(
                    f"feature_groups has {quoted(table.names[j])} in both {quoted(owners[j])} and "
                    f"{quoted(group)}. A column can be in one group only."
                )
    return groups


def as_names(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def varying(table: Table, features: Features, strata: Array | None = None) -> Array:
    """Return, for each feature, whether any of its columns takes two values within a stratum."""
    varies = table.varies(strata).tolist()
    return np.array([any(varies[j] for j in group) for group in positions(table, features)])
