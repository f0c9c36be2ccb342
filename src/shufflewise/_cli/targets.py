"""Whether the target is a number or a class, and how its classes are spelled."""

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._files.columns import kind_of
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, quoted

FEW_VALUES, MOST_CLASSES = 10, 200
# A class needs a row in each of five folds. In a longer file it needs a few in each, or its handful
# of rows would sway a score in which every class counts alike.
FEWEST_ROWS, ENOUGH_ROWS, ENOUGH_SHARE = 5, 20, 0.02
LARGEST = 1e30  # Trees work in single precision, which ends at 3e38.
EXACT_WHOLE = 2**53


def read_target(y: pd.Series, task: str | None, is_panel: bool) -> tuple[pd.Series, int]:
    """Return the target as a model takes it, and its number of classes, or 0 for regression."""
    name, kind, sizes = quoted(y.name), kind_of(y), y.value_counts().loc[lambda sizes: sizes > 0]
    if kind == "date":
        raise BadInput(f"The target {name} holds dates. It must hold numbers or classes.")
    if len(sizes) < 2:
        raise BadInput(f"The target {name} is the same in every row: there is nothing to predict.")
    if kind == "number" and (size := y.abs().max()) > LARGEST:
        what = "an infinite value" if np.isinf(size) else f"a value of {size:.0e}, too large to fit"
        raise BadInput(f"The target {name} has {what}. Mend it, or leave its cell empty.")
    is_whole = kind == "number" and not (y % 1).any() and y.abs().max() < EXACT_WHOLE
    why = ""
    if task:
        is_classes = task == "classification"
    elif kind == "category" or len(sizes) == 2:
        is_classes = True
    else:
        is_classes = is_whole and len(sizes) <= FEW_VALUES and not is_panel
        if is_classes and sizes.min() < np.clip(ENOUGH_SHARE * len(y), FEWEST_ROWS, ENOUGH_ROWS):
            rarest = f"{sizes.sort_index().idxmin():.0f} has {counted(sizes.min(), 'row')}"
            is_classes, why = False, f", since {rarest}, too few to test as a class"
    if not is_classes:
        if kind == "category":
            raise BadInput(
                f"The target {name} holds text, such as {quoted(y.iloc[0])}, so it cannot be a "
                "regression."
            )
        say(f"Regression on {name}{why}. Pass --task to choose otherwise.")
        return y, 0
    if len(sizes) > MOST_CLASSES:
        raise BadInput(
            f"The target {name} has {len(sizes):,} different values, too many for classes."
        )
    say(f"Classification of {name} into {len(sizes)} classes. Pass --task to choose otherwise.")
    return y.astype(np.int64 if is_whole else str), len(sizes)
