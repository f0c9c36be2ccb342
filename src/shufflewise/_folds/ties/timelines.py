"""Whether a date column is the time of a table's rows, or just one of their features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd

from shufflewise._data.periods import order_periods, read_periods
from shufflewise._files.columns import kind_of
from shufflewise._files.digit_dates import as_days
from shufflewise._files.identifiers import IDENTIFIER
from shufflewise._folds.ties.sharing import outcomes_of, shared_part
from shufflewise._inference.neighbours import follows_its_neighbours
from shufflewise._utils.arrays import Array

FALSE_ALARMS = 1e-6
"""For each size of cell, the chance of finding that the target depends on an idle date."""
FALSE_ALARMS_BEYOND_CURVE = 1e-4
"""This is asked only of a date that the target depends on, and the curve takes up chance too."""
FALSE_ALARMS_IN_CALENDAR = 1e-3
"""Folds in time do a calendar no harm, so it needs less proof."""
SERIAL = 0.1
"""A smaller autocorrelation cannot flatter a score much."""
FEW_ODD = 0.02
"""The share of a calendar's steps, or of a panel's rows, that may be slips."""
SAME_SIZE = 0.9
"""In a calendar, this share of the dates have as many rows as the one before."""
FEWEST_STEPS = 20
"""Fewer values could recur from one date to the next by chance."""
ROWS_PER_PANEL_DATE = 1.5
"""With one row a date, any weekday would recur like an entity."""
RECURRING = 0.25
"""In a panel, this share of the rows are followed by the same entity's on the next date."""
MOSTLY_FILLED = 0.8
"""Rows without a date must be left out of folds in time, so they must be few."""
OWN_YEAR = re.compile(r"(?i)\W*(year|yr|date|period|season)\W*")


class Evidence(IntEnum):
    """What speaks for a column being the rows' time, from the least to the most."""

    NONE = 0
    CURVE = 1
    """The target moves with it, but only as it might with any feature."""
    SHARED = 2
    """Rows of nearby dates share more than a curve explains."""
    CALENDAR = 3
    """It lays the rows out evenly, and neighbours have similar targets."""
    PANEL = 4
    """The same entities recur from date to date."""


@dataclass(frozen=True)
class Timeline:
    """A date column, and the verdict on it."""

    dates: pd.Series
    evidence: Evidence
    shared: float = 0.0
    """The share of the target's variance that nearby rows have in common."""
    entity: pd.Series | None = None


def positions_of(values: pd.Series) -> Array:
    """Return each value's place among the distinct ones, or -1 if it is missing."""
    return np.asarray(pd.factorize(values, sort=True)[0])


def judge_dates(
    dates: pd.Series, X: pd.DataFrame, y: pd.Series, owners: Sequence[pd.Series]
) -> Timeline:
    """Judge by the rows of X. `owners` are identifiers, whose own date this one may be."""
    known = dates[X.index].dropna()
    is_filled = len(known) >= MOSTLY_FILLED * len(X)
    if known.nunique() < 2:
        return Timeline(dates, Evidence.NONE)
    if is_filled and (entity := find_entity(known, X.loc[known.index])) is not None:
        return Timeline(dates, Evidence.PANEL, entity=entity)
    if is_filled and _is_calendar(known):
        shared = _shared(known, y, FALSE_ALARMS_IN_CALENDAR, beyond_curve=False)
        # In a short series, comparing each row with the next finds more than cells do.
        outcomes = outcomes_of(y[known.sort_values(kind="stable").index])
        is_tied = shared or any(follows_its_neighbours(each, SERIAL) for each in outcomes)
        return Timeline(dates, Evidence.CALENDAR if is_tied else Evidence.NONE, shared)

    for owner in owners:  # A patient's visits share a birth date, and must count only once.
        by_owner = known.groupby(owner[known.index], observed=True)
        if by_owner.nunique().max() == 1:
            known = known[by_owner.cumcount() == 0]
    along = _shared(known, y, FALSE_ALARMS, beyond_curve=False)
    if not along:
        return Timeline(dates, Evidence.NONE)
    can_be_time = is_filled and not _is_vintage(known)
    if can_be_time and (shared := _shared(known, y, FALSE_ALARMS_BEYOND_CURVE, beyond_curve=True)):
        return Timeline(dates, Evidence.SHARED, shared)
    return Timeline(dates, Evidence.CURVE, along)


def _shared(dates: pd.Series, y: pd.Series, false_alarms: float, beyond_curve: bool) -> float:
    times = positions_of(dates)
    outcomes = outcomes_of(y[dates.index])
    return max(shared_part(times, outcome, false_alarms, beyond_curve) for outcome in outcomes)


def _is_calendar(dates: pd.Series) -> bool:
    """Whether dates are evenly laid out. A calendar may leave holes, but random dates crowd."""
    days, sizes = np.unique(as_days(dates), return_counts=True)
    steps = np.diff(days)
    is_even = np.mean(steps < np.median(steps) / 2) <= FEW_ODD
    return bool(is_even and np.mean(np.diff(sizes) == 0) >= SAME_SIZE)


def _is_vintage(dates: pd.Series) -> bool:
    """Whether these are years with a name such as "year built", which describes a thing."""
    is_yearly = dates.dt.year.nunique() == dates.nunique()
    return is_yearly and not OWN_YEAR.fullmatch(str(dates.name))


def places_in_time(labels: pd.Series, entity: pd.Series | None, flag: str = "--order-by") -> Array:
    """Return each row's position in time. A panel's labels may spell one period in several ways."""
    entities = None if entity is None else positions_of(entity)
    return read_periods(labels, flag, entities).places


def find_entity(labels: pd.Series, X: pd.DataFrame) -> pd.Series | None:
    """Return a column whose values recur from date to date, but not within a date."""
    times = order_periods(labels, "--order-by")[0]
    sizes = np.bincount(times)
    if len(times) < ROWS_PER_PANEL_DATE * len(sizes):
        return None
    busiest = X[times == sizes.argmax()]

    def may_be_entity(values: pd.Series) -> bool:
        kind = kind_of(values)
        is_label = kind == "category" or (kind == "number" and not (values % 1).any())
        return is_label and values.nunique() > len(values) / 2

    # A rank within each date recurs too, so text comes first, and then what is named an identifier.
    columns = sorted(
        (X[name] for name, values in busiest.items() if may_be_entity(values)),
        key=lambda values: (kind_of(values) != "category", not IDENTIFIER.search(str(values.name))),
    )
    recurring = (
        each for each in columns if _recurs(places_in_time(labels, each), positions_of(each))
    )
    return next(recurring, None)


def _recurs(times: Array, entities: Array) -> bool:
    """Whether entities come again at the next time often enough, and hardly ever at one time."""
    order = np.lexsort((times, entities))
    is_same = (np.diff(entities[order]) == 0) & (entities[order][1:] >= 0)
    steps = np.diff(times[order])[is_same]
    n_next = np.sum(steps == 1)
    is_often = n_next >= max(FEWEST_STEPS, RECURRING * len(times))
    return bool(is_often and np.sum(steps == 0) <= FEW_ODD * n_next)
