"""A model and its rows, cut down to fewer features and to folds within one fold."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.plan import Plan
from shufflewise._folds.refit import hidden_from
from shufflewise._folds.splits import Fold
from shufflewise._utils.arguments import is_whole
from shufflewise._walk_forward import EvenWalkForward, WalkForward

INNER_FOLDS = 3
"""Each outer fold chooses anew, so this number sets the cost."""

FitterFor: TypeAlias = Callable[[Sequence[Hashable]], Fitter]


@dataclass(frozen=True)
class Task:
    """A plan, and the rows and features to carry it out on."""

    plan: Plan
    sample: Sample
    features: Features
    fitter_for: FitterFor | None = None
    """The model for some columns, if one is built to measure."""
    inner_cv: Callable[[Sample], Any] | None = None
    """The folds within some training rows, if the plan's own do not tell enough."""

    def with_options(self, **changes: Any) -> Self:
        return replace(self, plan=replace(self.plan, options=replace(self.plan.options, **changes)))

    def with_features(self, names: Iterable[Hashable]) -> Self:
        """Return the task with only these features, and a model that is blind to the rest."""
        wanted, table = set(names), self.sample.table
        features = {name: columns for name, columns in self.features.items() if name in wanted}
        gone = {name: columns for name, columns in self.features.items() if name not in wanted}
        columns = tuple(sorted(chain.from_iterable(positions(table, gone))))
        if not columns:
            return self
        plan = self.plan
        if self.fitter_for:
            table = table.without(columns)
            plan = replace(plan, fitter=self.fitter_for(table.names))
        else:
            table = hidden_from(plan.fitter, self.sample, columns, self.sample.rows)
        return replace(self, plan=plan, sample=self.sample.with_table(table), features=features)

    def within(self, folds: Sequence[Fold], number: int) -> Self:
        """Return the task on one fold's training rows, with folds of the same kind inside them."""
        train = self.sample.take(folds[number][0])
        cv = (
            self.inner_cv(train) if self.inner_cv else _inner_cv(self.plan.cv, train, folds, number)
        )
        return replace(self, plan=replace(self.plan, cv=cv), sample=train)


def _inner_cv(cv: Any, train: Sample, folds: Sequence[Fold], number: int) -> Any:
    """A panel walks forward, time runs on, groups stay whole, and a splitter is used again."""
    if train.panel and train.groups is None:
        assert train.periods is not None
        n_periods, gap = len(np.unique(train.periods)), train.panel.horizon - 1
        room = n_periods - max(1, n_periods // 3) - gap
        return EvenWalkForward(max(1, min(INNER_FOLDS, room)), gap)
    if isinstance(cv, WalkForward):
        return EvenWalkForward(INNER_FOLDS, cv.gap)
    if cv is None or is_whole(cv):
        return min(cv or INNER_FOLDS, INNER_FOLDS)
    if is_whole(getattr(cv, "n_splits", None)) and not isinstance(cv, TimeSeriesSplit):
        inner = copy(cv)
        inner.n_splits = min(cv.n_splits, INNER_FOLDS)
        if any(is_whole(getattr(cv, size, None)) for size in ("train_size", "test_size")):
            n_train, n_test = map(len, folds[number])  # A count may not fit into fewer rows.
            inner.train_size, inner.test_size = None, n_test / (n_train + n_test)
        return inner
    gaps = [test.min() - rows.max() - 1 for rows, test in folds]
    if min(gaps) >= 0 and train.groups is None:
        return TimeSeriesSplit(INNER_FOLDS, gap=int(min(gaps)))
    if train.groups is not None and (train.panel or min(gaps) < 0):
        return GroupKFold(min(INNER_FOLDS, len(pd.unique(train.groups))))
    return _borrowed(folds, number) or INNER_FOLDS


def _borrowed(folds: Sequence[Fold], number: int) -> list[Fold]:
    """Return the other folds, cut to this one's training rows, so that the same rows stay apart."""
    own = folds[number][0]
    cut = [tuple(np.flatnonzero(np.isin(own, rows)) for rows in fold) for fold in folds]
    return [(train, test) for train, test in cut if len(train) and len(test) > 1]
