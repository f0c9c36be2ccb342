"""The columns that a run needs, read from its file."""

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.roles import assign_roles, codes_by_column
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.study import Study
from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, kind_of, read_columns
from shufflewise._files.missing_codes import NO_VALUE, as_number
from shufflewise._files.sheets import open_sheet
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import threads
from shufflewise._utils.wording import counted, quoted


def open_file(request: Request) -> Cells:
    target = None if request.no_header else request.target
    with threads(None):
        sheet = open_sheet(request.file, target, request.sheet, request.encoding)
    if not sheet.n_rows:
        raise BadInput(f"{request.file.name} has a header, but no rows.")
    return Cells(sheet, codes_by_column(request, sheet.names))


def read_study(request: Request, cells: Cells, model: SavedModel | None) -> Study:
    """Return the inputs, the target and the labels of all the file's rows."""
    sheet = cells.sheet
    roles = assign_roles(request, sheet.names, model)
    as_text = model.takes_as_text(list(roles.inputs)) if model else []
    notation = Notation(request.decimal, request.dates, {*roles.categorical, *as_text})
    times = [name for option, name in roles.labels.items() if option in ("period", "order_by")]
    needed = list(dict.fromkeys([roles.target, *roles.inputs, *times]))
    with threads(None):
        frame = read_columns(cells, needed, notation)
    labels = {
        option: _as_times(frame[name], cells) if name in times else cells.categories(name)
        for option, name in roles.labels.items()
        if option != "weight"
    }
    size = f"{counted(len(frame), 'row')}, {counted(len(sheet.names), 'column')}"
    say(f"Read {request.file.name} ({sheet.form}): {size}.")
    y = _without_placeholders(frame[roles.target])
    if roles.target not in notation.categorical:
        _refuse_marks_among_numbers(y, cells)
    if y.count() < 2:
        raise BadInput(f"The target {quoted(roles.target)} has a value in fewer than 2 rows.")
    if "weight" in roles.labels:
        labels["weight"] = _read_weights(cells, roles.labels["weight"], request.decimal, y.notna())
    for option, values in labels.items():
        is_unlabelled = values.isna() & y.notna()
        if option not in ("within", "by") and is_unlabelled.any():
            where = f"In {sheet.place(int(is_unlabelled.argmax()))}, {quoted(values.name)}"
            raise BadInput(f"{where} is empty. Fill it or delete the row.")
    return Study(request, roles, frame[list(roles.inputs)], y, labels, horizon=request.horizon or 1)


def _read_weights(cells: Cells, name: str, decimal: str | None, is_used: pd.Series) -> pd.Series:
    """Return a column of numbers. A row without a target is left out, and needs no weight."""
    weights = read_columns(cells, [name], Notation(decimal))[name]
    if kind_of(weights) != "number":
        raise BadInput(f"--weight needs a column of numbers, which {quoted(name)} is not.")
    is_bad = is_used & ((weights < 0) | np.isinf(weights))
    if is_bad.any():
        row = int(is_bad.argmax())
        raise BadInput(
            f"In {cells.sheet.place(row)}, {quoted(name)} is {weights[row]:g}. A weight must be "
            "finite, and not negative."
        )
    if (weights[is_used] == 0).all():
        raise BadInput(f"The weight {quoted(name)} is zero in every row.")
    return weights


def _as_times(values: pd.Series, cells: Cells) -> pd.Series:
    """Leave digits as they were written, since 012023 is no number."""
    if kind_of(values) != "number":
        return values
    text = cells.categories(values.name)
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


def _refuse_marks_among_numbers(target: pd.Series, cells: Cells) -> None:
    """A "." or "-" among numbered classes may be a gap or a zero, but is hardly one more class."""
    if kind_of(target) != "category":
        return
    levels = target.cat.categories
    words = [level for level in levels if as_number(level) is None]
    if len(words) == 1 and len(levels) > 2 and not any(map(str.isalnum, words[0])):
        raise cells.stray(target.name, int((target == words[0]).argmax()), "number")
