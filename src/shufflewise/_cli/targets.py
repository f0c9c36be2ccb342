"""Whether the target is a number or a class, and how its classes are spelled."""

from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli import say
from shufflewise._cli.cells import NO_VALUE
from shufflewise._cli.columns import kind_of
from shufflewise._cli.request import Request
from shufflewise._common import listed, quoted
from shufflewise._errors import BadInput
from shufflewise._models.predictor import Predictor

FEW_VALUES, FEWEST_ROWS, MOST_CLASSES = 10, 5, 200


def tidy_labels(target: pd.Series) -> pd.Series:
    """Join words that differ only in case. Take "NA" for missing, unless it is among codes."""
    if kind_of(target) != "category":
        return target
    levels = target.cat.categories
    are_codes = levels.str.fullmatch(r"[A-Z]{2,5}").all()
    spelling = {level.lower(): level for level in levels}

    def tidy(level: str) -> str | None:
        if level.lower() in NO_VALUE and not (are_codes and level == "NA"):
            return None
        return spelling[level.lower()] if len(level) > 1 else level

    return target.astype(object).map({level: tidy(level) for level in levels}).astype("category")


def read_target(request: Request, y: pd.Series, model: Any) -> tuple[pd.Series, int]:
    """Return the target as the model takes it, and its number of classes, or 0 for regression."""
    name, kind, sizes = quoted(y.name), kind_of(y), y.value_counts().loc[lambda sizes: sizes > 0]
    if kind == "date":
        raise BadInput(f"The target {name} holds dates. It must hold numbers or classes.")
    if len(sizes) < 2:
        raise BadInput(f"The target {name} is the same in every row: there is nothing to predict.")
    is_whole = kind == "number" and not (y % 1).any()
    classes = None if model is None else Predictor(model).classes
    if request.task or model is not None:
        is_classes = request.task == "classification" if request.task else classes is not None
    else:
        are_grades = is_whole and len(sizes) <= FEW_VALUES and sizes.min() >= FEWEST_ROWS
        is_classes = kind == "category" or len(sizes) == 2 or (are_grades and not request.period)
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
    y = y.astype(np.int64 if is_whole else str)
    if classes is not None:
        y = y.map(spell_classes(y.unique().tolist(), classes))
    return y, len(sizes)


def spell_classes(labels: list[Any], classes: Any) -> dict[Any, Any]:
    """Return the model's class for each label. A booster knows its classes only by their order."""
    present, known = sorted(labels), classes.tolist()
    spelled = {str(label).strip().lower(): label for label in known}
    if set(present) <= set(known):
        return {label: known[known.index(label)] for label in present}
    if {str(label).lower() for label in present} <= set(spelled):
        return {label: spelled[str(label).lower()] for label in present}
    if known != list(range(len(present))):
        raise BadInput(
            f"The target has {listed(present)}, but the model's classes are {listed(known)}."
        )
    say(f"The model's classes {listed(known)} are taken to be {listed(present)}, in that order.")
    return dict(zip(present, known, strict=True))
