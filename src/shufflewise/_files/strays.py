"""Rows that are not data: a second header, or a second table."""

from collections.abc import Mapping

import numpy as np
from pyarrow import LargeStringArray, compute

from shufflewise._files.cells import Cells
from shufflewise._files.header import second_table
from shufflewise._files.numerals import Numerals
from shufflewise._utils.errors import BadInput

NAMES_COMPARED = 3
"""A row that repeats so many of the header's names is the header."""


def refuse_second_header(cells: Cells) -> None:
    sheet = cells.sheet
    if not sheet.has_header:
        return
    is_header = np.ones(sheet.n_rows, bool)
    for name, heading in list(zip(sheet.names, sheet.header, strict=True))[-NAMES_COMPARED:]:
        written = compute.utf8_trim_whitespace(cells.strings(name))
        is_header &= np.asarray(compute.equal(written, heading.strip()))
        if not is_header.any():
            return
    place = sheet.place(int(is_header.argmax()))
    raise BadInput(
        f"The header comes again in {place}, as if a second table began there. Delete that row if "
        "the two belong together."
    )


def refuse_second_table(cells: Cells, columns: Mapping[str, Numerals]) -> None:
    """Look for a row without a number, whose words are out of place in two or more columns."""
    interruptions = {name: column.first_interruption() for name, column in columns.items()}
    for row in sorted({row for row in interruptions.values() if row is not None}):
        if not all(column.is_word(row) or column.is_gap(row) for column in columns.values()):
            continue
        n_out_of_place = sum(
            _is_out_of_place(cells.strings(name), row, interruptions[name] is not None)
            for name, column in columns.items()
            if column.is_word(row)
        )
        if n_out_of_place < 2:
            continue
        place = cells.sheet.place(row)
        if row > 0:
            raise BadInput(second_table(place))
        what = "a second header, such as one of units. Delete it"
        if not cells.sheet.has_header:
            what = "a header. Leave --no-header out"
        raise BadInput(f"{place.capitalize()} looks like {what}.")


def _is_out_of_place(written: LargeStringArray, row: int, is_among_numbers: bool) -> bool:
    """Whether a cell is like a column's name: it comes once, among numbers or repeating levels."""
    if compute.equal(written, written[row]).true_count > 1:
        return False
    return is_among_numbers or len(written.unique()) < len(written) / 2
