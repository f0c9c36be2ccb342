"""Whether another table, "theirs", holds copies of the test rows of the sample, "ours".

In a coarse table, rows of separate samples are often equal by chance. So equal rows count as copies
only where chance cannot explain them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from shufflewise._data.row_keys import row_keys, scattered
from shufflewise._data.sample import Sample
from shufflewise._data.table import Table, as_table
from shufflewise._utils.arrays import Array

FALSE_ALARM = 1e-6
"""The highest chance of a false alarm that is allowed, since an alarm stops the work."""
AGREEING = 0.9
"""The share of copies that agree in the target. The margin is for chance repeats among them."""


class Keys:
    """A table's rows as keys that equal rows share: of their features, their target, and both."""

    def __init__(self, table: Table, y: Array, with_features: bool) -> None:
        self.target = row_keys(as_table(y.reshape(len(y), -1), fewest_rows=1))
        self.features = row_keys(table) if with_features else np.zeros_like(self.target)
        self.both = scattered(self.features) + self.target
        self.index = table.native.index if isinstance(table.native, pd.DataFrame) else None


def holds_test_rows(
    sample: Sample, is_tested: Array, X: object, y: Any, may_be_transformed: bool
) -> bool:
    """Return whether X and y have copies of the rows that are tested.

    If their columns are not the sample's, or a pipeline may have changed them, the target alone
    is compared. An X and y that differ in length are left for the model to refuse.
    """
    if sample.y is None or sparse.issparse(sample.y) or not np.ndim(y) or not len(y):
        return False
    order = np.argsort(sample.origin)  # A panel's rows go back to the caller's order.
    ours, theirs = sample.table.take(order), as_table(X, fewest_rows=1)
    if theirs.n_rows != len(y):
        return False
    if theirs.has_names and all(name in ours for name in theirs.names):
        ours = ours.select([ours.position(name, "X") for name in theirs.names])

    def has_copies(with_features: bool) -> bool:
        our_keys = Keys(ours, sample.target[order], with_features)
        their_keys = Keys(theirs, np.asarray(y), with_features)
        return _has_copies(our_keys, their_keys, is_tested[order], with_features and _is_fine(ours))

    is_comparable = len(theirs.names) == len(ours.names)
    if is_comparable and has_copies(with_features=True):
        return True
    return (may_be_transformed or not is_comparable) and has_copies(with_features=False)


def _has_copies(ours: Keys, theirs: Keys, is_tested: Array, is_fine: bool) -> bool:
    """Return whether equal rows are too many for chance, by either of two tests.

    A run of their rows lines up with our n by chance with at most n × prod(repeats / n), where a
    row's repeats are how often it is among ours. A row that equals the one before is left out of
    the product, since both tables may be sorted.

    One of their m rows meets a lone row of ours by chance about as often as one of ours has just
    one equal. So among meetings and such pairs, the meetings are binomial with p = 2m / (2m + n).
    """
    codes, _ = pd.factorize(np.append(ours.both, theirs.both))
    own, other = np.split(codes, [len(ours.both)])
    repeats = np.bincount(own)[own]
    for rows in _lined_up(own, other, ours.index, theirs.index):
        changes = rows[1:][np.diff(own[rows]) != 0]
        by_chance = len(own) * np.prod(repeats[changes] / len(own))
        if is_tested[rows].any() and by_chance < FALSE_ALARM:
            return True
    n_met = (is_tested & (repeats == 1) & np.isin(own, other)).sum()
    if not n_met or _is_a_rerun(ours, theirs):
        return False
    n_pairs = np.ceil((is_tested & (repeats == 2)).sum() / 2)
    p = 2 * len(other) / (2 * len(other) + len(own))
    return is_fine or bool(special.bdtrc(n_met - 1, int(n_met + n_pairs), p) < FALSE_ALARM)


def _lined_up(
    own: Array, other: Array, own_index: pd.Index | None, other_index: pd.Index | None
) -> Iterator[Array]:
    """Yield rows of ours that equal theirs one for one: as a slice, or by their index labels."""
    first_byte = own.tobytes().find(other.tobytes())
    if first_byte >= 0 and first_byte % own.itemsize == 0:
        yield first_byte // own.itemsize + np.arange(len(other))
    if own_index is not None and other_index is not None and own_index.is_unique:
        rows = own_index.to_flat_index().get_indexer(other_index.to_flat_index())
        if np.array_equal(own[rows[rows >= 0]], other[rows >= 0]):
            yield rows[rows >= 0]


def _is_a_rerun(ours: Keys, theirs: Keys) -> bool:
    """Return whether the same features come with other outcomes, as when a grid is run again."""
    targets = pd.Series(ours.target, ours.features)
    targets = targets[~targets.index.duplicated(keep=False)]
    rows = targets.index.get_indexer(pd.Index(theirs.features))
    agrees = targets.to_numpy()[rows[rows >= 0]] == theirs.target[rows >= 0]
    return bool(agrees.sum() < AGREEING * len(agrees))


def _is_fine(table: Table) -> bool:
    """Return whether two columns have fractions that never repeat, so no rows meet by chance."""
    if sparse.issparse(table.native):
        return False
    columns = (table.column(j) for j in range(len(table.names)))
    fractions = (each for each in columns if each.dtype.kind == "f" and (each > each.round()).any())
    return sum(len(pd.unique(each)) == len(each) for each in fractions) >= 2
