"""Fitted models from files."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from shufflewise._models import LIBRARIES, read_model
from shufflewise._models.forms import Trees
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._utils.errors import BadInput, Corrupt, Unsupported
from shufflewise._utils.wording import listed

SECONDS, SECONDS_PER_BYTE = 30, 1e-6
REFUSED = 3
START = 64  # Bytes, enough to tell the formats apart.
# skops distrusts these for their unchecked node indices, which our readers check.
TREE_TYPES = {
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.compose._column_transformer._RemainderColsList",
}


class Refusal(BadInput):
    pass


def load_model(path: Path, allow_pickle: bool) -> Any:
    if not path.is_file():
        raise BadInput(
            f"--model must be boosting, forest, linear or a model's file, but {path} is not a file."
        )
    _try_in_another_process(path, allow_pickle)
    return _load(path, allow_pickle)


def _try_in_another_process(path: Path, allow_pickle: bool) -> None:
    """A damaged file can crash or hang its library."""
    command = [
        sys.executable,
        "-P",
        "-m",
        __name__,
        str(path),
        "allow" if allow_pickle else "refuse",
    ]
    try:
        seconds = SECONDS + SECONDS_PER_BYTE * path.stat().st_size
        trial = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise BadInput(f"{path.name} is damaged: its library never finishes reading it.") from None
    if trial.returncode == REFUSED:
        raise BadInput(trial.stdout.splitlines()[-1])
    if trial.returncode:
        raise BadInput(
            f"{path.name} is damaged or cut off, or from another version of its library. Save it "
            "again."
        )


def _load(path: Path, allow_pickle: bool) -> Any:
    with path.open("rb") as file:
        start = file.read(START)
    for library in LIBRARIES:
        if (model := library.load(path, start, _library)) is not None:
            return model
    if start.startswith(b"PK"):
        skops = _library("skops.io")
        unknown = skops.get_untrusted_types(file=path)
        if not allow_pickle and (risky := sorted(set(unknown) - TREE_TYPES)):
            raise Refusal(
                f"{path.name} would run {listed(risky, 3)}. If you trust the file, pass "
                "--allow-pickle."
            )
        return skops.load(path, trusted=unknown)
    if not allow_pickle:
        raise Refusal(
            f"{path.name} is not a LightGBM, XGBoost, CatBoost or skops model. If it is a pickle, "
            "which can run any code, and you trust it, pass --allow-pickle."
        )
    return joblib.load(path)


def _library(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        name = module.partition(".")[0]
        raise Refusal(f"This model needs {name}. Install it with: pip install {name}") from None


def _check(model: Any) -> None:
    """Refuse trees that would send their library round in circles, or outside its memory."""
    if not hasattr(model, "predict"):
        raise Refusal(f"The file holds a {type(model).__name__}, which is not a model.")
    inner = unwrap(model).model
    try:
        form = read_model(inner)
    except Corrupt:
        raise
    except Unsupported:
        return
    predictor = Predictor(inner)
    expected = predictor.expected
    if isinstance(form, Trees) and form.column.max() >= expected.n_inputs:
        raise Corrupt
    if expected.bare:
        predictor.respond("predict", np.zeros((2, expected.n_inputs)))


if __name__ == "__main__":
    try:
        _check(_load(Path(sys.argv[1]), sys.argv[2] == "allow"))
    except Refusal as refusal:
        print(f"\n{refusal}")
        sys.exit(REFUSED)
    except (ModuleNotFoundError, AttributeError) as error:
        print(f"\n{Path(sys.argv[1]).name} needs code that is not installed here: {error}.")
        sys.exit(REFUSED)
