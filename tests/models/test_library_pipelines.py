"""Pipelines with the steps of other libraries, in each entry point."""

import pickle

import category_encoders as ce
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skrub
from feature_engine import encoding, imputation, outliers
from feature_engine import pipeline as feature_engine
from imblearn import pipeline as imblearn
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn import inspection
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from support import run_json

import shufflewise as sw

pytestmark = pytest.mark.filterwarnings(
    "ignore:::(feature_engine|category_encoders|skrub)", "ignore:Found unknown categories"
)

N_TRAINED = 300
OPTIONS = {"scoring": "neg_log_loss", "n_repeats": 2, "random_state": 0}


def light():
    return LGBMClassifier(n_estimators=10, n_jobs=1, verbose=-1)


PIPELINES = {
    "category_encoders": make_pipeline(ce.BinaryEncoder(cols="shop"), ce.TargetEncoder(), light()),
    "feature-engine": feature_engine.make_pipeline(
        imputation.MeanMedianImputer(),
        imputation.CategoricalImputer(),
        outliers.Winsorizer(add_indicators=True),
        encoding.RareLabelEncoder(n_categories=2),
        encoding.MeanEncoder(variables="code", unseen="encode"),
        encoding.OneHotEncoder(),
        light(),
    ),
    "skrub": make_pipeline(skrub.DropCols("noise"), skrub.TableVectorizer(), light()),
    "imbalanced-learn": imblearn.make_pipeline(
        ce.OneHotEncoder(), RandomUnderSampler(random_state=0), light()
    ),
}


@pytest.fixture(scope="module")
def rows():
    """The held-out rows have gaps and new levels, and there `code` looks like numbers."""
    rng = np.random.default_rng(0)
    n = N_TRAINED + 200
    is_held_out = np.arange(n) >= N_TRAINED
    shop, code = rng.integers(4, size=n), rng.integers(4 - is_held_out)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n).round(3),
            "shop": np.array(["north", "south", "east", "west"])[shop],
            "noise": rng.normal(size=n).round(3),
            "code": np.array(["1", "2", "3", "other"])[code],
        }
    )
    y = pd.Series(1 * (X.a + shop % 2 + 2 * (code == 1) + rng.normal(size=n) > 1.5), name="y")
    X["shop"] = X.shop.mask(is_held_out & (rng.random(n) < 0.1), "new")
    X[["a", "shop"]] = X[["a", "shop"]].mask(rng.random((n, 2)) < 0.1)
    return X, y


@pytest.fixture(scope="module", params=PIPELINES)
def fitted(request, rows):
    X, y = rows
    model = clone(PIPELINES[request.param]).fit(X[:N_TRAINED], y[:N_TRAINED])
    return model, X[N_TRAINED:], y[N_TRAINED:]


def test_the_importances_are_scikit_learns_in_any_order_of_columns(fitted):
    model, X, y = fitted
    expected = inspection.permutation_importance(model, X, y, **OPTIONS).importances
    for step in (1, -1):
        found = sw.permutation_importance(model, X.iloc[:, ::step], y, engine="trees", **OPTIONS)
        assert_allclose(found.importances[::step], expected, atol=1e-9)


def test_skrub_on_polars(rows):
    X, y = pl.from_pandas(rows[0]), rows[1].to_numpy()
    model = clone(PIPELINES["skrub"]).fit(X[:N_TRAINED], y[:N_TRAINED])
    fast, plain = (
        sw.permutation_importance(model, X[N_TRAINED:], y[N_TRAINED:], engine=engine, **OPTIONS)
        for engine in ("trees", "plain")
    )
    assert_allclose(fast.importances, plain.importances, atol=1e-9)


def test_gains_go_back_to_the_inputs(fitted):
    shares = sw.impurity_importance(fitted[0])
    assert shares.sum() == pytest.approx(1)
    assert set(shares.nlargest(2).index) == {"a", "code"}


@pytest.mark.parametrize("library", ["category_encoders", "imbalanced-learn"])
def test_the_selector_refits_the_steps_in_each_fold(rows, library):
    X, y = rows
    selector = sw.SelectByShuffling(PIPELINES[library], cv=2, variables=list(X), **OPTIONS)
    assert list(selector.fit_transform(X, y)) == ["a", "code"]


def test_a_dask_frame(fitted):
    model, X, y = fitted
    frame = dd.from_pandas(X.join(y), 2)
    with dask.config.set({"scheduler": "sync"}):
        fast, plain = (
            sw.permutation_importance(model, frame, "y", engine=engine, **OPTIONS)
            for engine in ("trees", "plain")
        )
    assert fast.baseline_score == pytest.approx(get_scorer("neg_log_loss")(model, X, y))
    assert_allclose(fast.importances, plain.importances, atol=1e-9)


def test_the_command_gives_a_saved_pipeline_its_own_levels(fitted, tmp_path):
    model, X, y = fitted
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    X.join(y).iloc[:, ::-1].to_csv(file := tmp_path / "rows.csv", index=False)
    options = ["--model", path, "--allow-pickle", "--scoring", "neg_log_loss"]
    found = run_json(file, "--target", "y", *options)["baseline_score"]
    assert found == pytest.approx(get_scorer("neg_log_loss")(model, X, y))


def test_weights_are_not_sent_past_a_sampler(rows):
    X, y = rows[0][["noise"]], rows[1]
    model = imblearn.make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression())
    weights, folds = 1.0 + np.arange(len(y)) % 3, KFold(2)
    found = sw.cross_importance(model, X, y, cv=folds, sample_weight=weights, **OPTIONS)
    scores = [
        get_scorer("neg_log_loss")(
            model.fit(X.iloc[train], y[train]), X.iloc[test], y[test], sample_weight=weights[test]
        )
        for train, test in folds.split(X)
    ]
    assert found.baseline_score == pytest.approx(np.mean(scores), rel=1e-3)
