"""A plain function of X as a model. What it returns, beside y, shows what kind of model it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._models import heads
from shufflewise._models.expected import Bare, Expected
from shufflewise._models.forms import Estimator
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array, is_tensor, to_array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import listed

MODEL_METHODS = ("fit", "predict", "predict_proba", "decision_function", "score")
SUM_TOLERANCE = 0.01
"""Probabilities in half precision, or rounded for print, add up to 1 this closely."""


def is_function(estimator: object) -> bool:
    """Return whether calling it is the only way to ask it, as with a PyTorch module."""
    has_methods = any(hasattr(estimator, name) for name in MODEL_METHODS)
    return callable(estimator) and not (has_methods or isinstance(estimator, type))


@dataclass(frozen=True, eq=False)
class Function:
    """The caller's function, with a `predict` that returns an array."""

    function: Callable[[Any], Any]
    as_input: Callable[[Any], Any] | None = None
    """Turns an array back into a tensor, if X was one."""
    classes: Array | None = None
    """Set if the output is the probability or the logit of each, or of the later of two."""
    gives_logits: bool = False

    def __call__(self, X: Any) -> Any:
        return self.function(self.as_input(X) if self.as_input else X)

    def predict(self, X: Any) -> Array:
        answer = self(X)
        try:
            output = to_array(answer)
        except ValueError:  # Parts of several shapes, such as a network's output and its state.
            output = np.empty(())
        if output.shape[:1] != X.shape[:1] or output.ndim > 2:
            shape = f" of shape {output.shape}" if output.ndim else ""
            raise BadType(
                f"estimator must return a value, or a row of values, for each of {X.shape[0]} "
                f"rows, but returned a {type(answer).__name__}{shape}."
            )
        # A copy, since a runtime may write each answer into the same buffer.
        output = heads.flattened(output).copy() if output.ndim == 2 else output.copy()
        return heads.softmax(output.astype(np.float64)) if self.gives_logits else output


class Reading(NamedTuple):
    model: Function
    score: str | None
    """The one that scikit-learn's model of this kind has, or None if the kind is unclear."""


def read_function(function: Any, X: Any, y: Array, given_X: object = None) -> Reading:
    """Call the function once on the rows X, and compare its output with their target."""
    if getattr(function, "training", False) is True:
        raise BadInput(
            "estimator is in training mode, in which predicting is random and may change it. "
            "Call its eval() first."
        )
    model = Function(function, given_X.new_tensor if is_tensor(given_X) else None)
    output = model.predict(X)
    if not y.ndim or y.dtype.names:
        return Reading(model, None)
    if y.ndim > 1:
        return Reading(model, None if np.isin(y, (0, 1)).all() else "r2")
    if output.ndim > 1:
        return Reading(_of_classes(model, output, y), "accuracy")
    if output.dtype.kind not in "iuf":
        return Reading(model, "accuracy")
    if _has_fractions(y):
        return Reading(model, "r2")
    labels = np.sort(pd.unique(y))
    if len(labels) != 2:  # Whole numbers on both sides may be counts, or classes.
        return Reading(model, "r2" if y.dtype.kind in "iuf" and _has_fractions(output) else None)
    if pd.Index(output).isin(labels).all():
        return Reading(model, "accuracy")
    if _are_shares(output):
        return Reading(replace(model, classes=labels), "accuracy")
    return Reading(model, None)


def _of_classes(model: Function, output: Array, y: Array) -> Function:
    """Match the output's columns with y's labels in sorted order, or else with 0, 1 and so on."""
    classes, n_columns = np.sort(pd.unique(y)), output.shape[1]
    if len(classes) != n_columns:
        if not pd.Index(classes).isin(range(n_columns)).all():
            raise BadInput(
                f"estimator returns {n_columns} columns, but y has the values {listed(classes)}. "
                "Return one prediction a row, or a column for each class in sorted order."
            )
        classes = np.arange(n_columns)
    gives_logits = not _are_shares(output)
    if not gives_logits and abs(output.sum(axis=1) - 1).max() > SUM_TOLERANCE:
        raise BadInput(
            "estimator returns a column for each class, from 0 to 1, but its rows do not add up "
            "to 1. Return probabilities that do, or the predicted labels."
        )
    return replace(model, classes=classes, gives_logits=gives_logits)


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values != values.round()).any())


def _are_shares(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _expects(model: Estimator) -> Expected:
    """With classes it is like a booster, whose one output stands for labels and probabilities."""
    bare = None if model.classes is None else Bare(model.predict)
    return Expected((), 0, lambda _: [], classes=model.classes, bare=bare)


LIBRARY = Library("function", lambda model: isinstance(model, Function), expects=_expects)
