"""Whether rows resemble their neighbours, as they do in a time series."""

import numpy as np
import pandas as pd
from scipy import fft

from shufflewise._inference.rarity import is_unusual
from shufflewise._utils.arrays import Array

ROWS_CHECKED = 20_000
"""So many give an autocorrelation to within about 0.01."""
SLIGHT = 0.1
"""An autocorrelation of errors below this widens an interval by a tenth at most."""
BY_CHANCE = 4
"""Standard errors of an autocorrelation, each 1 / sqrt(rows). Chance all but never gives more."""
LUCKY_PAIRS = 3
"""So many pairs of outliers, or of a rare class, may lie side by side by chance."""
RUNS_APART = 4
"""A run of so many correlation times is nearly independent of the next."""
FEW_CLASSES = 10
"""Numbers with no more values than this may be classes, which can be sorted in any order."""
ROUNDING = 1e-12
"""Errors whose squares are this share of the target's are those of a perfect model."""


def run_length(y: Array, predictions: object, rows: Array) -> int:
    """Return how many neighbours must count as one, judging by the model's errors in `rows`.

    That is `RUNS_APART` times the errors' correlation time, 1 + 2 sum(autocorrelation at lag k),
    where k runs from 1 for as long as the autocorrelation is positive.
    """
    rows = rows[:ROWS_CHECKED]
    if not len(rows):
        return 1
    y = y.reshape(len(y), -1)[:, 0]
    numbers = _as_numbers(y[rows])
    errors = _unexplained(numbers, predictions, rows)
    errors = errors - errors.mean()
    is_rounding = errors @ errors <= ROUNDING * (numbers @ numbers)
    if is_rounding or not _is_serial(errors, SLIGHT) or _is_sorted(y):
        return 1
    covariances = fft.irfft(abs(fft.rfft(errors, 2 * len(errors))) ** 2)[: len(errors)]
    lasting = covariances[: np.append(covariances <= 0, True).argmax()]
    return int(np.ceil(RUNS_APART * (2 * lasting.sum() / lasting[0] - 1)))


def follows_its_neighbours(y: Array, least: float) -> bool:
    """Return whether a target's autocorrelation is above `least`, without its being sorted."""
    return _is_serial(_as_numbers(y[:ROWS_CHECKED]), least) and not _is_sorted(y)


def _unexplained(y: Array, predictions: object, rows: Array) -> Array:
    """Return y less its least-squares fit on the predictions, if those are finite numbers."""
    if not (isinstance(predictions, np.ndarray) and predictions.dtype.kind in "biuf"):
        return y
    outputs = predictions[rows].reshape(len(rows), -1).astype(np.float64)
    if not np.isfinite(outputs).all():  # Scoring will refuse them.
        return y
    outputs = _near_one(outputs)
    outputs -= outputs.mean(axis=0)
    return np.asarray(y - outputs @ np.linalg.lstsq(outputs.T @ outputs, outputs.T @ y)[0])


def _as_numbers(y: Array) -> Array:
    """Return a target centred on 0. Classes become whether a row is outside the commonest."""
    y = y if y.dtype.kind in "biuf" else is_unusual(y)
    numbers = _near_one(np.nan_to_num(y.astype(np.float64), posinf=0, neginf=0))
    return np.asarray(numbers - numbers.mean())


def _near_one(values: Array) -> Array:
    """Rescale, so that squares stay within range."""
    return np.asarray(values / (abs(values).max(initial=0) or 1))


def _is_serial(values: Array, least: float) -> bool:
    """Return whether sum(x_t x_{t-1}) / sum(x²) is above `least` and chance, lucky pairs aside."""
    needed = max(least, BY_CHANCE / np.sqrt(len(values))) * (values @ values)
    products = values[1:] * values[:-1]
    return bool(products.sum() > needed and np.sort(products)[:-LUCKY_PAIRS].sum() > needed)


def _is_sorted(y: Array) -> bool:
    """Return whether y is sorted, which makes neighbours alike whatever the rows are."""
    codes, distinct = pd.factorize(y)
    values = pd.Index(codes if len(distinct) <= FEW_CLASSES or y.dtype.kind not in "iuf" else y)
    return bool(values.is_monotonic_increasing or values.is_monotonic_decreasing)
