"""Dates that were written as numbers, such as 20230131, and dates spread over several columns."""

import calendar
import re
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd

from shufflewise._files.columns import dates_by_code, dates_of_column, kind_of
from shufflewise._files.identifiers import IDENTIFIER
from shufflewise._utils.arrays import Array

FIRST_YEAR = 1800
LAST_YEAR = 2100
"""Births and forecasts lie between these years, and few other four-digit numbers do."""
FEWEST_DATES = 3
"""One or two numbers can look like dates by accident."""
TRIED_FIRST = 50
"""So many values rule out nearly every column of plain numbers, at no cost."""
DAY = pd.Timedelta(days=1)
NAMED_AS_TIME = re.compile(
    r"(?i:^(time|ts|dt|day|week|month|year|period|born|created|birthday|birthdate)$"
    r"|(^|[\W_])(?<!to.)(date|datetime|datum|fecha|timestamp|epoch|unix|dob)($|[\W_\d])"
    r"|[\W_](at|ts|dt)$)|[a-z]Date"
)
"""A name such as "Order date" or "created_at", but not "Income per year" or "candidate"."""
YEAR_FIRST = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
"""Layouts by their number of digits."""
EXCEL_START = pd.Timestamp("1899-12-30")
EXCEL_DAYS = (3_654, 73_051)
"""From 1910 to 2100, as days since Excel's start."""
LIKELY_SERIAL = 20_000
"""Late 1954. A column that ends before it likelier holds firsts of months, such as 010123."""
UNIX_SECONDS = (1e8, 4.1e9)
"""From 1973 to 2100. The range spans less than a factor of 1,000, so it tells the units apart."""
PARTS = ("month", "quarter", "day")
MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


def with_dates(X: pd.DataFrame, order: str | None, padded: Collection[str] = ()) -> pd.DataFrame:
    """Return the table with its numbers as dates where they spell dates.

    `order` is --dates. The `padded` columns were written with leading zeros.
    """
    X = X.copy(deep=False)
    for name, values in list(X.items()):
        dates = _as_dates(values, order, name in padded) if kind_of(values) == "number" else None
        if dates is not None:
            X[name] = dates
    return X


def as_days(dates: pd.Series) -> pd.Series:
    """Return days since 1970, whatever unit the dates are held in."""
    since = dates.to_numpy("datetime64[us]") - np.datetime64(0, "us")
    return pd.Series(since / np.timedelta64(1, "D"), dates.index, name=dates.name)


def joined_dates(X: pd.DataFrame) -> dict[Hashable, pd.Series]:
    """Return, by year column, the dates that it makes with a month or quarter, and a day."""
    by_name = {str(name).lower(): values for name, values in X.items()}
    joined = {}
    for name, years in by_name.items():
        if "year" not in name or kind_of(years) != "date":
            continue
        month, quarter, day = (by_name.get(name.replace("year", part)) for part in PARTS)
        within_year = quarter if month is None else month
        if within_year is None:
            continue
        used = [years, within_year]
        months = 3 * _part_numbers(quarter) - 2 if month is None else _part_numbers(month)
        parts = pd.DataFrame({"year": years.dt.year, "month": months, "day": 1})
        if day is not None and _part_numbers(day).count():
            used.append(day)
            parts["day"] = _part_numbers(day)
        dates = pd.to_datetime(parts.dropna(), errors="coerce").reindex(X.index)
        if dates.count():
            joined[years.name] = dates.rename(" + ".join(str(each.name) for each in used))
    return joined


def _part_numbers(part: pd.Series) -> pd.Series:
    """Read a part of a date, such as 3, "March" or "Q3". Anything else is NaN."""
    if kind_of(part) == "number":
        return part.where(part.between(1, 31))
    if kind_of(part) == "date":
        return pd.Series(np.nan, part.index)
    levels = part.cat.categories.astype(str).str.lower()
    numbers = pd.to_numeric(levels.str.lstrip("q"), errors="coerce").to_numpy(float)
    by_level = np.where(np.isnan(numbers), levels.str[:3].map(MONTHS).to_numpy(float), numbers)
    return _part_numbers(pd.Series(np.append(by_level, np.nan)[part.cat.codes], part.index))


def _as_dates(values: pd.Series, order: str | None, is_padded: bool) -> pd.Series | None:
    """Return a column of numbers as dates, or None unless they all spell dates."""
    name = str(values.name)
    is_named = bool(NAMED_AS_TIME.search(name))
    if not is_named and IDENTIFIER.search(name):
        return None
    numbers = values.to_numpy()
    some = numbers[~np.isnan(numbers)][:TRIED_FIRST]
    if not (len(some) and (is_named or _may_show_a_year(some))):
        return None
    codes, distinct = pd.factorize(numbers, sort=True)
    if len(distinct) < (1 if is_named else FEWEST_DATES) or not np.isfinite(distinct).all():
        return None
    dates = _showing_a_year(distinct, name, order)
    if dates is None and is_named:
        dates = _known_by_name(distinct, name, order, is_padded)
    return None if dates is None else dates_by_code(dates, codes).set_axis(values.index)


