"""The encoders of category_encoders, which use the target only while they are fitted."""

from collections.abc import Hashable
from typing import Any

from shufflewise._models.branches import Branch, Names, StepLibrary, by_name, one_of
from shufflewise._models.expected import OPAQUE, Input
from shufflewise._models.forms import Estimator, is_exactly

IN_PLACE = (
    *("OrdinalEncoder", "CountEncoder", "TargetEncoder", "WOEEncoder", "MEstimateEncoder"),
    *("JamesSteinEncoder", "GLMMEncoder", "QuantileEncoder", "CatBoostEncoder"),
    "LeaveOneOutEncoder",
)
WIDENING = (
    *("OneHotEncoder", "BinaryEncoder", "BaseNEncoder", "GrayEncoder", "RankHotEncoder"),
    *("HelmertEncoder", "SumEncoder", "PolynomialEncoder", "BackwardDifferenceEncoder"),
)
"""These put the columns of a table in the place of each that they encode."""
OTHERS = ("CountTargetEncoder", "MultiHotEncoder", "HashingEncoder")


def _is(step: Estimator, *names: str) -> bool:
    return is_exactly(step, "category_encoders", *names)


def _is_known(step: Estimator) -> bool:
    return _is(step, *IN_PLACE, *WIDENING, *OTHERS)


def _branches(step: Estimator) -> list[Branch] | None:
    if not _is_known(step):
        return None
    made: list[tuple[Hashable, Names]]
    if _is(step, "HashingEncoder"):  # All its columns are counted in the same outputs.
        made = [(f"col_{k}", step.cols) for k in range(step.n_components) if step.cols]
    else:
        joined = getattr(step, "composite_members_", {})
        made = [
            (output, joined.get(column, [column]))
            for column in step.cols
            for output in _outputs(step, column)
        ]
    names_out = list(step.get_feature_names_out())
    return by_name(step.feature_names_in_, names_out, made, lambda column: _takes(step, column))


def _outputs(step: Estimator, column: Hashable) -> Names:
    if _is(step, "MultiHotEncoder"):
        return list(_entry(step, column)["columns"])
    if _is(step, *WIDENING, "CountTargetEncoder"):
        return list(getattr(_table(step, column), "columns", [column]))
    return [column]


def _takes(step: Estimator, column: Hashable) -> Input:
    if _is(step, "MultiHotEncoder", "HashingEncoder"):
        return OPAQUE
    table = _table(getattr(step, "ordinal_encoder", None) or step, column)
    return one_of(table if isinstance(table, dict) else table.index)


def _table(step: Estimator, column: Hashable) -> Any:
    """Return what a column's levels, or their codes, are looked up in."""
    is_by_column = isinstance(step.mapping, dict)
    return step.mapping[column] if is_by_column else _entry(step, column)["mapping"]


def _entry(step: Estimator, column: Hashable) -> Any:
    return {entry["col"]: entry for entry in step.mapping}[column]


STEPS = StepLibrary(_is_known, _branches)
