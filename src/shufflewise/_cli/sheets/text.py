"""Delimited text. Libraries do the decoding and splitting."""

import csv
import glob
import gzip
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb

from shufflewise._cli.header import column_names, decimal_columns, find_header, n_filled
from shufflewise._cli.sheets.sheet import HEAD_ROWS, MOST_BYTES, Sheet, refuse_large
from shufflewise._errors import BadInput

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}


def decode(path: Path, decoded: Path) -> tuple[Path, str]:
    """Return a text file as UTF-8, written again if need be, and the encoding that it had."""
    is_packed = path.suffix.lower() == ".gz"
    if is_packed:
        with gzip.open(path) as packed:  # Measured before it is kept.
            while packed.read(2**20):
                refuse_large(packed.tell(), MOST_BYTES)
    raw = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    text = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    if text is None:
        raise BadInput(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    if text.encoding == "utf_8" and not (is_packed or text.bom or b"\r" in raw):
        return path.resolve(), "utf-8"
    # One kind of line end, since DuckDB takes no mixture.
    decoded.write_bytes(str(text).replace("\r\n", "\n").replace("\r", "\n").encode())
    is_marked = text.bom and text.encoding == "utf_8"
    return decoded, "utf-8-sig" if is_marked else text.encoding.replace("_", "-")


def open_text(
    db: duckdb.DuckDBPyConnection,
    path: Path,
    encoding: str,
    target: str,
    as_text: Collection[str] | None,
) -> Sheet:
    def records(delimiter: str) -> Iterator[tuple[int, list[str]]]:
        with path.open(encoding="utf-8") as lines:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            yield from ((reader.line_num, cells) for cells in reader)

    csv.field_size_limit(2**21)  # DuckDB's limit for a line.
    heads = {mark: [cells for _, cells in islice(records(mark), HEAD_ROWS)] for mark in DELIMITERS}
    delimiter, skip = next(iter(find_header(heads, target).items()))
    header = heads[delimiter][skip]
    while not header[-1].strip():
        header.pop()
    kinds = dict.fromkeys(range(len(column_names(header))), "VARCHAR")
    decimals = [] if as_text is None else decimal_columns(heads[delimiter][skip:], as_text)
    numbers = dict.fromkeys(decimals, "DOUBLE")
    broken = _load(db, path, skip + 1, delimiter, kinds | numbers)
    if broken and numbers:  # Further down, something was no plain number after all.
        numbers, broken = {}, _load(db, path, skip + 1, delimiter, kinds)
    if broken:
        line = path.read_bytes().count(b"\n", 0, broken[0]) + 1
        raise BadInput(_complaint(line, broken[1], header, heads[delimiter][skip + 1 :]))
    blank = [f"c{j} IS NULL" for j in numbers] + [
        f"coalesce(trim(c{j}, ' \t'), '') = ''" for j in kinds if j not in numbers
    ]
    db.execute(f"DELETE FROM cells WHERE {' AND '.join(blank)}")

    def place(row: int) -> str:
        lines = (
            line for line, cells in islice(records(delimiter), skip + 1, None) if n_filled(cells)
        )
        return f"line {next(islice(lines, row, None))}"

    return Sheet(db, header, f"{encoding}, {DELIMITERS[delimiter]}", place, delimiter, encoding)


def _complaint(line: int, fault: str, header: list[str], rows: list[list[str]]) -> str:
    if {len(row) for row in rows if n_filled(row)} == {len(header) + 1}:
        return (
            "The rows have one more cell than the header. If it is a row name, as R writes them, "
            "add a name for the first column, or save the file with row.names = FALSE."
        )
    faults = {"MISSING COLUMNS": "has fewer cells than", "TOO MANY COLUMNS": "has more cells than"}
    fault = faults.get(fault, "has a stray quote or is too long, so it does not split into")
    return f"The row in line {line} {fault} the {len(header)} of the header. Mend or delete it."


def _load(
    db: duckdb.DuckDBPyConnection, path: Path, skip: int, delimiter: str, kinds: dict[int, str]
) -> Any:
    """Fill the table, and return the position and fault of the first line that does not fit."""
    db.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
    db.execute(
        """CREATE OR REPLACE TABLE cells AS FROM read_csv(
            $path, auto_detect = false, header = false, skip = $skip, delim = $delimiter,
            quote = '"', escape = '"', columns = $columns, store_rejects = true,
            hive_partitioning = false, compression = 'none'
        )""",
        {
            "path": glob.escape(str(path)),
            "skip": skip,
            "delimiter": delimiter,
            "columns": {f"c{j}": kind for j, kind in kinds.items()},
        },
    )
    first = """SELECT line_byte_position, error_type FROM reject_errors
        WHERE trim(csv_line, ?) <> '' ORDER BY line LIMIT 1"""
    return db.execute(first, [f' \t\n"{delimiter}']).fetchone()
