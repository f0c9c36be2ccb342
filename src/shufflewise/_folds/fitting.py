"""Fitting a clone of the caller's model on one fold's training rows."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from shufflewise._data.sample import Sample, take_rows
from shufflewise._folds.eval_sets import is_for_evaluation
from shufflewise._models import OFFSETS, habits_of
from shufflewise._models.columns import query_columns
from shufflewise._models.forms import is_exactly
from shufflewise._models.pipelines import final_model, is_search
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted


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

    def without_unread_labels(self, sample: Sample) -> Sample:
        """Drop the label columns, but for those in which a selector or a ranker finds its own."""
        table, read = sample.table, set(query_columns(self.estimator, sample.table))
        for part in _parts(self.estimator):
            if is_exactly(part, "shufflewise", "SelectByShuffling"):
                named = (part.period, part.asset, part.within)
                read |= {table.position(n, "X") for n in named if is_whole(n) or n in table}
        kept = table.without([j for j in sample.label_columns if j not in read])
        labels = [table.names[j] for j in sorted(read.intersection(sample.label_columns))]
        positions = tuple(kept.position(name, "X") for name in labels)
        return replace(sample, table=kept, label_columns=positions)

    def offsets(self, n_rows: int) -> Array | None:
        """Return where the model starts from, by row and output, if `params` gives it that."""
        prefix = _prefix(self.estimator)
        for name, value in self.params.items():
            # A name that stops short of the last step is for another, such as a selector.
            is_for_model = name.startswith(prefix)
            if is_for_model and name.split("__")[-1] in OFFSETS and _is_per_row(value, n_rows):
                if not habits_of(model := final_model(self.estimator)).predict_from:
                    raise BadInput(
                        f"params[{quoted(name)}] is an offset, which {type(model).__name__} would "
                        "leave out of its predictions. Use the booster itself, alone or at the end "
                        "of a pipeline or a search."
                    )
                return np.asarray(value, np.float64).reshape(n_rows, -1)
        return None

    def fit(self, train: Sample) -> Any:
        params = {
            name: take_rows(value, train.origin)
            if _is_per_row(value, train.n_given) and not is_for_evaluation(name)
            else _own_copy(value)
            for name, value in self.params.items()
        }
        if train.weights is not None and (keyword := _weight_keyword(self.estimator)):
            params.setdefault(keyword, train.weights)
        model = _unfitted_copy(self.estimator)
        model.fit(train.table.native, train.y, **params)
        return model


def _parts(estimator: Any) -> list[Any]:
    """Return the estimator and all its settings, among which are the models inside it."""
    return [estimator, *getattr(estimator, "get_params", dict)().values()]


class _ClonesTo:
    """Stands in for a model that `clone` cannot copy, and hands it a copy made in another way."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def __sklearn_clone__(self) -> Any:
        return self._model


def _unfitted_copy(estimator: Any) -> Any:
    stand_ins = {
        id(part): _ClonesTo(copy(part))
        for part in _parts(estimator)
        if (copy := habits_of(part).unfitted_copy)
    }
    # `deepcopy` takes the stand-ins for copies that it has already made.
    return clone(deepcopy(estimator, stand_ins) if stand_ins else estimator, safe=False)


def _own_copy(value: Any) -> Any:
    """A fit may write to its arguments, as an early-stopping callback does to itself."""
    if type(value) in (list, tuple):
        return type(value)(map(_own_copy, value))
    try:
        return deepcopy(value)
    except Exception:  # A handle, such as a stream or CatBoost's Pool, refuses in its own way.
        return value


def _is_per_row(value: Any, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return bool(shape[:1] == (n_rows,))


def _prefix(estimator: Any) -> str:
    """Return what an argument's name must start with to reach the end of a pipeline."""
    if is_search(estimator):
        return _prefix(estimator.estimator)
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        step, last = estimator.steps[-1]
        return f"{step}__{_prefix(last)}"
    return ""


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
    if is_exactly(
        estimator, "sklearn.multioutput", "MultiOutputRegressor", "MultiOutputClassifier"
    ) or is_exactly(estimator, "sklearn.linear_model", "RANSACRegressor"):
        inner = estimator.estimator
        is_taken = inner is None or has_fit_parameter(inner, "sample_weight")
        return "sample_weight" if is_taken else None
    if members := [
        member for _, member in getattr(estimator, "estimators", []) if member != "drop"
    ]:
        if (final := getattr(estimator, "final_estimator", None)) is not None:
            members.append(final)
        return "sample_weight" if {*map(_weight_keyword, members)} == {"sample_weight"} else None
    # Without routing, scikit-learn's other wrappers refuse what they are given to hand on.
    is_passed_on = is_open and not type(estimator).__module__.startswith("sklearn")
    return "sample_weight" if "sample_weight" in parameters or is_passed_on else None
