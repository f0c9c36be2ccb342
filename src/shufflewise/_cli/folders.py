"""A folder of Parquet files, streamed through Dask."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from shufflewise._cli import say
from shufflewise._cli.model_inputs import known_levels
from shufflewise._cli.request import Request
from shufflewise._cli.roles import assign_roles
from shufflewise._cli.sheets import PARQUET
from shufflewise._cli.targets import spell_classes
from shufflewise._common import counted, import_extra, listed
from shufflewise._models import catboost
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._permutation import permutation_importance
from shufflewise._result import Importance
from shufflewise._scorers import usual_score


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
    _check_files(request.file)
    frame = dask.read_parquet(request.file.resolve())
    roles = assign_roles(request, list(frame.columns), model)
    size = f"{counted(frame.npartitions, 'partition')}, {counted(len(frame.columns), 'column')}"
    say(f"Streaming {request.file.name}: {size}.")
    frame = frame[list(dict.fromkeys([*roles.inputs, roles.target, *roles.labels.values()]))]
    frame = frame.astype(_input_types(model, frame[roles.inputs].dtypes))
    n_untargeted = 0 if request.period else int(frame[roles.target].isna().sum().compute())
    if n_untargeted:
        frame = frame.dropna(subset=[roles.target])
    classes = Predictor(model).classes
    if classes is not None:
        spelled = spell_classes(frame[roles.target].dropna().unique().compute().tolist(), classes)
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
    left_out = f"Left out for having no target: {counted(n_untargeted, 'row')}."
    return replace(result, notes=[left_out, *result.notes]) if n_untargeted else result


def _check_files(folder: Path) -> None:
    """Dask's own errors would not say which file is at fault."""
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (*PARQUET, ".parq"))
    if not files:
        raise ValueError(f"{folder} holds no Parquet files.")
    first: set[str] = set()
    for path in files:
        try:
            names = {name for name in parquet.read_schema(path).names if not name.startswith("__")}
        except (ValueError, OSError) as error:
            raise ValueError(f"{path} cannot be read: {error}") from error
        if differing := (first := first or names) ^ names:
            raise ValueError(
                f"The columns of {files[0].name} and {path.name} differ in "
                f"{listed(sorted(differing))}."
            )


def _input_types(model: Any, dtypes: pd.Series) -> dict[str, Any]:
    """A folder's name, as in year=2023, comes as a category even where the model takes a number."""
    known = {} if unwrap(model).steps or catboost.is_model(model) else known_levels(model)
    return {
        name: "category" if j in known else kind.categories.dtype
        for j, (name, kind) in enumerate(dtypes.items())
        if j in known or (kind == "category" and kind.categories.dtype.kind in "iuf")
    }
