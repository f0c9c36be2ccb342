"""Handing a booster its validation rows and its queries, also at the end of a pipeline."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any

from shufflewise._models import habits_of
from shufflewise._models.forms import Estimator
from shufflewise._models.library import Rows
from shufflewise._models.pipelines import final_model, is_search, unwrap
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

NO_VALIDATION = re.compile("early stopping, at least one dataset|dataset for early stopping")
"""From LightGBM's error and XGBoost's. CatBoost just trains to the end."""


def is_within_reach(estimator: Estimator) -> bool:
    """Return whether every step before the final model is fitted once, and outside any search."""
    last = unwrap(estimator).model
    return final_model(estimator) is (last.estimator if is_search(last) else last)


@contextmanager
def supplying(model: Estimator, queries: Array | None, validation: Rows | None) -> Iterator[None]:
    """Meanwhile, add these to what the end of `model`, which is our own copy, gets in `fit`.

    The validation rows must pass through steps that are not fitted yet. So the last step's `fit`
    is intercepted, which leaves samplers, caching and routing to the pipeline itself.
    """
    last, booster = unwrap(model).model, final_model(model)
    training, own_fit = habits_of(booster).training, last.fit
    assert training

    @wraps(own_fit)
    def fit(X: Any, y: Any, **arguments: Any) -> Estimator:
        held = validation and replace(validation, X=unwrap(model).through_steps(validation.X))
        return own_fit(X, y, **training.arguments(booster, Rows(X, y, arguments, queries), held))

    last.fit = fit
    try:
        yield
    finally:
        del last.fit


@contextmanager
def explaining_no_validation() -> Iterator[None]:
    """Say what to do when a booster out of our reach asks for validation rows."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, BadInput) or not NO_VALIDATION.search(str(error)):
            raise
        raise BadInput(
            "A model inside the estimator stops early, and has no validation rows. They are cut "
            "only for a booster, or a search over one, that stands alone or ends a pipeline, and "
            "for a ranker whose queries come from groups or period. Pass it so, or turn early "
            "stopping off."
        ) from error
