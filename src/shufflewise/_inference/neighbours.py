"""Whether rows resemble their neighbours, as they do in a time series."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from shufflewise._utils.arrays import Array

ROWS_CHECKED, FEW_CLASSES = 20_000, 10
SLIGHT, BY_CHANCE = 0.1, 4  # An autocorrelation, and a number of its standard errors.
LUCKY_PAIRS = 3
RUNS_APART = 4  # A run of so many correlation times is nearly independent of the next.


def run_length(y: Array, predictions: Any, rows: Array) -> int:
    """Return how many neighbours must count as one, judging by the model's errors in `rows`."""
    if not len(rows := rows[:ROWS_CHECKED]):
        return 1
    y = y.reshape(len(y), -1)[:, 0]
    errors = numbers = _as_numbers(y[rows])
    if isinstance(predictions, np.ndarray) and predictions.dtype.kind in "biuf":
        outputs = predictions[rows].reshape(len(rows), -1).astype(np.float64)
        if np.isfinite(outputs).all():  # Scoring will refuse the others.
            outputs = _near_one(outputs)
            outputs -= outputs.mean(axis=0)
            errors = errors - outputs @ np.linalg.lstsq(outputs.T @ outputs, outputs.T @ errors)[0]
    errors = errors - errors.mean()
    is_rounding = errors @ errors <= 1e-12 * (numbers @ numbers)
    if is_rounding or not _is_serial(errors, SLIGHT) or _is_sorted(y):
        return 1
    covariances = fft.irfft(abs(fft.rfft(errors, 2 * len(errors))) ** 2)[: len(errors)]
    lasting = covariances[: np.append(covariances <= 0, True).argmax()]
    return int(np.ceil(RUNS_APART * (2 * lasting.sum() / lasting[0] - 1)))


def follows_its_neighbours(y: Array, least: float) -> bool:
    """Whether a target has an autocorrelation of at least this, without being simply sorted."""
    return _is_serial(_as_numbers(y[:ROWS_CHECKED]), least) and not _is_sorted(y)


def _as_numbers(y: Array) -> Array:
    """Return a target centred on 0. Classes become whether a row is of the commonest."""
    if y.dtype.kind not in "biuf":
        codes = pd.factorize(y, use_na_sentinel=False)[0]
        y = codes == np.bincount(codes).argmax()
    numbers = _near_one(np.nan_to_num(y.astype(np.float64), posinf=0, neginf=0))
    return np.asarray(numbers - numbers.mean())


def _near_one(values: Array) -> Array:
    """Rescale, so that squares stay within range."""
    return np.asarray(values / (abs(values).max(initial=0) or 1))


def _is_serial(values: Array, least: float) -> bool:
    least = max(least, BY_CHANCE / np.sqrt(len(values)))
    products = values[1:] * values[:-1]
    if products.sum() <= least * (total := values @ values):
        return False
    # A few pairs of outliers, or of a rare class, may lie side by side by chance.
    return bool(np.sort(products)[:-LUCKY_PAIRS].sum() > least * total)


def _is_sorted(y: Array) -> bool:
    """Then neighbours are alike whatever the rows are. Classes may come in any order."""
    codes, distinct = pd.factorize(y)
    values = pd.Index(codes if len(distinct) <= FEW_CLASSES or y.dtype.kind not in "iuf" else y)
    return bool(values.is_monotonic_increasing or values.is_monotonic_decreasing)
