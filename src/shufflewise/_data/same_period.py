"""Which dates are one period in all but spelling, such as two closing times or two month ends.

Times are distinct, in order, and in days since 1970. A grouping gives each time's period, from 0.
"""

import numpy as np

from shufflewise._utils.arrays import Array

CLOSE = 0.2
"""Times are close within this share of a step: five days of a month, or one of a week."""
FURTHEST = 7
"""Days. No holiday moves the end of a quarter or a year further."""
WEEKLY = 5
"""Days. With steps this long, a weekend stands for its Friday."""
CLEARLY_FEWER = 0.98
"""Of the days. Another zone's weekends save a sixth of them, and the table's two ends only one."""
SAME_SIZE = 1.25
"""Times the rows of a whole period. One that is split has as many, and not twice as many."""
EVEN = 0.6
"""More than this share of steps are equal among intraday bars. Of two closing times, half are."""
FEWEST_ROWS = 3
"""Labels with fewer rows are events in a series, not cross-sections."""
SECOND = 1 / 86_400
"""In days: the allowance for rounding."""


class Steps:
    """Each pair of successive rows of one asset: `earlier` and `later` are positions in time."""

    def __init__(self, times: Array, assets: Array) -> None:
        n_times = times.max(initial=0) + 1
        assets, times = np.divmod(np.sort(assets * n_times + times), n_times)
        is_step = (np.diff(assets) == 0) & (np.diff(times) > 0)
        self.earlier = times[:-1][is_step]
        self.later = times[1:][is_step]

    def fit(self, grouping: Array) -> bool:
        """Return whether the grouping leaves no asset twice in a period."""
        return bool((grouping[self.earlier] != grouping[self.later]).all())


def group_by_assets(times: Array, steps: Steps) -> Array:
    """Join the times of one day, and then those far closer together than any asset's steps.

    The first of a month is close to the end of the one before, but may name its own month. So if
    all the times are at a month's start or end, they go by month where that gives fewer periods.
    """
    days = _by_day(times)
    if not steps.fit(days):
        days = np.arange(len(times))
    starts = times[np.flatnonzero(np.diff(days, prepend=-1))]
    shortest_step = (starts[days[steps.later]] - starts[days[steps.earlier]]).min()
    periods = _by_closeness(starts, shortest_step)[days]
    dates = _dates(times)
    months = dates.astype("datetime64[M]")
    next_months = months + np.timedelta64(1, "M")
    is_start_or_end = (dates == months) | (next_months - dates <= np.timedelta64(FURTHEST, "D"))
    by_month = _numbered(months)
    is_monthly = is_start_or_end.all() and by_month.max() < periods.max() and steps.fit(by_month)
    return by_month if is_monthly else periods


def group_by_sizes(times: Array, sizes: Array) -> tuple[Array, int | None]:
    """Without assets, join close times if their rows add up to those of the periods around them.

    Also return the first of two times that may or may not be one period, if the sizes cannot tell.
    Then no times are joined. The usual step is the one that half the time is spent in.
    """
    apart = np.arange(len(times))
    gaps = np.sort(np.diff(times))
    usual_step = gaps[np.searchsorted(np.cumsum(gaps), gaps.sum() / 2)]
    periods = min(_by_day(times), _by_closeness(times, usual_step), key=np.max)
    is_split = np.bincount(periods) > 1
    if not is_split.any():
        return apart, None
    if not is_split.all():
        totals = np.bincount(periods, sizes)
        around = np.interp(np.flatnonzero(is_split), np.flatnonzero(~is_split), totals[~is_split])
        if np.median(totals[is_split] / around) <= SAME_SIZE:
            return periods, None
    are_bars = np.mean(abs(gaps - np.median(gaps)) < SECOND) > EVEN
    if are_bars or is_split.mean() <= 0.5 or np.median(sizes) < FEWEST_ROWS:
        return apart, None
    return apart, int(np.diff(periods).argmin())


def _by_day(times: Array) -> Array:
    """Group by day, from midnight, unless weekends show that the labels are from another zone."""
    by_date = _numbered(np.floor(times))
    hours = np.unique(np.floor((times + SECOND) % 1 * 24))
    best = min((_numbered(np.floor(times + SECOND - hour / 24)) for hour in hours), key=np.max)
    return best if best.max() + 1 < CLEARLY_FEWER * by_date.max() else by_date


def _by_closeness(times: Array, step: float) -> Array:
    """Join close times, if most lie in tight clusters and most of those lie well apart.

    Assets that report on staggered dates make a long chain of close times, which is left alone.
    """
    close = min(CLOSE * step, FURTHEST) + SECOND
    days_past_friday = _dates(times) - np.busday_offset(_dates(times), 0, roll="backward")
    working = times - days_past_friday.astype(int) if step >= WEEKLY else times

    def distance(first: Array, last: Array) -> Array:
        return np.asarray(np.minimum(times[last] - times[first], working[last] - working[first]))

    apart = np.arange(len(times))
    gaps = distance(apart[:-1], apart[1:])
    firsts = np.flatnonzero(np.append(True, gaps > close))
    lasts = np.append(firsts[1:], len(times)) - 1
    is_tight = np.repeat(distance(firsts, lasts) <= close, lasts - firsts + 1)
    are_well_apart = np.sum(gaps > 2 * close) > np.sum(gaps > close) / 2
    if is_tight.mean() <= 0.5 or not are_well_apart:
        return apart
    return np.append(0, np.cumsum((gaps > close) | ~is_tight[1:]))


def _dates(times: Array) -> Array:
    return np.asarray(np.floor(times), np.int64).astype("datetime64[D]")


def _numbered(rising: Array) -> Array:
    """Return the grouping in which equal values are one period."""
    return np.append(0, np.cumsum(rising[1:] != rising[:-1]))
