"""One face for any frame or array. The model always gets back the container it came in."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import listed, quoted, suggestion

GLANCE = 32  # Rows that are enough to show that most columns vary.


@dataclass(frozen=True)
class Blend:
    """New rows, each of which takes its own set of columns from a donor."""

    rows: Array
    donors: Array
    row_bits: Array
    column_bits: Array
    """A cell is the donor's where its row and its column share a bit."""

    def sources(self, column: int) -> Array:
        return np.where(self.row_bits & self.column_bits[column], self.donors, self.rows)

    @property
    def is_donated(self) -> Array:
        return np.asarray((self.row_bits[:, None] & self.column_bits) != 0)


class Table(ABC):
    """Named columns over a container that is read and never written."""

    has_names = True

    def __init__(self, native: Any, names: Sequence[Hashable]) -> None:
        self.native = native
        self.names = list(names)
        self.n_rows: int = native.shape[0]
        self._positions = {name: position for position, name in enumerate(self.names)}

    @abstractmethod
    def _rows(self, rows: Array) -> Any: ...

    @abstractmethod
    def _columns(self, columns: list[int]) -> Any: ...

    @abstractmethod
    def column(self, position: int) -> Array: ...

    @abstractmethod
    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Any:
        """Return a new container of `rows`, in which the i-th has the `columns` of row `donors[i]`.

        It shares no writable memory with the table, since some models write to their input.
        """

    @abstractmethod
    def blended(self, blend: Blend) -> Any:
        """Return a new container, as `shuffled` does."""

    def take(self, rows: Array) -> Self:
        return type(self)(self._rows(rows), self.names)

    def select(self, columns: Sequence[int]) -> Self:
        if list(columns) == list(range(len(self.names))):
            return self
        return type(self)(self._columns(list(columns)), [self.names[j] for j in columns])

    def without(self, columns: Sequence[int]) -> Self:
        return self.select(sorted(set(range(len(self.names))).difference(columns)))

    def copy(self) -> Any:
        return self._rows(np.arange(self.n_rows))

    @property
    def is_one_array(self) -> bool:
        """Whether `matrix` can be a view."""
        return isinstance(self.native, np.ndarray) and self.native.dtype.kind == "f"

    @property
    def width(self) -> int:
        """How many values a row stores."""
        return len(self.names)

    def __contains__(self, name: object) -> bool:
        return bool(pd.api.types.is_hashable(name)) and name in self._positions

    def position(self, name: Any, argument: str) -> int:
        """Find a column by name or, unless the names are numbers themselves, by position."""
        if not isinstance(name, bool | np.bool_) and name in self:
            return self._positions[name]
        if is_whole(name) and 0 <= name < len(self.names) and not any(map(is_whole, self.names)):
            return int(name)
        raise BadInput(
            f"{argument} names {quoted(name)}, which is not a column of X. "
            + suggestion(name, self.names)
        )

    def numeric(self) -> list[bool]:
        """Return whether each column holds numbers."""
        if self.native.dtype.kind != "O":
            return [self.native.dtype.kind in "iuf"] * len(self.names)
        return PandasTable(pd.DataFrame(self.native).infer_objects(), self.names).numeric()

    def categories(self) -> dict[int, Any]:
        """Return the declared categories of each column that has a categorical type."""
        return {}

    def matrix(self, dtype: Any, categories: Mapping[int, Any] | None = None) -> Any:
        """Return the values as an array or a CSR matrix, which may share memory.

        A column in `categories` becomes positions in the list given there, or NaN if absent.
        """
        if not categories:
            return check_array(
                self.native, dtype=dtype, accept_sparse="csr", ensure_all_finite=False
            )
        matrix = np.empty((self.n_rows, len(self.names)), dtype)
        if numeric := [j for j in range(len(self.names)) if j not in categories]:
            matrix[:, numeric] = self.select(numeric).matrix(dtype)
        for j, known in categories.items():
            codes = pd.Index(known).get_indexer(self.column(j))
            matrix[:, j] = np.where(codes < 0, np.nan, codes)
        return matrix

    def varies(self, strata: Array | None = None) -> Array:
        """Return, for each column, whether it takes two values within some stratum."""
        leaders = np.zeros(self.n_rows, np.intp)
        if strata is not None:
            _, first, inverse = np.unique(strata, return_index=True, return_inverse=True)
            leaders = first[inverse]
        return self._differs(leaders)

    def _differs(self, leaders: Array) -> Array:
        """Return, for each column, whether some row i differs from row `leaders[i]`."""
        rows = np.linspace(0, self.n_rows - 1, GLANCE, dtype=np.intp)
        glance = self.take(np.concatenate([rows, leaders[rows]]))._cells()
        differs = _unequal(glance[:GLANCE], glance[GLANCE:])
        for j in np.flatnonzero(~differs):
            values = self.column(int(j))
            differs[j] = _unequal(values, values[leaders])
        return differs

    def _cells(self) -> Array:
        return np.stack([self.column(j).astype(object) for j in range(len(self.names))], axis=1)


