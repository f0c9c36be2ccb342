"""What `run` and `select` do before they measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import joblib

from shufflewise._cli.request import Request
from shufflewise._files.writing import FORMATS
from shufflewise._measure.options import Options
from shufflewise._utils.arguments import import_extra
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed
from shufflewise._utils.writing import require_writable


@contextmanager
def workspace(request: Request, out: Path | None, more_formats: tuple[str, ...]) -> Iterator[None]:
    """Refuse bad options and paths before any work. Join the cluster, if there is one."""
    Options(request.scoring, request.n_repeats, None)
    _check_paths(request, out, (*FORMATS, *more_formats))
    if not request.scheduler:
        yield
        return
    try:
        client = import_extra("distributed", "dask").Client(request.scheduler)
    except (OSError, ValueError) as error:
        where = request.scheduler
        raise BadInput(f"--scheduler: there is no cluster at {where}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield


def _check_paths(request: Request, out: Path | None, formats: tuple[str, ...]) -> None:
    if not request.file.exists():
        raise BadInput(f"There is no file {request.file}.")
    outputs = [path for path in (out, request.report) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise BadInput("--out and --report name the same file.")
    sources = [path for path in (request.file, request.model_file) if path and path.exists()]
    for path, source in product(outputs, sources):
        if source.resolve() in path.resolve().parents or (path.exists() and path.samefile(source)):
            raise BadInput(f"{path} would overwrite or join the input. Choose another name.")
    if request.report and request.report.suffix.lower() not in (".html", ".htm"):
        raise BadInput("--report must end in .html.")
    if out and out.suffix.lower() not in formats:
        raise BadInput(f"--out must end in one of {listed(formats, len(formats))}.")
    for path in outputs:
        require_writable(path)
