"""The command's own models. Each copes with categories and gaps, and has a fast engine."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

MOST_LEVELS = 250  # Rarer categories are lumped together.
MOST_INDICATORS = 50


def build_model(name: str, X: pd.DataFrame, is_classifier: bool, seed: int) -> Pipeline:
    categories = list(X.select_dtypes("category"))
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    model: Any
    if name == "linear":
        encode = OneHotEncoder(
            handle_unknown="infrequent_if_exist",
            max_categories=MOST_INDICATORS,
            sparse_output=False,
        )
        numbers: Any = make_pipeline(fill, StandardScaler())
        model = LogisticRegression(max_iter=1000) if is_classifier else Ridge()
    else:
        encode = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MOST_LEVELS
        )
        numbers, task = "passthrough", "Classifier" if is_classifier else "Regressor"
        if name == "forest":
            model = getattr(ensemble, f"RandomForest{task}")(
                min_samples_leaf=3, n_jobs=-1, random_state=seed
            )
        else:
            leaf = int(np.clip(len(X) // 20, 2, 20))  # Or a small file gets no split.
            model = getattr(ensemble, f"HistGradientBoosting{task}")(
                categorical_features=list(range(len(categories))) or None,
                min_samples_leaf=leaf,
                random_state=seed,
            )
    parts = [("categories", encode, categories), ("numbers", numbers, _filled_numbers)]
    return make_pipeline(ColumnTransformer(parts), model)


def _filled_numbers(X: pd.DataFrame) -> list[Any]:
    """Boosting fails on a column that is empty once it has set its validation rows aside."""
    counts = X.select_dtypes("number").count()
    return list(counts.index[counts > min(10, len(X) // 1000)])
