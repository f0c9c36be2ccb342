"""Plots of a result. They draw on the axes that they are given, and change no setting.

Text from the user is drawn with `parse_math=False`, or a `$` in a name would start a formula.
"""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from shufflewise._result.importance import Importance
from shufflewise._result.report.effect_plots import draw_effects_at, effects_height
from shufflewise._result.report.style import BLUE, DASHES, GREY, LINES, NARROW, ORANGE
from shufflewise._result.text import UNMOVED, cells, shortened
from shufflewise._utils.arguments import require_whole
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import printable, quoted, suggestion

MOST_DOTS = 30
"""More single shuffles than this would merge into a smear."""
WIDTH = 7.2
"""Inches that fill the page's column."""
PHONE_WIDTH = 3.9
"""Inches at which a phone shows the text at its true size."""
LINE_HEIGHT = 3.6
"""Inches, for a plot of lines."""
LETTERS_PER_INCH = 4.4 / 0.775
"""Of a name, for each inch of the axes' width. Names then take about a third of the figure."""
FEWEST_LETTERS = 12
"""Shorter stubs of names cannot be told apart."""
DATES_PER_INCH = 0.6
"""More would overlap."""
BAR = 0.38
"""A bar's thickness in rows, so that two leave a gap before the next feature's."""


def plot(result: Importance, kind: str, top: int, ax: Axes | None) -> Axes:
    """Check the arguments of `Importance.plot`, and draw."""
    if kind not in KINDS:
        raise BadInput(f"kind={quoted(kind)} is not a plot. {suggestion(kind, KINDS)}")
    require_whole("top", top, 1)
    if lacks(result, kind):
        raise BadInput(f"kind={quoted(kind)} needs {lacks(result, kind)}.")
    ax = new_axes(ax, height(result, kind, top))
    KINDS[kind](result, top, ax)
    return ax


def new_axes(ax: Axes | None, inches_high: float) -> Axes:
    """Return the axes to draw on, which are those of a new figure unless some are given."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(WIDTH, inches_high), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def lacks(result: Importance, kind: str) -> str:
    """Say what a plot needs that this result does not have, or return "" if it has all."""
    if kind == "impurity" and result._impurity is None:
        return "a tree model that stores split gains"
    if kind == "effects" and (result.effects is None or result.effects.empty):
        return "effects=True, and a feature with a curve"
    if kind == "clusters" and result.twins.empty:
        return "twins, and none were found"
    return "a panel (period)" if kind in ("over_time", "baseline") and not result.is_panel else ""


def height(result: Importance, kind: str, top: int, width: float = WIDTH) -> float:
    """Return the inches that keep a plot legible: some for its labels, and some for each row."""
    if kind == "effects":
        return effects_height(result, top, width)
    n_rows = min(top, len(result.twins if kind == "clusters" else result.feature_names))
    if kind == "clusters":
        return 2.4 + 0.24 * n_rows
    return {"importance": 1.5 + 0.27 * n_rows, "impurity": 1.5 + 0.3 * n_rows}.get(
        kind, LINE_HEIGHT
    )


def _importance(result: Importance, top: int, ax: Axes) -> None:
    """Draw each mean drop with its interval, and the single shuffles just below."""
    frame = result.to_frame().iloc[:top]
    places = np.arange(len(frame))
    drops = result.importances[result.by_split.columns.get_indexer(frame.index), :MOST_DOTS]
    ax.axvline(0, color=GREY, linewidth=0.8)
    if drops.shape[1] > 1:
        below = places.repeat(drops.shape[1]) + 0.3
        ax.scatter(drops, below, s=22, color=ORANGE, marker="|", lw=0.9, label="one shuffle")
    for verdict, rows in frame.assign(place=places).groupby("verdict", sort=False):
        colour = BLUE if verdict in ("signal", "untested") else GREY
        fill = colour if verdict == "signal" else "white"
        marker = "x" if verdict in UNMOVED else "o"
        ax.hlines(rows["place"], rows["ci_low"], rows["ci_high"], color=colour, linewidth=1.6)
        ax.plot(rows["importance"], rows["place"], marker, color=colour, mfc=fill, label=verdict)
    name_rows(ax, frame.index, len(result.feature_names))
    show_figures(ax, places, cells(frame)["importance"])
    interval = ", with 95% interval" if frame["ci_low"].notna().any() else ""
    ax.set_xlabel(printable(f"Drop in {result.scoring}{interval}"), parse_math=False)
    legend(ax, ax.get_legend_handles_labels()[0], 2 if width_of(ax) < NARROW else 4)


def _impurity(result: Importance, top: int, ax: Axes) -> None:
    """Draw both shares, for the features that are largest by either."""
    frame = result.to_frame()
    gains = frame["importance"].clip(lower=0)
    frame["held_out"] = gains / (gains.sum() or 1)
    larger_share = frame[["held_out", "impurity"]].max(axis=1).to_numpy()
    frame = frame.iloc[np.sort(np.argsort(-larger_share)[:top])]
    places = np.arange(len(frame))
    ax.barh(places - BAR / 2, frame["held_out"], BAR, color=BLUE, label="held-out drop")
    ax.barh(places + BAR / 2, frame["impurity"], BAR, color=ORANGE, label="impurity")
    name_rows(ax, frame.index, len(result.feature_names))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the total")
    legend(ax, ax.get_legend_handles_labels()[0])


def _clusters(result: Importance, top: int, ax: Axes) -> None:
    """Draw the twins' associations as a grid, with figures if they fit and else a colour bar."""
    grid = result.twins.iloc[:top, :top]
    places = np.arange(len(grid))
    mesh = ax.pcolormesh(places, places, grid, cmap="Blues", vmin=0, vmax=1, ec="white", lw=0.5)
    name_rows(ax, grid.index, len(result.twins))
    ax.grid(False)
    names = names_for(ax, grid.index)
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    inches_for_figures = 1.5 + 0.45 * len(grid)
    if inches_for_figures < width_of(ax):
        for (row, column), value in np.ndenumerate(grid):
            ink = "white" if value > 0.6 else "black"  # The cell is dark from there on.
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", size=8, color=ink)
    else:
        ax.figure.colorbar(mesh, ax=ax, label="Association")
    ax.spines[:].set_visible(False)


