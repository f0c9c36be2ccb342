"""A pipeline whose steps are run as they are, while the model at its end has an engine.

The table is transformed once. A feature whose columns stay apart in the steps is then shuffled in
that result. For any other, the shuffled table goes through the steps, and the engine works out what
the columns that came out differently do.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from shufflewise._data.table import Table, as_table
from shufflewise._engines.base import Predictions, Responder, Traits, repeated
from shufflewise._engines.fast import ColumnsRead
from shufflewise._engines.plain import in_batches, kinds_by_value
from shufflewise._models.lineage import Lineage
from shufflewise._models.pipelines import Unwrapped
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns

SECONDS_IN_STEPS = 1e-6
"""About what a pipeline's steps take for one row."""


class StepsResponder:
    """`model` answers for the transformed table."""

    def __init__(self, inner: Unwrapped, lineage: Lineage, table: Table, model: Responder) -> None:
        self._inner = inner
        self._table = table
        self._model = model
        self._mixed = set(lineage.mixed.tolist())
        self._as_read = ColumnsRead(lineage.owners)
        self._is_row_wise = not self._mixed or is_library_made(inner.steps)
        self.engines = model.engines
        self.baseline = model.baseline
        self.non_finite_rows = model.non_finite_rows
        self.traits = replace(model.traits, is_additive=False)
        if self._mixed:
            own = Traits(SECONDS_IN_STEPS, calls_model=True, is_row_wise=self._is_row_wise, width=0)
            self.traits += own

    def given(self, table: Table, rows: Array, responses: Collection[str]) -> Predictions:
        return self._model.given(self._inner.transform(table), rows, responses)

    def shuffled(
        self, features: tuple[Columns, ...], donors: Array, rows: Array, responses: Collection[str]
    ) -> Predictions:
        as_read = self._as_read(features)
        mixed = [j for j, feature in enumerate(features) if self._mixed.intersection(feature)]
        apart = [j for j, columns in enumerate(as_read) if columns and j not in mixed]
        if len(apart) == len(features):
            return self._model.shuffled(as_read, donors, rows, responses)
        shape = (len(features), donors.shape[-2])
        found = {name: repeated(self.baseline[name][rows], shape) for name in responses}
        if apart:
            theirs = donors[apart] if donors.ndim == 3 else donors
            some = self._model.shuffled(tuple(as_read[j] for j in apart), theirs, rows, responses)
            for response, each in some.items():
                found[response][apart] = each
        for j in mixed:
            batches = in_batches(self._table, features[j], donors, rows, self.traits.is_row_wise)
            parts = [self._through_steps(X, own, responses) for X, own in batches]
            for response, each in found.items():
                each[j] = np.concatenate([part[response] for part in parts]).reshape(each[j].shape)
        return found

    def _through_steps(self, X: object, rows: Array, responses: Collection[str]) -> Predictions:
        transformed = as_table(self._inner.through_steps(X), fewest_rows=1)
        return self._model.given(transformed, rows, responses)

    def donor_kinds(self, feature: Columns) -> Array:
        if self._mixed.intersection(feature):
            return kinds_by_value(self._table, feature, self.traits.is_row_wise)
        return self._model.donor_kinds(self._as_read((feature,))[0])
