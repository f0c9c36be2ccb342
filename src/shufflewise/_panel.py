"""Panels: periods by assets, in any row order, with a target that may overlap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array, counted, quoted, untargeted
from shufflewise._errors import BadInput
from shufflewise._periods import order_periods

FEWEST_ASSETS, ENOUGH_ASSETS = 3, 5
OVERLAPPING = 0.25  # An autocorrelation that one-period returns never come near.
LONGEST_LAG = 36
ASSETS_CHECKED = 1000


@dataclass(frozen=True)
class Panel:
    calendar: pd.Index
    """Every period's label, in time order."""
    stated_horizon: int | None
    autocorrelation: float | None = None
    """Of the target's rank with the same asset's a period earlier. None without assets."""
    apparent_horizon: int = 1
    """1 unless the target overlaps."""

    @property
    def horizon(self) -> int:
        return self.stated_horizon or self.apparent_horizon

    @property
    def notes(self) -> list[str]:
        if self.apparent_horizon <= (self.stated_horizon or 1):
            return []
        used = "the intervals assume so"
        if self.stated_horizon:
            used = f"horizon={self.stated_horizon} was used as given, and may leak"
        return [f"The target seems to reach {self.apparent_horizon} periods ahead; {used}."]

    def require_known_horizon(self) -> None:
        """A horizon that is too short lets training rows see the test periods' outcomes."""
        if self.stated_horizon:
            return
        if self.autocorrelation is None:
            raise BadInput(
                "Pass horizon (how many periods ahead the target reaches), or asset labels that "
                "recur from one period to the next, so that the target can be checked for overlap. "
                "Otherwise training could see the future."
            )
        if self.apparent_horizon > 1:
            raise BadInput(
                f"The target overlaps from one period to the next (autocorrelation "
                f"{self.autocorrelation:.2f}), so training could see the future. Pass horizon: how "
                f"many periods ahead it reaches. The data suggest horizon={self.apparent_horizon}."
            )


def read_panel(
    labels: Any, assets: Array | None, target: Array | None, horizon: int | None
) -> tuple[Panel, Array, Array, list[str]]:
    """Return the panel, each row's period, the usable rows in time order, and notes."""
    periods, calendar = order_periods(labels, "period")
    rows, codes = in_time_order(periods, assets, calendar)
    rows, notes = _usable(rows, periods, target)
    panel = Panel(calendar, horizon)
    if codes is not None and target is not None:
        panel = Panel(calendar, horizon, *find_overlap(periods[rows], codes[rows], target[rows]))
    return panel, periods, rows, notes + panel.notes


def in_time_order(periods: Array, assets: Array | None, calendar: pd.Index) -> tuple[Array, Any]:
    """Return the rows in order, and a code for each row's asset."""
    if assets is None:
        return np.argsort(periods, kind="stable"), None
    # Sorting by asset too makes the result the same for any order of the rows.
    codes, names = pd.factorize(assets)
    codes = np.argsort(np.argsort(names.astype(str)))[codes]
    rows = np.argsort(periods * len(names) + codes, kind="stable")
    if (repeats := (np.diff(periods[rows]) == 0) & (np.diff(codes[rows]) == 0)).any():
        row = rows[repeats.argmax()]
        raise BadInput(
            f"asset {quoted(assets[row])} appears more than once in period "
            f"{quoted(calendar[periods[row]])}. A panel has one row for each pair."
        )
    return rows, codes


def _usable(rows: Array, periods: Array, target: Array | None) -> tuple[Array, list[str]]:
    kept = rows if target is None else rows[~pd.isna(target)[rows]]
    is_thin, notes = thin_periods(np.bincount(periods[kept], minlength=1))
    return kept[~is_thin[periods[kept]]], untargeted(len(rows) - len(kept)) + notes


def thin_periods(sizes: Array) -> tuple[Array, list[str]]:
    """Return which periods have too few assets to rank, and a note if there are any."""
    if sizes.max() == 1:
        raise BadInput(
            "Each period has one row, so this is a time series, not a panel. Leave period out, "
            "and use cv=TimeSeriesSplit() on rows in time order (--order-by in the command)."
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


def find_overlap(periods: Array, assets: Array, target: Array) -> tuple[float | None, int]:
    """Return the target's autocorrelation at lag 1, and the horizon that its lags suggest.

    Overlap makes the autocorrelation fall in a straight line, which bends at the horizon.
    """
    by_period = pd.Series(pd.factorize(target, sort=True)[0]).groupby(periods)
    ranks = by_period.rank().to_numpy() / (by_period.transform("size").to_numpy() + 1) - 0.5
    step = 1 + int(assets.max()) // ASSETS_CHECKED
    chosen = assets % step == 0
    grid, present = np.zeros((2, periods.max() + 1, assets.max() // step + 1))
    cells = periods[chosen], assets[chosen] // step
    grid[cells], present[cells] = ranks[chosen], 1
    lags = range(min(LONGEST_LAG, max(2, len(grid) // 3)) + 2)
    sums, counts = (
        np.array([np.vdot(each[lag:], each[: max(0, len(each) - lag)]) for lag in lags])
        for each in (grid, present)
    )
    if not (counts[1] and sums[0]):
        return None, 1
    correlations = sums / np.maximum(counts, 1) / (sums[0] / counts[0])
    first, is_coarse = float(correlations[1]), len(by_period.obj.unique()) <= 3
    # In a small panel, chance alone can give a large autocorrelation.
    if first <= max(OVERLAPPING / (2 if is_coarse else 1), 2.5 / np.sqrt(counts[1])):
        return first, 1
    bend = 2 + int(np.diff(correlations, 2)[1:].argmax())
    # A coarse target, such as up or down, fades in a curve that has no bend.
    return first, max(bend, int((correlations < first / 12).argmax())) if is_coarse else bend
