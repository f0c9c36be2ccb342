"""How far ahead a target reaches, judging by how its successive values overlap."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft, stats

from shufflewise._utils.arrays import Array

CELLS_CHECKED = 2_000_000  # Of entities by times. More would cost time and tell no more.
FADED = 0.05  # Of the autocorrelation at one step.
SPIKE_ERRORS = 4.5  # Standard errors. Chance seldom gives as many, even among a thousand lags.
STANDS_OUT = 2  # Times the lags beside it. A target that fades smoothly has no such lag.
LEVELLED = 0.75  # Of the fall within three times the lag. Overlap's fall ends at the horizon.
LAGS_FOR_NOISE = 20  # Fewer say too little about their own scatter.


@dataclass(frozen=True)
class Overlap:
    autocorrelation: float | None = None
    """With the same entity's previous value. None if no entity recurs."""
    steps: int = 1
    """The horizon if it is clear, and otherwise how long the autocorrelation lasts."""
    is_clear: bool = True


class _Spike(NamedTuple):
    height: float
    lag: int


def find_overlap(
    times: Array, entities: Array, outcome: Array, *, slight: float, n_errors: float
) -> Overlap:
    """Judge an outcome by row, which may be NaN. Times and entities are codes from 0.

    An autocorrelation counts if it is above `slight`, and above `n_errors` standard errors.

    A sum over h steps gains a term at each step and loses it h steps later, so its changes have a
    lone negative autocorrelation at lag h. That holds, more faintly, for its rank and its sign.
    """
    by_time, has_row = _grid(times, entities, outcome)
    by_step = by_time
    if (np.diff(has_row, axis=0, prepend=False).sum(axis=0) > 2).any():  # Some entity has gaps.
        by_step = np.take_along_axis(by_time, np.argsort(~has_row, axis=0, kind="stable"), axis=0)
    products = by_step[1:] * by_step[:-1]
    n_pairs = np.isfinite(products).sum()
    if not (n_pairs and (variance := np.nanmean(by_step**2))):
        return Overlap()
    first = float(np.nanmean(products) / variance)
    if first <= max(slight, n_errors / np.sqrt(n_pairs)):
        return Overlap(first)

    # A gap may be a day without trading, or just a missing row. The sharper spike tells which.
    grids = [by_step] if by_step is by_time else [by_step, by_time]
    longest = max(2, int(has_row.sum(axis=0).max()) // 2)
    levels = [_autocorrelations(grid, longest)[0] for grid in grids]
    if spikes := [spike for spike in map(_spike, grids, levels) if spike]:
        return Overlap(first, max(spikes).lag)
    lasts = int(np.append(levels[0] < FADED * first, True).argmax())
    return Overlap(first, max(2, lasts), is_clear=False)


def _grid(times: Array, entities: Array, outcome: Array) -> tuple[Array, Array]:
    """Return the centred mean outcome by time and entity, or NaN, and where there is a row."""
    n_times = times.max() + 1
    step = 1 + n_times * entities.max() // CELLS_CHECKED
    chosen, width = entities % step == 0, entities.max() // step + 1
    cells, outcome = times[chosen] * width + entities[chosen] // step, outcome[chosen]
    sums, counts = (np.bincount(cells, each, n_times * width) for each in (outcome, None))
    means = (sums / np.where(counts, counts, np.nan)).reshape(n_times, width)
    centre = np.nansum(means) / max(1, np.isfinite(means).sum())
    return means - centre, counts.reshape(n_times, width) > 0


def _spike(grid: Array, levels: Array) -> _Spike | None:
    """Return the lag at which the changes undo themselves, if one stands out."""
    changes, n_pairs = _autocorrelations(np.diff(grid, axis=0), len(levels))
    heights = np.append([0, 0], -changes[2:])  # Any noise undoes itself at lag 1.
    errors = heights * np.sqrt(n_pairs)
    if len(errors) >= LAGS_FOR_NOISE:  # Entities move together, which adds to the noise.
        errors /= max(1, stats.median_abs_deviation(errors, scale="normal"))
    fallen = 1 - levels
    spikes = [
        _Spike(float(heights[lag]), lag)
        for lag in np.flatnonzero(errors[:-1] > SPIKE_ERRORS).tolist()
        if heights[lag] > STANDS_OUT * max(heights[lag - 1], heights[lag + 1])
        and fallen[lag] >= LEVELLED * fallen[lag : 3 * lag + 1].max()
    ]
    return max(spikes, default=None)


def _autocorrelations(grid: Array, longest: int) -> tuple[Array, Array]:
    """Return those at lags 0 to `longest` down the columns, pooled, and how many pairs each has."""
    is_present = np.isfinite(grid)
    size = fft.next_fast_len(len(grid) + longest + 1, real=True)
    sums, counts = (
        fft.irfft((abs(fft.rfft(each, size, axis=0)) ** 2).sum(axis=1), size)[: longest + 1]
        for each in (np.where(is_present, grid, 0), is_present.astype(float))
    )
    n_pairs = abs(counts.round())
    covariances = sums / np.maximum(n_pairs, 1)
    return covariances / (covariances[0] or 1), n_pairs
