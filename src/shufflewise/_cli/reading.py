"""The columns that a run needs, read from its file."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, codes_by_column, columns_in
from shufflewise._files.cells import NO_VALUE, Cells
from shufflewise._files.columns import Habits, kind_of, read_columns
from shufflewise._files.missing_codes import notes_on_codes
from shufflewise._files.sheets import open_sheet
from shufflewise._files.sheets.sheet import Sheet
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import threads
from shufflewise._utils.wording import counted, quoted


@dataclass(frozen=True)
class Reading:
    """All the rows of a file, indexed by their position in it."""

    X: pd.DataFrame
    y: pd.Series
    labels: dict[str, pd.Series]
    """By option."""
    notes: list[str]


def open_file(request: Request) -> Sheet:
    target = None if request.no_header else request.target
    with threads(None):
        sheet = open_sheet(request.file, target, request.sheet, request.encoding)
    return replace(sheet, codes=codes_by_column(request, sheet.names))


def read_file(request: Request, cells: Cells, roles: Roles, as_text: Collection[str]) -> Reading:
    """The columns in `as_text` become categories, whatever they hold."""
    sheet = cells.sheet
    position = {name: j for j, name in enumerate(sheet.names)}
    categorical = [*columns_in(request.categorical, sheet.names, "--categorical"), *as_text]
    habits = Habits(request.decimal, request.dates, {position[name] for name in categorical})
    times = [name for option, name in roles.labels.items() if option in ("period", "order_by")]
    needed = dict.fromkeys([roles.target, *roles.inputs, *times])
    with threads(None):
        frame = read_columns(cells, [position[name] for name in needed], habits)
    labels = {
        option: _as_times(frame[name], cells, position[name])
        if name in times
        else cells.text(position[name])
        for option, name in roles.labels.items()
    }
    size = f"{counted(len(frame), 'row')}, {counted(len(sheet.names), 'column')}"
    say(f"Read {request.file.name} ({sheet.form}): {size}.")
    y = _without_placeholders(frame[roles.target])
    if y.count() < 2:
        raise BadInput(f"The target {quoted(roles.target)} has a value in fewer than 2 rows.")
    for option, values in labels.items():
        if option != "within" and (gaps := values.isna() & y.notna()).any():
            place = sheet.place(int(gaps.argmax()))
            raise BadInput(
                f"In {place}, {quoted(values.name)} is empty. Fill it or delete the row."
            )
    # A saved model takes its inputs as it was trained on them, codes and all.
    notes = notes_on_codes(frame[[roles.target, *([] if request.model_file else roles.inputs)]])
    return Reading(frame[roles.inputs], y, labels, notes)


def _as_times(values: pd.Series, cells: Cells, j: int) -> pd.Series:
    """Leave digits as they were written, since 012023 is no number."""
    if kind_of(values) != "number":
        return values
    text = cells.text(j)
    if text.cat.categories.str.match(r"0\d{5}$").any():
        return text.where(values.notna())
    return values.convert_dtypes()


def _without_placeholders(target: pd.Series) -> pd.Series:
    """Take "NA" and the like for missing, unless "NA" is one among codes such as countries'."""
    if kind_of(target) != "category":
        return target
    levels = target.cat.categories
    is_placeholder = levels.str.lower().isin(NO_VALUE)
    if levels.str.fullmatch(r"[A-Z]{2,5}").all():
        is_placeholder &= levels != "NA"
    return target.cat.set_categories(levels[~is_placeholder])
