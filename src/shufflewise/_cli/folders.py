"""A folder of Parquet files, streamed through Dask."""

from typing import Any

from shufflewise._cli import say
from shufflewise._cli.model_files import categorical_inputs
from shufflewise._cli.request import Request
from shufflewise._cli.roles import assign_roles
from shufflewise._cli.study import as_classes
from shufflewise._common import counted, import_extra
from shufflewise._models.predictor import Predictor
from shufflewise._permutation import permutation_importance
from shufflewise._result import Importance
from shufflewise._scoring import usual_score


def measure_folder(request: Request, model: Any) -> Importance:
    if model is None:
        raise ValueError(
            "A folder is read in pieces, which needs a fitted model: pass its file as --model."
        )
    if request.rank:
        raise ValueError(
            "--rank does not apply to a folder. Store the ranks that the model was trained on."
        )
    dask = import_extra("dask.dataframe", "dask")
    frame = dask.read_parquet(request.file.resolve())
    if frame.columns.empty:
        raise ValueError(f"{request.file} holds no Parquet files.")
    roles = assign_roles(request, list(frame.columns), model)
    say(
        f"Streaming {request.file.name}: {counted(frame.npartitions, 'partition')}, {counted(len(frame.columns), 'column')}."
    )
    frame = frame[list(dict.fromkeys([*roles.inputs, roles.target, *roles.labels.values()]))]
    if categorical := [roles.inputs[j] for j in categorical_inputs(model)]:
        frame = frame.astype(dict.fromkeys(categorical, "category"))
    classes = Predictor(model).classes
    if classes is not None:
        present = frame[roles.target].dropna().unique().compute()
        spelled = dict(zip(present, as_classes(present, classes), strict=True))
        if any(label != known for label, known in spelled.items()):
            frame[roles.target] = frame[roles.target].map(spelled, meta=(roles.target, object))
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
    return result
