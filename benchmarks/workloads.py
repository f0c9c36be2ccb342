"""The jobs that are timed, and how many times faster than scikit-learn each must be."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import polars as pl
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from made_up import make_rows
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

LEVEL = 0.95  # Level, within noise.


@dataclass(frozen=True)
class Workload:
    name: str
    target: float | None
    model: object
    shape: tuple[int, int]
    """Of the held-out rows."""
    n_train: int | None = None
    n_classes: int = 0
    container: Callable = np.asarray
    outcome: Callable = np.asarray
    options: dict = field(default_factory=dict)

    def rows(self):
        """Return X and y for training, and then the held-out ones."""
        n_rows, n_columns = self.shape
        X, y = make_rows(2 * n_rows, n_columns) if n_rows else load_diabetes(return_X_y=True)
        y = pd.qcut(y, self.n_classes, labels=False) if self.n_classes else self.outcome(y)
        train, test = (
            self.container(np.ascontiguousarray(rows)) for rows in (X[::2][: self.n_train], X[1::2])
        )
        return (train, y[::2][: self.n_train].copy()), (test, y[1::2].copy())

    def fitted(self):
        """Return the model, and the held-out X and y."""
        train, test = self.rows()
        return self.model.fit(*train), *test


def light(n_trees=300, kind=LGBMRegressor):
    return kind(n_estimators=n_trees, n_jobs=1, verbose=-1)


def in_pandas(X):
    return pd.DataFrame(X).add_prefix("x")


def with_text(X):
    """Eight columns become text, of 3 to 24 levels."""
    X = in_pandas(X)
    return X.assign(
        **{
            f"x{j}": "level " + (X[f"x{j}"].rank(pct=True) * (j + 2.99)).astype(int).astype(str)
            for j in range(0, 24, 3)
        }
    )


def skewed(X):
    return np.where(np.arange(X.shape[1]) % 2, np.exp(2 * X), X.round().clip(-1, 2))


def encoding(model):
    text = [f"x{j}" for j in range(0, 24, 3)]
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), text), remainder=StandardScaler()), model
    )


SIZE, AUC = (10_240, 100), {"scoring": "roc_auc"}
HEADLINE = Workload("LightGBM, 300 trees of 31 leaves", 400, light(), SIZE)
TARGETS = [
    HEADLINE,
    Workload("The same at 30 repeats", 450, light(), SIZE, options={"n_repeats": 30}),
    Workload(
        "The same in exact mode, against 5 repeats",
        30,
        light(),
        SIZE,
        options={"n_repeats": "exact"},
    ),
    Workload(
        "HistGradientBoosting classifier, 300 trees, ROC AUC, pandas",
        200,
        ensemble.HistGradientBoostingClassifier(max_iter=300, early_stopping=False),
        SIZE,
        n_classes=2,
        container=in_pandas,
        options=AUC,
    ),
    Workload("XGBoost, 300 trees of depth 6", 40, XGBRegressor(n_estimators=300, n_jobs=1), SIZE),
    Workload(
        "CatBoost, 300 trees",
        25,
        CatBoostRegressor(300, verbose=0, allow_writing_files=False, thread_count=1),
        SIZE,
    ),
    Workload("Ridge", 60, Ridge(), (100_000, 100)),
    Workload(
        "Logistic regression, ROC AUC",
        10,
        LogisticRegression(),
        (100_000, 100),
        n_classes=2,
        options=AUC,
    ),
    Workload(
        "One-hot, scaler and ridge, pandas with text",
        30,
        encoding(Ridge()),
        (40_000, 24),
        container=with_text,
    ),
    Workload(
        "Diabetes, ridge, 30 repeats, pandas",
        10,
        Ridge(),
        (0, 10),
        container=in_pandas,
        options={"n_repeats": 30},
    ),
]
OTHER_SHAPES = [
    Workload("LightGBM, 5 features", None, light(100), (10_000, 5)),
    Workload("LightGBM, 2,000 features", None, light(100), (1000, 2000)),
    Workload("LightGBM, 200 rows", None, light(100), (200, 20)),
    Workload("LightGBM, 2 million rows", None, light(30), (2_000_000, 10), n_train=20_000),
    Workload("LightGBM, 5,000 trees", None, light(5000), (1000, 20)),
    Workload("LightGBM, 10 classes", None, light(50, LGBMClassifier), (5000, 20), n_classes=10),
    Workload("LightGBM, float32", None, light(100), (10_000, 30), container=np.float32),
    Workload(
        "LightGBM, skewed and discrete columns", None, light(100), (10_000, 30), container=skewed
    ),
    Workload(
        "LightGBM, polars",
        None,
        light(100),
        (10_000, 30),
        container=lambda X: pl.from_pandas(in_pandas(X)),
    ),
    Workload(
        "One-hot and LightGBM, pandas with text",
        None,
        encoding(light(100)),
        (10_000, 24),
        container=with_text,
    ),
    Workload(
        "CatBoost, 5 classes",
        None,
        CatBoostClassifier(100, verbose=0, allow_writing_files=False, thread_count=1),
        (5000, 30),
        n_classes=5,
    ),
    Workload(
        "Random forest classifier, depth 6",
        None,
        ensemble.RandomForestClassifier(max_depth=6, random_state=0),
        (10_000, 30),
        n_classes=2,
    ),
    Workload("Ridge, pandas", None, Ridge(), (100_000, 100), container=in_pandas),
    Workload("Ridge, 2,000 features", None, Ridge(), (2000, 2000)),
]
