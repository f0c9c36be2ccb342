"""What the library may ask of a table, whatever its container."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted, suggestion

GLANCE = 32
"""Rows that are enough to show that most columns vary, which spares reading them in full."""

Container: TypeAlias = Any
"""An array, a sparse matrix or a frame, of the same type as the caller's X."""


@dataclass(frozen=True)
class Blend:
    """New rows, each of which takes its own set of columns from a donor.

    A cell is the donor's where the bits of its row and the bits of its column have one in common.
    """

    rows: Array
    donors: Array
    row_bits: Array
    column_bits: Array

    def sources(self, column: int) -> Array:
        """Return, for each new row, the row of the table that gives it this column."""
        return np.where(self.row_bits & self.column_bits[column], self.donors, self.rows)

    @property
    def is_donated(self) -> Array:
        """Whether a cell is the donor's, by new row and column."""
        return np.asarray((self.row_bits[:, None] & self.column_bits) != 0)


class Table(ABC):
    """Named columns over a container, `native`, that is read and never written.

    A new container that a method returns shares no writable memory with the table, since some
    models write to their input.
    """

    has_names = True
    """Whether the names are the caller's, and not made up from positions."""

    def __init__(self, native: Container, names: Sequence[Hashable]) -> None:
        self.native = native
        self.names = list(names)
        self.n_rows: int = native.shape[0]
        self._positions = {name: position for position, name in enumerate(self.names)}

    @abstractmethod
    def _rows(self, rows: Array) -> Container:
        """Return a new container of these rows."""

    @abstractmethod
    def _columns(self, columns: list[int]) -> Container:
        """Return a container of these columns."""

    @abstractmethod
    def column(self, position: int) -> Array:
        """Return one column's values, which may share memory with the table."""

    @abstractmethod
    def numeric(self) -> list[bool]:
        """Return whether each column holds numbers."""

    @abstractmethod
    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Container:
        """Return a new container of `rows`, whose i-th has the `columns` of row `donors[i]`."""

    @abstractmethod
    def blended(self, blend: Blend) -> Container:
        """Return a new container of the blend's rows."""

    @abstractmethod
    def zeroed(self, columns: Columns) -> Container:
        """Return a new container of all the rows, with zeros in these columns of numbers."""

    def equals(self, other: Container) -> bool:
        """Return whether a container of the same kind has just these names, types and values."""
        return bool(self.native.equals(other))

    def take(self, rows: Array) -> Self:
        return type(self)(self._rows(rows), self.names)

    def select(self, columns: Sequence[int]) -> Self:
        if list(columns) == list(range(len(self.names))):
            return self
        return type(self)(self._columns(list(columns)), [self.names[j] for j in columns])

    def without(self, columns: Sequence[int]) -> Self:
        return self.select(sorted(set(range(len(self.names))).difference(columns)))

    def copy(self) -> Container:
        """Return a new container of all the rows."""
        return self._rows(np.arange(self.n_rows))

    @property
    def is_one_array(self) -> bool:
        """Whether the values are one array of floats, so that `matrix` need not copy them."""
        return isinstance(self.native, np.ndarray) and self.native.dtype.kind == "f"

    @property
    def width(self) -> int:
        """How many values a row stores."""
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return bool(pd.api.types.is_hashable(name)) and name in self._positions

    def is_named_by(self, option: object) -> bool:
        """Return whether an option names a column. None does not name one without a header."""
        return option is not None and option in self

    def position(self, name: Any, argument: str) -> int:
        """Find a column by name or, unless the names are numbers themselves, by position.

        `argument` is the option that gave the name, for the error.
        """
        if name in self:
            place, flag = self._positions[name], bool | np.bool_
            if isinstance(self.names[place], flag) or not isinstance(name, flag):
                return place  # Otherwise True would pass for 1.
        if is_whole(name) and 0 <= name < len(self.names) and not any(map(is_whole, self.names)):
            return int(name)
        hint = suggestion(name, self.names)
        raise BadInput(f"{argument} names {quoted(name)}, which is not a column of X. {hint}")

    def positions(self, sets: Collection[Sequence[Hashable]], argument: str) -> list[Columns]:
        """Find sets of names that were read from a table, far faster than one by one."""
        find = self._positions.__getitem__
        try:
            return [tuple(map(find, names)) for names in sets]
        except KeyError:
            return [tuple(self.position(name, argument) for name in names) for names in sets]

    def categories(self) -> dict[int, Array]:
        """Return the declared categories of each column that has a categorical type."""
        return {}

    def matrix(self, dtype: Any, categories: Mapping[int, Any] | None = None) -> Container:
        """Return the values as an array or a CSR matrix, which may share memory with the table.

        `dtype` may be a list of those that will do, of which the first is the one to convert to.
        A column in `categories` becomes positions in the list given there, or NaN if absent.
        """
        if not categories:
            return check_array(self.native, "csr", dtype=dtype, ensure_all_finite=False)
        matrix = np.empty((self.n_rows, len(self.names)), dtype)
        numeric = [j for j in range(len(self.names)) if j not in categories]
        if numeric:
            matrix[:, numeric] = self.select(numeric).matrix(dtype)
        for j, known in categories.items():
            codes = pd.Index(known).get_indexer(self.column(j))
            matrix[:, j] = np.where(codes < 0, np.nan, codes)
        return matrix

    def varies(self, strata: Array | None = None) -> Array:
        """Return, for each column, whether it takes two values within some stratum."""
        if strata is None:
            return self._differs_from(np.zeros(self.n_rows, np.intp))
        _, first_rows, stratum = np.unique(strata, return_index=True, return_inverse=True)
        return self._differs_from(first_rows[stratum])

    def _differs_from(self, others: Array) -> Array:
        """Return, for each column, whether some row i differs from row `others[i]`."""
        rows = np.linspace(0, self.n_rows - 1, GLANCE, dtype=np.intp)
        cells = self.take(np.concatenate([rows, others[rows]]))._cells()
        differs = unequal(*np.split(cells, 2))
        for j in np.flatnonzero(~differs).tolist():
            values = self.column(j)
            differs[j] = unequal(values, values[others])
        return differs

    def _cells(self) -> Array:
        """Return the values by row and column."""
        return np.asarray(self.native)


def unequal(a: Array, b: Array) -> Array:
    """Return whether two arrays differ anywhere along the first axis. Missing equals missing.

    Cells that hold arrays, such as embeddings, cannot be compared. A whole column of them is taken
    to differ. Among several columns, none is, so that each is then looked at alone.
    """
    a_missing, b_missing = pd.isna(a), pd.isna(b)
    differs = a_missing != b_missing
    try:
        np.not_equal(a, b, out=differs, where=~(a_missing | b_missing))
    except ValueError:
        differs[:] = a.ndim == 1
    return np.asarray(differs.any(axis=0))
