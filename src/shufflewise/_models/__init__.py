"""Fitted models: what they expect, and their trees or coefficients. Each library has one file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from shufflewise._models import (
    catboost,
    hist_boosting,
    lightgbm,
    linear,
    sklearn_inputs,
    sklearn_trees,
    statsmodels,
    xgboost,
)
from shufflewise._models.expected import Expected
from shufflewise._models.forms import Linear, Trees
from shufflewise._models.habits import Habits
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt, Unsupported

T = TypeVar("T")

# Each has `expects`, `habits`, `load`, `read` and `gains`, and in `OFFSET` the argument of `fit`
# that takes an offset. CatBoost claims its JSON before XGBoost, which takes any other.
LIBRARIES = (lightgbm, catboost, xgboost, statsmodels)
READERS = (sklearn_trees, hist_boosting, *LIBRARIES)
OFFSETS = {library.OFFSET for library in LIBRARIES}


def expected_by(estimator: Any) -> Expected:
    """Return what any fitted model expects of its input."""
    for library in LIBRARIES:
        expected: Expected | None = library.expects(estimator)
        if expected is not None:
            return expected
    return sklearn_inputs.expects(estimator, expected_by)


def habits_of(estimator: Any) -> Habits:
    return next(filter(None, (library.habits(estimator) for library in LIBRARIES)), Habits())


def read_model(estimator: Any) -> Linear | Trees:
    readers: list[Callable[[Any], Linear | Trees | None]] = [
        linear.read,
        *(module.read for module in READERS),
    ]
    return _first(readers, estimator, "no fast engine reads a model of this exact type")


def read_gains(estimator: Any) -> Array:
    """Return the total split gain of each column that a tree model receives."""
    readers: list[Callable[[Any], Array | None]] = [module.gains for module in READERS]
    return _first(readers, estimator, "it is not a tree model that stores split gains")


@contextmanager
def reading() -> Iterator[None]:
    """Readers rely on private layouts and on exports that can fail. The model may still predict."""
    try:
        yield
    except (Unsupported, MemoryError):
        raise
    except Exception as error:
        raise Unsupported(f"its library stores it in an unknown way ({error!r})") from error


def _first(readers: Sequence[Callable[[Any], T | None]], estimator: Any, otherwise: str) -> T:
    for read in readers:
        with reading():
            try:
                if (found := read(estimator)) is not None:
                    return found
            except (IndexError, ValueError, OverflowError) as error:
                raise Corrupt(f"its parts do not fit together ({error})") from error
    raise Unsupported(otherwise)
