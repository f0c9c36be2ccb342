"""A table file as a header and its columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow

from shufflewise._files.header import column_names
from shufflewise._utils.arrays import cut
from shufflewise._utils.errors import BadInput

MOST_BYTES = 2**32
"""After unpacking. A larger table would not fit in the memory of a usual machine."""
HEAD_ROWS = 100
"""The header must be among so many first rows, which leaves room for any title."""
ROWS_AT_ONCE = 10_000
"""As Python objects, cells take ten times their room in the file."""


@dataclass(frozen=True)
class Sheet:
    """The file is read once, and from then on a row is the same position in every column."""

    header: list[str]
    columns: list[pyarrow.ChunkedArray]
    """The rows that are not blank. Text, unless the file stores a type for the whole column.

    They stay in the chunks in which they were read, as joining them would double the memory.
    """
    form: str
    """How the file was read, in words."""
    place: Callable[[int], str]
    """Says where in the file a row is."""
    has_header: bool = True
    delimiter: str = ","
    encoding: str | None = None
    """That of a text file."""
    values: list[list[Any]] | None = None
    """A workbook's rows, with their own types."""
    numerals: list[pyarrow.ChunkedArray] | None = None
    """A workbook's columns again, with true numbers written so that no decimal mark matters."""

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def stored_rows(self, columns: Sequence[int]) -> Iterator[Sequence[Any]]:
        """Yield the rows of some columns, with each value as the file stores it."""
        if self.values is not None:
            yield from ([row[j] for j in columns] for row in self.values)
            return
        for rows in cut(self.n_rows, ROWS_AT_ONCE):
            yield from zip(*(self.columns[j][rows].to_pylist() for j in columns), strict=True)


def refuse_large(n_bytes: int, most: int = MOST_BYTES) -> None:
    if n_bytes > most:
        raise BadInput(
            f"The table is over {most / 2**30:g} GiB when unpacked, the most that is read into "
            "memory. Use a sample, or a folder of Parquet files with a fitted --model."
        )
