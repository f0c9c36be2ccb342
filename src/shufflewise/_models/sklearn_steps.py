"""scikit-learn's steps that make each output column from one input column."""

import numpy as np
import pandas as pd

from shufflewise._models.forms import Estimator
from shufflewise._models.steps import is_a, is_idle, is_selector
from shufflewise._utils.arrays import Array

ONE_TO_ONE = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "PowerTransformer"),
    *("QuantileTransformer", "Binarizer", "OrdinalEncoder"),
)


def sources(step: Estimator, n_inputs: int) -> Array | None:
    """Return the input column behind each output column, or None for any other step."""
    inputs = np.arange(n_inputs)
    if is_idle(step) or is_a(step, "preprocessing", *ONE_TO_ONE):
        return inputs
    if is_a(step, "preprocessing", "FunctionTransformer"):
        return inputs if step.func is None or _is_elementwise(step.func) else None
    if is_a(step, "preprocessing", "OneHotEncoder"):
        return inputs.repeat(step._n_features_outs)
    if is_a(step, "preprocessing", "KBinsDiscretizer"):
        return inputs if step.encode == "ordinal" else inputs.repeat(step.n_bins_)
    if is_a(step, "preprocessing", "SplineTransformer", "TargetEncoder"):
        return inputs.repeat(len(step.get_feature_names_out()) // n_inputs)
    if is_a(step, "impute", "SimpleImputer"):
        kept = inputs if step.keep_empty_features else inputs[~pd.isna(step.statistics_)]
        return np.append(kept, step.indicator_.features_) if step.add_indicator else kept
    if is_a(step, "impute", "MissingIndicator"):
        return np.asarray(step.features_)
    if is_selector(step):
        return np.asarray(step.get_support(indices=True), np.intp)
    if is_a(step, "kernel_approximation", "AdditiveChi2Sampler"):
        return np.tile(inputs, 2 * step.sample_steps - 1)
    return None


def _is_elementwise(function: object) -> bool:
    return isinstance(function, np.ufunc) and function.nin == 1 and function.signature is None
