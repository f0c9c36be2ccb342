"""The effects of a Dask frame, from the rows that were drawn evenly from all its partitions."""

from dataclasses import replace
from typing import Any

from shufflewise._measure.distributed import MeasuredFrame
from shufflewise._measure.distributed.roles import FrameRoles
from shufflewise._measure.effects import Tracer
from shufflewise._measure.functions import as_model
from shufflewise._measure.options import Options
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import threads


def with_curves(
    found: MeasuredFrame, estimator: Any, roles: FrameRoles, options: Options
) -> MeasuredFrame:
    """A mean over those thousands of rows is closer to the whole table's than a plot can show."""
    weights = roles.weights(found.typical.table.native)
    if not weights.any():
        raise BadInput(
            "effects=True uses a sample of a Dask frame, in which every weight is zero. Drop the "
            "rows that have no weight."
        )
    sample = replace(found.typical, weights=weights)
    estimator, options = as_model(estimator, sample, options)
    with threads(options.n_jobs):
        curves = Tracer.over(sample, found.features, sample.rows).curves(
            estimator, sample.rows, options
        )
    if (n_drawn := sample.table.n_rows) < found.n_rows:
        note = f"The effects are those of {n_drawn:,} rows, drawn evenly from the whole table."
        curves = replace(curves, notes=(note,))
    return replace(found, measurement=replace(found.measurement, curves=curves))
