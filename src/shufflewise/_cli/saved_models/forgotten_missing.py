"""Asking what a model took for missing, where its file does not say and the score depends on it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from shufflewise._cli.saved_models.model import SavedModel
from shufflewise._files.missing_codes import suspect_code
from shufflewise._models.expected import Splits
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed


def require_settled_missing(model: SavedModel, X: pd.DataFrame) -> None:
    """Ask for --missing if the model may have taken some value of X for a gap."""
    if model.expected.forgotten_missing is None:
        return
    splits = model.expected.forgotten_missing()
    numbers = {
        j: values.to_numpy(np.float64, na_value=np.nan)
        for j, (_, values) in enumerate(X.items())
        if values.dtype.kind in "iufb"
    }
    codes = {_possible_code(values, splits, j) for j, values in numbers.items()}
    for code in sorted(filter(None, codes)):
        columns = {j: values for j, values in numbers.items() if code in values}
        if not _was_a_value(code, splits, columns) and _matters(model, X, code, columns):
            names = listed(X.columns[list(columns)], 3)
            raise BadInput(
                f"{code:.15g} in {names} may be a code for missing, and "
                f"the model's file does not say. Pass --missing={code:.15g} if the model was "
                "trained with that code, or --missing=nan if it had none."
            )
    with_zeros = {j: values for j, values in numbers.items() if 0 in values}
    if _may_be_sparse(splits, with_zeros) and _matters(model, X, 0, with_zeros):
        raise BadInput(
            "The model may have been trained on a sparse matrix, whose zeros count as missing, and "
            "its file does not say. Pass --missing=0 if it was, or --missing=nan if not."
        )


def _matters(model: SavedModel, X: pd.DataFrame, code: float, columns: Iterable[int]) -> bool:
    """Whether any prediction changes when the code in these columns is taken for a gap."""
    with_gaps = X.copy(deep=False)
    for name in X.columns[list(columns)]:
        with_gaps[name] = X[name].astype(float).mask(X[name] == code)
    return not np.array_equal(model.outputs(X), model.outputs(with_gaps))


def _possible_code(values: Array, splits: Splits, column: int) -> float | None:
    """Return a value that may be a code, such as a lone -1 where only the trees met gaps."""
    negatives = np.unique(values[values < 0])
    if len(negatives) == 1 and _met_gaps(splits, [column]) and not np.isnan(values).any():
        return float(negatives[0])
    return suspect_code(values)


def _met_gaps(splits: Splits, columns: Iterable[int]) -> bool:
    """Whether the trees met gaps in these columns. If not, they send all gaps the same way."""
    return len(np.unique(splits.missing_left[np.isin(splits.column, list(columns))])) > 1


def _was_a_value(code: float, splits: Splits, columns: dict[int, Array]) -> bool:
    """Whether the trees met the code as a value. Thresholds are such, but never the least."""
    for j, values in columns.items():
        thresholds = splits.threshold[splits.column == j]
        least_other = np.nanmin(values[values != code], initial=np.inf)
        is_split_off = code < least_other and (thresholds == np.float32(least_other)).any()
        if (thresholds == np.float32(code)).any() or (is_split_off and not _met_gaps(splits, [j])):
            return True
    return False


def _may_be_sparse(splits: Splits, with_zeros: dict[int, Array]) -> bool:
    """Whether the trees met gaps that the table's own do not explain, and never met a zero."""
    if _was_a_value(0, splits, with_zeros):
        return False
    unexplained = {
        j: values
        for j, values in with_zeros.items()
        if np.count_nonzero(values == 0) > np.count_nonzero(np.isnan(values))
    }
    for j, values in unexplained.items():
        thresholds = splits.threshold[splits.column == j]
        high = np.nanmax(values)
        # To part gaps from all values, XGBoost goes past the last value by its size again.
        is_past_the_end = (thresholds > 2 * high) | ((thresholds < 0) & (np.nanmin(values) == 0))
        if high > 0 and is_past_the_end.any():
            return True
    return _met_gaps(splits, unexplained)
