"""A wrapper under a shuffle. Each member has an engine, and the wrapper's own code combines them.

That code runs in a copy of the wrapper, whose members are stand-ins that hold ready predictions.
"""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shufflewise._data.table import Table
from shufflewise._engines.base import Predictions, Responder, Traits, joint_codes, repeated
from shufflewise._engines.plain import kinds_by_value, settled
from shufflewise._models.forms import Estimator
from shufflewise._models.methods import METHODS, named
from shufflewise._models.predictor import Predictor
from shufflewise._models.provenance import is_library_made
from shufflewise._models.wrappers import members_of, reads_X, with_members
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import stop_if_abandoned

ROWS_TRIED = 8
"""A few rows show which methods a wrapper calls as well as many would."""

SECONDS_PER_MEMBER = 2e-8
"""About what a wrapper spends on one member's prediction for one row."""


class StandIn:
    """It passes for a fitted model, but `answer` gives the output of its methods for any X."""

    def __init__(self, model: Estimator, answer: Callable[[str], Array]) -> None:
        self._model = model
        self._answer = answer

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        return named(name, lambda X: self._answer(name)) if name in METHODS else found

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Combiner:
    """A wrapper's own way from its members' predictions to its responses."""

    def __init__(self, wrapper: Estimator) -> None:
        self.wrapper = wrapper
        self.members = members_of(wrapper)
        self._predictor = Predictor(wrapper)

    def respond(self, response: str, answers: Sequence[Callable[[str], Array]], X: Any) -> Array:
        """`answers` has a function for each member, from a method's name to its output."""
        models = (member.model for member in self.members)
        predictor = copy(self._predictor)
        predictor.estimator = with_members(self.wrapper, list(map(StandIn, models, answers)))
        predictions = predictor.respond(response, X)
        if len(predictions) != X.shape[0]:
            raise Unsupported(f"its {response} gives a list, with an array for each target")
        return predictions

    def methods_called(self, response: str, table: Table) -> list[set[str]]:
        """Return the methods that the wrapper calls of each member, by trying it on a few rows."""
        few = table.take(np.arange(min(ROWS_TRIED, table.n_rows)))
        called: list[set[str]] = [set() for _ in self.members]

        def answer(number: int, method: str) -> Array:
            called[number].add(method)
            member = self.members[number]
            X = member.step.transform(few.copy()) if member.step else few.copy()
            return Predictor(member.model).respond(method, X)

        answers = [partial(answer, number) for number in range(len(called))]
        self.respond(response, answers, few.copy() if reads_X(self.wrapper) else _blank(few.n_rows))
        return called


class WrapperResponder:
    """`called` holds, for each response and member, the methods whose output it is made from."""

    def __init__(
        self,
        combiner: Combiner,
        members: Sequence[Responder],
        called: dict[str, list[set[str]]],
        table: Table,
    ) -> None:
        self._combiner = combiner
        self._members = members
        self._called = called
        self._table = table
        self._reads_X = reads_X(combiner.wrapper)
        self._is_row_wise = is_library_made(combiner.wrapper)
        self.engines = {name: why for each in members[::-1] for name, why in each.engines.items()}
        self.non_finite_rows = np.unique(np.concatenate([m.non_finite_rows for m in members]))
        own = Traits(SECONDS_PER_MEMBER * len(members), width=0, is_row_wise=self._is_row_wise)
        own = replace(own, calls_model=self._reads_X or not self._is_row_wise)
        self.traits = sum((member.traits for member in members), own)
        X = table.copy() if self._reads_X else _blank(table.n_rows)
        self.baseline = self._combined([member.baseline for member in members], X, called)

    def _methods(self, number: int, responses: Collection[str]) -> set[str]:
        return set().union(*(self._called[response][number] for response in responses))

    def _combined(
        self, by_member: Sequence[Predictions], X: Any, responses: Collection[str]
    ) -> Predictions:
        """Each answer is a copy, since a wrapper may write to what it is given."""
        stop_if_abandoned()
        answers = [lambda method, own=own: own[method].copy() for own in by_member]
        return {response: self._combiner.respond(response, answers, X) for response in responses}

    def given(self, table: Table, rows: Array, responses: Collection[str]) -> Predictions:
        by_member = [
            member.given(table, rows, self._methods(number, responses))
            for number, member in enumerate(self._members)
        ]
        if self._reads_X:
            return self._combined(by_member, table.copy(), responses)
        as_one_vector = [_picked(own, None) for own in by_member]
        return _picked(self._where_changed(as_one_vector, (1,), rows, responses), 0)

    def shuffled(
        self, features: tuple[Columns, ...], donors: Array, rows: Array, responses: Collection[str]
    ) -> Predictions:
        by_member = [
            member.shuffled(features, donors, rows, self._methods(number, responses))
            for number, member in enumerate(self._members)
        ]
        shape = (len(features), donors.shape[-2])
        if not self._reads_X:
            return self._where_changed(by_member, shape, rows, responses)
        found = self._unmoved(shape, rows, responses)
        for feature, repeat in np.ndindex(shape):
            drawn = np.broadcast_to(donors[repeat], len(rows))
            X = self._table.shuffled(features[feature], drawn, rows)
            vector = [_picked(own, (feature, repeat)) for own in by_member]
            for response, each in self._combined(vector, X, responses).items():
                unmoved = found[response][feature, repeat]
                unmoved[:] = settled(each, unmoved)
        return found

    def _where_changed(
        self,
        by_member: Sequence[Predictions],
        shape: tuple[int, ...],
        rows: Array,
        responses: Collection[str],
    ) -> Predictions:
        """Combine only the rows in which some member's prediction changed.

        The others keep their baseline to the last bit. Code of the user's own may look across
        rows, so it gets each vector whole, and by itself.
        """
        is_changed = np.zeros((*shape, len(rows)), bool)
        for member, predictions in zip(self._members, by_member, strict=True):
            for method, each in predictions.items():
                differs = each != member.baseline[method][rows]
                for output in np.moveaxis(differs.reshape(*is_changed.shape, -1), -1, 0):
                    is_changed |= output
        parts: list[Any] = [is_changed] if is_changed.any() else []
        if not self._is_row_wise:
            parts = [tuple(vector) for vector in np.argwhere(is_changed.any(axis=-1))]
        found = self._unmoved(shape, rows, responses)
        for part in parts:
            some = [_picked(own, part) for own in by_member]
            combined = self._combined(some, _blank(len(is_changed[part])), responses)
            for response, each in combined.items():
                found[response][part] = each
        return found

    def _unmoved(
        self, shape: tuple[int, ...], rows: Array, responses: Collection[str]
    ) -> Predictions:
        return {name: repeated(self.baseline[name][rows], shape) for name in responses}

    def donor_kinds(self, feature: Columns) -> Array:
        if self._reads_X or not self._is_row_wise:
            return kinds_by_value(self._table, feature, self._is_row_wise)
        kinds = (member.donor_kinds(feature) for member in self._members)
        return joint_codes(kinds, self._table.n_rows)


def _picked(predictions: Predictions, where: Any) -> Predictions:
    return {response: each[where] for response, each in predictions.items()}


def _blank(n_rows: int) -> Array:
    """Return an X for a wrapper that only counts its rows."""
    return np.zeros((n_rows, 1))
