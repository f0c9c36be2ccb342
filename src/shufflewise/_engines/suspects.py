"""The rows in which a misreading of a model is likeliest to show."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._data.table import Table
from shufflewise._engines.matrices import pieces
from shufflewise._models.forms import Matrix
from shufflewise._utils.arrays import Array

ROWS_SEARCHED = 4096
"""A value that is in two rows of a thousand is then hardly ever missed."""
GLANCE = 64
"""Among so many rows, a column of codes repeats itself and a measurement does not."""
FAR_BEYOND = 0.5
"""As a share of the chosen rows' range. A bell curve's own tails do not reach so far."""
ROWS_PER_FLAW = 16
"""A model that refuses NaN or infinity does so in any row, so a few of each are enough."""


def unusual_rows(table: Table, chosen: Array, most: int) -> Array:
    """Return rows with a level, a gap or an extreme that the `chosen` rows lack.

    They come from the caller's own table, since a misreading may make a rare value look usual.
    """
    if len(chosen) == table.n_rows:
        return chosen[:0]
    spaced = np.linspace(0, table.n_rows - 1, min(ROWS_SEARCHED, table.n_rows), dtype=np.intp)
    rows = np.append(chosen, np.setdiff1d(spaced, chosen))
    some = table.take(rows)
    is_numeric = np.array(table.numeric())
    numeric = np.flatnonzero(is_numeric)
    with_levels = np.flatnonzero(~is_numeric)
    extremes = np.empty(0, np.intp)
    if len(numeric):
        numbers = some.select(numeric.tolist()).matrix([np.float64, np.float32])
        extremes, is_coded = _extremes(numbers, len(chosen))
        with_levels = np.append(with_levels, numeric[is_coded])
    levels = _new_levels(some, with_levels, len(chosen))
    n_levels = most - min(most // 2, len(extremes))  # Extremes get up to half of the room.
    return np.asarray(rows[pd.unique(np.append(levels[:n_levels], extremes))[:most]])


def _extremes(numbers: Matrix, n_chosen: int) -> tuple[Array, Array]:
    """Return the rows that go far beyond the first `n_chosen`, and which columns hold codes.

    In a sparse matrix, those are the first rows to fill each column. In a dense one, NaN counts as
    both the least and the greatest value, so a gap is found too.
    """
    if sparse.issparse(numbers):
        entries = numbers.tocoo()
        first = np.unique(entries.col, return_index=True)[1]
        rows = entries.row[first][np.argsort(-np.bincount(entries.col)[entries.col[first]])]
        return rows[rows >= n_chosen], np.zeros(numbers.shape[1], bool)
    by_column = np.ascontiguousarray(numbers.T)
    n_different = np.count_nonzero(np.diff(np.sort(by_column[:, :GLANCE])), axis=1) + 1
    is_coded = (n_different > 2) & (n_different < min(GLANCE, len(numbers)))
    ends = np.stack([by_column.argmin(axis=1), by_column.argmax(axis=1)])
    values = by_column[np.arange(len(by_column)), ends]
    low = by_column[:, :n_chosen].min(axis=1)
    high = by_column[:, :n_chosen].max(axis=1)
    with np.errstate(all="ignore"):
        beyond = np.maximum(low - values, values - high) / (high - low)
    beyond = np.nan_to_num(beyond, nan=np.inf).ravel()
    order = np.argsort(-beyond, kind="stable")[: np.count_nonzero(beyond > FAR_BEYOND)]
    rows = ends.ravel()[order]
    return rows[rows >= n_chosen], is_coded


def _new_levels(table: Table, columns: Array, n_chosen: int) -> Array:
    """Return the first row of each level that the chosen rows lack, the commonest levels first.

    Codes are given in order of appearance, so their running maximum steps at each new level.
    """
    rows = [np.empty(0, np.intp)]
    sizes = [np.empty(0, np.intp)]
    for j in columns.tolist():
        with suppress(TypeError):  # Lists and the like have no levels.
            codes = pd.factorize(table.column(j), use_na_sentinel=False)[0]
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            rows.append(firsts[firsts >= n_chosen])
            sizes.append(np.bincount(codes)[firsts >= n_chosen])
    return np.asarray(np.concatenate(rows)[np.argsort(-np.concatenate(sizes), kind="stable")])


def surprising_rows(predictions: Array, target: Array, classes: Array | None, most: int) -> Array:
    """Return the rows that miss their targets most, and those with the most extreme predictions.

    A row that is misread enough to move a score is usually one or the other. Each extreme gets an
    eighth of the room, and the misses get the rest.
    """
    if predictions.dtype.kind != "f":
        return np.empty(0, np.intp)
    outputs = predictions.reshape(len(predictions), -1)
    found = [_largest(side * outputs[:, -1], most // 8) for side in (-1, 1)]
    misses = _misses(outputs[: len(target)], target, classes)  # Further rows are only donors.
    if misses is not None:
        found.append(_largest(misses, most - most // 4))
    return np.concatenate(found)


def _misses(outputs: Array, target: Array, classes: Array | None) -> Array | None:
    """Return how badly each row is predicted, on any scale, or None if that cannot be told."""
    if classes is not None and target.ndim == 1:
        codes = pd.Index(classes).get_indexer(target)
        if outputs.shape[1] == 1:  # One score, for the second class.
            return np.where(codes == 1, -outputs[:, 0], outputs[:, 0])
        return np.asarray(-outputs[np.arange(len(codes)), codes.clip(0, outputs.shape[1] - 1)])
    if target.dtype.kind not in "biuf":
        return None
    truth = target.reshape(len(target), -1)
    return np.asarray(abs(outputs[:, -1] - truth[:, -1]))


def _largest(values: Array, count: int) -> Array:
    return np.argpartition(values, max(0, len(values) - count))[-count:]


def non_finite_rows(matrix: Matrix) -> Array:
    """Return some rows with NaN and some with infinity, which the model may well refuse."""
    flaws = (np.isnan, np.isinf)
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        by_flaw = [entries.row[is_flawed(entries.data)] for is_flawed in flaws]
    else:
        has_flaw = np.zeros((len(flaws), matrix.shape[0]), bool)
        for rows in pieces(matrix):
            values = matrix[rows]
            if not np.isfinite(values).all():
                has_flaw[:, rows] = [is_flawed(values).any(axis=1) for is_flawed in flaws]
        by_flaw = [np.flatnonzero(each) for each in has_flaw]
    return np.concatenate([rows[:: 1 + len(rows) // ROWS_PER_FLAW] for rows in by_flaw])
