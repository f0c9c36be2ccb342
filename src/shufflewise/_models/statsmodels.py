"""statsmodels: the results of a fit on columns, as opposed to a formula."""

import numpy as np
import pandas as pd

from shufflewise._models import heads
from shufflewise._models.expected import NUMBER, Expected, real_names
from shufflewise._models.forms import Estimator, Linear, is_exactly
from shufflewise._models.library import Library


def _claims(results: Estimator) -> bool:
    """Leave out a formula, which picks its own columns and may compute anything from them."""
    if not type(results).__module__.startswith("statsmodels."):
        return False
    return hasattr(results, "model") and not getattr(results.model, "formula", None)


def _expects(results: Estimator) -> Expected | None:
    columns = getattr(getattr(results.model, "data", None), "orig_exog", None)
    if not isinstance(columns, pd.DataFrame):
        return None
    inputs = [NUMBER] * columns.shape[1]
    return Expected(real_names(columns, "{}"), len(inputs), lambda _: inputs, by_name=False)


def _read(results: Estimator) -> Linear | None:
    link: heads.Link
    if is_exactly(results.model, "statsmodels.regression.linear_model", "OLS", "WLS", "GLS"):
        link = heads.identity
    elif is_exactly(results.model, "statsmodels.discrete.discrete_model", "Logit"):
        link = heads.sigmoid
    elif is_exactly(results.model, "statsmodels.genmod.generalized_linear_model", "GLM"):
        link = results.model.family.fitted
    else:
        return None
    return Linear(np.asarray(results.params)[:, None], np.zeros(1), head=heads.regressor(link))


LIBRARY = Library("statsmodels", _claims, expects=_expects, read=_read)
