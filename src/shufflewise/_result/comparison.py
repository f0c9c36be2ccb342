"""Several results side by side: for several scores, for segments, or for whatever is compared."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from shufflewise._result.comparison_text import comparison_as_text
from shufflewise._result.gaps import GAP_COLUMNS, gap_between, on_gap
from shufflewise._result.importance import Importance, feature_index
from shufflewise._result.pickling import note_from_state, note_to_state
from shufflewise._result.shareable import Shareable
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.notes import Note, as_note
from shufflewise._utils.wording import counted, listed, quoted

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison(Shareable, dict[Any, Importance]):
    """A `dict` of named results, which prints and plots as one.

    Attributes:
        kind: What tells the results apart: `"score"`, `"segment"` or `"result"`.
        notes: What was left out, such as a segment that is too small.
    """

    __module__ = "shufflewise"  # Pickles name this path, which will not move.

    def __init__(
        self, results: Mapping[Any, Importance], kind: str = "result", notes: Iterable[str] = ()
    ) -> None:
        super().__init__(results)
        self.kind = kind
        self.notes = list(notes)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per feature, largest first, with each result's importance in a column.

        A feature that a result lacks has NaN there. Two results also have `gap`, which is the first
        less the second, and the ends of its 95% interval, `gap_low` and `gap_high`.
        """
        frame = self._by_result("importance").astype(float)
        if len(self) == 2:
            gap = gap_between(*self.values()).reindex(frame.index)
            frame = pd.concat([frame, gap[GAP_COLUMNS]], axis=1)
        return frame

    def _by_result(self, column: str) -> pd.DataFrame:
        """Return one column of each result's frame, for all their features in one order."""
        frames = [result.to_frame() for result in self.values()]
        names = feature_index(list(dict.fromkeys(name for each in frames for name in each.index)))
        frames = [each.reindex(names) for each in frames]
        sizes = np.zeros(len(names))
        for drops in (each["importance"].fillna(0).to_numpy() for each in frames):
            sizes += drops if self._has_one_score else drops / (abs(drops).max() or 1)
        found = pd.DataFrame({j: each[column] for j, each in enumerate(frames)}, names)
        found.columns = pd.Index(list(self), dtype=object, tupleize_cols=False)
        return found.take(np.argsort(-sizes, kind="stable"))

    @property
    def _has_one_score(self) -> bool:
        return len({result.scoring for result in self.values()}) == 1

    @property
    def heading(self) -> str:
        """One line that says what is compared."""
        score = next(iter(self.values())).scoring if self._has_one_score else "the score"
        return f"Drop in {score}, for {counted(len(self), self.kind)}"

    def _findings(self) -> list[Note]:
        """Return what the comparison itself shows."""
        found = on_gap(self) if len(self) == 2 and self.kind != "score" else []
        return [*found, *map(as_note, self.notes)]

    def _all_notes(self) -> list[Note]:
        return [*self._findings(), *self._notes_of_results()]

    def _notes_of_results(self) -> list[Note]:
        """Return each note once, and name the results that it is of, unless that is all."""
        holders: dict[Note, list[Hashable]] = {}
        for name, result in self.items():
            for note in dict.fromkeys(map(as_note, result.notes)):
                holders.setdefault(note, []).append(name)
        return [
            note
            if len(names) == len(self)
            else Note(f"{listed(names)}: {note.finding}", note.advice, note.in_command, note.topic)
            for note, names in holders.items()
        ]

    def to_text(self, most: int | None = None) -> str:
        """Return the table that `print` shows, with at most so many features."""
        return comparison_as_text(self, most)

    def plot(self, *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the `top` features of all the results side by side, and return the axes."""
        from shufflewise._result.report.comparison_plot import plot_comparison

        return plot_comparison(self, top, ax)

    def __getstate__(self) -> dict[str, Any]:
        return {"kind": self.kind, "notes": [*map(note_to_state, self.notes)]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.kind, self.notes = state["kind"], [*map(note_from_state, state["notes"])]


def compare(results: Mapping[Any, Importance]) -> Comparison:
    """Put results side by side, such as those of two models, or of training and test rows.

    Args:
        results: Two or more results, by name. Features are matched by name.

    Returns:
        A `Comparison`. For two results it has the gap between them, with its interval.
    """
    if isinstance(results, Importance) or not isinstance(results, Mapping):
        raise BadType('results must map names to results, as in {"train": a, "test": b}.')
    for name, result in results.items():
        if not isinstance(result, Importance):
            advice = " Pick one of its scores." if isinstance(result, Comparison) else ""
            kind = type(result).__name__
            raise BadType(f"results[{quoted(name)}] is a {kind}, not an Importance.{advice}")
    if len(results) < 2:
        raise BadInput(f"results must hold at least two results, but holds {len(results)}.")
    return Comparison(results)
