"""Setting each score up to be summed over partitions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.part_target import PartTarget
from shufflewise._measure.scoring import Score, Scoring, naming
from shufflewise._measure.tallies.sketches import Sketched
from shufflewise._metrics import sketches
from shufflewise._metrics.base import MeanLoss, Target
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.f1 import AveragedF1
from shufflewise._metrics.ranking import OneVsRest
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

EDGES = (1024, 64)
"""Bins for the scores, and fewer for their intervals, which take a sketch for each block."""


def summed_scores(
    scoring: Scoring, whole: Target, predictor: Predictor, pool: Sample, X: Any, roles: FrameRoles
) -> dict[str, Score]:
    summed: dict[str, Score] = {}
    for name, score in scoring.scores.items():
        with naming(name):
            metric = score.metric(whole)
            if isinstance(metric, MeanLoss):
                summed[name] = score
            elif isinstance(metric, AveragedF1 | OneVsRest | PearsonIC):
                examples = predictor.respond(score.response, pool.table.copy())
                some = PartTarget(pool.y, pool.target, None, whole.classes, whole)
                fine, coarse = _sketches(metric, examples, some, X, roles)
                summed[name] = Score(score.response, partial(Sketched, fine, coarse))
            else:
                raise BadInput(
                    f"scoring={quoted(name)} needs all the rows at once. A Dask frame takes the "
                    "built-in scores only."
                )
    return summed


def _sketches(
    metric: AveragedF1 | OneVsRest | PearsonIC,
    examples: Array,
    some: Target,
    X: Any,
    roles: FrameRoles,
) -> list[sketches.Sketch]:
    """Return a fine sketch and a coarse one, laid out from the pool's predictions and target."""
    if isinstance(metric, AveragedF1):
        return [sketches.Confusion(metric)] * 2
    if isinstance(metric, OneVsRest):
        return [sketches.Histogram(metric, n_edges, examples, some.codes) for n_edges in EDGES]
    if not isinstance(metric, SpearmanIC):
        return [sketches.Moments(metric, examples)] * 2
    bins = sketches.Bins(4 * EDGES[0], metric.numbers_of(some))
    needed = [name for name in (roles.y, roles.sample_weight) if name is not None]
    weights = pass_over(
        X[needed].to_delayed(), _weights_by_bin, partial(np.sum, axis=0), (roles, metric, bins)
    )
    return [sketches.RankedBins(metric, n_edges, examples, bins, weights) for n_edges in EDGES]


def _weights_by_bin(
    part: pd.DataFrame, number: int, given: tuple[FrameRoles, SpearmanIC, sketches.Bins]
) -> Array:
    roles, metric, bins = given
    if part.empty:
        return np.zeros(bins.count)
    y = part[roles.y].to_numpy()
    numbers = metric.numbers_of(PartTarget(y, y, None, metric.target.classes, metric.target))
    return np.bincount(bins.of(numbers), roles.weights(part), bins.count)
