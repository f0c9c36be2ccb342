"""Making the folds follow a date, with a gap for as long as the targets overlap."""

import shlex

import numpy as np
import pandas as pd

from shufflewise._data.horizon import span_of
from shufflewise._data.overlap import Overlap, find_overlap, overlap_within_periods
from shufflewise._data.panel import FEWEST_ASSETS
from shufflewise._files.columns import kind_of
from shufflewise._files.digit_dates import joined_dates
from shufflewise._folds.ties.record import Ties
from shufflewise._folds.ties.sharing import outcomes_of
from shufflewise._folds.ties.timelines import (
    Evidence,
    Timeline,
    find_entity,
    judge_dates,
    places_in_time,
    positions_of,
)
from shufflewise._folds.ties.together import decides
from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import counted, listed, quoted

SLIGHT = 0.1
"""An autocorrelation too small to need a gap between training and test."""
BY_CHANCE = 4
"""Standard errors that an autocorrelation may reach by chance, at one of many lags."""
USUAL_HORIZONS = 24
"""Two years of months."""


def follow_given_time(ties: Ties, X: pd.DataFrame, y: pd.Series, horizon: int | None) -> None:
    """Settle the times and the gap for the user's --order-by."""
    dates = ties.labels["order_by"][y.index].dropna()
    entity = find_entity(dates, X.loc[dates.index])
    times = _set_times(ties, dates, entity)
    if not horizon:
        _set_horizon(ties, times, entity, y[dates.index], "--horizon sets the gap.")
    elif entity is not None:
        ties.horizon = span_of(times, positions_of(entity) + 1, horizon)


def look_for_time(
    ties: Ties, X: pd.DataFrame, y: pd.Series, copies: pd.Series | None, repeating: list[pd.Series]
) -> pd.Series | None:
    """Make the folds follow the date that has most evidence, if any. Return a panel's entity."""
    columns = {name: values for name, values in X.items() if kind_of(values) == "date"}
    deciding = [each for each in repeating if columns and decides(each, y)]
    timelines = {}
    for name, dates in (columns | joined_dates(X)).items():
        # Copies, and the rows of an identifier that has one outcome, would pass for shared time.
        is_new = np.ones(len(X), bool)
        if copies is not None:
            is_new &= ~pd.MultiIndex.from_arrays([copies, dates]).duplicated()
        for identifier in deciding:
            is_later = identifier[dates.sort_values(kind="stable").index].dropna().duplicated()
            is_new &= ~is_later.reindex(X.index, fill_value=False).to_numpy()
        timelines[name] = judge_dates(dates, X[is_new], y, repeating)

    times = {name: each for name, each in timelines.items() if each.evidence >= Evidence.SHARED}
    if not times:
        curves = [each.dates.name for each in timelines.values() if each.evidence == Evidence.CURVE]
        if curves:
            ties.note(
                f"The target moves with {listed(curves)}, as it might with any feature.",
                "To ask about later dates than the model has seen, pass --order-by.",
            )
        return None
    name = max(times, key=lambda name: (times[name].evidence, times[name].shared))
    _follow(ties, times[name], X, y)
    ties.columns.append(name)
    if others := [each.dates.name for other, each in times.items() if other != name]:
        ties.note(f"The rows are also tied by {listed(others)}, but less clearly.")
    return times[name].entity


def _follow(ties: Ties, timeline: Timeline, X: pd.DataFrame, y: pd.Series) -> None:
    """Make the folds follow a date that was found, and say how the user can take over."""
    dates = timeline.dates.dropna()
    name = dates.name
    y = y[dates.index]
    entity = None if timeline.entity is None else X.loc[dates.index, timeline.entity.name]
    ties.labels["order_by"] = timeline.dates
    times = _set_times(ties, dates, entity)
    column = shlex.quote(str(name)) if name in X else "DATE"
    joining = "" if name in X else "join those columns into one, DATE, and "
    advice = f"To set the gap yourself, {joining}pass --order-by {column} with --horizon."
    overlap = _set_horizon(ties, times, entity, y, advice)
    if entity is not None:
        what = f"The file is a panel of {quoted(entity.name)}"
    elif timeline.evidence == Evidence.SHARED:
        what = "Rows of the same or nearby dates share their outcomes"
    else:
        what = "The file is a time series"
    as_panel = ""
    if entity is not None and np.median(np.bincount(times)) >= FEWEST_ASSETS:
        options = f"--period {column} {_panel_options(times, entity, y, overlap)}"
        as_panel = f"To measure it as a panel, within each date, {joining}pass {options}"
    ties.notes.insert(0, Note(f"{what}, so the folds follow {quoted(name)}.", as_panel))
    if n_undated := len(X) - len(dates):
        ties.note(f"Left out for having no {quoted(name)}: {counted(n_undated, 'row')}.")


def _set_times(ties: Ties, dates: pd.Series, entity: pd.Series | None) -> Array:
    """Return each row's position in time. Dates that are one period are replaced by it."""
    times = places_in_time(dates, entity)
    if times.max() + 1 < dates.nunique():
        rows = ties.labels["order_by"].index
        ties.labels["order_by"] = pd.Series(times, dates.index, name=dates.name).reindex(rows)
    return times


def _set_horizon(
    ties: Ties, times: Array, entity: pd.Series | None, y: pd.Series, advice: str
) -> Overlap:
    """Leave a gap for as long as the targets seem to overlap, and say so.

    An unclear overlap counts up to a tenth of the times, or a third if that is a usual horizon.
    A trend or a level resembles its past for longer, and no gap would help.
    """
    entities = np.zeros_like(times) if entity is None else positions_of(entity) + 1
    overlaps = (
        find_overlap(times, entities, outcome, slight=SLIGHT, n_errors=BY_CHANCE)
        for outcome in outcomes_of(y)
    )
    overlap = max(overlaps, key=lambda each: (each.is_clear and each.steps > 1, each.steps))
    n_times = int(times.max()) + 1
    if overlap.is_clear or overlap.steps <= max(n_times // 10, min(n_times // 3, USUAL_HORIZONS)):
        ties.horizon = overlap.steps
    if ties.horizon > 1:
        found = f"Each target seems to reach over {ties.horizon:,} times"
        if not overlap.is_clear:
            found = (
                "The data cannot tell how far each target reaches, but it resembles its past for "
                f"{ties.horizon:,} times"
            )
        ties.horizon = span_of(times, entities, ties.horizon)
        gap = counted(ties.horizon - 1, "time")
        ties.note(f"{found}, so training stops {gap} short of each test.", advice)
    elif not overlap.is_clear:
        ties.note(
            "The target resembles its past for long, and the data cannot tell whether that is "
            "overlap, so training runs up to each test.",
            advice,
        )
    return overlap


def _panel_options(times: Array, entity: pd.Series, y: pd.Series, pooled: Overlap) -> str:
    """Return what a run with --period needs besides, so that it is not refused."""
    assets = positions_of(entity)
    has_assets = not (entity.hasnans or pd.MultiIndex.from_arrays([times, assets]).has_duplicates)
    overlaps = [pooled, overlap_within_periods(times, assets, y)] if has_assets else [pooled]
    options = [f"--asset {shlex.quote(str(entity.name))}"] if has_assets else []
    if (steps := max(each.steps if each.is_clear else 1 for each in overlaps)) > 1:
        options.append(f"--horizon {steps}")
    elif not overlaps[-1].is_clear:
        options.append("--horizon N, where N is how many dates ahead the target reaches")
    return " ".join(options or ["--horizon 1"])
