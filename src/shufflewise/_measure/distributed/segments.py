"""A Dask frame's segments: choosing them, and setting each score up to be summed over each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._data.segments import Segmenting, rows_by_segment
from shufflewise._measure.distributed.census import Census, condensed
from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.distributed.scores import summed_score
from shufflewise._measure.part_target import WholeTarget
from shufflewise._measure.scoring import Scoring
from shufflewise._measure.segments import SummedSegment, require_classes
from shufflewise._metrics.base import Target
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined
from shufflewise._utils.wording import counted


class _Targets(NamedTuple):
    """A segment's target, as the census holds the table's."""

    weights: pd.Series
    is_condensed: bool


def segmented(pool: Sample, census: Census, roles: FrameRoles) -> Sample:
    """Choose the segments from the pool, which draws rare labels more readily."""
    labels = census.pool.rows[roles.by].take(pool.origin)
    segmenting = Segmenting.of(labels, 1 / census.pool.chances[pool.origin])
    return replace(pool, segmenting=segmenting, segments=segmenting.codes(labels))


def noting_rest(pool: Sample, n_left_out: int) -> Sample:
    """Count the rows that are in no segment, since the pool may not show all their labels."""
    if not (pool.segmenting and n_left_out):
        return pool
    notes = (*pool.segmenting.notes, f"In no segment: {counted(n_left_out, 'row')}.")
    return replace(pool, segmenting=replace(pool.segmenting, notes=notes))


def summed_segments(
    scoring: Scoring, whole: Target, predictor: Predictor, pool: Sample, X: Any, roles: FrameRoles
) -> dict[str, dict[int, SummedSegment | str]]:
    """Return how to sum each score over each segment, or why it is undefined there."""
    assert pool.segmenting
    assert pool.segments is not None
    X = X[list({roles.y, roles.sample_weight, roles.by} - {None})]
    targets = pass_over(X.to_delayed(), _count, _join, (roles, pool.segmenting))
    summed: dict[str, dict[int, SummedSegment | str]] = {name: {} for name in scoring.scores}
    for code, rows in rows_by_segment(pool.segments).items():
        values, weights = targets[code].weights.index.to_numpy(), targets[code].weights.to_numpy()
        some = pool.take(rows)
        typical = Target(some.y, some.target, None, whole.classes)
        own = WholeTarget(values, values, weights, whole.classes, typical)
        own_rows = X.map_partitions(partial(_rows_in, roles, pool.segmenting, code), meta=X._meta)
        for name, score in scoring.scores.items():
            try:
                own.require_weight()
                require_classes(score, own)
                form = summed_score(name, score, own, predictor, some, own_rows, roles)
                summed[name][code] = SummedSegment(form, own)
            except Undefined as reason:
                summed[name][code] = str(reason)
    return summed


def _rows_in(
    roles: FrameRoles, segmenting: Segmenting, code: int, part: pd.DataFrame
) -> pd.DataFrame:
    return part[segmenting.codes(roles.segment_labels(part)) == code]


def _count(
    part: pd.DataFrame, number: int, given: tuple[FrameRoles, Segmenting]
) -> dict[int, _Targets]:
    roles, segmenting = given
    y: Array = part[roles.y].to_numpy()
    weights = roles.weights(part)
    return {
        code: _Targets(*condensed(pd.Series(weights[rows], y[rows]), False))
        for code, rows in rows_by_segment(segmenting.codes(roles.segment_labels(part))).items()
    }


def _join(parts: Sequence[dict[int, _Targets]]) -> dict[int, _Targets]:
    joined = {}
    for code in set().union(*parts):
        weights, are_condensed = zip(*(part[code] for part in parts if code in part), strict=True)
        joined[code] = _Targets(*condensed(pd.concat(weights), bool(np.any(are_condensed))))
    return joined
