"""The order in time of a panel's periods, however they are written."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.dates import AmbiguousDate, parse_dates, unevenness
from shufflewise._data.same_period import Steps, group_by_assets, group_by_sizes
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

YEAR = r"(?:19|20)\d\d"
MIDNIGHT = r"^(\d{4}-\d\d-\d\d)(?:[ T]00:00(?::00(?:\.0+)?)? ?(?:Z|[-+][\d:]+)?)?$"
WITHOUT_CENTURY = {4: ("%y%m", "%m%y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y")}


@dataclass(frozen=True)
class Periods:
    places: Array
    """Each label's position in the calendar."""
    calendar: pd.Index
    """The latest label of each period, in time order."""
    doubt: str = ""
    """Why some labels may be one period, if the data cannot tell."""


def order_periods(labels: Any, argument: str) -> tuple[Array, pd.Index]:
    """Return each label's position in time, and the distinct labels in time order."""
    places, names, _ = _in_order(labels, argument)
    return places, names


def read_periods(
    labels: Any, argument: str, assets: Array | None = None, counts: Array | None = None
) -> Periods:
    """Order the labels, and join those that are one period in all but spelling.

    `assets` has a code beside each label, or -1. `counts` says how many rows each stands for.
    """
    places, names, times = _in_order(labels, argument)
    days = _in_days(times)
    if days is None or len(days) < 2:
        return Periods(places, names)
    steps = None if assets is None else Steps.of(places[assets >= 0], assets[assets >= 0])
    if steps and len(steps.later):
        grouping, doubtful = group_by_assets(days, steps), None
    else:
        grouping, doubtful = group_by_sizes(days, np.bincount(places, counts))
    doubt = ""
    if doubtful is not None:
        doubt = (
            f"In {argument}, {quoted(names[doubtful])} and {quoted(names[doubtful + 1])} may be "
            "two periods, or one period of different assets."
        )
    return Periods(grouping[places], names[np.cumsum(np.bincount(grouping)) - 1], doubt)


def _in_days(times: pd.Index) -> Array | None:
    """Return days since 1970 if these are dates. Other labels say nothing of closeness."""
    if times.inferred_type == "integer" and 19_000_101 <= times[0] <= times[-1] <= 20_991_231:
        times = pd.to_datetime(times.astype(str), format="%Y%m%d", errors="coerce")
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans:
        return None
    # Local time shows where a day begins, unless it runs backwards when the clocks change.
    local = times.tz_localize(None)
    if not (local.is_monotonic_increasing and local.is_unique):
        local = times.tz_convert(None)
    return np.asarray((local.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _in_order(labels: Any, argument: str) -> tuple[Array, pd.Index, pd.Index]:
    """Return each label's position among the distinct times, and their labels and values."""
    codes, found = pd.factorize(np.asarray(labels))
    distinct = pd.Index(found.tolist() if found.dtype.kind in "OU" else found)
    declared = getattr(labels, "dtype", None)
    is_declared = isinstance(declared, pd.CategoricalDtype) and declared.ordered
    try:
        times = _times(distinct, is_declared)
    except AmbiguousDate as error:
        if not is_declared:
            raise BadInput(
                f"In {argument}, {error}. Write the periods as dates, such as 2023-01-31."
            ) from None
        times = labels.dtype.categories.get_indexer(distinct)
    place, times = pd.factorize(pd.Index(times), sort=True)
    names = distinct[np.unique(place, return_index=True)[1]]
    return place[codes], names.str.strip() if names.inferred_type == "string" else names, times


def _times(labels: pd.Index, dates_only: bool) -> pd.Index:
    if labels.inferred_type in ("integer", "floating"):
        return _of_numbers(labels)
    if labels.inferred_type.startswith("mixed"):
        raise AmbiguousDate("there are several kinds of label, such as text and numbers")
    if labels.dtype == object and labels.inferred_type in ("date", "datetime"):
        stamps = pd.to_datetime(labels, utc=True, errors="coerce")
        return labels if stamps.hasnans else _without_zones(labels, stamps)
    if labels.inferred_type != "string":
        return labels
    texts = labels.str.strip()
    prefix, digits = pd.Series(texts).str.extract(r"^(\D*)(\d+)$").to_numpy().T
    if not dates_only and pd.notna(digits).all() and len(set(prefix)) == 1:
        return _of_counted(prefix[0], pd.Index(digits))
    if (dates := parse_dates(texts)).notna().all():
        return _without_zones(texts, pd.Index(dates))
    if texts.str.fullmatch(r"-?\d+").all():
        return _of_numbers(texts.map(int))
    raise AmbiguousDate(f"{quoted(texts[dates.isna().argmax()])} has no known place in time")


def _without_zones(labels: pd.Index, stamps: pd.Index) -> pd.Index:
    """Midnight names a date in any zone. Other times are instants."""
    dates = labels.astype(str).str.extract(MIDNIGHT, expand=False)
    return stamps if dates.hasnans else pd.Index(parse_dates(dates))


def _of_counted(prefix: str, digits: pd.Index) -> pd.Index:
    """Read labels such as "202301", "week 12" or "t-3"."""
    numbers = digits.map(int)
    if prefix.lower() in ("-", "t-"):
        return -numbers
    lengths, step = set(digits.str.len()), np.diff(np.sort(numbers)).max(initial=0)
    wraps = prefix and lengths == {2} and numbers.max() >= 70 and step >= 30
    is_date = not prefix and lengths == {6} and step > 1
    if wraps or (is_date and not digits.str.contains(f"^{YEAR}|{YEAR}$").all()):
        raise _without_century(prefix + digits[0])
    return _of_numbers(numbers)


def _of_numbers(numbers: pd.Index) -> pd.Index:
    """Numbers rise with time, unless they are dates such as 20231 or 01.2023."""
    is_whole = (numbers % 1 == 0).all()
    digits = numbers.map(
        lambda number: f"{number:.0f}" if is_whole else f"{number:.4f}".replace(".", "")
    )
    if is_whole and digits.str.fullmatch(rf"{YEAR}\d{{1,4}}").all():
        return digits.map(lambda text: 10_000 * int(text[:4]) + int(text[4:]))
    if digits.str.fullmatch(rf"\d{{1,{4 if is_whole else 2}}}{YEAR}").all():
        spaced = digits.map(
            lambda text: "/".join(filter(None, (text[:-6], text[-6:-4], text[-4:])))
        )
        if (dates := parse_dates(spaced)).notna().all():
            return pd.Index(dates)
    if is_whole:
        _refuse_dates_without_century(numbers, digits)
    return numbers


def _refuse_dates_without_century(numbers: pd.Index, digits: pd.Index) -> None:
    """Doubt numbers such as 9912 and 0001 if, as dates in another order, they are more regular."""
    width = 2 * -(-digits.str.len().max() // 2)
    best, least = numbers, unevenness(pd.Series(numbers))
    for layout in WITHOUT_CENTURY.get(width, ()) if least > 1 else ():
        dates = pd.to_datetime(digits.str.zfill(width), format=layout, errors="coerce")
        if dates.notna().all() and (found := unevenness(pd.Series(dates))) < least:
            best, least = dates, found
    if not np.array_equal(best.argsort(), numbers.argsort()):
        raise _without_century(digits[0])


def _without_century(label: str) -> AmbiguousDate:
    return AmbiguousDate(f"{quoted(label)} does not show where its year and century are")
