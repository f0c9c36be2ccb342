"""Scaling a conditional drop up to the rows that had nobody to swap with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shufflewise._data.conditional import Matching
from shufflewise._data.sample import Sample
from shufflewise._measure.finding import Drops, Finding
from shufflewise._utils.arrays import Array, Columns


def scaled_up(
    finding: Finding, matching: Matching, features: Sequence[Columns], sample: Sample
) -> Finding:
    """Divide each drop by its reach, in which a row counts as it does in that score or segment."""

    def on_rows(own: Finding, is_member: Array | bool) -> Finding:
        matched = matching.of(features, _weights_in(own, sample, is_member))
        factor = np.divide(1, matched.reach, out=np.ones(len(features)), where=matched.reach > 0)
        noise = own.drops.noise and own.drops.noise.times(factor)
        return replace(own, drops=Drops(own.drops.values * factor[:, None], noise), matched=matched)

    segments = {
        code: on_rows(each, sample.segments == code) for code, each in finding.segments.items()
    }
    return replace(on_rows(finding, True), segments=segments)


def _weights_in(finding: Finding, sample: Sample, is_member: Array | bool) -> Array:
    """The periods that have a score count equally, whatever their rows and weights."""
    weights = sample.shares * is_member
    if sample.units is None:
        return weights
    totals = np.bincount(sample.units, weights)[sample.units]
    is_scored = np.isin(sample.units, finding.splits)
    return np.asarray(np.divide(weights, totals, out=np.zeros(len(weights)), where=is_scored))
