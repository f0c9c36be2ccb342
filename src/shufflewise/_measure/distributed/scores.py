"""Setting each score up to be summed over partitions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._measure.distributed.passes import pass_over
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.part_target import PartTarget
from shufflewise._measure.scoring import Score, Scoring, naming
from shufflewise._measure.tallies.sketches import Sketched
from shufflewise._metrics import sketches
from shufflewise._metrics.base import MeanLoss, Target, WholeSampleMetric
from shufflewise._metrics.confusion import ConfusionMetric
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.explained import D2Deviance, D2Pinball, Explained, ExplainedVariance
from shufflewise._metrics.ranking import OneVsRest
from shufflewise._metrics.spread import QuantileSpread
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

EDGES = (1024, 64)
"""Bins for the scores, and fewer for their intervals, which take a sketch for each block."""
TARGET_EDGES = 4096
"""Bins for the target, which is summed only once."""
SKETCHED = (ConfusionMetric, OneVsRest, PearsonIC, ExplainedVariance)

Summer: TypeAlias = Callable[[Callable[[Target], Array]], Array]
"""Adds up, over the partitions, what a function makes of the target of each."""


def summed_scores(
    scoring: Scoring, whole: Target, predictor: Predictor, pool: Sample, X: Any, roles: FrameRoles
) -> dict[str, Score]:
    summed = {}
    for name, score in scoring.scores.items():
        with naming(name):
            summed[name] = summed_score(name, score, whole, predictor, pool, X, roles)
    return summed


def summed_score(
    name: str,
    score: Score,
    whole: Target,
    predictor: Predictor,
    pool: Sample,
    X: Any,
    roles: FrameRoles,
) -> Score:
    some = PartTarget(pool.y, pool.target, None, whole.classes, whole)
    add_up = partial(_add_up, X, roles, whole)
    metric = None if score.is_by_query else score.metric(whole)
    if metric is None or isinstance(metric, QuantileSpread):
        raise BadInput(
            f"On a Dask frame, scoring={quoted(name)} needs a period, whose rows are "
            "scored together. Pass one, or measure a part of the table in memory."
        )
    if isinstance(metric, Explained):
        known = partial(score.metric, known_null_loss=_null_loss(metric, some, add_up))
        return Score(score.response, known)
    if isinstance(metric, MeanLoss):
        return score
    if isinstance(metric, SKETCHED):
        examples = predictor.respond(score.response, pool.table.copy())
        fine, coarse = _sketches(metric, examples, some, add_up)
        return Score(score.response, partial(Sketched, fine, coarse))
    raise BadInput(
        f"scoring={quoted(name)} needs all the rows at once. A Dask frame takes the "
        "built-in scores only."
    )


def _null_loss(metric: Explained, some: Target, add_up: Summer) -> float:
    """Return the whole table's. The census shows only its classes, or its mean and variance."""
    if isinstance(metric, D2Deviance):
        return float(add_up(partial(_summed_null_losses, replace(metric, known_null_loss=1))))
    if isinstance(metric, D2Pinball):
        # The loss is a line on either side of the quantile, so a bin's mean stands for its rows.
        bins = sketches.Bins(TARGET_EDGES, some.numbers)
        weights, sums = add_up(partial(_by_bin, bins, _numbers))
        means = sums[weights > 0] / weights[weights > 0]
        return metric.on(Target(means, means, weights[weights > 0], None)).null_loss
    return metric.null_loss


def _sketches(
    metric: WholeSampleMetric, examples: Array, some: Target, add_up: Summer
) -> list[sketches.Sketch]:
    """Return a fine sketch and a coarse one, laid out from the pool's predictions and target."""
    if isinstance(metric, ConfusionMetric):
        return [sketches.Confusion(metric)] * 2
    if isinstance(metric, OneVsRest):
        return [sketches.Histogram(metric, n_edges, examples, some.codes) for n_edges in EDGES]
    if isinstance(metric, ExplainedVariance):
        return [sketches.ErrorMoments(metric, examples)] * 2
    assert isinstance(metric, PearsonIC)
    if not isinstance(metric, SpearmanIC):
        return [sketches.Moments(metric, examples)] * 2
    bins = sketches.Bins(TARGET_EDGES, metric.numbers_of(some))
    weights, _ = add_up(partial(_by_bin, bins, metric.numbers_of))
    return [sketches.RankedBins(metric, n_edges, examples, bins, weights) for n_edges in EDGES]


def _numbers(target: Target) -> Array:
    return target.numbers


def _by_bin(bins: sketches.Bins, numbers_of: Callable[[Target], Array], target: Target) -> Array:
    """Return each bin's weight, and below those its weighted sum of the target."""
    numbers, weights = numbers_of(target), target.weights
    places = bins.of(numbers)
    return np.array([np.bincount(places, w, bins.count) for w in (weights, weights * numbers)])


def _summed_null_losses(metric: Explained, target: Target) -> Array:
    return np.asarray(metric.on(target).null_losses() @ target.weights)


def _add_up(X: Any, roles: FrameRoles, whole: Target, read: Callable[[Target], Array]) -> Array:
    """A further pass, which reads only the target and the weights."""
    needed = [name for name in (roles.y, roles.sample_weight) if name is not None]
    join: Callable[[list[Any]], Any] = sum
    return np.asarray(pass_over(X[needed].to_delayed(), _read_part, join, (roles, whole, read)))


def _read_part(
    part: pd.DataFrame, number: int, given: tuple[FrameRoles, Target, Callable[[Target], Array]]
) -> Array | float:
    roles, whole, read = given
    y = part[roles.y].to_numpy()
    return read(PartTarget(y, y, roles.weights(part), whole.classes, whole)) if len(y) else 0.0
