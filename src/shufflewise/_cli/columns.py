"""Whether each column holds numbers, dates or categories, and whether it is a feature."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._cli.cells import NO_NUMBER, Cells
from shufflewise._cli.numbers import read_numbers
from shufflewise._cli.numerals import FEW_STRAYS
from shufflewise._cli.strays import refuse_second_header, refuse_totals
from shufflewise._common import Array, quoted
from shufflewise._dates import AmbiguousDate, parse_dates
from shufflewise._errors import BadInput

FEW_LEVELS = 30
IDENTIFIER = re.compile(
    r"(?i:^(seqn?|serial|key|[cpsu]id|rowid|column \d+|unnamed.*|__index_level.*)$"
    r"|(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$"
)
COUNTER = re.compile(r"(?i)(no|nr|index|idx|row|line|#)\.?")
"""Names that a measurement may have too, such as a price index."""
FEWEST_NUMBERED, FEW_STEPS = 10, 5
# Among measurements, so many pairs of values that are 1 apart would come with some that are equal.
MANY_NEIGHBOURS = 30
LAST_YEAR = 3000  # Ranks, years and days since a start never repeat either, but begin below this.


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


def why_not_a_feature(values: pd.Series) -> str | None:
    """Say whether a column is empty, or only tells the rows apart."""
    if not (n_filled := values.count()):
        return "empty"
    if kind_of(values) == "category":
        # In a column that is mostly empty, even a few levels may seldom repeat.
        most = max(n_filled / 2, min(FEW_LEVELS, len(values) / 2))
        return "identifiers or free text" if values.nunique() > most else None
    is_complete = kind_of(values) == "number" and n_filled == len(values) >= FEWEST_NUMBERED
    return "row numbers" if is_complete and _are_assigned(values) else None


def _are_assigned(values: pd.Series) -> bool:
    """Whether a column's numbers were handed out, one to a row, rather than measured."""
    numbers, name = values.to_numpy(), str(values.name)
    if np.modf(numbers[:FEWEST_NUMBERED])[0].any() or not np.isfinite(numbers).all():
        return False
    steps = np.diff(np.sort(numbers))
    if not steps.all() or np.modf(steps)[0].any():
        return False
    is_crowded = np.count_nonzero(steps == 1) >= MANY_NEIGHBOURS and numbers.min() > LAST_YEAR
    # In any other order, the numbers from 1 up may be ranks, unless their name says otherwise.
    counts_rows = any(
        run[0] in (0, 1) and np.mean(np.diff(run) == 1) >= 0.9 for run in (numbers, numbers[::-1])
    )
    # Some rows of a numbered table still start within a few steps of zero. A price level does not.
    is_counter = COUNTER.fullmatch(name) and (
        np.median(steps) == 1 or numbers.min() <= FEW_STEPS * steps.mean()
    )
    return bool(IDENTIFIER.search(name) or is_crowded or counts_rows or is_counter)
