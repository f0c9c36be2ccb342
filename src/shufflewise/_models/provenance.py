"""Whether a model is wholly a library's own work, with no code of the user's inside."""

from types import FunctionType, MethodType
from typing import Any

import numpy as np

LIBRARIES = {
    *("builtins", "collections", "ctypes", "datetime", "numpy", "scipy", "pandas", "sklearn"),
    *("lightgbm", "xgboost", "catboost", "_catboost", "shufflewise"),
}
PLAIN_VALUES = (str, bytes, int, float, type(None), np.generic, np.ufunc, type)


def is_library_made(estimator: Any) -> bool:
    """Such a model predicts each row by itself. A user's may rank or centre within its input."""
    seen, waiting = set(), [estimator]
    while waiting:
        part = waiting.pop()
        if isinstance(part, PLAIN_VALUES) or id(part) in seen:
            continue
        seen.add(id(part))
        home = (
            part.__module__
            if isinstance(part, FunctionType | MethodType)
            else type(part).__module__
        )
        if str(home).partition(".")[0] not in LIBRARIES:
            return False
        if not isinstance(getattr(part, "func", None), np.ufunc | None):
            return False  # Even a library's function may work across rows, as `rankdata` does.
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype.kind == "O" else []
        elif not home.startswith(("pandas", "scipy")):
            waiting += getattr(part, "__dict__", {}).values()
    return True
