"""Whether the target is a number or a class, and how its classes are spelled."""

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._files.columns import EXACT_WHOLE, kind_of
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted

FEW_VALUES = 10
"""Whole numbers with no more different values than this are classes, such as grades."""
MOST_CLASSES = 200
"""More are likelier to be measurements or identifiers, and each would cost its own trees."""
FEWEST_ROWS = 5
"""A class needs a row in each of five folds."""
ENOUGH_SHARE = 0.02
"""A handful of rows would sway a score in which all classes count alike, so each needs a share."""
ENOUGH_ROWS = 20
"""So many rows are enough for a class, however long the file."""
LARGEST = 1e30
"""Trees work in single precision, which ends at 3e38."""


def read_target(y: pd.Series, task: str | None, is_panel: bool) -> tuple[pd.Series, int]:
    """Return the target as a model takes it, and its number of classes, or 0 for regression."""
    name = quoted(y.name)
    kind = kind_of(y)
    sizes = y.value_counts().loc[lambda sizes: sizes > 0]
    if kind == "date":
        raise BadInput(f"The target {name} holds dates. It must hold numbers or classes.")
    if len(sizes) < 2:
        raise BadInput(f"The target {name} is the same in every row: there is nothing to predict.")
    if kind == "number" and (size := y.abs().max()) > LARGEST:
        what = "an infinite value" if np.isinf(size) else f"a value of {size:.0e}, too large to fit"
        raise BadInput(f"The target {name} has {what}. Mend it, or leave its cell empty.")
    is_whole = kind == "number" and not (y % 1).any() and y.abs().max() < EXACT_WHOLE
    is_classes = task == "classification" if task else kind == "category" or len(sizes) == 2
    why = ""
    if not (task or is_classes or is_panel) and is_whole and len(sizes) <= FEW_VALUES:
        is_classes = sizes.min() >= np.clip(ENOUGH_SHARE * len(y), FEWEST_ROWS, ENOUGH_ROWS)
        rarest = f"{sizes.sort_index().idxmin():.0f} has {counted(sizes.min(), 'row')}"
        why = f", since {rarest}, too few to test as a class"
    if not is_classes and kind == "category":
        text = f"text, such as {quoted(y.iloc[0])}"
        raise BadInput(f"The target {name} holds {text}, so it cannot be a regression.")
    if not is_classes:
        say(f"Regression on {name}{why}. Pass --task to choose otherwise.")
        return y, 0
    if len(sizes) > MOST_CLASSES:
        count = f"{len(sizes):,} different values"
        raise BadInput(f"The target {name} has {count}, too many for classes.")
    say(f"Classification of {name} into {len(sizes)} classes. Pass --task to choose otherwise.")
    return y.astype(np.int64 if is_whole else str), len(sizes)
