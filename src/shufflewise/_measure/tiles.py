"""Work in tiles, so that rows × features × repeats is never held at once."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from shufflewise._data.sample import Sample
from shufflewise._inference.errors import Noise
from shufflewise._measure.job import Job
from shufflewise._measure.tallies.base import Drops
from shufflewise._measure.tallies.kinds import LossTally
from shufflewise._utils.arrays import cut

TILE_VALUES = 2**18  # Predictions in a tile that is to stay in the processor's cache.
LARGE_TILE_VALUES = 2**21
GROUPS_AT_ONCE = 2**14  # Until its variance is worked out, each holds about 200 sums.
FEWEST_REPEATS = 5  # So many share the work that a tile does for its rows as they are.
ROW_STEP = 504  # Just under the block kernel's 512, a stride at which vectors collide in the cache.


@dataclass(frozen=True)
class Tile:
    groups: slice
    repeats: slice
    rows: slice


def lay_tiles(
    job: Job, n_groups: int, n_repeats: int, n_donated: int, is_fused: bool = False
) -> list[Tile]:
    """Cover a job. Threads play no part in this, so they cannot change how sums are rounded.

    `n_donated` is the most columns that are read from a donor.
    A fused pass holds no predictions, so its tiles need not fit the cache.
    """
    traits, sample, width = job.engine.traits, job.sample, _width(job)
    n_rows, is_by_loss = (
        sample.table.n_rows,
        all(isinstance(each, LossTally) for each in job.tallies.values()),
    )
    most_groups = 1 if traits.calls_model else n_groups
    if traits.most_terms:
        most_groups = max(1, traits.most_terms // (n_rows * width))
    groups, repeats = _even(n_groups, most_groups), n_repeats
    rows = [slice(0, n_rows)]
    if not traits.calls_model and (sample.panel or is_by_loss):
        per_step = groups * width * ROW_STEP
        budget = LARGE_TILE_VALUES if is_fused else TILE_VALUES
        size = ROW_STEP * max(1, budget // (per_step * n_repeats))
        rows = _whole_periods(sample, size) if sample.panel else cut(n_rows, size)
        repeats = n_repeats if is_fused else max(FEWEST_REPEATS, 2 * budget // per_step)
    if traits.most_donated:
        repeats = min(repeats, max(FEWEST_REPEATS, traits.most_donated // n_donated))
    vectors = max(1, LARGE_TILE_VALUES // (width * max(span.stop - span.start for span in rows)))
    repeats = _even(n_repeats, min(repeats, vectors))
    groups = min(groups, vectors // repeats)
    return [Tile(*spans) for spans in product(cut(n_groups, groups), cut(n_repeats, repeats), rows)]


def joined(batches: list[list[Drops]]) -> list[Drops]:
    """Take each tally's drops for each batch of groups, and return them for all the groups."""
    if len(batches) == 1:
        return batches[0]
    whole = []
    for parts in zip(*batches, strict=True):
        noises = [part.noise for part in parts if part.noise]
        values = np.concatenate([part.values for part in parts], axis=1)
        whole.append(Drops(values, Noise(*np.concatenate(noises, axis=1)) if noises else None))
    return whole


def _width(job: Job) -> int:
    """Return how many values an engine works out for one prediction."""
    classes = next(iter(job.tallies.values())).metric.target.classes
    n_sums = 1 if classes is None or len(classes) == 2 else len(classes)
    return max(n_sums, *(int(np.prod(np.shape(each)[1:])) for each in job.engine.baseline.values()))


def _even(total: int, most: int) -> int:
    """Return a size of at most `most` that cuts the total into nearly equal runs."""
    return -(-total // -(-total // most))


def _whole_periods(sample: Sample, size: int) -> list[slice]:
    bounds = [0]
    for span in sample.spans().values():
        if span.stop - bounds[-1] > size and span.start:
            bounds.append(span.start)
    return [slice(*ends) for ends in pairwise([*bounds, sample.table.n_rows])]
