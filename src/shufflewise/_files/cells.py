"""A sheet's cells less the codes for missing, and errors that point at a cell."""

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute, types

from shufflewise._files.levels import joined_levels
from shufflewise._files.missing_codes import MissingCodes
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

SPREADSHEET_ERRORS = (
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#spill!", "#calc!"),
)
NO_VALUE = ("na", "n/a", "null", "nan", "?", *SPREADSHEET_ERRORS)
NO_NUMBER = ("", *NO_VALUE, "none", "<na>", "nat", "n.a.")
NUMERIC_KINDS = (types.is_integer, types.is_floating, types.is_boolean)
LONGEST_QUOTED = 40


class Cells:
    """Columns go by their position in the sheet."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet

    def codes(self, j: int) -> MissingCodes:
        return self.sheet.codes.get(self.sheet.names[j], MissingCodes())

    def strings(self, j: int) -> pyarrow.Array:
        """Return any column as it is written. An empty cell is an empty string."""
        return as_strings(self.sheet.columns[j])

    def numerals(self, j: int) -> pyarrow.Array:
        """Return the text to read a column's numbers from."""
        cells = self.sheet.numerals[j] if j in self.sheet.numerals else self.strings(j)
        if not (codes := self.codes(j).texts):
            return cells
        written = compute.utf8_lower(compute.utf8_trim_whitespace(self.strings(j)))
        known = pyarrow.array([code.strip().lower() for code in codes], cells.type)
        return compute.if_else(compute.is_in(written, known), "", cells)

    def stored_numbers(self, j: int) -> Array | None:
        """Return a column's values, if the file stores them all as numbers or as flags."""
        column = self.sheet.columns[j]
        if types.is_duration(column.type):
            return np.asarray(column.to_pandas().dt.total_seconds())
        if types.is_decimal(column.type):  # Through text, which alone gives the nearest float.
            column = column.cast(pyarrow.large_string())
        elif not any(is_kind(column.type) for is_kind in NUMERIC_KINDS):
            return None
        return np.asarray(column.cast(pyarrow.float64(), safe=False))

    def stored_dates(self, j: int) -> pd.Series | None:
        """Return a column's values, if the file stores them as dates. A time zone becomes UTC."""
        column = self.sheet.columns[j]
        if not (types.is_timestamp(column.type) or types.is_date(column.type)):
            return None
        return pd.Series(np.asarray(column.cast(pyarrow.timestamp("us"), safe=False)))

    def text(self, j: int, exactly: bool = False) -> pd.Series:
        """Return any column as categories, with one spelling each unless it is wanted `exactly`."""
        encoded, codes = self.strings(j).dictionary_encode(), self.codes(j)
        spellings = encoded.dictionary
        is_gap = np.asarray(compute.equal(spellings, ""))
        if codes.texts:
            is_gap = is_gap | np.fromiter(map(codes.matches, spellings.to_pylist()), bool)
        order = compute.sort_indices(spellings).to_numpy()
        order = order[~is_gap[order]]
        level_of = np.full(len(spellings), -1)
        level_of[order] = np.arange(len(order))
        levels = pd.Index(spellings.take(order).to_pandas(), dtype=str)
        column = pd.Series(
            pd.Categorical.from_codes(level_of[encoded.indices.to_numpy()], levels),
            name=self.sheet.names[j],
        )
        return column if exactly else joined_levels(column)

    def cell(self, j: int, row: int) -> str:
        return str(as_strings(self.sheet.columns[j][row : row + 1])[0].as_py().strip())

    def stray(self, j: int, row: int, kind: str) -> BadInput:
        fix = f"Mend it, pass it as --missing, or pass --categorical {quoted(self.sheet.names[j])}."
        return self.fault_in(j, row, f"is not a {kind}. {fix}")

    def fault(self, j: int, is_wrong: Array, complaint: str) -> BadInput:
        return self.fault_in(j, int(is_wrong.argmax()), complaint)

    def fault_in(self, j: int, row: int, complaint: str) -> BadInput:
        place, name, cell = self.sheet.place(row), self.sheet.names[j], self.cell(j, row)
        return BadInput(
            f"In {place}, column {quoted(name)}, {quoted(cell[:LONGEST_QUOTED])} {complaint}"
        )


def as_strings(column: pyarrow.Array) -> pyarrow.Array:
    if types.is_floating(column.type):
        column = compute.if_else(compute.is_nan(column), None, column)
    try:
        cells = column.cast(pyarrow.large_string())
    except (pyarrow.ArrowNotImplementedError, pyarrow.ArrowInvalid):  # Lists, bytes and the like.
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        cells = pyarrow.array(texts, pyarrow.large_string())
    return cells.fill_null("") if cells.null_count else cells
