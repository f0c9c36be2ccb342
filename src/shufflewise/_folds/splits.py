"""Folds: drawn once, and checked so that nothing leaks from training rows to test rows."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn import model_selection
from sklearn.base import is_classifier

from shufflewise._data.sample import Sample
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted
from shufflewise._walk_forward import EvenWalkForward, WalkForward

Fold: TypeAlias = tuple[Array, Array]
"""Training rows and test rows."""
LONGEST_DESCRIPTION = 200
"""Characters. A splitter that takes more to print, as one that holds an array does, is named."""


def draw_folds(cv: Any, estimator: object, sample: Sample) -> tuple[list[Fold], str]:
    """Return the folds, and how they were drawn in words."""
    if sample.panel:
        sample.panel.require_known_horizon()
    y = sample.target if np.ndim(sample.target) else sample.y  # None or sparse stays as it is.
    is_listed = not (_is_our_choice(cv) or hasattr(cv, "split"))
    try:
        splitter = _splitter(cv, estimator, sample, y)
        folds = _split(splitter, sample, y, is_listed)
    except (ValueError, IndexError) as error:
        raise BadInput(f"cv cannot split these rows: {error}") from error
    if not folds:
        raise BadInput("cv gave no folds. If it is a generator, it may have been used up.")
    how = "as given" if is_listed else " ".join(repr(splitter).split())
    how = f"{len(folds)}, {how if len(how) < LONGEST_DESCRIPTION else type(splitter).__name__}"
    if sample.panel:
        folds = [_purged(number, *fold, sample) for number, fold in enumerate(folds)]
        how += f", purged at horizon {sample.panel.horizon}"
    for number, fold in enumerate(folds):
        _check_fold(number, *fold, sample)
    return folds, how


def are_in_time(folds: Sequence[Fold]) -> bool:
    """Return whether every fold's test rows come after all its training rows."""
    return all(train.max() < test.min() for train, test in folds)


def rarest_classes(classes: Array, groups: Array) -> Array:
    """Return the rarest class in each group, where 0 is the rarest of all. Both are codes."""
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    return np.asarray(pd.Series(rarity[classes]).groupby(groups).min())


def classifies(estimator: object) -> bool:
    """Return whether scikit-learn takes this for a classifier. A model without tags is none."""
    return hasattr(estimator, "__sklearn_tags__") and bool(is_classifier(estimator))


def _is_our_choice(cv: object) -> bool:
    return cv is None or is_whole(cv)


def _splitter(cv: Any, estimator: object, sample: Sample, y: object) -> Any:
    """Return the caller's splitter or, for None or a number, the one that suits the rows."""
    is_our_choice = _is_our_choice(cv)
    if is_our_choice and sample.panel:
        return WalkForward() if cv is None else EvenWalkForward(cv)
    splitter = model_selection.check_cv(cv, y, classifier=classifies(estimator))
    if not is_our_choice or sample.groups is None:
        return splitter
    if isinstance(splitter, model_selection.StratifiedKFold):
        return model_selection.StratifiedGroupKFold(splitter.n_splits)
    return model_selection.GroupKFold(splitter.n_splits)


def _split(splitter: Any, sample: Sample, y: object, is_listed: bool) -> list[Fold]:
    """Return a splitter's folds as rows of the sample.

    Listed and predefined folds speak of the caller's rows, which a panel has sorted and thinned.
    A row that it has left out is -1 here.
    """
    by_period = sample.groups is None or (sample.panel and isinstance(splitter, WalkForward))
    labels = sample.periods if by_period else sample.groups
    rows = sample.rows
    if sample.panel and (is_listed or isinstance(splitter, model_selection.PredefinedSplit)):
        rows = np.full(sample.n_given, -1)
        rows[sample.origin] = sample.rows
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        drawn = splitter.split(sample.table.native, y, *(() if labels is None else (labels,)))
        folds = [(rows[train], rows[test]) for train, test in drawn]
    return [(train[train >= 0], test[test >= 0]) for train, test in folds]


def clear_of(test: Array, train: Array, sample: Sample) -> Array:
    """Return the training rows whose targets share no time with a test row's, on either side.

    A target lasts from its row's period up to its end. So a training row is clear if all the test
    targets that start before its end have ended by its period.
    """
    assert sample.periods is not None
    assert sample.ends is not None
    latest_end_before = np.zeros(sample.periods.max() + 2, int)  # By period, and one past the last.
    np.maximum.at(latest_end_before, sample.periods[test] + 1, sample.ends[test])
    latest_end_before = np.maximum.accumulate(latest_end_before)
    is_clear = latest_end_before.take(sample.ends[train], mode="clip") <= sample.periods[train]
    return np.asarray(train[is_clear])


def _purged(number: int, train: Array, test: Array, sample: Sample) -> Fold:
    assert sample.panel
    clear = clear_of(test, train, sample)
    if len(train) and not len(clear):
        raise BadInput(
            f"Fold {number} has nothing left to train on once rows within "
            f"{counted(sample.panel.horizon, 'period')} of its test periods are purged. Use "
            "WalkForward with a larger min_train, or more periods."
        )
    return clear, test


def _check_fold(number: int, train: Array, test: Array, sample: Sample) -> None:
    """Refuse a fold that is too small, or that has a row or a group on both sides."""
    if not len(train) or len(test) < 2:
        raise BadInput(
            f"cv gives fold {number} {len(train)} training and {len(test)} test rows. A shuffle "
            "needs at least 2 test rows, so use fewer folds."
        )
    if np.isin(test, train).any():
        raise BadInput(f"cv gives fold {number} test rows that are also training rows.")
    if sample.groups is None:
        return
    tested = sample.groups[test]
    shared = tested[pd.Index(tested).isin(sample.groups[train])]
    if len(shared):
        found = f"cv puts group {quoted(shared[0])} on both sides of fold {number}."
        if sample.panel:
            raise BadInput(f"{found} Leave groups out: a panel's folds go by period.")
        raise BadInput(f"{found} Use a splitter that keeps groups whole, such as GroupKFold.")
