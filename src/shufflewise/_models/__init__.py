"""Fitted models: what they expect, and their trees or coefficients. Each library has one file."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from shufflewise._common import Array
from shufflewise._errors import Corrupt, Unsupported
from shufflewise._models import (
    catboost,
    hist_boosting,
    lightgbm,
    linear,
    sklearn_inputs,
    sklearn_trees,
    xgboost,
)
from shufflewise._models.expected import Expected
from shufflewise._models.forms import Linear, Trees

T = TypeVar("T")

# Each has `expects`, `load`, `read` and `gains`. CatBoost claims its JSON before XGBoost, which
# takes any other.
LIBRARIES = (lightgbm, catboost, xgboost)
TREE_READERS = (sklearn_trees, hist_boosting, *LIBRARIES)


def expected_by(estimator: Any) -> Expected:
    """Return what any fitted model expects of its input."""
    for library in LIBRARIES:
        expected: Expected | None = library.expects(estimator)
        if expected is not None:
            return expected
    return sklearn_inputs.expects(estimator, expected_by)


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
