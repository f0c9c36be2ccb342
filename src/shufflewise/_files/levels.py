"""Levels of a category that differ only in how they were typed."""

import re
import unicodedata

import numpy as np
import pandas as pd

IDLE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
"""A space between two digits parts numbers, as in "1 12" and "11 2". Any other means nothing."""
FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")
"""One that ends a word, as in "Yes." or "Inc."."""


def level_key(text: str) -> str:
    """Return what the spellings of a level share, whatever their case, spaces and full stop."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return IDLE_SPACE.sub("", FULL_STOP.sub("", " ".join(words)))


def joined_levels(column: pd.Series) -> pd.Series:
    """Give each level its commonest spelling. Levels are in the order of their keys."""
    spellings = column.cat.categories.tolist()
    keys = pd.Series([level_key(each) or None for each in spellings], dtype="string[pyarrow]")
    level_of, _ = pd.factorize(keys, sort=True)
    commonest_first = np.argsort(-column.value_counts(sort=False).to_numpy(), kind="stable")
    levels, first = np.unique(level_of[commonest_first], return_index=True)
    commonest = commonest_first[first[levels >= 0]].tolist()
    names = [unicodedata.normalize("NFC", spellings[each].strip()) for each in commonest]
    codes = column.cat.codes.to_numpy()
    joined = pd.Categorical.from_codes(np.append(level_of, -1)[codes], pd.Index(names, dtype=str))
    return pd.Series(joined, column.index, name=column.name)
