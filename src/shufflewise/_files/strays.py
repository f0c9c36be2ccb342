"""Rows that are not data: a second header, or totals."""

import re
from collections.abc import Mapping

import numpy as np
from pyarrow import compute

from shufflewise._files.cells import Cells
from shufflewise._files.header import second_table
from shufflewise._files.numerals import Numerals
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|average|mean):?")
TAIL, FEWEST_ADDED = 5, 10  # Totals are among the last rows, and add up at least so many.
NAMES_COMPARED = 3  # A row that repeats so many of the header's names is the header.


def refuse_second_header(cells: Cells) -> None:
    sheet = cells.sheet
    if not sheet.has_header:
        return
    rows = np.arange(sheet.n_rows)
    for j in range(len(sheet.names))[-NAMES_COMPARED:]:
        if len(rows):
            written = compute.utf8_trim_whitespace(cells.strings(j).take(rows))
            rows = rows[np.asarray(compute.equal(written, sheet.header[j].strip()))]
    if len(rows):
        raise BadInput(
            f"The header comes again in {sheet.place(int(rows[0]))}, as if a second table began "
            "there. Delete that row if the two belong together."
        )


def refuse_second_table(cells: Cells, columns: Mapping[int, Numerals]) -> None:
    """Look for a row without a number, whose words are out of place in two or more columns."""
    found = {j: _interruption(each) for j, each in columns.items()}
    interrupted = {j: row for j, row in found.items() if row is not None}
    for row in sorted(set(interrupted.values())):
        filled = (j for j, each in columns.items() if not each.is_gap(row))
        if not all(columns[j].is_word(row) for j in filled):
            continue
        words = [j for j, each in columns.items() if each.is_word(row)]
        if sum(_is_out_of_place(cells, j, row, j in interrupted) for j in words) < 2:
            continue
        if row:
            raise BadInput(second_table(cells.sheet.place(row)))
        kind, fix = "a second header, such as one of units", "Delete it"
        if not cells.sheet.has_header:
            kind, fix = "a header", "Leave --no-header out"
        raise BadInput(f"{cells.sheet.place(0).capitalize()} looks like {kind}. {fix}.")


def _interruption(column: Numerals) -> int | None:
    """Return the first word in a column that holds numbers, or at least starts with them."""
    word, number = column.first_word(), column.first_number()
    if word is None or number is None:
        return None
    return word if number < word or column.are_numbers else None


def _is_out_of_place(cells: Cells, j: int, row: int, is_among_numbers: bool) -> bool:
    """A name comes once, among numbers or among levels that repeat."""
    written = cells.strings(j)
    if compute.equal(written, written[row]).true_count > 1:
        return False
    return is_among_numbers or len(written.unique()) < len(written) / 2


def refuse_totals(cells: Cells, numbers: dict[int, Array]) -> None:
    n_rows = cells.sheet.n_rows
    first = max(0, n_rows - TAIL)
    for j in range(len(cells.sheet.names)):
        labelled = (row for row in range(first, n_rows) if TOTAL.fullmatch(cells.cell(j, row)))
        if j not in numbers and (row := next(labelled, None)) is not None:
            written = compute.utf8_trim_whitespace(cells.strings(j))
            if compute.match_substring_regex(written, f"^{TOTAL.pattern}$").true_count == 1:
                raise cells.fault_in(
                    j, row, "marks a row of totals, which is not data. Delete that row."
                )
    if first < FEWEST_ADDED or not numbers:
        return
    # Whatever its label, most of such a row's numbers are the sums of those above them.
    tail = np.array([values[first:] for values in numbers.values()])
    with np.errstate(invalid="ignore", over="ignore"):
        above = (
            [[np.nansum(values[:first])] for values in numbers.values()]
            + np.nancumsum(tail, axis=1)
            - tail
        )
        n_sums = (np.isclose(tail, above, rtol=1e-3, atol=0) & (abs(tail) > 2)).sum(axis=0)
    if (totals := (n_sums > (abs(tail) > 2).sum(axis=0) / 2) & (n_sums >= min(2, len(tail)))).any():
        raise BadInput(
            f"{cells.sheet.place(first + int(totals.argmax())).capitalize()} holds totals, which "
            "are not data. Delete it."
        )
