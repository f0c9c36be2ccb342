"""Any fitted model behind one way of asking for its predictions."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from shufflewise._common import Array, quoted
from shufflewise._errors import BadInput, BadType
from shufflewise._models import catboost, expected_by, heads
from shufflewise._table import Table

METHODS = ("predict", "predict_proba", "decision_function")


class Predictor:
    def __init__(self, estimator: Any) -> None:
        self.estimator, self.expected = estimator, expected_by(estimator)
        self.classes = self.expected.classes
        self.responses = {name for name in METHODS if hasattr(estimator, name)}
        if self.classes is not None:
            self.responses.add("class")
        # A bare model has one output, which stands for whatever the score needs.
        self._is_bare = self.expected.bare is not None or self.responses == {"predict"}
        if self._is_bare:
            self.responses.add("predict_proba")

    def respond(self, response: str, X: Any) -> Array:
        """`response` names a prediction method, or is "class" for positions in `classes`."""
        booster = self.expected.bare
        if response == "class":
            if booster:
                return heads.first_best(self.respond("predict_proba", X))
            return self._positions(self.respond("predict", X))
        if response == "predict_proba" and self._is_bare:
            if booster and booster.probabilities:
                return booster.probabilities(X)
            output = self.respond("predict", X)
            if output.dtype.kind not in "biuf":
                raise BadInput("scoring needs probabilities, but the model predicts only labels.")
            return heads.by_class(1.0 * output.reshape(len(output), -1))
        method = booster.predict if booster else getattr(self.estimator, response)
        output = np.asarray(method(X))
        return output[:, 0] if output.shape[1:] == (1,) else output

    def _positions(self, labels: Array) -> Array:
        assert self.classes is not None
        positions = pd.Index(self.classes.astype(labels.dtype)).get_indexer(labels.ravel())
        if (positions < 0).any():
            stranger = labels.ravel()[positions.argmin()]
            raise BadInput(f"The model predicted {quoted(stranger)}, which is not in its classes_.")
        return np.asarray(positions)


def require_fitted(estimator: Any, table: Table) -> None:
    if isinstance(estimator, type):
        raise BadType(f"estimator must be a fitted model, not the class {estimator.__name__}.")
    if not _is_fitted(estimator, table):
        raise NotFittedError(
            f"estimator is a {type(estimator).__name__} that has not been fitted. Fit it on "
            "training rows first, or use cross_importance, which fits it for you."
        )


def _is_fitted(estimator: Any, table: Table) -> bool:
    if catboost.is_model(estimator):
        return bool(estimator.is_fitted())
    if not (
        isinstance(estimator, BaseEstimator)
        and hasattr(estimator, "fit")
        and hasattr(estimator, "predict")
    ):
        return True
    with suppress(NotFittedError):
        check_is_fitted(estimator)
        return True
    try:  # A model may keep its state where scikit-learn does not look.
        estimator.predict(table.copy())
    except Exception:
        return False
    return True
