"""What a fitted model expects of its input, in terms that all libraries share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._models.forms import Estimator
from shufflewise._utils.arrays import Array


class Kind(Enum):
    """How a model takes one column. Where branches of a pipeline differ, the later kind holds."""

    UNUSED = auto()
    NUMBER = auto()
    OPAQUE = auto()
    """It goes to code that does not say what it takes, such as the user's own."""
    CODE = auto()
    """Whole numbers that stand for categories, whose names the model did not keep."""
    TEXT = auto()
    HASHED = auto()
    """Categories as text, without gaps. The model kept only their hashes."""
    LEVEL = auto()
    """Plain values, which an encoder looks up among its levels."""
    CATEGORY = auto()
    """A pandas categorical."""
    UNSURE = auto()
    """A pandas categorical or a number: the model kept levels, but not whose they are."""


@dataclass(frozen=True, eq=False)
class Input:
    """What a model expects of one column."""

    kind: Kind
    levels: pd.Index | None = None
    """In the model's order and type, without its missing value. None if it did not keep them."""
    missing: Any = np.nan
    """The value that the model takes for a gap."""
    takes_unseen: bool = True
    """False if a level that the model never saw must be kept from it."""


NUMBER = Input(Kind.NUMBER)
OPAQUE = Input(Kind.OPAQUE)
UNUSED = Input(Kind.UNUSED)

Evidence: TypeAlias = Callable[[int, pd.Index], float]
"""How strongly a table suggests that its column j is a category with these levels, from 0 up."""


@dataclass(frozen=True)
class Bare:
    """How to call a booster, which has one output and none of scikit-learn's methods."""

    predict: Callable[[Any], Any]
    probabilities: Callable[[Any], Array] | None = None
    """Only where `predict` gives labels."""


@dataclass(frozen=True)
class Splits:
    """A booster's splits on numbers. A row goes left when it is below the threshold."""

    column: Array
    threshold: Array
    missing_left: Array


@dataclass(frozen=True)
class Expected:
    """What a model expects of its table.

    It is cheap to make: levels, which can take a pass over the model, wait until asked for.
    """

    names: tuple[str, ...]
    """Those of the columns in training, or none if the model did not keep them."""
    n_inputs: int
    """0 if the model does not say."""
    describe: Callable[[Evidence], list[Input]] = field(repr=False)
    """Returns `inputs`, with a table's help where the model alone leaves some unsure."""
    by_name: bool = True
    """Whether the model itself looks at a frame's names, rather than going by position."""
    classes: Array | None = None
    """None for regression. A booster's are 0, 1 and so on."""
    bare: Bare | None = None
    forgotten_missing: Callable[[], Splits] | None = None
    """Set if the model did not keep what it took for missing. Returns the traces that are left."""

    @cached_property
    def inputs(self) -> list[Input]:
        return self.describe(lambda column, levels: 0.0)


def name_key(name: object) -> str:
    """Return a column's name as a library that allows no spaces would store it."""
    return str(name).replace(" ", "_")


def real_names(names: Iterable[object] | None, made_up: str = "") -> tuple[str, ...]:
    """Return no names if the library made them up from positions, after the pattern given."""
    texts = () if names is None else tuple(map(str, names))
    return () if all(text == made_up.format(j) for j, text in enumerate(texts)) else texts


def classes_of(estimator: Estimator) -> Array | None:
    """Return the classes, or None for a regressor or where each of several targets has its own."""
    classes = getattr(estimator, "classes_", None)
    if classes is None or not len(classes) or np.ndim(classes[0]):
        return None
    return np.asarray(classes)
