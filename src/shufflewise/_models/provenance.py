"""Whether a model is wholly a library's own work, with no code of the user's inside."""

from types import FunctionType, MethodType

import numpy as np

from shufflewise._models import LIBRARIES

BASIC_PACKAGES = {
    *("builtins", "collections", "ctypes", "datetime"),
    *("numpy", "scipy", "pandas", "sklearn", "shufflewise"),
}
PLAIN_VALUES = (str, bytes, int, float, type(None), np.generic, np.ufunc, type)


def is_library_made(estimator: object) -> bool:
    """Return whether every object inside a model comes from a known library.

    Such a model predicts each row by itself. A user's may rank or centre within its input.
    """
    trusted = BASIC_PACKAGES.union(*(library.packages for library in LIBRARIES))
    seen = set()
    waiting = [estimator]
    while waiting:
        part = waiting.pop()
        if isinstance(part, PLAIN_VALUES) or id(part) in seen:
            continue
        seen.add(id(part))
        is_function = isinstance(part, FunctionType | MethodType)
        package = str(part.__module__ if is_function else type(part).__module__).partition(".")[0]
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
