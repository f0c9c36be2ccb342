"""A result as the command gives it out: described, as JSON, and in files."""

import os
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from shufflewise._cli.study import Study
from shufflewise._files.sheets import PARQUET
from shufflewise._files.writing import write_rows
from shufflewise._result.comparison import Comparison
from shufflewise._result.importance import Importance
from shufflewise._result.saving import as_json
from shufflewise._utils.notes import for_command
from shufflewise._utils.wording import printable
from shufflewise._utils.writing import replacing


def write_table(result: Importance, path: Path) -> None:
    if path.suffix.lower() == ".json":
        path.write_text(as_json(result))
        return
    table = result.to_frame()
    for label, segment in (result.segments or {}).items():
        table[f"importance: {label}"] = segment.to_frame()["importance"]
    table = table.reset_index()
    if path.suffix.lower() in PARQUET:
        table.to_parquet(path)
        return
    is_blank = table.isna() | table.isin([np.inf, -np.inf])
    rows = [list(table), *table.astype(object).mask(is_blank, None).to_numpy().tolist()]
    write_rows(path, rows, ",", "utf-8" if str(rows).isascii() else "utf-8-sig")


def write_outputs(writers: Mapping[Path | None, Callable[[Path], object]]) -> None:
    """Write the files that were asked for. None takes its place until all are whole."""
    with ExitStack() as stack:
        for path, write in writers.items():
            if path:
                try:
                    write(stack.enter_context(replacing(path)))
                except OSError as error:
                    raise OSError(f"{path} cannot be written: {error.strerror or error}") from error


def described(result: Importance, study: Study) -> Importance:
    """Add the study's notes, and what a report should say of how the result came about."""
    request = study.request
    setup = {"data": request.file.name, "target": request.target} | result.setup
    if request.weight:
        setup["weight"] = study.roles.labels["weight"]
    if "order_by" in study.labels:
        column = study.labels["order_by"].name
        setup["folds"] = f"{len(result.by_split)}, each trained on earlier rows by {column}"
    if not request.model_file:
        setup["model"] = f"{request.model} ({setup['model'].rpartition(' ')[2]})"
    # A report gets sent on, so it names files without the folders that they are in.
    words = [
        Path(word).name if Path(word).is_absolute() or os.path.lexists(word) else word
        for word in sys.argv[1:]
    ]
    setup["command"] = shlex.join(["shufflewise", *words])
    setup = {name: printable(setup[name]) for name in setup}
    return _worded_with_flags(replace(result, notes=[*study.notes, *result.notes], setup=setup))


def _worded_with_flags(result: Importance) -> Importance:
    if (segments := result.segments) is not None:
        worded = {label: _worded_with_flags(each) for label, each in segments.items()}
        segments = Comparison(worded, segments.kind, map(for_command, segments.notes))
    return replace(result, notes=list(map(for_command, result.notes)), segments=segments)
