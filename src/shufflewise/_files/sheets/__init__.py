"""Opening a table file. Each kind has one reader."""

import csv
import zipfile
import zlib
from pathlib import Path

import pyarrow
from python_calamine import CalamineError

from shufflewise._files.sheets.decoding import decode
from shufflewise._files.sheets.parquet import open_parquet
from shufflewise._files.sheets.sheet import MOST_BYTES, Sheet, refuse_large
from shufflewise._files.sheets.text import open_text
from shufflewise._files.sheets.workbook import open_workbook
from shufflewise._utils.errors import BadInput

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
UNREADABLE = (
    OSError,
    pyarrow.ArrowInvalid,
    NotImplementedError,
    UnicodeDecodeError,
    CalamineError,
    zipfile.BadZipFile,
    csv.Error,
    EOFError,
    zlib.error,
)


def open_sheet(
    path: Path, target: str | None, page: str | None = None, encoding: str | None = None
) -> Sheet:
    """The name of the target shows which row is the header. None means that there is none."""
    suffix = path.suffix.lower()
    if page is not None and suffix not in WORKBOOKS:
        raise BadInput(f"--sheet does not apply: {path.name} is not a workbook.")
    if encoding is not None and suffix in (*WORKBOOKS, *PARQUET):
        raise BadInput(f"--encoding does not apply: {path.name} is not a text file.")
    if target is None and suffix in PARQUET:
        raise BadInput("--no-header does not apply: a Parquet file always names its columns.")
    try:
        refuse_large(path.stat().st_size, MOST_BYTES)
        if suffix in PARQUET:
            return open_parquet(path)
        if suffix in WORKBOOKS:
            return open_workbook(path, target, page)
        return open_text(decode(path, encoding), target)
    except UNREADABLE as error:
        raise BadInput(f"{path.name} cannot be read: {error}") from error
