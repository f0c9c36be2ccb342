"""A file's columns as a saved model knew them in training."""

from collections import defaultdict
from functools import cache
from typing import Any

import pandas as pd

from shufflewise._cli.saved_models import values as matching
from shufflewise._cli.saved_models.forgotten_missing import require_settled_missing
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.study import Study
from shufflewise._cli.targets import read_target
from shufflewise._files.cells import Cells
from shufflewise._files.columns import kind_of
from shufflewise._models.expected import Input, Kind
from shufflewise._utils.arrays import Array


def suit_saved_model(study: Study, cells: Cells, model: SavedModel) -> None:
    """Put the study's inputs and target as the model knew them."""
    model.say_order(list(study.X), has_header=not study.request.no_header)
    study.X = _as_inputs(study, cells, model)
    if not study.request.missing:
        require_settled_missing(model, study.X)
    study.y, study.n_classes = _as_target(study, cells, model.expected.classes)


def _as_target(study: Study, cells: Cells, classes: Array | None) -> tuple[pd.Series, int]:
    """Return the target and its number of classes, which is 0 for regression."""
    y = study.y
    is_panel = bool(study.request.period)
    task = study.request.task or ("regression" if classes is None else "classification")
    if classes is None or task == "regression":
        return read_target(y, task, is_panel)
    if kind_of(y) == "category":  # The reader joins spellings that the model may tell apart.
        y = cells.spellings(y.name)[y.index]
    labels = y.unique().tolist()
    y = matching.Translation(labels, pd.Series(matching.class_of_each(labels, classes)))(y)
    _, n_classes = read_target(y.astype(str).astype("category"), task, is_panel)
    return y, n_classes


def _as_inputs(study: Study, cells: Cells, model: SavedModel) -> pd.DataFrame:
    """Return the columns under the model's names, each from its cells as read or as written."""
    read = study.X
    called = study.roles.inputs
    categorical = study.roles.categorical

    @cache
    def written(name: str) -> pd.Series:
        return cells.spellings(name)[read.index]

    def source(name: str, wanted: Input) -> pd.Series:
        is_text = matching.takes_text(wanted) or kind_of(read[name]) == "category"
        return written(name) if is_text else read[name]

    def distinct(name: str, wanted: Input) -> list[Any]:
        return list(source(name, wanted).dropna().unique().tolist())

    def translated(name: str, wanted: Input) -> pd.Series:
        values = source(name, wanted)
        if wanted.kind is Kind.HASHED and values.hasnans:
            row = int(values.index[values.isna()].min())
            raise cells.fault(name, row, "is missing, and the model takes no missing category.")
        if wanted.levels is None and values.dtype != "category":
            return matching.with_missing(values, wanted) if kind_of(values) == "number" else values
        return matching.translation(name, distinct(name, wanted), wanted, values.hasnans)(values)

    inputs = matching.settled_inputs(model.expected, list(read), distinct, categorical)
    columns: dict[str, pd.Series] = {}
    other_forms: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.UNUSED:
            columns[called[name]] = read[name]
        elif wanted.kind is Kind.OPAQUE:
            forms = _forms(read[name], written(name), wanted, name in categorical)
            is_stored_date = cells.stores_dates(name) and "date" in forms
            columns[called[name]] = forms.pop("date" if is_stored_date else next(iter(forms)))
            for form, values in forms.items():
                other_forms[form][called[name]] = values
        else:
            columns[called[name]] = translated(name, wanted)
    X = pd.DataFrame(columns, copy=False)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.HASHED:
            spelled = model.with_known_spelling(X, called[name], distinct(name, wanted), wanted)
            X[called[name]] = translated(name, spelled)
    return model.first_accepted(X, other_forms)


def _forms(
    read: pd.Series, written: pd.Series, wanted: Input, is_text: bool
) -> dict[str, pd.Series]:
    """Return the forms in which a step of the user's own may take a column, likeliest first.

    That is the column as it is in the file: numbers or flags if plainly written so, or else text.
    """
    text = written.astype(object).where(written.notna(), wanted.missing).infer_objects()
    spellings = _spellings_in(written)
    if not is_text and len(spellings) and spellings.str.lower().isin(matching.FLAGS).all():
        flags = written.astype(object).map(lambda cell: cell.strip().lower() == "true", "ignore")
        return {"flag": flags, "text": text}
    if kind_of(read) == "date":
        return {"text": text, "date": read}
    if kind_of(read) == "category":
        return {"text": text, "category": text.astype("category")}
    numbers = matching.with_missing(read, wanted)
    filled = _spellings_in(written[read.notna()])
    if not read.hasnans and filled.str.fullmatch(r"[-+]?\d{1,18}").all():
        numbers = written.astype(object).astype("int64")
    is_plain = filled.str.fullmatch(r"(?i)[-+]?(?!0\d)(\d*[.,]?\d*(e[-+]?\d+)?|inf)").all()
    forms = {"number": numbers, "text": text} if is_plain else {"text": text, "number": numbers}
    if filled.str.fullmatch(r"\d{8}").all():
        days = pd.to_datetime(written.astype(object), format="%Y%m%d", errors="coerce")
        if days.count() == read.count():
            forms["date"] = days
    return forms


def _spellings_in(written: pd.Series) -> pd.Index:
    return written.cat.remove_unused_categories().cat.categories.str.strip()
