"""Validation rows for early stopping, cut from a fold's training rows as the folds were cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.periods import read_periods
from shufflewise._data.sample import Sample
from shufflewise._folds.splits import Fold, are_in_time, clear_of, rarest_classes
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._walk_forward import WalkForward

ONE_IN = 5
"""A fifth. On less, a noisy target stops the model at random; more would starve it of rows."""


@dataclass(frozen=True)
class Cut:
    """A fold's training rows: those to learn from, and any on which to stop early."""

    learning: Array
    validation: Array | None = None


@dataclass(frozen=True)
class Cutter:
    """What is known of a sample's rows that decides how to cut them."""

    sample: Sample
    together: Array | None
    """A code for each row's group or query, which no cut divides."""
    classes: Array | None
    """A code for each row's class, if the model is a classifier."""

    def cut(self, cv: Any, folds: Sequence[Fold], seeds: Sequence[int]) -> tuple[list[Cut], str]:
        """Return a cut for each fold, and in words which of its rows validate."""
        units = self._units
        if self.sample.panel:
            cuts = [self._by_period(*fold) for fold in folds]
            how = f"the latest fifth of its {units}, purged at horizon {self.sample.panel.horizon}"
        elif (times := self._times(cv, folds)) is not None:
            # One listed fold may skip rows for any reason, so only a repeated gap is taken for one.
            gaps = [times[test].min() - times[train].max() - 1 for train, test in folds]
            gap = min(gaps) if len(gaps) > 1 else getattr(cv, "gap", 0)
            cuts = [self._latest(train, times, gap) for train, _ in folds]
            how = f"the latest fifth of its {units}" + (f", after a gap of {gap}" if gap else "")
        else:
            cuts = [self._drawn(train, seed) for (train, _), seed in zip(folds, seeds, strict=True)]
            how = f"a {'random' if self.classes is None else 'stratified'} fifth of its {units}"
        cuts = [self._checked(number, cut, folds[number][0]) for number, cut in enumerate(cuts)]
        return cuts, f"each fold's training set holds back {how}"

    @property
    def _units(self) -> str:
        return "periods" if self.sample.panel else "rows" if self.together is None else "groups"

    def _times(self, cv: Any, folds: Sequence[Fold]) -> Array | None:
        """Return each row's place in time, if every fold tests after it trains."""
        if isinstance(cv, WalkForward) and self.sample.groups is not None:
            return read_periods(self.sample.groups, "groups").places
        return self.sample.rows if are_in_time(folds) else None

    def _by_period(self, train: Array, test: Array) -> Cut:
        """Where a fold trains on both sides of its test, prefer the periods that come before it."""
        periods = self.sample.periods
        assert periods is not None
        trained = np.unique(periods[train])
        earlier = trained[trained < periods[test].min()]
        latest = (earlier if len(earlier) else trained)[-_fifth(len(trained)) :]
        validation = self._whole(train, np.isin(periods[train], latest))
        return Cut(clear_of(validation, _without(train, validation), self.sample), validation)

    def _latest(self, train: Array, times: Array, gap: int) -> Cut:
        """A group's time is that of its last row."""
        own = last = times[train]
        if self.together is not None:
            last = pd.Series(own).groupby(self.together[train]).transform("max").to_numpy()
        distinct = np.unique(last)
        is_late = last >= distinct[-_fifth(len(distinct))]
        start = own[is_late].min()
        is_in_gap = (start - gap <= own) & (own < start)
        return Cut(train[~is_late & ~is_in_gap], train[is_late])

    def _drawn(self, train: Array, seed: int) -> Cut:
        """Line up the groups by their rarest class, otherwise at random, and take every fifth."""
        together = self.sample.rows if self.together is None else self.together
        distinct, members = np.unique(together[train], return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(distinct))
        if self.classes is not None:
            rarest = rarest_classes(self.classes[train], members)
            order = order[np.argsort(rarest[order], kind="stable")]
        is_drawn = np.isin(members, order[min(ONE_IN, len(order)) // 2 :: ONE_IN])
        return Cut(train[~is_drawn], train[is_drawn])

    def _whole(self, rows: Array, is_chosen: Array) -> Array:
        """Return the chosen rows, and all that share a group with one."""
        if self.together is not None:
            is_chosen = np.isin(self.together[rows], self.together[rows[is_chosen]])
        return np.asarray(rows[is_chosen])

    def _checked(self, number: int, cut: Cut, train: Array) -> Cut:
        """Give back the rows of any class that the model would otherwise never meet."""
        learning, validation = cut.learning, cut.validation
        assert validation is not None
        if self.classes is not None and len(learning):
            is_unmet = ~np.isin(self.classes[train], self.classes[learning])
            learning = np.union1d(learning, self._whole(train, is_unmet))
            validation = _without(validation, learning)
        if not (len(learning) and len(validation)):
            raise BadInput(
                f"Fold {number} trains on too few {self._units} to "
                "hold some back for early stopping. Give it more, as with a larger min_train in "
                "WalkForward, or turn early stopping off."
            )
        if self.classes is not None and not np.ptp(self.classes[validation]):
            raise BadInput(
                f"In fold {number}, the rows for early stopping have only one class, so the model "
                "would stop far too soon. Turn early stopping off, or use other folds."
            )
        return Cut(learning, validation)


def _fifth(count: int) -> int:
    return max(1, round(count / ONE_IN))


def _without(rows: Array, others: Array) -> Array:
    return np.asarray(rows[~np.isin(rows, others)])
