"""Excel workbooks, old and new."""

import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from shufflewise._files.header import find_header, n_filled, numbered_header
from shufflewise._files.sheets.sheet import HEAD_ROWS, Sheet, refuse_large
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted, suggestion

MOST_WORKBOOK_BYTES = 2**30
"""After unpacking. It is less than for other files, as each cell becomes a Python object."""


def open_workbook(path: Path, target: str | None, page: str | None) -> Sheet:
    pages = _pages(path, page)
    page, first_row = _table_place(pages, target)
    values = pd.DataFrame(pages[page].to_python(False), dtype=object)[first_row:]
    texts = values.map(_as_text).astype(object)
    is_filled = texts.map(str.strip) != ""
    is_column = is_filled.any()
    if target is None:  # An empty column keeps its number, as in a text file.
        is_column = is_column.cummax() & is_column[::-1].cummax()
    texts = texts.loc[is_filled.any(axis=1), is_column]
    if target is None:
        header = numbered_header(texts.to_numpy().tolist())
    else:
        header = texts.iloc[0].tolist()
        texts = texts.iloc[1:]
    values = values.loc[texts.index, texts.columns]
    numerals = (map(_as_numeral, values[j].tolist(), texts[j].tolist()) for j in texts)
    return Sheet(
        header,
        [pyarrow.chunked_array([texts[j].tolist()], pyarrow.large_string()) for j in texts],
        f"sheet {quoted(page)}",
        lambda row: f"row {texts.index[row] + 1}",
        has_header=target is not None,
        values=values.to_numpy().tolist(),
        numerals=[
            pyarrow.chunked_array([list(cells)], pyarrow.large_string()) for cells in numerals
        ],
    )


def _pages(path: Path, page: str | None) -> dict[str, CalamineSheet]:
    """Return the sheet that was asked for, or else all that are visible."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            refuse_large(sum(each.file_size for each in archive.infolist()), MOST_WORKBOOK_BYTES)
    # Given a path, the library would trust its suffix, which is often wrong.
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if page is not None and page not in book.sheet_names:
            raise BadInput(
                f"--sheet: there is no sheet {quoted(page)}. {suggestion(page, book.sheet_names)}"
            )
        shown = [
            each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        names = [page] if page else shown
        return {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}


def _table_place(pages: dict[str, CalamineSheet], target: str | None) -> tuple[str, int]:
    """Return the sheet that has the table, and the row that it starts in."""
    heads = {
        name: [[*map(_as_text, row)] for row in each.to_python(False, HEAD_ROWS)]
        for name, each in pages.items()
    }
    if target is None:
        found = {name: 0 for name, rows in heads.items() if any(map(n_filled, rows))}
    else:
        found = find_header(heads, target)
    if not found:
        raise BadInput("The workbook is empty.")
    if len(found) > 1:
        raise BadInput(f"The sheets {listed(found)} all have the target. Choose one with --sheet.")
    return found.popitem()


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _as_numeral(cell: object, text: str) -> str:
    """Write a true number 1.25 as 125e-2, which means the same under either decimal mark."""
    if not isinstance(cell, float) or "." not in text:
        return text
    is_negative, digits, exponent = Decimal(text).as_tuple()
    return f"{'-' if is_negative else ''}{''.join(map(str, digits))}e{exponent}"
