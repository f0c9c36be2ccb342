"""A scikit-learn transformer that keeps the features whose shuffling hurts the score."""

import warnings
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from shufflewise._data.features import Features, as_names, read_features
from shufflewise._data.reading import Labels, read_sample
from shufflewise._data.sample import Sample
from shufflewise._data.table import as_table
from shufflewise._data.table.containers import SequenceTable
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.plan import Plan
from shufflewise._folds.splits import classifies
from shufflewise._measure.options import Options
from shufflewise._measure.scorers import ranks, usual_score
from shufflewise._models.columns import query_columns
from shufflewise._selection.choosing import select
from shufflewise._selection.kin import features_by_column
from shufflewise._selection.narrowing import Task
from shufflewise._selection.thresholds import Choice, check_rule
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import listed, suggestion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

USE_ALL = 'Pass variables="all" to train on every column, or list the ones to use.'


class Names(list[Hashable]):
    """A list, as in feature-engine, that scikit-learn's wrappers can also index like an array."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, np.ndarray):
            return np.fromiter(self, object)[key]
        return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain list, also inside a search that has taken over the names."""
        return list, (list(self),)


@dataclass(eq=False, repr=False)
class SelectByShuffling(MetaEstimatorMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features whose cross-validated drop is bigger than a threshold.

    It takes the place of feature-engine's selector of the same name. The options not listed here
    are those of `cross_importance`. A feature that the shuffle cannot move is never dropped, nor
    is the whole of a cluster of twins that passes the threshold together.

    Args:
        estimator: Any model or pipeline.
        scoring: One score. Default: R², ROC AUC or one-vs-rest ROC AUC, `"ndcg"` for a ranker, or
            `"ic"` with a `period`. A survival model has its own `score`.
        cv: A number of folds, a splitter, or pairs of training and test rows.
        threshold: A number; None for the mean drop, but never below zero; `"significant"` for
            the features whose verdict is `"signal"`; or `"smallest"` for the smallest set that
            keeps the score.
        variables: The columns to train on and select among, or `"all"`. Default: the numeric ones.
            The other columns pass through.
        random_state: A seed for the shuffles.
        confirm_variables: Whether to ignore names in `variables` that X lacks.
        max_features: Keep at most so many of the features that pass. A group counts as one.
        feature_groups: Groups of columns, each kept or dropped whole.

    Attributes:
        importance_ (Importance): The full result.
        features_to_drop_ (list): The columns that `transform` removes.
        threshold_ (float): The drop that a feature had to exceed. NaN if the rule has none.
        path_ (DataFrame): For `"smallest"`, the `score` and its `std_error` by `n_features`.
        score_ (float): For `"smallest"`, the score of the chosen size, on rows that took no part
            in the ranking.
        initial_model_performance_ (float): The mean score over folds, before shuffling.
        performance_drifts_ (dict): Each variable's mean drop.
        performance_drifts_std_ (dict): Its spread over repeats.
        feature_importances_ (ndarray): Each input column's drop, clipped at zero.
        variables_ (list): The columns that were measured.
        feature_names_in_ (list): The columns of X.
        n_features_in_ (int): Their number.
    """

    __module__ = "shufflewise"  # Pickles name this path, which will not move.

    estimator: Any
    scoring: Any = None
    cv: Any = 3
    threshold: float | str | None = None
    variables: Any = None
    random_state: Any = None
    confirm_variables: bool = False
    _: KW_ONLY
    max_features: int | None = None
    n_repeats: int | str = 10
    feature_groups: Any = None
    method: str = "shuffle"
    within: Any = None
    period: Any = None
    asset: Any = None
    horizon: int | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Measure each variable and decide which to drop. The last two may name columns of X."""
        check_rule(self.threshold, self.max_features)
        if y is None:
            raise BadInput("SelectByShuffling requires y to be passed, but the target y is None.")
        labels = Labels(self.within, groups, self.period, self.asset, self.horizon)
        given = read_sample(X, y, sample_weight, labels)
        if isinstance(given.table, SequenceTable):
            raise BadInput(
                "X has three dimensions, which a selector does not take. Use cross_importance."
            )
        sample = self._for_model(given)
        self._require_groups_among_variables(given, sample)
        features = read_features(sample, None, self.feature_groups)
        choice = self._choose(given, sample, features)
        self.variables_ = sample.without_labels().table.names
        self._record(choice, features, given)
        if not choice.kept:
            warnings.warn(
                "No features were selected: none has a drop above the threshold.", stacklevel=2
            )
        return self

    def _for_model(self, given: Sample) -> Sample:
        """Keep the variables, and any column in which a ranker finds its queries."""
        sample = Fitter(self.estimator, {}).with_own_queries(given)
        queries = query_columns(self.estimator, sample.table)
        return sample.with_columns(sorted([*self._variables(sample), *queries]))

    def _choose(self, given: Sample, sample: Sample, features: Features) -> Choice:
        """Select, and tell of any columns that the default kept from the model."""
        plan, whole = self._plan(sample), given.without_labels()
        left_out = listed(name for name in whole.table.names if name not in sample.table)
        if self.variables is not None or all(name in sample.table for name in whole.table.names):
            return select(Task(plan, sample, features), self.threshold, self.max_features)
        note = Note(f"Not numeric, so kept from the model and passed through: {left_out}.", USE_ALL)
        sample = replace(sample, notes=(*sample.notes, note))
        try:
            return select(Task(plan, sample, features), self.threshold, self.max_features)
        except Exception as error:  # Each library has its own for a column that it misses.
            if _can_fit(plan.fitter, sample) or not _can_fit(plan.fitter, whole):
                raise
            raise BadInput(
                "The model cannot be fitted without the columns that are not numeric, which are "
                f"left out by default: {left_out}. {USE_ALL}"
            ) from error

    def _require_groups_among_variables(self, given: Sample, sample: Sample) -> None:
        if isinstance(self.feature_groups, Mapping) and self.feature_groups:
            named = features_by_column(read_features(given, [], self.feature_groups))
            if outside := listed(name for name in named if name not in sample.table):
                raise BadInput(f"feature_groups names {outside}, which is not among the variables.")

    def _plan(self, sample: Sample) -> Plan:
        scoring = self.scoring
        if scoring is None and not sample.is_survival:
            n_classes = len(pd.unique(sample.target.ravel())) if classifies(self.estimator) else 0
            scoring = usual_score(n_classes, bool(sample.panel), ranks(self.estimator))
        intervals = True if self.threshold == "significant" else "auto"
        options = Options(scoring, self.n_repeats, self.n_jobs, intervals=intervals)
        fitter = Fitter(self.estimator, {})
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv  # It may be read twice.
        return Plan(fitter, cv, self.method, options, self.random_state)

    def _record(self, choice: Choice, features: Features, given: Sample) -> None:
        """Set the fitted attributes. Each column of a feature gets that feature's figures."""
        self.importance_ = choice.result
        self.threshold_ = choice.level
        for name in ("path_", "score_", "_n_kept"):  # An earlier fit may have left them.
            self.__dict__.pop(name, None)
        if choice.path is not None:
            self.path_, self._n_kept = choice.path, len(choice.kept)
            self.score_ = choice.score_at(self._n_kept)
        self.initial_model_performance_ = choice.result.baseline_score
        owner = features_by_column(features)
        frame = choice.result.to_frame()
        # A redundant feature was removed before measuring, so the models made no use of it.
        drops, spreads = frame["importance"].to_dict(), frame["spread"].to_dict()
        self.performance_drifts_ = {name: drops.get(owner[name], 0.0) for name in self.variables_}
        self.performance_drifts_std_ = {
            name: spreads.get(owner[name], 0.0) for name in self.variables_
        }
        self.features_to_drop_ = [
            name for name in self.variables_ if owner[name] not in choice.kept
        ]
        names = given.table.names
        self.feature_names_in_ = Names(names)
        self.n_features_in_ = len(names)
        self.feature_importances_ = np.array(
            [max(0.0, self.performance_drifts_.get(name, 0)) for name in names]
        )
        self._labels = [names[j] for j in given.label_columns]
        self._has_names = given.table.has_names

    def _variables(self, sample: Sample) -> list[int]:
        """Return the positions of the columns to select among."""
        table = sample.table
        if self.variables is None:
            columns = [j for j, is_numeric in enumerate(table.numeric()) if is_numeric]
            columns = [j for j in columns if j not in sample.label_columns]
        elif isinstance(self.variables, str) and self.variables == "all" and "all" not in table:
            columns = [j for j in range(len(table.names)) if j not in sample.label_columns]
        else:
            names = as_names(self.variables)
            if self.confirm_variables:
                names = [name for name in names if name in table]
            columns = sorted({table.position(name, "variables") for name in names})
            if labels := [table.names[j] for j in columns if j in sample.label_columns]:
                raise BadInput(f"variables names {listed(labels)}, which labels the rows.")
        if not columns:
            raise BadInput(
                "There are no variables to select among: X has no numeric column, or none of "
                f"those that variables names. {USE_ALL}"
            )
        return columns

    def transform(self, X: Any) -> Any:
        """Return X without the dropped columns and the labels, in the fitted column order."""
        check_is_fitted(self)
        table = as_table(X, fewest_rows=0)
        names = self.get_feature_names_out()
        if self._has_names and table.has_names:
            needed = [name for name in self.feature_names_in_ if name not in self._labels]
            if lacking := [name for name in needed if name not in table]:
                hint = suggestion(lacking[0], table.names)
                raise BadInput(f"X lacks {listed(lacking)}, which it had in fit. {hint}")
            return table.select([table.position(name, "X") for name in names]).copy()
        if len(table.names) != self.n_features_in_:
            raise BadInput(
                f"X has {len(table.names)} features, but SelectByShuffling is expecting "
                f"{self.n_features_in_} features as input."
            )
        kept = table.select(self.get_support(indices=True)).copy()
        return pd.DataFrame(kept, columns=names) if isinstance(kept, np.ndarray) else kept

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `path_`, the score against the number of features, and return the axes."""
        from shufflewise._result.report.path_plot import plot_path

        check_is_fitted(self)
        if not hasattr(self, "path_"):
            raise BadInput(
                'Only a fit with threshold="smallest" has a path to plot. For the drops, use '
                "importance_.plot()."
            )
        return plot_path(self.path_, self._n_kept, self.importance_.scoring, ax)

    def get_support(self, indices: bool = False) -> list[Any]:
        """Return whether each input column is kept, or else the positions of those that are."""
        check_is_fitted(self)
        gone = {*self.features_to_drop_, *self._labels}
        mask = [name not in gone for name in self.feature_names_in_]
        return np.flatnonzero(mask).tolist() if indices else mask

    def get_feature_names_out(self, input_features: Any = None) -> list[Hashable]:
        """Return the names of the columns that `transform` keeps."""
        kept = self.get_support(indices=True)
        fitted = list(self.feature_names_in_)
        names = fitted if input_features is None else list(input_features)
        if len(names) != len(fitted) or (self._has_names and names != fitted):
            raise BadInput("input_features is not equal to feature_names_in_.")
        return [names[j] for j in kept]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore `Names`, which a pickle holds as a plain list."""
        super().__setstate__(state)
        if "feature_names_in_" in state:
            self.feature_names_in_ = Names(self.feature_names_in_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = []  # An array comes back as a DataFrame.
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse = inner.sparse
            tags.input_tags.allow_nan = inner.allow_nan
        return tags


def _can_fit(fitter: Fitter, sample: Sample) -> bool:
    try:
        [cut], _ = fitter.cut(sample, None, [(sample.rows, sample.rows)], [0])
        fitter.fit(sample, cut)
    except Exception:
        return False
    return True
