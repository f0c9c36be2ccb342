"""What a scorer that needs the model and X gets from an engine, in place of predictions."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from shufflewise._data.table import Table
from shufflewise._utils.arrays import Array, Columns


@dataclass(frozen=True, eq=False)
class ShuffledTable:
    """A model and a shuffled table, which is built only when asked for."""

    model_for: Callable[[Array], Any]
    """Returns the model for some of the table's rows, whose offsets it may need."""
    table: Table
    columns: Columns
    donors: Array
    rows: Array
    answers: dict[Hashable, Any] = field(default_factory=dict)
    """What scorers have said of it, so that one call serves all the scores that it returns."""

    def narrowed(self, span: slice | Array) -> Self:
        """Return a period's or segment's rows, with answers of their own that last like these."""
        key = span.start if isinstance(span, slice) else span.tobytes()
        answers = self.answers.setdefault(key, {})
        return replace(self, donors=self.donors[span], rows=self.rows[span], answers=answers)

    def model_and_X(self, some: Array | slice) -> tuple[Any, Any]:
        """Return a scorer's first two arguments, for some positions among `rows`."""
        rows = self.rows[some]
        return self.model_for(rows), self.table.shuffled(self.columns, self.donors[some], rows)
