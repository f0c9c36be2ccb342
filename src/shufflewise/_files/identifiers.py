"""Columns that only tell the rows apart, and so are no features."""

import re

import numpy as np
import pandas as pd

from shufflewise._files.columns import kind_of

FEW_LEVELS = 30
IDENTIFIER = re.compile(
    r"(?i:^(seqn?|serial|key|[cpsu]id|rowid|column \d+|unnamed.*|__index_level.*)$"
    r"|(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$"
)
COUNTER = re.compile(r"(?i)(no|nr|index|idx|row|line|#)\.?")
"""Names that a measurement may have too, such as a price index."""
FEWEST_NUMBERED, FEW_STEPS = 10, 5
# Among measurements, so many pairs of values that are 1 apart would come with some that are equal.
MANY_NEIGHBOURS = 30
LAST_YEAR = 3000  # Ranks, years and days since a start never repeat either, but begin below this.


def why_not_a_feature(values: pd.Series) -> str | None:
    """Say whether a column is empty, or only tells the rows apart."""
    if not (n_filled := values.count()):
        return "empty"
    if kind_of(values) == "category":
        # In a column that is mostly empty, even a few levels may seldom repeat.
        most = max(n_filled / 2, min(FEW_LEVELS, len(values) / 2))
        return "identifiers or free text" if values.nunique() > most else None
    is_complete = kind_of(values) == "number" and n_filled == len(values) >= FEWEST_NUMBERED
    return "row numbers" if is_complete and _are_assigned(values) else None


def _are_assigned(values: pd.Series) -> bool:
    """Whether a column's numbers were handed out, one to a row, rather than measured."""
    numbers, name = values.to_numpy(), str(values.name)
    if np.modf(numbers[:FEWEST_NUMBERED])[0].any() or not np.isfinite(numbers).all():
        return False
    steps = np.diff(np.sort(numbers))
    if not steps.all() or np.modf(steps)[0].any():
        return False
    is_crowded = np.count_nonzero(steps == 1) >= MANY_NEIGHBOURS and numbers.min() > LAST_YEAR
    # In any other order, the numbers from 1 up may be ranks, unless their name says otherwise.
    counts_rows = any(
        run[0] in (0, 1) and np.mean(np.diff(run) == 1) >= 0.9 for run in (numbers, numbers[::-1])
    )
    # Some rows of a numbered table still start within a few steps of zero. A price level does not.
    is_counter = COUNTER.fullmatch(name) and (
        np.median(steps) == 1 or numbers.min() <= FEW_STEPS * steps.mean()
    )
    return bool(IDENTIFIER.search(name) or is_crowded or counts_rows or is_counter)
