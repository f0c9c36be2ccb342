"""A table file as a header and untyped cells in DuckDB. Libraries do the decoding and splitting."""

import csv
import glob
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from shufflewise._cli.header import column_names, decimal_columns, find_header, n_filled
from shufflewise._common import listed, quoted, suggestion

MOST_BYTES = 2**32  # After unpacking.
MOST_WORKBOOK_BYTES = 2**30
HEAD_ROWS = 100  # The header must be among these.
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
UNREADABLE = (
    duckdb.Error,
    CalamineError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    csv.Error,
    EOFError,
    zlib.error,
)


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank are in the table `cells`, as columns c0, c1 and so on."""

    db: duckdb.DuckDBPyConnection
    header: list[str]
    form: str
    """How the file was read, in words."""
    place: Callable[[int], str]
    """Says where in the file a row is."""
    delimiter: str = ","
    encoding: str | None = None
    """That of a text file."""
    values: list[list[Any]] | None = None
    """A workbook's rows, with their own types."""

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    def stored_rows(self) -> Iterator[Sequence[Any]]:
        if self.values is not None:
            yield from self.values
            return
        # Python would need a further package to receive times with a zone.
        kinds = [str(kind) for kind in self.db.table("cells").types]
        cells = ", ".join(
            f"c{j}::VARCHAR" if "TIME ZONE" in kind else f"c{j}" for j, kind in enumerate(kinds)
        )
        self.db.execute(f"SELECT {cells} FROM cells")
        while rows := self.db.fetchmany(10_000):
            yield from rows


def open_sheet(
    path: Path,
    target: str,
    scratch: Path,
    page: str | None = None,
    as_text: Collection[str] | None = None,
) -> Sheet:
    """The name of the target shows which row is the header.

    Given the columns that are needed `as_text`, others may be stored as numbers, which is faster.
    """
    db = duckdb.connect(
        config={"temp_directory": str(scratch), "autoinstall_known_extensions": False}
    )
    db.execute("SET enable_progress_bar = false")
    _refuse_large(path.stat().st_size, MOST_BYTES)
    try:
        if path.suffix.lower() in PARQUET:
            return _open_parquet(db, path)
        if path.suffix.lower() in WORKBOOKS:
            return _open_workbook(db, path, target, page)
        return _open_text(db, *_decode(path, scratch / "decoded.csv"), target, as_text)
    except UNREADABLE as error:
        raise ValueError(f"{path.name} cannot be read: {error}") from error


def _refuse_large(n_bytes: int, most: int) -> None:
    if n_bytes > most:
        raise ValueError(
            f"The table is over {most / 2**30:g} GiB when unpacked, the most that is read into "
            "memory. Use a sample, or a folder of Parquet files with a fitted --model."
        )


def _decode(path: Path, decoded: Path) -> tuple[Path, str]:
    """Return a text file as UTF-8, written again if need be, and the encoding that it had."""
    is_packed = path.suffix.lower() == ".gz"
    if is_packed:
        with gzip.open(path) as packed:  # Measured before it is kept.
            while packed.read(2**20):
                _refuse_large(packed.tell(), MOST_BYTES)
    raw = gzip.decompress(path.read_bytes()) if is_packed else path.read_bytes()
    text = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    if text is None:
        raise ValueError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    if text.encoding == "utf_8" and not (is_packed or text.bom or b"\r" in raw):
        return path.resolve(), "utf-8"
    # One kind of line end, since DuckDB takes no mixture.
    decoded.write_bytes(str(text).replace("\r\n", "\n").replace("\r", "\n").encode())
    return decoded, "utf-8-sig" if text.bom and text.encoding == "utf_8" else text.encoding.replace(
        "_", "-"
    )


def _open_text(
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
    numbers = (
        {}
        if as_text is None
        else dict.fromkeys(decimal_columns(heads[delimiter][skip:], as_text), "DOUBLE")
    )
    broken = _load(db, path, skip + 1, delimiter, kinds | numbers)
    if broken and numbers:  # Further down, something was no plain number after all.
        numbers, broken = {}, _load(db, path, skip + 1, delimiter, kinds)
    if broken:
        line = path.read_bytes().count(b"\n", 0, broken[0]) + 1
        faults = {
            "MISSING COLUMNS": "has fewer cells than",
            "TOO MANY COLUMNS": "has more cells than",
        }
        fault = faults.get(broken[1], "has a stray quote or is too long, so it does not split into")
        raise ValueError(
            f"The row in line {line} {fault} the {len(header)} of the header. Mend or delete it."
        )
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


def _open_workbook(
    db: duckdb.DuckDBPyConnection, path: Path, target: str, page: str | None
) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        _refuse_large(sum(member.file_size for member in archive.infolist()), MOST_WORKBOOK_BYTES)
    with CalamineWorkbook.from_path(path) as book:
        if page is not None and page not in book.sheet_names:
            raise ValueError(
                f"--sheet: there is no sheet {quoted(page)}. {suggestion(page, book.sheet_names)}"
            )
        shown = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        pages = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([page] if page else shown)
        }
    heads = {
        name: [_as_texts(row) for row in each.to_python(False, HEAD_ROWS)]
        for name, each in pages.items()
    }
    if len(found := find_header(heads, target)) > 1:
        raise ValueError(
            f"The sheets {listed(found)} all have the target. Choose one with --sheet."
        )
    [(page, skip)] = found.items()
    values = pd.DataFrame(pages[page].to_python(False), dtype=object)[skip:]
    texts = pd.DataFrame([_as_texts(row) for row in values.to_numpy()], values.index, dtype=object)
    is_filled = texts.map(str.strip) != ""
    values, texts = (each.loc[is_filled.any(axis=1), is_filled.any()] for each in (values, texts))
    db.register("texts", texts[1:].set_axis([f"c{j}" for j in range(texts.shape[1])], axis=1))
    db.execute("CREATE TABLE cells AS SELECT nullif(COLUMNS(*)::VARCHAR, '') AS '\\0' FROM texts")
    return Sheet(
        db,
        texts.iloc[0].tolist(),
        f"sheet {quoted(page)}",
        lambda row: f"row {texts.index[row + 1] + 1}",
        values=values[1:].to_numpy().tolist(),
    )


def _as_texts(cells: Any) -> list[str]:
    return [_as_text(cell) for cell in cells]


def _as_text(cell: Any) -> str:
    if isinstance(
        cell, float
    ):  # A true number must not look like 1.234, which text could mean two ways.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _open_parquet(db: duckdb.DuckDBPyConnection, path: Path) -> Sheet:
    pattern = glob.escape(str(path.resolve()))
    sizes = "SELECT sum(greatest(total_uncompressed_size, 4 * num_values)) FROM parquet_metadata(?)"
    _refuse_large(db.execute(sizes, [pattern]).fetchall()[0][0] or 0, MOST_BYTES)
    stored = db.read_parquet(pattern, hive_partitioning=False)
    stored.project(", ".join(f"#{j + 1} AS c{j}" for j in range(len(stored.columns)))).create(
        "cells"
    )
    return Sheet(db, stored.columns, "Parquet", lambda row: f"row {row + 1}")
