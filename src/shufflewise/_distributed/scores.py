"""Setting each score up to be summed over partitions, and reading the totals."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array, quoted
from shufflewise._distributed.census import Columns, reduce_in_order
from shufflewise._distributed.sums import PartTarget, Summed, SummedLoss, SummedSketch
from shufflewise._finding import Finding
from shufflewise._metrics import sketches
from shufflewise._metrics.base import MeanLoss, Target
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.f1 import AveragedF1
from shufflewise._metrics.ranking import OneVsRest
from shufflewise._models.predictor import Predictor
from shufflewise._sample import Sample
from shufflewise._scoring import Scoring, naming
from shufflewise._tallies import Drops, tally_for

EDGES = (1024, 64)  # For the scores, and for their intervals.


def summed_scores(
    scoring: Scoring, whole: Target, predictor: Predictor, pool: Sample, X: Any, columns: Columns
) -> dict[str, Summed]:
    summed: dict[str, Summed] = {}
    for name, score in scoring.scores.items():
        with naming(name):
            metric = score.metric(whole)
            if isinstance(metric, MeanLoss):
                summed[name] = SummedLoss(metric)
                continue
            if not isinstance(metric, AveragedF1 | OneVsRest | PearsonIC):
                raise ValueError(
                    f"scoring={quoted(name)} needs all the rows at once. A Dask frame takes the "
                    "built-in scores only."
                )
            examples = predictor.respond(score.response, pool.table.copy())
            some = PartTarget(pool.y, pool.target, None, whole.classes, whole)
            pair: list[sketches.Sketch]
            if isinstance(metric, AveragedF1):
                pair = [sketches.Confusion(metric)] * 2
            elif isinstance(metric, OneVsRest):
                pair = [
                    sketches.Histogram(metric, n_edges, examples, some.codes) for n_edges in EDGES
                ]
            elif isinstance(metric, SpearmanIC):
                bins = sketches.Bins(4 * EDGES[0], metric.numbers_of(some))
                weights = _target_weights(X, columns, metric, bins)
                pair = [
                    sketches.RankedBins(metric, n_edges, examples, bins, weights)
                    for n_edges in EDGES
                ]
            else:
                pair = [sketches.Moments(metric, examples)] * 2
            summed[name] = SummedSketch(*pair)
    return summed


def _target_weights(X: Any, columns: Columns, metric: PearsonIC, bins: sketches.Bins) -> Array:
    """Return the weight in each bin of y. It takes a pass over the target alone."""

    def count(part: pd.DataFrame) -> Array:
        y = part[columns.y].to_numpy()
        numbers = (
            metric.numbers_of(PartTarget(y, y, None, metric.target.classes, metric.target))
            if len(y)
            else np.zeros(0)
        )
        return np.bincount(bins.of(numbers), columns.weights(part), bins.count)

    dask, needed = (
        sys.modules["dask"],
        [name for name in (columns.y, columns.sample_weight) if name is not None],
    )
    return np.asarray(
        reduce_in_order(dask, [dask.delayed(count)(part) for part in X[needed].to_delayed()], sum)
    )


def findings_of(
    summed: dict[str, Summed], sums: list[list[Array]], intervals: bool
) -> tuple[dict[str, Finding], list[str]]:
    findings, notes = {}, []
    for (name, each), totals in zip(summed.items(), sums, strict=True):
        with naming(name):
            outcome = each.finish(totals)
        chance = tally_for(each.metric, each.metric.guess(), None).baselines[0]
        findings[name] = Finding(
            [0],
            np.array([outcome.baseline]),
            outcome.drops if intervals else Drops(outcome.drops.values),
            Drops(np.full((1, 1, 1), outcome.baseline - chance)),
            outcome.n_blocks,
            each.metric.response != "predict",
        )
        if outcome.error:
            notes.append(
                f"Each {name} was computed from binned predictions, and is off by at most "
                f"{outcome.error:.2g}."
            )
    return findings, notes