def _over_time(result: Importance, top: int, ax: Axes) -> None:
    """Draw the running total of the largest features' drops."""
    frame = result.to_frame()
    names = frame.index[~frame["verdict"].isin(UNMOVED)][: min(top, len(LINES))]
    totals = result.by_split[names].cumsum().to_numpy().T
    lines = []
    for name, total, colour, dashes in zip(
        names_for(ax, names), totals, LINES, DASHES, strict=False
    ):
        lines += ax.plot(total, color=colour, linestyle=dashes, label=name)
    _name_periods(ax, result.by_split.index, f"Cumulative drop in {result.scoring}")
    legend(ax, lines)


def _baseline(result: Importance, top: int, ax: Axes) -> None:
    """Draw the running total of the score, less chance if that is known. AUC would always climb."""
    values, label = result.baseline_by_split.to_numpy(), f"Cumulative {result.scoring}"
    if len(gains := result._gains_by_period()):
        values, label = gains, f"{label} above chance"
    ax.plot(values.cumsum(), color=BLUE)
    _name_periods(ax, result.by_split.index, label)


KINDS = {
    "importance": _importance,
    "impurity": _impurity,
    "clusters": _clusters,
    "effects": draw_effects_at,
    "over_time": _over_time,
    "baseline": _baseline,
}


def width_of(ax: Axes) -> float:
    """Return the inches across the figure, or the subfigure, that the axes are in."""
    return ax.figure.bbox.width / ax.figure.dpi


def names_for(ax: Axes, names: Iterable[Hashable]) -> list[str]:
    longest = int(LETTERS_PER_INCH * width_of(ax) * ax.get_position().width)
    return [shortened(name, max(FEWEST_LETTERS, longest)) for name in names]


def name_rows(ax: Axes, names: pd.Index, n_all: int) -> None:
    """List the names from the top down, and say so if they are only some of `n_all`."""
    ax.set_yticks(range(len(names)), names_for(ax, names), parse_math=False)
    ax.set_ylim(len(names) - 0.45, -0.55)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(4 if width_of(ax) < NARROW else 7, steps=[1, 2, 5, 10]))
    ax.grid(axis="x", color="#e8e8e8")
    ax.set_axisbelow(True)
    if len(names) < n_all:
        ax.set_ylabel(f"The first {len(names)} of {n_all:,}", color=GREY)


def show_figures(ax: Axes, places: ArrayLike, texts: Sequence[str], size: float = 9) -> None:
    """One large feature squashes the others' marks, so the figures stand at the right."""
    figures = ax.secondary_yaxis("right")
    figures.set_ticks(places, texts, size=size)
    figures.tick_params(length=0)
    figures.spines["right"].set_visible(False)


def _name_periods(ax: Axes, periods: pd.Index, label: str) -> None:
    n_ticks = int(DATES_PER_INCH * width_of(ax)) + 1
    places = np.unique(np.linspace(0, len(periods) - 1, n_ticks, dtype=int))
    ax.set_xticks(places, names_for(ax, periods[places].astype(str)), parse_math=False)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set_ylabel(printable(label), parse_math=False)


def legend(ax: Axes, handles: Sequence[Artist], n_columns: int = 2) -> None:
    """Put a legend above the axes.

    Labels are set afterwards, since matplotlib hides any that start with an underscore.
    """
    layout = {"bbox_to_anchor": (1, 1), "borderaxespad": 0, "ncols": n_columns}
    style = {"frameon": False, "fontsize": 9, "columnspacing": 1, "handletextpad": 0.4}
    drawn = ax.legend(handles, ["label"] * len(handles), loc="lower right", **layout, **style)
    for text, handle in zip(drawn.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)
