"""What every engine offers to those who measure with it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array, Columns

Predictions: TypeAlias = dict[str, Array]
"""For each response that was asked for, an array by row, or by row and output.

The response "table" is for scorers that call the model themselves. In place of each vector of
predictions, it has one `ShuffledTable`.
"""
ROW_STEP = 504
"""Just under the block kernel's 512 rows, a stride at which vectors collide in the cache."""


@dataclass(frozen=True)
class Traits:
    """What an engine costs, and how its work may be cut up and spread."""

    seconds_per_value: float
    """Roughly what one row's prediction under one shuffle takes."""
    seconds_on_curve: float | None = None
    """The same where all the rows take one column's values in turn, if that is less."""
    calls_model: bool = False
    """If so, it runs on joblib's workers, and takes one feature and all the rows at a time."""
    is_row_wise: bool = True
    """Whether it is known to predict each row by itself, with no code of the user's."""
    is_additive: bool = False
    """Whether a prediction is a sum of one term for each column. If so, it is `Additive`."""
    takes_own_donors: bool = False
    """Whether a form's sums take donors by feature in one call. If not, they get a call each."""
    most_terms: int | None = None
    """A limit on rows times outputs times features, if it holds a term for each."""
    most_donated: int | None = None
    """A limit on moved columns times repeats, if it holds each for every row of a tile."""
    tile_scale: int = 1
    """How much larger than usual a tile of all the rows may be, if each costs a pass over them."""
    row_step: int = ROW_STEP
    """It works best on a multiple of so many rows."""
    width: int = 1
    """How many numbers it works out for one prediction, such as one for each member and class."""
    precision: float = 0.0
    """The rounding step of the coarsest floats that it works in."""

    def seconds_for(self, n_columns: int) -> float:
        """Return what a value takes in exact mode, for a feature of so many columns."""
        return (self.seconds_on_curve if n_columns == 1 else None) or self.seconds_per_value

    def __add__(self, other: "Traits") -> "Traits":
        """Return the traits of an engine that runs both."""
        return Traits(
            self.seconds_per_value + other.seconds_per_value,
            seconds_on_curve=self.seconds_for(1) + other.seconds_for(1),
            calls_model=self.calls_model or other.calls_model,
            is_row_wise=self.is_row_wise and other.is_row_wise,
            most_terms=min(filter(None, (self.most_terms, other.most_terms)), default=None),
            most_donated=min(filter(None, (self.most_donated, other.most_donated)), default=None),
            tile_scale=max(self.tile_scale, other.tile_scale),
            row_step=min(self.row_step, other.row_step),
            width=self.width + other.width,
            precision=max(self.precision, other.precision),
        )


class Engine(Protocol):
    """One model's predictions for one table, as it is and under any shuffle."""

    engines: dict[str, str]
    """The name of each kind that takes part, with the reason if it is the plain one."""
    baseline: Predictions
    """For the scored rows as they are. Any further rows of the table are only donors."""
    traits: Traits

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array, /) -> Predictions:
        """Predict by feature, repeat and row.

        In repeat r, row `rows[i]` takes the feature's columns from row `donors[r, i]`. If
        `donors` has one column, all the rows take them from that donor. Unless the engine
        `calls_model`, `donors` may have a first axis more, to give each feature its own.
        """

    def donor_kinds(self, feature: Columns, /) -> Array:
        """Return a code for each row, shared by rows that the model cannot tell apart as donors."""


class Responder(Protocol):
    """An engine's part for one model, which may lie inside another. It answers for every row."""

    engines: dict[str, str]
    baseline: Predictions
    traits: Traits
    non_finite_rows: Array
    """Some rows in which it meets NaN or infinity, which the model itself may refuse."""

    def shuffled(
        self, features: tuple[Columns, ...], donors: Array, rows: Array, responses: Collection[str]
    ) -> Predictions:
        """Do what `Engine.shuffled` does, for some of the responses."""

    def given(self, table: Table, rows: Array, responses: Collection[str]) -> Predictions:
        """Predict a new table, whose i-th row is row `rows[i]` with any columns changed."""

    def donor_kinds(self, feature: Columns) -> Array: ...


class Addends(NamedTuple):
    """Feature f adds `values[row, f] * factors[f]` to a row's prediction."""

    values: Array
    factors: Array


@runtime_checkable
class Additive(Protocol):
    """What an engine also offers if its traits say that it is additive."""

    def addends(self, features: tuple[Columns, ...], /) -> Addends:
        """Return the features' terms for every row of the table, donors included."""


def joint_codes(columns: Iterable[Array], n_rows: int) -> Array:
    """Number the distinct rows of some columns, in rising order if there is one column."""
    codes = np.zeros(n_rows, np.intp)
    for values in columns:
        own, distinct = pd.factorize(values, sort=values.dtype.kind != "O", use_na_sentinel=False)
        codes = pd.factorize(codes * len(distinct) + own)[0] if codes.any() else own
    return codes


def repeated(values: Array, shape: tuple[int, ...]) -> Array:
    """Return a new array that has these values at each place of some leading axes."""
    return np.broadcast_to(values, (*shape, *values.shape)).copy()
