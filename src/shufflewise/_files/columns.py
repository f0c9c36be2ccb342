"""Whether each column holds numbers, dates or categories."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._data.dates import AmbiguousDate, parse_dates
from shufflewise._files.cells import NO_NUMBER, Cells
from shufflewise._files.numbers import read_numbers
from shufflewise._files.numerals import FEW_STRAYS
from shufflewise._files.strays import refuse_second_header, refuse_totals
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted


@dataclass(frozen=True)
class Habits:
    """What the user has said about how the file is written."""

    decimal: str | None = None
    date_order: str | None = None
    categorical: Collection[int] = ()


def read_columns(cells: Cells, columns: Sequence[int], habits: Habits) -> pd.DataFrame:
    """Return columns as float64, datetime64 or categories."""
    refuse_second_header(cells)
    untyped = [j for j in columns if j not in habits.categorical]
    dates = {j: values for j in untyped if (values := cells.stored_dates(j)) is not None}
    numbers = read_numbers(cells, [j for j in untyped if j not in dates], habits.decimal)
    refuse_totals(cells, numbers)

    def read(j: int) -> Array | pd.Series:
        if j in numbers:
            codes = cells.codes(j).numbers
            return np.where(np.isin(numbers[j], codes), np.nan, numbers[j]) if codes else numbers[j]
        if j in dates:
            return dates[j]
        text = cells.text(j)
        return text if j in habits.categorical else _as_dates(cells, j, text, habits.date_order)

    return pd.DataFrame({cells.sheet.names[j]: read(j) for j in columns}, copy=False)


def _as_dates(cells: Cells, j: int, text: pd.Series, order: str | None) -> pd.Series:
    """Return a column as dates if it holds them, and otherwise as it is."""
    levels, codes = text.cat.categories, text.cat.codes.to_numpy()
    is_gap = np.append(levels.str.lower().isin(NO_NUMBER), True)
    try:
        dates = parse_dates(levels[~is_gap[:-1]], order)
    except AmbiguousDate as error:
        raise BadInput(
            f"In column {quoted(text.name)}, {error}. Pass --dates dmy, mdy or ymd."
        ) from None
    by_level = np.full(len(is_gap), np.datetime64("NaT", "us"))
    by_level[~is_gap] = dates
    strays = np.isnat(by_level[codes]) & ~is_gap[codes]
    if not dates.count() or strays.sum() > FEW_STRAYS * (~is_gap[codes]).sum():
        return text
    if strays.any():
        raise cells.stray(j, int(strays.argmax()), "date like the others")
    return pd.Series(by_level[codes])


def kind_of(values: pd.Series) -> str:
    return {"f": "number", "M": "date"}.get(values.dtype.kind, "category")
