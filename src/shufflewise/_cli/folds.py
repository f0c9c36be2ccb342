"""The command's folds: shuffled, by groups or in time, and each with rows that can be scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

from shufflewise._cli.request import Request
from shufflewise._data.periods import order_periods, read_periods
from shufflewise._folds.splits import Fold
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted
from shufflewise._walk_forward import EvenWalkForward, WalkForward

FOLDS = 5
FEWEST_TO_TRAIN = 2  # Rows of each class. Boosting sets some of each aside to stop early.


def periods_of(labels: dict[str, pd.Series]) -> Array:
    """Return each row's period, as the library will read it."""
    assets = pd.factorize(labels["asset"])[0] if "asset" in labels else None
    return read_periods(labels["period"], "--period", assets).places


@dataclass(frozen=True)
class StratifiedGroups:
    """Deals whole groups to the folds in turn, those with the rarest class first.

    `StratifiedGroupKFold` goes group by group in Python, and can leave a fold without a class.
    """

    n_splits: int
    random_state: int

    def split(self, X: Any, y: Any, groups: Any) -> Iterator[Fold]:
        classes, members = pd.factorize(np.asarray(y))[0], pd.factorize(np.asarray(groups))[0]
        rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
        rarest = pd.Series(rarity[classes]).groupby(members).min().to_numpy()
        luck = np.random.default_rng(self.random_state).random(len(rarest))
        turn = np.argsort(np.lexsort((luck, -np.bincount(members), rarest)))
        folds = turn[members] % self.n_splits
        for number in range(self.n_splits):
            yield np.flatnonzero(folds != number), np.flatnonzero(folds == number)


@dataclass(frozen=True)
class Folding:
    """All that decides the folds of some rows."""

    request: Request
    y: pd.Series
    labels: dict[str, pd.Series]
    is_classes: bool
    horizon: int

    def splitter(self) -> Any:
        request = self.request
        walk = None
        if not request.cv and (request.period or request.min_train or request.refit_every):
            gap = 0 if request.period else self.horizon - 1
            walk = WalkForward(
                min_train=request.min_train, refit_every=request.refit_every, gap=gap
            )
        if "period" in self.labels:
            return self._by_period(walk or EvenWalkForward(request.cv or FOLDS))
        if "order_by" in self.labels:
            n_folds = request.cv or self._room_for(FOLDS, "order_by")
            return self._in_time(walk or EvenWalkForward(n_folds, self.horizon - 1))
        return self._shuffled(request.cv or FOLDS)

    def inner_splitter(self, rows: Array, n_folds: int) -> Any:
        """Return folds of the same kind within these rows: so many, or as many as fit."""
        labels = {name: each.iloc[rows] for name, each in self.labels.items()}
        inner = Folding(self.request, self.y.iloc[rows], labels, self.is_classes, self.horizon)
        if time := next(iter(labels.keys() & {"period", "order_by"}), None):
            walk = EvenWalkForward(inner._room_for(n_folds, time), self.horizon - 1)
            return inner._by_period(walk) if time == "period" else inner._in_time(walk)
        return inner._shuffled(min(n_folds, self.request.cv or FOLDS))

    def _times(self, label: str) -> Array:
        if label == "period":
            return periods_of(self.labels)
        return order_periods(self.labels[label], "--order-by")[0]

    def _room_for(self, n_folds: int, label: str) -> int:
        n_times = int(self._times(label).max()) + 1
        return max(1, min(n_folds, n_times - max(1, n_times // 3) - (self.horizon - 1)))

    def _shuffled(self, n_folds: int) -> Any:
        groups, seed = self.labels.get("groups"), self.request.seed
        units, unit = (self.y.index, "row") if groups is None else (groups, "group")
        if (count := units.nunique()) < n_folds:
            raise BadInput(f"{counted(count, unit)} cannot make {n_folds} folds. Lower --cv.")
        if not self.is_classes:
            kind = KFold if groups is None else GroupKFold
            return kind(n_folds, shuffle=True, random_state=seed)
        sizes = pd.Series(units, self.y.index).groupby(self.y).nunique()
        if sizes.min() < n_folds:
            raise BadInput(
                f"Class {quoted(sizes.idxmin())} has {counted(sizes.min(), unit)}, too few for "
                f"{n_folds} folds. Merge or remove it, or lower --cv."
            )
        if groups is None:
            return StratifiedKFold(n_folds, shuffle=True, random_state=seed)
        return StratifiedGroups(n_folds, seed)

    def _by_period(self, walk: WalkForward) -> WalkForward:
        """The library splits and purges a panel. The first model must have classes to learn."""
        if self.is_classes:
            periods = self._times("period")
            _, test = next(walk.split(groups=periods))
            first = self.y[periods <= periods[test].min() - self.horizon]
            if first.nunique() == 1:
                raise BadInput(
                    f"The periods before the first test have only class {quoted(first.iloc[0])}. "
                    "Pass a larger --min-train."
                )
        return walk

    def _in_time(self, walk: WalkForward) -> list[Fold]:
        drawn = list(walk.split(groups=self._times("order_by")))
        # The default scores need every class. Another score may do without some.
        n_needed = self.y.nunique() if self.is_classes else 2
        folds = self._merged(drawn, n_needed)
        if not folds and self.request.scoring:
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
                folds, waiting = [*folds, (train, test)], []
        if folds and waiting and can_train((last := self._unlinked([folds[-1], *waiting]))[0]):
            folds[-1] = last
        return folds

    def _unlinked(self, folds: list[Fold]) -> Fold:
        """Join successive folds, and train on no row that is tied to one of their test rows."""
        train, test = folds[0][0], np.concatenate([test for _, test in folds])
        if "linked" in self.labels:
            linked = self.labels["linked"].to_numpy()
            train = train[~np.isin(linked[train], linked[test])]
        return train, test
