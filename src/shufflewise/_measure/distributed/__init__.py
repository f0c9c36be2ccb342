"""A Dask frame, measured partition by partition by the same method as a table in memory."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shufflewise._data.features import Features, positions
from shufflewise._data.reading import Labels, read_sample
from shufflewise._data.sample import Sample
from shufflewise._inference.neighbours import ROWS_CHECKED, run_length
from shufflewise._measure.distributed.census import Census, take_census
from shufflewise._measure.distributed.panel import as_panel
from shufflewise._measure.distributed.partition import WorkerContext, join_shown, measure_partition
from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.places import regrouped
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.distributed.row_wise import require_row_wise
from shufflewise._measure.distributed.scores import summed_scores
from shufflewise._measure.distributed.segments import noting_rest, segmented, summed_segments
from shufflewise._measure.finding import Measurement
from shufflewise._measure.functions import as_model
from shufflewise._measure.job import Progress
from shufflewise._measure.options import Options
from shufflewise._measure.part_target import WholeTarget
from shufflewise._measure.scoring import read_scoring
from shufflewise._metrics.base import Target
from shufflewise._models.columns import as_trained
from shufflewise._models.impurity import shares_of
from shufflewise._models.predictor import Predictor, require_fitted
from shufflewise._utils.errors import BadInput

CENSUS_SHARE = 0.1
"""The first pass takes about this share of the time."""
MOST_DONORS_AT_ONCE = 10**8
"""A worker holds those of a whole partition, and so many take 800 MB."""


@dataclass(frozen=True)
class MeasuredFrame:
    measurement: Measurement
    pool: Sample
    """It stands in for the table wherever a sample of it will do."""
    typical: Sample
    """The rows of the pool that were drawn evenly."""
    features: Features
    n_rows: int


def is_dask(X: object) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(X, module.DataFrame)


def measure_frame(
    estimator: Any,
    X: Any,
    roles: FrameRoles,
    choose_features: Callable[[Sample], Features],
    options: Options,
    seed: int,
    advance: Progress,
) -> MeasuredFrame:
    """Pass over the partitions twice: to learn what the table holds, and to measure."""
    if options.is_conditional:
        raise BadInput(
            'method="conditional" matches rows across the whole table, so it needs X in '
            "memory. Collect it, or a sample of it, with compute()."
        )
    if options.n_repeats == "exact" or options.max_samples != 1.0:
        raise BadInput(
            'A Dask frame takes neither n_repeats="exact" nor max_samples. Use X.sample(frac=...).'
        )
    parts = X.to_delayed()
    census = take_census(X, parts, roles, seed, lambda done: advance(CENSUS_SHARE * done))
    if options.n_repeats * max(census.sizes) > MOST_DONORS_AT_ONCE:
        raise BadInput(
            f"n_repeats times the rows of a partition must be at most {MOST_DONORS_AT_ONCE:,}. "
            "Lower n_repeats, or use smaller partitions."
        )

    pool, periods, n_rows = _as_sample(census, roles), None, census.n_rows
    if roles.period is not None:
        pool, periods, n_rows = as_panel(X, pool, census, roles)
    if roles.by is not None:
        pool = segmented(pool, census, roles)
    typical = pool.take(np.flatnonzero(census.pool.tickets[pool.origin] < census.odds.share))
    features = choose_features(typical)

    require_fitted(estimator, pool.table.without(pool.label_columns))
    estimator, options = as_model(estimator, pool, options)
    predictor = Predictor(estimator)
    table = as_trained(predictor.expected, pool.table, pool.label_columns)
    pool = replace(pool, table=table)
    scoring = read_scoring(options.scoring, predictor, pool)
    n_splits = len(pool.panel.calendar) if pool.panel else 1
    n_splits *= 1 + len(pool.segmenting.labels if pool.segmenting else ())
    options.require_room(len(features), n_splits * len(scoring.scores))
    if roles.stratum is None:
        require_row_wise(predictor, table, scoring.responses)

    values = census.targets.index.to_numpy()
    weights = census.targets.to_numpy()
    classes, drawn = predictor.classes_for(values), roles.weights(census.pool.rows)[typical.origin]
    some = Target(typical.y, typical.target, drawn if drawn.any() else None, classes)
    whole = WholeTarget(values, values, weights, classes, some)
    context = WorkerContext(estimator, table.names, features, roles, options, census, seed, whole)
    context = replace(context, segmenting=pool.segmenting)
    if pool.panel:
        context = replace(context, panel=pool.panel, periods=periods)
    else:
        context = replace(context, scores=summed_scores(scoring, whole, predictor, pool, X, roles))
        if pool.segmenting:
            summed = summed_segments(scoring, whole, predictor, pool, X, roles)
            context = replace(context, summed_segments=summed)
        if options.intervals and roles.groups is None:
            largest = parts[int(np.argmax(census.sizes))]
            context = replace(context, run_length=_run_length_in(largest, context))

    has_spellings = periods is not None and not periods.is_unique
    if has_spellings or (census.strata["partitions"] > 1).any():
        parts = regrouped(X, roles.stratum, periods).to_delayed()
    share = 1 - CENSUS_SHARE
    shown = pass_over(parts, measure_partition, join_shown, context, lambda n: advance(share * n))
    assert shown
    measurement = Measurement(
        shown.sums.findings(),
        is_several=scoring.is_several,
        wants_intervals=bool(options.intervals),
        moved=shown.moved,
        impurity=shares_of(estimator, table, positions(table, features)),
        engines=shown.sums.engines,
        rows=pool.origin,
        segment_sizes=shown.segment_sizes,
    )
    pool = noting_rest(pool, n_rows - int(shown.segment_sizes.sum()))
    if (of_pool := roles.weights(census.pool.rows)[pool.origin]).any():
        pool = replace(pool, weights=of_pool)  # They show which rows are no evidence.
    return MeasuredFrame(measurement, pool, typical, features, n_rows)


def _as_sample(census: Census, roles: FrameRoles) -> Sample:
    rows = census.pool.rows
    within, groups = (None if name is None else rows[name] for name in (roles.within, roles.groups))
    sample = read_sample(rows, rows[roles.y], None, Labels(within, groups))
    return replace(sample, label_columns=tuple(sorted({*map(rows.columns.get_loc, roles.labels)})))


def _run_length_in(part: Any, context: WorkerContext) -> int:
    """Return how many neighbouring rows must count as one, judging by a partition's first."""
    rows = context.for_the_model(part.head(ROWS_CHECKED).compute())
    predictor = Predictor(context.estimator)
    y = rows[context.roles.y].to_numpy()
    responses = {score.response for score in context.scores.values()}
    outputs = (predictor.respond(response, rows[context.inputs].copy()) for response in responses)
    return max(run_length(y, each, np.arange(len(y))) for each in outputs)
