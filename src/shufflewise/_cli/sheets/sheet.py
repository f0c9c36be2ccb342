"""A table file as a header and untyped cells in DuckDB."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from shufflewise._cli.header import column_names
from shufflewise._errors import BadInput

MOST_BYTES = 2**32  # After unpacking.
HEAD_ROWS = 100  # The header must be among these.


@dataclass(frozen=True)
class Sheet:
    """The rows that are not blank are in the table `cells`, as columns c0, c1 and so on."""

    db: duckdb.DuckDBPyConnection
    header: list[str]
    form: str
    """How the file was read, in words."""
    place: Callable[[int], str]
    """Says where in the file a row is."""
    delimiter: str = ","
    encoding: str | None = None
    """That of a text file."""
    values: list[list[Any]] | None = None
    """A workbook's rows, with their own types."""

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    def stored_rows(self) -> Iterator[Sequence[Any]]:
        if self.values is not None:
            yield from self.values
            return
        # Python would need a further package to receive times with a zone.
        kinds = [str(kind) for kind in self.db.table("cells").types]
        cells = ", ".join(
            f"c{j}::VARCHAR" if "TIME ZONE" in kind else f"c{j}" for j, kind in enumerate(kinds)
        )
        self.db.execute(f"SELECT {cells} FROM cells")
        while rows := self.db.fetchmany(10_000):
            yield from rows


def refuse_large(n_bytes: int, most: int) -> None:
    if n_bytes > most:
        raise BadInput(
            f"The table is over {most / 2**30:g} GiB when unpacked, the most that is read into "
            "memory. Use a sample, or a folder of Parquet files with a fitted --model."
        )
