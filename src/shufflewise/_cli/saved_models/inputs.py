"""A file's columns as a saved model knew them in training."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, columns_in, input_names, require_count
from shufflewise._cli.saved_models.forgotten_missing import require_settled_missing
from shufflewise._cli.saved_models.trials import first_accepted, with_known_spelling
from shufflewise._cli.saved_models.values import (
    FLAGS,
    Translation,
    class_of_each,
    settled_inputs,
    takes_text,
    translation,
    with_missing,
)
from shufflewise._cli.targets import read_target
from shufflewise._files.cells import Cells
from shufflewise._files.columns import kind_of
from shufflewise._models import expected_by
from shufflewise._models.expected import Expected, Input, Kind
from shufflewise._utils.arrays import Array
from shufflewise._utils.wording import listed


def text_inputs(model: Any, roles: Roles) -> list[str]:
    """Return the columns that the model takes as text, whatever they look like."""
    expected = expected_by(model)
    if len(roles.inputs) != expected.n_inputs:
        return []
    pairs = zip(roles.inputs, expected.inputs, strict=True)
    return [name for name, wanted in pairs if takes_text(wanted)]


def takes_all(model: Any, X: pd.DataFrame) -> bool:
    return bool(expected_by(model).n_inputs == X.shape[1])


def for_saved_model(
    model: Any, request: Request, cells: Cells, X: pd.DataFrame, y: pd.Series
) -> tuple[pd.DataFrame, pd.Series, int]:
    """Return the inputs, the target and its number of classes, which is 0 for regression."""
    expected = expected_by(model)
    say_order(expected, list(X.columns), request)
    X = _as_inputs(model, expected, request, cells, X)
    if not request.missing:
        require_settled_missing(model, X)
    return X, *_as_target(expected.classes, request, cells, y)


def say_order(expected: Expected, columns: list[str], request: Request) -> None:
    """Where columns cannot be matched by name, check their number and show their order."""
    if request.no_header or not expected.names:
        require_count(expected, columns)
        whose = "file" if expected.names else "model"
        say(f"The {whose} has no column names, so the model gets {listed(columns)}, in that order.")


def _as_target(
    classes: Array | None, request: Request, cells: Cells, y: pd.Series
) -> tuple[pd.Series, int]:
    task = request.task or ("regression" if classes is None else "classification")
    if classes is None or task == "regression":
        return read_target(y, task, bool(request.period))
    if kind_of(y) == "category":  # The reader joins spellings that the model may tell apart.
        y = cells.text(cells.sheet.names.index(y.name), exactly=True)[y.index]
    labels = y.unique().tolist()
    known = class_of_each(labels, classes)
    y = Translation.of(labels, pd.Series(known))(y)
    _, n_classes = read_target(y.astype(str).astype("category"), task, bool(request.period))
    return y, n_classes


def _as_inputs(
    model: Any, expected: Expected, request: Request, cells: Cells, read: pd.DataFrame
) -> pd.DataFrame:
    names = list(read.columns)
    called = dict(zip(names, input_names(expected, names), strict=True))

    @cache
    def written(name: str) -> pd.Series:
        return cells.text(cells.sheet.names.index(name), exactly=True)[read.index]

    def source(name: str, wanted: Input) -> pd.Series:
        is_text = takes_text(wanted) or kind_of(read[name]) == "category"
        return written(name) if is_text else read[name]

    def distinct(name: str, wanted: Input) -> list[Any]:
        return list(source(name, wanted).dropna().unique().tolist())

    def translated(name: str, wanted: Input) -> pd.Series:
        values = source(name, wanted)
        if wanted.kind is Kind.HASHED and values.hasnans:
            j = cells.sheet.names.index(name)
            gaps = values.isna().reindex(cells.text(j).index, fill_value=False).to_numpy()
            raise cells.fault(j, gaps, "is missing, and the model takes no missing category.")
        if wanted.levels is None and values.dtype != "category":
            return with_missing(values, wanted) if kind_of(values) == "number" else values
        return translation(name, distinct(name, wanted), wanted, values.hasnans)(values)

    categorical = columns_in(request.categorical, cells.sheet.names, "--categorical")
    inputs = settled_inputs(expected, names, distinct, categorical)
    columns: dict[str, pd.Series] = {}
    other_forms: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.UNUSED:
            columns[called[name]] = read[name]
        elif wanted.kind is Kind.OPAQUE:
            is_stored_date = cells.stored_dates(cells.sheet.names.index(name)) is not None
            forms = _forms(read[name], written(name), wanted, name in categorical)
            forms = {"date": read[name], **forms} if is_stored_date and "date" in forms else forms
            columns[called[name]] = next(iter(forms.values()))
            for form, values in list(forms.items())[1:]:
                other_forms[form][called[name]] = values
        else:
            columns[called[name]] = translated(name, wanted)
    X = pd.DataFrame(columns, copy=False)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.HASHED:
            texts = distinct(name, wanted)
            spelled = with_known_spelling(model, X, called[name], texts, wanted)
            X[called[name]] = translated(name, spelled)
    return first_accepted(model, X, other_forms)


def _forms(
    read: pd.Series, written: pd.Series, wanted: Input, is_text: bool
) -> Mapping[str, pd.Series]:
    """Return the forms in which a step of the user's own may take a column, likeliest first.

    That is the column as it is in the file: numbers or flags if plainly written so, or else text.
    """
    text = written.astype(object).where(written.notna(), wanted.missing).infer_objects()
    spellings = written.cat.remove_unused_categories().cat.categories.str.strip()
    if not is_text and len(spellings) and spellings.str.lower().isin(FLAGS).all():
        flags = written.astype(object).map(lambda cell: cell.strip().lower() == "true", "ignore")
        return {"flag": flags, "text": text}
    if kind_of(read) == "date":
        return {"text": text, "date": read}
    if kind_of(read) == "category":
        return {"text": text, "category": text.astype("category")}
    numbers = with_missing(read, wanted)
    filled = written[read.notna()].cat.remove_unused_categories().cat.categories.str.strip()
    if not read.hasnans and filled.str.fullmatch(r"[-+]?\d{1,18}").all():
        numbers = written.astype(object).astype("int64")
    is_plain = filled.str.fullmatch(r"(?i)[-+]?(?!0\d)(\d*[.,]?\d*(e[-+]?\d+)?|inf)").all()
    forms = {"number": numbers, "text": text} if is_plain else {"text": text, "number": numbers}
    if filled.str.fullmatch(r"\d{8}").all():
        days = pd.to_datetime(written.astype(object), format="%Y%m%d", errors="coerce")
        forms |= {"date": days} if days.count() == read.count() else {}
    return forms
