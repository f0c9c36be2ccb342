"""The `run` command."""

import json
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from shufflewise._cli.folders import measure_folder
from shufflewise._cli.models import build_model
from shufflewise._cli.outputs import as_json, write_table
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.saved_models.loading import load_model
from shufflewise._cli.study import Study, prepare
from shufflewise._cli.workspace import described, workspace, write_outputs
from shufflewise._cross import cross_importance
from shufflewise._permutation import permutation_importance


def run_file(request: Request, out: Path | None) -> None:
    # A saved model without names is given its columns in order, and the command says so itself.
    warnings.filterwarnings("ignore", "X has feature names, but")
    with workspace(request, out, (".json",)):
        model = request.model_file and load_model(request.model_file, request.allow_pickle)
        if request.file.is_dir():
            result = described(measure_folder(request, model), request, None)
        else:
            study = prepare(request, open_file(request), model)
            result = described(_measure(request, study, model), request, study)
    write_outputs({out: partial(write_table, result), request.report: result.to_html})
    print(json.dumps(as_json(result), indent=2) if request.json else result.to_text())


def _measure(request: Request, study: Study, model: Any) -> Any:
    options = study.options(request)
    if model is not None:
        return permutation_importance(
            model, study.X, study.y, features=study.roles.measured, **options
        )
    model = build_model(request.model, study.X, bool(study.n_classes), request.seed)
    return cross_importance(
        model, study.X, study.y, cv=study.splitter(request), method=request.method, **options
    )
