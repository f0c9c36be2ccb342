"""A table file as a header and cells in DuckDB. Libraries decode and split; nothing is typed yet."""

import csv
import glob
import gzip
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from shufflewise._common import listed, quoted, suggestion

MOST_BYTES = 2**32  # After unpacking.
MOST_WORKBOOK_CELLS = 10**8
MOST_COLUMNS = 20_000
HEAD_ROWS = 100  # The header must be among these.
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank are in the table `cells`, as columns c0, c1 and so on."""

    db: duckdb.DuckDBPyConnection
    names: list[str]
    form: str
    """How the file was read, in words."""
    place: Callable[[int], str]
    """Says where in the file a row is."""
    delimiter: str = ","

    def position(self, name: str, option: str) -> int:
        if len(matches := _matches(self.names, name)) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"{option} could mean {listed(self.names[j] for j in matches)}.")
        raise ValueError(
            f"{option}: there is no column {quoted(name)}. {suggestion(name, self.names)}"
        )


def open_sheet(path: Path, target: str, scratch: Path) -> Sheet:
    """The name of the target shows which row is the header."""
    db = duckdb.connect(
        config={"temp_directory": str(scratch), "autoinstall_known_extensions": False}
    )
    db.execute("SET enable_progress_bar = false")
    _refuse_large(path.stat().st_size)
    try:
        if path.suffix.lower() in PARQUET:
            return _open_parquet(db, path)
        if path.suffix.lower() in WORKBOOKS:
            return _open_workbook(db, path, target)
        return _open_text(db, path, target, scratch / "decoded.csv")
    except (
        duckdb.Error,
        CalamineError,
        zipfile.BadZipFile,
        csv.Error,
        EOFError,
        zlib.error,
    ) as error:
        raise ValueError(f"{path.name} cannot be read: {str(error).splitlines()[0]}") from error


def _refuse_large(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise ValueError(
            f"The table is over {MOST_BYTES / 2**30:g} GiB when unpacked, the most that is read "
            "into memory. Use a sample, or a folder of Parquet files with a fitted --model."
        )


def _open_text(db: duckdb.DuckDBPyConnection, path: Path, target: str, decoded: Path) -> Sheet:
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as packed:  # Measured before it is kept, in case it is a bomb.
            while packed.read(2**24):
                _refuse_large(packed.tell())
    raw = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    text = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise ValueError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    # One kind of line end, since DuckDB takes no mixture.
    decoded.write_bytes(str(text).replace("\r\n", "\n").replace("\r", "\n").encode())

    def records(delimiter: str) -> Iterator[tuple[int, list[str]]]:
        with decoded.open(encoding="utf-8") as lines:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
            yield from ((reader.line_num, cells) for cells in reader)

    csv.field_size_limit(2**21)  # DuckDB's limit for a line.
    heads = {mark: [cells for _, cells in islice(records(mark), HEAD_ROWS)] for mark in DELIMITERS}
    delimiter, skip = _find_header(heads, target)
    names = _names(heads[delimiter][skip])
    db.execute(
        """CREATE TABLE cells AS FROM read_csv(
            $path, auto_detect = false, header = false, skip = $skip, delim = $delimiter,
            quote = '"', escape = '"', columns = $columns, store_rejects = true
        )""",
        {
            "path": glob.escape(str(decoded)),
            "skip": skip + 1,
            "delimiter": delimiter,
            "columns": {f"c{j}": "VARCHAR" for j in range(len(names))},
        },
    )
    broken = db.execute(
        """SELECT line_byte_position, error_type FROM reject_errors
        WHERE trim(csv_line, ?) <> '' ORDER BY line LIMIT 1""",
        [f' \t\n"{delimiter}'],
    ).fetchone()
    if broken:
        line = decoded.read_bytes().count(b"\n", 0, broken[0]) + 1
        faults = {"MISSING COLUMNS": "fewer cells than", "TOO MANY COLUMNS": "more cells than"}
        fault = faults.get(broken[1], "a stray quote, so it does not split into")
        raise ValueError(
            f"Line {line} has {fault} the {len(names)} of the header. Mend or delete it."
        )

    def place(row: int) -> str:
        lines = (
            line for line, cells in islice(records(delimiter), skip + 1, None) if _filled(cells)
        )
        return f"line {next(islice(lines, row, None))}"

    first = " AND ".join(f"coalesce(trim(c{j}, ' \t'), '') = ''" for j in range(len(names)))
    db.execute(f"DELETE FROM cells WHERE {first}")
    return Sheet(db, names, f"{text.encoding}, {DELIMITERS[delimiter]}", place, delimiter)


def _open_workbook(db: duckdb.DuckDBPyConnection, path: Path, target: str) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        _refuse_large(sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        pages = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    heads = {
        name: [[_as_text(cell) for cell in row] for row in page.to_python(False, HEAD_ROWS)]
        for name, page in pages.items()
    }
    page, skip = _find_header(heads, target)
    rows = [[_as_text(cell) for cell in row] for row in pages[page].to_python(False)]
    numbers = [number for number, row in enumerate(rows[skip:], skip + 1) if _filled(row)]
    cells = pd.DataFrame([rows[number - 1] for number in numbers], dtype=object)
    cells = cells.loc[:, (cells != "").any()]
    names = _names(cells.iloc[0].tolist(), keep_last=True)
    cells = cells[1:].set_axis([f"c{j}" for j in range(len(names))], axis=1)
    db.register("rows", cells)
    db.execute("CREATE TABLE cells AS SELECT nullif(COLUMNS(*)::VARCHAR, '') AS '\\0' FROM rows")
    return Sheet(db, names, f"sheet {quoted(page)}", lambda row: f"row {numbers[row + 1]}")


def _as_text(cell: Any) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _open_parquet(db: duckdb.DuckDBPyConnection, path: Path) -> Sheet:
    pattern = glob.escape(str(path.resolve()))
    size = db.execute(
        "SELECT sum(greatest(total_uncompressed_size, num_values)) FROM parquet_metadata(?)",
        [pattern],
    )
    _refuse_large(size.fetchall()[0][0] or 0)
    stored = db.read_parquet(pattern, hive_partitioning=False)
    names = _names(stored.columns, keep_last=True)
    stored.project(", ".join(f"#{j + 1} AS c{j}" for j in range(len(names)))).create("cells")
    return Sheet(db, names, "Parquet", lambda row: f"row {row + 1}")


def _find_header(heads: dict[str, list[list[str]]], target: str) -> tuple[str, int]:
    """Among several views of a file's first rows, find the one with the header, and its row."""
    found, guesses = [], []
    for view, rows in heads.items():
        least = max(2, max(map(_filled, rows), default=0) / 2)  # A title fills fewer cells.
        wide = [(number, row) for number, row in enumerate(rows) if _filled(row) >= least]
        guesses += [row for _, row in wide[:1]]
        found += [(_filled(row), view, number) for number, row in wide if _matches(row, target)][:1]
    if found:
        return max(found, key=lambda each: each[0])[1:]
    if not guesses:
        raise ValueError(
            "The file holds no table: it needs a header row with at least two columns."
        )
    names = [_tidy(cell) for cell in max(guesses, key=_filled)]
    raise ValueError(f"--target: there is no column {quoted(target)}. {suggestion(target, names)}")


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _tidy(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split())


def _matches(cells: Sequence[str], name: str) -> list[int]:
    names, name = [_tidy(cell) for cell in cells], _tidy(name)
    exact = [j for j, each in enumerate(names) if each == name]
    return exact or [j for j, each in enumerate(names) if each.casefold() == name.casefold()]


def _names(header: Sequence[str], keep_last: bool = False) -> list[str]:
    names = [_tidy(cell) for cell in header]
    while not (keep_last or names[-1]):
        names.pop()
    if len(names) > MOST_COLUMNS:
        raise ValueError(f"The file has {len(names):,} columns. The limit is {MOST_COLUMNS:,}.")
    names = [name or f"column {j + 1}" for j, name in enumerate(names)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")
    return names
