"""Measuring and ranking features so that twins do not hide each other."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import pandas as pd

from shufflewise._data.features import Features, positions, varying
from shufflewise._data.sample import Sample
from shufflewise._data.twins import MOST_COLUMNS, TWINS, Twins, find_twins, varying_among
from shufflewise._folds.plan import Plan
from shufflewise._result.importance import Importance
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed

ONE_SCORE = "scoring must be one score: a selector can only go by one."
NEAR_EXACT = 0.95
"""Twins this closely associated are copies. No copy can matter more than its whole cluster."""
SPARE = 0.05
"""A copy that is worth less than this share of its set's drop is spare. It is 1 − NEAR_EXACT."""


class Ranking(NamedTuple):
    features: list[Hashable]
    """From the greatest worth to the least, with the spare copies last."""
    n_useful: int
    """How many are worth more than any feature's drop lies below zero, which noise cannot do."""
    n_spare: int


@dataclass(frozen=True)
class Kin:
    """The clusters of twins among some features, and the sets of copies within those."""

    twins: Twins
    copies: Twins
    notes: tuple[str, ...] = ()

    @classmethod
    def among(cls, sample: Sample, features: Features, with_copies: bool = True) -> Self:
        alone = [columns[0] for columns in positions(sample.table, features) if len(columns) == 1]
        alone = varying_among(sample, alone)
        twins = find_twins(sample, alone[:MOST_COLUMNS])
        close = [name for name, strength in twins.closest.items() if strength >= NEAR_EXACT]
        columns = sorted(sample.table.position(name, "X") for name in close if with_copies)
        note = f"Twins were looked for among the first {MOST_COLUMNS:,} columns that vary only."
        notes = (note,) if len(alone) > MOST_COLUMNS else ()
        return cls(twins, find_twins(sample, columns, NEAR_EXACT), notes)

    def within(self, features: Features) -> Self:
        """Return what is left of each set among fewer features."""
        columns = features_by_column(features)

        def thinned(sets: Twins) -> Twins:
            left = {name: [c for c in each if c in columns] for name, each in sets.groups.items()}
            return replace(sets, groups={name: left[name] for name in left if len(left[name]) > 1})

        return replace(self, twins=thinned(self.twins), copies=thinned(self.copies))

    def survey(self, plan: Plan, sample: Sample, features: Features) -> "Survey":
        """Measure each feature, and each set as one, all with the same fits."""
        sample = replace(sample, notes=(*sample.notes, *self.notes))
        layers: list[Features] = [
            {name: tuple(columns) for name, columns in sets.groups.items()}
            for sets in (self.twins, self.copies)
        ]
        result, *joint = plan.run(sample, [features, *filter(None, layers)], self.twins)
        if not isinstance(result, Importance):  # Only a call shows that a scorer returns a dict.
            raise BadInput(ONE_SCORE)
        of_twins, of_copies = (joint.pop(0) if layer else None for layer in layers)
        return Survey(self, sample, features, plan.method, result, of_twins, of_copies)


@dataclass(frozen=True)
class Survey:
    """The drops of some features, of their clusters of twins and of their sets of copies."""

    kin: Kin
    sample: Sample
    features: Features
    method: str
    result: Importance
    of_twins: Importance | None
    of_copies: Importance | None

    @property
    def unmeasured(self) -> list[Hashable]:
        """The features that a shuffle could not move, or barely. They are never dropped."""
        return self.result._names_where(self.result._unmeasured | self.result._confined)

    def places_left(self, most: int) -> int:
        """Return how many other features fit beside the unmeasured ones, with `most` in all."""
        n_stuck = len(self.unmeasured)
        if most < min(n_stuck + 1, len(self.features)):
            raise BadInput(
                f"max_features={most} leaves no room beside the {counted(n_stuck, 'feature')} that "
                f"cannot be measured, and so must stay: {listed(self.unmeasured)}. Raise it, or "
                "leave those out."
            )
        return most - n_stuck

    def ranking(self) -> Ranking:
        """Order the features by their worth. The unmeasured come first, and constants last."""
        worth, spare = self._worth()
        noise = max(0.0, -self.result.importances_mean.min())
        for name in self.unmeasured:
            worth[name] = float("inf")
            spare.discard(name)
        idle = {name: self.features[name] for name in worth if not worth[name]}
        constant = idle.keys() - compress(idle, varying(self.sample.table, idle))
        # A score at its ceiling leaves many drops at 0. Any split gain then breaks the tie.
        gains = self.result._impurity
        gain = {} if gains is None else dict(zip(self.features, gains, strict=True))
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
        feature_of = features_by_column(self.features)
        spare: set[Hashable] = set()
        led: set[Hashable] = set()
        layers = (
            (self.kin.copies, self.of_copies, NEAR_EXACT),
            (self.kin.twins, self.of_twins, TWINS),
        )
        for sets, measured, weakest in layers:
            for name, joint in _drops(measured).items():
                columns = [column for column in sets.groups[str(name)] if column not in led]
                if not columns:
                    continue
                leader = max(columns, key=lambda column: worth[feature_of[column]])
                others = [column for column in columns if column != leader]
                if others and self.method == "shuffle":  # Other methods measure that part anyway.
                    r = {c: _association(sets.association, leader, c, weakest) for c in others}
                    for column, strength in (r | {leader: max(r.values())}).items():
                        worth[feature_of[column]] *= 1 - strength**2
                worth[feature_of[leader]] = max(worth[feature_of[leader]], joint)
                led.update(others)
                if sets is self.kin.copies:
                    names = (feature_of[column] for column in others)
                    spare.update(each for each in names if worth[each] <= SPARE * abs(joint))
        return worth, spare


def features_by_column(features: Features) -> dict[Hashable, Hashable]:
    return {column: name for name, columns in features.items() for column in columns}


def _drops(result: Importance | None) -> dict[Hashable, float]:
    if result is None:
        return {}
    return dict(zip(result.feature_names, result.importances_mean.tolist(), strict=True))


def _association(known: pd.DataFrame, one: Hashable, other: Hashable, weakest: float) -> float:
    """A very wide table's matrix lacks some twins. They count as the weakest that a set allows."""
    if one not in known.index or other not in known.index:
        return weakest
    return float(known.to_numpy()[known.index.get_loc(one), known.index.get_loc(other)])
