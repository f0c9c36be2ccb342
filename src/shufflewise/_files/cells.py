"""A sheet's cells less the codes for missing, and errors that point at a cell."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute, types

from shufflewise._files.levels import joined_levels
from shufflewise._files.missing_codes import MissingCodes
from shufflewise._files.numerals import Numerals
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

NUMERIC_TYPES = (types.is_integer, types.is_floating, types.is_boolean)
LONGEST_QUOTED = 40
"""So many characters let the user find a cell, and keep the message to one line."""


class Cells:
    """A sheet's columns by name. `codes` holds what the user says is missing in each."""

    def __init__(self, sheet: Sheet, codes: Mapping[str, MissingCodes] | None = None) -> None:
        self.sheet = sheet
        self.codes = dict.fromkeys(sheet.names, MissingCodes()) | dict(codes or {})
        self._columns = dict(zip(sheet.names, sheet.columns, strict=True))
        self._numerals = dict(zip(sheet.names, sheet.numerals or sheet.columns, strict=True))
        self._surveys: dict[str, Numerals] = {}

    def strings(self, name: str) -> pyarrow.Array:
        """Return any column as it is written. An empty cell is an empty string."""
        return _as_strings(self._columns[name]).combine_chunks()

    def numerals(self, name: str) -> Numerals:
        """Return a column seen as numbers. Its codes for missing count as empty cells."""
        if name not in self._surveys:
            self._surveys[name] = Numerals(self._without_codes(name))
        return self._surveys[name]

    def _without_codes(self, name: str) -> pyarrow.ChunkedArray:
        numerals = _as_strings(self._numerals[name])
        if not self.codes[name].texts:
            return numerals
        written = compute.utf8_lower(compute.utf8_trim_whitespace(self.strings(name)))
        codes = pyarrow.array(self.codes[name].spellings, numerals.type)
        return compute.if_else(compute.is_in(written, codes), "", numerals)

    def decimal_mark(self, name: str) -> str | None:
        """Return the mark that a column shows, or else that the others do. None if in doubt."""
        numerals = self.numerals(name)
        if numerals.mark or numerals.first_doubtful() is None:
            return numerals.mark or "."
        if len(self._marks_shown) == 1:
            return min(self._marks_shown)
        # Where commas part the cells, a point is decimal unless some column shows otherwise.
        is_parted_by_commas = self.sheet.encoding and self.sheet.delimiter == ","
        if is_parted_by_commas and not self._marks_shown and not numerals.has_commas:
            return "."
        return None

    @cached_property
    def _marks_shown(self) -> set[str]:
        """By all the columns of text, so that a value does not depend on which are in use."""
        texts = [name for name, each in self._columns.items() if types.is_large_string(each.type)]
        return {each.mark for each in map(self.numerals, texts) if each.mark and each.are_numbers}

    def zero_padded(self) -> set[str]:
        """Return those of the columns read so far that have numbers such as 030510."""
        return {name for name, numerals in self._surveys.items() if numerals.is_zero_padded}

    def stored_numbers(self, name: str) -> Array | None:
        """Return a column's values, if the file stores them all as numbers or as flags."""
        column = self._columns[name]
        if types.is_duration(column.type):
            return np.asarray(column.to_pandas().dt.total_seconds())
        if types.is_decimal(column.type):  # Through text, which alone gives the nearest float.
            column = column.cast(pyarrow.large_string())
        elif not any(is_type(column.type) for is_type in NUMERIC_TYPES):
            return None
        return np.asarray(column.cast(pyarrow.float64(), safe=False))

    def stores_dates(self, name: str) -> bool:
        stored = self._columns[name].type
        return bool(types.is_timestamp(stored) or types.is_date(stored))

    def stored_dates(self, name: str) -> pd.Series:
        """Return a column that the file stores as dates. A time zone becomes UTC."""
        return pd.Series(np.asarray(self._columns[name].cast(pyarrow.timestamp("us"), safe=False)))

    def spellings(self, name: str) -> pd.Series:
        """Return any column as categories, with a level for each way in which a cell is written."""
        encoded = self.strings(name).dictionary_encode()
        spellings = encoded.dictionary
        is_gap = np.asarray(compute.equal(spellings, ""))
        if self.codes[name].texts:
            is_gap = is_gap | np.fromiter(
                map(self.codes[name].matches, spellings.to_pylist()), bool
            )
        order = compute.sort_indices(spellings).to_numpy()
        order = order[~is_gap[order]]
        level_of = np.full(len(spellings), -1)
        level_of[order] = np.arange(len(order))
        levels = pd.Index(spellings.take(order).to_pandas(), dtype=str)
        codes = level_of[encoded.indices.to_numpy()]
        return pd.Series(pd.Categorical.from_codes(codes, levels), name=name)

    def categories(self, name: str) -> pd.Series:
        """Return any column as categories. Spellings that differ in case or spaces are one."""
        return joined_levels(self.spellings(name))

    def cell(self, name: str, row: int) -> str:
        return str(_as_strings(self._columns[name][row : row + 1])[0].as_py().strip())

    def stray(self, name: str, row: int, kind: str) -> BadInput:
        """Return the error for a cell that is not of its column's kind."""
        fix = f"Mend it, pass it as --missing, or pass --categorical {quoted(name)}."
        return self.fault(name, row, f"is not a {kind}. {fix}")

    def fault(self, name: str, row: int, complaint: str) -> BadInput:
        """Return an error that says where a cell is, quotes it, and ends with the complaint."""
        cell = quoted(self.cell(name, row)[:LONGEST_QUOTED])
        return BadInput(f"In {self.sheet.place(row)}, column {quoted(name)}, {cell} {complaint}")


def _as_strings(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    if types.is_floating(column.type):
        column = compute.if_else(compute.is_nan(column), None, column)
    try:
        cells = column.cast(pyarrow.large_string())
    except (pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):  # Lists, bytes and the like.
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        cells = pyarrow.chunked_array([texts], pyarrow.large_string())
    return cells.fill_null("") if cells.null_count else cells
