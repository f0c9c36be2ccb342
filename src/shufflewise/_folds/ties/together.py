"""Keeping in one fold the rows that share an identifier, or that copy each other."""

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._files.columns import kind_of
from shufflewise._files.identifiers import IDENTIFIER, why_not_a_feature
from shufflewise._folds.ties.record import Ties
from shufflewise._folds.ties.timelines import (
    positions_of,
)
from shufflewise._utils.arrays import Array
from shufflewise._utils.wording import counted, listed, quoted

FEWEST_GROUPS = 20
"""A column with fewer values is a category, whatever its name."""
LARGEST_GROUP = 1 / 3
"""Ties that chain a greater share of the rows together leave no fair folds."""


def is_repeating_identifier(values: pd.Series) -> bool:
    if not IDENTIFIER.search(str(values.name)) or kind_of(values) == "date":
        return False
    return bool(FEWEST_GROUPS <= values.nunique() < values.count())


def decides(identifier: pd.Series, y: pd.Series) -> bool:
    """Whether all the rows with one identifier have the same target."""
    return bool(y.groupby(identifier, observed=True).nunique().max() == 1)


def keep_together(
    ties: Ties, y: pd.Series, copies: pd.Series | None, repeating: list[pd.Series]
) -> None:
    """Join the groups of the options, of identifiers and of copies, as far as folds remain."""
    is_in_time = "order_by" in ties.labels
    given = ties.labels.get("groups")
    start = np.arange(len(y)) if given is None else positions_of(given[y.index])
    groups = start
    largest = max(LARGEST_GROUP * len(y), np.bincount(groups).max())
    how = "kept on one side of each fold" if is_in_time else "kept in one fold"
    shared = []
    for identifier in repeating:
        is_tie = why_not_a_feature(identifier) or decides(identifier, y)
        joined = _joined(groups, identifier) if is_tie else groups
        if is_tie and np.bincount(joined).max() <= largest:
            groups = joined
            ties.columns.append(identifier.name)
            ties.note(f"Rows with the same {quoted(identifier.name)} were {how}.")
        else:
            shared.append(identifier.name)
    if copies is not None:
        count = counted(copies.duplicated().sum(), "row")
        joined = _joined(groups, copies)
        if np.bincount(joined).max() <= largest:
            groups = joined
            ties.note(f"Copies of other rows, {how} with them: {count}.")
        else:
            ties.note(
                f"Copies tie too many rows together to be kept in one fold, so they may flatter "
                f"the model: {count}."
            )
    if shared:
        ties.note(
            f"The folds share values of {listed(shared)}, so the score is for ones that the "
            "model has seen.",
            "To ask about new ones, pass --groups.",
        )
    if groups.max() < start.max():
        ties.labels["linked" if is_in_time else "groups"] = pd.Series(groups, y.index)


def _joined(groups: Array, labels: pd.Series) -> Array:
    """Return groups in which rows that share a group or a label, even at a remove, are one."""
    codes = positions_of(labels)
    nodes = groups.max() + 1 + codes  # In one graph, the labels are numbered after the groups.
    edges = (groups[codes >= 0], nodes[codes >= 0])
    graph = sparse.coo_array((np.ones(labels.count()), edges), shape=(nodes.max() + 1,) * 2)
    _, component = sparse.csgraph.connected_components(graph, directed=False)
    return np.asarray(component[groups])
