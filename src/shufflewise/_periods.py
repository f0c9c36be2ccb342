"""The order in time of a panel's periods, however they are written."""

from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array, quoted
from shufflewise._dates import AmbiguousDate, parse_dates, unevenness
from shufflewise._errors import BadInput

YEAR = r"(?:19|20)\d\d"
WITHOUT_CENTURY = {4: ("%y%m", "%m%y"), 6: ("%y%m%d", "%d%m%y", "%m%d%y")}


def order_periods(labels: Any, argument: str) -> tuple[Array, pd.Index]:
    """Return each label's position in time, and the distinct labels in time order."""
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
    place, _ = pd.factorize(times, sort=True)
    return place[codes], distinct[np.unique(place, return_index=True)[1]]


def _times(labels: pd.Index, dates_only: bool) -> pd.Index:
    if labels.inferred_type in ("integer", "floating"):
        return _of_numbers(labels)
    if labels.inferred_type.startswith("mixed"):
        raise AmbiguousDate("there are several kinds of label, such as text and numbers")
    if labels.inferred_type != "string":
        return labels
    texts = labels.str.strip()
    prefix, digits = pd.Series(texts).str.extract(r"^(\D*)(\d+)$").to_numpy().T
    if not dates_only and pd.notna(digits).all() and len(set(prefix)) == 1:
        return _of_counted(prefix[0], pd.Index(digits))
    if (dates := parse_dates(texts)).notna().all():
        return pd.Index(dates)
    if texts.str.fullmatch(r"-?\d+").all():
        return _of_numbers(texts.map(int))
    raise AmbiguousDate(f"{quoted(texts[dates.isna().argmax()])} has no known place in time")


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
