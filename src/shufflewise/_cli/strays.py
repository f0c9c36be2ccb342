"""Rows that are not data: a second header, or totals."""

import numpy as np

from shufflewise._cli.cells import Cells
from shufflewise._common import Array
from shufflewise._errors import BadInput

TOTAL = r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?\s*"
TAIL, FEWEST_ADDED = 5, 10  # Totals are among the last rows, and add up at least so many.


def refuse_second_header(cells: Cells) -> None:
    names = dict(list(enumerate(cells.sheet.names))[-3:])
    if all(cells.is_text[j] for j in names):
        repeats = " AND ".join(f"tidy(c{j}) = ?" for j in names)
        query = f"SELECT min(rowid) FROM cells WHERE {repeats}"
        if (found := cells.db.execute(query, list(names.values())).fetchall()[0][0]) is not None:
            [row] = cells.row(f"SELECT count(*) FROM cells WHERE rowid < {found}")
            raise BadInput(f"The header comes again in {cells.sheet.place(row)}. Delete it there.")


def refuse_totals(cells: Cells, numbers: dict[int, Array]) -> None:
    [n_rows] = cells.row("SELECT count(*) FROM cells")
    first = max(0, n_rows - TAIL)
    labelled = (
        f"SELECT bool_or(regexp_full_match(COLUMNS(*)::VARCHAR, '{TOTAL}')) FROM (FROM cells "
        f"OFFSET {first})"
    )
    for j in np.flatnonzero([bool(each) for each in cells.row(labelled)]).tolist():
        [is_total] = cells.fetch([f"coalesce(regexp_full_match(c{j}::VARCHAR, '{TOTAL}'), false)"])
        if is_total.sum() == 1:
            raise cells.fault(
                j, is_total, "marks a row of totals, which is not data. Delete that row."
            )
    if first < FEWEST_ADDED or not numbers:
        return
    # Whatever its label, most of such a row's numbers are the sums of those above them.
    tail = np.array([values[first:] for values in numbers.values()])
    with np.errstate(invalid="ignore"):
        above = (
            [[np.nansum(values[:first])] for values in numbers.values()]
            + np.nancumsum(tail, axis=1)
            - tail
        )
        n_sums = (np.isclose(tail, above, rtol=1e-3, atol=0) & (abs(tail) > 2)).sum(axis=0)
    if (totals := (n_sums > (abs(tail) > 2).sum(axis=0) / 2) & (n_sums >= min(2, len(tail)))).any():
        raise BadInput(
            f"The row in {cells.sheet.place(first + int(totals.argmax()))} holds totals, which "
            "are not data. Delete it."
        )
