"""Excel workbooks."""

import re
import zipfile
from datetime import date
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from shufflewise._cli.header import find_header
from shufflewise._cli.sheets.sheet import HEAD_ROWS, Sheet, refuse_large
from shufflewise._common import listed, quoted, suggestion
from shufflewise._errors import BadInput

MOST_WORKBOOK_BYTES = 2**30


def open_workbook(
    db: duckdb.DuckDBPyConnection, path: Path, target: str, page: str | None
) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        refuse_large(sum(member.file_size for member in archive.infolist()), MOST_WORKBOOK_BYTES)
    with CalamineWorkbook.from_path(path) as book:
        if page is not None and page not in book.sheet_names:
            raise BadInput(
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
        raise BadInput(f"The sheets {listed(found)} all have the target. Choose one with --sheet.")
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
    if isinstance(cell, float):
        # A true number must not look like 1.234, which text could mean two ways.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0"))
    return cell.isoformat() if isinstance(cell, date) else str(cell)
