"""A result's table and notes as text for a terminal."""

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd

from shufflewise._utils.wording import counted, printable

LONGEST_NAME = 48
"""Half a line, which leaves the other half for the figures."""
UNMOVED = ("unmeasured", "determined")
"""The verdicts of features that a shuffle could not move, or hardly."""
LINE = 96
"""Notes are wrapped to fit a terminal of 100 columns."""
MOST_DECIMALS = 8
"""Longer runs of zeros are hard to count, so smaller drops are written with an exponent."""
LARGEST_PLAIN = 1e15
"""Beyond this a float's last digits are noise, so larger drops are written with an exponent."""
SMALLEST_P = 0.001
"""The errors are not exact enough to tell smaller p-values apart."""


def as_text(
    heading: Sequence[str], frame: pd.DataFrame, notes: Sequence[str], most: int | None
) -> str:
    """Return the heading, the first `most` rows of a result's frame, and the notes."""
    shown = frame.iloc[:most].drop(columns=["std_error", "p_value"])
    texts = {"feature": [shortened(name) for name in shown.index]} | cells(shown)
    return laid_out(heading, list(texts.items()), len(frame) - len(shown), notes)


def laid_out(
    heading: Sequence[str],
    columns: list[tuple[str, list[str]]],
    n_hidden: int,
    notes: Sequence[str],
) -> str:
    rows = zip(*(_aligned(label, column) for label, column in columns), strict=True)
    lines = [*map(printable, heading), "", *("  ".join(row).rstrip() for row in rows)]
    if n_hidden:
        lines.append(f"... and {counted(n_hidden, 'smaller one')}: see to_frame()")
    if notes and columns:
        lines.append("")
    lines += [textwrap.fill(f"- {printable(note)}", LINE, subsequent_indent="  ") for note in notes]
    return "\n".join(lines)


def _aligned(label: str, texts: list[str]) -> list[str]:
    """Return a column under its label, with words flush left and numbers flush right."""
    pad = str.ljust if label in ("", "feature", "verdict", "direction") else str.rjust
    width = max(map(len, [label, *texts]))
    return [pad(text, width) for text in [label, *texts]]


def shortened(name: object, longest: int = LONGEST_NAME) -> str:
    """Return a name that is safe to print. A long one loses its middle, as the ends tell most."""
    text = printable(name)
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 2]}...{text[1 - half :]}"


def cells(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Return those columns of a result's frame that hold anything, as text."""
    layout = layout_for(frame["importance"].abs().max())
    filled = frame.dropna(axis=1, how="all")
    return {label: [cell(label, value, layout) for value in filled[label]] for label in filled}


def layout_for(largest: float) -> str:
    """Return one format for all drops, so that the digits line up.

    The largest drop shows four digits, or three if it is below 0.1.
    """
    n_digits = 4 if largest >= 0.1 else 3
    decimals = max(0, n_digits - 1 - int(np.floor(np.log10(largest)))) if largest else 1
    return "z.3e" if decimals > MOST_DECIMALS or largest >= LARGEST_PLAIN else f"z,.{decimals}f"


def cell(label: str, value: float | str, layout_of_drops: str) -> str:
    if isinstance(value, str):
        return value
    if np.isnan(value):
        return ""
    if label in ("p_value", "q_value"):
        return f"<{SMALLEST_P}" if value < SMALLEST_P else f"{value:.3f}"
    return format(value, {"impurity": ".1%", "moved": ".0%"}.get(label, layout_of_drops))
