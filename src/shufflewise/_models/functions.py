"""A plain function of X as a model. What it returns, beside y, shows what kind of model it is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from shufflewise._data.reading import require_aligned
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
WHOLES = (1, 100)
"""What a row of probabilities adds up to, as shares or as percentages."""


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
    link: heads.Link = heads.identity
    """Turns the output into probabilities, if it has a column for each class."""
    order: Array | None = None
    """Those columns in the order of the classes, if their names give one."""

    def __call__(self, X: Any) -> Any:
        return self.function(self.as_input(X) if self.as_input else X)

    def predict(self, X: Any) -> Array:
        output = _as_array(self(X), X.shape[0])
        return self.link(output if self.order is None else output[:, self.order])


def _as_array(answer: Any, n_rows: int) -> Array:
    """Return a copy, since a runtime may write each answer into the same buffer."""
    try:
        output = to_array(answer)
    except ValueError:  # Parts of several shapes, such as a network's output and its state.
        output = np.empty(())
    if output.shape[:1] != (n_rows,) or output.ndim > 2:
        shape = f" of shape {output.shape}" if output.ndim else ""
        raise BadType(
            f"estimator must return a value, or a row of values, for each of {n_rows} "
            f"rows, but returned a {type(answer).__name__}{shape}."
        )
    return (heads.flattened(output) if output.ndim == 2 else output).copy()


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
    answer = model(X)
    output = _as_array(answer, X.shape[0])
    if not isinstance(getattr(answer, "index", None), pd.RangeIndex):  # That one names no rows.
        require_aligned(X, answer, "estimator(X)")
    if not y.ndim or y.dtype.names:
        return Reading(model, None)
    if y.ndim > 1:
        return Reading(model, None if np.isin(y, (0, 1)).all() else "r2")
    if output.ndim > 1:
        names = pd.Index(getattr(nw.from_native(answer, pass_through=True), "columns", []))
        classes, order = _classes_of_columns(output.shape[1], names, y)
        link = _to_probabilities(output)
        return Reading(replace(model, classes=classes, link=link, order=order), "accuracy")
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


def _classes_of_columns(n_columns: int, names: pd.Index, y: Array) -> tuple[Array, Array | None]:
    """Return the sorted classes that the output's columns stand for, and any order to put them in.

    Columns go by their names, or else by y's labels in sorted order, or else by 0, 1 and so on.
    """
    labels = np.sort(pd.unique(y))
    if pd.Index(labels).isin(names).all():
        order = names.argsort()
        return labels if len(labels) == n_columns else names[order].to_numpy(), order
    if len(labels) == n_columns:
        return labels, None
    may_count_from_one = n_columns > 2 and 0 not in labels.tolist()
    if may_count_from_one or not pd.Index(labels).isin(range(n_columns)).all():
        raise BadInput(
            f"estimator returns {n_columns} columns, but y has the values {listed(labels)}. "
            "Return one prediction a row, or a frame whose columns are named after the classes."
        )
    return np.arange(n_columns), None


def _to_probabilities(output: Array) -> heads.Link:
    """Tell probabilities from logits. One that is 1 less the others may round to below zero."""
    for whole in WHOLES:
        shares = output / whole
        if max(-shares.min(), abs(shares.sum(axis=1) - 1).max()) <= SUM_TOLERANCE:
            return partial(_as_shares, whole)
    if _are_shares(output):
        raise BadInput(
            "estimator returns a column for each class, from 0 to 1, but its rows do not add up "
            "to 1. Return probabilities that do, or the predicted labels."
        )
    return _from_logits


def _as_shares(whole: int, output: Array) -> Array:
    return np.asarray(np.clip(output / whole, 0, 1))


def _from_logits(output: Array) -> Array:
    return heads.softmax(output.astype(np.float64))


def _has_fractions(values: Array) -> bool:
    return values.dtype.kind == "f" and bool((values != values.round()).any())


def _are_shares(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def _expects(model: Estimator) -> Expected:
    """With classes it is like a booster, whose one output stands for labels and probabilities."""
    bare = None if model.classes is None else Bare(model.predict)
    return Expected((), 0, lambda _: [], classes=model.classes, bare=bare)


LIBRARY = Library("function", lambda model: isinstance(model, Function), expects=_expects)
