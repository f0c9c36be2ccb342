"""The methods by which a model predicts, for the objects that stand in for one."""

from collections.abc import Callable
from typing import Any

METHODS = ("predict", "predict_proba", "decision_function")


def named(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    """Give a function the name of the method that it stands for, which scikit-learn goes by."""
    method.__name__ = name
    return method
