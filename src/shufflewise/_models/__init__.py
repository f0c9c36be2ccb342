"""Fitted models as flat trees or coefficients. Each library has one reader."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from shufflewise._common import Array
from shufflewise._errors import Corrupt, Unsupported
from shufflewise._models import catboost, hist_boosting, lightgbm, linear, sklearn_trees, xgboost
from shufflewise._models.forms import Linear, Trees

T = TypeVar("T")

TREE_READERS = (sklearn_trees, hist_boosting, lightgbm, xgboost, catboost)


def read_model(estimator: Any) -> Linear | Trees:
    readers: list[Callable[[Any], Linear | Trees | None]] = [
        linear.read,
        *(module.read for module in TREE_READERS),
    ]
    return _first(readers, estimator, "no fast engine reads a model of this exact type")


def read_gains(estimator: Any) -> Array:
    """Return the total split gain of each column that a tree model receives."""
    readers: list[Callable[[Any], Array | None]] = [module.gains for module in TREE_READERS]
    return _first(readers, estimator, "it is not a tree model that stores split gains")


def _first(readers: Sequence[Callable[[Any], T | None]], estimator: Any, otherwise: str) -> T:
    for read in readers:
        try:
            if (found := read(estimator)) is not None:
                return found
        except (AttributeError, KeyError) as error:  # Some readers rely on private layouts.
            raise Unsupported(f"its library stores it in an unknown way ({error!r})") from error
        except (IndexError, ValueError, OverflowError) as error:
            raise Corrupt(f"its parts do not fit together ({error})") from error
    raise Unsupported(otherwise)
