"""Features whose test would hang on a handful of rows of a rare class.

Shuffles show what such rows would have done. A refit has none.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array

# The usual bounds for treating a count as normal. A lack of rows shows only where more are due.
FEWEST_SEEN, FEWEST_EXPECTED = 5, 10


def too_rare(sample: Sample, features: Features, scored: Array) -> Array:
    """Return which features seldom leave their usual value in rows outside the largest class."""
    is_rare = _is_unusual(sample.target[scored])
    lacking = []
    for group in positions(sample.table, features):
        is_set = np.any([_is_unusual(sample.table.column(j)[scored]) for j in group], axis=0)
        seen, expected = (is_set & is_rare).sum(), is_set.mean() * is_rare.sum()
        lacking.append(is_set.any() and seen < FEWEST_SEEN and expected < FEWEST_EXPECTED)
    return np.array(lacking, bool)


def _is_unusual(values: Array) -> Array:
    with suppress(TypeError):  # Lists and the like have no usual value.
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        return np.asarray(codes != np.bincount(codes).argmax())
    return np.ones(len(values), bool)
