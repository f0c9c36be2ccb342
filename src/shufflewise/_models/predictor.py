"""Any fitted model behind one way of asking for its predictions."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from shufflewise._data.table import Table
from shufflewise._models import expected_by, habits_of, heads, reading
from shufflewise._models.expected import Expected, classes_of
from shufflewise._models.forms import Estimator
from shufflewise._models.methods import METHODS
from shufflewise._models.offsets import Offsets, WithOffsets
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType, Unsupported
from shufflewise._utils.wording import quoted


class Predictor:
    """A fitted model, with the `responses` that it can give.

    If it was fitted from offsets, `offsets` has a row for each scored row of the table.
    """

    def __init__(self, estimator: Estimator, offsets: Array | None = None) -> None:
        self.estimator = estimator
        self.expected = _expected_if_known(estimator)
        self.offsets = None if offsets is None else Offsets(estimator, offsets)
        self.classes = self.expected.classes
        self.responses = {name for name in METHODS if hasattr(estimator, name)}
        if self.classes is not None:
            self.responses.add("class")
        self._is_bare = self.expected.bare is not None or self.responses == {"predict"}
        """Whether it has one output, which stands for whatever the score needs."""
        if self._is_bare:
            self.responses.add("predict_proba")

    def classes_for(self, y: Array) -> Array | None:
        """Return the classes as `y` spells them.

        A binary booster keeps no labels. It takes any above zero for the positive class.
        """
        is_binary = self.classes is not None and len(self.classes) == 2
        if not (self.expected.bare and is_binary and y.dtype.kind in "if"):
            return self.classes
        negative = pd.unique(y[y <= 0])
        positive = pd.unique(y[y > 0])
        if len(negative) > 1 or len(positive) > 1:
            return self.classes
        return np.array([next(iter(negative), 0), next(iter(positive), 1)])

    def model_for(self, rows: Array | None) -> Estimator:
        """Return the model, starting from the offsets of these rows if it has any."""
        if self.offsets is None or rows is None:
            return self.estimator
        return WithOffsets(self.offsets, rows)

    def respond(self, response: str, X: Any, rows: Array | None = None) -> Array:
        """Return the output of the method named `response`, or for "class" positions in `classes`.

        `rows` says which of the table's rows X holds. Without it, offsets are left out.
        """
        booster = self.expected.bare
        if response == "class":
            if booster:
                return heads.first_best(self.respond("predict_proba", X))
            return self._positions(self.respond("predict", X, rows))
        if response == "predict_proba" and self._is_bare:
            if booster and booster.probabilities:
                return booster.probabilities(X)
            output = self.respond("predict", X, rows)
            if output.dtype.kind not in "biuf":
                raise BadInput("scoring needs probabilities, but the model predicts only labels.")
            return heads.by_class(1.0 * output.reshape(len(output), -1))
        method = booster.predict if booster else getattr(self.model_for(rows), response)
        output = np.asarray(method(X))
        output = output[:, 0] if output.shape[1:] == (1,) else output
        may_be_binary = self.classes is None or len(self.classes) == 2
        if response == "predict_proba" and output.ndim == 1 and may_be_binary:
            return heads.by_class(output[:, None])
        return output

    def _positions(self, labels: Array) -> Array:
        assert self.classes is not None
        positions = pd.Index(self.classes.astype(labels.dtype)).get_indexer(labels.ravel())
        if (positions < 0).any():
            stranger = labels.ravel()[positions.argmin()]
            raise BadInput(f"The model predicted {quoted(stranger)}, which is not in its classes_.")
        return np.asarray(positions)


def _expected_if_known(estimator: Estimator) -> Expected:
    try:
        with reading():
            return expected_by(estimator)
    except Unsupported:
        return Expected((), 0, lambda _: [], classes=classes_of(estimator))


def require_fitted(estimator: Estimator, table: Table) -> None:
    if isinstance(estimator, type):
        raise BadType(f"estimator must be a fitted model, not the class {estimator.__name__}.")
    if not _is_fitted(estimator, table):
        raise NotFittedError(
            f"estimator is a {type(estimator).__name__} that has not been fitted. Fit it on "
            "training rows first, or use cross_importance, which fits it for you."
        )


def _is_fitted(estimator: Estimator, table: Table) -> bool:
    is_fitted = habits_of(estimator).is_fitted
    if is_fitted:
        return is_fitted(estimator)
    is_model = hasattr(estimator, "fit") and hasattr(estimator, "predict")
    if not (is_model and isinstance(estimator, BaseEstimator)):
        return True
    with suppress(NotFittedError):
        check_is_fitted(estimator)
        return True
    try:  # A model may keep its state where scikit-learn does not look.
        estimator.predict(table.copy())
    except Exception:
        return False
    return True
