"""A table as CatBoost reads it: numbers in single precision, and a hash for each level."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from shufflewise._data.table import Table
from shufflewise._models.catboost.export import hashes_of
from shufflewise._models.forms import dense
from shufflewise._utils.arrays import Array


class Encoder:
    """Asks CatBoost once about each level that it meets in the `hashed` columns.

    The other `categorical` columns are of no use to the model, and stay zero.
    """

    def __init__(self, categorical: Collection[int], hashed: Collection[int]) -> None:
        self._categorical = categorical
        self._hashed = hashed
        self._hashes: dict[str, int] = {}

    def __call__(self, table: Table) -> Array:
        matrix = np.zeros((table.n_rows, len(table.names)), order="F")
        numeric = [j for j in range(len(table.names)) if j not in self._categorical]
        if numeric:
            matrix[:, numeric] = dense(table.select(numeric).matrix(np.float32))
        codes, levels = {}, {}
        for j in self._categorical:
            codes[j], distinct = pd.factorize(table.column(j), use_na_sentinel=False)
            levels[j] = [_spelt(level) for level in distinct.tolist()]
        if new := {level for j in self._hashed for level in levels[j]}.difference(self._hashes):
            self._hashes.update(hashes_of(list(new)))
        for j in self._hashed:
            matrix[:, j] = np.array([self._hashes[level] for level in levels[j]])[codes[j]]
        return matrix


def _spelt(level: object) -> str:
    """Return the text that CatBoost hashes for a level."""
    if isinstance(level, str):
        return level
    if isinstance(level, bytes):
        return level.decode()
    if isinstance(level, int | np.integer | np.bool_):
        return str(int(level))
    raise ValueError(f"a level must be text or a whole number, not {level!r}")
