"""A text file row by row. This is slow, but it knows the line that each row is in."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from shufflewise._files.header import is_figure, n_filled, second_table
from shufflewise._files.sheets.sheet import HEAD_ROWS
from shufflewise._utils.errors import BadInput

LONGEST_LINE = 2**24
"""In bytes. It holds a row of the most columns allowed, or a whole document in one cell."""


@dataclass(frozen=True)
class Record:
    cells: list[str]
    first_line: int
    """Counted from 1."""
    lines: list[str]
    """As written. A quoted cell can hold line ends."""


def records(utf8: bytes, delimiter: str, skip_spaces: bool = True) -> Iterator[Record]:
    """Yield the rows. `skip_spaces` passes over those after a delimiter, which hide a quote."""
    csv.field_size_limit(LONGEST_LINE)
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline=""):
            taken.append(line)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=skip_spaces)
    for cells in reader:
        yield Record(cells, reader.line_num - len(taken) + 1, taken.copy())
        taken.clear()


def squared(body: Iterator[Record], width: int, delimiter: str) -> bytes:
    """Write the rows again, each with `width` cells, or name the first that does not fit."""
    out = io.StringIO()
    previous = None
    writer = csv.writer(out, delimiter=delimiter)
    for record in body:
        if len(record.lines) > 1:
            _require_closed_quotes(record, delimiter)
        if _fits(record.cells, width):
            writer.writerow(record.cells[:width])
        elif n_filled(record.cells):
            following = [each.cells for each in islice(body, HEAD_ROWS) if n_filled(each.cells)]
            raise BadInput(_misfit(record, previous, following, width))
        previous = record
    return out.getvalue().encode()


def _fits(cells: list[str], width: int) -> bool:
    return len(cells) >= width and not n_filled(cells[width:])


def _require_closed_quotes(record: Record, delimiter: str) -> None:
    """A quote that was never meant to open a cell swallows the rows up to the next one."""
    try:
        list(csv.reader(record.lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise BadInput(
            f"The row in line {record.first_line} has a stray quote, which takes in the rows "
            "below it. Mend or delete it."
        ) from None


def _misfit(record: Record, previous: Record | None, following: list[list[str]], width: int) -> str:
    """Say why a row has not `width` cells, judging by the rows around it."""
    if previous is None and all(len(row) == width + 1 for row in [record.cells, *following]):
        return (
            "The rows have one more cell than the header. If it is a row name, as R writes them, "
            "add a name for the first column, or save the file with row.names = FALSE."
        )
    if previous and following and not any(map(is_figure, record.cells)):
        had_figures = any(map(is_figure, previous.cells))
        is_header_next = had_figures and not any(map(is_figure, following[0]))
        if not n_filled(previous.cells) or is_header_next or not _fits(following[0], width):
            return second_table(f"line {record.first_line}")
    fault = "fewer" if len(record.cells) < width else "more"
    return (
        f"The row in line {record.first_line} has {fault} cells than the {width} of the header. "
        "Mend or delete it."
    )
