"""Fitted models: what they expect, and their trees or coefficients. One module for each library."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TypeVar

from shufflewise._models import sklearn_inputs
from shufflewise._models.expected import Expected
from shufflewise._models.forms import Estimator, Form
from shufflewise._models.library import Habits, Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt, Unsupported

T = TypeVar("T")

FILES = (
    *("linear", "sklearn_trees", "sklearn_ensembles", "hist_boosting"),
    *("kernel_machines", "networks", "neighbours", "naive_bayes"),
    *("lightgbm", "catboost", "xgboost", "statsmodels", "functions"),
)
"""Each has a `LIBRARY`. CatBoost must come before XGBoost, which takes any JSON for its own."""
LIBRARIES: list[Library] = [import_module(f"{__name__}.{name}").LIBRARY for name in FILES]
UNKNOWN = Library("unknown", claims=lambda estimator: True)
OFFSETS = {library.offset_argument for library in LIBRARIES}
"""The arguments of `fit` that take an offset."""
TARGET_OF = {X: y for library in LIBRARIES for X, y in library.validation_arguments.items()}
"""For each argument of `fit` that takes only the X of early stopping, the one that takes y."""


def _library_of(estimator: Estimator) -> Library:
    return next((library for library in LIBRARIES if library.claims(estimator)), UNKNOWN)


def expected_by(estimator: Estimator) -> Expected:
    """Return what any fitted model expects of its input."""
    expected = _library_of(estimator).expects(estimator)
    return expected or sklearn_inputs.expects(estimator, expected_by)


def habits_of(estimator: Estimator) -> Habits:
    return _library_of(estimator).habits(estimator) or Habits()


def read_model(estimator: Estimator) -> Form:
    """Return a model's trees or coefficients, or raise `Unsupported` with the reason."""
    read = _library_of(estimator).read
    return _read(read, estimator, "no fast engine reads a model of this exact type")


def read_gains(estimator: Estimator) -> Array:
    """Return the total split gain of each column that a tree model receives."""
    read = _library_of(estimator).gains
    return _read(read, estimator, "it is not a tree model that stores split gains")


def _read(read: Callable[[Estimator], T | None], estimator: Estimator, if_none: str) -> T:
    with reading():
        try:
            found = read(estimator)
        except (IndexError, ValueError, OverflowError) as error:
            raise Corrupt(f"its parts do not fit together ({error})") from error
    if found is None:
        raise Unsupported(if_none)
    return found


@contextmanager
def reading() -> Iterator[None]:
    """Turn any failure into `Unsupported`, since a model that cannot be read may still predict.

    Readers rely on private layouts, and on exports that can fail.
    """
    try:
        yield
    except (Unsupported, MemoryError):
        raise
    except Exception as error:
        raise Unsupported(f"its library stores it in an unknown way ({error!r})") from error
