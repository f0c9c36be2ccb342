"""Seeded donors: for each repeat and row, the row that a shuffled value comes from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.random import sample_without_replacement

from shufflewise._data.conditional import Matching
from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import stop_if_abandoned

Repeats: TypeAlias = int | Literal["exact"]

SEEDS = 2**31
"""As many as scikit-learn draws among."""
MOST_DONORS = 2 * 10**9
"""Drawing more would take minutes before any is used."""
DONORS_PER_BATCH = 2**24
"""They take 134 MB."""
FEWEST_REPEATS = 5
"""In a batch or a tile. They share the work that is done for the rows as they are."""


@dataclass(frozen=True)
class Donors:
    """Where replacement values come from. Features that share donors are measured together."""

    table: Table
    """The scored rows, and after them any rows that are only donors."""
    strata: Array | None
    """By row of that table. A row takes values only from its own stratum."""
    n_repeats: int
    batches: Callable[[], Iterable[Array]] | None
    """Returns positions in that table, by repeat and scored row, some repeats at a time.

    None stands for the mean over every possible donor.
    """
    matching: Matching | None = None
    """If set, each feature has donors of its own, and `batches` plays no part."""

    @classmethod
    def given(cls, table: Table, positions: Array) -> Self:
        return cls(table, None, len(positions), lambda: [positions])

    @classmethod
    def matched(cls, source: Sample, n_repeats: int, matching: Matching) -> Self:
        return cls(source.table, source.strata, n_repeats, list, matching)

    def of(self, features: Sequence[Columns]) -> Iterable[Array]:
        """Return the batches for these features, by feature too if each has its own."""
        assert self.batches
        if self.matching:
            return [np.stack([self.matching.donors(each, self.n_repeats) for each in features])]
        return self.batches()

    @classmethod
    def drawn(
        cls, source: Sample, n_scored: int, n_repeats: Repeats, stream: np.random.RandomState
    ) -> Self:
        """Shuffle all the rows of `source`, and keep the donors of its first `n_scored`."""
        table, strata = source.table, source.strata
        if n_repeats == "exact":
            return cls(table, strata, 1, None)
        if n_repeats * table.n_rows > MOST_DONORS:
            raise BadInput(
                f"n_repeats times the rows must be at most {MOST_DONORS:,}. Lower n_repeats or "
                "max_samples."
            )
        batches = cut(n_repeats, max(FEWEST_REPEATS, DONORS_PER_BATCH // n_scored))

        def draw() -> Iterator[Array]:
            shuffles = _shuffles(table.n_rows, strata, deepcopy(stream))
            for batch in batches:
                donors = np.empty((batch.stop - batch.start, n_scored), np.intp)
                for repeat in donors:
                    stop_if_abandoned()
                    repeat[:] = next(shuffles)[:n_scored]
                yield donors

        # Several batches are never held together, but drawn again for each pass.
        return cls(table, strata, n_repeats, draw if len(batches) > 1 else cache(lambda: [*draw()]))


def _shuffles(n_rows: int, strata: Array | None, stream: np.random.RandomState) -> Iterator[Array]:
    """Yield scikit-learn's shuffles, without end.

    It reshuffles one index, and applies that to the column as the last repeat left it.
    """
    step, current = np.arange(n_rows), np.arange(n_rows)
    if strata is not None:
        strata = strata.astype(np.min_scalar_type(strata.max()))  # Sorts by radix.
        seats = np.argsort(strata, kind="stable")
    while True:
        stream.shuffle(step)
        donors = current = current[step]
        if strata is not None:
            # Deal each stratum's rows back to it, in the order in which the shuffle drew them.
            donors = np.empty_like(current)
            donors[seats] = current[np.argsort(strata[current], kind="stable")]
        yield donors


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
