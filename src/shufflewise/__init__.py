"""Which features does my model really use? Shuffle each one and see how far the score falls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shufflewise._cross import cross_importance
    from shufflewise._data.twins import cluster_features
    from shufflewise._models.impurity import impurity_importance
    from shufflewise._permutation import permutation_importance
    from shufflewise._result.comparison import Comparison, compare
    from shufflewise._result.importance import Importance
    from shufflewise._result.saving import load
    from shufflewise._selection.selector import SelectByShuffling
    from shufflewise._walk_forward import WalkForward

__all__ = [
    "Comparison",
    "Importance",
    "SelectByShuffling",
    "WalkForward",
    "cluster_features",
    "compare",
    "cross_importance",
    "impurity_importance",
    "load",
    "permutation_importance",
]

# Loaded on first use, so that `shufflewise --help` does not wait for scikit-learn.
_HOMES = {
    "Comparison": "_result.comparison",
    "Importance": "_result.importance",
    "SelectByShuffling": "_selection.selector",
    "WalkForward": "_walk_forward",
    "cluster_features": "_data.twins",
    "compare": "_result.comparison",
    "cross_importance": "_cross",
    "impurity_importance": "_models.impurity",
    "load": "_result.saving",
    "permutation_importance": "_permutation",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
