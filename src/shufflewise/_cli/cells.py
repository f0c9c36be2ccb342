"""Questions about a sheet's cells, and errors that point at one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli.sheets.sheet import Sheet
from shufflewise._common import Array, quoted
from shufflewise._errors import BadInput

NO_VALUE = ("na", "n/a", "#n/a", "null", "nan", "?")
NO_NUMBER = ("", *NO_VALUE, "none", "<na>", "nat", "n.a.", "#div/0!", "#value!", "#num!")
MACROS = f"""
CREATE MACRO tidy(cell) AS nullif(trim(cell::VARCHAR, ' ' || chr(9) || chr(160)), '');
CREATE MACRO is_gap(cell) AS lower(coalesce(tidy(cell), '')) IN {NO_NUMBER};
"""


class Cells:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.db = sheet, sheet.db
        self.db.execute(MACROS)
        self.is_text = [kind == "VARCHAR" for kind in self.db.table("cells").types]

    def row(self, query: str) -> tuple[Any, ...]:
        return self.db.execute(query).fetchall()[0]

    def any(self, condition: str) -> bool:
        return bool(self.db.execute(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())

    def fetch(self, expressions: Sequence[str]) -> list[Any]:
        """Return the value of each expression in every row."""
        query = ", ".join(f"{expression} AS r{i}" for i, expression in enumerate(expressions))
        return (
            list(self.db.execute(f"SELECT {query} FROM cells").fetchnumpy().values())
            if query
            else []
        )

    def text(self, j: int, exactly: bool = False) -> pd.Series:
        """Return any column as categories, trimmed unless it is wanted `exactly`."""
        levels = f"SELECT DISTINCT c{j}::VARCHAR FROM cells WHERE c{j} NOT NULL ORDER BY 1"
        self.db.execute(f"CREATE OR REPLACE TYPE levels AS ENUM ({levels})")
        values = self.db.execute(f"SELECT c{j}::VARCHAR::levels AS v FROM cells").df()["v"]
        text = values.astype("category").cat
        names = text.categories.astype(str)
        names = names if exactly else names.str.strip(" \t\xa0").str.normalize("NFC")
        codes, kept = pd.factorize(names.where(names != ""), sort=True)
        return pd.Series(
            pd.Categorical.from_codes(np.append(codes, -1)[text.codes], kept),
            name=self.sheet.names[j],
        )

    def stray(self, j: int, strays: Array, kind: str) -> BadInput:
        fix = f"Mend it, or pass --categorical {quoted(self.sheet.names[j])}."
        return self.fault(j, strays, f"is not a {kind}. {fix}")

    def fault(self, j: int, is_wrong: Array, complaint: str) -> BadInput:
        row = int(is_wrong.argmax())
        [cell] = self.row(f"SELECT coalesce(tidy(c{j}), '') FROM cells LIMIT 1 OFFSET {row}")
        place, name = self.sheet.place(row), self.sheet.names[j]
        return BadInput(f"In {place}, column {quoted(name)}, {quoted(cell[:40])} {complaint}")
