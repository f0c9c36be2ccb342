"""Opening a table file. Each kind has one reader."""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import duckdb
from python_calamine import CalamineError

from shufflewise._cli.sheets.parquet import open_parquet
from shufflewise._cli.sheets.sheet import MOST_BYTES, Sheet, refuse_large
from shufflewise._cli.sheets.text import decode, open_text
from shufflewise._cli.sheets.workbook import open_workbook
from shufflewise._errors import BadInput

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
    refuse_large(path.stat().st_size, MOST_BYTES)
    try:
        if path.suffix.lower() in PARQUET:
            return open_parquet(db, path)
        if path.suffix.lower() in WORKBOOKS:
            return open_workbook(db, path, target, page)
        return open_text(db, *decode(path, scratch / "decoded.csv"), target, as_text)
    except UNREADABLE as error:
        raise BadInput(f"{path.name} cannot be read: {error}") from error
