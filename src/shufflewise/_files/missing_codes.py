"""Values that stand for "missing": the usual ones, those that are named, and likely ones."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed

EXCEL_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
NO_VALUE = ("na", "n/a", "null", "nan", "?", *EXCEL_ERRORS, "#spill!", "#calc!")
"""In lower case, what programs write for a gap."""
NO_NUMBER = ("", *NO_VALUE, "none", "<na>", "nat", "n.a.")
"""The gaps among numbers or dates. Among categories, "none" may well be a level."""
FEWEST_OTHERS = 3
"""Fewer different values have no range for a code to stand apart from."""
FAR = 10
"""In ranges of the other values. Nearer than that, a zero or a large value is often real."""
FEW_GRADES = 10
"""A scale with no more steps than this may well start below zero."""


@dataclass(frozen=True)
class MissingCodes:
    """One column's codes."""

    texts: tuple[str, ...] = ()

    @property
    def numbers(self) -> list[float]:
        """The codes as numbers, so that -999 also finds a cell that is written -999.00."""
        return [number for text in self.texts if (number := as_number(text)) is not None]

    @property
    def spellings(self) -> list[str]:
        return [text.strip().lower() for text in self.texts]

    def matches(self, cell: str) -> bool:
        return cell.strip().lower() in self.spellings or as_number(cell) in self.numbers

    def without(self, values: Array) -> Array:
        """Return the values with NaN in place of the codes."""
        return np.where(np.isin(values, self.numbers), np.nan, values) if self.numbers else values


def as_number(text: str) -> float | None:
    with suppress(ValueError):
        return None if "_" in text else float(text)  # Python would read 1_12 as 112.
    return None


def suspect_code(numbers: Array) -> float | None:
    """Return a column's least or greatest value, if it looks like a code for missing."""
    if not np.isfinite(numbers).all():
        numbers = numbers[np.isfinite(numbers)]
    extremes = (float(numbers.min()), float(numbers.max())) if len(numbers) else ()
    return next((value for value in extremes if _looks_like_a_code(value, numbers)), None)


def _looks_like_a_code(value: float, numbers: Array) -> bool:
    """A code is nines (999, 98) or whole and repeated. It lies apart, or alone below zero."""
    is_nines = re.fullmatch(r"-?9+[789]\.(0|9+)", repr(value))
    if not is_nines and (value % 1 or np.count_nonzero(numbers == value) < 2):
        return False
    others = numbers[numbers != value]
    if not len(others):
        return False
    low, high = float(others.min()), float(others.max())
    is_usual_code = is_nines or value < 0
    is_apart = max(low - value, value - high) > (high - low) * (1 if is_usual_code else FAR)
    is_lone_negative = value < 0 <= low
    fewest = FEWEST_OTHERS if is_apart else FEW_GRADES
    return (is_apart or is_lone_negative) and len(pd.unique(others)) >= fewest


def ends_of(values: pd.Series) -> pd.Series:
    """Return the few lowest and highest values, which show a code just as all of them would."""
    values = values.astype(float)
    distinct = np.unique(values[np.isfinite(values)])
    ends = values[values.isin([*distinct[:FEW_GRADES], *distinct[-FEW_GRADES:]])]
    return ends[ends.groupby(ends.to_numpy()).cumcount().to_numpy() < 2]  # Two show a repeat.


def notes_on_codes(table: Iterable[pd.Series]) -> list[str]:
    """Name each value that looks like a code, and the columns that have it."""
    columns: dict[float, list[str]] = {}
    for values in table:
        if values.dtype.kind == "f" and (code := suspect_code(values.to_numpy())) is not None:
            columns.setdefault(code, []).append(values.name)
    written = {f"{code:.15g}": columns[code] for code in sorted(columns)}
    return [
        Note(
            f"{code} looks like a code for missing in {listed(names)}, but was taken as a value.",
            f"If it is a code, pass --missing={code}, or --missing COL={code} for one column.",
        )
        for code, names in written.items()
    ]
