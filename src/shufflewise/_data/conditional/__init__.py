"""Conditional donors: a row swaps a feature only with rows that the other columns make alike.

The others predict the feature, and rows with nearly the same prediction form a small window. Each
repeat turns every window by one more step. All values are still real ones, so any engine applies.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shufflewise._data.conditional.regression import Regression
from shufflewise._data.conditional.terms import fine_categories, terms_of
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


class _Found(NamedTuple):
    seats: Seats
    windows: Windows | None
    kept_variance: float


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
        self._n_scored = n_scored
        self._found: dict[Columns, _Found] = {}
        arrivals = stream.permutation(sample.table.n_rows)
        fine = fine_categories(sample)
        by_held: dict[Columns, list[Columns]] = {}
        for feature in features:
            by_held.setdefault(tuple(j for j in fine if j not in feature), []).append(feature)
        for held, own in by_held.items():
            self._match(_within_levels(sample, {j: fine[j] for j in held}), own, arrivals, n_folds)

    def _match(
        self, sample: Sample, features: list[Columns], arrivals: Array, n_folds: int
    ) -> None:
        regression = Regression(terms_of(sample))
        seats = Seats.within(sample.strata, sample.table.n_rows)

        def match(feature: Columns) -> _Found:
            stop_if_abandoned()
            fit, windows = regression.fit(feature), None
            if len(fit.predictions) and not fit.is_determined:  # Else it is fixed in each stratum.
                windows = seats.filled(fit, arrivals, n_folds * self._n_scored)
            return _Found(seats, windows, regression.kept_variance)

        self._found.update(zip(features, on_threads(match, zip(features)), strict=True))

    def donors(self, feature: Columns, n_repeats: int) -> Array:
        """Return the donors by repeat and scored row."""
        found = self._found.get(feature)
        if found and found.windows:
            return found.seats.turned(found.windows, n_repeats)[:, : self._n_scored]
        return np.tile(np.arange(self._n_scored), (n_repeats, 1))

    def of(self, features: Sequence[Columns], weights: Array | None = None) -> Matched:
        """The scored rows count by any `weights`. A feature that has no columns is not moved."""
        size = len(features)
        matched = Matched(np.zeros(size), np.zeros(size), np.zeros(size, bool))
        for j, found in enumerate(map(self._found.get, features)):
            if found and found.windows:
                matched.share_moved[j] = np.average(
                    found.windows.moves[: self._n_scored], weights=weights
                )
                matched.reach[j] = matched.share_moved[j] * found.kept_variance
            matched.is_determined[j] = found is not None and not found.windows
        return matched


def _within_levels(sample: Sample, codes: dict[int, Array]) -> Sample:
    """Hold some categories fixed by strata, and no longer by terms."""
    if not codes:
        return sample
    labels = [*codes.values(), *([] if sample.strata is None else [sample.strata])]
    strata = np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()
    return replace(sample, strata=strata, label_columns=(*sample.label_columns, *codes))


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
