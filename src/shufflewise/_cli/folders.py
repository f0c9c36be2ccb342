"""A folder of Parquet files, streamed through Dask."""

import sys
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles, codes_by_column, columns_in, input_names
from shufflewise._cli.saved_models.forgotten_missing import require_settled_missing
from shufflewise._cli.saved_models.inputs import say_order
from shufflewise._cli.saved_models.trials import outputs, with_known_spelling
from shufflewise._cli.saved_models.values import (
    FLAGS,
    Translation,
    class_of_each,
    has_code,
    settled_inputs,
    translation,
    with_missing,
)
from shufflewise._cli.targets import MOST_CLASSES
from shufflewise._data.dates import parse_dates
from shufflewise._files.missing_codes import MissingCodes
from shufflewise._files.parts import open_folder
from shufflewise._measure.distributed.text import inputs_by_column, restored
from shufflewise._measure.scorers import usual_score
from shufflewise._models import expected_by
from shufflewise._models.expected import Expected, Input, Kind
from shufflewise._permutation import permutation_importance
from shufflewise._result.importance import Importance
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted, untargeted

# Any other option is refused, so that a new one cannot be ignored without a word.
HONOURED = {
    *("file", "target", "features", "drop", "model", "task", "scoring", "repeats", "seed"),
    *("groups", "together", "within", "period", "asset", "horizon", "dates", "missing"),
    *("categorical", "engine", "allow_pickle", "scheduler", "json", "report"),
}
ADVICE = {"rank": " Store the ranks that the model was trained on."}
SAMPLED_CELLS = 2_000_000  # Drawn from all the partitions, for questions that a sample can answer.


def measure_folder(request: Request, model: Any) -> Importance:
    _refuse_other_options(request)
    if model is None:
        raise BadInput(
            "A folder is read in pieces, which needs a fitted model: pass its file as --model."
        )
    frame, keys = open_folder(request.file)
    names, expected = list(frame.columns), expected_by(model)
    roles = assign_roles(request, names, model)
    say(
        f"Streaming {request.file.name}: {counted(frame.npartitions, 'partition')}, "
        f"{counted(len(names), 'column')}."
    )
    say_order(expected, roles.inputs, request)
    codes = codes_by_column(request, names)
    frame = frame[list(dict.fromkeys([*roles.inputs, roles.target, *roles.labels.values()]))]
    for name in frame.columns.intersection(list(codes)):
        frame[name] = frame[name].map_partitions(_without_codes, codes[name])
    n_untargeted = 0 if request.period else int(frame[roles.target].isna().sum().compute())
    if n_untargeted:
        frame = frame.dropna(subset=[roles.target])
    frame, n_classes = _with_target(frame, roles.target, request.task, expected)
    if request.dates and (period := roles.labels.get("period")) and _is_text(frame[period].dtype):
        found = _distinct(frame, period)
        if (dates := parse_dates(found, request.dates)).notna().all():
            frame = _translated(frame, period, Translation.of(found, _and_a_gap(dates)))
    called = dict(zip(roles.inputs, input_names(expected, roles.inputs), strict=True))
    frame = _with_inputs(frame, roles, keys, called, request, model)
    labels: dict[str, Any] = {
        option: called.get(name, name) for option, name in roles.labels.items()
    }
    result: Importance = permutation_importance(
        model,
        frame,
        roles.target,
        scoring=request.scoring or usual_score(n_classes, bool(request.period)),
        n_repeats=request.n_repeats,
        random_state=request.seed,
        features=roles.measured,
        feature_groups=roles.together,
        horizon=request.horizon,
        engine=request.engine,
        **labels,
    )
    return replace(result, notes=untargeted(n_untargeted) + result.notes)


def _refuse_other_options(request: Request) -> None:
    if request.dates and not request.period:
        raise BadInput("--dates does not apply to a folder, except to its --period column.")
    for option in fields(request):
        if option.name not in HONOURED and getattr(request, option.name) != option.default:
            raise BadInput(
                f"--{option.name.replace('_', '-')} does not apply to a folder of Parquet files."
                + ADVICE.get(option.name, "")
            )


def _without_codes(values: pd.Series, codes: MissingCodes) -> pd.Series:
    if values.dtype.kind in "iuf":
        is_code = values.isin(codes.numbers)
    else:
        is_code = values.isin(
            [each for each in values.dropna().unique() if codes.matches(str(each))]
        )
    return values.mask(is_code)


