"""Segments: the sets of rows that `by` labels, each of which gets a score of its own."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import counted, listed

MISSING = "(missing)"
"""The label of the rows that have none. Without them, the segments would not add up."""
NO_SEGMENT = -1
FEWEST_IN_SEGMENT = 10
"""The score of fewer rows is mostly luck."""
MOST_SEGMENTS = 100
"""Nobody reads more, and each holds about 200 sums for every feature."""


@dataclass(frozen=True)
class Segmenting:
    """The labels that get a segment, in order, and notes on those that do not."""

    labels: list[Hashable]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, values: Any, stand_for: Array | None = None) -> Self:
        """Choose among the rows' labels. In a sample of a table, a row stands for several."""
        codes, labels = _factorized(values)
        sizes = np.bincount(codes, stand_for, len(labels))
        largest = np.argsort(-sizes, kind="stable")
        is_large = sizes[largest] >= FEWEST_IN_SEGMENT
        if not is_large.any():
            raise BadInput(
                Note(
                    f"No segment has {FEWEST_IN_SEGMENT} rows: there are "
                    f"{counted(len(labels), 'label')}.",
                    "Give by a few labels, such as bands from pd.qcut.",
                    "Give --by a column with a few labels.",
                )
            )
        kept, surplus = np.split(largest[is_large], [MOST_SEGMENTS])
        left_out = {
            f"having fewer than {FEWEST_IN_SEGMENT} rows": largest[~is_large],
            f"not being among the {MOST_SEGMENTS} largest segments": surplus,
        }
        notes = [
            f"Left out for {why}: {listed(labels[j] for j in np.sort(places))}."
            for why, places in left_out.items()
            if len(places)
        ]
        return cls([labels[j] for j in np.sort(kept)], tuple(notes))

    def codes(self, values: Any) -> Array:
        """Return each row's position in `labels`, or `NO_SEGMENT`."""
        codes, labels = _factorized(values)
        places = {label: place for place, label in enumerate(self.labels)}
        return np.array([places.get(label, NO_SEGMENT) for label in labels], np.int8)[codes]


def rows_by_segment(codes: Array) -> dict[int, Array]:
    """Return the rows, in order, of each segment that has any."""
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    by_code = zip(present.tolist(), np.split(order, starts)[1:], strict=True)
    return {code: rows for code, rows in by_code if code != NO_SEGMENT}


def _factorized(values: Any) -> tuple[Array, list[Hashable]]:
    """Number the labels in their own order, or else in that of their text. Gaps come last."""
    try:
        codes, distinct = pd.factorize(pd.Series(values))
    except TypeError:
        raise BadType("by must have one label per row, such as a text or a number.") from None
    try:
        order = distinct.argsort()
    except TypeError:
        order = distinct.map(str).argsort()
    labels = distinct[order].tolist()
    if (codes < 0).any() and MISSING not in labels:
        labels.append(MISSING)
    of_gaps = labels.index(MISSING) if MISSING in labels else 0
    return np.append(np.argsort(order), of_gaps)[codes], labels
