"""The compiled pass for a linear model under squared error."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_regression
from sklearn.linear_model import Lasso

import shufflewise as sw
from shufflewise._measure import quadratic, sampled


@pytest.mark.parametrize("is_weighted", [True, False])
@pytest.mark.parametrize("intervals", [True, False])
def test_it_gives_the_plain_engines_numbers(intervals, is_weighted, monkeypatch):
    fused = Mock(wraps=quadratic.score_fused)
    monkeypatch.setattr(quadratic, "score_fused", fused)
    monkeypatch.setattr(sampled, "WORTH_COMPILING", 0)
    X, y = make_regression(400, 6, n_informative=4, noise=30, random_state=0)
    X, model = np.ascontiguousarray(X), Lasso(0.3).fit(X, y)
    options = {
        "scoring": ["r2", "neg_root_mean_squared_error"],
        "sample_weight": y**2 if is_weighted else None,
        "intervals": intervals,
        "random_state": 0,
    }
    plain = sw.permutation_importance(model, X, y, engine="plain", **options)
    assert not fused.called
    fast = sw.permutation_importance(model, X, y, engine="linear", **options)
    assert fused.called
    for name in fast:
        pd.testing.assert_frame_equal(
            fast[name].to_frame(), plain[name].to_frame(), rtol=1e-9, atol=0
        )
