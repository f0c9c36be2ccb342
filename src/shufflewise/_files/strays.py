"""Rows that are not data: a second header, or totals."""

import re
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np
from pyarrow import LargeStringArray, compute

from shufflewise._files.cells import Cells
from shufflewise._files.header import second_table
from shufflewise._files.numerals import Numerals
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|average|mean):?")
TAIL = 5
"""Totals are among so many last rows, as only a few notes follow them."""
FEWEST_ADDED = 10
"""The sum of fewer rows could equal the next row by chance."""
ROUNDING = 1e-3
"""The share by which a total may miss the sum of rounded numbers."""
SMALL_TOTAL = 2
"""A flag or a small count often equals the sum above it, so totals up to this say nothing."""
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
    raise BadInput(
        f"The header comes again in {sheet.place(int(is_header.argmax()))}, as if a second table began "
        "there. Delete that row if the two belong together."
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


def refuse_totals(cells: Cells, numbers: Mapping[str, Array]) -> None:
    """Look among the last rows for one that is labelled as totals, or that holds them."""
    sheet = cells.sheet
    tail = range(max(0, sheet.n_rows - TAIL), sheet.n_rows)
    complaint = "marks a row of totals, which is not data. Delete that row."
    for name, row in product([name for name in sheet.names if name not in numbers], tail):
        if TOTAL.fullmatch(cells.cell(name, row)):
            written = compute.utf8_trim_whitespace(cells.strings(name))
            if compute.match_substring_regex(written, f"^{TOTAL.pattern}$").true_count == 1:
                raise cells.fault(name, row, complaint)
    if not numbers or tail.start < FEWEST_ADDED:
        return
    holds_sums = _hold_sums(numbers.values(), tail.start)
    if holds_sums.any():
        place = sheet.place(tail[holds_sums.argmax()])
        raise BadInput(f"{place.capitalize()} holds totals, which are not data. Delete it.")


def _hold_sums(columns: Collection[Array], first: int) -> Array:
    """For each row from `first` on, whether most of its numbers are the sums of those above."""
    tail = np.array([values[first:] for values in columns])
    is_telling = abs(tail) > SMALL_TOTAL
    with np.errstate(invalid="ignore", over="ignore"):
        before_tail = np.array([[np.nansum(values[:first])] for values in columns])
        above = before_tail + np.nancumsum(tail, axis=1) - tail
        n_sums = (np.isclose(tail, above, rtol=ROUNDING, atol=0) & is_telling).sum(axis=0)
    return np.asarray((n_sums > is_telling.sum(axis=0) / 2) & (n_sums >= min(2, len(columns))))
