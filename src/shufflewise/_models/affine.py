"""Folding affine steps, such as PCA, into the linear model that follows them."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from shufflewise._models.forms import Estimator, Linear, Matrix, dense
from shufflewise._models.pipelines import Unwrapped
from shufflewise._models.steps import is_a, is_selector
from shufflewise._utils.arrays import Array, cut

PROJECTIONS = {
    "decomposition": ("PCA", "IncrementalPCA", "TruncatedSVD", "FastICA", "FactorAnalysis"),
    "random_projection": ("GaussianRandomProjection", "SparseRandomProjection"),
    "discriminant_analysis": ("LinearDiscriminantAnalysis",),
    "cross_decomposition": ("PLSRegression", "PLSCanonical", "PLSSVD", "CCA"),
}
SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")
FAR = 2.0**60
"""So far from the origin, a step's centring is lost in rounding, and only its slope is left."""
PROBE_VALUES = 2**22
"""The most that a probe holds at once, so that a wide table needs no square matrix."""


def folded(model: Linear, inner: Unwrapped) -> tuple[Linear, Unwrapped]:
    """Take the last steps into the model, from a projection on, if they are all affine.

    The first of those steps then stands as the model that the remaining ones lead to.
    """
    first = len(inner.steps)
    for place in reversed(range(first)):
        if _is_projection(inner.steps[place]):
            first = place
        elif not _is_affine_by_column(inner.steps[place]):
            break
    if first == len(inner.steps):
        return model, inner
    for step in reversed(inner.steps[first:]):
        model = _after(step, model)
    return model, Unwrapped(inner.steps[:first], inner.steps[first])


def _is_projection(step: Estimator) -> bool:
    return any(is_a(step, module, *names) for module, names in PROJECTIONS.items())


def _is_affine_by_column(step: Estimator) -> bool:
    clips = getattr(step, "clip", False)
    return is_selector(step) or (is_a(step, "preprocessing", *SCALERS) and not clips)


def _after(step: Estimator, model: Linear) -> Linear:
    """Return the model of a step's input. With T the step, and e_j the j-th unit vector:

    coef_j = (T(FAR e_j) - T(0)) / FAR @ coef
    intercept = T(0) @ coef + intercept
    """
    n_inputs = step.n_features_in_
    origin = _transformed(step, np.zeros((1, n_inputs)))
    far = FAR * sparse.eye_array(n_inputs, format="csr")
    pieces = cut(n_inputs, max(1, PROBE_VALUES // n_inputs))
    probes = (
        [far]
        if len(pieces) > 1 and _takes_sparse(step)
        else (far[rows].toarray() for rows in pieces)
    )
    coef = np.vstack([(_transformed(step, probe) - origin) / FAR @ model.coef for probe in probes])
    return replace(model, coef=coef, intercept=origin[0] @ model.coef + model.intercept)


def _takes_sparse(step: Estimator) -> bool:
    is_named = hasattr(step, "feature_names_in_")
    return _is_projection(step) and get_tags(step).input_tags.sparse and not is_named


def _transformed(step: Estimator, probe: Matrix) -> Array:
    if hasattr(step, "feature_names_in_"):
        probe = pd.DataFrame(probe, columns=step.feature_names_in_)
    return np.asarray(dense(step.transform(probe)), np.float64)
