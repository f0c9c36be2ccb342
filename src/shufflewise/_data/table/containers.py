"""How each kind of container is read and shuffled."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from shufflewise._data.table.base import Blend, Container, Table, unequal
from shufflewise._utils.arrays import Array, Columns

LARGEST_EXACT = 2.0**53
"""Beyond this, a double skips whole numbers."""


class ArrayTable(Table):
    """A NumPy array."""

    has_names = False

    def _rows(self, rows: Array) -> Container:
        return self.native[rows]

    def _columns(self, columns: list[int]) -> Container:
        return self.native[:, columns]

    def equals(self, other: Container) -> bool:
        is_alike = (other.shape, other.dtype) == (self.native.shape, self.native.dtype)
        return is_alike and bool(other.tobytes() == self.native.tobytes())

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, position])

    def numeric(self) -> list[bool]:
        if self.native.dtype == object:
            return PandasTable(pd.DataFrame(self.native).infer_objects(), self.names).numeric()
        return [self.native.dtype.kind in "iuf"] * len(self.names)

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Container:
        fresh = self.native[rows]
        for j in columns:
            fresh[:, j] = self.native[:, j][donors]
        return fresh

    def blended(self, blend: Blend) -> Container:
        return np.where(blend.is_donated, self.native[blend.donors], self.native[blend.rows])

    def zeroed(self, columns: Columns) -> Container:
        fresh = self.copy()
        fresh[:, list(columns)] = 0
        return fresh


class SequenceTable(ArrayTable):
    """An array by row, feature and step. A cell is a whole sequence, which moves as one."""

    @property
    def is_one_array(self) -> bool:
        return False

    @property
    def width(self) -> int:
        return int(self.native[0].size)

    def column(self, position: int) -> Array:
        return np.fromiter(self.native[:, position], object, self.n_rows)

    def numeric(self) -> list[bool]:
        return [False] * len(self.names)

    def blended(self, blend: Blend) -> Container:
        is_donated = blend.is_donated[..., None]
        return np.where(is_donated, self.native[blend.donors], self.native[blend.rows])

    def _differs_from(self, others: Array) -> Array:
        features = self.native.swapaxes(0, 1)
        return np.array([unequal(steps, steps[others]).any() for steps in features])


class SparseTable(ArrayTable):
    """A CSR or CSC matrix.

    Its entries are moved, and never added up: to XGBoost a stored zero is not an absent one.
    """

    @property
    def width(self) -> int:
        return int(1 + self.native.nnz // self.n_rows)

    def equals(self, other: Container) -> bool:
        is_alike = (other.shape, other.nnz) == (self.native.shape, self.native.nnz)
        return is_alike and not (other != self.native).nnz

    def column(self, position: int) -> Array:
        return np.asarray(self.native[:, [position]].toarray().ravel())

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Container:
        own = self.native[rows].tocoo()
        donated = self.native[:, list(columns)][donors].tocoo()
        stays = ~np.isin(own.col, columns)
        new_rows = np.append(own.row[stays], donated.row)
        new_columns = np.append(own.col[stays], np.array(columns, donated.col.dtype)[donated.col])
        values = np.append(own.data[stays], donated.data)
        return type(self.native)((values, (new_rows, new_columns)), own.shape)

    def blended(self, blend: Blend) -> Container:
        both = self.native[np.append(blend.rows, blend.donors)].tocoo()
        is_of_donor, rows = np.divmod(both.row, len(blend.rows))
        is_donated = (blend.row_bits[rows] & blend.column_bits[both.col]) != 0
        kept = is_donated == is_of_donor
        shape = (len(blend.rows), len(self.names))
        return type(self.native)((both.data[kept], (rows[kept], both.col[kept])), shape)

    def zeroed(self, columns: Columns) -> Container:
        fresh = self.native.tocoo(copy=True)
        fresh.data[np.isin(fresh.col, columns)] = 0
        return type(self.native)(fresh)

    def _differs_from(self, others: Array) -> Array:
        return np.asarray((self.native != self.native[others]).sum(axis=0)).ravel() > 0


class PandasTable(Table):
    """A pandas frame, whose index and types are kept."""

    @property
    def is_one_array(self) -> bool:
        head = self.native.iloc[:1].to_numpy()
        return bool(head.dtype.kind == "f" and np.may_share_memory(head, self.column(0)))

    def _rows(self, rows: Array) -> Container:
        """Taking every row in order gives a view, which scikit-learn would write through."""
        taken = self.native.take(rows)
        return taken.copy() if len(rows) == self.n_rows else taken

    def _columns(self, columns: list[int]) -> Container:
        return self.native.take(columns, axis=1)

    def column(self, position: int) -> Array:
        series = self.native.iloc[:, position]
        values = np.asarray(series.to_numpy())
        if series.dtype.name == "category" and values.dtype.kind == "f":
            # A gap turns whole levels into floats, in which long ones run together.
            levels = series.cat.categories
            if levels.dtype.kind in "iu" and (abs(values) >= LARGEST_EXACT).any():
                return np.asarray(np.append(levels.to_numpy(object), np.nan)[series.cat.codes])
        return values

    def numeric(self) -> list[bool]:
        return [dtype.kind in "iuf" for dtype in self.native.dtypes]

    def categories(self) -> dict[int, Array]:
        dtypes = enumerate(self.native.dtypes)
        return {j: dtype.categories.to_numpy() for j, dtype in dtypes if dtype.name == "category"}

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Container:
        fresh = self._rows(rows)
        for j in columns:
            fresh.isetitem(j, self.native.iloc[:, j].take(donors).set_axis(fresh.index))
        return fresh

    def blended(self, blend: Blend) -> Container:
        """A frame with one type of number is blended as one array, which is far faster."""
        frame = self.native
        index = frame.index.take(blend.rows)
        dtype, *other_dtypes = set(frame.dtypes)
        if not other_dtypes and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            cells = np.where(blend.is_donated, frame.take(blend.donors), frame.take(blend.rows))
            return pd.DataFrame(cells, index, frame.columns)
        columns = {
            j: pd.Series(values.array.take(blend.sources(j)), dtype=values.dtype, copy=False)
            for j, (_, values) in enumerate(frame.items())
        }
        return pd.DataFrame(columns).set_axis(frame.columns, axis=1).set_axis(index)

    def zeroed(self, columns: Columns) -> Container:
        fresh = self.copy()
        fresh.iloc[:, list(columns)] = 0
        return fresh


class FrameTable(Table):
    """polars, pyarrow and any other eager frame that narwhals knows."""

    @property
    def _frame(self) -> nw.DataFrame[Any]:
        return nw.from_native(self.native, eager_only=True)  # type: ignore[no-any-return]

    def _rows(self, rows: Array) -> Container:
        return self._frame[rows, :].to_native()

    def _columns(self, columns: list[int]) -> Container:
        return self._frame[:, columns].to_native()

    def _cells(self) -> Array:
        return np.stack([self.column(j).astype(object) for j in range(len(self.names))], axis=1)

    def column(self, position: int) -> Array:
        values = self._frame[:, position]
        if values.dtype.is_nested():  # Such a value, an embedding for one, stays one cell.
            return np.fromiter(values.to_list(), object)
        return values.to_numpy()

    def numeric(self) -> list[bool]:
        return [dtype.is_numeric() for dtype in self._frame.schema.dtypes()]

    def categories(self) -> dict[int, Array]:
        frame = self._frame
        dtypes = enumerate(frame.schema.dtypes())
        categorical = [j for j, dtype in dtypes if dtype in (nw.Categorical, nw.Enum)]
        return {j: frame[:, j].cat.get_categories().to_numpy() for j in categorical}

    def shuffled(self, columns: Columns, donors: Array, rows: Array) -> Container:
        frame = self._frame
        return frame[rows, :].with_columns(frame[:, j][donors] for j in columns).to_native()

    def blended(self, blend: Blend) -> Container:
        frame = self._frame
        columns = (each[blend.sources(j)] for j, each in enumerate(frame.iter_columns()))
        return frame[blend.rows, :].with_columns(columns).to_native()

    def zeroed(self, columns: Columns) -> Container:
        frame = self._frame
        zeros = (nw.lit(0, frame[:, j].dtype).alias(frame.columns[j]) for j in columns)
        return frame.with_columns(zeros).to_native()
