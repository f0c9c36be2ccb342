"""A panel's calendar: which labels are one period, and in what order the periods come."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.dates import AmbiguousDate
from shufflewise._data.label_times import times_of
from shufflewise._data.same_period import Steps, group_by_assets, group_by_sizes
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted


@dataclass(frozen=True)
class Periods:
    """A calendar, and where some labels lie in it."""

    places: Array
    """Each label's position in the calendar."""
    calendar: pd.Index
    """The latest label of each period, in time order."""
    doubt: str = ""
    """Why some labels may be one period, if the data cannot tell."""


def order_periods(labels: Any, argument: str) -> tuple[Array, pd.Index]:
    """Return each label's position in time, and the distinct labels in time order."""
    places, names, _ = _in_order(labels, argument)
    return places, names


def read_periods(
    labels: Any, argument: str, assets: Array | None = None, counts: Array | None = None
) -> Periods:
    """Order the labels, and join those that are one period in all but spelling.

    `assets` has a code beside each label, or -1. `counts` says how many rows each stands for.
    `argument` is the option that gave the labels, for messages.
    """
    places, names, times = _in_order(labels, argument)
    days = _in_days(times)
    if days is None or len(days) < 2:
        return Periods(places, names)
    steps = None if assets is None else Steps(places[assets >= 0], assets[assets >= 0])
    if steps and len(steps.later):
        grouping, doubtful = group_by_assets(days, steps), None
    else:
        grouping, doubtful = group_by_sizes(days, np.bincount(places, counts))
    if doubtful is not None:
        pair = f"{quoted(names[doubtful])} and {quoted(names[doubtful + 1])}"
        doubt = f"In {argument}, {pair} may be two periods, or one period of different assets."
        return Periods(places, names, doubt)
    last_of_each = np.cumsum(np.bincount(grouping)) - 1
    return Periods(grouping[places], names[last_of_each])


def _in_days(times: pd.Index) -> Array | None:
    """Return days since 1970 if these are dates. Other labels say nothing of closeness.

    Local time shows where a day begins, so it is used unless a change of clocks runs it backwards.
    """
    if times.inferred_type == "integer" and 1900_01_01 <= times[0] <= times[-1] <= 2099_12_31:
        times = pd.to_datetime(times.astype(str), format="%Y%m%d", errors="coerce")
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans:
        return None
    local = times.tz_localize(None)
    if not (local.is_monotonic_increasing and local.is_unique):
        local = times.tz_convert(None)
    return np.asarray((local.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _in_order(labels: Any, argument: str) -> tuple[Array, pd.Index, pd.Index]:
    """Return each label's position among the distinct times, a label for each, and the times.

    An ordered categorical has its declared order, unless its labels are plainly times.
    """
    codes, found = pd.factorize(np.asarray(labels))
    distinct = pd.Index(found.tolist() if found.dtype.kind in "OU" else found)
    dtype = getattr(labels, "dtype", None)
    has_declared_order = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    try:
        times = times_of(distinct, dates_only=has_declared_order)
    except AmbiguousDate as error:
        if not has_declared_order:
            advice = "Write the periods as dates, such as 2023-01-31."
            raise BadInput(f"In {argument}, {error}. {advice}") from None
        times = labels.dtype.categories.get_indexer(distinct)
    places, times = pd.factorize(pd.Index(times), sort=True)
    _, first_of_each = np.unique(places, return_index=True)
    names = distinct[first_of_each]
    return places[codes], names.str.strip() if names.inferred_type == "string" else names, times
