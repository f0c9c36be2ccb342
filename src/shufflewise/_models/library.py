"""The record in which a model library's file gives everything that is known of the library."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from shufflewise._models.expected import Expected
from shufflewise._models.forms import Estimator, Form
from shufflewise._utils.arrays import Array

PredictFrom: TypeAlias = Callable[[str, Any, Array], Array]
"""Given a prediction method's name, X and each row's offset, returns that method's output."""
Importer: TypeAlias = Callable[[str], ModuleType]
"""Imports a package by name, or tells the user how to install it."""


@dataclass(frozen=True)
class Rows:
    """Some rows as a booster receives them."""

    X: Any
    y: Any
    arguments: Mapping[str, Any]
    """What `fit` would be given for these rows, such as their weights and offsets."""
    queries: Array | None = None
    """For a ranker, each row's query. The codes count up from 0, in order."""

    def query_weights(self) -> Array | None:
        """Return the mean weight of each query's rows."""
        weights = self.arguments.get("sample_weight")
        if weights is None or self.queries is None or len(weights) != len(self.queries):
            return weights
        return np.asarray(np.bincount(self.queries, weights) / np.bincount(self.queries))


@dataclass(frozen=True)
class Training:
    """How a booster asks for validation rows and queries, and how its `fit` takes them."""

    stops_early: Callable[[Estimator, Mapping[str, Any]], bool]
    """Given the arguments of `fit` too, returns whether it asks for validation rows."""
    arguments: Callable[[Estimator, Rows, Rows | None], dict[str, Any]]
    """Given the rows to learn from and any to validate on, returns all of `fit`'s but X and y."""
    query_argument: str | None = None
    """The argument of a ranker's `fit` that takes each row's query."""
    fixed_queries: tuple[str, ...] = ()
    """Arguments that give a ranker its queries by position, so that the rows must not move."""
    top_grade: Callable[[Estimator], int | None] = lambda ranker: None
    """Returns the highest target of a ranker that takes only whole numbers from 0."""
    weighs_queries: Callable[[Estimator], bool] = lambda ranker: False
    """Returns whether a ranker takes one weight for each query, rather than for each row."""


@dataclass(frozen=True)
class Habits:
    """Where an estimator, fitted or not, departs from scikit-learn's ways.

    The defaults are scikit-learn's. Each function takes the estimator.
    """

    is_fitted: Callable[[Estimator], bool] | None = None
    unfitted_copy: Callable[[Estimator], Estimator] | None = None
    """Given only where `clone` fails."""
    own_scorer: Callable[[Estimator], Any] | None = None
    """Returns a scorer, or its name, that equals `score`. None if there is none."""
    is_ranker: bool = False
    """Whether it learns the order of the rows within each query, rather than their values."""
    query_column: str | None = None
    """A column of X that groups the rows for `fit` and `score`, and is no feature."""
    predict_from: Callable[[Estimator], PredictFrom] | None = None
    """Given only for a model whose `fit` takes an offset."""
    training: Training | None = None
    """Given only for a booster."""


def _nothing(*arguments: object) -> None:
    """Stand in for a function that a library does not give."""


@dataclass(frozen=True)
class Library:
    """One library, or one family of scikit-learn's models.

    A function that takes an estimator gets only those that `claims` accepts. It may return None
    if it has nothing to say of that one.
    """

    name: str
    claims: Callable[[Estimator], bool]
    packages: tuple[str, ...] = ()
    """Top-level packages whose own code is known to predict each row by itself."""
    expects: Callable[[Estimator], Expected | None] = _nothing
    """Without it, a model is taken to follow scikit-learn's conventions."""
    habits: Callable[[Estimator], Habits | None] = _nothing
    read: Callable[[Estimator], Form | None] = _nothing
    """Returns the model's trees or coefficients, or raises `Unsupported` with the reason."""
    gains: Callable[[Estimator], Array | None] = _nothing
    """Returns the total split gain of each column that the model receives."""
    load: Callable[[Path, bytes, Importer], Estimator | None] | None = None
    """Given a file and its first bytes, returns its model, or None if it is another library's."""
    offset_argument: str | None = None
    """The argument of `fit` that takes each row's offset."""
    validation_arguments: Mapping[str, str] = field(default_factory=dict)
    """For an argument of `fit` that takes only the X of early stopping, the one that takes y."""
