"""The columns that a run needs, read from its file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.cells import NO_VALUE, Cells
from shufflewise._cli.columns import Habits, kind_of, read_columns
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, columns_in
from shufflewise._cli.sheets import open_sheet
from shufflewise._cli.sheets.sheet import Sheet
from shufflewise._common import counted, quoted
from shufflewise._errors import BadInput


@dataclass(frozen=True)
class Reading:
    """All the rows of a file, indexed by their position in it."""

    X: pd.DataFrame
    y: pd.Series
    labels: dict[str, pd.Series]
    """By option."""
    notes: list[str]


def open_file(request: Request, scratch: Path) -> Sheet:
    labels = [request.within, request.groups, request.period, request.asset, request.order_by]
    as_text = [*filter(None, labels), *(request.categorical or "").split(",")]
    return open_sheet(request.file, request.target, scratch, request.sheet, as_text)


def read_file(request: Request, cells: Cells, roles: Roles, as_text: Collection[str]) -> Reading:
    """The columns in `as_text` become categories, whatever they hold."""
    sheet = cells.sheet
    position = {name: j for j, name in enumerate(sheet.names)}
    categorical = [*columns_in(request.categorical, sheet.names, "--categorical"), *as_text]
    habits = Habits(request.decimal, request.dates, [position[name] for name in categorical])
    times = [name for option, name in roles.labels.items() if option in ("period", "order_by")]
    needed = dict.fromkeys([roles.target, *roles.inputs, *times])
    frame = read_columns(cells, [position[name] for name in needed], habits)
    for name in times:
        if frame[name].dtype.kind == "f":
            # Digits are left as they were written, since 012023 is no number.
            text = cells.text(position[name])
            frame[name] = (
                text.where(frame[name].notna())
                if text.cat.categories.str.match(r"0\d{5}$").any()
                else frame[name].convert_dtypes()
            )
    labels = {
        option: frame[name] if name in times else cells.text(position[name])
        for option, name in roles.labels.items()
    }
    size = f"{counted(len(frame), 'row')}, {counted(len(sheet.names), 'column')}"
    say(f"Read {request.file.name} ({sheet.form}): {size}.")
    y = tidy_labels(frame[roles.target])
    if y.count() < 2:
        raise BadInput(f"The target {quoted(roles.target)} has a value in fewer than 2 rows.")
    for option, values in labels.items():
        if option != "within" and (gaps := values.isna() & y.notna()).any():
            place = sheet.place(int(gaps.argmax()))
            raise BadInput(
                f"In {place}, {quoted(values.name)} is empty. Fill it or delete the row."
            )
    return Reading(frame[roles.inputs], y, labels, [])


def tidy_labels(target: pd.Series) -> pd.Series:
    """Join words that differ only in case. Take "NA" for missing, unless it is among codes."""
    if kind_of(target) != "category":
        return target
    levels = target.cat.categories
    are_codes = levels.str.fullmatch(r"[A-Z]{2,5}").all()
    spelling = {level.lower(): level for level in levels}

    def tidy(level: str) -> str | None:
        if level.lower() in NO_VALUE and not (are_codes and level == "NA"):
            return None
        return spelling[level.lower()] if len(level) > 1 else level

    return target.astype(object).map({level: tidy(level) for level in levels}).astype("category")
