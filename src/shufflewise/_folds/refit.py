"""An engine for `method="refit"`: where the others shuffle a group, it fits again without it."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._engines.base import Predictions, Traits
from shufflewise._engines.plain import PlainEngine
from shufflewise._folds.fitting import Fitter
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported

BY_COLUMN = re.compile("feature|categor|monoton|constraint|interaction|variables|col")


class RefitEngine:
    name, reason = "plain", "each refit is a new model"
    traits = Traits(seconds_per_value=np.inf, calls_model=True, is_row_wise=False)

    def __init__(
        self,
        fitter: Fitter,
        sample: Sample,
        train: Array,
        predictor: Predictor,
        test: Sample,
        responses: Collection[str],
    ) -> None:
        self._fitter, self._sample, self._train = fitter, sample, train
        self._test = pd.Index(sample.origin).get_indexer(test.origin)
        self._full = PlainEngine(predictor, test.table, responses)
        self.baseline = self._full.baseline
        self._offsets = predictor.offsets.values if predictor.offsets else None

    def shuffled(self, groups: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        refits = [self._without(group) for group in groups]
        return {
            response: np.array(
                [self._full.settled(response, [each[response]], rows) for each in refits]
            )
            for response in self.baseline
        }

    def _without(self, group: Columns) -> Predictions:
        table, fitter = self._sample.table, self._fitter
        is_all = len(group) + len(self._sample.label_columns) == len(table.names)
        if is_all or fitter.params or _may_name_columns(fitter.estimator):
            table = _blanked(table, group, self._train)
        else:
            table = table.without(group)
        model = fitter.fit(replace(self._sample, table=table).take(self._train))
        predictor = Predictor(model, self._offsets)
        return PlainEngine(predictor, table.take(self._test), self.baseline).baseline

    def donor_kinds(self, group: Columns) -> Array:
        raise Unsupported("a refit has no donors")


def _may_name_columns(estimator: Any) -> bool:
    """A pipeline, a user's code or a setting may refer to columns by name or by position."""
    return not is_library_made(estimator) or any(
        hasattr(value, "fit")
        or name in ("steps", "n_components")
        or (BY_COLUMN.search(name) and _is_several(value))
        for name, value in estimator.get_params().items()
    )


def _is_several(value: Any) -> bool:
    return bool(pd.api.types.is_list_like(value) or (isinstance(value, str) and "," in value))


def _blanked(table: Table, group: Columns, train: Array) -> Table:
    """Keep the columns in place, but give every row the values of one training row."""
    n_filled = np.sum([~pd.isna(table.column(j)[train]) for j in group], axis=0)
    donors = np.full(table.n_rows, train[n_filled.argmax()])
    return type(table)(table.shuffled(group, donors, np.arange(table.n_rows)), table.names)
