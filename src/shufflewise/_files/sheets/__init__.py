"""Opening a table file. Each kind has one reader."""

import csv
import zipfile
import zlib
from pathlib import Path

import pyarrow
from python_calamine import CalamineError

from shufflewise._files.sheets.decoding import decode
from shufflewise._files.sheets.parquet import open_parquet
from shufflewise._files.sheets.sheet import Sheet, refuse_large
from shufflewise._files.sheets.text import open_text
from shufflewise._files.sheets.workbook import open_workbook
from shufflewise._utils.errors import BadInput

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
BAD_PACKING = (zipfile.BadZipFile, zlib.error, EOFError)
BAD_CONTENT = (pyarrow.ArrowInvalid, CalamineError, csv.Error, UnicodeDecodeError)


def open_sheet(
    path: Path, target: str | None, page: str | None = None, encoding: str | None = None
) -> Sheet:
    """Read a file's cells. The row that names `target` is the header. With None there is none."""
    suffix = path.suffix.lower()
    if page is not None and suffix not in WORKBOOKS:
        raise BadInput(f"--sheet does not apply: {path.name} is not a workbook.")
    if encoding is not None and suffix in (*WORKBOOKS, *PARQUET):
        raise BadInput(f"--encoding does not apply: {path.name} is not a text file.")
    if target is None and suffix in PARQUET:
        raise BadInput("--no-header does not apply: a Parquet file always names its columns.")
    try:
        refuse_large(path.stat().st_size)
        if suffix in PARQUET:
            return open_parquet(path)
        if suffix in WORKBOOKS:
            return open_workbook(path, target, page)
        return open_text(decode(path, encoding), target)
    except (OSError, NotImplementedError, *BAD_PACKING, *BAD_CONTENT) as error:
        raise BadInput(f"{path.name} cannot be read: {error}") from error
