"""Writing table files. In a spreadsheet, text must never become a formula."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow
import xlsxwriter
from pyarrow import compute, parquet
from xlsxwriter.exceptions import FileCreateError

from shufflewise._files.cells import Cells
from shufflewise._files.sheets import PARQUET
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

Rows: TypeAlias = Iterable[Sequence[Any]]

FORMATS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", *PARQUET)
WHOLE_NUMBER = r"-?(0|[1-9]\d{0,17})"
PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})([.,]\d+)*([eE][-+]\d+)?"
"""A number that loses nothing by being stored as one, unlike a code such as 007 or 12E3."""
EXACT_IN_EXCEL = 10**15
"""Excel keeps 15 digits, so a longer whole number is written as text."""
FORMULA = re.compile(r"\s*[-=+@].")
TIMES = {date: "yyyy-mm-dd", time: "hh:mm:ss", datetime: "yyyy-mm-dd hh:mm:ss"}


def write_kept(
    source: Path, sheet: Sheet, columns: Sequence[int], path: Path, decimal: str | None = None
) -> None:
    """Write some columns of a sheet, with every value as it was read. `decimal` is --decimal."""
    suffix = path.suffix.lower()
    cells = Cells(sheet)
    names = [sheet.names[j] for j in columns]
    if suffix in PARQUET and source.suffix.lower() in PARQUET:
        with parquet.ParquetFile(source) as file:  # The sheet lacks the types that pandas stores.
            parquet.write_table(file.read().select(columns), path)
        return
    if suffix in PARQUET:
        typed = {name: _typed(cells, name, decimal) for name in names}
        parquet.write_table(pyarrow.table(typed), path)
        return
    rows: Rows = sheet.stored_rows(columns)
    header = [[sheet.header[j] for j in columns]] if sheet.has_header else []
    if sheet.encoding and suffix == ".xlsx":
        numbers = np.column_stack([_plain_numbers(cells, name, decimal) for name in names])
        rows = (
            [text if np.isnan(number) else number for text, number in zip(*pair, strict=True)]
            for pair in zip(rows, numbers, strict=True)
        )
    # A text file's cells stay as they were. Those of other files were text, and must remain so.
    n_guarded = len(header) if sheet.encoding else None
    write_rows(path, chain(header, rows), sheet.delimiter, sheet.encoding or "utf-8", n_guarded)


def _typed(cells: Cells, name: str, decimal: str | None) -> pyarrow.Array:
    """Return a column of text as whole numbers or as numbers, if nothing is lost by that."""
    texts = cells.strings(name)
    texts = compute.if_else(compute.equal(texts, ""), None, texts)
    if compute.all(compute.match_substring_regex(texts, f"^{WHOLE_NUMBER}$")).as_py():
        return texts.cast("int64")
    numbers = pyarrow.array(_plain_numbers(cells, name, decimal), from_pandas=True)
    return numbers if numbers.null_count == texts.null_count < len(texts) else texts


def _plain_numbers(cells: Cells, name: str, decimal: str | None) -> Array:
    """Return a column's numbers, with NaN for each cell that must stay text."""
    is_plain = compute.match_substring_regex(cells.strings(name), f"^{PLAIN_NUMBER}$")
    mark = decimal or cells.decimal_mark(name)
    return np.where(is_plain, cells.numerals(name).read(mark) if mark else np.nan, np.nan)


def write_rows(
    path: Path, rows: Rows, delimiter: str, encoding: str, n_guarded: int | None = None
) -> None:
    """Write a workbook or text, by suffix. The first `n_guarded` rows, or all, are guarded."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        try:
            _write_workbook(path, rows)
        except FileCreateError as error:
            raise OSError(error) from error
        return
    if suffix == ".tsv":
        delimiter = "\t"
    elif suffix == ".csv" and delimiter == "\t":
        delimiter = ","
    rows = iter(rows)
    open_file = gzip.open if suffix == ".gz" else open
    with open_file(path, "wt", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
        writer.writerows(map(_guarded, row) for row in islice(rows, n_guarded))
        writer.writerows(rows)


def _guarded(value: object) -> object:
    """Return a value as a cell of a text file, in a form that no spreadsheet would run."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if not isinstance(value, str) or not FORMULA.match(value) or re.fullmatch(PLAIN_NUMBER, value):
        return value
    warnings.warn("Text that a spreadsheet would run was given a leading apostrophe.", stacklevel=1)
    return f"'{value}"


def _write_workbook(path: Path, rows: Rows) -> None:
    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    # Its working files go beside the draft, so that they are cleaned up with it.
    with xlsxwriter.Workbook(path, options | {"tmpdir": str(path.parent)}) as book:
        page = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": text}) for kind, text in TIMES.items()}
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                is_whole = isinstance(cell, int) and abs(cell) < EXACT_IN_EXCEL
                if is_whole or isinstance(cell, float) or type(cell) in formats:
                    failed = page.write(i, j, cell, formats.get(type(cell)))
                else:
                    failed = cell not in (None, "") and page.write_string(i, j, str(cell))
                if failed:
                    fix = "Write CSV or Parquet."
                    raise BadInput(f"Row {i + 1:,} does not fit in a workbook. {fix}")
