"""Where a library's estimators depart from scikit-learn's ways, whether fitted or not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from shufflewise._utils.arrays import Array

PredictFrom: TypeAlias = Callable[[str, Any, Array], Any]
"""Given a prediction method's name, X and each row's offset, returns that method's output."""


@dataclass(frozen=True)
class Habits:
    """The defaults are scikit-learn's. Each function takes the estimator."""

    is_fitted: Callable[[Any], bool] | None = None
    unfitted_copy: Callable[[Any], Any] | None = None
    """Only where `clone` fails."""
    own_scorer: Callable[[Any], Any] | None = None
    """Returns a scorer, or its name, that equals `score`. None if there is none."""
    query_column: str | None = None
    """A column of X that groups the rows for `fit` and `score`, and is no feature."""
    predict_from: Callable[[Any], PredictFrom] | None = None
    """Only for a model whose `fit` takes an offset."""
