"""Conditional donors: a row swaps a feature only with rows that the other columns make alike.

The others predict the feature, and rows with nearly the same prediction form a small window. Each
repeat turns every window by one more step. All values are still real ones, so any engine applies.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from shufflewise._data.conditional.regression import Regression
from shufflewise._data.conditional.terms import terms_of
from shufflewise._data.conditional.windows import WINDOW, Seats, Windows
from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.threads import on_threads, stop_if_abandoned

CONDITIONAL_REPEATS = WINDOW - 1
"""After so many turns, a row has had every other row of its window as its donor."""


class Matched(NamedTuple):
    """What conditional donors could do, by feature."""

    share_moved: Array
    """Of the scored rows."""
    reach: Array
    """The part of a whole conditional shuffle that they bring about. It is the share moved, times
    the share of a feature's own variance that a fit in sample does not take away."""
    is_determined: Array
    """Whether the other columns leave nothing of it to vary."""


class Matching:
    """The windows of some features among a sample's rows, of which the first `n_scored` count."""

    def __init__(
        self,
        sample: Sample,
        n_scored: int,
        features: Sequence[Columns],
        stream: np.random.RandomState,
        n_folds: int = 1,
    ) -> None:
        regression = Regression(terms_of(sample))
        self._seats = Seats.within(sample.strata, sample.table.n_rows)
        self._n_scored = n_scored
        self._kept_variance = regression.kept_variance
        arrivals = stream.permutation(sample.table.n_rows)

        def match(feature: Columns) -> Windows | None:
            stop_if_abandoned()
            fit = regression.fit(feature)
            return (
                None if fit.is_determined else self._seats.filled(fit, arrivals, n_folds * n_scored)
            )

        self._windows = dict(zip(features, on_threads(match, zip(features)), strict=True))

    def donors(self, feature: Columns, n_repeats: int) -> Array:
        """Return the donors by repeat and scored row."""
        if windows := self._windows.get(feature):
            return self._seats.turned(windows, n_repeats)[:, : self._n_scored]
        return np.tile(np.arange(self._n_scored), (n_repeats, 1))

    def of(self, features: Sequence[Columns]) -> Matched:
        found = [self._windows.get(feature) for feature in features]
        shares = np.array([each.moves[: self._n_scored].mean() if each else 0 for each in found])
        is_determined = np.array([f in self._windows and not self._windows[f] for f in features])
        return Matched(shares, shares * self._kept_variance, is_determined)


def redundant(sample: Sample, features: Features) -> list[Hashable]:
    """Return the latest features of each set whose members determine each other, to leave out.

    Of two copies that is one, and so it is of a total and its two parts. A feature that others
    determine but that does not determine them, such as a square, is no such set.
    """
    regression = Regression(terms_of(sample))
    columns = dict(zip(features, positions(sample.table, features), strict=True))

    def is_determined(name: Hashable, without: Sequence[Hashable]) -> bool:
        stop_if_abandoned()
        barred = [j for each in without for j in columns[each]]
        return regression.fit(columns[name], barred).is_determined

    suspects = [name for name in features if is_determined(name, [])]
    left_out: list[Hashable] = []
    for name in reversed(suspects):
        if is_determined(name, left_out) and not is_determined(name, suspects):
            left_out.append(name)
    return left_out[::-1]
