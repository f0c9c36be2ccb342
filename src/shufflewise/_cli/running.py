"""The `run` command."""

import warnings
from functools import partial
from pathlib import Path

from shufflewise._cli.built_in import with_dates_restored
from shufflewise._cli.folders import prepare_folder
from shufflewise._cli.outputs import described, write_outputs, write_table
from shufflewise._cli.preparing import prepare
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.saved_models.loading import load_model
from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._cli.study import Study
from shufflewise._cli.workspace import workspace
from shufflewise._cross import cross_importance
from shufflewise._measure.scorers import ranks
from shufflewise._permutation import permutation_importance
from shufflewise._result.importance import Importance
from shufflewise._result.saving import as_json


def run_file(request: Request, out: Path | None) -> None:
    # A saved model without names is given its columns in order, and the command says so itself.
    warnings.filterwarnings("ignore", "X has feature names, but")
    with workspace(request, out, (".json",)):
        path = request.model_file
        model = SavedModel(load_model(path, request.allow_pickle)) if path else None
        if request.file.is_dir():
            study = prepare_folder(request, model)
        else:
            study = prepare(request, open_file(request), model)
        study.has_ranker = model is not None and ranks(model.estimator)
        result = described(_measure(study, model), study)
    write_outputs({out: partial(write_table, result), request.report: result.to_html})
    print(as_json(result) if request.json else result.to_text())


def _measure(study: Study, model: SavedModel | None) -> Importance:
    """Measure a saved model on all the rows, or a built-in one fold by fold."""
    request = study.request
    if model:
        measure = partial(permutation_importance, model.estimator, features=study.roles.measured)
    else:
        pipeline = study.recipe().build(list(study.X))
        cv = study.fold_chooser().splitter()
        measure = partial(cross_importance, pipeline, cv=cv)
    result: Importance = measure(
        study.X,
        study.y,
        method=request.method,
        scoring=study.scoring,
        n_repeats=request.n_repeats,
        feature_groups=study.roles.together,
        sample_weight=study.labels.get("weight"),
        random_state=request.seed,
        effects=request.report is not None,
        engine=request.engine,
        intervals="auto" if request.file.is_dir() else True,
        **vars(study.library_labels()),
    )
    return with_dates_restored(result, study.as_days)
