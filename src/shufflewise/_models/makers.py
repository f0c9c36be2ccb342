"""Whose code the objects inside a model or a step are."""

from collections.abc import Iterable
from functools import partial
from types import FunctionType, MethodType

import numpy as np
from sklearn.utils import check_array

from shufflewise._models.step_libraries import STEP_LIBRARIES

BASIC_PACKAGES = {
    *("builtins", "collections", "ctypes", "datetime"),
    *("numpy", "scipy", "pandas", "sklearn", "imblearn", "shufflewise"),
}
PLAIN_VALUES = (str, bytes, int, float, type(None), np.generic, np.ufunc, type)


def works_row_by_row(estimator: object, packages: Iterable[str] = ()) -> bool:
    """Return whether every object inside is known to treat each row by itself.

    `packages` are those to trust beyond the basic ones.
    """
    trusted = BASIC_PACKAGES.union(packages)
    seen = set()
    waiting = [estimator]
    while waiting:
        part = waiting.pop()
        if isinstance(part, PLAIN_VALUES) or id(part) in seen:
            continue
        seen.add(id(part))
        if _only_validates(getattr(part, "func", None)):
            continue
        is_function = isinstance(part, FunctionType | MethodType)
        package = str(part.__module__ if is_function else type(part).__module__).partition(".")[0]
        if package in STEP_LIBRARIES:
            if not STEP_LIBRARIES[package].is_row_wise(part):
                return False
            waiting += _settings(part) if hasattr(part, "fit") else []
            continue
        if package not in trusted:
            return False
        if not isinstance(getattr(part, "func", None), np.ufunc | None):
            return False  # Even a library's function may work across rows, as `rankdata` does.
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype.kind == "O" else []
        elif package not in ("pandas", "scipy"):
            waiting += getattr(part, "__dict__", {}).values()
    return True


def _only_validates(function: object) -> bool:
    """HistGradientBoosting puts numbers through such a function, if it also has categories."""
    return isinstance(function, partial) and function.func is check_array


def _settings(step: object) -> list[object]:
    """Return what a step was given, of which any fitted steps inside it are clones."""
    return [value for name, value in vars(step).items() if name == name.strip("_")]
