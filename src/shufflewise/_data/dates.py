"""Dates as people write them."""

import re
from typing import Any

import pandas as pd

from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

_TIME = r"[ T]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?$"
_YEARS = ("%Y", "%y")
ORDERS = {
    "dmy": [f"%d{mark}%m{mark}{year}" for mark in "/-." for year in _YEARS],
    "mdy": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in _YEARS],
    "ymd": [f"%y{mark}%m{mark}%d" for mark in "/-."],
}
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
TRIED_ON = 200


class AmbiguousDate(BadInput):
    pass


def parse_dates(texts: Any, order: str | None = None) -> pd.Series:
    """Read distinct texts in the one format that fits most of them. The others become NaT."""
    texts = pd.Series(texts, dtype=object).str.strip()
    some = texts.iloc[:: 1 + len(texts) // TRIED_ON]
    if some.str.contains(r"\d\d").mean() <= 0.5:
        return pd.Series(pd.NaT, texts.index, "datetime64[us]")
    if some.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
        stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
        return stamps.dt.tz_localize(None)
    days = _as_days(texts)
    some = days[some.index]

    def best(formats: list[str]) -> pd.Series:
        fitting = max(formats, key=lambda each: _parse(some, each).count())
        return _parse(days, fitting)

    orders = [order] if order else ["dmy", "mdy"]
    readings = [best(UNAMBIGUOUS), *(best(ORDERS[each]) for each in orders)]
    dates, rival, *_ = sorted(readings, key=pd.Series.count, reverse=True)
    if dates.count() == rival.count() > len(texts) / 2 and not dates.equals(rival):
        doubtful = texts[dates.notna() & (dates != rival)].iloc[0]
        raise AmbiguousDate(f"{quoted(doubtful)} could have the day or the month first")
    # Nearly any 31.01.23 could also be in 2031, so doubt it only if that is much more regular.
    rival = best(ORDERS["ymd"])
    if (
        not order
        and rival.count() >= max(dates.count(), len(texts) / 2)
        and (rival.count() > dates.count() or 2 * unevenness(rival) < unevenness(dates))
    ):
        raise AmbiguousDate(f"{quoted(texts[rival.notna()].iloc[0])} could have the year first")
    return dates + _time_of_day(texts)


def unevenness(dates: pd.Series) -> float:
    steps = dates.dropna().drop_duplicates().sort_values().diff()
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
    parts = texts.str.extract(_TIME)
    hours, minutes, seconds = (parts[i].astype(float).fillna(0) for i in range(3))
    hours = hours.where(parts[3].isna(), hours % 12 + 12 * parts[3].isin(["PM", "pm", "Pm"]))
    return pd.to_timedelta(3600 * hours + 60 * minutes + seconds, unit="s")
