"""Predictions under a shuffle. Engines know no metric."""

import sys
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Engine, FastEngine, Sums
from shufflewise._engines.checking import Check
from shufflewise._engines.linear import LinearSums
from shufflewise._engines.matrices import numeric_input
from shufflewise._engines.plain import PlainEngine
from shufflewise._engines.suspects import non_finite_rows
from shufflewise._models import read_model, reading
from shufflewise._models.columns import Route
from shufflewise._models.forms import Linear, Trees
from shufflewise._models.pipelines import unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, Unsupported

ENGINES = ("auto", "trees", "linear", "plain")

# What the plain engine would take, roughly, against the cost of loading the tree kernels.
SECONDS_PER_CALL, SECONDS_PER_TREE, SECONDS_PER_STEP = 1e-4, 1e-6, 4e-9
SECONDS_TO_LOAD = 1.5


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
    reason = "it was asked for"
    if wanted != "plain":
        try:
            return _fast_engine(wanted, predictor, table, responses, n_calls, target)
        except Unsupported as error:
            reason = str(error)
    if wanted in ("trees", "linear"):
        name = type(predictor.estimator).__name__
        raise BadInput(f'engine="{wanted}" cannot run this {name}: {reason}. Use engine="auto".')
    return PlainEngine(predictor, table, responses, reason, len(target))


def _fast_engine(
    wanted: str,
    predictor: Predictor,
    table: Table,
    responses: Collection[str],
    n_calls: int | None,
    target: Array,
) -> Engine:
    if "table" in responses:
        raise Unsupported("the scorer needs the model and X")
    model = read_model(unwrap(predictor.estimator).model)
    route = Route(predictor.estimator, table)
    name = "linear" if isinstance(model, Linear) else "trees"
    if wanted not in ("auto", name):
        raise Unsupported(f"it is a {name.removesuffix('s')} model")
    if lacking := set(responses) - set(model.head):
        raise Unsupported(f"the score needs its {lacking.pop()}")
    if (
        wanted == "auto"
        and n_calls is not None
        and isinstance(model, Trees)
        and _is_small(model, table, n_calls)
    ):
        raise Unsupported("the job is too small to repay loading the kernels")
    # Labels can agree where the numbers behind them do not, so check those too.
    checked = set(responses)
    if predictor.classes is not None and checked <= {"class", "predict"}:
        checked.update(sorted({"decision_function", "predict_proba"} & predictor.responses)[:1])
    matrix, owners = _model_input(model, route, table), route.owners
    if matrix.shape[1] != len(owners):
        raise Unsupported("its preprocessing gives other columns than expected")
    check = Check(predictor, table, target, checked)
    non_finite = non_finite_rows(matrix) if name == "trees" else np.empty(0, np.intp)
    for sums in _candidates(model, matrix):
        if check.is_passed_by(FastEngine(name, sums, model.head, checked, owners), non_finite):
            return FastEngine(
                name, sums, model.head, responses, owners, _offsets(model, predictor), len(target)
            )
    raise Unsupported("its own predictions differ from those worked out from its parameters")


def _model_input(model: Linear | Trees, route: Route, table: Table) -> Any:
    def encode(rows: Table) -> Any:
        with reading():
            try:
                return model.encode(route.carry(rows))
            except (TypeError, ValueError) as error:
                raise Unsupported(f"X cannot be turned into its input ({error})") from error

    is_view = isinstance(model, Linear) and not route.has_steps and table.is_one_array
    return encode(table) if is_view else numeric_input(table, encode)


def _offsets(model: Linear | Trees, predictor: Predictor) -> Array | None:
    """Return what to add to the model's sums. The check reads the model without it."""
    if predictor.offsets is None:
        return None
    if isinstance(model, Trees) and model.offset_replaces_base:
        return np.asarray(predictor.offsets.values - model.base)
    return predictor.offsets.values


def _candidates(model: Linear | Trees, matrix: Any) -> Iterable[Sums]:
    if isinstance(model, Linear):
        return [LinearSums(model, matrix)]
    from shufflewise._engines.trees import tree_sums

    return tree_sums(model, matrix)


def _is_small(trees: Trees, table: Table, n_calls: int) -> bool:
    if f"{__name__}.trees" in sys.modules:
        return False
    steps = table.n_rows * np.log2(np.diff(trees.start) + 1).sum()
    # A forest calls each of its trees from Python.
    per_tree = SECONDS_PER_TREE * (8 if trees.averaged else 1)
    per_call = SECONDS_PER_CALL + per_tree * trees.n_trees + SECONDS_PER_STEP * steps
    return bool(n_calls * per_call < SECONDS_TO_LOAD)
