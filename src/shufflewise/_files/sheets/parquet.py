"""Parquet files."""

import json
from pathlib import Path

import pandas as pd
import pyarrow
from pyarrow import parquet, types

from shufflewise._files.sheets.sheet import Sheet, refuse_large
from shufflewise._utils.errors import BadInput

BYTES_PER_VALUE = 4
"""The least in memory. In the file, a repeated value takes almost none."""


def open_parquet(path: Path) -> Sheet:
    with path.open("rb") as stored, parquet.ParquetFile(stored) as file:
        refuse_large(_unpacked_size(file.metadata))
        table = file.read()
    table.validate(full=True)
    if not table.num_columns:
        raise BadInput(f"{path.name} has no columns.")
    columns = [_plain(*each) for each in zip(table.columns, table.schema, strict=True)]
    return Sheet(table.column_names, columns, "Parquet", lambda row: f"row {row + 1}")


def _unpacked_size(metadata: parquet.FileMetaData) -> int:
    groups = (metadata.row_group(i) for i in range(metadata.num_row_groups))
    parts = (group.column(j) for group in groups for j in range(group.num_columns))
    return sum(
        max(part.total_uncompressed_size, BYTES_PER_VALUE * part.num_values) for part in parts
    )


def _plain(column: pyarrow.ChunkedArray, field: pyarrow.Field) -> pyarrow.ChunkedArray:
    """Return a column with categories spelled out and pandas' periods as dates."""
    if frequency := _frequency_of_periods(field):
        ordinals = column.cast(pyarrow.int64()).fill_null(pd.NaT.value).to_numpy()
        starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).to_timestamp()
        return pyarrow.chunked_array([pyarrow.array(starts)])
    kind = column.type.value_type if types.is_dictionary(column.type) else column.type
    is_text = types.is_string(kind) or types.is_string_view(kind)
    return column.cast(pyarrow.large_string() if is_text else kind)


def _frequency_of_periods(field: pyarrow.Field) -> str | None:
    """Return that of a column of pandas periods, whether or not Arrow knows the type yet."""
    stated = field.metadata or {}
    if stated.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(stated[b"ARROW:extension:metadata"])["freq"])
    return getattr(field.type, "freq", None)
