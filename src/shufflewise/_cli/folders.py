"""A folder of Parquet files, streamed through Dask."""

import sys
from dataclasses import fields
from functools import cache, partial
from typing import Any

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.request import Request, flag_of
from shufflewise._cli.roles import Roles, assign_roles, codes_by_column
from shufflewise._cli.saved_models import values as matching
from shufflewise._cli.saved_models.forgotten_missing import require_settled_missing
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.saved_models.values import Translation, translation
from shufflewise._cli.study import Study
from shufflewise._cli.targets import MOST_CLASSES
from shufflewise._data.dates import parse_dates
from shufflewise._files.missing_codes import MissingCodes, ends_of, notes_on_codes
from shufflewise._files.parts import DaskFrame, open_folder
from shufflewise._measure.distributed.text import inputs_by_column, restored
from shufflewise._models.expected import Input, Kind
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted, untargeted

HONOURED = {
    *("file", "target", "features", "drop", "model", "task", "scoring", "repeats", "seed"),
    *("groups", "together", "within", "period", "asset", "horizon", "dates", "missing"),
    *("by", "weight", "categorical", "engine", "allow_pickle", "scheduler", "json", "report"),
}
"""Any other option is refused, so that a new one cannot be ignored without a word."""
ADVICE = {"rank": " Store the ranks that the model was trained on."}
SAMPLED_CELLS = 2_000_000
"""Drawn from all the partitions, for questions that a sample can answer. They fit in memory."""


def prepare_folder(request: Request, model: SavedModel | None) -> Study:
    """Return a study whose partitions will be put as the model knew them, as each is read."""
    _refuse_other_options(request)
    if model is None:
        raise BadInput(
            "A folder is read in pieces, which needs a fitted model: pass its file as --model."
        )
    frame, keys = open_folder(request.file)
    names = list(frame.columns)
    roles = assign_roles(request, names, model)
    size = f"{counted(frame.npartitions, 'partition')}, {counted(len(names), 'column')}"
    say(f"Streaming {request.file.name}: {size}.")
    model.say_order(list(roles.inputs), has_header=True)
    codes = codes_by_column(request, names)
    frame = frame[list(dict.fromkeys([*roles.inputs, roles.target, *roles.labels.values()]))]
    for name in frame.columns.intersection(list(codes)):
        frame[name] = frame[name].map_partitions(_without_codes, codes[name])
    n_untargeted = 0 if request.period else int(frame[roles.target].isna().sum().compute())
    if n_untargeted:
        frame = frame.dropna(subset=[roles.target])
    notes = _notes_on_target(frame, roles.target) + untargeted(n_untargeted)
    frame, n_classes = _with_target(frame, roles.target, request.task, model.expected.classes)
    if request.dates:
        frame = _with_dates(frame, roles.labels["period"], request.dates)
    frame = _with_inputs(frame, roles, keys, model, asks_missing=not request.missing)
    labels = {option: roles.inputs.get(name, name) for option, name in roles.labels.items()}
    return Study(request, roles, frame, roles.target, labels, n_classes, notes=notes)


def _refuse_other_options(request: Request) -> None:
    if request.dates and not request.period:
        raise BadInput("--dates does not apply to a folder, except to its --period column.")
    for option in fields(request):
        if option.name not in HONOURED and getattr(request, option.name) != option.default:
            refusal = f"{flag_of(option.name)} does not apply to a folder of Parquet files."
            raise BadInput(refusal + ADVICE.get(option.name, ""))


def _without_codes(values: pd.Series, codes: MissingCodes) -> pd.Series:
    if values.dtype.kind in "iuf":
        return values.mask(values.isin(codes.numbers))
    found = [each for each in values.dropna().unique() if codes.matches(str(each))]
    return values.mask(values.isin(found))


def _notes_on_target(frame: DaskFrame, name: str) -> list[str]:
    """Look for a code for missing. The model takes its inputs as it was trained, codes and all."""
    if frame[name].dtype.kind not in "iuf":
        return []
    return notes_on_codes([frame[name].map_partitions(ends_of, meta=(name, float)).compute()])


def _with_target(
    frame: DaskFrame, name: str, task: str | None, classes: Array | None
) -> tuple[DaskFrame, int]:
    """Return the frame with the model's classes, and their number, which is 0 for regression."""
    if task == "regression" or (task is None and classes is None):
        if _holds_text(frame, name):
            numbers = translation(name, _distinct(frame, name), Input(Kind.NUMBER), has_gaps=True)
            frame = _translated(frame, name, numbers)
        return frame, 0
    labels = _distinct(frame, name)
    if len(labels) > MOST_CLASSES:
        raise BadInput(f"The target {quoted(name)} has too many different values for classes.")
    if classes is None:
        return frame, len(labels)
    known = pd.Series(matching.class_of_each(labels, classes))
    spelling = Translation(labels, known, _has_gaps(frame, name))  # A panel's latest rows may.
    return _translated(frame, name, spelling), known.nunique()


