"""The plot of effects: a small panel for each of the top features, all on one scale."""

from collections.abc import Hashable
from datetime import date, timedelta
from math import ceil
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shufflewise._result.importance import Importance
from shufflewise._result.report.style import DASHES, LINES, MARKERS, NARROW
from shufflewise._result.text import shortened
from shufflewise._utils.arrays import Array

MOST_PANELS = 9
"""More would be too small to read on one page."""
PANEL_HEIGHT = 2.3
"""Inches, with a title and slanted names of levels."""
LETTERS_PER_INCH = 11
"""Of a title."""
LONGEST_LEVEL = 14
"""Letters. Longer names would leave no room for the curve."""
LEVELS_PER_INCH = 6
"""More names would overlap, even upright."""
BARS = 0.16
"""The share of a panel's height that shows where the rows are."""
N_BARS = 10
"""About two of a grid's values to a bar."""
FEW_DAYS = 3
"""Within so many, the time of day tells ticks apart."""
MISSING = "missing"
PALE = "#cfcfcf"


def effects_height(result: Importance, top: int, width: float) -> float:
    """Return the inches that the panels need in a figure so many inches wide."""
    n_panels = max(1, len(traced(result, top)))
    return 0.4 + PANEL_HEIGHT * ceil(n_panels / _n_columns(width, n_panels))


def traced(result: Importance, top: int) -> list[Hashable]:
    """Return the most important features that have a curve."""
    if result.effects is None:
        return []
    return list(result.to_frame()["direction"].dropna().index[: min(top, MOST_PANELS)])


def draw_effects_at(result: Importance, top: int, ax: Axes) -> None:
    """Share out the place of `ax`, which becomes the first panel, among the top features."""
    assert result.effects is not None
    assert result._effect_scales is not None
    assert result._directions is not None
    place, figure = ax.get_subplotspec(), ax.figure
    names = traced(result, top if place else 1)
    width = figure.bbox.width / figure.dpi / (place.get_geometry()[1] if place else 1)
    n_columns, panels = _n_columns(width, len(names)), [ax]
    if place and len(names) > 1:
        grid = place.subgridspec(ceil(len(names) / n_columns), n_columns)
        ax.set_subplotspec(grid[0])
        panels += [figure.add_subplot(grid[k], sharey=ax) for k in range(1, len(names))]

    points = result.effects.assign(share=result._effect_shares)
    points["place"] = result.by_split.columns.get_indexer(pd.Index(points["feature"].to_numpy()))
    places = [result.feature_names.index(name) for name in names]
    points = _of_most_moved_classes(points[points["place"].isin(places)])
    inches = width / n_columns - 0.4
    for number, (panel, name, j) in enumerate(zip(panels, names, places, strict=True)):
        _draw_panel(panel, points[points["place"] == j], result._effect_scales[j], inches)
        title = shortened(name, max(LONGEST_LEVEL, int(LETTERS_PER_INCH * inches) - 7))
        panel.set_title(f"{title}: {result._directions[j]}", size=10, loc="left", parse_math=False)
        if number % n_columns:
            panel.tick_params(labelleft=False)
        else:
            label = shortened(f"Mean {result._effect_quantity}", 32)
            panel.set_ylabel(label, size=8, parse_math=False)

    low, high = points["prediction"].min(), points["prediction"].max()
    if low == high:
        low, high = low - 1, high + 1
    span = high - low
    ax.set_ylim(low - 1.7 * BARS * span, high + 0.08 * span)
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high)
    ax.set_yticks([each for each in ticks if low - 0.1 * span <= each <= high + 0.08 * span])
    if "class" in points:
        _name_classes(ax, list(points["class"].unique()), 3 if width < NARROW else len(LINES))


def _n_columns(width: float, n_panels: int) -> int:
    return min(n_panels, 2 if width < NARROW or n_panels == 4 else 3)


def _of_most_moved_classes(points: pd.DataFrame) -> pd.DataFrame:
    """Keep as many classes as there are lines that can be told apart."""
    if "class" not in points:
        return points
    curves = points.groupby(["class", "place"], sort=False)["prediction"]
    moves = (curves.max() - curves.min()).groupby(level=0, sort=False).sum()
    return points[points["class"].isin(moves.nlargest(len(LINES)).index)]


def _draw_panel(ax: Axes, points: pd.DataFrame, scale: str, inches: float) -> None:
    """Draw a curve for each class, over bars for the rows that each value stands for."""
    ax.tick_params(labelsize=8)
    curves = [points]
    if "class" in points:
        curves = [own for _, own in points.groupby("class", sort=False)]
    values, shares = curves[0]["value"].tolist(), curves[0]["share"].to_numpy()
    n_known = len(values) - bool(pd.isna(values[-1]))
    if isinstance(values[0], timedelta):
        values = [each / timedelta(days=1) for each in values[:n_known]] + values[n_known:]
        ax.set_xlabel("days", size=8)
    x = _on_a_line(values[:n_known]) if scale == "numbers" and n_known > 2 else None
    if x is None:
        x = np.arange(len(values))
        _name_levels(ax, values, inches, is_ordered=scale != "levels")
        _draw_bars(ax, x - 0.35, np.full(len(x), 0.7), shares)
    else:
        x = _lay_line(ax, x, shares, isinstance(values[0], date), inches)
    for own, colour, dashes, marker in zip(curves, LINES, DASHES, MARKERS, strict=False):
        y = own["prediction"].to_numpy()
        style: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 4}
        if scale == "levels":
            style["linestyle"] = "none"
        else:
            style |= {"linestyle": dashes, "markersize": 2.5}
        ax.plot(x[:n_known], y[:n_known], label="curve", **style)
        ax.plot(x[n_known:], y[n_known:], marker, color=colour, mfc="white", markersize=5)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#e8e8e8")
    ax.set_axisbelow(True)


