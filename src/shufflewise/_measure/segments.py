"""Starting a score's tally on each segment, beside that on all the rows."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._data.segments import rows_by_segment
from shufflewise._measure.part_target import PartTarget
from shufflewise._measure.scoring import Score
from shufflewise._measure.tallies import start_narrowed_tally
from shufflewise._measure.tallies.base import Tally
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tallies.segments import Segment, SegmentedLossTally, SegmentedTally
from shufflewise._metrics.base import Target, WholeSampleMetric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

FEWEST_IN_FOLD = 5
"""Rows of a segment. Fewer give a wild R² or AUC, and show nothing of their own noise."""


class SummedSegment(NamedTuple):
    """What a partition must know to score its part of a segment."""

    score: Score
    whole: Target


def with_segments(
    whole: Tally,
    score: Score,
    target: Target,
    baseline: Array,
    sample: Sample,
    *,
    is_whole: bool,
    is_exact: bool,
    summed: Mapping[int, SummedSegment | str] | None,
) -> Tally:
    """Return a tally of the segments too. `summed` has a reason for those without a score."""
    assert sample.segments is not None
    segments, left_out = {}, {}
    for code, rows in rows_by_segment(sample.segments).items():
        try:
            own_score, own = score, target.take(rows)
            if summed is None:
                if is_whole and sample.units is None and len(rows) < FEWEST_IN_FOLD:
                    raise Undefined(f"it has fewer than {FEWEST_IN_FOLD} rows there")
                if is_whole and not score.is_by_query:
                    require_classes(score, own)
            elif isinstance(known := summed[code], str):
                raise Undefined(known)
            else:
                own_score = known.score
                own = PartTarget(own.y, own.values, own.sample_weight, own.classes, known.whole)
            tally = start_narrowed_tally(whole, own_score, own, baseline, sample, rows, is_whole)
            segments[code] = Segment(rows, tally)
        except ValueError as reason:  # All the rows had a score, so these rows are the cause.
            left_out[code] = str(reason).rstrip(".")
    if (
        isinstance(whole, LossTally)
        and not is_exact
        and SegmentedLossTally.can_serve(whole, segments)
    ):
        return SegmentedLossTally(whole, segments, left_out)
    return SegmentedTally(whole, segments, left_out)


def require_classes(score: Score, target: Target) -> None:
    """Refuse to compare classes where there is one. Precision, for one, would always be 1 or 0."""
    is_by_class = score.response not in ("predict", "table") and target.values.ndim == 1
    if is_by_class and len(pd.unique(target.values[target.weights > 0])) == 1:
        with suppress(Undefined):
            if not isinstance(score.metric(target), WholeSampleMetric):
                return
        raise Undefined("y is the same in every row")
