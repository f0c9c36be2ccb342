"""Panels: periods by assets, in any row order, with a target that may overlap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._data.horizon import target_ends, usual_span
from shufflewise._data.overlap import Overlap, overlap_within_periods
from shufflewise._data.periods import read_periods
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import counted, quoted, untargeted

FEWEST_ASSETS = 3
"""In a period. Two assets always correlate perfectly, one way or the other."""
ENOUGH_ASSETS = 5
"""Where most periods have twice as many, those with fewer would only add noise."""
MARGIN = 2
"""An unclear horizon may be so many times the lag at which the autocorrelation fades by chance."""


@dataclass(frozen=True)
class Panel:
    """What is known of a panel as a whole: its calendar, and how far ahead its target reaches."""

    calendar: pd.Index
    """Every period's label, in time order."""
    stated_horizon: int | None
    overlap: Overlap
    span: int
    """How many of the calendar's periods the horizon covers, since assets may skip some."""
    doubt: str
    """Why some periods may be one, if the data cannot tell."""

    @property
    def horizon(self) -> int:
        """The stated horizon, or else the one that was found, in an asset's own steps."""
        return self.stated_horizon or self.overlap.steps

    def notes(self) -> Iterator[str]:
        """Yield what a reader should know of the calendar and the horizon."""
        if self.doubt:
            found = f"{self.doubt} They count as two."
            yield Note(found, "Pass asset to settle it.", "Pass --asset to settle it.")
        steps = self.overlap.steps
        if (self.stated_horizon or 1) >= (steps if self.overlap.is_clear else MARGIN * steps):
            return
        found = (
            f"The target seems to reach {steps} periods ahead"
            if self.overlap.is_clear
            else "The data cannot tell how far ahead the target reaches, but it resembles its "
            f"past for {steps} periods or so"
        )
        if self.stated_horizon:
            yield f"{found}; a horizon of {self.stated_horizon} was used as given, and may leak."
        elif self.overlap.is_clear:
            yield f"{found}; the intervals assume so."
        else:
            found += "; the intervals allow for that many."
            yield Note(found, "If you know, pass horizon.", "If you know, pass --horizon.")

    def require_known_horizon(self) -> None:
        """Refuse to fit with a guessed horizon. One too short shows training the test outcomes."""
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

    labels: Array | pd.Categorical
    """Each entry's period, as the caller wrote it."""
    assets: Array
    """A code for each entry's asset, or -1 if it is unknown."""
    target: Array | None
    n_rows: Array
    n_targeted: Array
    """How many of an entry's rows have a target."""


@dataclass(frozen=True)
class Layout:
    """A panel, and where each entry lies in it."""

    panel: Panel
    periods: Array
    ends: Array
    """The first period that shares no time with the entry's target."""
    is_usable: Array
    """Whether the entry has a target, and its period has enough assets to rank."""
    notes: list[str]


def read_panel(
    labels: Array | pd.Categorical, assets: Array | None, target: Array | None, horizon: int | None
) -> tuple[Layout, Array]:
    """Return the layout of a table in memory, and its usable rows in time order."""
    ones = np.ones(len(labels), int)
    codes = np.full(len(labels), -1) if assets is None else asset_codes(assets)
    n_targeted = ones if target is None else pd.notna(target).astype(int)
    layout = lay_out(Entries(labels, codes, target, ones, n_targeted), horizon)
    rows = in_time_order(layout.periods, assets, layout.panel.calendar)
    return layout, rows[layout.is_usable[rows]]


def lay_out(entries: Entries, horizon: int | None) -> Layout:
    """Put the periods in order, leave out those too thin to rank, and look for overlap."""
    found = read_periods(entries.labels, "period", entries.assets, entries.n_rows)
    periods, assets = found.places, entries.assets
    is_thin, thin_notes = _thin_periods(np.bincount(periods, entries.n_targeted))
    is_usable = (entries.n_targeted > 0) & ~is_thin[periods]

    has_asset = assets >= 0
    is_followed = is_usable & has_asset
    overlap = Overlap()
    if entries.target is not None and is_followed.any():
        target = pd.Series(entries.target[has_asset]).where(is_usable[has_asset])
        overlap = overlap_within_periods(periods[has_asset], assets[has_asset], target)
    span = steps = horizon or overlap.steps
    ends = periods + steps
    if is_followed.any():
        ends[has_asset] = target_ends(periods[has_asset], assets[has_asset], steps)
        span = usual_span((ends - periods)[is_followed], assets[is_followed])

    panel = Panel(found.calendar, horizon, overlap, span, found.doubt)
    notes = untargeted(int(entries.n_rows.sum() - entries.n_targeted.sum()))
    return Layout(panel, periods, ends, is_usable, [*notes, *thin_notes, *panel.notes()])


def asset_codes(assets: Array) -> Array:
    """Number the assets by name, so that no result depends on the order of the rows."""
    codes, names = pd.factorize(assets)
    return np.asarray(np.argsort(np.argsort(names.astype(str)))[codes])


def in_time_order(periods: Array, assets: Array | None, calendar: pd.Index) -> Array:
    """Return the rows in order of period, and of asset within it."""
    if assets is None:
        return np.argsort(periods, kind="stable")
    codes = asset_codes(assets)
    cells = periods * (codes.max() + 1) + codes
    rows = np.argsort(cells, kind="stable")
    is_repeated = np.diff(cells[rows]) == 0
    if is_repeated.any():
        row = rows[is_repeated.argmax()]
        raise BadInput(
            f"asset {quoted(assets[row])} appears more than once in period "
            f"{quoted(calendar[periods[row]])}. A panel has one row for each pair."
        )
    return rows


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
    is_thin = sizes < least
    if is_thin.all():
        raise BadInput(
            f"No period has {least} assets with a target, the fewest that can be ranked."
        )
    count = int(np.count_nonzero(sizes[is_thin]))
    note = f"Left out for having fewer than {least} assets: {counted(count, 'period')}."
    return is_thin, [note] if count else []
