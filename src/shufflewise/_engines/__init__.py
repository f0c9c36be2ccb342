"""Predictions under a shuffle. Engines know no metric.

A fast engine is first built from what the model holds, and then checked against what it predicts.
"""

from collections.abc import Collection
from typing import Any

from shufflewise._data.table import Table
from shufflewise._engines.base import Engine
from shufflewise._engines.checking import Check
from shufflewise._engines.fast import Builder, FastEngine
from shufflewise._engines.linear import LinearBuilder
from shufflewise._engines.plain import PlainEngine
from shufflewise._engines.trees import LookupBuilder, TreeBuilder
from shufflewise._models import read_model
from shufflewise._models.columns import Route
from shufflewise._models.forms import Form, Linear, LookupTrees, Trees
from shufflewise._models.pipelines import Unwrapped, unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, Unsupported

BUILDERS: dict[type[Form], type[Builder[Any]]] = {
    Trees: TreeBuilder,
    LookupTrees: LookupBuilder,
    Linear: LinearBuilder,
}
ENGINES = ("auto", *dict.fromkeys(builder.name for builder in BUILDERS.values()), "plain")


def choose_engine(
    wanted: str,
    predictor: Predictor,
    table: Table,
    responses: Collection[str],
    n_calls: int | None,
    target: Array,
) -> Engine:
    """Return the engine for a job of `n_calls` shuffles, or with None for a job of any size.

    The rows that have a `target` are scored. Any further rows of the table are only donors.
    """
    if wanted == "plain":
        return PlainEngine(predictor, table, responses, "it was asked for", len(target))
    try:
        if "table" in responses:
            raise Unsupported("the scorer needs the model and X")
        builder = builder_for(Route(predictor.estimator, table, Unwrapped((), predictor.estimator)))
        _require_suited(builder, wanted, responses, n_calls)
        check = Check(predictor, table, target, responses)
        for sums in builder.candidates():
            if check.is_passed_by(FastEngine(builder, sums, check.responses), sums.non_finite_rows):
                return FastEngine(builder, sums, responses, predictor.offsets, len(target))
        reason = "its own predictions differ from those worked out from its parameters"
    except Unsupported as error:
        reason = str(error)
    if wanted != "auto":
        name = type(predictor.estimator).__name__
        raise BadInput(f'engine="{wanted}" cannot run this {name}: {reason}. Use engine="auto".')
    return PlainEngine(predictor, table, responses, reason, len(target))


def builder_for(route: Route) -> Builder[Any]:
    """Return the builder for the model at the end of a route. Nothing is checked here.

    That of a pipeline, a search or a frozen model is the builder for the model inside it.
    """
    model = route.inner.model
    inside = unwrap(model)
    if inside.model is not model:
        return builder_for(route.onward(inside))
    form = read_model(model)
    return BUILDERS[type(form)](form, route)


def _require_suited(
    builder: Builder[Any], wanted: str, responses: Collection[str], n_calls: int | None
) -> None:
    """Raise `Unsupported`, before any costly work, if this engine is not the one for the job."""
    if wanted not in ("auto", builder.name):
        raise Unsupported(f"it is a {builder.name.removesuffix('s')} model")
    for response in responses:
        if response not in builder.form.head:
            raise Unsupported(f"the score needs its {response}")
    if wanted == "auto" and n_calls is not None and not builder.is_repaid_by(n_calls):
        raise Unsupported("the job is too small to repay loading the kernels")
