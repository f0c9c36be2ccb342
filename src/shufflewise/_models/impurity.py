"""Impurity importance: each feature's share of the total split gain."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from shufflewise._data.table import Table
from shufflewise._models import expected_by, read_gains, reading
from shufflewise._models.columns import Route
from shufflewise._models.forms import Estimator
from shufflewise._models.pipelines import unwrap
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput, Unsupported


def impurity_importance(estimator: Estimator) -> pd.Series:
    """Return each feature's share of the total split gain, in column order.

    The figure means the same for every tree library, which their own `feature_importances_` do
    not. It is measured on the training rows, and favours columns with many distinct values.

    Args:
        estimator: A fitted tree model, alone or at the end of a pipeline that treats each column
            by itself. The gain of an encoder's outputs goes back to their input column.

    Returns:
        Shares that add up to 1, or zeros if the model never splits.
    """
    if isinstance(estimator, BaseEstimator):
        check_is_fitted(estimator)
    inner = unwrap(estimator)
    try:
        with reading():
            gains = read_gains(inner.model)
            n_columns = expected_by(estimator).n_inputs or len(gains)
            shares = _shares(gains, inner.owners(n_columns), n_columns)
    except Unsupported as reason:
        name = type(inner.model).__name__
        raise BadInput(
            f"This {name} has no impurity importance: {reason}. Use permutation_importance."
        ) from None
    names = list(expected_by(estimator).names) or [f"x{j}" for j in range(len(shares))]
    return pd.Series(shares, pd.Index(names, name="feature"), name="impurity")


def shares_of(estimator: Estimator, table: Table, features: Sequence[Columns]) -> Array | None:
    """Return the share of each feature, or None if the model has no split gains."""
    route = Route(estimator, table, unwrap(estimator))
    try:
        shares = _shares(read_gains(route.inner.model), route.owners, len(table.names)).tolist()
    except Unsupported:
        return None
    return np.array([sum(shares[j] for j in feature) for feature in features])


def _shares(gains: Array, owners: Array, n_columns: int) -> Array:
    """Return each column's share: the gain of what was made from it, over the total gain.

    A split never loses, but rounding can leave a column's total just below zero.
    """
    if len(owners) != len(gains):
        raise Unsupported("its columns cannot be traced back to those of X")
    totals = np.bincount(owners, gains, n_columns).clip(0)
    return np.asarray(totals / (totals.sum() or 1))
