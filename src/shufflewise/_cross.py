"""Permutation importance over folds, with a model fitted on each."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, Unpack, overload

from shufflewise._data.features import read_features
from shufflewise._data.reading import Labels, read_sample, require_aligned
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.plan import Plan
from shufflewise._measure.options import Options
from shufflewise._result.comparison import Comparison
from shufflewise._result.importance import Importance
from shufflewise._utils.keywords import CrossKeywords, OneScore, SeveralScores
from shufflewise._utils.wording import quoted


@overload
def cross_importance(
    estimator: Any, X: Any, y: Any, *, scoring: OneScore = None, **options: Unpack[CrossKeywords]
) -> Importance: ...
@overload
def cross_importance(
    estimator: Any, X: Any, y: Any, *, scoring: SeveralScores, **options: Unpack[CrossKeywords]
) -> Comparison: ...
def cross_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    params: Mapping[str, Any] | None = None,
    method: Literal["shuffle", "conditional", "refit"] = "shuffle",
    scoring: Any = None,
    n_repeats: int | Literal["exact"] = 10,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    features: Iterable[Hashable] | None = None,
    feature_groups: Mapping[Any, Iterable[Hashable]] | Literal["auto"] | None = None,
    within: Any = None,
    by: Any = None,
    groups: Any = None,
    period: Any = None,
    asset: Any = None,
    horizon: int | None = None,
    effects: bool = False,
    intervals: bool | Literal["auto"] = "auto",
    engine: Literal["auto", "trees", "linear", "sums", "plain"] = "auto",
    progress: bool | Literal["auto"] = "auto",
) -> Any:
    """Fit a clone on each fold, shuffle within its test rows, and average the drops.

    The options not listed here are those of `permutation_importance`.

    Args:
        estimator: A model or pipeline. It is cloned, and never fitted itself. A booster that
            stops early validates on a fifth of each fold's training rows. A ranker takes its
            queries from `period` or `groups`.
        X: All the rows.
        y: Their target, or the name of its column in X.
        cv: A number of folds, a splitter, or pairs of training and test rows. Default: five
            folds in row order, stratified for a classifier. With a `period` the default is
            `WalkForward()`, and a number means that many walk-forward folds.
        params: Further arguments for `fit`. Those with a value per row are split with the rows.
            An offset (`init_score`, `base_margin`, `baseline`) also counts in the predictions.
        method: `"shuffle"`, `"conditional"`, or `"refit"`: drop the feature and fit again.
        n_jobs: As in `permutation_importance`, and also how many folds run at once.
        sample_weight: A weight for each row, or their column, used both to fit and to score.
        groups: Rows that belong together. Folds and intervals keep them whole.
        horizon: Training rows fewer than this many periods from a test period are purged.

    Returns:
        An `Importance`, or a `Comparison` of them if `scoring` holds several scores.
    """
    scoring = "ic" if scoring is None and period is not None else scoring
    options = Options(
        scoring, n_repeats, n_jobs, max_samples, intervals, engine, progress, effects=effects
    )
    labels = Labels(within, groups, period, asset, horizon, by)
    plan = Plan(Fitter(estimator, params or {}), cv, method, options, random_state)
    sample = read_sample(X, y, sample_weight, labels)
    for name, value in plan.fitter.params.items():
        require_aligned(X, value, f"params[{quoted(name)}]")
    sample = plan.fitter.with_own_queries(sample)
    measured = read_features(sample, features, feature_groups)
    return plan.run(plan.fitter.without_unread_labels(sample), [measured])[0]
