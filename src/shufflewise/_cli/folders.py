"""A folder of Parquet files, streamed through Dask."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.model_inputs import category_type, spell_classes, spelled
from shufflewise._cli.parts import open_folder
from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles, assign_roles
from shufflewise._common import counted, untargeted
from shufflewise._dates import parse_dates
from shufflewise._errors import BadInput
from shufflewise._models.levels import known_levels
from shufflewise._models.predictor import Predictor
from shufflewise._permutation import permutation_importance
from shufflewise._result import Importance
from shufflewise._scorers import usual_score


def measure_folder(request: Request, model: Any) -> Importance:
    if model is None:
        raise BadInput(
            "A folder is read in pieces, which needs a fitted model: pass its file as --model."
        )
    if request.rank:
        raise BadInput(
            "--rank does not apply to a folder. Store the ranks that the model was trained on."
        )
    frame, keys = open_folder(request.file)
    roles = assign_roles(request, list(frame.columns), model)
    size = f"{counted(frame.npartitions, 'partition')}, {counted(len(frame.columns), 'column')}"
    say(f"Streaming {request.file.name}: {size}.")
    frame = frame[list(dict.fromkeys([*roles.inputs, roles.target, *roles.labels.values()]))]
    n_untargeted = 0 if request.period else int(frame[roles.target].isna().sum().compute())
    if n_untargeted:
        frame = frame.dropna(subset=[roles.target])
    classes = Predictor(model).classes
    frame = _as_model_knows(frame, roles, keys, model)
    if classes is not None:
        found = _distinct(frame, roles.target)
        spelling = spell_classes(found.tolist(), classes)
        if any(label != known for label, known in spelling.items()):
            frame = _translated(frame, found, found.map(spelling))
    if request.dates and (period := roles.labels.get("period")) and _is_text(frame[period].dtype):
        found = _distinct(frame, period)
        if (dates := parse_dates(found, request.dates)).notna().all():
            frame = _translated(frame, found, dates)
    result: Importance = permutation_importance(
        model,
        frame,
        roles.target,
        scoring=request.scoring
        or usual_score(0 if classes is None else len(classes), bool(request.period)),
        n_repeats=request.n_repeats,
        random_state=request.seed,
        features=roles.measured or roles.inputs,
        feature_groups=roles.together,
        horizon=request.horizon,
        engine=request.engine,
        **roles.labels,
    )
    return replace(result, notes=untargeted(n_untargeted) + result.notes)


def _as_model_knows(frame: Any, roles: Roles, keys: list[str], model: Any) -> Any:
    """Spell categories as the model does, and type the `keys`, which come from folders' names."""
    kinds = frame[roles.inputs].dtypes
    known = known_levels(
        model, [j for j, kind in enumerate(kinds) if _is_text(kind) and kinds.index[j] not in keys]
    )
    for j, name in enumerate(roles.inputs):
        if j not in known and name not in keys:
            continue
        values = found = _distinct(frame, name)
        if known.get(j):
            values = spelled(found.astype(str).astype("category"), known[j])
        elif name in keys:
            values = _typed(found, is_category=j in known)
        if j in known and (kind := category_type(model, known[j] or sorted(values))):
            values = values.astype(kind)
        frame = _translated(frame, found, values)
    return frame


def _typed(texts: pd.Series, is_category: bool) -> pd.Series:
    if texts.str.lower().isin(["true", "false"]).all():
        return texts.str.lower() == "true"
    with suppress(ValueError):
        return texts if is_category else pd.to_numeric(texts)
    return texts


def _is_text(kind: Any) -> bool:
    return bool(getattr(kind, "categories", pd.Index([], kind)).dtype.kind in "OU")


def _distinct(frame: Any, name: str) -> pd.Series:
    return pd.Series(frame[name].dropna().unique().compute().tolist(), name=name)


def _translated(frame: Any, old: pd.Series, new: pd.Series) -> Any:
    meta = old.name, new.dtype
    frame[old.name] = frame[old.name].map_partitions(
        _looked_up, new.array, pd.Index(old), meta=meta
    )
    return frame


def _looked_up(values: pd.Series, new: Any, old: pd.Index) -> pd.Series:
    places = old.get_indexer(values.to_numpy(object, na_value=None))
    return pd.Series(new.take(places, allow_fill=True), values.index, name=values.name)
