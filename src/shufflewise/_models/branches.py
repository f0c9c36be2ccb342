"""Steps that work on some columns and hand others on, in terms that no library owns."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from shufflewise._models.expected import OPAQUE, Input, Kind
from shufflewise._models.forms import Estimator

Names: TypeAlias = Sequence[Hashable]

TIDIED = Input(Kind.OPAQUE)
"""What a step takes that fills gaps or changes a column's type, and leaves its levels alone."""


@dataclass(frozen=True)
class Branch:
    """Some of a step's outputs, and the inputs that they are made from, by position."""

    inputs: Sequence[int]
    outputs: Sequence[int]
    step: Estimator = None
    """The inner step that makes them. With neither this nor `takes`, they are handed on."""
    takes: Input | None = None
    """What the inputs must hold, if the step itself makes each output from them all."""


@dataclass(frozen=True)
class StepLibrary:
    """What is known of a library's steps."""

    is_row_wise: Callable[[Estimator], bool]
    """Whether a step, fitted or not, treats each row by itself if all in its settings does."""
    branches: Callable[[Estimator], list[Branch] | None]
    """Returns the branches that give all of a fitted step's outputs, or None if unknown."""


def by_name(
    names_in: Names,
    names_out: Names,
    made: Iterable[tuple[Hashable, Names]],
    takes: Callable[[Hashable], Input],
) -> list[Branch] | None:
    """Return the branches of a step that hands on every output that is not among `made`.

    `made` pairs an output with its inputs, and `takes` says what a lone input must hold. Where
    names clash, one column may have overwritten another, and nothing is known.
    """
    position = {name: j for j, name in enumerate(names_in)}
    sources: dict[Hashable, tuple[Hashable, ...]] = {}
    for name, inputs in made:
        if name in sources or (name in position and name not in inputs):
            return None
        sources[name] = tuple(inputs)
    if len(position) < len(names_in) or len(set(names_out)) < len(names_out):
        return None
    outputs = defaultdict(list)
    for k, name in enumerate(names_out):
        outputs[sources.get(name)].append(k)
    kept = outputs.pop(None, [])
    branches = [Branch([position[names_out[k]] for k in kept], kept)]
    for key, own in outputs.items():
        assert key is not None
        wanted = takes(key[0]) if len(key) == 1 else OPAQUE
        branches.append(Branch([position[name] for name in key], own, takes=wanted))
    return branches


def n_outputs_in(branches: Iterable[Branch]) -> int:
    return sum(len(branch.outputs) for branch in branches)


def one_of(levels: Iterable[Any]) -> Input:
    """Return what an encoder takes that looks values up among these, and counts NaN as a gap."""
    return Input(Kind.LEVEL, pd.Index([each for each in levels if not pd.isna(each)]))
