"""Seeing through pipelines and wrappers to the model at their end.

Where every output column of the preprocessing depends on one input column, the table can be
transformed once, and an input's outputs shuffled together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.table import Table, as_table
from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
ONE_TO_ONE = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "PowerTransformer"),
    *("QuantileTransformer", "Binarizer", "OrdinalEncoder"),
)
SELECTORS = (
    *("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr"),
    *("SelectFwe", "GenericUnivariateSelect", "SelectFromModel", "RFE", "RFECV"),
    "SequentialFeatureSelector",
)


@dataclass(frozen=True)
class Unwrapped:
    """A model, and the steps that its input passes first."""

    steps: tuple[Estimator, ...]
    model: Estimator

    def transform(self, table: Table) -> Table:
        return as_table(self.through_steps(table.copy()), fewest_rows=1) if self.steps else table

    def through_steps(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def owners(self, n_columns: int) -> Array:
        """Return, for each column that the model receives, the input column that it came from."""
        owners = np.arange(n_columns)
        for step in self.steps:
            if getattr(step, "n_features_in_", len(owners)) != len(owners):
                raise Unsupported(f"its {type(step).__name__} was fitted on other columns")
            owners = owners[sources(step, len(owners))]
        return owners


def unwrap(estimator: Estimator) -> Unwrapped:
    """See through pipelines, frozen models and fitted searches."""
    steps: list[Estimator] = []
    while True:
        if is_a(estimator, "pipeline", "Pipeline"):
            steps += [step for _, step in estimator.steps[:-1] if not is_idle(step)]
            estimator = estimator[-1]
        elif is_a(estimator, "frozen", "FrozenEstimator"):
            estimator = estimator.estimator
        elif is_search(estimator) and hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        else:
            return Unwrapped(tuple(steps), estimator)


def final_model(estimator: Estimator) -> Estimator:
    """Return the model at the end of pipelines and searches, which need not be fitted."""
    model = unwrap(estimator).model
    return final_model(model.estimator) if is_search(model) else model


def is_a(part: Estimator, module: str, *names: str) -> bool:
    """Return whether a model or a step is exactly of one of these classes of scikit-learn."""
    return is_exactly(part, f"sklearn.{module}", *names)


def is_search(estimator: Estimator) -> bool:
    return is_a(estimator, "model_selection", *SEARCHES)


def is_selector(step: Estimator) -> bool:
    is_ours = is_exactly(step, "shufflewise", "SelectByShuffling")
    return is_ours or is_a(step, "feature_selection", *SELECTORS)


def is_idle(step: Estimator) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def sources(step: Estimator, n_inputs: int) -> Array:
    """Return the input column behind each output column of one step."""
    inputs = np.arange(n_inputs)
    if is_idle(step) or is_a(step, "preprocessing", *ONE_TO_ONE):
        return inputs
    if is_a(step, "preprocessing", "FunctionTransformer"):
        if step.func is None or (isinstance(step.func, np.ufunc) and step.func.nin == 1):
            return inputs
    elif is_a(step, "preprocessing", "OneHotEncoder"):
        return inputs.repeat(step._n_features_outs)
    elif is_a(step, "preprocessing", "KBinsDiscretizer"):
        return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)
    elif is_a(step, "preprocessing", "SplineTransformer", "TargetEncoder"):
        return inputs.repeat(len(step.get_feature_names_out()) // n_inputs)
    elif is_a(step, "impute", "SimpleImputer"):
        kept = inputs if step.keep_empty_features else inputs[~pd.isna(step.statistics_)]
        return np.append(kept, step.indicator_.features_) if step.add_indicator else kept
    elif is_a(step, "impute", "MissingIndicator"):
        return np.asarray(step.features_)
    elif is_selector(step):
        return np.asarray(step.get_support(indices=True), np.intp)
    elif is_a(step, "frozen", "FrozenEstimator"):
        return sources(step.estimator, n_inputs)
    elif is_a(step, "pipeline", "Pipeline"):
        return Unwrapped(tuple(part for _, part in step.steps), None).owners(n_inputs)
    elif is_a(step, "pipeline", "FeatureUnion"):
        return _joined([(part, inputs) for _, part in step.transformer_list])
    elif is_a(step, "compose", "ColumnTransformer"):
        given = step._transformer_to_input_indices
        return _joined([(part, inputs[given[name]]) for name, part, _ in step.transformers_])
    raise Unsupported(f"its {type(step).__name__} step may mix columns")


def _joined(branches: list[tuple[Estimator, Array]]) -> Array:
    """Return the sources of the outputs of branches, each given with the columns that it gets."""
    used = [(part, inputs) for part, inputs in branches if len(inputs) and part != "drop"]
    return np.concatenate([inputs[sources(part, len(inputs))] for part, inputs in used])
