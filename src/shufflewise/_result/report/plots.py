"""Plots of a result. They draw on the axes that they are given, and change no setting."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from shufflewise._result.importance import Importance
from shufflewise._result.text import shortened
from shufflewise._utils.arguments import require_whole
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import printable, quoted, suggestion

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREY = "#0072B2", "#E69F00", "#7f7f7f"
LINES = (BLUE, ORANGE, "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
DASHES = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)))
MOST_DOTS = 30
WIDTH = 7.2


def plot(result: Importance, kind: str, top: int, ax: Any) -> Any:
    if kind not in KINDS:
        raise BadInput(f"kind={quoted(kind)} is not a plot. {suggestion(kind, KINDS)}")
    require_whole("top", top, 1)
    if lack := lacks(result, kind):
        raise BadInput(f"kind={quoted(kind)} needs {lack}.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(
            figsize=(WIDTH, height(result, kind, top)), layout="constrained"
        ).subplots()
    ax.spines[["top", "right"]].set_visible(False)
    KINDS[kind](result, top, ax)
    return ax


def lacks(result: Importance, kind: str) -> str:
    """Say what a plot needs that this result does not have."""
    if kind == "impurity" and "impurity" not in result.to_frame():
        return "a tree model that stores split gains"
    if kind == "clusters" and result.twins.empty:
        return "twins, and none were found"
    return "a panel (period)" if kind in ("over_time", "baseline") and not result.is_panel else ""


def height(result: Importance, kind: str, top: int) -> float:
    """Return the inches that keep a plot legible."""
    n_rows = min(top, len(result.twins if kind == "clusters" else result.feature_names))
    return {
        "importance": 1.5 + 0.27 * n_rows,
        "impurity": 1.5 + 0.3 * n_rows,
        "clusters": 2.4 + 0.24 * n_rows,
    }.get(kind, 3.6)


def _importance(result: Importance, top: int, ax: Any) -> None:
    frame = result.to_frame()[:top]
    places = np.arange(len(frame))
    repeats = result.importances[result.by_split.columns.get_indexer(frame.index), :MOST_DOTS]
    ax.axvline(0, color=GREY, linewidth=0.8)
    if repeats.shape[1] > 1:
        style = {"marker": "|", "s": 22, "color": ORANGE, "linewidths": 0.9}
        ax.scatter(
            repeats.ravel(), places.repeat(repeats.shape[1]) + 0.3, label="one shuffle", **style
        )
    for verdict, rows in frame.assign(place=places).groupby("verdict", sort=False):
        colour = BLUE if verdict in ("signal", "untested") else GREY
        ax.hlines(rows["place"], rows["ci_low"], rows["ci_high"], color=colour, linewidth=1.6)
        style = {
            "marker": "x" if verdict == "unmeasured" else "o",
            "linestyle": "",
            "color": colour,
        }
        fill = colour if verdict == "signal" else "white"
        ax.plot(rows["importance"], rows["place"], markerfacecolor=fill, label=verdict, **style)
    _name_rows(ax, frame.index, len(result.feature_names))
    interval = ", with 95% interval" if frame["ci_low"].notna().any() else ""
    _label(ax.set_xlabel, f"Drop in {result.scoring}{interval}")
    _legend(ax)


def _impurity(result: Importance, top: int, ax: Any) -> None:
    frame = result.to_frame()
    held_out = frame["importance"].clip(lower=0)
    frame["held_out"] = held_out / (held_out.sum() or 1)
    frame = frame.iloc[
        np.sort(np.argsort(-frame[["held_out", "impurity"]].max(axis=1).to_numpy())[:top])
    ]
    places = np.arange(len(frame))
    ax.barh(places - 0.19, frame["held_out"], 0.38, color=BLUE, label="held-out drop")
    ax.barh(places + 0.19, frame["impurity"], 0.38, color=ORANGE, label="impurity")
    _name_rows(ax, frame.index, len(result.feature_names))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel("Share of the total")
    _legend(ax)


def _clusters(result: Importance, top: int, ax: Any) -> None:
    strength = result.twins.iloc[:top, :top]
    places = np.arange(len(strength))
    mesh = ax.pcolormesh(
        places,
        places,
        strength.to_numpy(),
        cmap="Blues",
        vmin=0,
        vmax=1,
        edgecolors="white",
        linewidth=0.5,
    )
    _name_rows(ax, strength.index, len(result.twins))
    ax.grid(False)
    ax.set_xticks(
        places,
        _names(ax, strength.index),
        rotation=45,
        ha="right",
        rotation_mode="anchor",
        parse_math=False,
    )
    if len(strength) * 0.45 < ax.figure.get_figwidth() - 1.5:
        for (row, column), value in np.ndenumerate(strength.to_numpy()):
            ax.text(
                column,
                row,
                f"{value:.2f}",
                ha="center",
                va="center",
                size=8,
                color="white" if value > 0.6 else "black",
            )
    else:
        ax.figure.colorbar(mesh, ax=ax, label="Association")
    ax.spines[:].set_visible(False)


def _over_time(result: Importance, top: int, ax: Any) -> None:
    frame = result.to_frame()
    names = frame.index[frame["verdict"] != "unmeasured"][: min(top, len(LINES))]
    totals = result.by_split[names].cumsum().to_numpy().T
    for name, total, colour, dashes in zip(_names(ax, names), totals, LINES, DASHES, strict=False):
        ax.plot(total, color=colour, linestyle=dashes, label=name)
    _name_periods(ax, result, f"Cumulative drop in {result.scoring}")
    _legend(ax, ax.lines[: len(names)])


def _baseline(result: Importance, top: int, ax: Any) -> None:
    ax.plot(result.baseline_by_split.cumsum().to_numpy(), color=BLUE)
    _name_periods(ax, result, f"Cumulative {result.scoring}")


def _names(ax: Any, names: Iterable[Any]) -> list[str]:
    longest = int(4.4 * ax.figure.get_figwidth() * ax.get_position().width / 0.775)
    return [shortened(printable(name), max(12, longest)) for name in names]


def _name_rows(ax: Any, names: pd.Index, n_all: int) -> None:
    ax.set_yticks(range(len(names)), _names(ax, names), parse_math=False)
    ax.set_ylim(len(names) - 0.45, -0.55)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(
        MaxNLocator(4 if ax.figure.get_figwidth() < 5 else 7, steps=[1, 2, 5, 10])
    )
    ax.grid(axis="x", color="#e8e8e8")
    ax.set_axisbelow(True)
    if len(names) < n_all:
        ax.set_ylabel(f"The first {len(names)} of {n_all:,}", color=GREY)


def _name_periods(ax: Any, result: Importance, label: str) -> None:
    places = np.unique(
        np.linspace(0, len(result.by_split) - 1, int(ax.figure.get_figwidth() * 0.6) + 1, dtype=int)
    )
    ax.set_xticks(places, _names(ax, result.by_split.index[places].astype(str)), parse_math=False)
    ax.axhline(0, color=GREY, linewidth=0.8)
    _label(ax.set_ylabel, label)


def _label(setter: Callable[..., Any], text: str) -> None:
    setter(printable(text), parse_math=False)  # Or a `$` in a name would start a formula.


def _legend(ax: Any, handles: Any = None) -> None:
    handles = handles or ax.get_legend_handles_labels()[0]
    # Labels are set afterwards, since matplotlib hides any that start with an underscore.
    n_columns = 2 if ax.figure.get_figwidth() < 5 or handles[0] in ax.lines[:1] else 4
    style = {
        "frameon": False,
        "fontsize": 9,
        "columnspacing": 1,
        "handletextpad": 0.4,
        "borderaxespad": 0,
    }
    legend = ax.legend(
        handles,
        ["label"] * len(handles),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=n_columns,
        **style,
    )
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)


KINDS = {
    "importance": _importance,
    "impurity": _impurity,
    "clusters": _clusters,
    "over_time": _over_time,
    "baseline": _baseline,
}
