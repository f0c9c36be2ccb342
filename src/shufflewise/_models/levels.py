"""Finding a table's values among the levels that a model knows."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._utils.arrays import Array

Key: TypeAlias = Callable[[Any], Hashable]
"""Two values with the same key are spellings of one level."""

UNSEEN = -1
"""What stands for the position of a value that is none of the levels."""


def level_positions(values: Sequence[Any], levels: pd.Index, keys: Sequence[Key] = (str,)) -> Array:
    """Return the position of each distinct value among the levels, or UNSEEN.

    The keys are tried in turn. One that would join levels that the model tells apart is not used.
    """
    positions = np.full(len(values), UNSEEN)
    for key in keys:
        unseen = np.flatnonzero(positions == UNSEEN)
        if not len(unseen):
            break
        by_key = {key(level): position for position, level in enumerate(levels)}
        if len(by_key) == len(levels):
            positions[unseen] = [by_key.get(key(values[i]), UNSEEN) for i in unseen.tolist()]
    return positions


def as_levels(values: Sequence[Any], levels: pd.Index, keys: Sequence[Key] = (str,)) -> list[Any]:
    """Return each value as the model's own level. One that it never saw stays as it is."""
    known = levels.tolist()
    positions = level_positions(values, levels, keys)
    return [values[i] if at == UNSEEN else known[at] for i, at in enumerate(positions)]
