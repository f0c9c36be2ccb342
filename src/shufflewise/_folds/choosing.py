"""The command's folds: shuffled, by groups or in time, and each with rows that can be scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, GroupKFold, KFold, StratifiedKFold

from shufflewise._data.periods import order_periods
from shufflewise._folds.splits import Fold, rarest_classes
from shufflewise._folds.ties.timelines import places_in_time
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted
from shufflewise._walk_forward import EvenWalkForward, WalkForward

FOLDS = 5
"""As in scikit-learn."""
FEWEST_TO_TRAIN = 2
"""Rows of each class. Boosting sets some of each aside to stop early."""

Splitter: TypeAlias = "BaseCrossValidator | StratifiedGroups | WalkForward | list[Fold]"


@dataclass(frozen=True)
class FoldOptions:
    """What the user asked of the folds. None leaves the choice to us."""

    n_folds: int | None
    min_train: int | None
    refit_every: int | None
    seed: int
    scoring: str | None
    """The default scores need every class in each fold. Another score may do without some."""


def periods_of(labels: dict[str, pd.Series]) -> Array:
    """Return each row's period, as the library will read it."""
    return places_in_time(labels["period"], labels.get("asset"), "--period")


@dataclass(frozen=True)
class StratifiedGroups:
    """Deals whole groups to the folds in turn, those with the rarest class first.

    `StratifiedGroupKFold` goes group by group in Python, and can leave a fold without a class.
    """

    n_splits: int
    random_state: int

    def split(self, X: object, y: Array, groups: Array) -> Iterator[Fold]:
        classes, _ = pd.factorize(np.asarray(y))
        members, _ = pd.factorize(np.asarray(groups))
        rarest = rarest_classes(classes, members)
        luck = np.random.default_rng(self.random_state).random(len(rarest))
        turn = np.argsort(np.lexsort((luck, -np.bincount(members), rarest)))
        folds = turn[members] % self.n_splits
        for number in range(self.n_splits):
            yield np.flatnonzero(folds != number), np.flatnonzero(folds == number)


@dataclass(frozen=True)
class FoldChooser:
    """All that decides the folds of some rows. `labels` are by option, such as "order_by"."""

    y: pd.Series
    labels: dict[str, pd.Series]
    is_classes: bool
    horizon: int
    options: FoldOptions

    def splitter(self) -> Splitter:
        """Return folds by period for a panel, in time for a series, and otherwise shuffled."""
        asked = self.options
        walk = partial(WalkForward, min_train=asked.min_train, refit_every=asked.refit_every)
        if "period" in self.labels:
            return self._by_period(EvenWalkForward(asked.n_folds) if asked.n_folds else walk())
        if "order_by" not in self.labels:
            return self._shuffled(asked.n_folds or FOLDS)
        if asked.min_train or asked.refit_every:
            return self._in_time(walk(gap=self.horizon - 1))
        n_folds = asked.n_folds or self._room_for(FOLDS)
        return self._in_time(EvenWalkForward(n_folds, self.horizon - 1))

    def inner_splitter(self, rows: Array, n_folds: int) -> Splitter:
        """Return folds of the same kind within these rows: so many, or as many as fit."""
        labels = {name: each.iloc[rows] for name, each in self.labels.items()}
        inner = replace(self, y=self.y.iloc[rows], labels=labels)
        if not labels.keys() & {"period", "order_by"}:
            return inner._shuffled(min(n_folds, self.options.n_folds or FOLDS))
        walk = EvenWalkForward(inner._room_for(n_folds), self.horizon - 1)
        return inner._by_period(walk) if "period" in labels else inner._in_time(walk)

    def _times(self) -> Array:
        if "period" in self.labels:
            return periods_of(self.labels)
        return order_periods(self.labels["order_by"], "--order-by")[0]

    def _room_for(self, n_folds: int) -> int:
        """Return how many folds have a time to test, after the first third and the gap."""
        n_times = int(self._times().max()) + 1
        return max(1, min(n_folds, n_times - max(1, n_times // 3) - (self.horizon - 1)))

    def _shuffled(self, n_folds: int) -> Splitter:
        groups = self.labels.get("groups")
        units = self.y.index if groups is None else groups
        unit = "row" if groups is None else "group"
        if (count := units.nunique()) < n_folds:
            raise BadInput(f"{counted(count, unit)} cannot make {n_folds} folds. Lower --cv.")
        if not self.is_classes:
            kind = KFold if groups is None else GroupKFold
            return kind(n_folds, shuffle=True, random_state=self.options.seed)
        sizes = pd.Series(units, self.y.index).groupby(self.y).nunique()
        if sizes.min() < n_folds:
            raise BadInput(
                f"Class {quoted(sizes.idxmin())} has {counted(sizes.min(), unit)}, too few for "
                f"{n_folds} folds. Merge or remove it, or lower --cv."
            )
        if groups is None:
            return StratifiedKFold(n_folds, shuffle=True, random_state=self.options.seed)
        return StratifiedGroups(n_folds, self.options.seed)

    def _by_period(self, walk: WalkForward) -> WalkForward:
        """Check that the first model has classes to learn. The library splits and purges."""
        if self.is_classes:
            periods = self._times()
            _, test = next(walk.split(groups=periods))
            first = self.y[periods <= periods[test].min() - self.horizon]
            if first.nunique() == 1:
                raise BadInput(
                    f"The periods before the first test have only class {quoted(first.iloc[0])}. "
                    "Pass a larger --min-train."
                )
        return walk

    def _in_time(self, walk: WalkForward) -> list[Fold]:
        drawn = list(walk.split(groups=self._times()))
        folds = self._merged(drawn, self.y.nunique() if self.is_classes else 2)
        if not folds and self.options.scoring:
            folds = self._merged(drawn, 2)
        if not folds:
            what = "every class" if self.is_classes else "a target that varies"
            raise BadInput(
                f"The folds cannot follow {quoted(self.labels['order_by'].name)}: no time has "
                f"{what} both before and after it. "
                + ("Merge or remove the rare classes, or pass " if self.is_classes else "Pass ")
                + "that column as --groups, which keeps each time whole but in no order."
            )
        return folds

    def _merged(self, drawn: list[Fold], n_needed: int) -> list[Fold]:
        """Start once a model can learn, and lengthen each test until it has so many values."""
        codes = pd.factorize(self.y)[0]

        def can_train(rows: Array) -> bool:
            sizes = np.unique(codes[rows], return_counts=True)[1]
            return len(sizes) >= n_needed and (not self.is_classes or min(sizes) >= FEWEST_TO_TRAIN)

        folds: list[Fold] = []
        waiting: list[Fold] = []
        for fold in drawn:
            waiting.append(fold)
            train, test = self._unlinked(waiting)
            if not can_train(train):
                waiting = []
            elif len(np.unique(codes[test])) >= n_needed:
                folds.append((train, test))
                waiting = []
        if folds and waiting:  # The last times are too few for a test of their own.
            train, test = self._unlinked([folds[-1], *waiting])
            if can_train(train):
                folds[-1] = (train, test)
        return folds

    def _unlinked(self, folds: list[Fold]) -> Fold:
        """Join successive folds, and train on no row that is tied to one of their test rows."""
        train, _ = folds[0]
        test = np.concatenate([test for _, test in folds])
        if "linked" in self.labels:
            linked = self.labels["linked"].to_numpy()
            train = train[~np.isin(linked[train], linked[test])]
        return train, test
