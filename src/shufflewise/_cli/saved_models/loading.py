"""Fitted models from files."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
import numpy as np

from shufflewise._models import LIBRARIES, read_model
from shufflewise._models.forms import Trees
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._utils.errors import BadInput, Corrupt, Unsupported
from shufflewise._utils.wording import listed

SECONDS = 30
"""Time for a new process to import a model's library, even on a busy machine."""
SECONDS_PER_BYTE = 1e-6
"""Any library reads a sound file far faster than a megabyte a second."""
REFUSED = 3
"""The exit code of a trial that has printed why the model cannot be used."""
START = 64
"""So many first bytes tell the formats apart."""
TREE_TYPES = {
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.compose._column_transformer._RemainderColsList",
}
"""skops distrusts these for their unchecked node indices, which our readers check."""


class Refusal(BadInput):
    """An error that is ours and fit to show, unlike those of a library on a damaged file."""


def load_model(path: Path, allow_pickle: bool) -> Any:
    if not path.is_file():
        raise BadInput(
            f"--model must be boosting, forest, linear or a model's file, but {path} is not a file."
        )
    _try_in_another_process(path, allow_pickle)
    return _load(path, allow_pickle)


def _try_in_another_process(path: Path, allow_pickle: bool) -> None:
    """Run this file as a program on the model, since a damaged one can crash or hang a library."""
    pickles = "allow" if allow_pickle else "refuse"
    command = [sys.executable, "-P", "-m", __name__, str(path), pickles]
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
        causes = "damaged or cut off, or from another version of its library"
        raise BadInput(f"{path.name} is {causes}. Save it again.")


def _load(path: Path, allow_pickle: bool) -> Any:
    with path.open("rb") as file:
        start = file.read(START)
    for library in LIBRARIES:
        if library.load and (model := library.load(path, start, _library)) is not None:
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
        known = ", ".join(library.name for library in LIBRARIES if library.load)
        raise Refusal(
            f"{path.name} is not a {known} or skops model. If it is a pickle, "
            "which can run any code, and you trust it, pass --allow-pickle."
        )
    return joblib.load(path)


def _library(module: str) -> ModuleType:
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
