"""Whether a refit removes a column, or holds it constant."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import shufflewise as sw


class NormalEquations(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        X = np.asarray(X)
        centred = (X - X[0]) - (X - X[0]).mean(axis=0)
        self.coef_ = np.linalg.solve(centred.T @ centred, centred.T @ y)
        self.intercept_ = np.mean(y - X @ self.coef_)
        return self

    def predict(self, X):
        return np.asarray(X) @ self.coef_ + self.intercept_


class FirstTwo(LinearRegression):
    def fit(self, X, y):
        return super().fit(np.asarray(X)[:, :2], y)

    def predict(self, X):
        return super().predict(np.asarray(X)[:, :2])


def drops_by_hand(model, X, y):
    whole = cross_val_score(model, X, y).mean()
    return [whole - cross_val_score(model, X.drop(columns=name), y).mean() for name in X]


def test_unknown_code_that_turns_singular_loses_the_column(data):
    result = sw.cross_importance(NormalEquations(), *data, method="refit")
    assert_allclose(result.importances_mean, drops_by_hand(LinearRegression(), *data), atol=1e-9)


def test_unknown_code_that_goes_by_position_keeps_its_columns_in_place(data):
    X, y = data
    result = sw.cross_importance(FirstTwo(), X, y, method="refit")
    right = drops_by_hand(LinearRegression(), X.iloc[:, :2], y)
    assert_allclose(result.importances_mean, [*right, 0, 0], atol=1e-9)


def test_a_cox_model_loses_the_column(data):
    survival = pytest.importorskip("sksurv.linear_model")
    X, y = data
    outcome = np.rec.fromarrays([X.d < 1, np.exp(-y / 3)], names="event,time")
    model = survival.CoxPHSurvivalAnalysis()
    result = sw.cross_importance(model, X, outcome, method="refit")
    assert_allclose(result.importances_mean, drops_by_hand(model, X, outcome), atol=1e-9)


@pytest.mark.parametrize("container", [pd.DataFrame, np.asarray, pl.from_pandas, sparse.csr_array])
def test_a_constant_column_does_not_pass_for_an_intercept(data, container):
    X, y = data[0] + 3, data[1] + 9
    model = LinearRegression(fit_intercept=False)
    blanked = make_pipeline(FunctionTransformer(), model)
    result = sw.cross_importance(blanked, container(X), y, method="refit")
    assert_allclose(result.importances_mean, drops_by_hand(model, X, y), atol=1e-6)