def _with_target(frame: Any, name: str, task: str | None, expected: Expected) -> tuple[Any, int]:
    """Return the frame with the model's classes, and their number, which is 0 for regression."""
    if task == "regression" or (task is None and expected.classes is None):
        if _is_text(frame[name].dtype):
            numbers = translation(name, _distinct(frame, name), Input(Kind.NUMBER), True)
            frame = _translated(frame, name, numbers)
        return frame, 0
    labels = _distinct(frame, name)
    if len(labels) > MOST_CLASSES:
        raise BadInput(f"The target {quoted(name)} has too many different values for classes.")
    if expected.classes is None:
        return frame, len(labels)
    known = pd.Series(class_of_each(labels, expected.classes))
    has_gaps = frame[name].isna().any().compute()  # A panel's latest rows may.
    spelling = Translation.of(labels, _and_a_gap(known) if has_gaps else known)
    return _translated(frame, name, spelling), known.nunique()


def _with_inputs(
    frame: Any, roles: Roles, keys: list[str], called: dict[str, str], request: Request, model: Any
) -> Any:
    """Put the inputs as the model knew them. The `keys` are text from the names of folders."""
    stored = frame.copy()

    @cache
    def distinct(name: str) -> list[Any]:
        return _distinct(stored, name)

    @cache
    def has_gaps(name: str) -> bool:
        return bool(stored[name].isna().any().compute())

    def translated(frame: Any, name: str, wanted: Input) -> Any:
        if wanted.kind is Kind.HASHED and has_gaps(name):
            raise BadInput(
                f"Column {quoted(name)} has gaps, and the model takes no missing category."
            )
        return _translated(frame, name, translation(name, distinct(name), wanted, has_gaps(name)))

    categorical = columns_in(request.categorical, list(frame.columns), "--categorical")
    inputs = settled_inputs(
        expected_by(model), roles.inputs, lambda name, _: distinct(name), categorical
    )
    for name, wanted in inputs.items():
        if wanted.kind is Kind.OPAQUE and name in categorical:
            frame = translated(frame, name, wanted)
        elif wanted.kind in (Kind.OPAQUE, Kind.UNUSED):
            if name in keys:
                frame = _translated(frame, name, _typed(distinct(name), has_gaps(name)))
        elif wanted.kind in (Kind.NUMBER, Kind.CODE) and frame[name].dtype.kind in "biufM":
            if has_code(wanted):
                frame[name] = with_missing(frame[name], wanted)
        else:
            frame = translated(frame, name, wanted)
    sample = _tried_sample(frame.rename(columns=called)[list(called.values())], model)
    for name, wanted in inputs.items():
        if wanted.kind is Kind.HASHED:
            texts = _distinct(frame, name)
            spelled = with_known_spelling(model, sample, called[name], texts, wanted)
            frame = _translated(frame, name, translation(name, texts, spelled, False))
    if not request.missing:
        require_settled_missing(model, sample)
    return frame.rename(columns=called)


def _tried_sample(X: Any, model: Any) -> pd.DataFrame:
    """Check that the model can predict every partition, and return some rows from each."""
    dask = sys.modules["dask"]
    inputs = inputs_by_column(expected_by(model), list(X.columns))
    n_rows = 1 + SAMPLED_CELLS // (len(X.columns) * X.npartitions)
    sent = dask.delayed((model, inputs), traverse=False)
    parts = [dask.delayed(_try_part)(part, sent, n_rows) for part in X.to_delayed()]
    return pd.concat(dask.compute(*parts), ignore_index=True)


def _try_part(part: pd.DataFrame, sent: tuple[Any, Any], n_rows: int) -> pd.DataFrame:
    model, inputs = sent
    part = restored(part, inputs)
    if len(part):
        outputs(model, part)
    return part.sample(min(n_rows, len(part)), random_state=0)


def _typed(texts: list[str], has_gaps: bool) -> Translation:
    """Read the names of folders as flags or numbers, if all of them are plainly written so."""
    values = pd.Series(texts, dtype=object)
    if values.str.lower().isin(FLAGS).all():
        values = values.str.lower() == "true"
    elif values.str.fullmatch(r"-?(?!0\d)\d+(\.\d+)?").all():
        values = pd.to_numeric(values)
    return Translation.of(texts, _and_a_gap(values) if has_gaps else values)


def _and_a_gap(values: pd.Series) -> pd.Series:
    return values.reindex(np.arange(len(values) + 1))


def _is_text(kind: Any) -> bool:
    return bool(getattr(kind, "categories", pd.Index([], kind)).dtype.kind in "OU")


def _distinct(frame: Any, name: str) -> list[Any]:
    return list(frame[name].dropna().unique().compute().tolist())


def _translated(frame: Any, name: str, translate: Translation) -> Any:
    meta = translate.new.iloc[:0].rename(name)
    return frame.assign(**{name: frame[name].map_partitions(translate, meta=meta)})
