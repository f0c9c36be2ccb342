"""What a worker does with one partition. It returns sums, never predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.donors import Donors
from shufflewise._data.features import Features, positions, varying
from shufflewise._data.panel import Panel, in_time_order
from shufflewise._data.reading import Labels, read_sample
from shufflewise._data.sample import Sample
from shufflewise._data.segments import Segmenting
from shufflewise._data.table import as_table
from shufflewise._inference.blocks import Blocks
from shufflewise._measure.distributed.census import Census
from shufflewise._measure.distributed.places import hashed, places_in
from shufflewise._measure.distributed.pool import with_categories
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.distributed.text import restored
from shufflewise._measure.method import Part, Sums, measure
from shufflewise._measure.options import Options
from shufflewise._measure.part_target import PartTarget
from shufflewise._measure.scoring import Score, Scoring, read_scoring
from shufflewise._measure.segments import SummedSegment
from shufflewise._metrics.base import Target
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.heap import room_in_heap


@dataclass(frozen=True)
class WorkerContext:
    """All that a worker needs. It is sent to each of them once."""

    estimator: Any
    inputs: list[Hashable]
    features: Features
    roles: FrameRoles
    options: Options
    census: Census
    seed: int
    whole: Target
    scores: dict[str, Score] = field(default_factory=dict)
    """In forms that add up over partitions. A panel needs none, since its periods stay whole."""
    run_length: int = 1
    """How many neighbouring rows count as one."""
    panel: Panel | None = None
    periods: Any = None
    """The position in time of each period that is scored."""
    segmenting: Segmenting | None = None
    summed_segments: dict[str, dict[int, SummedSegment | str]] | None = None

    def for_the_model(self, rows: pd.DataFrame) -> pd.DataFrame:
        return with_categories(restored(rows, self.roles.inputs), self.census.categories)


class Shown(NamedTuple):
    """What some partitions showed."""

    sums: Sums
    moved: Array
    """Whether the shuffle could change each feature."""
    segment_sizes: Array


def measure_partition(rows: pd.DataFrame, number: int, context: WorkerContext) -> Shown | None:
    roles = context.roles
    if roles.period is not None:
        rows = rows[rows[roles.y].notna() & rows[roles.period].isin(context.periods.index)]
    if rows.empty:
        return None
    segmenting = context.segmenting
    segments = segmenting.codes(roles.segment_labels(rows)) if segmenting else np.zeros(0, np.int8)
    sizes = np.bincount(
        segments[segments >= 0], minlength=len(segmenting.labels) if segmenting else 0
    )
    rows = context.for_the_model(rows)
    stream = np.random.RandomState(np.random.SeedSequence([context.seed, number]).generate_state(1))
    make_part = _part_of_table if roles.period is None else _part_of_panel
    with room_in_heap():
        part = make_part(rows, number, context, stream)
        if segmenting:
            sample = replace(part.sample, segments=segments[part.sample.origin])
            part = replace(part, sample=sample, summed_segments=context.summed_segments)
        table, strata = part.sample.table, part.sample.strata
        features = positions(table, context.features)
        [sums] = measure(part, [features], replace(context.options, n_jobs=1))
    if strata is None:
        return Shown(sums, np.ones(len(features), bool), sizes)
    return Shown(sums, varying(table, context.features, strata), sizes)


def join_shown(parts: Sequence[Shown | None]) -> Shown | None:
    if not (filled := [part for part in parts if part]):
        return None
    sums, moved, sizes = zip(*filled, strict=True)
    return Shown(sum(sums[1:], sums[0]), np.any(moved, axis=0), np.sum(sizes, axis=0))


def _part_of_table(
    rows: pd.DataFrame, number: int, context: WorkerContext, stream: np.random.RandomState
) -> Part:
    roles, n_rows, n_repeats = context.roles, len(rows), context.options.n_repeats
    weights, y = roles.weights(rows), rows[roles.y].to_numpy()
    numbers = _block_numbers(rows, places_in(rows, number), context)
    sample = Sample(as_table(rows[context.inputs], 1), y, np.arange(n_rows), n_rows, weights)
    if roles.within is None:
        # The donors are rows from the whole table's pool, set after the partition's own.
        pool, drawn = context.census.pool, context.census.donors(number, n_repeats, stream)
        is_guest = np.bincount(drawn.ravel(), minlength=len(pool.rows)) > 0
        guests = pool.rows[is_guest]
        both = pd.concat([sample.table.native, guests[context.inputs]], ignore_index=True)
        donors = Donors.given(as_table(both), n_rows + np.cumsum(is_guest)[drawn] - 1)
        numbers = np.append(numbers, _block_numbers(guests, pool.places[is_guest], context))
    else:
        sample = replace(sample, strata=pd.factorize(rows[roles.within], use_na_sentinel=False)[0])
        donors = Donors.drawn(sample, n_rows, n_repeats, stream)
    target = PartTarget(y, y, weights, context.whole.classes, context.whole)

    def deal(count: int, baseline: Array) -> Blocks:
        return Blocks.by_number(numbers, target.weights, count, context.run_length)

    scoring = Scoring(context.scores, target, is_several=True)
    return Part(Predictor(context.estimator), sample, scoring, donors, deal, is_whole=False)


def _block_numbers(rows: pd.DataFrame, places: Array, context: WorkerContext) -> Array:
    """Return a large number for each row, which the rows of a group or of a run share."""
    groups = context.roles.groups
    return hashed(pd.Series(places // context.run_length) if groups is None else rows[groups])


def _part_of_panel(
    rows: pd.DataFrame, number: int, context: WorkerContext, stream: np.random.RandomState
) -> Part:
    roles, predictor = context.roles, Predictor(context.estimator)
    assert context.panel
    periods = context.periods[rows[roles.period].to_numpy()].to_numpy()
    assets = None if roles.asset is None else rows[roles.asset].to_numpy()
    order = in_time_order(periods, assets, context.panel.calendar)
    within = None if roles.within is None else rows[roles.within]
    sample = read_sample(rows[context.inputs], rows[roles.y], None, Labels(within))
    sample = replace(sample, weights=roles.weights(rows))
    sample = sample.take(order).in_periods(periods[order], context.panel)
    scoring = read_scoring(context.options.scoring, predictor, sample)
    donors = Donors.drawn(sample, len(order), context.options.n_repeats, stream)
    return Part(predictor, sample, scoring, donors, deal=None, is_whole=False)
