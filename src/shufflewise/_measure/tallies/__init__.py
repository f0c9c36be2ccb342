"""Tallies: one metric's baseline, and running sums of how far shuffles fall from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shufflewise._data.panel import FEWEST_ASSETS
from shufflewise._data.sample import Sample
from shufflewise._inference.errors import N_BLOCKS, N_JACKKNIFE_BLOCKS, Blocks
from shufflewise._inference.neighbours import run_length
from shufflewise._measure.tallies.base import Tally
from shufflewise._measure.tallies.kinds import ForeignTally, LossTally, WholeTally
from shufflewise._measure.tallies.panel import PanelTally, rows_of
from shufflewise._metrics.base import MeanLoss, Metric, Target, WholeSampleMetric
from shufflewise._metrics.foreign import Foreign
from shufflewise._utils.errors import Undefined


class NoPeriod(Undefined):
    """The target leaves the score undefined in every period."""


def start_tally(
    metric_for: Callable[[Target], Metric],
    target: Target,
    baseline: Any,
    sample: Sample,
    intervals: bool | str,
) -> Tally:
    if not sample.panel:
        metric = metric_for(target)
        is_foreign = isinstance(metric, Foreign)
        if not intervals or (is_foreign and intervals is not True):
            return tally_for(metric, baseline, None)
        run = (
            run_length(target.values, baseline, sample.consecutive) if sample.groups is None else 1
        )
        count = N_JACKKNIFE_BLOCKS if is_foreign else N_BLOCKS
        return tally_for(metric, baseline, Blocks.deal(sample, count, run))
    periods, reason = {}, Undefined(f"no period has {FEWEST_ASSETS} rows")
    for period, span in sample.spans().items():
        if span.stop - span.start >= FEWEST_ASSETS:
            try:  # A period may lack what the score needs, such as a second class.
                metric = metric_for(target.take(np.arange(span.start, span.stop)))
            except Undefined as error:
                reason = error
            else:
                periods[period] = span, _period_tally(metric, rows_of(baseline, span, 0))
    if not periods:
        raise NoPeriod(reason)
    return PanelTally(periods, baseline)


def _period_tally(metric: Metric, baseline: Any) -> Tally:
    try:
        return tally_for(metric, baseline, None)
    except Undefined as reason:
        if not isinstance(metric, Foreign):
            raise
        raise Undefined(f"{reason}. A panel's scorer sees one period at a time") from None


def tally_for(metric: Metric, baseline: Any, blocks: Blocks | None) -> Tally:
    if isinstance(metric, MeanLoss):
        return LossTally(metric, baseline, blocks)
    return (WholeTally if isinstance(metric, WholeSampleMetric) else ForeignTally)(
        metric, baseline, blocks
    )
