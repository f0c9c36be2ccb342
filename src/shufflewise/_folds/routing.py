"""The names under which arguments of `fit` reach a model inside pipelines and wrappers."""

from collections.abc import Mapping
from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._models.pipelines import is_search
from shufflewise._models.steps import changes_training_rows

WEIGHTS = "sample_weight"
MULTI_OUTPUT = ("MultiOutputRegressor", "MultiOutputClassifier")
"""Like RANSAC, these hand weights on only to a model whose `fit` names them."""


def addressed_to(prefix: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that reach one step of a pipeline, as that step names them."""
    return {
        name.removeprefix(prefix): value
        for name, value in params.items()
        if name.startswith(prefix) and value is not None
    }


def prefix_of(estimator: Estimator) -> str:
    """Return what an argument's name must start with to reach the end of a pipeline."""
    if is_search(estimator):
        return prefix_of(estimator.estimator)
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return step_prefix(step) + prefix_of(last)
    return ""


def step_prefix(step: str) -> str:
    """With metadata routing, arguments find their step without its name."""
    return "" if _is_routed() else f"{step}__"


def _is_routed() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def weight_keyword(estimator: Estimator) -> str | None:
    """Return the argument of `fit` that carries sample weights to the model, if there is one.

    A wrapper's `fit` is open to any argument, so the models inside it decide. Without metadata
    routing, scikit-learn's wrappers that are not named here refuse what they are given to hand on.
    Behind a sampler, the weights would no longer line up with the rows.
    """
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = None if changes_training_rows(estimator) else weight_keyword(last)
        return keyword and step_prefix(step) + keyword
    parameters = signature(estimator.fit).parameters
    is_open = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
    if is_open and _is_routed():
        return WEIGHTS
    if is_search(estimator):
        return weight_keyword(estimator.estimator)
    if is_exactly(estimator, "sklearn.compose", "TransformedTargetRegressor"):
        return WEIGHTS if estimator.regressor is None else weight_keyword(estimator.regressor)
    is_multi_output = is_exactly(estimator, "sklearn.multioutput", *MULTI_OUTPUT)
    if is_multi_output or is_exactly(estimator, "sklearn.linear_model", "RANSACRegressor"):
        inner = estimator.estimator
        return WEIGHTS if inner is None or has_fit_parameter(inner, WEIGHTS) else None
    members = [member for _, member in getattr(estimator, "estimators", []) if member != "drop"]
    if members:  # A vote, or a stack with its final estimator.
        members.append(getattr(estimator, "final_estimator", None))
        keywords = {weight_keyword(member) for member in members if member is not None}
        return WEIGHTS if keywords == {WEIGHTS} else None
    is_passed_on = is_open and not type(estimator).__module__.startswith("sklearn")
    return WEIGHTS if WEIGHTS in parameters or is_passed_on else None