def _unequal(a: Array, b: Array) -> Array:
    """Return whether the two differ anywhere along the first axis. Missing equals missing."""
    a_missing, b_missing = pd.isna(a), pd.isna(b)
    differs = a_missing != b_missing
    try:
        np.not_equal(a, b, out=differs, where=~(a_missing | b_missing))
    except ValueError:  # Cells that hold arrays, such as embeddings, have no single truth value.
        differs[:] = a.ndim == 1
    return np.asarray(differs.any(axis=0))


class ArrayTable(Table):
    has_names = False

    def _rows(self, rows: Array) -> Any:
        return self.native[rows]

    def _columns(self, columns: list[int]) -> Any:
        return self.native[:, columns]

    def _cells(self) -> Array:
        return np.asarray(self.native)

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, position])

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Any:
        fresh = self.native[rows]
        for j in columns:
            fresh[:, j] = self.native[:, j][donors]
        return fresh

    def blended(self, blend: Blend) -> Any:
        return np.where(blend.is_donated, self.native[blend.donors], self.native[blend.rows])


class SparseTable(ArrayTable):
    @property
    def width(self) -> int:
        return int(1 + self.native.nnz // self.n_rows)

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, [position]].toarray().ravel())

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Any:
        # Entries are moved, not added up: to XGBoost a stored zero is not an absent one.
        entries, moved = self.native[rows].tocoo(), self.native[:, list(columns)][donors].tocoo()
        stays = ~np.isin(entries.col, columns)
        rows = np.append(entries.row[stays], moved.row)
        places = np.append(entries.col[stays], np.array(columns, moved.col.dtype)[moved.col])
        values = np.append(entries.data[stays], moved.data)
        return type(self.native)((values, (rows, places)), entries.shape)

    def blended(self, blend: Blend) -> Any:
        n_rows, entries = len(blend.rows), self.native[np.append(blend.rows, blend.donors)].tocoo()
        is_donors, rows = np.divmod(entries.row, n_rows)
        is_kept = ((blend.row_bits[rows] & blend.column_bits[entries.col]) != 0) == is_donors
        places = rows[is_kept], entries.col[is_kept]
        return type(self.native)((entries.data[is_kept], places), (n_rows, len(self.names)))

    def _differs(self, leaders: Array) -> Array:
        return np.asarray((self.native != self.native[leaders]).sum(axis=0)).ravel() > 0


