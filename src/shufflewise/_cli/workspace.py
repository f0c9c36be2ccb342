"""What `run` and `select` do before and after they measure."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import joblib

from shufflewise._cli.outputs import check_format
from shufflewise._cli.request import Request
from shufflewise._cli.study import Study
from shufflewise._measure.options import Options
from shufflewise._result.importance import Importance
from shufflewise._utils.arguments import import_extra
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import for_command
from shufflewise._utils.wording import printable
from shufflewise._utils.writing import replacing, require_writable


@contextmanager
def workspace(request: Request, out: Path | None, more_formats: tuple[str, ...]) -> Iterator[None]:
    """Refuse bad options and paths before any work. Join the cluster, if there is one."""
    Options(request.scoring, request.n_repeats, None)
    if not request.file.exists():
        raise BadInput(f"There is no file {request.file}.")
    outputs = [path for path in (out, request.report) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise BadInput("--out and --report name the same file.")
    for path, source in product(outputs, filter(None, (request.file, request.model_file))):
        if source.exists() and (
            source.resolve() in path.resolve().parents or (path.exists() and path.samefile(source))
        ):
            raise BadInput(f"{path} would overwrite or join the input. Choose another name.")
    if request.report and request.report.suffix.lower() not in (".html", ".htm"):
        raise BadInput("--report must end in .html.")
    if out:
        check_format(out, more_formats)
    for path in outputs:
        require_writable(path)
    with ExitStack() as stack:
        if request.scheduler:
            stack.enter_context(_client(request.scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield


def _client(address: str) -> Any:
    try:
        return import_extra("distributed", "dask").Client(address)
    except (OSError, ValueError) as error:
        raise BadInput(f"--scheduler: there is no cluster at {address}: {error}") from error


def write_outputs(writers: Mapping[Path | None, Callable[[Path], object]]) -> None:
    """Write the files that were asked for. None takes its place until all are whole."""
    with ExitStack() as stack:
        for path, write in writers.items():
            if path:
                try:
                    write(stack.enter_context(replacing(path)))
                except OSError as error:
                    raise OSError(f"{path} cannot be written: {error.strerror or error}") from error


def described(result: Importance, request: Request, study: Study | None) -> Importance:
    setup = {"data": request.file.name, "target": request.target} | result.setup
    if study and "order_by" in study.labels:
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
    return replace(
        result,
        notes=[for_command(note) for note in (*(study.notes if study else []), *result.notes)],
        setup={name: printable(text) for name, text in setup.items()},
    )
