"""Data for the benchmarks. It needs only NumPy, so that any environment can make it."""

import numpy as np


def make_rows(n_rows, n_columns, seed=0):
    """Every column matters, each less than the one before, and the first three are not additive."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.tanh(X) @ (1 + np.arange(n_columns)) ** -0.7 + X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    return X, y + rng.normal(size=n_rows)
