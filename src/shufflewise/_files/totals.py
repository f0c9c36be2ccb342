"""Rows that sum up others, and would pass for data with huge values."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product

import numpy as np
from pyarrow import compute

from shufflewise._files.cells import Cells
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

SUMMARY = re.compile(
    r"(?i)((grand |sub)?total[es]?|totaal|sum|(gesamt)?summe|gesamt"
    r"|average|avg\.?|mean|median|mittelwert|durchschnitt|moyenne):?"
)
"""A whole cell that marks its row, unless it recurs as a level would."""
SUBTOTAL = "(?i)total|summe|ergebnis"
"""Part of a cell, as in "East Total". That may be a level, so the row's numbers decide."""
TAIL = 5
"""Totals are among so many last rows, as only a few notes follow them."""
FEWEST_ADDED = 10
"""Without a label, the sum of fewer rows could equal the next row by chance."""
ROUNDING = 1e-3
"""The share by which a total may miss the sum of rounded numbers."""
SMALL_TOTAL = 2
"""A flag or a small count often equals the sum above it, so totals up to this say nothing."""


def refuse_totals(cells: Cells, numbers: Mapping[str, Array]) -> None:
    """Look for a row that is labelled as totals, or that holds them."""
    sheet = cells.sheet
    tail = range(max(0, sheet.n_rows - TAIL), sheet.n_rows)
    subtotals = set()
    for name, row in product([name for name in sheet.names if name not in numbers], tail):
        label = cells.cell(name, row)
        if SUMMARY.fullmatch(label):
            written = compute.utf8_trim_whitespace(cells.strings(name))
            if compute.equal(written, label).true_count == 1:
                complaint = "marks a row of totals, which is not data. Delete that row."
                raise cells.fault(name, row, complaint)
        if re.search(SUBTOTAL, label):
            is_labelled = compute.match_substring_regex(cells.strings(name), SUBTOTAL)
            subtotals.add(int(np.argmax(is_labelled)))
    columns = numbers.values()
    with np.errstate(invalid="ignore", over="ignore"):
        for row in sorted(subtotals):
            if _holds(columns, row, _sums(columns, slice(row))):
                place = sheet.place(row).capitalize()
                raise BadInput(f"{place} holds subtotals, which are not data. Delete them all.")
        for row, sums in _rows_at_the_ends(columns, tail):
            if _holds(columns, row, sums):
                place = sheet.place(row).capitalize()
                raise BadInput(f"{place} holds totals, which are not data. Delete it.")


def _rows_at_the_ends(
    columns: Collection[Array], tail: Sequence[int]
) -> Iterator[tuple[int, Array]]:
    """Yield each last row with the sums above it, and the first with those below it."""
    if not tail or tail[0] < FEWEST_ADDED:
        return
    between = _sums(columns, slice(1, tail[0]))
    for row in tail:
        yield row, _sums(columns, slice(1)) + between + _sums(columns, slice(tail[0], row))
    yield 0, between + _sums(columns, slice(tail[0], None))


def _sums(columns: Collection[Array], rows: slice) -> Array:
    return np.array([values[rows].sum(where=~np.isnan(values[rows])) for values in columns])


def _holds(columns: Collection[Array], row: int, sums: Array) -> bool:
    """Whether most of a row's numbers are these sums: two or more, unless it has only one."""
    found = np.array([values[row] for values in columns])
    is_telling = abs(found) > SMALL_TOTAL
    n_sums = (np.isclose(found, sums, rtol=ROUNDING, atol=0) & is_telling).sum()
    return bool(n_sums > is_telling.sum() / 2 and n_sums >= min(2, (~np.isnan(found)).sum()))
