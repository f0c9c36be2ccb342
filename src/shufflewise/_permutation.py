"""Permutation importance of one fitted model."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress, zip_longest
from typing import Any, Literal

import numpy as np

from shufflewise._common import Array
from shufflewise._distributed import is_dask, measure_frame
from shufflewise._drops import sampled_drops
from shufflewise._engines import choose_engine
from shufflewise._engines.base import Engine
from shufflewise._engines.plain import PlainEngine
from shufflewise._exact import exact_drops
from shufflewise._finding import Finding, Measurement
from shufflewise._groups import Features, positions, read_features, varying
from shufflewise._impurity import shares_of
from shufflewise._job import Job, unheard
from shufflewise._models.columns import as_trained, query_columns, was_trained_without
from shufflewise._models.predictor import Predictor, require_fitted
from shufflewise._options import Options
from shufflewise._sample import Labels, Sample, read_sample
from shufflewise._scoring import read_scoring
from shufflewise._shuffles import Donors, draw_seeds, subsample
from shufflewise._summary import require_measurable, summarise
from shufflewise._tallies.base import Drops
from shufflewise._threads import stop_if_abandoned, threads

# Shuffles of all the features at once, to judge skill beyond an offset. More add little.
SKILL_REPEATS = 5


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int | Literal["exact"] = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    features: Iterable[Hashable] | None = None,
    feature_groups: Mapping[Any, Iterable[Hashable]] | Literal["auto"] | None = None,
    within: Any = None,
    groups: Any = None,
    period: Any = None,
    asset: Any = None,
    horizon: int | None = None,
    intervals: bool | Literal["auto"] = "auto",
    engine: Literal["auto", "trees", "linear", "plain"] = "auto",
    progress: bool | Literal["auto"] = "auto",
) -> Any:
    """Measure how far a fitted model's score falls when each feature is shuffled.

    At the same seed the numbers are those of `sklearn.inspection.permutation_importance`.
    `within`, `groups`, `period` and `asset` each take a column name, an index level name or an
    array. A column named as one of the last three is not a feature.

    Args:
        estimator: A fitted model: any object with `predict`, or a LightGBM or XGBoost booster.
        X: Held-out rows, as NumPy, pandas, polars, pyarrow, SciPy sparse or Dask.
        y: Their target, matched by position, or the name of its column in X. None if the score
            needs none.
        scoring: Whatever scikit-learn accepts, or `"ic"` (Spearman) or `"pearson_ic"`. None means
            `"ic"` with a `period`, and otherwise the estimator's own `score`.
        n_repeats: How many times each feature is shuffled, or `"exact"` for the mean over all
            possible shuffles.
        n_jobs: A cap on the fast engines' threads, which otherwise use every core. For the plain
            engine, the number of joblib workers.
        random_state: A seed, or a NumPy `Generator` or `RandomState`.
        sample_weight: A weight for each row in the score.
        max_samples: A count or share of the rows, drawn once, on which everything is scored.
        features: The columns to measure. Default: all.
        feature_groups: `{name: [columns]}`, each shuffled as one, or `"auto"` for the groups of
            `cluster_features`.
        within: Rows swap values only with rows that have the same label, such as a sector.
        groups: Rows that belong together, such as one patient's. Intervals keep them whole.
        period: A panel's date. Each period is shuffled and scored by itself.
        asset: A panel's entity.
        horizon: How many periods ahead a panel's target reaches.
        intervals: `"auto"` computes them for the built-in metrics, and True for any scorer.
        engine: `"auto"`, or insist on `"trees"`, `"linear"` or `"plain"`.
        progress: Whether to show a bar. `"auto"` shows one for long jobs, unless output is piped.

    Returns:
        An `Importance`, or a dict of them if `scoring` holds several scores.
    """
    scoring = "ic" if scoring is None and period is not None else scoring
    options = Options(scoring, n_repeats, n_jobs, max_samples, intervals, engine, progress)
    labels = Labels(within, groups, period, asset, horizon)
    setup = options.described(estimator, random_state)
    [seed] = draw_seeds(random_state, 1)
    if is_dask(X):
        with options.progress_bar(1) as bar:
            asked = features, feature_groups
            return measure_frame(
                estimator, X, y, sample_weight, labels, asked, options, seed, setup, bar.update
            )
    sample = read_sample(X, y, sample_weight, labels)
    require_fitted(estimator, sample.table.without(sample.label_columns))
    table, expected = sample.table, Predictor(estimator).expected
    if table.has_names and within in table and was_trained_without(expected, within):
        sample = sample.with_label(table.position(within, "within"))
    for column in query_columns(estimator, table):
        sample = sample.with_label(column)
    measured = read_features(sample, features, feature_groups)
    with options.progress_bar(1) as bar, threads(n_jobs):
        folds = measure(estimator, sample, [measured], options, seed, bar.update)
    require_measurable(folds, sample, measured)
    return summarise(folds, sample, measured, setup)


def measure(
    estimator: Any,
    sample: Sample,
    layers: Sequence[Features],
    options: Options,
    seed: int,
    advance: Callable[[float], object],
    refit: Callable[..., Engine] | None = None,
    offsets: Array | None = None,
) -> list[Measurement]:
    """Measure each layer of features on one held-out set. `summarise` then averages.

    `offsets` has a row for each of the caller's, if the model was fitted from offsets.
    """
    stop_if_abandoned()  # A fold's fit may have outlasted its caller.
    stream = np.random.RandomState(seed)
    sample = subsample(sample, options.max_samples, stream)
    predictor = Predictor(estimator, None if offsets is None else offsets[sample.origin])
    queries = query_columns(estimator, sample.table)
    table = as_trained(predictor.expected, sample.table, sample.label_columns, queries)
    sample = replace(sample, table=table)

    # Score the rows as they are.
    scoring = read_scoring(options.scoring, predictor, sample)
    if refit:
        engine = refit(predictor, sample, scoring.responses)
    else:
        n_calls = options.n_calls(sum(map(len, layers)))
        engine = choose_engine(
            options.engine, predictor, table, scoring.responses, n_calls, scoring.target.values
        )
    tallies = scoring.start_tallies(engine.baseline, sample, options.intervals)
    options.require_room(len(layers[0]), sum(len(tally.splits) for tally in tallies.values()))

    # Shuffle. In a refit each row stays its own donor, and exact mode takes them all.
    donors: Array | Donors = sample.rows[None]
    if not refit and options.n_repeats != "exact":
        donors = Donors(sample, options.n_repeats, stream)

    edges = {}
    if offsets is not None and any(tally.edge for tally in tallies.values()):
        shuffler = PlainEngine(predictor, table, scoring.responses) if refit else engine
        edges = _edges_over_offsets(Job(shuffler, tallies, sample, options.n_jobs), seed)

    # Score again, for each feature that the shuffle can move.
    def score_again(features: Features, heard: Callable[[float], object]) -> Measurement:
        job = Job(engine, tallies, sample, options.n_jobs, heard)
        groups, moved = positions(table, features), varying(table, features, sample.strata)
        drops = []
        if moving := list(compress(groups, moved)):
            is_exact = options.n_repeats == "exact"
            drops = exact_drops(job, moving) if is_exact else sampled_drops(job, moving, donors)
        findings = {
            name: Finding.of(tallies[name], each, moved, len(donors))
            for name, each in zip_longest(tallies, drops)
        }
        findings |= {name: replace(findings[name], edge=edge) for name, edge in edges.items()}
        return Measurement(
            findings,
            is_several=scoring.is_several,
            wants_intervals=bool(options.intervals),
            moved=moved,
            impurity=shares_of(estimator, table, groups),
            engine=engine.name,
            engine_reason=engine.reason,
            rows=sample.origin,
        )

    return [score_again(layers[0], advance), *(score_again(more, unheard) for more in layers[1:])]


def _edges_over_offsets(job: Job, seed: int) -> dict[str, Drops]:
    """Offsets alone beat a constant, so skill is what is lost when all else is shuffled at once."""
    skilled = {name: tally for name, tally in job.tallies.items() if tally.edge}
    everything = tuple(range(len(job.sample.table.names)))
    donors = Donors(job.sample, SKILL_REPEATS, np.random.RandomState(seed))
    drops = sampled_drops(replace(job, tallies=skilled), [everything], donors)
    return {
        name: replace(each, values=each.values.mean(axis=2, keepdims=True))
        for name, each in zip(skilled, drops, strict=True)
    }
