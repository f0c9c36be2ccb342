"""Tallies: one metric's baseline, and running sums of how far shuffles fall from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shufflewise._data.panel import FEWEST_ASSETS
from shufflewise._data.sample import Sample, spans_of
from shufflewise._inference.blocks import N_BLOCKS, N_JACKKNIFE_BLOCKS, Blocks
from shufflewise._measure.scoring import Score
from shufflewise._measure.tallies.base import ScoredTally, Tally
from shufflewise._measure.tallies.foreign import ForeignTally
from shufflewise._measure.tallies.influences import InfluenceTally
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tallies.queries import QueriesTally, deal_queries
from shufflewise._measure.tallies.sketches import Sketched, SketchTally
from shufflewise._measure.tallies.units import Unit, UnitsTally, rows_of
from shufflewise._metrics.base import MeanLoss, Metric, Target, WholeSampleMetric
from shufflewise._metrics.foreign import Foreign
from shufflewise._metrics.ndcg import NDCG
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

Dealer: TypeAlias = Callable[[int, Array], Blocks]
"""Deals the rows into at most so many blocks, given the baseline predictions."""


class Dealing(NamedTuple):
    """Whether a score is to have blocks for its intervals, and how the rows are dealt into them."""

    intervals: bool | str
    deal: Dealer | None
    n_donors: int

    def blocks_for(self, metric: Metric, baseline: Array) -> Blocks | None:
        is_costly = isinstance(metric, Foreign)
        if not (self.intervals is True or (self.intervals and not is_costly)):
            return None
        assert self.deal
        is_jackknifed = isinstance(metric, Foreign | Sketched)
        return self.deal(N_JACKKNIFE_BLOCKS if is_jackknifed else N_BLOCKS, baseline)


def start_tally(
    score: Score, target: Target, baseline: Array, sample: Sample, dealing: Dealing, is_whole: bool
) -> Tally:
    """Return the tally that suits a score. `is_whole` is false for a partition."""
    if sample.units is not None and not score.is_by_query:
        return _units_tally(score, target, baseline, sample.unit_rows(), is_whole)
    metric = score.metric(target)
    if isinstance(metric, NDCG):
        deal = (
            partial(deal_queries, metric, sample, dealing.n_donors) if dealing.intervals else None
        )
        return QueriesTally(metric, baseline, sample.units is not None, deal, is_whole)
    return _tally_on(metric, baseline, dealing.blocks_for(metric, baseline))


def start_narrowed_tally(
    whole: Tally,
    score: Score,
    target: Target,
    baseline: Array,
    sample: Sample,
    rows: Array,
    is_whole: bool,
) -> Tally:
    """Return a tally like `whole`, with its blocks, on some rows. The target is those rows' own."""
    baseline = rows_of(baseline, rows, axis=0)
    if isinstance(whole, QueriesTally):
        metric = replace(whole.metric, target=target, queries=whole.metric.queries[rows])
        deal = partial(whole.blocks.narrowed, rows) if whole.blocks else None
        return QueriesTally(metric, baseline, sample.units is not None, deal, is_whole)
    if sample.units is not None:
        return _units_tally(score, target, baseline, spans_of(sample.units[rows]), is_whole)
    blocks = whole.blocks.narrowed(rows, target.weights) if whole.blocks else None
    return _tally_on(score.metric(target), baseline, blocks)


def _tally_on(metric: Metric, baseline: Array, blocks: Blocks | None) -> Tally:
    if isinstance(metric, Sketched):
        return SketchTally(metric, baseline, blocks)
    return _scored_tally(metric, baseline, blocks)


def _units_tally(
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
