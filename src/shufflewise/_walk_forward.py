"""A splitter that trains on the past and tests on what follows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from shufflewise._data.periods import read_periods
from shufflewise._utils.arguments import require_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted

REFITS = 10
"""By default. So many keep each model recent, at a cost like that of ten-fold validation."""


class WalkForward(BaseCrossValidator):  # type: ignore[misc]
    """Split a panel by whole periods, which are passed to `split` as `groups`.

    The rows may be in any order. `cross_importance` purges by `horizon` on top of this. In
    scikit-learn's own functions, pass `gap=horizon - 1` to the same end.

    Args:
        min_train: How many periods the first model trains on. Default: the first third.
        refit_every: How many periods each model is tested on. Default: about ten refits in all.
        max_train: Train on at most this many of the latest periods. Default: on all.
        gap: How many periods to skip between training and test.
    """

    __module__ = "shufflewise"  # Pickles name this path, which will not move.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        min_train: int | None = None,
        refit_every: int | None = None,
        max_train: int | None = None,
        gap: int = 0,
    ) -> None:
        self.min_train = min_train
        self.refit_every = refit_every
        self.max_train = max_train
        self.gap = gap
        require_whole("gap", gap, 0)
        for name in ("min_train", "refit_every", "max_train"):
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), 1)

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the positions of each fold's training rows and test rows."""
        periods = _periods(groups)
        if X is not None and len(periods) != np.shape(X)[0]:
            raise BadInput(f"groups has {len(periods)} rows, but X has {np.shape(X)[0]}.")
        for first_test, end in pairwise(self._bounds(int(periods.max()) + 1)):
            end_of_train = first_test - self.gap
            first_train = end_of_train - self.max_train if self.max_train else 0
            train = np.flatnonzero((first_train <= periods) & (periods < end_of_train))
            yield train, np.flatnonzero((first_test <= periods) & (periods < end))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds for these periods."""
        return len(self._bounds(int(_periods(groups).max()) + 1)) - 1

    def _first_test(self, n_periods: int, n_tests: int = 1) -> int:
        """Return the first period to test, which must leave room for `n_tests` folds."""
        first = (self.min_train or max(1, n_periods // 3)) + self.gap
        if first + n_tests > n_periods:
            raise BadInput(
                f"Too few periods: there are {n_periods}, and {first} come before the first test, "
                f"which leaves no room for {counted(n_tests, 'fold')}."
            )
        return first

    def _bounds(self, n_periods: int) -> list[int]:
        """Return the first test period of each fold, and then the end of the last."""
        first = self._first_test(n_periods)
        step = self.refit_every or max(1, round((n_periods - first) / REFITS))
        return [*range(first, n_periods, step), n_periods]


class EvenWalkForward(WalkForward):
    """`n_splits` folds of nearly equal length, after the first third."""

    def __init__(self, n_splits: int, gap: int = 0) -> None:
        super().__init__(gap=gap)
        require_whole("cv", n_splits, 1)
        self.n_splits = n_splits

    def _bounds(self, n_periods: int) -> list[int]:
        first = self._first_test(n_periods, self.n_splits)
        return [first + (n_periods - first) * k // self.n_splits for k in range(self.n_splits + 1)]


def _periods(groups: Any) -> Array:
    """Return each row's position in the calendar."""
    if groups is None:
        raise BadInput("WalkForward needs each row's period: pass period, or groups to split.")
    labels = groups if np.ndim(groups) == 1 else np.ravel(groups)
    if pd.isna(labels).any():
        raise BadInput("groups has a missing period.")
    periods = read_periods(labels, "groups")
    if periods.doubt:
        raise BadInput(f"{periods.doubt} Give each period one date, or number the periods.")
    return periods.places