def _on_a_line(values: list[Any]) -> Array | None:
    """Return where numbers or dates lie. Other ordered values are drawn evenly spaced."""
    if all(isinstance(each, date) for each in values):
        clock = pd.DatetimeIndex([pd.Timestamp(each).tz_localize(None) for each in values])
        return np.asarray((clock - pd.Timestamp("1970")) / pd.Timedelta(days=1))
    if all(isinstance(each, Real) for each in values):
        x = np.array(values, float)
        return x if (np.diff(x) > 0).all() else None
    return None


def _lay_line(ax: Axes, x: Array, shares: Array, are_dates: bool, inches: float) -> Array:
    """Draw the axis and a histogram. Return the points' places, with any gap's off to the right."""
    span, has_gap = x[-1] - x[0], len(shares) > len(x)
    n_ticks = max(2, int((1.5 if has_gap else 2) * inches))
    if are_dates:
        ticks = [x[0] + 0.15 * span, x[-1] - 0.15 * span]  # Wide labels would overhang the ends.
        layout = "%Y-%m-%d" if span > FEW_DAYS else "%d %b %H:%M"
        labels = list(pd.to_datetime(ticks, unit="D").strftime(layout))
    else:
        spaced = MaxNLocator(n_ticks, steps=[1, 2, 5, 10]).tick_values(x[0], x[-1])
        ticks = [each for each in spaced if x[0] - 0.02 * span <= each <= x[-1] + 0.02 * span]
        labels = [_as_number(round(each / span, 12) * span) for each in ticks]
    # The bars are even, and each takes the rows of the values that lie in it.
    heights, edges = np.histogram(x, N_BARS, weights=shares[: len(x)])
    lefts = edges[:-1]
    if has_gap:
        x = np.append(x, x[-1] + 0.3 * span)
        lefts, heights = np.append(lefts, x[-1] - span / N_BARS / 2), np.append(heights, shares[-1])
        ticks, labels = [*ticks, x[-1]], [*labels, MISSING]
    _draw_bars(ax, lefts, np.full(len(lefts), 0.92 * span / N_BARS), heights)
    _set_ticks(ax, ticks, labels, inches)
    return x


def _draw_bars(ax: Axes, lefts: Array, widths: Array, shares: Array) -> None:
    heights = BARS * shares / shares.max()
    for left, width, height in zip(lefts, widths, heights, strict=True):
        if height:
            ax.axvspan(left, left + width, ymax=height, color=PALE, linewidth=0)


def _name_levels(ax: Axes, values: list[Any], inches: float, is_ordered: bool) -> None:
    """Levels without an order all need their names. Among others, some show where the rest lie."""
    step = ceil(len(values) / (LEVELS_PER_INCH * inches)) if is_ordered else 1
    places = list(range(len(values) - 1, -1, -step))[::-1]
    _set_ticks(ax, places, [shortened(_as_text(values[k]), LONGEST_LEVEL) for k in places], inches)
    if len(places) > LEVELS_PER_INCH * inches:
        ax.tick_params(axis="x", labelsize=6)
    ax.set_xlim(-0.6, len(values) - 0.4)


def _as_text(value: Any) -> str:
    if pd.isna(value) is True:
        return MISSING
    return _as_number(value) if isinstance(value, float) else str(value).removesuffix(" 00:00:00")


def _as_number(value: float) -> str:
    """Four digits may be a year, so they get no separator."""
    return format(value, "z,.8g" if abs(value) >= 10_000 else "z.7g")


def _set_ticks(ax: Axes, ticks: list[Any], labels: list[str], inches: float) -> None:
    """Slant the labels if they would touch, and stand them upright if they still would."""
    style: dict[str, Any] = {}
    if len(labels) * (1 + max(map(len, labels), default=0)) > 1.3 * LETTERS_PER_INCH * inches:
        angle = 90 if len(labels) > LEVELS_PER_INCH * inches * 0.7 else 45
        style = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, parse_math=False, **style)


def _name_classes(ax: Axes, classes: list[Hashable], n_columns: int) -> None:
    """Labels are set afterwards, since matplotlib hides any that start with an underscore."""
    lines = ax.get_legend_handles_labels()[0]
    style: dict[str, Any] = {
        "frameon": False,
        "fontsize": 9,
        "columnspacing": 1,
        "ncols": n_columns,
    }
    is_alone = isinstance(ax.figure, Figure) and ax.figure.get_constrained_layout()
    style["loc"] = "outside upper center" if is_alone else "upper center"
    legend = ax.figure.legend(lines, ["label"] * len(lines), **style)
    for text, name in zip(legend.get_texts(), classes, strict=True):
        text.set(text=shortened(name, LONGEST_LEVEL), parse_math=False)
