"""The command's own models. Each copes with categories and gaps, and has a fast engine."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from shufflewise._utils.errors import BadInput

MOST_LEVELS = 250
"""Boosting takes at most 255 levels in a column. Rarer ones are lumped together."""
MOST_INDICATORS = 50
"""For one category in a linear model. Rarer levels share one, which keeps the table narrow."""
USUAL_LEAF = 20
"""Boosting's own default."""
SMALL_LEAF = 4
"""Leaves shrink no further for a rare value's sake, as they would then fit noise."""
SMALL_LEVEL = 25
"""Boosting's own splits on categories pass over levels with few rows, so this leaves a margin."""
FEWEST_TO_LEARN = 6
"""A value with fewer rows cannot be learnt with any size of leaf."""
GLANCE = 100
"""A value that fills nearly all the rows is also the commonest of so many first ones."""


class Recipe:
    """A model's settings. They are worked out once, and then serve any of the table's columns."""

    def __init__(self, name: str, X: pd.DataFrame, is_classifier: bool, seed: int) -> None:
        self.name = name
        self.is_classifier = is_classifier
        self.seed = seed
        categories = X.select_dtypes("category")
        self.levels = {column: _levels(values) for column, values in categories.items()}
        self.as_sets = {column for column, values in categories.items() if _suits_sets(values)}
        self.leaf_size = _leaf_size(X)

    def build(self, columns: Sequence[Hashable]) -> Pipeline:
        categories = [column for column in columns if column in self.levels]
        levels = [self.levels[column] for column in categories]
        numbers: Pipeline | str = "passthrough"
        if self.name == "linear":
            encode = OneHotEncoder(
                categories=levels,
                handle_unknown="infrequent_if_exist",
                max_categories=MOST_INDICATORS,
                sparse_output=False,
            )
            fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
            numbers = make_pipeline(fill, StandardScaler())
        else:
            encode = OrdinalEncoder(
                categories=levels,
                handle_unknown="use_encoded_value",
                unknown_value=np.nan,
                encoded_missing_value=-1,
                max_categories=MOST_LEVELS,
            )
        parts = [("categories", encode, categories), ("numbers", numbers, _filled_numbers)]
        return make_pipeline(ColumnTransformer(parts), self._model(categories))

    def _model(self, categories: Sequence[Hashable]) -> BaseEstimator:
        if self.name == "linear":
            return LogisticRegression(max_iter=1000) if self.is_classifier else Ridge()
        task = "Classifier" if self.is_classifier else "Regressor"
        if self.name == "forest":
            return getattr(ensemble, f"RandomForest{task}")(
                min_samples_leaf=3, n_jobs=-1, random_state=self.seed
            )
        as_sets = [j for j, column in enumerate(categories) if column in self.as_sets]
        return getattr(ensemble, f"HistGradientBoosting{task}")(
            categorical_features=as_sets or None,
            min_samples_leaf=self.leaf_size,
            random_state=self.seed,
        )


def _levels(values: pd.Series) -> list[object]:
    """Return a category's levels in the column's own order, which no spelling changes."""
    levels = list(values.cat.remove_unused_categories().cat.categories)
    return [*levels, np.nan] if values.hasnans else levels


def _suits_sets(values: pd.Series) -> bool:
    """Whether boosting should split a category into sets of levels, rather than by its codes."""
    return bool(values.nunique() > 2 and _level_size(values) >= SMALL_LEVEL)


def _level_size(values: pd.Series) -> float:
    """Return the size of the level that a typical row is in, leaving out the largest level."""
    sizes = values.value_counts(dropna=False).to_numpy()[1:]
    return float(np.median(sizes.repeat(sizes))) if sizes.any() else np.inf


def _leaf_size(X: pd.DataFrame) -> int:
    """Return a size at which a small file, a rare flag or a small level can still be split off.

    That is at most a twentieth of the rows, and half the rows of the rarest value worth learning.
    """
    sizes = [
        _level_size(values) if values.dtype == "category" else len(X) - _n_commonest(values)
        for _, values in X.items()
    ]
    rarest = min((size for size in sizes if size >= FEWEST_TO_LEARN), default=np.inf)
    return int(max(2, min(USUAL_LEAF, len(X) // 20, max(SMALL_LEAF, rarest / 2))))


def _n_commonest(values: pd.Series) -> int:
    """Count the rows with the commonest value, exactly where that fills nearly all of them."""
    commonest = values.iloc[:GLANCE].mode(dropna=False).iloc[:1]
    return int(values.isin(commonest).sum())


def _filled_numbers(X: pd.DataFrame) -> list[Hashable]:
    """Return the columns of numbers that still have values once validation rows are set aside."""
    counts = X.select_dtypes("number").count()
    filled = list(counts.index[counts > min(10, len(X) // 1000)])
    if not filled and len(counts) == X.shape[1]:
        raise BadInput("every feature is empty, or nearly so, in the rows to train on.")
    return filled
