"""Tables that the command writes. In a spreadsheet, text must never become a formula."""

import csv
import gzip
import json
import re
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import xlsxwriter
from pyarrow import compute, parquet
from xlsxwriter.exceptions import FileCreateError

from shufflewise._files.sheets import PARQUET
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._result.importance import Importance
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed

FORMATS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", *PARQUET)
WHOLE_NUMBER = r"-?(0|[1-9]\d{0,17})"
PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]\d+)?"  # Unlike a code, such as 007 or 12E3.


def check_format(path: Path, more: tuple[str, ...]) -> None:
    if path.suffix.lower() not in (*FORMATS, *more):
        raise BadInput(f"--out must end in one of {listed((*FORMATS, *more), 9)}.")


def as_json(result: Importance) -> dict[str, Any]:
    panel = ("baseline_std_error", "information_ratio", "hit_rate") if result.is_panel else ()
    summary = {
        name: getattr(result, name)
        for name in ("scoring", "baseline_score", *panel, "engine", "n_rows", "notes")
    }
    rows = result.to_frame().reset_index().to_dict("records")
    return _without_nan(summary) | {"features": [_without_nan(row) for row in rows]}


def _without_nan(record: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and np.isnan(value) else value
        for key, value in record.items()
    }


def write_table(result: Importance, path: Path) -> None:
    summary = as_json(result)
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps(summary, indent=2))
    elif path.suffix.lower() in PARQUET:
        result.to_frame().reset_index().to_parquet(path)
    else:
        rows = [list(row.values()) for row in summary["features"]]
        is_ascii = all(str(row[0]).isascii() for row in rows)
        _write_rows(
            path, [list(summary["features"][0]), *rows], ",", "utf-8" if is_ascii else "utf-8-sig"
        )


def write_kept(source: Path, sheet: Sheet, columns: Sequence[int], path: Path) -> None:
    """Write some columns of a sheet, with every value as it was read."""
    suffix = path.suffix.lower()
    if suffix in PARQUET and source.suffix.lower() in PARQUET:
        with parquet.ParquetFile(source) as file:  # The sheet lacks the types that pandas stores.
            parquet.write_table(file.read().select(columns), path)
        return
    if suffix in PARQUET:
        typed = {sheet.names[j]: _typed(sheet.columns[j]) for j in columns}
        parquet.write_table(pyarrow.table(typed), path)
        return
    rows: Iterable[Sequence[Any]] = sheet.stored_rows(columns)
    header = [[sheet.header[j] for j in columns]] if sheet.has_header else []
    if sheet.encoding and suffix == ".xlsx":
        rows = (
            [float(cell) if re.fullmatch(PLAIN_NUMBER, cell) else cell for cell in row]
            for row in rows
        )
    # A text file's cells stay as they were. Those of other files were text, and must remain so.
    _write_rows(
        path,
        chain(header, rows),
        sheet.delimiter,
        sheet.encoding or "utf-8",
        n_guarded=len(header) if sheet.encoding else None,
    )


def _typed(cells: pyarrow.Array) -> pyarrow.Array:
    cells = compute.if_else(compute.equal(cells, ""), None, cells)
    for kind, pattern in (("int64", WHOLE_NUMBER), ("float64", PLAIN_NUMBER)):
        if compute.all(compute.match_substring_regex(cells, f"^{pattern}$")).as_py():
            return cells.cast(kind)
    return cells


def _write_rows(
    path: Path,
    rows: Iterable[Sequence[Any]],
    delimiter: str,
    encoding: str,
    n_guarded: int | None = None,
) -> None:
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        try:
            _write_workbook(path, rows)
        except FileCreateError as error:
            raise OSError(error) from error
        return
    delimiter = (
        "\t" if suffix == ".tsv" else "," if suffix == ".csv" and delimiter == "\t" else delimiter
    )
    with (gzip.open if suffix == ".gz" else open)(
        path, "wt", encoding=encoding, newline=""
    ) as file:
        writer, rows = csv.writer(file, delimiter=delimiter, lineterminator="\n"), iter(rows)
        writer.writerows(map(_as_cell, row) for row in islice(rows, n_guarded))
        writer.writerows(rows)


def _as_cell(value: Any) -> Any:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if (
        isinstance(value, str)
        and re.match(r"\s*[-=+@].", value)
        and not re.fullmatch(PLAIN_NUMBER, value)
    ):
        warnings.warn(
            "Text that a spreadsheet would run was given a leading apostrophe.", stacklevel=1
        )
        return f"'{value}"
    return value


def _write_workbook(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    # Its working files go beside the draft, so that they are cleaned up with it.
    with xlsxwriter.Workbook(path, options | {"tmpdir": str(path.parent)}) as book:
        page = book.add_worksheet()
        layouts = {date: "yyyy-mm-dd", time: "hh:mm:ss", datetime: "yyyy-mm-dd hh:mm:ss"}
        formats = {
            kind: book.add_format({"num_format": layout}) for kind, layout in layouts.items()
        }
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                if (
                    type(cell) in formats
                    or isinstance(cell, float)
                    or (isinstance(cell, int) and abs(cell) < 10**15)
                ):
                    failed = page.write(i, j, cell, formats.get(type(cell)))
                else:
                    failed = cell not in (None, "") and page.write_string(i, j, str(cell))
                if failed:
                    raise BadInput(
                        f"Row {i + 1:,} does not fit in a workbook. Write CSV or Parquet."
                    )
