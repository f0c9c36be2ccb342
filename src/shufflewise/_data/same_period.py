"""Which dates are one period in all but spelling, such as two closing times or two month ends.

Times are distinct, in order, and in days since 1970. A grouping gives each time's period, from 0.
"""

from dataclasses import dataclass

import numpy as np

from shufflewise._utils.arrays import Array

CLOSE = 0.2  # Of an asset's shortest step: five days of a month, or one of a week.
FURTHEST = 7  # Days. No holiday moves the end of a quarter or a year further.
WEEKLY = 5  # Days. With steps this long, a weekend stands for its Friday.
CLEARLY_FEWER = 0.98  # Weekends save a sixth of the days. The table's two ends save only one.
SAME_SIZE = 1.25  # A period that is split has as many rows as a whole one, not twice as many.
EVEN = 0.6  # Of the steps are equal among bars. Among two closing times, only half can be.
FEWEST_ROWS = 3  # Labels with fewer are events in a series, not cross-sections.
SECOND = 1 / 86_400


@dataclass(frozen=True)
class Steps:
    """Each pair of successive rows of one asset, as positions among the times."""

    earlier: Array
    later: Array

    @classmethod
    def of(cls, times: Array, assets: Array) -> "Steps":
        n_times = times.max(initial=0) + 1
        assets, times = np.divmod(np.sort(assets * n_times + times), n_times)
        is_step = (np.diff(assets) == 0) & (np.diff(times) > 0)
        return cls(times[:-1][is_step], times[1:][is_step])

    def fit(self, grouping: Array) -> bool:
        """Whether no asset would be twice in a period."""
        return bool((grouping[self.earlier] != grouping[self.later]).all())


def group_by_assets(times: Array, steps: Steps) -> Array:
    """Join the times of one day, and then those far closer together than any asset's steps."""
    days = _by_day(times)
    if not steps.fit(days):
        days = np.arange(len(times))
    starts = times[np.unique(days, return_index=True)[1]]
    shortest = (starts[days[steps.later]] - starts[days[steps.earlier]]).min()
    periods = _by_closeness(starts, shortest)[days]
    # The first of a month is close to the end of the one before, but may name its own month.
    dates = np.floor(times).astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    is_bound = (dates == months) | (months + 1 - dates <= np.timedelta64(FURTHEST, "D"))
    by_month = _numbered(months)
    if is_bound.all() and by_month[-1] < periods[-1] and steps.fit(by_month):
        return by_month
    return periods


def group_by_sizes(times: Array, sizes: Array) -> tuple[Array, int | None]:
    """Without assets, join close times if their rows add up to those of the periods around them.

    Also return the first of two times that may or may not be one period, if the sizes cannot tell.
    """
    apart, gaps = np.arange(len(times)), np.sort(np.diff(times))
    usual_step = gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)]  # Half the time is in such.
    periods = min(_by_day(times), _by_closeness(times, usual_step), key=np.max)
    is_split, totals = np.bincount(periods) > 1, np.bincount(periods, sizes)
    if not is_split.any():
        return apart, None
    if not is_split.all():
        around = np.interp(np.flatnonzero(is_split), np.flatnonzero(~is_split), totals[~is_split])
        if np.median(totals[is_split] / around) <= SAME_SIZE:
            return periods, None
    are_bars = np.mean(abs(gaps - np.median(gaps)) < SECOND) > EVEN
    if are_bars or is_split.mean() <= 0.5 or np.median(sizes) < FEWEST_ROWS:
        return apart, None
    return apart, int(np.diff(periods).argmin())


def _by_day(times: Array) -> Array:
    """A day starts at midnight, unless weekends show that the labels are from another zone."""
    by_date = _numbered(np.floor(times))
    hours = np.unique(np.floor((times + SECOND) % 1 * 24))
    best = min((_numbered(np.floor(times + SECOND - hour / 24)) for hour in hours), key=np.max)
    return best if best[-1] + 1 < CLEARLY_FEWER * by_date[-1] else by_date


def _by_closeness(times: Array, step: float) -> Array:
    """Join tight clusters that lie well apart. Staggered assets make a chain instead."""
    close = min(CLOSE * step, FURTHEST) + SECOND
    weekday = (np.floor(times) + 3) % 7  # 1970 began on a Thursday.
    working = times - np.maximum(weekday - 4, 0) * (step >= WEEKLY)

    def distance(first: Array, last: Array) -> Array:
        return np.asarray(np.minimum(times[last] - times[first], working[last] - working[first]))

    apart = np.arange(len(times))
    gaps = distance(apart[:-1], apart[1:])
    firsts = np.flatnonzero(np.append(True, gaps > close))
    lasts = np.append(firsts[1:], len(times)) - 1
    is_tight = np.repeat(distance(firsts, lasts) <= close, lasts - firsts + 1)
    are_well_apart = 2 * np.sum(gaps > 2 * close) > np.sum(gaps > close)
    if is_tight.mean() <= 0.5 or not are_well_apart:
        return apart
    return np.append(0, np.cumsum((gaps > close) | ~is_tight[1:]))


def _numbered(rising: Array) -> Array:
    return np.append(0, np.cumsum(rising[1:] != rising[:-1]))
