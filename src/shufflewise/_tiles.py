"""Work in tiles, so that rows × features × repeats is never held at once."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from shufflewise._common import cut
from shufflewise._job import Job
from shufflewise._sample import Sample
from shufflewise._tallies import LossTally

TILE_VALUES = 2**18  # Predictions in a tile that is to stay in the processor's cache.
LARGE_TILE_VALUES = 2**21
GROUP_VALUES = 2**24  # The linear engine holds a term for each row of each group in a tile.
FEWEST_REPEATS = 5  # So many share the work that a tile does for its rows as they are.
ROW_STEP = 504  # Just under the block kernel's 512, a stride at which vectors collide in the cache.


@dataclass(frozen=True)
class Tile:
    groups: slice
    repeats: slice
    rows: slice


def lay_tiles(job: Job, n_groups: int, n_repeats: int, is_fused: bool = False) -> list[Tile]:
    """Cover a job. Threads play no part in this, so they cannot change how sums are rounded.

    A fused pass holds no predictions, so its tiles need not fit the cache.
    """
    engine, tallies, sample = job.engine, list(job.tallies.values()), job.sample
    n_rows, classes = sample.table.n_rows, tallies[0].metric.target.classes
    width = 1 if classes is None or len(classes) == 2 else len(classes)
    width = max(width, *(int(np.prod(np.shape(each)[1:])) for each in engine.baseline.values()))
    held = {"plain": 1, "linear": max(1, GROUP_VALUES // (n_rows * width))}
    groups = _even(n_groups, held.get(engine.name, n_groups))
    adds_over_rows = sample.panel or all(isinstance(each, LossTally) for each in tallies)
    rows, is_cut = [slice(0, n_rows)], engine.name != "plain" and adds_over_rows
    if is_cut:
        size = ROW_STEP * max(
            1,
            (LARGE_TILE_VALUES if is_fused else TILE_VALUES)
            // (groups * n_repeats * width * ROW_STEP),
        )
        rows = _whole_periods(sample, size) if sample.panel else cut(n_rows, size)
    per_vector = width * max(span.stop - span.start for span in rows)
    repeats = max(1, LARGE_TILE_VALUES // per_vector)
    if is_cut and not is_fused:
        repeats = min(repeats, max(FEWEST_REPEATS, 2 * TILE_VALUES // (groups * per_vector)))
    repeats = _even(n_repeats, repeats)
    groups = min(groups, max(1, LARGE_TILE_VALUES // (per_vector * repeats)))
    return [Tile(*spans) for spans in product(cut(n_groups, groups), cut(n_repeats, repeats), rows)]


def _even(total: int, most: int) -> int:
    """Return a size of at most `most` that cuts the total into nearly equal runs."""
    return -(-total // -(-total // most))


def _whole_periods(sample: Sample, size: int) -> list[slice]:
    bounds = [0]
    for span in sample.spans().values():
        if span.stop - bounds[-1] > size and span.start:
            bounds.append(span.start)
    return [slice(*ends) for ends in pairwise([*bounds, sample.table.n_rows])]
