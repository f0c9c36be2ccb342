"""Metrics for the scorers that are not built in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from shufflewise._data.shuffled_table import ShuffledTable
from shufflewise._metrics.base import Metric, Scale, Target
from shufflewise._metrics.catalogue import WITHOUT_USABLE_ERROR
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadType

Scorer: TypeAlias = Callable[..., Any]
"""`scorer(model, X, y, sample_weight=...)`, which returns a number or a dict of numbers."""


class Foreign(Metric, ABC):
    """Code that is not ours does the scoring, so it is never run on several threads."""

    shape = None
    is_by_class = False

    def __init__(self, target: Target, response: str, scorer: Scorer) -> None:
        super().__init__(target, response)
        self._scorer = scorer

    @abstractmethod
    def score_on(self, predictions: Any, rows: Array | None) -> float:
        """Score one vector on some of its rows, or on all if `rows` is None."""

    def _call(self, model: object, X: object, rows: Array | None) -> Any:
        target = self.target if rows is None else self.target.take(rows)
        weights = {} if target.sample_weight is None else {"sample_weight": target.sample_weight}
        return self._scorer(model, X, target.y, **weights)


class Replayed(Foreign):
    """A scikit-learn scorer, given predictions that an engine has already made."""

    @property
    def scale(self) -> Scale:
        function = getattr(self._scorer, "_score_func", None)
        return Scale(has_usable_error=function not in WITHOUT_USABLE_ERROR)

    def score_on(self, predictions: Array, rows: Array | None) -> float:
        classes = self.target.classes
        predictions = np.ascontiguousarray(predictions if rows is None else predictions[rows])
        if self.response == "class" and classes is not None:
            return float(self._call(_Echo("predict", classes), classes[predictions], rows))
        return float(self._call(_Echo(self.response, classes), predictions, rows))


class _Echo(BaseEstimator):  # type: ignore[misc]
    """A stand-in for the model with one method, which returns what it is given as X."""

    def __init__(self, method: str, classes: Array | None) -> None:
        def echo(X: Array) -> Array:
            return X

        echo.__name__ = method  # scikit-learn's scorers go by it.
        setattr(self, method, echo)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = None if self.classes_ is None else "classifier"
        return tags


class Called(Foreign):
    """A scorer that needs the model and X. In place of predictions it gets a `ShuffledTable`.

    If the scorer returns a dict, `key` picks one score, and the others reuse the same call.
    """

    def __init__(self, target: Target, scorer: Scorer, name: str, key: str | None = None) -> None:
        super().__init__(target, "table", scorer)
        self.name = name
        self._key = key

    def call(self, model: object, X: object) -> Any:
        """Return what the scorer says of all the rows."""
        return self._call(model, X, None)

    def answer(self, shuffled: ShuffledTable, rows: Array | None = None) -> Any:
        """Return what the scorer says of these rows, and call it only the first time."""
        question = (self.name, None if rows is None else rows.tobytes())
        if question not in shuffled.answers:
            model, X = shuffled.model_and_X(slice(None) if rows is None else rows)
            shuffled.answers[question] = self._call(model, X, rows)
        return shuffled.answers[question]

    def score_on(self, predictions: ShuffledTable, rows: Array | None) -> float:
        answer = self.answer(predictions, rows)
        score = answer if self._key is None else answer[self._key]
        if np.ndim(score) or isinstance(score, Mapping):
            raise BadType("scoring must return a number, or a dict of numbers.")
        return float(score)
