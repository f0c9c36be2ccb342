"""Features: the single columns, and the named sets of columns, that are shuffled as one."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._data.twins import find_twins
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted

MOST_FEATURES = 2**22
"""Four times the usual width of hashed text."""

Features: TypeAlias = dict[Hashable, tuple[Hashable, ...]]
"""The names of the columns of each feature."""


def read_features(sample: Sample, features: object, feature_groups: object) -> Features:
    """Resolve the two options, in column order. A named set stands where its first column does."""
    table = sample.table
    is_auto = isinstance(feature_groups, str) and feature_groups == "auto"
    sets = {} if is_auto or feature_groups is None else _read_sets(table, feature_groups)
    if features is None:
        asked = set(range(len(table.names))).difference(sample.label_columns)
    else:
        asked = {table.position(n, "features") for n in as_names(features) if n not in sets}
    if is_auto:
        sets = _read_sets(table, find_twins(sample, sorted(asked)).groups)
    set_of = {j: name for name, columns in sets.items() for j in columns}

    labels = asked.union(set_of).intersection(sample.label_columns)
    if labels:
        raise BadInput(f"{quoted(table.names[min(labels)])} labels the rows and is no feature.")
    twice = asked.intersection(set_of)
    if twice and features is not None and not is_auto:
        raise BadInput(
            f"{quoted(table.names[min(twice)])} is named in features and in the group "
            f"{quoted(set_of[min(twice)])}. A column is shuffled alone or with its group: take it "
            "out of one."
        )
    asked -= twice
    if len(asked) + len(sets) > MOST_FEATURES:
        raise BadInput(
            f"At most {MOST_FEATURES:,} features can be measured. Use features or feature_groups."
        )
    singles = {table.names[j]: (j,) for j in asked}
    for name in sets:
        if name in singles:
            raise BadInput(
                f"feature_groups has a group named {quoted(name)}, like a column outside it. "
                "Rename the group."
            )
    if not singles and not sets:
        raise BadInput("features is empty: there is nothing to measure.")
    every = singles | sets
    in_order = sorted(every, key=every.__getitem__)
    return {name: tuple(table.names[j] for j in every[name]) for name in in_order}


def _read_sets(table: Table, feature_groups: object) -> dict[Hashable, Columns]:
    """Return the columns of each named set, and refuse sets that are empty or that overlap."""
    if not isinstance(feature_groups, Mapping):
        raise BadType(
            f'feature_groups must map names to lists of columns, or be "auto", '
            f"but is {quoted(feature_groups)}."
        )
    sets: dict[Hashable, Columns] = {}
    set_of: dict[int, Hashable] = {}
    for name, members in feature_groups.items():
        argument = f"feature_groups[{quoted(name)}]"
        sets[name] = tuple(sorted({table.position(each, argument) for each in as_names(members)}))
        if not sets[name]:
            raise BadInput(f"{argument} is empty.")
        for j in sets[name]:
            if set_of.setdefault(j, name) != name:
                raise BadInput(
                    f"feature_groups has {quoted(table.names[j])} in both {quoted(set_of[j])} and "
                    f"{quoted(name)}. A column can be in one group only."
                )
    return sets


def as_names(names: object) -> list[Any]:
    """Return one name, or any collection of names, as a list."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def positions(table: Table, features: Features) -> list[Columns]:
    """Return where each feature's columns are in this table."""
    return table.positions(features.values(), "features")


def varying(table: Table, features: Features, strata: Array | None = None) -> Array:
    """Return, for each feature, whether any of its columns takes two values within a stratum."""
    varies = table.varies(strata).tolist()
    if all(varies):
        return np.ones(len(features), bool)
    return np.array([any(varies[j] for j in columns) for columns in positions(table, features)])
