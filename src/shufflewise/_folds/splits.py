"""Folds: drawn once, and checked so that nothing leaks from training rows to test rows."""

import warnings
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import (
    GroupKFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)

from shufflewise._data.sample import Sample
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted
from shufflewise._walk_forward import EvenWalkForward, WalkForward

Fold: TypeAlias = tuple[Array, Array]
"""Training rows and test rows."""


def draw_folds(cv: Any, estimator: Any, sample: Sample) -> tuple[list[Fold], str]:
    """Return the folds, and how they were drawn in words."""
    if sample.panel:
        sample.panel.require_known_horizon()
    y = None if sample.y is None else sample.target if np.ndim(sample.target) else sample.y
    is_given = not (cv is None or is_whole(cv) or hasattr(cv, "split"))
    try:
        splitter = _splitter(cv, estimator, sample, y)
        folds = _split(splitter, sample, y, is_given)
    except (ValueError, IndexError) as error:
        raise BadInput(f"cv cannot split these rows: {error}") from error
    if not folds:
        raise BadInput("cv gave no folds. If it is a generator, it may have been used up.")
    how = "as given" if is_given else " ".join(repr(splitter).split())
    how = f"{len(folds)}, {how if len(how) < 200 else type(splitter).__name__}"
    if sample.panel:
        folds = [_purged(number, fold, sample) for number, fold in enumerate(folds)]
        how += f", purged at horizon {sample.panel.horizon}"
    for number, fold in enumerate(folds):
        _check_fold(number, *fold, sample)
    return folds, how


def classifies(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and bool(is_classifier(estimator))


def _splitter(cv: Any, estimator: Any, sample: Sample, y: Any) -> Any:
    is_ours = cv is None or is_whole(cv)
    if is_ours and sample.panel:
        return WalkForward() if cv is None else EvenWalkForward(cv)
    splitter = check_cv(cv, y, classifier=classifies(estimator))
    if is_ours and sample.groups is not None:
        grouped = StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold
        return grouped(splitter.n_splits)
    return splitter


def _split(splitter: Any, sample: Sample, y: Any, is_given: bool) -> list[Fold]:
    by_period = sample.groups is None or (sample.panel and isinstance(splitter, WalkForward))
    labels = sample.periods if by_period else sample.groups
    rows = np.arange(sample.table.n_rows)
    if sample.panel and (is_given or isinstance(splitter, PredefinedSplit)):
        # These speak of the caller's rows, which we have sorted and thinned.
        rows = np.full(sample.n_given, -1)
        rows[sample.origin] = np.arange(sample.table.n_rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        drawn = splitter.split(sample.table.native, y, *(() if labels is None else (labels,)))
        folds = [(rows[train], rows[test]) for train, test in drawn]
    return [(train[train >= 0], test[test >= 0]) for train, test in folds]


def _purged(number: int, fold: Fold, sample: Sample) -> Fold:
    """Leave out training rows whose targets share time with a test row's, on either side."""
    assert sample.panel
    assert sample.periods is not None
    assert sample.ends is not None
    train, test = fold
    horizon, periods, ends = sample.panel.horizon, sample.periods, sample.ends
    # For each period, how far the targets of the test rows before it reach.
    reached = np.zeros(periods.max() + 2, int)
    np.maximum.at(reached, periods[test] + 1, ends[test])
    reached = np.maximum.accumulate(reached)
    kept = train[reached.take(ends[train], mode="clip") <= periods[train]]
    if len(train) and not len(kept):
        raise BadInput(
            f"Fold {number} has nothing left to train on once rows within "
            f"{counted(horizon, 'period')} "
            "of its test periods are purged. Use WalkForward with a larger min_train, or more "
            "periods."
        )
    return kept, test


def _check_fold(number: int, train: Array, test: Array, sample: Sample) -> None:
    if not len(train) or len(test) < 2:
        raise BadInput(
            f"cv gives fold {number} {len(train)} training and {len(test)} test rows. A shuffle "
            "needs at least 2 test rows, so use fewer folds."
        )
    if np.isin(test, train).any():
        raise BadInput(f"cv gives fold {number} test rows that are also training rows.")
    groups = sample.groups
    if groups is not None and (shared := pd.Index(groups[test]).isin(groups[train])).any():
        raise BadInput(
            f"cv puts group {quoted(groups[test][shared][0])} on both sides of fold {number}. "
            + (
                "Leave groups out: a panel's folds go by period."
                if sample.panel
                else "Use a splitter that keeps groups whole, such as GroupKFold."
            )
        )
