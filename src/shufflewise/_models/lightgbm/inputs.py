"""Which of a LightGBM model's columns are numbers, codes or pandas categoricals."""

import re

import numpy as np
import pandas as pd

from shufflewise._models.expected import NUMBER, Evidence, Input, Kind
from shufflewise._models.forms import Estimator
from shufflewise._models.lightgbm.booster import (
    setting,
)
from shufflewise._utils.arrays import Array

DECLARED = 1e-3
"""The evidence in a column's being declared categorical. It is so small as only to break ties."""


def inputs_of(booster: Estimator, evidence: Evidence) -> list[Input]:
    """Work out which columns were pandas categoricals, and with which levels.

    LightGBM keeps each list of levels, in order, but not its column. The columns that it declares
    categorical are no guide alone: they include plain codes, and leave out ordered categories.
    So each list gets the column where it fits best, and `evidence` is asked only if that is unsure.
    """
    text = booster.model_to_string(1)
    ranges = setting(text, "feature_infos=").split()
    declared = {*map(int, re.findall(r"\d+", setting(text, r"\[categorical_feature: ")))}
    inputs = [Input(Kind.CODE) if j in declared else NUMBER for j in range(len(ranges))]
    level_lists = [pd.Index(levels) for levels in booster.pandas_categorical or []]
    if not level_lists:
        return inputs
    needed = np.array([_levels_needed(each) for each in ranges])
    fits = np.where([needed <= len(levels) for levels in level_lists], 0.0, -np.inf)
    leftmost, rightmost = _best_places(fits)
    if leftmost != rightmost:
        for k, levels in enumerate(level_lists):
            for j in range(leftmost[k], rightmost[k] + 1):
                if fits[k, j] == 0:
                    fits[k, j] = evidence(j, levels) + (DECLARED if j in declared else 0)
        leftmost, rightmost = _best_places(fits)
    for levels, j, rival in zip(level_lists, leftmost, rightmost, strict=True):
        # Levels that equal their own codes give the same numbers wherever they are put.
        if j == rival or levels.tolist() == list(range(len(levels))):
            inputs[j] = Input(Kind.CATEGORY, levels)
        else:
            inputs[j] = inputs[rival] = Input(Kind.UNSURE)
    return inputs


def _levels_needed(seen: str) -> float:
    """Return the fewest levels whose codes could give a column's "[low:high]" or "-1:2:0:1"."""
    if seen == "none":  # The column was of no use, and nothing was kept about it.
        return 0
    values = np.array(seen.strip("[]").split(":"), float)
    are_codes = not seen.startswith("[") or (values.min() >= 0 and (values == values.round()).all())
    return float(values.max() + 1) if are_codes else np.inf


def _best_places(fits: Array) -> tuple[list[int], list[int]]:
    """Return a column for each row of `fits`: once with ties going left, once going right."""
    mirrored = _leftmost_places(fits[::-1, ::-1])
    return _leftmost_places(fits), [fits.shape[1] - 1 - j for j in reversed(mirrored)]


def _leftmost_places(fits: Array) -> list[int]:
    """Give each row a column to the right of the one before, for the greatest total of `fits`.

    totals[k, j] = fits[k, j] + max(totals[k - 1, :j]), and the places are read back from the last
    row. Totals are rounded to nine decimals, so that the order of adding breaks no tie.
    """
    totals = fits.copy()
    for k in range(1, len(totals)):
        totals[k] += np.append(-np.inf, np.maximum.accumulate(totals[k - 1])[:-1])
    places: list[int] = []
    for row in totals[::-1]:
        free = row[: max(1, places[0])] if places else row
        places.insert(0, int(free.round(9).argmax()))
    return places
