"""Panels: periods by assets, in any row order, with a target that may overlap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.overlap import Overlap, find_overlap
from shufflewise._data.periods import read_periods
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import counted, quoted, untargeted

FEWEST_ASSETS, ENOUGH_ASSETS = 3, 5
OVERLAPPING = 0.25  # An autocorrelation that one-period returns never come near.
BY_CHANCE = 2.5  # Standard errors. In a small panel, chance gives large autocorrelations.
MARGIN = 2  # An autocorrelation can fade by chance well before the horizon.
MOST_ROWS = 0.9  # The intervals allow for the reach of so many, lest one sparse asset decide.


@dataclass(frozen=True)
class Panel:
    calendar: pd.Index
    """Every period's label, in time order."""
    stated_horizon: int | None
    overlap: Overlap = Overlap()  # noqa: RUF009 (it is frozen)
    span: int = 1
    """How many of the calendar's periods the horizon covers, since assets may skip some."""
    doubt: str = ""
    """Why some periods may be one, if the data cannot tell."""

    @property
    def horizon(self) -> int:
        """In an asset's own steps."""
        return self.stated_horizon or self.overlap.steps

    @property
    def notes(self) -> list[str]:
        notes: list[str] = []
        if self.doubt:
            found = f"{self.doubt} They count as two."
            notes.append(Note(found, "Pass asset to settle it.", "Pass --asset to settle it."))
        steps = self.overlap.steps
        if (self.stated_horizon or 1) >= (steps if self.overlap.is_clear else MARGIN * steps):
            return notes
        found, used = f"The target seems to reach {steps} periods ahead", "the intervals assume so"
        if not self.overlap.is_clear:
            found = (
                "The data cannot tell how far ahead the target reaches, but it resembles its past "
                f"for {steps} periods or so"
            )
            used = "the intervals allow for that many"
        if self.stated_horizon:
            used = f"a horizon of {self.stated_horizon} was used as given, and may leak"
        if self.stated_horizon or self.overlap.is_clear:
            return [*notes, f"{found}; {used}."]
        return [
            *notes,
            Note(f"{found}; {used}.", "If you know, pass horizon.", "If you know, pass --horizon."),
        ]

    def require_known_horizon(self) -> None:
        """A horizon that is too short lets training rows see the test periods' outcomes."""
        if self.doubt:
            raise BadInput(
                f"{self.doubt} Pass asset, give each period one date, or number the periods. "
                "Otherwise training could see the future."
            )
        if self.stated_horizon:
            return
        if self.overlap.autocorrelation is None:
            raise BadInput(
                "Pass horizon (how many periods ahead the target reaches), or asset labels that "
                "recur from one period to the next, so that the target can be checked for overlap. "
                "Otherwise training could see the future."
            )
        if self.overlap.steps > 1:
            advice = f"The data suggest horizon={self.overlap.steps}."
            raise BadInput(
                f"The target overlaps from one period to the next (autocorrelation "
                f"{self.overlap.autocorrelation:.2f}), so training could see the future. Pass "
                "horizon: how many periods ahead it reaches. "
                + (advice if self.overlap.is_clear else "The data cannot tell how many.")
            )


@dataclass(frozen=True)
class Entries:
    """A table's rows. Where they are too many to hold, one entry may stand for several."""

    labels: Any
    assets: Array
    """A code for each entry's asset, or -1 if it is unknown."""
    target: Array | None
    n_rows: Array
    n_targeted: Array


@dataclass(frozen=True)
class Layout:
    """A panel, and where each entry lies in it."""

    panel: Panel
    periods: Array
    ends: Array
    """The first period that shares no time with the entry's target."""
    is_usable: Array
    notes: list[str]


def read_panel(
    labels: Any, assets: Array | None, target: Array | None, horizon: int | None
) -> tuple[Layout, Array]:
    """Return the layout of a table in memory, and its usable rows in time order."""
    ones = np.ones(len(labels), int)
    codes = -ones if assets is None else asset_codes(assets)
    n_targeted = ones if target is None else ones - pd.isna(target)
    layout = lay_out(Entries(labels, codes, target, ones, n_targeted), horizon)
    rows = in_time_order(layout.periods, assets, layout.panel.calendar)
    return layout, rows[layout.is_usable[rows]]


