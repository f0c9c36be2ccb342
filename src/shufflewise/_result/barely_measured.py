"""Features that a shuffle can barely move, because rows that may swap values have much the same."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.association import explained_by
from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array, cut

# Shares of a column's variance that lie between strata, or between folds. A sorted column has
# three quarters of it between two folds, and more between more.
BETWEEN_STRATA, BETWEEN_FOLDS = 0.98, 0.7
ROWS, STRATA, FEWEST_PER_FOLD, COLUMNS_AT_ONCE = 1000, 100, 5, 1000


def confined(sample: Sample, features: Features, tested: Sequence[Array]) -> Array:
    """Return which features barely move. `tested` has each fold's rows, as in the caller's X."""
    stream, is_stuck = np.random.default_rng(0), np.zeros(len(sample.table.names), bool)
    if sparse.issparse(sample.table.native):
        return np.zeros(len(features), bool)
    if sample.strata is not None:
        # From a few strata only, so that even small ones appear with several rows.
        rows = np.flatnonzero(np.isin(sample.strata, stream.choice(sample.strata, STRATA)))
        rows = stream.choice(rows, min(ROWS, len(rows)), replace=False)
        is_stuck |= _share_between(sample, rows, sample.strata[rows]) >= BETWEEN_STRATA
    if len(tested) > 1 and not sample.panel:
        size = max(FEWEST_PER_FOLD, ROWS // len(tested))
        some = [stream.choice(rows, min(size, len(rows)), replace=False) for rows in tested]
        folds = np.repeat(np.arange(len(some)), [len(rows) for rows in some])
        rows = pd.Index(sample.origin).get_indexer(np.concatenate(some))
        is_stuck |= _share_between(sample, rows, folds) >= BETWEEN_FOLDS
    return np.array([is_stuck[list(group)].all() for group in positions(sample.table, features)])


def _share_between(sample: Sample, rows: Array, labels: Array) -> Array:
    # Text is numbered as it first appears, so rows in the order of their labels would make any
    # varied text seem to follow them.
    order = np.random.default_rng(0).permutation(len(rows))
    table, codes = sample.table.take(rows[order]), pd.factorize(labels[order])[0]
    columns = range(len(table.names))
    parts = (table.select(columns[some]) for some in cut(len(columns), COLUMNS_AT_ONCE))
    return np.concatenate([explained_by(codes, part) for part in parts])
