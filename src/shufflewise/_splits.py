"""Folds: drawn once, and checked so that nothing leaks from training rows to test rows."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from shufflewise._common import Array, is_whole, quoted
from shufflewise._sample import Sample

Fold: TypeAlias = tuple[Array, Array]
"""Training rows and test rows."""


def draw_folds(cv: Any, estimator: Any, sample: Sample) -> list[Fold]:
    y = None if sample.y is None else sample.target if np.ndim(sample.target) else sample.y
    try:
        is_ours = cv is None or is_whole(cv)
        splitter = check_cv(cv, y, classifier=_is_classifier(estimator))
        if is_ours and sample.groups is not None:
            grouped = StratifiedGroupKFold if isinstance(splitter, StratifiedKFold) else GroupKFold
            splitter = grouped(splitter.n_splits)
        labels = () if sample.groups is None else (sample.groups,)
        rows = np.arange(sample.table.n_rows)
        folds = [(rows[a], rows[b]) for a, b in splitter.split(sample.table.native, y, *labels)]
    except (ValueError, IndexError) as error:
        raise ValueError(f"cv cannot split these rows: {error}") from error
    if not folds:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
    for number, fold in enumerate(folds):
        _check_fold(number, *fold, sample.groups)
    return folds


def _is_classifier(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and bool(is_classifier(estimator))


def _check_fold(number: int, train: Array, test: Array, groups: Array | None) -> None:
    if not len(train) or len(test) < 2:
        raise ValueError(
            f"cv gives fold {number} {len(train)} training and {len(test)} test rows. A shuffle "
            "needs at least 2 test rows, so use fewer folds."
        )
    if np.isin(test, train).any():
        raise ValueError(f"cv gives fold {number} test rows that are also training rows.")
    if groups is not None and (shared := pd.Index(groups[test]).isin(groups[train])).any():
        raise ValueError(
            f"cv puts group {quoted(groups[test][shared][0])} on both sides of fold {number}. "
            "Pass a number of folds, or a splitter that keeps groups whole, such as GroupKFold."
        )
