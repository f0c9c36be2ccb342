"""Which features are twins or copies of each other, and how alike they are."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._data.twins import (
    MOST_COLUMNS,
    TWINS,
    Twins,
    correlations_by_value,
    find_twins_at,
    varying_among,
)
from shufflewise._utils.arrays import Array

NEAR_EXACT = 0.95
"""Twins this closely associated are copies. No copy can matter more than its whole cluster."""


class Likeness:
    """A matrix of associations, read by the names of columns."""

    def __init__(self, matrix: pd.DataFrame, if_unknown: float) -> None:
        """A very wide table's matrix lacks some columns, which then count as `if_unknown`."""
        self._values = np.pad(matrix.to_numpy(float), (0, 1), constant_values=if_unknown)
        self._places = {name: place for place, name in enumerate(matrix.index.tolist())}

    def between(self, one: Hashable, others: Sequence[Hashable]) -> Array:
        row, *columns = (self._places.get(name, -1) for name in (one, *others))
        return np.asarray(self._values[row, columns])


@dataclass(frozen=True)
class Kin:
    """The clusters of twins among some features, and the sets of copies within those."""

    twins: Twins
    copies: Twins
    of_twins: Likeness
    of_copies: Likeness
    by_value: Likeness
    """Pearson's correlation. The other two go by rank."""
    notes: tuple[str, ...]

    @classmethod
    def among(cls, sample: Sample, features: Features, for_ranking: bool = True) -> Self:
        """Only a ranking needs the copies, and the correlations by value."""
        alone = [columns[0] for columns in positions(sample.table, features) if len(columns) == 1]
        alone = varying_among(sample, alone)
        note = f"Twins were looked for among the first {MOST_COLUMNS:,} columns that vary only."
        if for_ranking:
            twins, copies = find_twins_at(sample, alone[:MOST_COLUMNS], [TWINS, NEAR_EXACT])
            by_value = correlations_by_value(sample, twins.association.index.tolist())
        else:
            [twins] = find_twins_at(sample, alone[:MOST_COLUMNS], [TWINS])
            copies, by_value = Twins({}, pd.DataFrame()), pd.DataFrame()
        return cls(
            twins,
            copies,
            of_twins=Likeness(twins.association, if_unknown=TWINS),
            of_copies=Likeness(copies.association, if_unknown=NEAR_EXACT),
            by_value=Likeness(by_value, if_unknown=1),
            notes=(note,) if len(alone) > MOST_COLUMNS else (),
        )

    def without_copies(self) -> Self:
        """Return the same twins, with no set that is taken for mere copies."""
        return replace(self, copies=replace(self.copies, groups={}))

    def within(self, features: Features) -> Self:
        """Return what is left of each set among fewer features."""
        columns = features_by_column(features)

        def thinned(sets: Twins) -> Twins:
            left = {name: [c for c in each if c in columns] for name, each in sets.groups.items()}
            return replace(sets, groups={name: left[name] for name in left if len(left[name]) > 1})

        return replace(self, twins=thinned(self.twins), copies=thinned(self.copies))


def features_by_column(features: Features) -> dict[Hashable, Hashable]:
    return {column: name for name, columns in features.items() for column in columns}
