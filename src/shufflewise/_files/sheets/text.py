"""Delimited text. Arrow does the splitting."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

import pyarrow
from pyarrow import csv

from shufflewise._files.header import column_names, find_header, n_filled, numbered_header
from shufflewise._files.sheets.decoding import Text
from shufflewise._files.sheets.records import LONGEST_LINE, Record, records, squared
from shufflewise._files.sheets.sheet import HEAD_ROWS, Sheet
from shufflewise._files.sheets.strings import bytes_of, is_blank, pieces
from shufflewise._utils.errors import BadInput

Columns: TypeAlias = list[pyarrow.ChunkedArray]

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
BLOCK_PER_COLUMN = 2**15
"""Bytes that Arrow splits at once. It passes over them for each column, so they should stay in the
cache, yet give each column thousands of cells."""


def open_text(text: Text, target: str | None) -> Sheet:
    """Split text into columns: by Arrow at once, or row by row if some rows are irregular."""
    heads = {each: list(islice(records(text.utf8, each), HEAD_ROWS)) for each in DELIMITERS}
    rows = {delimiter: [record.cells for record in head] for delimiter, head in heads.items()}
    if target is None:
        delimiter = _evenest(rows)
        n_skipped = 0
        header = numbered_header(rows[delimiter])
    else:
        delimiter, row = _header_place(rows, target, text)
        header = rows[delimiter][row]
        n_skipped = row + 1
        while not header[-1].strip():
            header.pop()
    width = len(column_names(header))
    has_quotes = b'"' in text.utf8
    has_spaced_quotes = has_quotes and f'{delimiter} "'.encode() in text.utf8

    def body() -> Iterator[Record]:
        return islice(records(text.utf8, delimiter, has_spaced_quotes), n_skipped, None)

    def place(row: int) -> str:
        filled = (record for record in body() if n_filled(record.cells))
        return f"line {next(islice(filled, row, None)).first_line}"

    start = sum(len(line.encode()) for each in heads[delimiter][:n_skipped] for line in each.lines)
    [(stored_width, _)] = Counter(map(len, rows[delimiter])).most_common(1)
    stored_width = max(width, stored_width)
    columns = None
    if not has_spaced_quotes:
        with suppress(pyarrow.ArrowInvalid):  # Some row has another length, or outgrows a block.
            utf8 = memoryview(text.utf8)[start:]
            block = min(stored_width * BLOCK_PER_COLUMN, LONGEST_LINE)
            columns = _split(utf8, delimiter, stored_width, has_quotes, block)
    if columns is None or _needs_a_closer_look(columns, width, has_quotes):
        utf8 = memoryview(squared(body(), width, delimiter))
        columns = _split(utf8, delimiter, width, has_quotes=True, block=LONGEST_LINE)
    columns = _without_blank_rows(columns[:width])
    form = f"{text.encoding}, {DELIMITERS[delimiter]}"
    has_header = target is not None
    return Sheet(header, columns, form, place, has_header, delimiter, text.encoding)


def _header_place(rows: dict[str, list[list[str]]], target: str, text: Text) -> tuple[str, int]:
    """Return the delimiter under which the header is widest, and the header's row."""
    try:
        return next(iter(find_header(rows, target).items()))
    except BadInput as error:
        if not text.is_guessed:
            raise
        raise BadInput(
            f"{error} The file was read as Windows-1252: if that is wrong, pass --encoding."
        ) from None


def _evenest(rows: dict[str, list[list[str]]]) -> str:
    """Return the delimiter that parts most rows alike. A comma may be decimal, so it is last."""

    def n_alike(delimiter: str) -> int:
        widths = Counter(len(row) for row in rows[delimiter] if len(row) > 1)
        return max(widths.values(), default=0)

    return max(rows, key=lambda delimiter: (n_alike(delimiter), delimiter != ","))


def _split(utf8: memoryview, delimiter: str, width: int, has_quotes: bool, block: int) -> Columns:
    kinds = {str(j): pyarrow.large_string() for j in range(width)}
    table = csv.read_csv(
        pyarrow.py_buffer(utf8 or b"\n"),
        csv.ReadOptions(column_names=list(kinds), block_size=block),
        csv.ParseOptions(
            delimiter=delimiter, quote_char=has_quotes and '"', newlines_in_values=has_quotes
        ),
        csv.ConvertOptions(check_utf8=False, column_types=kinds),
    )
    return list(table.columns)


def _needs_a_closer_look(columns: Columns, width: int, has_quotes: bool) -> bool:
    """Whether Arrow may have let pass values beyond the header's last name, or a stray quote."""
    if not all(is_blank(cells).all() for cells in columns[width:]):
        return True
    texts = (bytes_of(piece)[0] for cells in columns if has_quotes for _, piece in pieces(cells))
    return any((text == ord("\n")).any() or (text == ord("\r")).any() for text in texts)


def _without_blank_rows(columns: Columns) -> Columns:
    blank = is_blank(columns[0])
    for cells in columns[1:]:
        if not blank.any():
            return columns
        blank[blank] = is_blank(cells.filter(blank))
    return [cells.filter(~blank) for cells in columns]
