"""Columns that only tell the rows apart, and so are no features."""

import re

import numpy as np
import pandas as pd

from shufflewise._files.columns import kind_of
from shufflewise._utils.arrays import Array

FEW_LEVELS = 30
"""So many levels are a category even if they seldom repeat, as in a mostly empty column."""
NAMELESS = r"(?i:column \d+|unnamed.*|__index_level.*)"
"""What programs call a column without a name. It is often a row index, but may be anything."""
IDENTIFIER = re.compile(
    rf"(?i:^(seqn?|serial|key|[cpsu]id|rowid|{NAMELESS})$"
    r"|(^|[\W_])id($|[\W_])"
    r"|^(account|client|cust|customer|employee|member|patient|person|store|subject|user)"
    r"[\W_]?(id|no|nr|number)\.?$)|[a-z]I[Dd]$"
)
"""A name such as "order_id", "CUSTOMERID" or "Patient No.", but not "paid"."""
COUNTER = re.compile(r"(?i)(no|nr|index|idx|row|line|#)\.?")
"""Names that a measurement may have too, such as a price index."""
FEWEST_NUMBERED = 10
"""In fewer rows, whole numbers may all differ by chance."""
FEW_STEPS = 5
"""Some rows of a numbered table start within so many steps of zero. A price level does not."""
MOSTLY = 0.9
"""Row numbers rise by 1 at this share of the rows, even after some were deleted."""
MANY_NEIGHBOURS = 30
"""Among measurements, so many pairs of values 1 apart would come with some that are equal."""
LAST_YEAR = 3000
"""Ranks, years and days since a start never repeat either, but they begin below this."""


def why_not_a_feature(values: pd.Series) -> str | None:
    """Say whether a column is empty, or only tells the rows apart."""
    n_filled = values.count()
    if not n_filled:
        return "empty"
    if kind_of(values) == "category":
        return "identifiers or free text" if _seldom_repeat(values) else None
    is_complete = kind_of(values) == "number" and n_filled == len(values) >= FEWEST_NUMBERED
    if is_complete and _are_assigned(values):
        return "row numbers"
    return "identifiers or free text" if _are_labels(values) and _seldom_repeat(values) else None


def _seldom_repeat(values: pd.Series) -> bool:
    return bool(values.nunique() > max(values.count() / 2, min(FEW_LEVELS, len(values) / 2)))


def _are_labels(values: pd.Series) -> bool:
    """Whether a column holds whole numbers under a name that says they only stand for something."""
    name = str(values.name)
    if kind_of(values) != "number" or not IDENTIFIER.search(name) or re.match(NAMELESS, name):
        return False
    return bool(values.count() >= FEWEST_NUMBERED and (values.dropna() % 1 == 0).all())


def _are_assigned(values: pd.Series) -> bool:
    """Whether a column's numbers were handed out, one to a row, rather than measured."""
    numbers = values.to_numpy()
    if np.modf(numbers[:FEWEST_NUMBERED])[0].any() or not np.isfinite(numbers).all():
        return False
    steps = np.diff(np.sort(numbers))
    if not steps.all() or np.modf(steps)[0].any():
        return False
    is_crowded = np.count_nonzero(steps == 1) >= MANY_NEIGHBOURS and numbers.min() > LAST_YEAR
    counts_rows = _counts_up(numbers) or _counts_up(numbers[::-1])
    may_count = np.median(steps) == 1 or numbers.min() <= FEW_STEPS * steps.mean()
    is_counter = COUNTER.fullmatch(str(values.name)) and may_count
    return bool(IDENTIFIER.search(str(values.name)) or is_counter or is_crowded or counts_rows)


def _counts_up(numbers: Array) -> bool:
    """Whether the numbers count the rows in order. In any other order they may be ranks."""
    return bool(numbers[0] in (0, 1) and np.mean(np.diff(numbers) == 1) >= MOSTLY)
