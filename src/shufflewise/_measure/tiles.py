"""Work in tiles, so that rows × features × repeats is never held at once."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil

import numpy as np

from shufflewise._data.donors import FEWEST_REPEATS
from shufflewise._data.sample import Sample
from shufflewise._measure.job import Job
from shufflewise._utils.arrays import cut

TILE_VALUES = 2**18
"""Predictions in a tile that is to stay in the processor's cache."""
LARGE_TILE_VALUES = 2**21
"""Predictions in any tile, unless one vector alone has more."""


@dataclass(frozen=True)
class Tile:
    features: slice
    repeats: slice
    rows: slice


def lay_tiles(
    job: Job, n_features: int, n_repeats: int, n_moved: int, holds_predictions: bool = True
) -> list[Tile]:
    """Cover a job. Threads play no part in this, so they cannot change how sums are rounded.

    `n_moved` is the most columns that are read from a donor. A tile that holds no predictions need
    not fit the cache.
    """
    traits, sample = job.engine.traits, job.sample
    n_rows, n_outputs = sample.table.n_rows, _n_outputs(job)
    features_each = 1 if traits.calls_model else n_features
    if traits.most_terms:
        room = traits.most_terms // (job.donors.table.n_rows * n_outputs)
        features_each = min(features_each, _even_size(n_features, max(1, room)))

    row_spans, repeats_each = [slice(0, n_rows)], n_repeats
    if not traits.calls_model and all(each.takes_rows_in_pieces for each in job.tallies.values()):
        values_per_step = features_each * n_outputs * traits.row_step
        budget = TILE_VALUES if holds_predictions else LARGE_TILE_VALUES
        size = traits.row_step * max(1, budget // (values_per_step * n_repeats))
        row_spans = cut(n_rows, size) if sample.units is None else _whole_units(sample, size)
        if holds_predictions:  # Twice the budget costs less than a second pass over the rows.
            repeats_each = max(FEWEST_REPEATS, 2 * budget // values_per_step)
    if traits.most_donated:
        repeats_each = min(repeats_each, max(FEWEST_REPEATS, traits.most_donated // n_moved))

    longest = max(span.stop - span.start for span in row_spans)
    n_vectors = max(1, traits.tile_scale * LARGE_TILE_VALUES // (n_outputs * longest))
    repeats_each = _even_size(n_repeats, min(repeats_each, n_vectors))
    features_each = min(features_each, n_vectors // repeats_each)
    spans = product(cut(n_features, features_each), cut(n_repeats, repeats_each), row_spans)
    return [Tile(*each) for each in spans]


def _n_outputs(job: Job) -> int:
    """Return how many values an engine works out for one prediction. Labels take one a class."""
    widths = (int(np.prod(np.shape(each)[1:])) for each in job.engine.baseline.values())
    return max(job.engine.traits.width, job.n_classes if job.n_classes > 2 else 1, *widths)


def _even_size(total: int, most: int) -> int:
    """Return a size of at most `most` that cuts the total into nearly equal runs."""
    return ceil(total / ceil(total / most))


def _whole_units(sample: Sample, size: int) -> list[slice]:
    bounds = [0]
    for rows in sample.unit_rows().values():
        if rows.stop - bounds[-1] > size and rows.start:
            bounds.append(rows.start)
    return [slice(*ends) for ends in pairwise([*bounds, sample.table.n_rows])]
