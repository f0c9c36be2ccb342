"""Fitting a clone of the caller's model on one fold's training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from shufflewise._errors import BadInput, BadType
from shufflewise._models import catboost
from shufflewise._models.forms import is_exactly
from shufflewise._models.pipelines import is_search
from shufflewise._sample import Sample, take_rows


@dataclass(frozen=True)
class Fitter:
    estimator: Any
    params: Mapping[str, Any]

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise BadType(
                f"estimator must be a model with a fit method, not {self.estimator!r}. For a model "
                "that is already trained, use permutation_importance."
            )
        last = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        if isinstance(last, FrozenEstimator):
            raise BadInput(
                "estimator is frozen, so no fold would refit it, and it may have seen the test "
                "rows. Use permutation_importance on held-out rows."
            )

    @property
    def takes_weights(self) -> bool:
        return bool(_weight_keyword(self.estimator))

    def fit(self, train: Sample) -> Any:
        params = {
            name: take_rows(value, train.origin) if _is_per_row(value, train.n_given) else value
            for name, value in self.params.items()
        }
        if train.weights is not None and (keyword := _weight_keyword(self.estimator)):
            params.setdefault(keyword, train.weights)
        # CatBoost copies its list parameters, which `clone` takes for a fault.
        given = self.estimator
        model = (
            type(given)(**given.get_params())
            if catboost.is_model(given)
            else clone(given, safe=False)
        )
        model.fit(train.table.native, train.y, **params)
        return model


def _is_per_row(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return bool(shape[:1] == (n_rows,))


def _weight_keyword(estimator: Any) -> str | None:
    """Return the argument of `fit` that carries sample weights to the model, if there is one."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        is_routed = get_config()["enable_metadata_routing"]
        return keyword if is_routed or not keyword else f"{step}__{keyword}"
    parameters = signature(estimator.fit).parameters
    is_open = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values())
    if is_open and get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if is_search(estimator) or is_exactly(
        estimator, "sklearn.compose", "TransformedTargetRegressor"
    ):
        inner = estimator.estimator if is_search(estimator) else estimator.regressor
        return "sample_weight" if inner is None else _weight_keyword(inner)
    if members := [
        member for _, member in getattr(estimator, "estimators", []) if member != "drop"
    ]:
        return "sample_weight" if {*map(_weight_keyword, members)} == {"sample_weight"} else None
    # Without routing, scikit-learn's other wrappers refuse what they are given to hand on.
    is_passed_on = is_open and not type(estimator).__module__.startswith("sklearn")
    return "sample_weight" if "sample_weight" in parameters or is_passed_on else None
