"""statsmodels: the results of a fit on columns, as opposed to a formula."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._models import heads
from shufflewise._models.expected import NUMBER, Expected, real_names
from shufflewise._models.forms import Linear, is_exactly

OFFSET = None


def _model_of(results: Any) -> Any:
    """A formula picks its own columns by name, and may compute anything from them."""
    if not type(results).__module__.startswith("statsmodels."):
        return None
    model = getattr(results, "model", None)
    return None if getattr(model, "formula", None) else model


def expects(estimator: Any) -> Expected | None:
    columns = getattr(getattr(_model_of(estimator), "data", None), "orig_exog", None)
    if not isinstance(columns, pd.DataFrame):
        return None
    n_inputs = columns.shape[1]
    return Expected(
        real_names(columns, "{}"), n_inputs, lambda _: [NUMBER] * n_inputs, by_name=False
    )


def read(estimator: Any) -> Linear | None:
    model = _model_of(estimator)
    link: heads.Link
    if is_exactly(model, "statsmodels.regression.linear_model", "OLS", "WLS", "GLS"):
        link = heads.identity
    elif is_exactly(model, "statsmodels.discrete.discrete_model", "Logit"):
        link = heads.sigmoid
    elif is_exactly(model, "statsmodels.genmod.generalized_linear_model", "GLM"):
        link = model.family.fitted
    else:
        return None
    return Linear(np.asarray(estimator.params)[:, None], np.zeros(1), heads.regressor(link))


def habits(estimator: Any) -> None:
    """Its results are always fitted, and have no score."""


def gains(estimator: Any) -> None:
    """It has no trees."""


def load(path: Path, start: bytes, imported: Callable[[str], Any]) -> None:
    """It has no files but pickles."""
