"""How far ahead a target reaches, judging by how its successive values overlap.

A sum over h steps gains a term at each step and loses it h steps later, so its changes have a lone
negative autocorrelation at lag h: a spike. That holds, more faintly, for its rank and its sign.

A grid has a row for each time or step, a column for each entity, and NaN where there is no value.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, stats

from shufflewise._utils.arrays import Array

OVERLAPPING = 0.25
"""An autocorrelation that one-period returns never come near."""
COARSE = 3
"""A target with so few values, such as down, flat and up, shows only about half its overlap."""
BY_CHANCE = 2.5
"""Standard errors. In a small panel, chance gives large autocorrelations."""
CELLS_CHECKED = 2_000_000
"""Of a grid. More would cost time and tell no more."""
FADED = 0.05
"""An autocorrelation has faded when it is this share of the one at one step."""
SPIKE_ERRORS = 4.5
"""Standard errors that a spike needs. Chance seldom gives as many, even among a thousand lags."""
STANDS_OUT = 2
"""A spike is so many times the lags beside it. A target that fades smoothly has no such lag."""
LEVELLED = 0.75
"""The share of its fall within three times the lag that the autocorrelation has made at a spike.

The fall that overlap causes ends at the horizon, whereas that of a slow drift goes on.
"""
LAGS_FOR_NOISE = 20
"""Fewer lags say too little about their own scatter, which is wider if entities move together."""


@dataclass(frozen=True)
class Overlap:
    """What a target's own past says about its horizon."""

    autocorrelation: float | None = None
    """With the same entity's previous value. None if no entity recurs."""
    steps: int = 1
    """The horizon if it is clear, and otherwise how long the autocorrelation lasts."""
    is_clear: bool = True


def overlap_within_periods(periods: Array, assets: Array, target: pd.Series) -> Overlap:
    """Judge by the target's rank within each period, since that is what a panel scores."""
    codes, values = pd.factorize(target, sort=True)
    by_period = pd.Series(np.where(codes < 0, np.nan, codes)).groupby(periods)
    ranks = (by_period.rank() / (by_period.transform("count") + 1)).to_numpy()
    slight = OVERLAPPING / 2 if len(values) <= COARSE else OVERLAPPING
    return find_overlap(periods, assets, ranks, slight=slight, n_errors=BY_CHANCE)


def find_overlap(
    times: Array, entities: Array, outcome: Array, *, slight: float, n_errors: float
) -> Overlap:
    """Judge an outcome by row, which may be NaN. Times and entities are codes from 0.

    The autocorrelation at one step is mean(x_t x_{t-1}) / mean(x²), for the centred outcome x. It
    counts if it is above `slight`, and above `n_errors` standard errors of 1 / sqrt(pairs).

    A gap in an entity's rows may be a day without trading, or just a missing row. So lags are
    counted both in its own steps and in times, and the higher spike decides.
    """
    by_time, has_row = _grid(times, entities, outcome)
    n_starts_and_stops = np.diff(has_row, axis=0, prepend=False).sum(axis=0)
    has_gaps = (n_starts_and_stops > 2).any()
    by_step = by_time
    if has_gaps:
        by_step = np.take_along_axis(by_time, np.argsort(~has_row, axis=0, kind="stable"), axis=0)
    products = by_step[1:] * by_step[:-1]
    n_pairs = np.isfinite(products).sum()
    variance = np.nanmean(by_step**2) if n_pairs else 0
    if not variance:
        return Overlap()
    at_one_step = float(np.nanmean(products) / variance)
    if at_one_step <= max(slight, n_errors / np.sqrt(n_pairs)):
        return Overlap(at_one_step)

    longest_lag = max(2, int(has_row.sum(axis=0).max()) // 2)
    grids = [by_step, by_time] if has_gaps else [by_step]
    heights = np.max([_spike_heights(grid, longest_lag) for grid in grids], axis=0)
    if heights.any():
        return Overlap(at_one_step, int(heights.argmax()))
    autocorrelations, _ = _autocorrelations(by_step, longest_lag)
    faded_at = int(np.append(autocorrelations < FADED * at_one_step, True).argmax())
    return Overlap(at_one_step, max(2, faded_at), is_clear=False)


def _grid(times: Array, entities: Array, outcome: Array) -> tuple[Array, Array]:
    """Return a grid of the centred mean outcome, and which of its cells have a row."""
    n_times = times.max() + 1
    every_nth = 1 + n_times * entities.max() // CELLS_CHECKED
    is_chosen = entities % every_nth == 0
    width = entities.max() // every_nth + 1
    cells = times[is_chosen] * width + entities[is_chosen] // every_nth
    sums = np.bincount(cells, outcome[is_chosen], n_times * width).reshape(n_times, width)
    counts = np.bincount(cells, None, n_times * width).reshape(n_times, width)
    means = sums / np.where(counts, counts, np.nan)
    return means - np.nansum(means) / max(1, np.isfinite(means).sum()), counts > 0


def _spike_heights(grid: Array, longest_lag: int) -> Array:
    """Return, by lag, minus the autocorrelation of the changes if it is a spike, or else 0."""
    of_values, _ = _autocorrelations(grid, longest_lag)
    of_changes, n_pairs = _autocorrelations(np.diff(grid, axis=0), longest_lag + 1)
    heights = -of_changes
    heights[:2] = 0  # Any noise undoes itself at lag 1.
    n_errors = heights * np.sqrt(n_pairs)
    if len(n_errors) >= LAGS_FOR_NOISE:
        n_errors /= max(1, stats.median_abs_deviation(n_errors, scale="normal"))
    fallen = 1 - of_values
    spikes = np.zeros(len(fallen))
    for lag in np.flatnonzero(n_errors[:-1] > SPIKE_ERRORS):
        stands_out = heights[lag] > STANDS_OUT * max(heights[lag - 1], heights[lag + 1])
        if stands_out and fallen[lag] >= LEVELLED * fallen[lag : 3 * lag + 1].max():
            spikes[lag] = heights[lag]
    return spikes


def _autocorrelations(grid: Array, longest_lag: int) -> tuple[Array, Array]:
    """Return mean(x_t x_{t-lag}) / mean(x²) over all entities, and the pairs, by lag from 0."""
    size = fft.next_fast_len(len(grid) + longest_lag + 1, real=True)  # So that no lag wraps round.

    def lagged_products(values: Array) -> Array:
        power = (abs(fft.rfft(values, size, axis=0)) ** 2).sum(axis=1)
        return np.asarray(fft.irfft(power, size)[: longest_lag + 1])

    is_present = np.isfinite(grid)
    n_pairs = abs(lagged_products(is_present.astype(float)).round())
    covariances = lagged_products(np.where(is_present, grid, 0)) / np.maximum(n_pairs, 1)
    return covariances / (covariances[0] or 1), n_pairs