def lay_out(entries: Entries, horizon: int | None) -> Layout:
    found = read_periods(entries.labels, "period", entries.assets, entries.n_rows)
    periods, assets = found.places, entries.assets
    is_thin, thin_notes = _thin_periods(np.bincount(periods, entries.n_targeted))
    is_usable = (entries.n_targeted > 0) & ~is_thin[periods]

    overlap, known = Overlap(), assets >= 0
    if entries.target is not None and (is_usable & known).any():
        target = pd.Series(entries.target[known]).where(is_usable[known])
        overlap = overlap_within_periods(periods[known], assets[known], target)
    span = steps = horizon or overlap.steps
    ends = periods + steps
    if (is_usable & known).any():
        ends[known] = _ends(periods[known], assets[known], steps)
        span = _usual_reach((ends - periods)[is_usable & known], assets[is_usable & known])

    panel = Panel(found.calendar, horizon, overlap, span, found.doubt)
    notes = untargeted(int(entries.n_rows.sum() - entries.n_targeted.sum()))
    return Layout(panel, periods, ends, is_usable, notes + thin_notes + panel.notes)


def asset_codes(assets: Array) -> Array:
    """Number the assets by name, so that no result depends on the order of the rows."""
    codes, names = pd.factorize(assets)
    return np.asarray(np.argsort(np.argsort(names.astype(str)))[codes])


def in_time_order(periods: Array, assets: Array | None, calendar: pd.Index) -> Array:
    """Return the rows in order of period, and of asset within it."""
    if assets is None:
        return np.argsort(periods, kind="stable")
    codes = asset_codes(assets)
    rows = np.argsort(periods * (codes.max() + 1) + codes, kind="stable")
    if (repeats := (np.diff(periods[rows]) == 0) & (np.diff(codes[rows]) == 0)).any():
        row = rows[repeats.argmax()]
        raise BadInput(
            f"asset {quoted(assets[row])} appears more than once in period "
            f"{quoted(calendar[periods[row]])}. A panel has one row for each pair."
        )
    return rows


def span_of(periods: Array, assets: Array, horizon: int) -> int:
    """Return how many periods `horizon` of an asset's own steps cover, for most rows."""
    periods, assets = np.unique([periods, assets], axis=1)
    return _usual_reach(_ends(periods, assets, horizon) - periods, assets)


def _usual_reach(reaches: Array, assets: Array) -> int:
    by_asset = pd.Series(reaches).groupby(assets).transform("median")
    return int(by_asset.quantile(MOST_ROWS, interpolation="lower"))


def _ends(periods: Array, assets: Array, horizon: int) -> Array:
    """Return the period of each row's asset `horizon` rows later.

    Past its last row, an asset is taken to go on at its average pace.
    """
    order = np.argsort(assets * (periods.max() + 1) + periods, kind="stable")
    times, sizes = periods[order], np.bincount(assets)
    size, last = sizes[assets[order]], np.cumsum(sizes)[assets[order]] - 1
    pace = np.maximum(1, (times[last] - times[last - size + 1]) / np.maximum(1, size - 1))
    later = np.arange(len(order)) + horizon
    ends = np.empty_like(periods)
    ends[order] = times[np.minimum(later, last)] + np.ceil(np.maximum(0, later - last) * pace)
    return ends


def _thin_periods(sizes: Array) -> tuple[Array, list[str]]:
    """Return which periods have too few assets to rank, and a note if there are any."""
    if sizes.max() == 1:
        raise BadInput(
            Note(
                "Each period has one row, so this is a time series, not a panel.",
                "Leave period out, and use cv=TimeSeriesSplit() on rows in time order.",
                in_command="Pass --order-by in place of --period.",
            )
        )
    is_wide = (sizes >= 2 * ENOUGH_ASSETS).sum() > np.count_nonzero(sizes) / 2
    least = ENOUGH_ASSETS if is_wide else FEWEST_ASSETS
    if (is_thin := sizes < least).all():
        raise BadInput(
            f"No period has {least} assets with a target, the fewest that can be ranked."
        )
    count = int(np.count_nonzero(sizes[is_thin]))
    note = f"Left out for having fewer than {least} assets: {counted(count, 'period')}."
    return is_thin, [note] if count else []


def overlap_within_periods(periods: Array, assets: Array, target: pd.Series) -> Overlap:
    """Judge by the target's rank within each period, since that is what a panel scores."""
    codes, values = pd.factorize(target, sort=True)
    by_period = pd.Series(np.where(codes < 0, np.nan, codes)).groupby(periods)
    ranks = (by_period.rank() / (by_period.transform("count") + 1)).to_numpy()
    # A coarse target, such as up or down, shows less of its overlap.
    slight = OVERLAPPING / 2 if len(values) <= 3 else OVERLAPPING
    return find_overlap(periods, assets, ranks, slight=slight, n_errors=BY_CHANCE)
