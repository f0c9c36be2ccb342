"""Results as text for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import counted

LONGEST_NAME = 48
LINE = 96


def printable(text: Any) -> str:
    """Spell out control characters, so that a name cannot move the cursor or break the line."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in str(text)
    )


def as_text(heading: str, frame: pd.DataFrame, notes: Sequence[str], most: int | None) -> str:
    shown = frame.iloc[:most]
    names = ["feature", *(_shortened(printable(name)) for name in shown.index)]
    columns = [[name.ljust(max(map(len, names))) for name in names]]
    for label, cells in _cells(shown).items():
        width = max(map(len, [label, *cells]))
        columns.append([cell.rjust(width) for cell in [label, *cells]])
    lines = [
        printable(heading),
        "",
        *("  ".join(row).rstrip() for row in zip(*columns, strict=True)),
    ]
    if len(shown) < len(frame):
        lines.append(f"... and {counted(len(frame) - len(shown), 'smaller one')}: see to_frame()")
    if notes:
        lines.append("")
        lines += [
            textwrap.fill(f"- {printable(note)}", LINE, subsequent_indent="  ") for note in notes
        ]
    return "\n".join(lines)


def _shortened(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 2]}...{name[1 - half :]}"


def _cells(frame: pd.DataFrame) -> dict[str, list[str]]:
    # One number of decimals for all, so that the digits line up.
    size = frame["importance"].abs().max()
    decimals = int(np.clip(3 - np.floor(np.log10(size)), 0, None)) if size else 1

    def number(value: float) -> str:
        if np.isnan(value):
            return ""
        return f"{value:z.3e}" if decimals > 8 else f"{value:z,.{decimals}f}"

    return {label: [number(value) for value in frame[label]] for label in frame}