class PandasTable(Table):
    @property
    def is_one_array(self) -> bool:
        head = self.native.iloc[:1].to_numpy()
        return bool(head.dtype.kind == "f" and np.may_share_memory(head, self.column(0)))

    def _rows(self, rows: Array) -> Any:
        taken = self.native.take(rows)
        # Taking every row in order gives a view, which scikit-learn would write through.
        return taken.copy() if len(rows) == self.n_rows else taken

    def _columns(self, columns: list[int]) -> Any:
        return self.native.take(columns, axis=1)

    def _cells(self) -> Array:
        return np.asarray(self.native.to_numpy())

    def column(self, position: int) -> Array:
        return np.asarray(self.native.iloc[:, position].to_numpy())

    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.native.dtypes]

    def categories(self) -> dict[int, Any]:
        return {
            j: dtype.categories.to_numpy()
            for j, dtype in enumerate(self.native.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Any:
        fresh = self._rows(rows)
        for j in columns:
            fresh.isetitem(j, self.native.iloc[:, j].take(donors).set_axis(fresh.index))
        return fresh

    def blended(self, blend: Blend) -> Any:
        frame, index = self.native, self.native.index.take(blend.rows)
        kind, *other_kinds = set(frame.dtypes)
        if not other_kinds and isinstance(kind, np.dtype) and kind.kind in "biuf":  # Far faster.
            given, own = (frame.take(rows).to_numpy() for rows in (blend.donors, blend.rows))
            return pd.DataFrame(np.where(blend.is_donated, given, own), index, frame.columns)
        columns = {
            j: pd.Series(values.array.take(blend.sources(j)), dtype=values.dtype, copy=False)
            for j, (_, values) in enumerate(frame.items())
        }
        return pd.DataFrame(columns).set_axis(frame.columns, axis=1).set_axis(index)


class FrameTable(Table):
    """polars, pyarrow and any other eager frame that narwhals knows."""

    @property
    def _frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self.native, eager_only=True)  # type: ignore[no-any-return]

    def _rows(self, rows: Array) -> Any:
        return self._frame[rows, :].to_native()

    def _columns(self, columns: list[int]) -> Any:
        return self._frame[:, columns].to_native()

    def column(self, position: int) -> Array:
        values = self._frame[:, position]
        # A nested value, such as an embedding, stays one cell.
        return (
            np.fromiter(values.to_list(), object) if values.dtype.is_nested() else values.to_numpy()
        )

    def numeric(self) -> list[bool]:
        return [dtype.is_numeric() for dtype in self._frame.schema.dtypes()]

    def categories(self) -> dict[int, Any]:
        frame = self._frame
        return {
            j: frame[:, j].cat.get_categories().to_numpy()
            for j, dtype in enumerate(frame.schema.dtypes())
            if dtype in (nw.Categorical, nw.Enum)
        }

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Any:
        frame = self._frame
        return frame[rows, :].with_columns(frame[:, j][donors] for j in columns).to_native()

    def blended(self, blend: Blend) -> Any:
        frame = self._frame
        columns = (each[blend.sources(j)] for j, each in enumerate(frame.iter_columns()))
        return frame[blend.rows, :].with_columns(columns).to_native()


def as_table(X: Any, fewest_rows: int = 2) -> Table:
    """Wrap the caller's X, and refuse what is no table."""
    table = _wrap(X)
    if repeated := [name for name, count in Counter(table.names).items() if count > 1]:
        raise BadInput(f"X has more than one column named {listed(repeated)}. Rename them.")
    shape = table.native.shape
    if not table.names:
        raise BadInput(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_rows < fewest_rows:
        raise BadInput(f"X needs at least {fewest_rows} rows, but has {table.n_rows} sample(s).")
    return table


def _wrap(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        return PandasTable(X, X.columns)
    if isinstance(frame := nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise BadType("X is a lazy frame. Collect it into memory first.")
    if isinstance(frame, nw.DataFrame):
        return FrameTable(frame.to_native(), frame.columns)
    values: Any = X if sparse.issparse(X) else np.asarray(X)
    if values.ndim != 2:
        raise BadInput(
            f"X must be a table of rows and columns, but is a {type(X).__name__} "
            f"of shape {values.shape}. Reshape your data."
        )
    if values.dtype.kind == "c":
        raise BadInput("Complex data not supported in X.")
    names = [f"x{j}" for j in range(values.shape[1])]
    if sparse.issparse(values):
        # A copy, since even reading a sparse matrix may reorder it in place.
        values = values.asformat("csc" if values.format == "csc" else "csr", copy=True)
        values.sum_duplicates()
        return SparseTable(values, names)
    return ArrayTable(values, names)
