"""The time that each label of a period stands for, however it is written.

Labels come as an index of distinct values. Their times are any values that sort as time does.
Labels whose order is in doubt raise `AmbiguousDate`.
"""

import numpy as np
import pandas as pd

from shufflewise._data.dates import AmbiguousDate, parse_dates, unevenness
from shufflewise._utils.wording import quoted

YEAR = r"(?:19|20)\d\d"
MIDNIGHT = r"^(\d{4}-\d\d-\d\d)(?:[ T]00:00(?::00(?:\.0+)?)? ?(?:Z|[-+][\d:]+)?)?$"
"""A date, alone or at midnight in any zone."""
WITHOUT_CENTURY = {4: ("%y%m", "%m%y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y")}
"""The ways to write a date in so many digits."""
LATE_YEAR = 70
"""Two digits that reach this may be years of the 1900s."""
LONG_GAP = 30
"""A gap of so many among such numbers may be where they wrap, as from FY23 up to FY95."""


def times_of(labels: pd.Index, dates_only: bool) -> pd.Index:
    """Return the labels' times. With `dates_only`, text such as "week 12" is not read as one."""
    kind = labels.inferred_type
    if kind in ("integer", "floating"):
        return _of_numbers(labels)
    if kind.startswith("mixed"):
        raise AmbiguousDate("there are several kinds of label, such as text and numbers")
    if labels.dtype == object and kind in ("date", "datetime"):
        stamps = pd.to_datetime(labels, utc=True, errors="coerce")
        return labels if stamps.hasnans else _without_zones(labels, stamps)
    if kind != "string":
        return labels
    texts = labels.str.strip()
    prefixes, digits = pd.Series(texts).str.extract(r"^(\D*)(\d+)$").to_numpy().T
    if not dates_only and pd.notna(digits).all() and len(set(prefixes)) == 1:
        return _of_counted(prefixes[0], pd.Index(digits))
    dates = parse_dates(texts)
    if dates.notna().all():
        return _without_zones(texts, pd.Index(dates))
    if texts.str.fullmatch(r"-?\d+").all():
        return _of_numbers(texts.map(int))
    raise AmbiguousDate(f"{quoted(texts[dates.isna().argmax()])} has no known place in time")


def _without_zones(labels: pd.Index, stamps: pd.Index) -> pd.Index:
    """Return dates if every label is a midnight, whatever its zone, and otherwise the instants."""
    dates = labels.astype(str).str.extract(MIDNIGHT, expand=False)
    return stamps if dates.hasnans else pd.Index(parse_dates(dates))


def _of_counted(prefix: str, digits: pd.Index) -> pd.Index:
    """Read labels that are one prefix and a number, such as "202301", "week 12" or "t-3"."""
    numbers = digits.map(int)
    if prefix.lower() in ("-", "t-"):
        return -numbers
    lengths = set(digits.str.len())
    widest_gap = np.diff(np.sort(numbers)).max(initial=0)
    may_wrap = prefix and lengths == {2} and numbers.max() >= LATE_YEAR and widest_gap >= LONG_GAP
    is_date = not prefix and lengths == {len("yymmdd")} and widest_gap > 1
    if may_wrap or (is_date and not digits.str.contains(f"^{YEAR}|{YEAR}$").all()):
        raise _without_century(prefix + digits[0])
    return _of_numbers(numbers)


def _of_numbers(numbers: pd.Index) -> pd.Index:
    """Read numbers, which rise with time unless they are dates such as 20231 or 01.2023."""
    is_whole = (numbers % 1 == 0).all()
    digits = numbers.map("{:.0f}".format if is_whole else "{:.4f}".format).str.replace(".", "")
    if is_whole and digits.str.fullmatch(rf"{YEAR}\d{{1,4}}").all():
        return digits.map(lambda text: int(text[:4] + text[4:].zfill(4)))  # 20231 is 2023 0001.
    if digits.str.fullmatch(rf"\d{{1,4}}{YEAR}" if is_whole else rf"\d{{1,2}}{YEAR}").all():
        with_slashes = digits.str.replace(r"(\d\d?)(\d{4})$", r"/\1/\2", regex=True)
        dates = parse_dates(with_slashes.str.lstrip("/"))  # As 31/01/2023 or 1/2023.
        if dates.notna().all():
            return pd.Index(dates)
    if is_whole:
        _refuse_dates_without_century(numbers, digits)
    return numbers


def _refuse_dates_without_century(numbers: pd.Index, digits: pd.Index) -> None:
    """Doubt numbers such as 9912 and 0001 if, as dates in another order, they are more regular."""
    longest = digits.str.len().max()
    width = longest + longest % 2  # A number has lost its leading zero.
    readings = [numbers]
    for layout in WITHOUT_CENTURY.get(width, ()):
        readings.append(pd.to_datetime(digits.str.zfill(width), format=layout, errors="coerce"))
    most_regular = min((each for each in readings if not each.hasnans), key=unevenness)
    if not np.array_equal(most_regular.argsort(), numbers.argsort()):
        raise _without_century(digits[0])


def _without_century(label: str) -> AmbiguousDate:
    return AmbiguousDate(f"{quoted(label)} does not show where its year and century are")
