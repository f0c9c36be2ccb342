"""The command's own models. Each copes with categories and gaps, and has a fast engine."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from shufflewise._utils.errors import BadInput

MOST_LEVELS = 250  # Rarer categories are lumped together.
MOST_INDICATORS = 50
USUAL_LEAF, SMALL_LEAF, SMALL_LEVEL, FEWEST_TO_LEARN = 20, 4, 25, 6


def build_model(name: str, X: pd.DataFrame, is_classifier: bool, seed: int) -> Pipeline:
    return Recipe.for_table(name, X, is_classifier, seed).build(list(X))


@dataclass(frozen=True)
class Recipe:
    """A model's settings. They are worked out once, and then serve any of the table's columns."""

    name: str
    is_classifier: bool
    seed: int
    levels: dict[Hashable, list[Any]]
    """By category column, in the column's own order, which no spelling changes."""
    as_sets: set[Hashable]
    leaf_size: int

    @classmethod
    def for_table(cls, name: str, X: pd.DataFrame, is_classifier: bool, seed: int) -> Self:
        categories = dict(X.select_dtypes("category").items())
        levels = {
            column: [*values.cat.remove_unused_categories().cat.categories]
            + [np.nan] * values.hasnans
            for column, values in categories.items()
        }
        as_sets = {column for column, values in categories.items() if _suits_sets(values)}
        return cls(name, is_classifier, seed, levels, as_sets, _leaf_size(X))

    def build(self, columns: Sequence[Hashable]) -> Pipeline:
        categories = [column for column in columns if column in self.levels]
        levels = [self.levels[column] for column in categories]
        numbers: Any = "passthrough"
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

    def _model(self, categories: Sequence[Hashable]) -> Any:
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


def _suits_sets(values: pd.Series) -> bool:
    """Boosting's own splits on categories pass over small levels. Others go by their codes."""
    return bool(values.nunique() > 2 and _level_size(values) >= SMALL_LEVEL)


def _level_size(values: pd.Series) -> float:
    """Return the size of the level that a typical row is in, leaving out the largest level."""
    sizes = values.value_counts(dropna=False).to_numpy()[1:]
    return float(np.median(sizes.repeat(sizes))) if sizes.any() else np.inf


def _leaf_size(X: pd.DataFrame) -> int:
    """Return a size at which a small file, a rare flag or a small level can still be split off."""
    sizes = [
        _level_size(values) if values.dtype == "category" else len(X) - _n_commonest(values)
        for _, values in X.items()
    ]
    rarest = min((size for size in sizes if size >= FEWEST_TO_LEARN), default=np.inf)
    return int(max(2, min(USUAL_LEAF, len(X) // 20, max(SMALL_LEAF, rarest / 2))))


def _n_commonest(values: pd.Series) -> int:
    """It matters only where one value fills nearly all the rows, so the first rows show which."""
    commonest = values.iloc[:100].mode(dropna=False).iloc[:1]
    return int(values.isin(commonest).sum())


def _filled_numbers(X: pd.DataFrame) -> list[Any]:
    """Boosting fails on a column that is empty once it has set its validation rows aside."""
    counts = X.select_dtypes("number").count()
    filled = list(counts.index[counts > min(10, len(X) // 1000)])
    if not filled and len(counts) == X.shape[1]:
        raise BadInput("every feature is empty, or nearly so, in the rows to train on.")
    return filled
