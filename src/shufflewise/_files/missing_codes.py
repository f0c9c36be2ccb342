"""Values that stand for "missing": those that the user names, and those that look so."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed

FEWEST_OTHERS = 3  # Fewer different values have no range for a code to stand apart from.
FAR = 10  # Ranges from the rest. Nearer than that, a zero or a large value is often real.
FEW_GRADES = 10  # A scale with no more steps than this may well start below zero.


@dataclass(frozen=True)
class MissingCodes:
    """One column's codes."""

    texts: tuple[str, ...] = ()

    @property
    def numbers(self) -> list[float]:
        """So that -999 also finds a cell that is written -999.00."""
        return [number for text in self.texts if (number := as_number(text)) is not None]

    def matches(self, cell: str) -> bool:
        texts = {text.strip().lower() for text in self.texts}
        return cell.strip().lower() in texts or as_number(cell) in self.numbers


def as_number(text: str) -> float | None:
    with suppress(ValueError):
        return None if "_" in text else float(text)  # Python would read 1_12 as 112.
    return None


def suspect_code(numbers: Array) -> float | None:
    """Return a column's least or greatest value, if it looks like a code for missing."""
    if not (is_finite := np.isfinite(numbers)).all():
        numbers = numbers[is_finite]
    extremes = (float(numbers.min()), float(numbers.max())) if len(numbers) else ()
    return next((value for value in extremes if _looks_like_a_code(value, numbers)), None)


def _looks_like_a_code(value: float, numbers: Array) -> bool:
    """A code is nines (999, 98) or whole and repeated. It lies apart, or alone below zero."""
    is_nines = re.fullmatch(r"-?9+[789]\.(0|9+)", repr(value))
    if not is_nines and (value % 1 or np.count_nonzero(numbers == value) < 2):
        return False
    if not len(others := numbers[numbers != value]):
        return False
    low, high = float(others.min()), float(others.max())
    is_usual_code = is_nines or value < 0
    is_apart = max(low - value, value - high) > (high - low) * (1 if is_usual_code else FAR)
    is_lone_negative = value < 0 <= low
    if not (is_apart or is_lone_negative):
        return False
    return len(pd.unique(others)) >= (FEWEST_OTHERS if is_apart else FEW_GRADES)


def notes_on_codes(table: pd.DataFrame) -> list[str]:
    """Name each value that looks like a code, and the columns that have it."""
    columns: dict[float, list[str]] = {}
    for name, values in table.items():
        if values.dtype.kind == "f" and (code := suspect_code(values.to_numpy())) is not None:
            columns.setdefault(code, []).append(name)
    return [
        Note(
            f"{code:.15g} looks like a code for missing in {listed(names)}, but was taken as a "
            "value.",
            f"If it is a code, pass --missing={code:.15g}, or --missing COL={code:.15g} for one "
            "column.",
        )
        for code, names in sorted(columns.items())
    ]
