"""Whether the target is a number or a class, and how its classes are spelled."""

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.columns import kind_of
from shufflewise._common import quoted
from shufflewise._errors import BadInput

FEW_VALUES, FEWEST_ROWS, MOST_CLASSES = 10, 5, 200


def read_target(y: pd.Series, task: str | None, is_panel: bool) -> tuple[pd.Series, int]:
    """Return the target as a model takes it, and its number of classes, or 0 for regression."""
    name, kind, sizes = quoted(y.name), kind_of(y), y.value_counts().loc[lambda sizes: sizes > 0]
    if kind == "date":
        raise BadInput(f"The target {name} holds dates. It must hold numbers or classes.")
    if len(sizes) < 2:
        raise BadInput(f"The target {name} is the same in every row: there is nothing to predict.")
    is_whole = kind == "number" and not (y % 1).any()
    if task:
        is_classes = task == "classification"
    else:
        are_grades = is_whole and len(sizes) <= FEW_VALUES and sizes.min() >= FEWEST_ROWS
        is_classes = kind == "category" or len(sizes) == 2 or (are_grades and not is_panel)
    if not is_classes:
        if kind == "category":
            raise BadInput(
                f"The target {name} holds text, such as {quoted(y.iloc[0])}, so it cannot be a "
                "regression."
            )
        say(f"Regression on {name}. Pass --task to choose otherwise.")
        return y, 0
    if len(sizes) > MOST_CLASSES:
        raise BadInput(
            f"The target {name} has {len(sizes):,} different values, too many for classes."
        )
    say(f"Classification of {name} into {len(sizes)} classes. Pass --task to choose otherwise.")
    return y.astype(np.int64 if is_whole else str), len(sizes)
