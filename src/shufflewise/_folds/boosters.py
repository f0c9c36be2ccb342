"""Handing a booster its validation rows and its queries, also at the end of a pipeline."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from shufflewise._folds.eval_sets import has_eval_set
from shufflewise._folds.routing import addressed_to, step_prefix
from shufflewise._models import habits_of
from shufflewise._models.forms import Estimator
from shufflewise._models.library import Rows
from shufflewise._models.pipelines import final_model, is_search, unwrap
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

WRAPPING = ("sklearn", "imblearn", "feature_engine")
"""The wrappers of these packages give a booster no validation rows. Any other may cut its own."""


def needs_validation(estimator: Estimator, params: Mapping[str, Any]) -> bool:
    """Return whether the final model stops early and has no rows for it.

    Raise if any other model does. A wrapper divides or changes its rows out of our sight.
    """
    waiting, last = list(_waiting_for_rows(estimator, params)), unwrap(estimator).model
    reached = last.estimator if is_search(last) else last
    is_needed = bool(waiting) and waiting[-1] is reached
    if len(waiting) > is_needed:
        raise BadInput(
            f"{type(waiting[0]).__name__} stops early, but cannot be given validation rows where "
            f"it is in {type(estimator).__name__}. They are cut only for a booster, or a search "
            "over one, that stands alone or ends a pipeline. Pass it so, or turn early stopping "
            "off and fix its number of trees."
        )
    return is_needed


def _waiting_for_rows(part: Any, arguments: Mapping[str, Any]) -> Iterator[Estimator]:
    """Yield each booster in a model, or in one of its settings, that lacks validation rows."""
    if isinstance(part, list | tuple | dict):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _waiting_for_rows(each, arguments)
    elif isinstance(part, Pipeline):
        for name, step in part.steps:
            yield from _waiting_for_rows(step, addressed_to(step_prefix(name), arguments))
    elif training := habits_of(part).training:
        if not has_eval_set(arguments) and training.stops_early(part, arguments):
            yield part
    elif _is_stock_wrapper(part):
        yield from _waiting_for_rows(part.get_params(deep=False), {**_tried_by(part), **arguments})


def _is_stock_wrapper(part: object) -> bool:
    is_refitted = isinstance(part, BaseEstimator) and not isinstance(part, FrozenEstimator)
    return is_refitted and type(part).__module__.partition(".")[0] in WRAPPING


def _tried_by(wrapper: Estimator) -> dict[str, Any]:
    """Return what a search tries. CatBoost asks to stop by the same names there as in `fit`."""
    grids = getattr(wrapper, "param_grid", getattr(wrapper, "param_distributions", []))
    return dict(grids) if isinstance(grids, Mapping) else dict(ChainMap(*grids))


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
