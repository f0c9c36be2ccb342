"""A scikit-learn transformer that keeps the features whose shuffling hurts the score."""

import warnings
from collections.abc import Hashable, Mapping
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from shufflewise._data.features import as_names, read_features
from shufflewise._data.sample import Labels, Sample, read_sample
from shufflewise._data.table import as_table
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.plan import Plan
from shufflewise._folds.splits import classifies
from shufflewise._measure.options import Options
from shufflewise._measure.scorers import usual_score
from shufflewise._selection.thresholds import check_threshold, select
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, suggestion


class Names(list[Hashable]):
    """A list, as in feature-engine, that scikit-learn's wrappers can also index like an array."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, np.ndarray):
            return np.fromiter(self, object)[key]
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain list, also inside a search that has taken over the names."""
        return list, (list(self),)


class SelectByShuffling(MetaEstimatorMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features whose cross-validated drop is bigger than a threshold.

    It takes the place of feature-engine's selector of the same name. The options not listed here
    are those of `cross_importance`. A feature that the shuffle cannot move is never dropped, nor
    is the whole of a cluster of twins that passes the threshold together.

    Args:
        estimator: Any model or pipeline.
        scoring: One score. Default: R², ROC AUC or one-vs-rest ROC AUC, or `"ic"` with a `period`.
        cv: A number of folds, a splitter, or pairs of training and test rows.
        threshold: A number; None for the mean drop, but never below zero; or `"significant"` for
            the features whose verdict is `"signal"`.
        variables: The columns to train on and select among. Default: the numeric ones. The other
            columns pass through.
        random_state: A seed for the shuffles.
        confirm_variables: Whether to ignore names in `variables` that X lacks.
        feature_groups: Groups of columns, each kept or dropped whole.

    Attributes:
        importance_ (Importance): The full result.
        features_to_drop_ (list): The columns that `transform` removes.
        threshold_ (float): The drop that a feature had to exceed. NaN for `"significant"`.
        initial_model_performance_ (float): The mean score over folds, before shuffling.
        performance_drifts_ (dict): Each variable's mean drop.
        performance_drifts_std_ (dict): Its spread over repeats.
        feature_importances_ (ndarray): Each input column's drop, clipped at zero.
        variables_ (list): The columns that were measured.
        feature_names_in_ (list): The columns of X.
        n_features_in_ (int): Their number.
    """

    __module__ = "shufflewise"  # Pickles name this path, which will not move.

    def __init__(
        self,
        estimator: Any,
        scoring: Any = None,
        cv: Any = 3,
        threshold: float | str | None = None,
        variables: Any = None,
        random_state: Any = None,
        confirm_variables: bool = False,
        *,
        n_repeats: int | str = 10,
        feature_groups: Any = None,
        method: str = "shuffle",
        within: Any = None,
        period: Any = None,
        asset: Any = None,
        horizon: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.threshold = threshold
        self.variables = variables
        self.random_state = random_state
        self.confirm_variables = confirm_variables
        self.n_repeats = n_repeats
        self.feature_groups = feature_groups
        self.method = method
        self.within = within
        self.period = period
        self.asset = asset
        self.horizon = horizon
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Measure each variable and decide which to drop."""
        check_threshold(self.threshold)
        if y is None:
            raise BadInput("SelectByShuffling requires y to be passed, but the target y is None.")
        labels = Labels(self.within, groups, self.period, self.asset, self.horizon)
        given = read_sample(X, y, sample_weight, labels)
        sample = given.with_columns(self._variables(given))
        if isinstance(self.feature_groups, Mapping) and self.feature_groups:
            named = chain(*read_features(given, [], self.feature_groups).values())
            if outside := [name for name in named if name not in sample.table]:
                raise BadInput(
                    f"feature_groups names {listed(outside)}, which is not among the variables."
                )
        features = read_features(sample, None, self.feature_groups)
        n_classes = len(pd.unique(sample.target.ravel())) if classifies(self.estimator) else 0
        scoring = (
            usual_score(n_classes, bool(sample.panel)) if self.scoring is None else self.scoring
        )
        intervals = self.threshold == "significant" or "auto"
        options = Options(scoring, self.n_repeats, self.n_jobs, intervals=intervals)
        plan = Plan(
            Fitter(self.estimator, {}), self.cv, self.method, options, labels, self.random_state
        )
        result, kept, threshold = select(plan, sample, features, self.threshold)

        frame, names = result.to_frame(), given.table.names
        owner = {column: name for name, columns in features.items() for column in columns}
        self.importance_, self.threshold_ = result, threshold
        self.initial_model_performance_ = result.baseline_score
        self.variables_ = sample.table.names
        drifts, spreads = frame["importance"].to_dict(), frame["spread"].to_dict()
        self.performance_drifts_ = {name: drifts[owner[name]] for name in self.variables_}
        self.performance_drifts_std_ = {name: spreads[owner[name]] for name in self.variables_}
        self.features_to_drop_ = [name for name in self.variables_ if owner[name] not in kept]
        self.feature_names_in_, self.n_features_in_ = Names(names), len(names)
        self.feature_importances_ = np.array(
            [max(0.0, self.performance_drifts_.get(name, 0)) for name in names]
        )
        self._labels = [names[j] for j in given.label_columns]
        self._has_names = given.table.has_names
        if not kept:
            warnings.warn(
                "No features were selected: none has a drop above the threshold.", stacklevel=2
            )
        return self

    def _variables(self, sample: Sample) -> list[int]:
        table = sample.table
        if self.variables is None:
            columns = [j for j, is_numeric in enumerate(table.numeric()) if is_numeric]
            columns = [j for j in columns if j not in sample.label_columns]
        else:
            names = [
                name
                for name in as_names(self.variables)
                if name in table or not self.confirm_variables
            ]
            columns = sorted({table.position(name, "variables") for name in names})
            if labels := [table.names[j] for j in columns if j in sample.label_columns]:
                raise BadInput(f"variables names {listed(labels)}, which labels the rows.")
        if not columns:
            raise BadInput(
                "There are no variables to select among: X has no numeric column, or none of "
                "those that variables names."
            )
        return columns

    def transform(self, X: Any) -> Any:
        """Return X without the dropped columns and the labels, in the fitted column order."""
        check_is_fitted(self)
        table, names = as_table(X, fewest_rows=0), self.get_feature_names_out()
        if self._has_names and table.has_names:
            needed = [name for name in self.feature_names_in_ if name not in self._labels]
            if lacking := [name for name in needed if name not in table]:
                raise BadInput(
                    f"X lacks {listed(lacking)}, which it had in fit. "
                    f"{suggestion(lacking[0], table.names)}"
                )
            return table.select([table.position(name, "X") for name in names]).copy()
        if len(table.names) != self.n_features_in_:
            raise BadInput(
                f"X has {len(table.names)} features, but SelectByShuffling is expecting "
                f"{self.n_features_in_} features as input."
            )
        kept = table.select(self.get_support(indices=True)).copy()
        return pd.DataFrame(kept, columns=names) if isinstance(kept, np.ndarray) else kept

    def get_support(self, indices: bool = False) -> list[Any]:
        """Return whether each input column is kept, or else the positions of those that are."""
        check_is_fitted(self)
        gone = {*self.features_to_drop_, *self._labels}
        mask = [name not in gone for name in self.feature_names_in_]
        return np.flatnonzero(mask).tolist() if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> list[Hashable]:
        """Return the names of the columns that `transform` keeps."""
        kept, names = self.get_support(indices=True), list(self.feature_names_in_)
        if input_features is not None:
            if len(input_features) != len(names) or (
                self._has_names and list(input_features) != names
            ):
                raise BadInput("input_features is not equal to feature_names_in_.")
            names = list(input_features)
        return [names[j] for j in kept]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "feature_names_in_" in state:
            self.feature_names_in_ = Names(self.feature_names_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []  # An array comes back as a DataFrame.
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags
