"""A comparison as one table."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from shufflewise._result.text import UNMOVED, cell, laid_out, layout_for, shortened
from shufflewise._utils.notes import Note

if TYPE_CHECKING:
    from shufflewise._result.comparison import Comparison

LONGEST_LABEL = 24
MOST_COLUMNS = 10
"""Of a comparison. More would not fit across a terminal."""
ABOVE_FEATURES = ("(baseline)", "(rows)")
SIGNAL = "*"


def comparison_as_text(
    comparison: "Comparison", most: int | None, already_said: Sequence[str] = ()
) -> str:
    """Return one table of all the results, under their baselines and sizes."""
    notes = [note for note in comparison._all_notes() if note not in already_said]
    if not comparison:
        return laid_out([comparison.heading], [], 0, notes)
    names, columns = comparison_cells(comparison, most)
    if len(columns) > MOST_COLUMNS and most:
        notes.insert(0, Note(f"Only the first {MOST_COLUMNS} are shown: see to_frame()."))
        columns = columns[:MOST_COLUMNS]
    first = [*ABOVE_FEATURES, "", *map(shortened, names)]
    body = [
        (
            shortened(label, LONGEST_LABEL),
            [*texts[: len(ABOVE_FEATURES)], "", *texts[len(ABOVE_FEATURES) :]],
        )
        for label, texts in columns
    ]
    n_hidden = len(comparison.to_frame()) - len(names)
    heading = f"{comparison.heading}. {SIGNAL} marks a signal."
    return laid_out([heading], [("", first), *body], n_hidden, notes)


def comparison_cells(
    comparison: "Comparison", most: int | None
) -> tuple[list[Hashable], list[tuple[Hashable, list[str]]]]:
    """Return the features, and each column's label and texts. Those of `ABOVE_FEATURES` lead."""
    frame = comparison.to_frame().iloc[:most]
    verdicts = comparison._by_result("verdict").iloc[:most]
    n_results = len(comparison)
    largest = frame.iloc[:, :n_results].abs().max().fillna(0).to_numpy()
    layouts = [layout_for(largest.max() if comparison._has_one_score else each) for each in largest]
    columns = []
    for j, (name, result) in enumerate(comparison.items()):
        pairs = zip(frame.iloc[:, j], verdicts.iloc[:, j], strict=True)
        drops = [_marked(drop, verdict, layouts[j]) for drop, verdict in pairs]
        n_rows = f"{result.n_rows:,} " if result.n_rows else ""
        columns.append((name, [f"{result.baseline_score:z.4g} ", n_rows, *drops]))
    for label, gaps in frame.iloc[:, n_results:].dropna(axis=1, how="all").items():
        texts = [cell("gap", gap, layouts[0]) for gap in gaps]
        columns.append((label, [""] * len(ABOVE_FEATURES) + texts))
    return list(frame.index), columns


def _marked(drop: float, verdict: str, layout: str) -> str:
    if verdict in UNMOVED and drop == 0:
        return f"{verdict} "
    return cell("importance", drop, layout) + (SIGNAL if verdict == "signal" else " ")
