"""Dates as people write them."""

import re
from collections.abc import Iterable

import pandas as pd

from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

_TIME = r"[ T]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?$"
"""The time at the end of a text: its hours, minutes, seconds and half of the day."""
_YEARS = ("%Y", "%y")
ORDERS = {
    "dmy": [f"%d{mark}%m{mark}{year}" for mark in "/-." for year in _YEARS],
    "mdy": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in _YEARS],
    "ymd": [f"%y{mark}%m{mark}%d" for mark in "/-."],
}
"""Formats in which the same digits can be read in more than one order."""
UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%Y.%m", "%YM%m"),
    *("%m/%Y", "%m-%Y", "%m.%Y", "%d.%m.%Y", "%Y %b", "%Y-%b", "%Y %B", "%G-W%V-%u"),
    *(
        layout.format(month=month, year=year)
        for layout in (
            *("{month} {year}", "{month}-{year}", "{month}{year}", "{month} %d, {year}"),
            *("{month} %d {year}", "%d {month} {year}", "%d-{month}-{year}", "%d{month}{year}"),
        )
        for month in ("%b", "%B")
        for year in _YEARS
    ),
]
"""Formats that show which part is which. Of those that fit equally well, the first is used."""
LAST_DAYS = 3
"""A month's last working day is at most so many before its end."""
TRIED_ON = 200
"""Texts on which every format is tried. Only the best is then applied to them all."""


class AmbiguousDate(BadInput):
    """The texts can be read as dates in more than one way, or have no known order in time."""


def parse_dates(distinct: Iterable[str], order: str | None = None) -> pd.Series:
    """Read distinct texts in the one format that fits most of them. The others become NaT.

    `order` is a key of `ORDERS`. Without it, texts that fit two orders raise `AmbiguousDate`. But
    nearly any 31.01.23 could be in 2031, so the year is suspected of coming first only if more
    texts fit that way, or the dates are then tidier.
    """
    texts = pd.Series(distinct, dtype=object).str.strip()
    some = texts.iloc[:: 1 + len(texts) // TRIED_ON]
    if some.str.contains(r"\d\d").mean() <= 0.5:
        return pd.Series(pd.NaT, texts.index, "datetime64[us]")
    if some.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
        stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        return stamps.dt.tz_localize(None)
    days = _as_days(texts)
    some_days = days[some.index]

    def best(formats: list[str]) -> pd.Series:
        return _parse(days, max(formats, key=lambda each: _parse(some_days, each).count()))

    orders = [order] if order else ["dmy", "mdy"]
    readings = [best(UNAMBIGUOUS), *(best(ORDERS[each]) for each in orders)]
    dates, rival, *_ = sorted(readings, key=pd.Series.count, reverse=True)
    if dates.count() == rival.count() > len(texts) / 2 and not dates.equals(rival):
        doubtful = texts[dates.notna() & (dates != rival)].iloc[0]
        raise AmbiguousDate(f"{quoted(doubtful)} could have the day or the month first")
    rival = best(ORDERS["ymd"])
    is_in_doubt = not order and rival.count() >= max(dates.count(), len(texts) / 2)
    if is_in_doubt and (rival.count() > dates.count() or _is_tidier(rival, dates)):
        raise AmbiguousDate(f"{quoted(texts[rival.notna()].iloc[0])} could have the year first")
    return dates + _time_of_day(texts)


def _is_tidier(rival: pd.Series, dates: pd.Series) -> bool:
    """Whether a rival reading is twice as regular, spans half the time, or always starts a month.

    Ends of months always span little time if read the other way, as years from 2028 to 2031.
    """
    are_ends = (dates.dt.days_in_month - dates.dt.day).max() <= LAST_DAYS
    is_compact = not are_ends and rival.max() - rival.min() < (dates.max() - dates.min()) / 2
    is_regular = 2 * unevenness(rival) < unevenness(dates)
    return bool(is_regular or is_compact or (rival.dt.day == 1).all())


def unevenness(times: pd.Series | pd.Index) -> float:
    """Return the longest step between the distinct times over the median step: 1 if regular."""
    steps = pd.Series(times).dropna().drop_duplicates().sort_values().diff()
    return float(steps.max() / steps.median()) if steps.count() else 1.0


def _as_days(texts: pd.Series) -> pd.Series:
    """Leave out the time, and give quarters and weeks as their first month or day."""

    def month(match: re.Match[str]) -> str:
        return f"{match['year']}-{3 * int(match['quarter']) - 2}"

    for pattern, replacement in (
        (_TIME, ""),
        (r"^(?P<year>\d{4})[- ]?[Qq](?P<quarter>[1-4])$", month),
        (r"^[Qq](?P<quarter>[1-4])[- /]?(?P<year>\d{4})$", month),
        (r"^(\d{4})-?W(\d\d?)$", r"\1-W\2-1"),
    ):
        texts = texts.str.replace(pattern, replacement, regex=True)
    return texts


def _parse(days: pd.Series, layout: str) -> pd.Series:
    return pd.to_datetime(days, format=layout, errors="coerce").astype("datetime64[us]")


def _time_of_day(texts: pd.Series) -> pd.Series:
    """Return how long after midnight each text is, which is 0 if it gives no time."""
    parts = texts.str.extract(_TIME).set_axis(["hours", "minutes", "seconds", "half"], axis=1)
    half = parts.pop("half")
    time = parts.astype(float).fillna(0)
    hours = time.hours.mask(half.notna(), time.hours % 12)
    hours = hours.mask(half.isin(["PM", "pm", "Pm"]), hours + 12)
    return pd.to_timedelta(3600 * hours + 60 * time.minutes + time.seconds, unit="s")
