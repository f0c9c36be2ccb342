"""What `run` and `select` do."""

import json
import os
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib

from shufflewise._cli import say
from shufflewise._cli.folders import measure_folder
from shufflewise._cli.model_files import load_model
from shufflewise._cli.models import build_model
from shufflewise._cli.outputs import as_json, check_format, write_kept, write_table
from shufflewise._cli.request import Request
from shufflewise._cli.sheets import Sheet, open_sheet
from shufflewise._cli.study import Study, prepare
from shufflewise._common import counted, import_extra, listed, printable
from shufflewise._cross import Plan, cross_importance
from shufflewise._fitting import Fitter
from shufflewise._groups import read_features
from shufflewise._keeping import check_threshold, select
from shufflewise._options import Options
from shufflewise._permutation import permutation_importance
from shufflewise._result import Importance
from shufflewise._sample import Labels, read_sample
from shufflewise._writing import replacing


def run_file(request: Request, out: Path | None) -> None:
    with _workspace(request, out, (".json",)) as (scratch, table, page):
        model = request.model_file and load_model(request.model_file, request.allow_pickle)
        if request.file.is_dir():
            result = _described(measure_folder(request, model), request, [])
        else:
            study = prepare(request, _open(request, scratch), model)
            result = _described(_measure(request, study, model), request, study.notes)
        if table:
            write_table(result, table)
        if page:
            result.to_html(page)
    print(json.dumps(as_json(result), indent=2) if request.json else result.to_text())


def _measure(request: Request, study: Study, model: Any) -> Any:
    options = study.options(request)
    if model is not None:
        warnings.filterwarnings("ignore", "X has feature names, but")
        return permutation_importance(
            model, study.X, study.y, features=study.roles.measured, **options
        )
    model = build_model(request.model, study.X, bool(study.n_classes), request.seed)
    return cross_importance(
        model, study.X, study.y, cv=study.splitter(request), method=request.method, **options
    )


def select_file(request: Request, out: Path, threshold: Any) -> None:
    if request.model_file or request.file.is_dir():
        raise ValueError("select fits on one file, so --model must be boosting, forest or linear.")
    with suppress(ValueError):
        threshold = float(threshold)
    check_threshold(threshold)
    with _workspace(request, out, ()) as (scratch, table, page):
        assert table
        sheet = open_sheet(request.file, request.target, scratch, request.sheet)
        study = prepare(request, sheet)
        result, dead = _find_dead(request, study, threshold)
        result, after = (
            _described(result, request, study.notes),
            _score_without(request, study, dead),
        )
        write_kept(
            request.file,
            sheet,
            [j for j, name in enumerate(sheet.names) if name not in dead],
            table,
        )
        if page:
            result.to_html(page)
    if request.json:
        print(json.dumps(as_json(result) | {"removed": dead, "score_after": after}, indent=2))
        return
    removed = f"Removed {len(dead)} of {counted(study.X.shape[1], 'feature')}"
    print(
        result.to_text(),
        "",
        printable(f"{removed}: {listed(dead, len(dead))}." if dead else f"{removed}."),
        sep="\n",
    )
    if after is None:
        print(
            f"{result.scoring} before: {result.baseline_score:.4g}. No feature is left to score "
            "after."
        )
    else:
        print(f"{result.scoring} before: {result.baseline_score:.4g}, after: {after:.4g}.", end=" ")
        print("The same rows chose the columns, so the second is a little optimistic.")
    say(f"Wrote {out}.")


def _find_dead(request: Request, study: Study, threshold: Any) -> tuple[Importance, list[Any]]:
    given = study.options(request)
    labels = Labels(*(given[name] for name in ("within", "groups", "period", "asset", "horizon")))
    options = Options(
        given["scoring"],
        given["n_repeats"],
        None,
        engine=request.engine,
        intervals=True,
    )
    model = build_model(request.model, study.X, bool(study.n_classes), request.seed)
    plan = Plan(
        Fitter(model, {}), study.splitter(request), request.method, options, labels, request.seed
    )
    sample = read_sample(study.X, study.y, None, labels)
    features = read_features(sample, None, given["feature_groups"])
    result, kept, _ = select(plan, sample, features, threshold)
    dead = {column for name, columns in features.items() if name not in kept for column in columns}
    return result, [name for name in study.X if name in dead]


def _score_without(request: Request, study: Study, dead: list[Any]) -> float | None:
    X = study.X.drop(columns=dead)
    if X.columns.empty:
        return None
    # Only the baseline is wanted, so there is just one shuffle, of everything.
    options: dict[str, Any] = study.options(request) | {
        "n_repeats": 1,
        "feature_groups": {"all": list(X)},
        "within": None,
        "engine": "auto",
        "intervals": False,
    }
    model = build_model(request.model, X, bool(study.n_classes), request.seed)
    return float(
        cross_importance(model, X, study.y, cv=study.splitter(request), **options).baseline_score
    )


def _open(request: Request, scratch: Path) -> Sheet:
    labels = [request.within, request.groups, request.period, request.asset, request.order_by]
    as_text = [*filter(None, labels), *(request.categorical or "").split(",")]
    return open_sheet(request.file, request.target, scratch, request.sheet, as_text)


@contextmanager
def _workspace(
    request: Request, out: Path | None, more_formats: tuple[str, ...]
) -> Iterator[tuple[Path, Path | None, Path | None]]:
    """Refuse bad options and paths before any work. Yield a scratch folder and output drafts."""
    Options(request.scoring, request.n_repeats, None)
    if not request.file.exists():
        raise ValueError(f"There is no file {request.file}.")
    outputs = [path for path in (out, request.report) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise ValueError("--out and --report name the same file.")
    for path, source in product(outputs, filter(None, (request.file, request.model_file))):
        if source.exists() and (
            source.resolve() in path.resolve().parents or (path.exists() and path.samefile(source))
        ):
            raise ValueError(f"{path} would overwrite or join the input. Choose another name.")
    if request.report and request.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError("--report must end in .html.")
    if out:
        check_format(out, more_formats)
    with ExitStack() as stack:
        table, page = (
            path and stack.enter_context(replacing(path)) for path in (out, request.report)
        )
        if request.scheduler:
            stack.enter_context(import_extra("distributed", "dask").Client(request.scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield Path(stack.enter_context(TemporaryDirectory())), table, page


def _described(result: Importance, request: Request, notes: list[str]) -> Importance:
    setup = {"data": request.file.name, "target": request.target} | result.setup
    if request.order_by:
        setup["folds"] = (
            f"{len(result.by_split)}, each trained on earlier rows by {request.order_by}"
        )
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
        notes=[*notes, *result.notes],
        setup={name: printable(text) for name, text in setup.items()},
    )
