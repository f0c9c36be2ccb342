"""Fitted models as flat trees or coefficients. Each library has one reader."""

from typing import Any

from shufflewise._common import Unsupported
from shufflewise._models import hist_boosting, lightgbm, linear, sklearn_trees, xgboost
from shufflewise._models.forms import Linear, Trees

READERS = (linear, sklearn_trees, hist_boosting, lightgbm, xgboost)


def read_model(estimator: Any) -> Linear | Trees:
    for reader in READERS:
        try:
            model: Linear | Trees | None = reader.read(estimator)
        except (AttributeError, KeyError) as error:  # Some readers rely on private layouts.
            raise Unsupported(f"its library stores it in an unknown way ({error!r})") from error
        if model:
            return model
    raise Unsupported("only the libraries' own linear and tree models are read, by exact type")
