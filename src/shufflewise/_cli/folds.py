"""The command's folds. They are shuffled, unless that would let a model recognise test rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from shufflewise._cli.columns import IDENTIFIER, kind_of, why_not_a_feature
from shufflewise._cli.request import Request
from shufflewise._common import counted, listed, quoted
from shufflewise._errors import BadInput
from shufflewise._neighbours import follows_its_neighbours
from shufflewise._periods import order_periods
from shufflewise._walk_forward import EvenWalkForward, WalkForward

FOLDS = 5
SERIAL = 0.25  # An autocorrelation of the target from which shuffled folds flatter a model.
FEWEST_GROUPS, MOST_STRATIFIED = 20, 20_000
FEW_COPIES = 0.01


@dataclass(frozen=True)
class Ties:
    """What ties a file's rows together, though the options do not say so."""

    labels: dict[str, pd.Series]
    notes: list[str]
    column: Hashable | None = None
    """The one that became a label, and so is no feature."""


def find_ties(X: pd.DataFrame, y: pd.Series, is_chosen: bool) -> Ties:
    """A column that the user chose as a feature stays one."""
    is_serial = follows_its_neighbours(y.to_numpy(), SERIAL)
    repeating = [name for name, values in X.items() if _is_repeating_identifier(values)]
    for name, values in () if is_chosen else X.items():
        if is_serial and _is_calendar(values):
            note = (
                f"The file is a time series, so the folds follow {quoted(name)}. If the target "
                "reaches more than one time ahead, pass --order-by with --horizon."
            )
            return Ties({"order_by": values}, [note], name)
        if name in repeating and (why_not_a_feature(values) or _decides(values, y)):
            note = f"Rows with the same {quoted(name)} were kept in one fold, as by --groups."
            return Ties({"groups": values}, [note], name)

    labels, notes = {}, []
    if (copies := _copies(X, y)) is not None:
        labels["groups"] = copies
        notes.append(
            f"Kept in one fold with the row that each repeats: "
            f"{counted(copies.duplicated().sum(), 'row')}."
        )
    if repeating:
        notes.append(
            f"The folds share values of {listed(repeating)}, so the score is for ones that the "
            "model has seen. To ask about new ones, pass --groups."
        )
    elif is_serial:
        notes.append(
            "Neighbouring rows have similar targets. If they are a time series or belong "
            "together, shuffled folds flatter the model: pass --order-by or --groups."
        )
    return Ties(labels, notes)


def _is_calendar(values: pd.Series) -> bool:
    if kind_of(values) != "date" or values.nunique() < FEWEST_GROUPS:
        return False
    return bool(values.is_monotonic_increasing or values.is_monotonic_decreasing)


def _is_repeating_identifier(values: pd.Series) -> bool:
    if not IDENTIFIER.search(str(values.name)) or values.hasnans:
        return False
    return bool(FEWEST_GROUPS <= values.nunique() < len(values))


def _decides(values: pd.Series, y: pd.Series) -> bool:
    return bool(y.groupby(values, observed=True).nunique().max() == 1)


def _copies(X: pd.DataFrame, y: pd.Series) -> pd.Series | None:
    """Return a label for equal rows, if they agree in values too fine for that to be chance."""
    X = X[[name for name, values in X.items() if not why_not_a_feature(values)]]
    if X.shape[1] < 2:
        return None
    hashes = pd.util.hash_pandas_object(X, index=False)
    n_distinct = hashes.nunique()
    if n_distinct > (1 - FEW_COPIES) * len(X) or n_distinct < FEWEST_GROUPS:
        return None
    n_disagreeing = len(pd.MultiIndex.from_arrays([hashes, y]).unique()) - n_distinct
    is_fine = X.nunique().max() > n_distinct / 4
    return hashes if is_fine and n_disagreeing < (len(X) - n_distinct) / 10 else None


def splitter(request: Request, y: pd.Series, labels: dict[str, pd.Series], n_classes: int) -> Any:
    n_folds = request.cv or FOLDS
    if "period" in labels or "order_by" in labels:
        return _in_time(request, labels, n_folds)
    if n_classes and (sizes := y.value_counts()).min() < n_folds:
        raise BadInput(
            f"Class {quoted(sizes.idxmin())} has {counted(sizes.min(), 'row')}, too few for "
            f"{n_folds} folds. Merge or remove it, or lower --cv."
        )
    groups = labels.get("groups")
    # Stratifying goes group by group in Python, and among many groups chance does as well.
    is_stratified = n_classes and (groups is None or groups.nunique() <= MOST_STRATIFIED)
    name = f"{'Stratified' if is_stratified else ''}{'' if groups is None else 'Group'}KFold"
    return getattr(model_selection, name)(n_folds, shuffle=True, random_state=request.seed)


def _in_time(request: Request, labels: dict[str, pd.Series], n_folds: int) -> Any:
    gap = 0 if request.period else (request.horizon or 1) - 1
    walk = WalkForward(min_train=request.min_train, refit_every=request.refit_every, gap=gap)
    if request.cv or not (request.period or request.min_train or request.refit_every):
        walk = EvenWalkForward(n_folds, gap)
    if request.period:
        return walk
    return list(walk.split(groups=order_periods(labels["order_by"], "--order-by")[0]))


def time_order(times: pd.Series) -> pd.Index:
    """Return the rows from first to last, as the intervals need them to find neighbours."""
    return times.index[np.argsort(order_periods(times, "--order-by")[0], kind="stable")]
