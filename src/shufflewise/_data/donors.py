"""Seeded donors: for each repeat and row, the row that a shuffled value comes from."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from shufflewise._data.sample import Sample
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import stop_if_abandoned

SEEDS = 2**31
MOST_DONORS = 2 * 10**9
RUN_DONORS = 2**24  # They take 134 MB.
FEWEST_IN_RUN = 5  # So many repeats share the work that is done for the rows as they are.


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


class Donors:
    """Donors by repeat and row, in runs of repeats. Every feature gets the same ones.

    Several runs are never held together, but drawn again from the same state for each pass.
    """

    def __init__(self, sample: Sample, n_repeats: int, stream: np.random.RandomState) -> None:
        if n_repeats * sample.table.n_rows > MOST_DONORS:
            raise BadInput(
                f"n_repeats times the rows must be at most {MOST_DONORS:,}. Lower n_repeats or "
                "max_samples."
            )
        self._sample, self._stream = sample, stream
        self._runs = cut(n_repeats, max(FEWEST_IN_RUN, RUN_DONORS // sample.table.n_rows))
        self._only = list(_draw(sample, self._runs, stream)) if len(self._runs) == 1 else []

    def __len__(self) -> int:
        return int(self._runs[-1].stop)

    def runs(self) -> Iterator[Array]:
        return iter(self._only or _draw(self._sample, self._runs, deepcopy(self._stream)))


def draw_donors(sample: Sample, n_repeats: int, stream: np.random.RandomState) -> Array:
    """Return all the donors at once."""
    return next(_draw(sample, [slice(0, n_repeats)], stream))


def _draw(sample: Sample, runs: list[slice], stream: np.random.RandomState) -> Iterator[Array]:
    # scikit-learn reshuffles one index and applies it to the column as the last repeat left it.
    step, current = np.arange(sample.table.n_rows), np.arange(sample.table.n_rows)
    if (strata := sample.strata) is not None:
        strata = strata.astype(np.min_scalar_type(strata.max()))  # Sorts by radix.
        seats = np.argsort(strata, kind="stable")
    for run in runs:
        donors = np.empty((run.stop - run.start, len(step)), np.intp)
        for drawn in donors:
            stop_if_abandoned()
            stream.shuffle(step)
            drawn[:] = current = current[step]
            if strata is not None:
                # Deal each stratum's rows back to it, in the order in which the shuffle drew them.
                drawn[seats] = current[np.argsort(strata[current], kind="stable")]
        yield donors
