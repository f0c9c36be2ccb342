"""Measuring and ranking features so that twins do not hide each other."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from shufflewise._data.features import Features, positions, varying
from shufflewise._data.twins import Twins
from shufflewise._folds.plan import Folding
from shufflewise._models.forms import Estimator
from shufflewise._models.pipelines import lacks_intercept
from shufflewise._result.importance import Importance
from shufflewise._selection.kin import NEAR_EXACT, Kin, Likeness, features_by_column
from shufflewise._selection.narrowing import Task
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed

ONE_SCORE = "scoring must be one score: a selector can only go by one."
SPARE = 0.05
"""A copy that is worth less than this share of its set's drop is spare. It is 1 − NEAR_EXACT."""


class Ranking(NamedTuple):
    features: list[Hashable]
    """From the greatest worth to the least, with the spare copies last."""
    n_useful: int
    """How many are worth more than any feature's drop lies below zero, which noise cannot do."""
    n_spare: int


class _Family(NamedTuple):
    """One cluster of twins, or one set of copies."""

    columns: list[Hashable]
    joint_drop: float
    likeness: Likeness
    are_copies: bool


@dataclass(frozen=True)
class Survey:
    """The drops of some features, of their clusters of twins and of their sets of copies."""

    task: Task
    kin: Kin
    folding: Folding
    result: Importance
    of_twins: Importance | None
    of_copies: Importance | None

    @classmethod
    def of(
        cls, task: Task, kin: Kin, folding: Folding | None = None, models: Sequence[Estimator] = ()
    ) -> Self:
        """Measure each feature, and each set as one, all with the same fits."""
        folding = folding or task.plan.fold(task.sample)
        sample = replace(task.sample, notes=(*task.sample.notes, *kin.notes))
        layers = [_as_features(kin.twins), _as_features(kin.copies)]
        measured = [task.features, *filter(None, layers)]
        result, *joint = task.plan.run(sample, measured, kin.twins, folding, models)
        if not isinstance(result, Importance):  # Only a call shows that a scorer returns a dict.
            raise BadInput(ONE_SCORE)
        of_twins, of_copies = (joint.pop(0) if layer else None for layer in layers)
        return cls(task, kin, folding, result, of_twins, of_copies)

    def again_with(self, names: Iterable[Hashable]) -> Self:
        """Fit and measure on the same folds, with only these features."""
        task = self.task.with_features(names)
        return self.of(task, self.kin.within(task.features), self.folding)

    def without_copies(self) -> Self:
        return replace(self, kin=self.kin.without_copies(), of_copies=None)

    @property
    def unmeasured(self) -> list[Hashable]:
        """The features that a shuffle could not move, or barely. They are never dropped."""
        is_stuck = self.result._unmeasured | self.result._confined
        return [*self.result._names_where(is_stuck), *self._intercept()]

    def _intercept(self) -> list[Hashable]:
        """Return the first constant column that a model without an intercept can use as one."""
        if not lacks_intercept(self.task.plan.fitter.estimator):
            return []
        table, features = self.task.sample.table, self.task.features
        is_constant = ~varying(table, features)
        places = compress(zip(features, positions(table, features), strict=True), is_constant)
        return [name for name, columns in places if table.column(columns[0])[0] != 0][:1]

    def require_room(self, most: int) -> None:
        """Refuse a limit that the unmeasured features use up."""
        n_stuck = len(self.unmeasured)
        if most < min(n_stuck + 1, len(self.task.features)):
            raise BadInput(
                f"max_features={most} leaves no room beside the {counted(n_stuck, 'feature')} that "
                f"cannot be measured, and so must stay: {listed(self.unmeasured)}. Raise it, or "
                "leave those out."
            )

    def ranking(self) -> Ranking:
        """Order the features by their worth. The unmeasured come first, and constants last."""
        features = self.task.features
        worth, spare = self._worth()
        noise = max(0.0, -self.result.importances_mean.min())
        for name in self.unmeasured:
            worth[name] = float("inf")
            spare.discard(name)
        idle = {name: features[name] for name in worth if not worth[name]}
        constant = idle.keys() - compress(idle, varying(self.task.sample.table, idle))
        # A score at its ceiling leaves many drops at 0. Any split gain then breaks the tie.
        gains = self.result._impurity
        gain = {} if gains is None else dict(zip(features, gains, strict=True))
        order = sorted(worth, key=lambda n: (n in spare, n in constant, -worth[n], -gain.get(n, 0)))
        n_useful = sum(worth[name] > noise for name in order if name not in spare)
        return Ranking(order, n_useful, len(spare))

    def _worth(self) -> tuple[dict[Hashable, float], set[Hashable]]:
        """Return each feature's worth, which is its drop if it has no twin, and the spare copies.

        A twin has only its own part to add, so it is worth (1 − r²) × its drop, where r is its
        association with the set's best member. That one leads: its r is the strongest of those, and
        it is worth at least the drop of the whole set. Sets of copies go first, and then their
        leaders meet the other twins.
        """
        worth = _drops(self.result)
        feature_of = features_by_column(self.task.features)
        spare: set[Hashable] = set()
        led: set[Hashable] = set()
        for family in self._families():
            columns = [column for column in family.columns if column not in led]
            if not columns:
                continue
            leader = max(columns, key=lambda column: worth[feature_of[column]])
            others = [column for column in columns if column != leader]
            r = self._associations(family, leader, others)
            if others and self.task.plan.method == "shuffle":  # The rest measure that part anyway.
                for column, strength in zip([leader, *others], [r.max(), *r], strict=True):
                    worth[feature_of[column]] *= 1 - strength**2
            worth[feature_of[leader]] = max(worth[feature_of[leader]], family.joint_drop)
            led.update(others)
            if family.are_copies:
                names = (feature_of[column] for column in compress(others, r >= NEAR_EXACT))
                spare.update(n for n in names if worth[n] <= SPARE * abs(family.joint_drop))
        return worth, spare

    def _families(self) -> Iterator[_Family]:
        kin = self.kin
        for name, drop in _drops(self.of_copies).items():
            yield _Family(kin.copies.groups[str(name)], drop, kin.of_copies, are_copies=True)
        for name, drop in _drops(self.of_twins).items():
            yield _Family(kin.twins.groups[str(name)], drop, kin.of_twins, are_copies=False)

    def _associations(self, family: _Family, leader: Hashable, others: list[Hashable]) -> Array:
        """To trees, a column and its logarithm are the same. Other models can use both."""
        by_rank = family.likeness.between(leader, others)
        if self.result._impurity is not None:  # Only trees have split gains.
            return by_rank
        return np.minimum(by_rank, self.kin.by_value.between(leader, others))


def _as_features(sets: Twins) -> Features:
    return {name: tuple(columns) for name, columns in sets.groups.items()}


def _drops(result: Importance | None) -> dict[Hashable, float]:
    if result is None:
        return {}
    return dict(zip(result.feature_names, result.importances_mean.tolist(), strict=True))
