"""Permutation importance of one fitted model."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, Literal, Unpack, overload

from shufflewise._data.donors import draw_seeds
from shufflewise._data.features import Features, read_features
from shufflewise._data.reading import Labels, read_sample
from shufflewise._data.sample import Sample
from shufflewise._measure.distributed import is_dask, measure_frame
from shufflewise._measure.distributed.effects import with_curves
from shufflewise._measure.distributed.roles import FrameRoles, read_roles
from shufflewise._measure.effects import Tracer
from shufflewise._measure.functions import as_model
from shufflewise._measure.held_out import HeldOut, measure_held_out
from shufflewise._measure.options import Options
from shufflewise._models.columns import query_columns, was_trained_without
from shufflewise._models.predictor import Predictor, require_fitted
from shufflewise._result.comparison import Comparison
from shufflewise._result.importance import Importance
from shufflewise._result.notes import twins_among
from shufflewise._result.summary import Measured, summarise
from shufflewise._utils.keywords import Keywords, OneScore, SeveralScores
from shufflewise._utils.threads import threads


@overload
def permutation_importance(
    estimator: Any, X: Any, y: Any, *, scoring: OneScore = None, **options: Unpack[Keywords]
) -> Importance: ...
@overload
def permutation_importance(
    estimator: Any, X: Any, y: Any, *, scoring: SeveralScores, **options: Unpack[Keywords]
) -> Comparison: ...
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    method: Literal["shuffle", "conditional"] = "shuffle",
    scoring: Any = None,
    n_repeats: int | Literal["exact"] = 5,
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
    """Measure how far a fitted model's score falls when each feature is shuffled.

    At the same seed the numbers are those of `sklearn.inspection.permutation_importance`.
    `within`, `by`, `groups`, `period` and `asset` each take a column name, an index level name or
    an array. A column named as one of the last three is not a feature.

    Args:
        estimator: A fitted model: any object with `predict`, a LightGBM or XGBoost booster, or
            a function of X.
        X: Held-out rows, as NumPy, pandas, polars, pyarrow, SciPy sparse or Dask. An array may have
            three dimensions: rows, features and steps.
        y: Their target, matched by position, or the name of its column in X. None if the score
            needs none.
        method: `"shuffle"` asks what the model uses. `"conditional"` swaps a feature only among
            rows that the other columns make alike, and so asks what it adds.
        scoring: Whatever scikit-learn accepts, or `"ic"` (Spearman), `"pearson_ic"`,
            `"quantile_spread"`, `"ndcg"` or `"ndcg@K"`. None means `"ic"` with a `period`, `"ndcg"`
            for a ranker, and otherwise the estimator's own `score`. A function gets R² or accuracy,
            by what it returns.
        n_repeats: How many times each feature is shuffled, or `"exact"` for the mean over all
            possible shuffles.
        n_jobs: A cap on the fast engines' threads, which otherwise use every core. For the plain
            engine, the number of joblib workers.
        random_state: A seed, or a NumPy `Generator` or `RandomState`.
        sample_weight: A weight for each row in the score, or the name of their column in X,
            which is then no feature.
        max_samples: A count or share of the rows, drawn once, on which everything is scored.
        features: The columns to measure. Default: all.
        feature_groups: `{name: [columns]}`, each shuffled as one, or `"auto"` for the groups of
            `cluster_features`.
        within: Rows swap values only with rows that have the same label, such as a sector.
        by: Also score the rows of each label by themselves, as `result.segments`, from the same
            shuffles. Pass the target for each class's importance.
        groups: Rows that belong together, such as one patient's. Intervals keep them whole.
            They are the queries of NDCG.
        period: A panel's date. Each period is shuffled and scored by itself.
        asset: A panel's entity.
        horizon: How many periods ahead a panel's target reaches.
        effects: Whether to trace which way each feature acts: the mean prediction when every row
            takes one of its values. See `Importance.effects`.
        intervals: `"auto"` computes them for the built-in metrics, and True for any scorer.
        engine: `"auto"`, or insist on `"trees"`, `"linear"`, `"sums"` or `"plain"`.
        progress: Whether to show a bar. `"auto"` shows one for long jobs, unless output is piped.

    Returns:
        An `Importance`, or a `Comparison` of them if `scoring` holds several scores.
    """
    scoring = "ic" if scoring is None and period is not None else scoring
    options = Options(
        scoring, n_repeats, n_jobs, max_samples, intervals, engine, progress, effects=effects
    )
    options = options.for_method(method, ("shuffle", "conditional"))
    labels = Labels(within, groups, period, asset, horizon, by)
    setup = options.described(estimator, random_state)
    [seed] = draw_seeds(random_state, 1)
    choose = partial(read_features, features=features, feature_groups=feature_groups)
    if is_dask(X):
        frame, roles = read_roles(estimator, X, y, sample_weight, labels)
        return _of_dask_frame(estimator, frame, roles, choose, options, seed, setup)

    sample = read_sample(X, y, sample_weight, labels)
    require_fitted(estimator, sample.table.without(sample.label_columns))
    estimator, options = as_model(estimator, sample, options, X)
    table, expected = sample.table, Predictor(estimator).expected
    for label in (within, by):
        if table.has_names and table.is_named_by(label) and was_trained_without(expected, label):
            sample = sample.with_label(table.position(label, "X"))
    for column in query_columns(estimator, table):
        sample = sample.with_label(column)
    chosen = choose(sample)
    with options.progress_bar(1) as bar, threads(n_jobs):
        folds = measure_held_out(HeldOut(estimator, sample, seed), [chosen], options, bar.update)
        if effects:
            folds = [
                Tracer.over(sample, chosen, sample.rows).added_to(folds[0], estimator, options)
            ]
    measured = Measured(folds, sample, chosen, setup)
    measured.require_measurable()
    return summarise(measured)


def _of_dask_frame(
    estimator: Any,
    frame: Any,
    roles: FrameRoles,
    choose: Callable[[Sample], Features],
    options: Options,
    seed: int,
    setup: dict[str, str],
) -> Importance | Comparison:
    with options.progress_bar(1) as bar:
        found = measure_frame(estimator, frame, roles, choose, options, seed, bar.update)
    if options.effects:
        found = with_curves(found, estimator, roles, options)
    setup = setup | {"partitions": str(frame.npartitions)}
    measured = Measured([found.measurement], found.pool, found.features, setup)
    measured.require_measurable()
    drops = next(iter(found.measurement.findings.values())).drops.values.mean(axis=(0, 2))
    return summarise(measured, twins_among(found.typical, found.features, drops), found.n_rows)
