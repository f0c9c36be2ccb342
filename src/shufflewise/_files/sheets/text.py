"""Delimited text. Arrow does the splitting."""

from collections import Counter
from collections.abc import Iterator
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
Heads: TypeAlias = dict[str, list[list[str]]]
"""The cells of the first rows, under each delimiter."""

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
BLOCK_PER_COLUMN = 2**15
"""Bytes that Arrow splits at once. It passes over them for each column, so they should stay in the
cache, yet give each column thousands of cells."""


def open_text(text: Text, target: str | None) -> Sheet:
    """Split text into columns: by Arrow at once, or row by row if some rows are irregular."""
    heads = {each: list(islice(records(text.utf8, each), HEAD_ROWS)) for each in DELIMITERS}
    rows = {delimiter: [record.cells for record in head] for delimiter, head in heads.items()}
    delimiter, header, n_skipped = _header_of(rows, target, text)
    width = len(column_names(header))
    has_quotes = b'"' in text.utf8
    has_spaced_quotes = has_quotes and f'{delimiter} "'.encode() in text.utf8

    def body() -> Iterator[Record]:
        return islice(records(text.utf8, delimiter, has_spaced_quotes), n_skipped, None)

    def place(row: int) -> str:
        filled = (record for record in body() if n_filled(record.cells))
        return f"line {next(islice(filled, row, None)).first_line}"

    columns = None
    if not has_spaced_quotes:  # Arrow would take those for part of the cell.
        skipped = (line for each in heads[delimiter][:n_skipped] for line in each.lines)
        utf8 = memoryview(text.utf8)[len("".join(skipped).encode()) :]
        [(usual_width, _)] = Counter(map(len, rows[delimiter])).most_common(1)
        columns = _split_if_regular(utf8, delimiter, width, max(width, usual_width), has_quotes)
    if columns is None:
        utf8 = memoryview(squared(body(), width, delimiter))
        columns = _split(utf8, delimiter, width, has_quotes=True, block=LONGEST_LINE)
    columns = _without_blank_rows(columns)
    form = f"{text.encoding}, {DELIMITERS[delimiter]}"
    has_header = target is not None
    return Sheet(header, columns, form, place, has_header, delimiter, text.encoding)


def _header_of(rows: Heads, target: str | None, text: Text) -> tuple[str, list[str], int]:
    """Return the delimiter, the header, and how many rows come before the data."""
    if target is None:
        delimiter = _evenest(rows)
        return delimiter, numbered_header(rows[delimiter]), 0
    try:
        delimiter, row = next(iter(find_header(rows, target).items()))
    except BadInput as error:
        if not text.is_guessed:
            raise
        raise BadInput(
            f"{error} The file was read as Windows-1252: if that is wrong, pass --encoding."
        ) from None
    header = rows[delimiter][row].copy()
    while not header[-1].strip():
        header.pop()
    return delimiter, header, row + 1


def _evenest(rows: Heads) -> str:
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


def _split_if_regular(
    utf8: memoryview, delimiter: str, width: int, padded_width: int, has_quotes: bool
) -> Columns | None:
    """Return the first `width` columns, or None if the rows need a look one by one."""
    block = min(padded_width * BLOCK_PER_COLUMN, LONGEST_LINE)
    try:
        columns = _split(utf8, delimiter, padded_width, has_quotes, block)
    except pyarrow.ArrowInvalid:  # Some row has another length, or outgrows a block.
        return None
    has_unnamed_values = not all(is_blank(cells).all() for cells in columns[width:])
    may_have_stray_quote = has_quotes and any(map(_has_line_ends, columns))
    return None if has_unnamed_values or may_have_stray_quote else columns[:width]


def _has_line_ends(cells: pyarrow.ChunkedArray) -> bool:
    texts = (bytes_of(piece)[0] for _, piece in pieces(cells))
    return any((text == ord("\n")).any() or (text == ord("\r")).any() for text in texts)


def _without_blank_rows(columns: Columns) -> Columns:
    blank = is_blank(columns[0])
    for cells in columns[1:]:
        if not blank.any():
            return columns
        blank[blank] = is_blank(cells.filter(blank))
    return [cells.filter(~blank) for cells in columns]
