"""A horizon counts an asset's own rows. Assets skip periods, so in the calendar it may be longer.

Periods and assets are codes from 0, one for each row.
"""

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array

MOST_ROWS = 0.9
"""The share of rows whose reach the intervals allow for, lest one sparse asset decide."""


def target_ends(periods: Array, assets: Array, horizon: int) -> Array:
    """Return the period of each row's asset `horizon` rows later.

    Past its last row, an asset is taken to go on at its average pace.
    """
    order = np.argsort(assets * (periods.max() + 1) + periods, kind="stable")
    times = periods[order]
    sizes = np.bincount(assets)
    last = np.cumsum(sizes)[assets[order]] - 1
    n_steps = sizes[assets[order]] - 1
    pace = np.maximum(1, (times[last] - times[last - n_steps]) / np.maximum(1, n_steps))
    later = np.arange(len(order)) + horizon
    ends = np.empty_like(periods)
    ends[order] = times[np.minimum(later, last)] + np.ceil(np.maximum(0, later - last) * pace)
    return ends


def usual_span(spans: Array, assets: Array) -> int:
    """Return a span in periods that the median one of an asset stays within, for most rows."""
    by_asset = pd.Series(spans).groupby(assets).transform("median")
    return int(by_asset.quantile(MOST_ROWS, interpolation="lower"))


def span_of(periods: Array, assets: Array, horizon: int) -> int:
    """Return how many periods `horizon` of an asset's own steps cover, for most rows."""
    periods, assets = np.unique([periods, assets], axis=1)
    return usual_span(target_ends(periods, assets, horizon) - periods, assets)
