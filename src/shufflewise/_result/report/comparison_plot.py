"""The plot of a comparison: a few results as dots with intervals, and many as a grid."""

import numpy as np
from matplotlib.axes import Axes

from shufflewise._result.comparison import Comparison
from shufflewise._result.comparison_text import ABOVE_FEATURES, SIGNAL, comparison_cells
from shufflewise._result.report.plots import (
    legend,
    name_rows,
    names_for,
    new_axes,
    show_figures,
    width_of,
)
from shufflewise._result.report.style import GREY, LINES, MARKERS, NARROW
from shufflewise._result.text import UNMOVED
from shufflewise._utils.arguments import require_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import printable

MOST_DOTTED = 4
"""More intervals in one row cannot be told apart."""
ROW_FILLED = 0.8
"""Of a row's height, which leaves a gap before the next feature's."""
COLUMNS_PER_INCH = 4
"""In a grid. Narrower ones have no room for their names."""


def plot_comparison(comparison: Comparison, top: int, ax: Axes | None) -> Axes:
    require_whole("top", top, 1)
    if not comparison:
        raise BadInput("There is nothing to plot: the comparison is empty.")
    ax = new_axes(ax, comparison_height(comparison, top))
    drops = comparison._by_result("importance").astype(float)
    units, label = np.ones(len(comparison)), f"Drop in {next(iter(comparison.values())).scoring}"
    if not comparison._has_one_score:
        units, label = drops.abs().max().replace(0, 1).to_numpy(), "Drop, as a share of the largest"
    name_rows(ax, drops.index[:top], len(drops))
    if len(comparison) <= MOST_DOTTED:
        _dots(comparison, units, top, ax)
        ax.set_xlabel(printable(f"{label}, with 95% interval"), parse_math=False)
    else:
        _grid(comparison, drops.to_numpy()[:top] / units, label, ax)
    return ax


def comparison_height(comparison: Comparison, top: int) -> float:
    n_rows = min(top, len(comparison._by_result("importance")))
    if len(comparison) > MOST_DOTTED:
        return 2.0 + 0.27 * n_rows
    return 1.5 + n_rows * (0.08 + 0.13 * len(comparison))


def _dots(comparison: Comparison, units: Array, top: int, ax: Axes) -> None:
    means, lows, highs = (
        comparison._by_result(column).to_numpy(float)[:top] / units
        for column in ("importance", "ci_low", "ci_high")
    )
    means[comparison._by_result("verdict").isin(UNMOVED).to_numpy()[:top] & (means == 0)] = np.nan
    ax.axvline(0, color=GREY, linewidth=0.8)
    shifts = ROW_FILLED * ((np.arange(len(comparison)) + 0.5) / len(comparison) - 0.5)
    by_result, handles = shifts[:, None] + np.arange(len(means)), []
    for j, name in enumerate(names_for(ax, comparison)):
        places = by_result[j]
        ax.hlines(places, lows[:, j], highs[:, j], color=LINES[j], linewidth=1.4)
        handles += ax.plot(means[:, j], places, MARKERS[j], color=LINES[j], ms=4.5, label=name)
    columns = comparison_cells(comparison, top)[1][: len(comparison)]
    texts = [text.rstrip(f"{SIGNAL} ") for _, own in columns for text in own[len(ABOVE_FEATURES) :]]
    show_figures(ax, by_result.ravel(), texts, size=7)
    legend(ax, handles, 2 if width_of(ax) < NARROW else MOST_DOTTED)


def _grid(comparison: Comparison, drops: Array, label: str, ax: Axes) -> None:
    n_shown = min(len(comparison), int(COLUMNS_PER_INCH * width_of(ax)))
    places = np.arange(n_shown)
    mesh = ax.pcolormesh(
        np.arange(n_shown + 1) - 0.5,
        np.arange(len(drops) + 1) - 0.5,
        drops[:, :n_shown],
        cmap="Blues",
        vmin=0,
        vmax=np.nanmax(drops, initial=0) or 1,
        ec="white",
        lw=0.5,
    )
    names = names_for(ax, list(comparison)[:n_shown])
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", parse_math=False)
    if n_shown < len(comparison):
        ax.set_xlabel(f"The first {n_shown} of {len(comparison):,}", color=GREY)
    ax.figure.colorbar(mesh, ax=ax).set_label(printable(label), parse_math=False)
    ax.grid(False)
    ax.spines[:].set_visible(False)
