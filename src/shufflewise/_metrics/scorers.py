"""Metrics for the scorers that are not built in."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from shufflewise._common import Array
from shufflewise._metrics.base import Metric, Target


class Foreign(Metric):
    """Code that is not ours does the scoring, so it is never run on several threads."""

    @property
    def shape(self) -> None:
        return None


class Replayed(Foreign):
    """A scikit-learn scorer, given predictions that an engine has already made."""

    def __init__(self, target: Target, response: str, scorer: Any, options: dict[str, Any]) -> None:
        super().__init__(target, response)
        self._scorer, self._options = scorer, options

    def scores(self, predictions: Array) -> Array:
        method = self.response
        if method == "class":
            assert self.target.classes is not None
            method, predictions = "predict", self.target.classes[predictions]
        echo = _Echo(method, self.target.classes)
        return np.array(
            [
                self._scorer(echo, np.ascontiguousarray(each), **self._options)
                for each in predictions
            ],
            np.float64,
        )


class _Echo(BaseEstimator):  # type: ignore[misc]
    """A stand-in for the model with one method, which returns what it is given as X."""

    def __init__(self, method: str, classes: Array | None) -> None:
        def echo(X: Array) -> Array:
            return X

        echo.__name__ = method
        setattr(self, method, echo)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = None if self.classes_ is None else "classifier"
        return tags


class Reported(Foreign):
    """One of the scores that a callable gave, having run in place of the model's `predict`."""

    def __init__(self, target: Target, response: Any, position: int) -> None:
        super().__init__(target, response)
        self._position = position

    def scores(self, predictions: Array) -> Array:
        return predictions[:, self._position]
