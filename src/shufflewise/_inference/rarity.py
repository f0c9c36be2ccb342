"""Features whose test would hang on a handful of rows of a rare class.

Shuffles show what such rows would have done. A refit has none.
"""

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array

FEWEST_SEEN = 5
"""Rows: the usual bound for treating a count as normal."""
FEWEST_EXPECTED = 10
"""Where so many rows are due, even a lack of them is evidence."""


def too_rare(sample: Sample, features: Features, scored: Array) -> Array:
    """Return which features seldom leave their usual value in rows outside the largest class.

    The number of such rows that is expected is (share of rows set) × (rows outside that class).
    """
    is_rare = is_unusual(sample.target[scored])
    lacking = []
    for columns in positions(sample.table, features):
        is_set = np.any([is_unusual(sample.table.column(j)[scored]) for j in columns], axis=0)
        seen = (is_set & is_rare).sum()
        expected = is_set.mean() * is_rare.sum()
        lacking.append(is_set.any() and seen < FEWEST_SEEN and expected < FEWEST_EXPECTED)
    return np.array(lacking, bool)


def is_unusual(values: Array) -> Array:
    """Return which rows differ from the commonest value. Lists and the like have none."""
    try:
        codes, _ = pd.factorize(values, use_na_sentinel=False)
    except TypeError:
        return np.ones(len(values), bool)
    return np.asarray(codes != np.bincount(codes).argmax())
