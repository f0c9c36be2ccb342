"""Permutation importance of one fitted model."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from shufflewise._drops import measure_drops, start_tallies
from shufflewise._engines import choose_engine
from shufflewise._groups import Features, positions, read_features, varying
from shufflewise._models.predictor import Predictor, as_trained, require_fitted
from shufflewise._options import Options
from shufflewise._sample import Sample, read_sample
from shufflewise._scoring import read_scoring
from shufflewise._shuffles import draw_donors, draw_seeds, subsample
from shufflewise._summary import Measurement, summarise


def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    features: Iterable[Hashable] | None = None,
    feature_groups: Mapping[Any, Iterable[Hashable]] | None = None,
    within: Any = None,
    engine: Literal["auto", "trees", "linear", "plain"] = "auto",
    progress: bool | Literal["auto"] = "auto",
) -> Any:
    """Measure how far a fitted model's score falls when each feature is shuffled.

    At the same seed the numbers are those of `sklearn.inspection.permutation_importance`.

    Args:
        estimator: A fitted model: any object with `predict`, or a LightGBM or XGBoost booster.
        X: Held-out rows, as NumPy, pandas, polars, pyarrow or a SciPy sparse matrix.
        y: Their target, matched by position. None if the score needs none.
        scoring: Whatever scikit-learn accepts, or `"ic"` (Spearman) or `"pearson_ic"`.
            None uses the estimator's own `score`.
        n_repeats: How many times each feature is shuffled.
        n_jobs: A cap on the fast engines' threads, which otherwise use every core. For the plain
            engine, the number of joblib workers.
        random_state: A seed, or a NumPy `Generator` or `RandomState`.
        sample_weight: A weight for each row in the score.
        max_samples: A count or share of the rows, drawn once, on which everything is scored.
        features: The columns to measure. Default: all.
        feature_groups: `{name: [columns]}`. Each group is shuffled as one.
        within: A column name, an index level name or an array. Rows swap values only with rows
            that have the same label.
        engine: `"auto"`, or insist on `"trees"`, `"linear"` or `"plain"`.
        progress: Whether to show a bar. `"auto"` shows one for long jobs, unless output is piped.

    Returns:
        An `Importance`, or a dict of them if `scoring` holds several scores.
    """
    options = Options(scoring, n_repeats, n_jobs, max_samples, engine, progress)
    sample = read_sample(X, y, sample_weight, within)
    measured = read_features(sample, features, feature_groups)
    require_fitted(estimator, sample.table)
    [seed] = draw_seeds(random_state, 1)
    with options.progress_bar(1) as bar:
        measurement = measure(estimator, sample, measured, options, seed, bar.update)
    return summarise([measurement], sample, measured)


def measure(
    estimator: Any,
    sample: Sample,
    features: Features,
    options: Options,
    seed: int,
    advance: Callable[[float], object],
    n_folds: int = 1,
) -> Measurement:
    """Score, shuffle and score again, on one of `n_folds` held-out sets."""
    stream = np.random.RandomState(seed)
    sample = subsample(sample, options.max_samples, stream)
    sample = replace(sample, table=as_trained(estimator, sample.table, sample.label_columns))
    moved = varying(sample.table, features, sample.strata)
    groups = [
        group
        for group, moves in zip(positions(sample.table, features), moved, strict=True)
        if moves
    ]

    predictor = Predictor(estimator)
    scoring = read_scoring(options.scoring, predictor, sample)
    responses = {metric.response for metric in scoring.metrics.values()}
    n_calls = n_folds * len(groups) * options.n_repeats
    engine, reason = choose_engine(options.engine, predictor, sample.table, responses, n_calls)

    tallies = start_tallies(engine, scoring.metrics)
    donors = draw_donors(sample, options.n_repeats, stream)
    drops = np.zeros((len(tallies), len(features), options.n_repeats))
    if groups:
        drops[:, moved] = measure_drops(engine, tallies, groups, donors, options.n_jobs, advance)
    return Measurement(
        baselines={tally.name: tally.score for tally in tallies},
        drops=dict(zip(scoring.metrics, drops, strict=True)),
        moved=moved,
        is_several=scoring.is_several,
        engine=engine.name,
        engine_reason=reason,
        n_rows=sample.table.n_rows,
    )
