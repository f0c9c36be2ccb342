"""What the folds of a file must respect, and the notes that say why."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import pandas as pd

from shufflewise._utils.notes import Note


@dataclass
class Ties:
    """What the folds must respect. The steps of `find_ties` add to it."""

    labels: dict[str, pd.Series]
    """Those of the options, and those found. Beside "order_by", "linked" stands for "groups"."""
    horizon: int = 1
    """Over how many times of "order_by" the targets overlap."""
    columns: list[Hashable] = field(default_factory=list)
    """The columns that became labels."""
    notes: list[str] = field(default_factory=list)

    def note(self, finding: str, advice: str = "") -> None:
        self.notes.append(Note(finding, advice))
