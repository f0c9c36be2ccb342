"""The plot of a score against the number of features."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, StrMethodFormatter

from shufflewise._result.report.plots import LINE_HEIGHT, new_axes
from shufflewise._result.report.style import BLUE, ORANGE
from shufflewise._utils.wording import printable


def plot_path(path: pd.DataFrame, n_kept: int, scoring: str, ax: Axes | None) -> Axes:
    """Draw each size's score in a band of one standard error, and mark the size that was kept."""
    ax = new_axes(ax, LINE_HEIGHT)
    sizes, scores, errors = path["n_features"], path["score"], path["std_error"]
    ax.plot(sizes, scores, "o-", color=BLUE, markersize=4, label="held-out score")
    band = {"color": BLUE, "alpha": 0.15, "linewidth": 0, "label": "one standard error"}
    ax.fill_between(sizes, scores - errors, scores + errors, **band)  # type: ignore[arg-type]
    ax.axvline(n_kept, color=ORANGE, linestyle="--", label=f"{n_kept:,} kept")
    ax.set_xscale("log", base=2)  # The sizes double, and the small ones matter most.
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel("Number of features")
    ax.set_ylabel(printable(scoring), parse_math=False)
    ax.legend(frameon=False, fontsize=9)
    return ax
