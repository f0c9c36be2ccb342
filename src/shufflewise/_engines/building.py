"""Building the responder for an estimator from those for the models inside it."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Responder
from shufflewise._engines.checking import DIFFERS, Check
from shufflewise._engines.fast import Builder, FormResponder
from shufflewise._engines.linear import LinearBuilder
from shufflewise._engines.plain import PlainResponder
from shufflewise._engines.steps import StepsResponder
from shufflewise._engines.sums import GaussianBuilder, NeighbourBuilder, NetworkBuilder
from shufflewise._engines.trees import LookupBuilder, TreeBuilder
from shufflewise._engines.wrappers import Combiner, WrapperResponder
from shufflewise._models import read_model, reading
from shufflewise._models.affine import folded
from shufflewise._models.column_sums import Gaussians, Neighbours, Network
from shufflewise._models.columns import Route
from shufflewise._models.forms import Estimator, Form, Linear, LookupTrees, Trees
from shufflewise._models.lineage import Lineage
from shufflewise._models.pipelines import Unwrapped, unwrap
from shufflewise._models.predictor import Predictor
from shufflewise._models.wrappers import Member, members_of
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

BUILDERS: dict[type[Form], type[Builder[Any]]] = {
    Trees: TreeBuilder,
    LookupTrees: LookupBuilder,
    Linear: LinearBuilder,
    Network: NetworkBuilder,
    Neighbours: NeighbourBuilder,
    Gaussians: GaussianBuilder,
}


@dataclass(frozen=True)
class Caution:
    """How little to take on trust. More is slower, and is tried only after a check has failed."""

    checks_each_form: bool = False
    reruns_all_steps: bool = False
    wants_last_bits: bool = False
    """For a wrapper that magnifies its members' rounding, as an isotonic calibration may."""


@dataclass(frozen=True)
class Brief:
    """What a responder is built for."""

    responses: frozenset[str]
    n_calls: int | None
    """How often the plain engine would predict the table. None for a job of any size."""
    target: Array
    offsets: Array | None = None
    caution: Caution = Caution()
    forms: dict[int, Form | Unsupported] = field(default_factory=dict)
    """What reading each model gave, by its `id`, so that none is read twice."""


def responder_for(estimator: Estimator, table: Table, brief: Brief) -> Responder:
    """Return an unchecked responder, or raise `Unsupported` if it could only ask the estimator."""
    route = Route(estimator, table, unwrap(estimator))
    model = route.inner.model
    if not route.inner.steps:
        try:
            return _of_form(route, brief)
        except Unsupported:
            if not members_of(model):
                raise
        return _of_wrapper(model, table, brief)
    lineage = Lineage(np.empty(0, np.intp), np.arange(len(table.names)), "")
    if not brief.caution.reruns_all_steps:
        with suppress(Unsupported):
            return _of_form(route, brief)
        with suppress(Unsupported):
            lineage = route.lineage
    return _after_steps(route.inner, lineage, table, brief, "last step")


def _of_form(route: Route, brief: Brief) -> Responder:
    """The model must be trees or coefficients, and any steps must keep the columns apart."""
    form = _read(route.inner.model, brief)
    for response in sorted(brief.responses.difference(form.head)):
        raise Unsupported(f"the score needs its {response}")
    if isinstance(form, Linear):
        with reading():
            form, inner = folded(form, route.inner)
        route = replace(route, inner=inner)
    builder = BUILDERS[type(form)](form, route)
    if brief.n_calls is not None and not builder.is_repaid_by(brief.n_calls):
        raise Unsupported("the job is too small to repay loading the kernels")
    candidates = builder.candidates()
    for sums in list(candidates)[-1:] if brief.caution.wants_last_bits else candidates:
        if not brief.caution.checks_each_form:
            return FormResponder(builder, sums, brief.responses, brief.offsets)
        predictor = Predictor(route.estimator, brief.offsets)
        check = Check(predictor, route.table, brief.target, brief.responses)
        responder = FormResponder(builder, sums, check.responses, brief.offsets)
        if check.is_passed_by(responder):
            return responder
    raise Unsupported(DIFFERS)


def _read(model: Estimator, brief: Brief) -> Form:
    if id(model) not in brief.forms:
        try:
            brief.forms[id(model)] = read_model(model)
        except Unsupported as reason:
            brief.forms[id(model)] = reason
    found = brief.forms[id(model)]
    if isinstance(found, Unsupported):
        raise found
    return found


def _after_steps(
    inner: Unwrapped, lineage: Lineage, table: Table, brief: Brief, role: str
) -> Responder:
    with reading():
        transformed = inner.transform(table)
    if transformed.n_rows != table.n_rows:
        raise Unsupported("its steps change the number of rows")
    model = _or_plain(inner.model, transformed, brief, role)
    if isinstance(model, PlainResponder) and len(lineage.mixed) == len(table.names):
        raise Unsupported(model.engines["plain"])
    return StepsResponder(inner, lineage, table, model)


def _of_wrapper(wrapper: Estimator, table: Table, brief: Brief) -> Responder:
    with reading():
        combiner = Combiner(wrapper)
        called = {each: combiner.methods_called(each, table) for each in brief.responses}
    n_calls = brief.n_calls and brief.n_calls * len(combiner.members)  # They share the kernels.
    members = []
    for number, member in enumerate(combiner.members):
        methods = frozenset().union(*(each[number] for each in called.values()))
        members.append(
            _of_member(member, table, replace(brief, responses=methods, n_calls=n_calls))
        )
    if all(isinstance(member, PlainResponder) for member in members):
        raise Unsupported(members[0].engines["plain"])
    with reading():
        return WrapperResponder(combiner, members, called, table)


def _of_member(member: Member, table: Table, brief: Brief) -> Responder:
    if member.step is None:
        return _or_plain(member.model, table, brief, "member")
    lineage = Lineage(member.step.columns, np.empty(0, np.intp), "")
    return _after_steps(Unwrapped((member.step,), member.model), lineage, table, brief, "member")


def _or_plain(model: Estimator, table: Table, brief: Brief, role: str) -> Responder:
    """`role` is what the model is to the estimator that holds it, for the reason."""
    try:
        return responder_for(model, table, brief)
    except Unsupported as error:
        reason = f"for its {role} {type(model).__name__}, {error}"
    return PlainResponder(Predictor(model, brief.offsets), table, brief.responses, reason)
