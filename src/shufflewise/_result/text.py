"""Results as text for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._utils.wording import counted, printable

LONGEST_NAME = 48
LINE = 96


def panel_summary(result: Any) -> list[str]:
    if not result.is_panel:
        return []
    figures = {
        "standard error": f"{result.baseline_std_error:.2g}",
        "information ratio": f"{result.information_ratio:z.2f}",
        "hit rate": f"{result.hit_rate:.0%}",
    }
    shown = ", ".join(f"{name} {text}" for name, text in figures.items() if "nan" not in text)
    return [f"Across periods: {shown}."] if shown else []


def as_text(
    heading: Sequence[str], frame: pd.DataFrame, notes: Sequence[str], most: int | None
) -> str:
    shown = frame.iloc[:most]
    names = ["feature", *(shortened(printable(name)) for name in shown.index)]
    columns = [[name.ljust(max(map(len, names))) for name in names]]
    for label, texts in cells(shown.drop(columns=["std_error", "p_value"])).items():
        width, align = max(map(len, [label, *texts])), "<" if label == "verdict" else ">"
        columns.append([f"{text:{align}{width}}" for text in [label, *texts]])
    lines = [
        *map(printable, heading),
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


def shortened(name: str, longest: int = LONGEST_NAME) -> str:
    half = longest // 2
    return name if len(name) <= longest else f"{name[: half - 2]}...{name[1 - half :]}"


def cells(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Return the columns that hold anything, as text."""
    # One number of decimals for all, so that the digits line up.
    size = frame["importance"].abs().max()
    decimals = (
        int(np.clip((3 if size >= 0.1 else 2) - np.floor(np.log10(size)), 0, None)) if size else 1
    )
    is_extreme = decimals > 8 or size >= 1e15
    layouts = {"impurity": ".1%", "p_value": ".3f", "q_value": ".3f"}

    def shown(label: str, value: Any) -> str:
        if isinstance(value, str) or np.isnan(value):
            return value if isinstance(value, str) else ""
        if label.endswith("_value") and value < 0.001:
            return "<0.001"
        return format(value, layouts.get(label, "z.3e" if is_extreme else f"z,.{decimals}f"))

    filled = frame.dropna(axis=1, how="all")
    return {label: [shown(label, value) for value in filled[label]] for label in filled}