def _with_dates(frame: DaskFrame, name: str, order: str) -> DaskFrame:
    """Read a column of text as dates in the order given, if all of it can be read so."""
    if _holds_text(frame, name):
        texts = _distinct(frame, name)
        dates = parse_dates(texts, order)
        if dates.notna().all():
            return _translated(frame, name, Translation(texts, dates, adds_gap=True))
    return frame


def _with_inputs(
    frame: DaskFrame, roles: Roles, keys: list[str], model: SavedModel, asks_missing: bool
) -> DaskFrame:
    """Put the inputs as the model knew them. The `keys` are text from the names of folders."""
    called = roles.inputs
    # Each answer takes a pass over the files, so it is asked once, of the columns as stored.
    distinct = cache(partial(_distinct, frame.copy()))
    has_gaps = cache(partial(_has_gaps, frame.copy()))
    inputs = matching.settled_inputs(
        model.expected, list(called), lambda name, _: distinct(name), roles.categorical
    )
    for name, wanted in inputs.items():
        takes_anything = wanted.kind is Kind.OPAQUE and name not in roles.categorical
        if takes_anything or wanted.kind is Kind.UNUSED:
            if name in keys:
                frame = _translated(frame, name, _typed(distinct(name), has_gaps(name)))
        elif wanted.kind in (Kind.NUMBER, Kind.CODE) and frame[name].dtype.kind in "biufM":
            if matching.has_code(wanted):
                frame[name] = matching.with_missing(frame[name], wanted)
        elif wanted.kind is Kind.HASHED and has_gaps(name):
            fault = f"Column {quoted(name)} has gaps"
            raise BadInput(f"{fault}, and the model takes no missing category.")
        else:
            as_known = translation(name, distinct(name), wanted, has_gaps(name))
            frame = _translated(frame, name, as_known)
    sample = _tried_sample(frame.rename(columns=called)[list(called.values())], model)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.HASHED:
            texts = _distinct(frame, name)
            spelled = model.with_known_spelling(sample, called[name], texts, wanted)
            frame = _translated(frame, name, translation(name, texts, spelled, has_gaps=False))
    if asks_missing:
        require_settled_missing(model, sample)
    return frame.rename(columns=called)


def _tried_sample(X: DaskFrame, model: SavedModel) -> pd.DataFrame:
    """Check that the model can predict every partition, and return some rows from each."""
    dask = sys.modules["dask"]
    inputs = inputs_by_column(model.expected, list(X.columns))
    n_rows = 1 + SAMPLED_CELLS // (len(X.columns) * X.npartitions)
    sent = dask.delayed((model.estimator, inputs), traverse=False)
    parts = [dask.delayed(_try_part)(part, sent, n_rows) for part in X.to_delayed()]
    return pd.concat(dask.compute(*parts), ignore_index=True)


def _try_part(part: pd.DataFrame, sent: tuple[Any, Any], n_rows: int) -> pd.DataFrame:
    estimator, inputs = sent
    part = restored(part, inputs)
    if len(part):
        SavedModel(estimator).outputs(part)
    return part.sample(min(n_rows, len(part)), random_state=0)


def _typed(texts: list[str], has_gaps: bool) -> Translation:
    """Read the names of folders as flags or numbers, if all of them are plainly written so."""
    values = pd.Series(texts, dtype=object)
    if values.str.lower().isin(matching.FLAGS).all():
        values = values.str.lower() == "true"
    elif values.str.fullmatch(r"-?(?!0\d)\d+(\.\d+)?").all():
        values = pd.to_numeric(values)
    return Translation(texts, values, has_gaps)


def _holds_text(frame: DaskFrame, name: str) -> bool:
    dtype = frame[name].dtype
    return (dtype.categories.dtype if dtype == "category" else dtype).kind in "OU"


def _has_gaps(frame: DaskFrame, name: str) -> bool:
    return bool(frame[name].isna().any().compute())


def _distinct(frame: DaskFrame, name: str) -> list[Any]:
    return list(frame[name].dropna().unique().compute().tolist())


def _translated(frame: DaskFrame, name: str, translate: Translation) -> DaskFrame:
    meta = translate.new.iloc[:0].rename(name)
    return frame.assign(**{name: frame[name].map_partitions(translate, meta=meta)})
