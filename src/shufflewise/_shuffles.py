"""Seeded donors: for each repeat and row, the row that a shuffled value comes from."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from shufflewise._common import Array, is_whole
from shufflewise._errors import BadInput
from shufflewise._sample import Sample

SEEDS = 2**31
MOST_DONORS = 2 * 10**9


def draw_seeds(random_state: Any, count: int) -> list[int]:
    """Draw one seed per held-out set. The first is the one that scikit-learn draws."""
    if isinstance(random_state, np.random.Generator):
        return [int(random_state.integers(SEEDS)) for _ in range(count)]
    try:
        stream = check_random_state(random_state)
    except ValueError:
        raise BadInput(
            "random_state must be None, a whole number from 0 to 2**32 - 1, or a NumPy Generator "
            f"or RandomState, but is {random_state!r}."
        ) from None
    return [int(stream.randint(SEEDS, dtype=np.int64)) for _ in range(count)]


def subsample(sample: Sample, max_samples: Any, stream: np.random.RandomState) -> Sample:
    n_rows = sample.table.n_rows
    if is_whole(max_samples):
        size = max_samples
    elif isinstance(max_samples, float | np.floating) and 0 < max_samples <= 1:
        size = int(max_samples * n_rows)
    else:
        raise BadInput(f"max_samples must be a count or a share in (0, 1], not {max_samples!r}.")
    if size > n_rows:
        raise BadInput(f"max_samples must be <= n_samples, but is {size} for {n_rows} rows.")
    if size < 2:
        raise BadInput(f"max_samples={max_samples} leaves fewer than 2 rows to shuffle.")
    if size == n_rows:
        return sample
    return sample.take(sample_without_replacement(n_rows, size, random_state=stream))


def draw_donors(sample: Sample, n_repeats: int, stream: np.random.RandomState) -> Array:
    """Return donors by repeat and row. Every feature gets the same ones."""
    if n_repeats * sample.table.n_rows > MOST_DONORS:
        raise BadInput(
            f"n_repeats times the rows must be at most {MOST_DONORS:,}. Lower n_repeats or "
            "max_samples."
        )
    donors = np.empty((n_repeats, sample.table.n_rows), np.intp)
    # scikit-learn reshuffles one index and applies it to the column as the last repeat left it.
    step, current = np.arange(sample.table.n_rows), np.arange(sample.table.n_rows)
    for repeat in range(n_repeats):
        stream.shuffle(step)
        donors[repeat] = current = current[step]
    if sample.strata is not None:
        # Deal each stratum's rows back to it, in the order in which the full shuffle drew them.
        strata = sample.strata.astype(np.min_scalar_type(sample.strata.max()))  # Sorts by radix.
        seats = np.argsort(strata, kind="stable")
        for drawn in donors:
            drawn[seats] = drawn[np.argsort(strata[drawn], kind="stable")]
    return donors
