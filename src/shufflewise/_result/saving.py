"""Results as JSON: a summary for any reader, and beside it all that `load` needs."""

import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from shufflewise._result.comparison import Comparison
from shufflewise._result.importance import Importance
from shufflewise._result.pickling import from_state, note_from_state, to_state
from shufflewise._result.soundness import require_sound
from shufflewise._result.tagged import decoded, encoded
from shufflewise._utils.errors import BadInput
from shufflewise._utils.writing import replacing

FORMAT = "shufflewise"
VERSION = 1
FIELDS = {field.name.lstrip("_"): field.name for field in fields(Importance)}
"""Each key of a saved result, and its field."""


def as_json(result: Importance | Comparison, **further: Any) -> str:
    """Return the text of a file. The summary is laid out to be read, and the rest is one line."""
    head = summary_of(result) | further | {"format": FORMAT, "version": VERSION}
    laid_out = json.dumps(head, indent=2, default=str).removesuffix("\n}")
    return f'{laid_out},\n  "saved": {json.dumps(_whole(result), allow_nan=False)}\n}}'


def summary_of(result: Importance | Comparison) -> dict[str, Any]:
    if isinstance(result, Comparison):
        results = [{"name": _plain(name)} | summary_of(each) for name, each in result.items()]
        return {"kind": result.kind, "notes": result._findings(), "results": results}
    panel = ("baseline_std_error", "information_ratio", "hit_rate") if result.is_panel else ()
    names = ("scoring", "baseline_score", *panel, "engine", "n_rows", "notes")
    summary = {name: _plain(getattr(result, name)) for name in names}
    rows = result.to_frame().reset_index().to_dict("records")
    summary["features"] = [{key: _plain(value) for key, value in row.items()} for row in rows]
    return (
        summary if result.segments is None else summary | {"segments": summary_of(result.segments)}
    )


def _plain(value: Any) -> Any:
    """Return a value that JSON has a type for."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | list | None) else str(value)


def _whole(result: Importance | Comparison) -> dict[str, Any]:
    if isinstance(result, Comparison):
        results = [[encoded(name), _whole(each)] for name, each in result.items()]
        return result.__getstate__() | {"results": results}
    state = to_state({name: getattr(result, name) for name in FIELDS.values()})
    saved = {key: encoded(state[name]) for key, name in FIELDS.items() if key != "segments"}
    return saved if result.segments is None else saved | {"segments": _whole(result.segments)}


def save(result: Importance | Comparison, path: str | PathLike[str]) -> None:
    text = as_json(result)
    with replacing(Path(path)) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def load(path: str | PathLike[str]) -> Importance | Comparison:
    """Read what `save` or the command wrote as JSON. It runs no code from the file.

    Args:
        path: The file.

    Returns:
        The `Importance` or `Comparison`, as it was.
    """
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is damaged, or is not JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BadInput(f'{path} holds no saved result: it lacks "format": "{FORMAT}".')
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BadInput(
            f"{path} has version {version} of the format, and this release reads up to {VERSION}. "
            "Upgrade shufflewise."
        )
    try:
        if version != VERSION:
            raise ValueError(f"there is no version {version!r}")
        result: Importance | Comparison = _restored(document["saved"])
        with np.errstate(all="ignore"):
            result.to_text()
    except Exception as error:  # NumPy and pandas refuse a wrong part in many ways.
        raise BadInput(f"{path} is damaged: {type(error).__name__}: {error}") from None
    return result


def _restored(saved: dict[str, Any]) -> Any:
    if "results" in saved:
        results = {decoded(name): _restored(each) for name, each in saved["results"]}
        return Comparison(results, saved["kind"], map(note_from_state, saved["notes"]))
    state = {FIELDS[key]: decoded(each) for key, each in saved.items() if key != "segments"}
    segments = _restored(saved["segments"]) if "segments" in saved else None
    result = Importance(**from_state(state), segments=segments)
    require_sound(result)
    return result
