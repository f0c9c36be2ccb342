"""An engine for `method="refit"`: where the others shuffle a feature, it fits again without it."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._data.table import Table
from shufflewise._engines.base import Predictions, Traits
from shufflewise._engines.plain import PlainEngine
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.validation import Cut
from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._models.makers import works_row_by_row
from shufflewise._models.pipelines import lacks_intercept
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported

BY_COLUMN = re.compile(
    "feature|categor|monoton|constraint|interaction|variables|col|alpha$|penalty"
)
"""Parts of the names of settings that may list columns, or have a value for each."""
GENERAL = ("sksurv",)
"""Libraries that no engine reads, but whose models take whatever columns they are given."""
EVEN_HANDED = (
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer"),
    *("QuantileTransformer", "PowerTransformer", "PolynomialFeatures", "Binarizer"),
)
"""These treat every column alike, and so do not mind which there are."""


class RefitEngine:
    """Predicts one fold's test rows with models that each lack a feature. Donors play no part."""

    traits = Traits(seconds_per_value=np.inf, calls_model=True, is_row_wise=False)

    def __init__(
        self,
        fitter: Fitter,
        sample: Sample,
        cut: Cut,
        predictor: Predictor,
        test: Sample,
        responses: Collection[str],
    ) -> None:
        self.engines = {"plain": "each refit is a new model"}
        self._fitter = fitter
        self._sample = sample
        self._cut = cut
        self._test = pd.Index(sample.origin).get_indexer(test.origin)
        self._full = PlainEngine(predictor, test.table, responses)
        self.baseline = self._full.baseline
        self._offsets = predictor.offsets.values if predictor.offsets else None

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        refits = [self._without(columns) for columns in features]
        predictions: Predictions = {}
        for response in self.baseline:
            settled = [self._full.settled(response, [each[response]], rows) for each in refits]
            predictions[response] = np.array(settled)
        return predictions

    def _without(self, columns: Columns) -> Predictions:
        table = hidden_from(self._fitter, self._sample, columns, self._cut.learning)
        try:
            model = self._fitter.fit(self._sample.with_table(table), self._cut)
        except np.linalg.LinAlgError:  # A constant column makes some unknown models singular.
            if _must_stay(self._fitter, self._sample, columns):
                raise
            table = self._sample.table.without(columns)
            model = self._fitter.fit(self._sample.with_table(table), self._cut)
        predictor = Predictor(model, self._offsets)
        return PlainEngine(predictor, table.take(self._test), self.baseline).baseline

    def donor_kinds(self, columns: Columns) -> Array:
        raise Unsupported("a refit has no donors")


def hidden_from(fitter: Fitter, sample: Sample, columns: Columns, train: Array) -> Table:
    """Return the table without these columns. Where that could break the fit, blank them.

    Unknown code may go by position, and would then read the wrong column without a word. To a model
    without an intercept, any constant but zero would give one.
    """
    is_known = is_library_made(fitter.estimator) or works_row_by_row(fitter.estimator, GENERAL)
    if is_known and not _must_stay(fitter, sample, columns):
        return sample.table.without(columns)
    table = _blanked(sample.table, columns, train)
    if not lacks_intercept(fitter.estimator):
        return table
    is_numeric = table.numeric()
    return type(table)(table.zeroed(tuple(j for j in columns if is_numeric[j])), table.names)


def _must_stay(fitter: Fitter, sample: Sample, columns: Columns) -> bool:
    are_all = len(columns) + len(sample.label_columns) == len(sample.table.names)
    return bool(
        are_all or fitter.has_other_params(sample.n_given) or _may_name_columns(fitter.estimator)
    )


def _may_name_columns(estimator: Estimator) -> bool:
    """Return whether a pipeline or a setting may count on the columns there are."""
    if is_exactly(estimator, "sklearn.pipeline", "Pipeline"):
        *steps, model = (step for _, step in estimator.steps)
        return not all(map(_takes_any_columns, steps)) or _may_name_columns(model)
    return any(
        hasattr(value, "fit")
        or name in ("steps", "n_components")
        or (BY_COLUMN.search(name) and _is_several(value))
        for name, value in getattr(estimator, "get_params", dict)().items()
    )


def _takes_any_columns(step: Estimator) -> bool:
    is_known = is_exactly(step, "sklearn.preprocessing", *EVEN_HANDED)
    return is_known or is_exactly(step, "sklearn.impute", "SimpleImputer", "KNNImputer")


def _is_several(value: object) -> bool:
    return bool(pd.api.types.is_list_like(value) or (isinstance(value, str) and "," in value))


def _blanked(table: Table, columns: Columns, train: Array) -> Table:
    """Keep the columns in place, but give every row the values of the fullest training row."""
    n_filled = np.sum([~pd.isna(table.column(j)[train]) for j in columns], axis=0)
    donors = np.full(table.n_rows, train[n_filled.argmax()])
    return type(table)(table.shuffled(columns, donors, np.arange(table.n_rows)), table.names)
