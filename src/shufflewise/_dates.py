"""Dates and periods as people write them, and their order in time."""

import re
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array, quoted

_TIME = r"[ T]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AaPp][Mm])?$"
_YEARS = ("%Y", "%y")
DAY_FIRST = [f"%d{mark}%m{mark}{year}" for mark in "/-" for year in _YEARS]
MONTH_FIRST = [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in _YEARS]
UNAMBIGUOUS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m", "%Y/%m", "%Y.%m", "%YM%m"),
    *("%m/%Y", "%m-%Y", "%m.%Y", "%d.%m.%Y", "%d.%m.%y", "%Y %b", "%Y-%b", "%Y %B", "%G-W%V-%u"),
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


class AmbiguousDate(ValueError):
    pass


def parse_dates(texts: Any, day_first: bool | None = None) -> pd.Series:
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

    readings = [best(UNAMBIGUOUS)]
    readings += [best(DAY_FIRST)] if day_first is not False else []
    readings += [best(MONTH_FIRST)] if day_first is not True else []
    dates, *rivals = sorted(readings, key=pd.Series.count, reverse=True)
    if dates.count() == rivals[0].count() > len(texts) / 2 and not dates.equals(rivals[0]):
        doubtful = texts[dates.notna() & (dates != rivals[0])].iloc[0]
        raise AmbiguousDate(f"{quoted(doubtful)} could have the day or the month first")
    return dates + _time_of_day(texts)


def order_periods(labels: Array, argument: str) -> tuple[Array, pd.Index]:
    """Return each label's position in time, and the distinct labels in time order."""
    codes, distinct = pd.factorize(labels)
    times = pd.Index(distinct.tolist() if distinct.dtype.kind in "OU" else distinct)
    if times.inferred_type == "string":
        times = _times_of_texts(times.str.strip(), argument)
    elif times.inferred_type.startswith("mixed"):
        raise ValueError(f"{argument} mixes kinds of label, such as text and numbers.")
    place, _ = pd.factorize(times, sort=True)
    first = np.unique(place, return_index=True)[1]
    return place[codes], pd.Index(
        distinct[first].tolist() if distinct.dtype.kind in "OU" else distinct[first]
    )


def _times_of_texts(texts: pd.Index, argument: str) -> pd.Index:
    numbered = pd.Series(texts).str.extract(r"^(\D*)(\d+)$")  # Such as "202301" or "week 12".
    if numbered[0].nunique(dropna=False) == 1 and numbered[1].notna().all():
        return pd.Index(numbered[1].map(int))
    fix = "Convert it with pandas.to_datetime and a format."
    try:
        dates = parse_dates(texts)
    except AmbiguousDate as error:
        raise ValueError(f"In {argument}, {error}. {fix}") from None
    if dates.isna().any():
        stray = quoted(texts[dates.isna().argmax()])
        raise ValueError(f"In {argument}, {stray} has no known place in time. {fix}")
    return pd.Index(dates)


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
