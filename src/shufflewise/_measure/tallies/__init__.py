"""Tallies: one metric's baseline, and running sums of how far shuffles fall from it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from shufflewise._data.panel import FEWEST_ASSETS
from shufflewise._inference.blocks import N_BLOCKS, N_JACKKNIFE_BLOCKS, Blocks
from shufflewise._measure.scoring import Score
from shufflewise._measure.tallies.base import ScoredTally, Tally
from shufflewise._measure.tallies.foreign import ForeignTally
from shufflewise._measure.tallies.influences import InfluenceTally
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tallies.sketches import Sketched, SketchTally
from shufflewise._measure.tallies.units import Unit, UnitsTally, rows_of
from shufflewise._metrics.base import MeanLoss, Metric, Target, WholeSampleMetric
from shufflewise._metrics.foreign import Foreign
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

Dealer: TypeAlias = Callable[[int, Array], Blocks]
"""Deals the rows into at most so many blocks, given the baseline predictions."""


def start_tally(metric: Metric, baseline: Array, intervals: bool | str, deal: Dealer) -> Tally:
    """Return the tally of rows that are scored together."""
    is_costly = isinstance(metric, Foreign)
    blocks = None
    if intervals is True or (intervals and not is_costly):
        is_jackknifed = isinstance(metric, Foreign | Sketched)
        blocks = deal(N_JACKKNIFE_BLOCKS if is_jackknifed else N_BLOCKS, baseline)
    return tally_on(metric, baseline, blocks)


def tally_on(metric: Metric, baseline: Array, blocks: Blocks | None) -> Tally:
    if isinstance(metric, Sketched):
        return SketchTally(metric, baseline, blocks)
    return _scored_tally(metric, baseline, blocks)


def start_units_tally(
    score: Score, target: Target, baseline: Array, unit_rows: dict[int, slice], is_whole: bool
) -> Tally:
    """Return the tally of rows that are scored unit by unit. A partition may have none to score."""
    units, why_undefined = {}, f"no period has {FEWEST_ASSETS} rows"
    for unit, rows in unit_rows.items():
        if rows.stop - rows.start < FEWEST_ASSETS:
            continue
        try:
            own = target.take(np.arange(rows.start, rows.stop))
            own.require_weight()
            metric = score.metric(own)
        except Undefined as reason:  # It may lack what the score needs, such as a second class.
            why_undefined = str(reason)
            continue
        try:
            units[unit] = Unit(rows, _scored_tally(metric, rows_of(baseline, rows, axis=0), None))
        except Undefined as reason:
            if not isinstance(metric, Foreign):
                raise
            raise Undefined(f"{reason}. A panel's scorer sees one period at a time") from None
    if is_whole and not units:
        raise Undefined(why_undefined)
    return UnitsTally(score.response, units, why_undefined)


def _scored_tally(metric: Metric, baseline: Array, blocks: Blocks | None) -> ScoredTally[Any]:
    if isinstance(metric, MeanLoss):
        return LossTally(metric, baseline, blocks)
    if isinstance(metric, WholeSampleMetric):
        return InfluenceTally(metric, baseline, blocks)
    assert isinstance(metric, Foreign)
    return ForeignTally(metric, baseline, blocks)