def _may_show_a_year(numbers: Array) -> bool:
    """Whether each number starts or ends with four digits that could be a year."""
    texts = (f"{number:.0f}" if number >= FIRST_YEAR else f"{number:.4f}" for number in numbers)
    return all(re.search(r"^(18|19|20)\d\d|(18|19|20)\d\d$", text) for text in texts)


def _showing_a_year(numbers: Array, name: str, order: str | None) -> pd.Series | None:
    """Read sorted, distinct numbers in which all four digits of the year appear."""
    if (numbers % 1).any():  # 2023.01 or 01.2023
        scaled = numbers * (100 if numbers[0] >= FIRST_YEAR else 10_000)
        is_month = numbers[0] >= 1 and numbers[-1] < LAST_YEAR + 1
        if not (is_month and np.allclose(scaled, scaled.round(), rtol=0, atol=1e-6)):
            return None
        numbers = scaled.round()
    if numbers[0] < FIRST_YEAR or numbers[-1] >= 10 ** max(YEAR_FIRST):
        return None
    whole = pd.Series(numbers.astype(np.int64))
    if _are_years(whole):
        return _parsed(whole, "%Y")
    if _are_years(whole // 10) and (whole % 10).between(1, 4).all():  # 20231 is a quarter.
        return _parsed(whole // 10 * 100 + whole % 10 * 3 - 2, "%Y%m")
    if NAMED_AS_TIME.search(name) and _are_firsts_of_months(whole):
        return _parsed(whole, "%y%m%d")
    for width, layout in YEAR_FIRST.items():
        if _are_years(whole // 10 ** (width - 4)) and (dates := _parsed(whole, layout)) is not None:
            return dates
    # Round amounts, such as 12,000 and 52,000, end in a year too.
    starts, years = divmod(whole, 10_000)
    if not (_are_years(years) and starts.nunique() > 1 and (years % 100 != 0).any()):
        return None
    if starts.between(1, 12).all():
        return _parsed(years * 100 + starts, "%Y%m")
    has_day_and_month = starts.between(101, 3112).all()  # From 01/01 to 31/12.
    return _in_three_parts(whole, 8, name, order) if has_day_and_month else None


def _known_by_name(
    numbers: Array, name: str, order: str | None, is_padded: bool
) -> pd.Series | None:
    """Read forms that any count or amount could take, in a column that is named as a time."""
    values = pd.Series(numbers)
    is_whole = not (numbers % 1).any()
    if _are_years(values):  # 2012.917
        starts = _parsed(values.astype(np.int64), "%Y")
        return None if starts is None else starts + values % 1 * 365 * DAY
    if is_whole and "date" in name.lower() and _may_have_three_parts(values, is_padded):  # 230131
        dates = _in_three_parts(values.astype(np.int64), 6, name, order)
        if dates is not None:
            return dates
    if is_whole and _are_weeks(values):
        return _parsed(values.astype(np.int64) * 10 + 1, "%G%V%u")
    for unit, per_second in {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}.items():
        # A birth may lie before 1970, so only the farthest value says what the unit is.
        if UNIX_SECONDS[0] <= values.abs().max() / per_second <= UNIX_SECONDS[1]:
            return pd.to_datetime(values, unit=unit)
    if values.between(*EXCEL_DAYS).all():
        return (EXCEL_START + values * DAY).dt.round("s")
    return None


def _may_have_three_parts(numbers: pd.Series, is_padded: bool) -> bool:
    """Whether six digits are likelier a day, a month and a year than weeks or Excel's days."""
    if _are_weeks(numbers):
        return bool((numbers % 100).max() <= 31)
    if numbers.between(*EXCEL_DAYS).all():
        return bool(is_padded or numbers.max() < LIKELY_SERIAL)
    return bool(numbers.between(101, 999_999).all())


def _are_firsts_of_months(whole: pd.Series) -> bool:
    """Whether they run like 191201 and 200101, which are hardly the Januaries of 1912 and 2001."""
    months = (whole // 100 % 100).between(1, 12).all() and (whole % 100 == 1).all()
    return bool(months and 180_000 < whole.min() < 200_000 and whole.max() < 1_000_000)


def _are_weeks(numbers: pd.Series) -> bool:
    """Whether they are ISO weeks, such as 202352."""
    return _are_years(numbers // 100) and bool((numbers % 100).between(1, 53).all())


def _are_years(numbers: pd.Series) -> bool:
    return bool(numbers.between(FIRST_YEAR, LAST_YEAR).all())


def _parsed(whole: pd.Series, layout: str) -> pd.Series | None:
    dates = pd.to_datetime(whole.astype(str), format=layout, errors="coerce")
    return dates if dates.notna().all() else None


def _in_three_parts(whole: pd.Series, width: int, name: str, order: str | None) -> pd.Series | None:
    """Read 31012023 just as 31/01/2023 would be read, doubts included."""
    texts = whole.astype(str).str.zfill(width)
    dates = dates_of_column(name, texts.str.replace(r"^(..)(..)", r"\1/\2/", regex=True), order)
    return dates if dates.notna().all() else None
