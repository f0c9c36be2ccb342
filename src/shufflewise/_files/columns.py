"""Whether each column holds numbers, dates or categories."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from shufflewise._data.dates import AmbiguousDate, parse_dates
from shufflewise._files.cells import Cells
from shufflewise._files.missing_codes import NO_NUMBER
from shufflewise._files.numerals import FEW_STRAYS
from shufflewise._files.strays import refuse_second_header, refuse_second_table
from shufflewise._files.totals import refuse_totals
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import on_threads
from shufflewise._utils.wording import quoted

EXACT_WHOLE = 2**53
"""Larger whole numbers do not survive being read as floats."""


@dataclass(frozen=True)
class Notation:
    """What the user has said about how the file is written."""

    decimal: str | None = None
    date_order: str | None = None
    categorical: Collection[str] = ()


def read_columns(cells: Cells, names: Sequence[str], notation: Notation) -> pd.DataFrame:
    """Return columns as float64, datetime64 or categories."""
    refuse_second_header(cells)
    typed = {*notation.categorical, *filter(cells.stores_dates, names)}
    numbers = _read_numbers(cells, [name for name in names if name not in typed], notation.decimal)
    refuse_totals(cells, numbers)

    def read(name: str) -> Array | pd.Series:
        if name in numbers:
            return cells.codes[name].without(numbers[name])
        if name in notation.categorical:
            return cells.categories(name)
        if cells.stores_dates(name):
            return cells.stored_dates(name)
        return _dates_or_categories(cells, name, notation.date_order)

    return pd.DataFrame({name: read(name) for name in names}, copy=False)


def _read_numbers(cells: Cells, names: Sequence[str], decimal: str | None) -> dict[str, Array]:
    """Return those of the columns that hold numbers. `decimal` is the mark, if the user gave it."""
    stored = {name: values for name in names if (values := cells.stored_numbers(name)) is not None}
    texts = [name for name in names if name not in stored]
    surveyed = dict(zip(texts, on_threads(cells.numerals, zip(texts)), strict=True))
    refuse_second_table(cells, surveyed)
    numeric = [name for name in texts if surveyed[name].are_numbers]
    marks = {name: decimal or _decimal_mark(cells, name) for name in numeric}

    def read(name: str, mark: str) -> Array:
        numerals = surveyed[name]
        if (row := numerals.first_stray(mark)) is not None:
            raise cells.stray(name, row, "number")
        if (row := numerals.first_in_other_currency(mark)) is not None:
            raise cells.fault(name, row, "is in another currency than those above. Convert it.")
        numbers = numerals.read(mark)
        if (row := numerals.first_without_percent(mark, numbers)) is not None:
            complaint = "lacks the % that others there have. Write them all alike."
            raise cells.fault(name, row, complaint)
        return numbers

    return stored | dict(zip(numeric, on_threads(read, marks.items()), strict=True))


def _decimal_mark(cells: Cells, name: str) -> str:
    if mark := cells.decimal_mark(name):
        return mark
    row = cells.numerals(name).first_doubtful()
    assert row is not None
    raise cells.fault(name, row, 'could be read two ways. Pass --decimal "." or --decimal ",".')


def _dates_or_categories(cells: Cells, name: str, order: str | None) -> pd.Series:
    column = cells.categories(name)
    levels = column.cat.categories
    filled = column.cat.set_categories(levels[~levels.str.lower().isin(NO_NUMBER)])
    by_level = dates_of_column(name, filled.cat.categories, order)
    if not by_level.count():
        return column
    dates = dates_by_code(by_level, filled.cat.codes.to_numpy())
    is_stray = dates.isna() & filled.notna()
    if is_stray.sum() > FEW_STRAYS * filled.count():
        return column
    if is_stray.any():
        raise cells.stray(name, int(is_stray.argmax()), "date like the others")
    return dates


def dates_of_column(name: str, texts: pd.Index | pd.Series, order: str | None) -> pd.Series:
    """Return the texts as dates or NaT, or ask for --dates if they could be read two ways."""
    try:
        return parse_dates(texts, order)
    except AmbiguousDate as doubt:
        fix = "Pass --dates dmy, mdy or ymd."
        raise BadInput(f"In column {quoted(name)}, {doubt}. {fix}") from None


def dates_by_code(dates: pd.Series, codes: Array) -> pd.Series:
    """Return the date at each of these positions, or NaT for a code of -1."""
    return pd.Series(np.append(dates.to_numpy("datetime64[us]"), np.datetime64("NaT", "us"))[codes])


def kind_of(values: pd.Series) -> Literal["number", "date", "category"]:
    """Say what a column from `read_columns` holds."""
    if values.dtype.kind == "f":
        return "number"
    return "date" if values.dtype.kind == "M" else "category"
