"""scikit-learn's wrappers and ensembles: the fitted models inside them, and swapping those."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._utils.arrays import Array

CALIBRATED = "calibrated_classifiers_"
BAGGING = ("BaggingClassifier", "BaggingRegressor")
ADA_BOOST = ("AdaBoostClassifier", "AdaBoostRegressor")
VOTES = ("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor")
HOLDERS = (
    (CALIBRATED, "calibration", ("CalibratedClassifierCV",)),
    ("estimator_", "model_selection", ("TunedThresholdClassifierCV", "FixedThresholdClassifier")),
    ("regressor_", "compose", ("TransformedTargetRegressor",)),
    ("estimators_", "ensemble", (*VOTES, *BAGGING, *ADA_BOOST)),
    ("estimators_", "multiclass", ("OneVsRestClassifier", "OneVsOneClassifier")),
    ("estimators_", "multioutput", ("MultiOutputRegressor", "MultiOutputClassifier")),
)
"""The attribute that holds the members, for some classes of one module."""
GIVE_ARRAYS = (*BAGGING, *ADA_BOOST, "OneVsOneClassifier")
"""These turn X into an array before they hand it on."""


@dataclass(frozen=True)
class ArrayOf:
    """The step by which an ensemble gives a member some columns, as an array."""

    columns: Array

    def transform(self, X: Any) -> Any:
        return check_array(X, ("csr", "csc"), dtype=None, ensure_all_finite=False)[:, self.columns]


@dataclass(frozen=True)
class Member:
    model: Estimator
    step: ArrayOf | None
    """None if it gets X as the wrapper did."""


def _holder(wrapper: Estimator) -> str | None:
    for name, module, classes in HOLDERS:
        if is_exactly(wrapper, f"sklearn.{module}", *classes):
            # A fixed threshold may be put on a fitted model, and never be fitted itself.
            return name if hasattr(wrapper, name) else "estimator"
    return None


def models_inside(wrapper: Estimator) -> list[Estimator]:
    """Return the models that a wrapper hands X on to, or none if it is no wrapper."""
    holder = _holder(wrapper)
    if holder is None:
        return []
    held = getattr(wrapper, holder)
    models = list(held) if isinstance(held, list | tuple) else [held]
    return [each.estimator for each in models] if holder == CALIBRATED else models


def members_of(wrapper: Estimator) -> list[Member]:
    """Return those models, each with the step by which it gets X."""
    models = models_inside(wrapper)
    if not models or type(wrapper).__name__ not in GIVE_ARRAYS:
        return [Member(model, None) for model in models]
    every_column = [np.arange(wrapper.n_features_in_)] * len(models)
    columns = getattr(wrapper, "estimators_features_", every_column)
    return [Member(model, ArrayOf(own)) for model, own in zip(models, columns, strict=True)]


def reads_X(wrapper: Estimator) -> bool:
    """Return whether a wrapper uses the values of X itself, besides handing them on."""
    return bool(getattr(wrapper, "passthrough", False))


def with_members(wrapper: Estimator, models: Sequence[Any]) -> Estimator:
    """Return a copy with other members, which works on the caller's thread.

    Unless it `reads_X`, it takes any one column as X, and learns only the number of rows from it.
    """
    holder = _holder(wrapper)
    assert holder
    held = getattr(wrapper, holder)
    if holder == CALIBRATED:
        models = [_changed(old, estimator=new) for old, new in zip(held, models, strict=True)]
    is_several = isinstance(held, list | tuple)
    swapped = _changed(wrapper, **{holder: list(models) if is_several else models[0]})
    vars(swapped).update(n_jobs=None, verbose=0)
    if type(wrapper).__name__ in GIVE_ARRAYS:
        vars(swapped).pop("feature_names_in_", None)
        vars(swapped).update(n_features_in_=1, estimators_features_=[slice(None)] * len(models))
    return swapped


def _changed(original: Any, **attributes: Any) -> Any:
    changed = copy(original)
    vars(changed).update(attributes)
    return changed
