import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from scipy.stats import rankdata
from sklearn import inspection
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import RadiusNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union

import shufflewise as sw


def assert_as_sklearn(model, X, y, engine):
    ours = sw.permutation_importance(
        model.fit(X, y),
        X,
        y,
        random_state=0,
        n_repeats=2,
        engine="trees" if engine == "trees" else "auto",
    )
    theirs = inspection.permutation_importance(model, X, y, random_state=0, n_repeats=2)
    assert ours.engine == engine, ours.engine_reason
    assert_allclose(ours.importances, theirs.importances, atol=1e-6)
    return ours


@pytest.mark.filterwarnings(
    "ignore:Skipping features without any observed values", "ignore:Found unknown"
)
@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (Ridge(), "linear"),
        (lgb.LGBMRegressor(n_estimators=15, verbose=-1), "trees"),
        (xgb.XGBRegressor(n_estimators=15), "trees"),
    ],
)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_column_wise_steps_keep_the_fast_engine(data, model, engine, sparse_threshold):
    X, y = data
    X = X.assign(
        a_b=X.a.mask(X.index % 9 == 0),
        empty=np.nan,
        dropped=X.d,
        town=(X.b * 2).round().astype(str),
        shop=(X.c > 0).astype(str),
    )
    encoder = ColumnTransformer(
        [
            ("hot", pre.OneHotEncoder(drop="first", min_frequency=9), ["town", "shop"]),
            ("target", pre.TargetEncoder(), ["town"]),
            (
                "gaps",
                make_pipeline(SimpleImputer(add_indicator=True), pre.RobustScaler()),
                ["empty", "a_b", "d"],
            ),
            (
                "both",
                make_union(
                    pre.SplineTransformer(),
                    pre.KBinsDiscretizer(3),
                    pre.FunctionTransformer(np.tanh),
                ),
                ["b", "c"],
            ),
            ("flags", MissingIndicator(), ["d", "a_b"]),
            ("gone", "drop", ["dropped"]),
        ],
        remainder="passthrough",
        sparse_threshold=sparse_threshold,
    )
    pipeline = make_pipeline(encoder, "passthrough", SelectKBest(f_regression, k=25), model)
    result = assert_as_sklearn(pipeline, X, y, engine)
    assert result.to_frame().importance["dropped"] == 0


class Demean(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        return X - X.mean()


@pytest.mark.parametrize(
    "step",
    [
        pre.Normalizer(),
        PCA(),
        KNNImputer(),
        pre.PolynomialFeatures(),
        Demean(),
        pre.FunctionTransformer(rankdata, kw_args={"axis": 0}),
    ],
)
def test_other_steps_run_as_they_are(data, step):
    assert_as_sklearn(make_pipeline(step, Ridge()), *data, "linear")
    result = assert_as_sklearn(
        make_pipeline(step, RadiusNeighborsRegressor(1e9, weights="distance")), *data, "plain"
    )
    assert "its last step RadiusNeighborsRegressor" in result.engine_reason


def test_wrappers(data):
    search = GridSearchCV(make_pipeline(pre.StandardScaler(), Ridge()), {"ridge__alpha": [1, 99]})
    assert assert_as_sklearn(search, *data, "linear").scoring == "r2"
    search.set_params(scoring="neg_mean_absolute_error")
    assert assert_as_sklearn(search, *data, "linear").scoring == "neg_mean_absolute_error"
    assert_as_sklearn(FrozenEstimator(search), *data, "linear")


@pytest.mark.parametrize("batch_rows", [77, 10_000])
def test_batches_change_nothing_and_an_ignored_column_scores_zero(data, batch_rows, monkeypatch):
    monkeypatch.setattr("shufflewise._engines.plain.BATCH_ROWS", batch_rows)
    model = make_pipeline(
        ColumnTransformer([("some", "passthrough", list("abc"))]), KernelRidge(kernel="laplacian")
    )
    assert not assert_as_sklearn(model, *data, "plain").importances[3].any()
