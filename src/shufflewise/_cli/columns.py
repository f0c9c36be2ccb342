"""Whether each column holds numbers, dates or categories, and whether it is a feature."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._cli.cells import NO_NUMBER, Cells
from shufflewise._cli.numbers import FEW_STRAYS, read_numbers
from shufflewise._cli.strays import refuse_second_header, refuse_totals
from shufflewise._common import quoted
from shufflewise._dates import AmbiguousDate, parse_dates
from shufflewise._errors import BadInput

FEW_LEVELS = 30
IDENTIFIER = re.compile(
    r"(?i:^(no|nr|index|idx|row|#|column \d+|unnamed.*|__index_level.*)\.?$"
    r"|(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$"
)


@dataclass(frozen=True)
class Habits:
    """What the user has said about how the file is written."""

    decimal: str | None = None
    date_order: str | None = None
    categorical: Collection[int] = ()


def read_columns(cells: Cells, columns: Sequence[int], habits: Habits) -> pd.DataFrame:
    """Return columns as float64, datetime64 or categories."""
    refuse_second_header(cells)
    numbers = read_numbers(
        cells, [j for j in columns if j not in habits.categorical], habits.decimal
    )
    refuse_totals(cells, numbers)
    read = {j: cells.text(j) for j in columns if j not in numbers}
    read |= {
        j: _as_dates(cells, j, text, habits.date_order)
        for j, text in read.items()
        if j not in habits.categorical
    }
    return pd.DataFrame(
        {cells.sheet.names[j]: numbers.get(j, read.get(j)) for j in columns}, copy=False
    )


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
        raise cells.stray(j, strays, "date like the others")
    return pd.Series(by_level[codes])


def kind_of(values: pd.Series) -> str:
    return {"f": "number", "M": "date"}.get(values.dtype.kind, "category")


def why_not_a_feature(values: pd.Series) -> str | None:
    """Say whether a column is empty, or only tells the rows apart."""
    if not (n_filled := values.count()):
        return "empty"
    if kind_of(values) == "category":
        # In a column that is mostly empty, even a few levels may seldom repeat.
        most = max(n_filled / 2, min(FEW_LEVELS, len(values) / 2))
        return "identifiers or free text" if values.nunique() > most else None
    numbers = values.to_numpy()
    if (
        kind_of(values) == "date"
        or n_filled < max(10, len(values))
        or (np.modf(numbers[:99])[0]).any()
    ):
        return None
    # Whole numbers in another order, or that start elsewhere, may be ranks or years.
    counts_rows = numbers[0] in (0, 1) and np.mean(np.diff(numbers) == 1) >= 0.9
    return (
        "row numbers"
        if (counts_rows or IDENTIFIER.search(str(values.name))) and values.is_unique
        else None
    )
