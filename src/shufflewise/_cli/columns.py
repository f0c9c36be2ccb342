"""Whether each column of a sheet holds numbers, dates or categories."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._cli.sheets import Sheet
from shufflewise._common import Array, quoted
from shufflewise._dates import AmbiguousDate, parse_dates

NO_VALUE = ("na", "n/a", "#n/a", "null", "nan")
NO_NUMBER = ("", *NO_VALUE, "none", "?", "<na>", "nat", "n.a.", "#div/0!", "#value!", "#num!")
FEW_STRAYS = 0.1
GROUPED = (
    r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"  # Such as 585.503, where the point may part thousands.
)
TOTAL = r"(?i)\s*((grand |sub)?totals?|sum|summe|gesamt|average|mean):?\s*"

MACROS = rf"""
CREATE MACRO tidy(cell) AS nullif(trim(cell::VARCHAR, ' ' || chr(9) || chr(160)), '');
CREATE MACRO is_gap(cell) AS lower(coalesce(tidy(cell), '')) IN {NO_NUMBER};
CREATE MACRO bare(cell) AS regexp_replace(
    regexp_replace(replace(tidy(cell), '−', '-'), '\p{{Zs}}*[\p{{Sc}}%]\p{{Zs}}*', '', 'g'),
    '^\((.*)\)$|^(.*\d)-$', '-\1\2');
CREATE MACRO is_number(cell, point, apart) AS regexp_full_match(bare(cell),
    '[-+]?(\d+|[1-9]\d{{0,2}}(' || apart || '\d{{3}})+|[1-9]\d?(' || apart || '\d\d)+' || apart
    || '\d{{3}}|)([' || point || ']\d*)?([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)');
CREATE MACRO number(cell, point, apart) AS CASE WHEN is_number(cell, point, apart) THEN TRY_CAST(
    replace(regexp_replace(bare(cell), apart, '', 'g'), point, '.')
    || CASE WHEN contains(cell, '%') THEN 'e-2' ELSE '' END AS DOUBLE) END;
CREATE MACRO with_point(cell) AS number(cell, '.', '[,''\x{{2019}}\p{{Zs}}]');
CREATE MACRO with_comma(cell) AS number(cell, ',', '[.''\x{{2019}}\p{{Zs}}]');
"""
READERS = {".": "with_point", ",": "with_comma"}


@dataclass(frozen=True)
class Habits:
    """What the user has said about how the file is written."""

    decimal: str | None = None
    day_first: bool | None = None
    categorical: Collection[int] = ()


@dataclass(frozen=True)
class Counts:
    """How many of a column's cells are filled, and how many are numbers by each decimal mark."""

    filled: int
    numbers: dict[str, int]
    differ: bool
    """Whether some cell is a number both ways, but not the same one."""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if this column alone shows it."""
        point, comma = self.numbers["."], self.numbers[","]
        return (
            None
            if point == comma or max(point, comma) < self.filled
            else "."
            if point > comma
            else ","
        )


class Columns:
    def __init__(self, sheet: Sheet, habits: Habits) -> None:
        self._sheet, self._habits, self._db = sheet, habits, sheet.db
        self._db.execute(MACROS)
        self._is_text = [kind == "VARCHAR" for kind in self._db.table("cells").types]
        self._refuse_second_header()
        self._refuse_totals()

    def _fetch(self, expressions: Sequence[str]) -> list[Any]:
        query = ", ".join(f"{expression} AS r{i}" for i, expression in enumerate(expressions))
        return list(self._db.execute(f"SELECT {query} FROM cells").fetchnumpy().values())

    def _refuse_second_header(self) -> None:
        names = self._sheet.names[-3:]
        first = len(self._sheet.names) - len(names)
        repeats = " AND ".join(f"tidy(c{first + j}) = ?" for j in range(len(names)))
        if all(self._is_text[first:]):
            found = self._db.execute(
                f"SELECT min(rowid) FROM cells WHERE {repeats}", names
            ).fetchall()
            if found[0][0] is not None:
                before = self._db.execute("SELECT count(*) FROM cells WHERE rowid < ?", found[0])
                place = self._sheet.place(before.fetchall()[0][0])
                raise ValueError(f"The header comes again in {place}. Delete it there.")

    def _refuse_totals(self) -> None:
        last = self._db.execute(
            "SELECT COLUMNS(*)::VARCHAR FROM cells WHERE rowid = (SELECT max(rowid) FROM cells)"
        ).fetchone()
        for j, cell in enumerate(last or ()):
            if cell and re.fullmatch(TOTAL, cell):
                [is_same] = self._fetch(
                    [f"coalesce(regexp_full_match(c{j}::VARCHAR, '{TOTAL}'), false)"]
                )
                if is_same.sum() == 1:
                    raise self._fault(
                        j, is_same, "marks a row of totals, which is not data. Delete that row."
                    )

    def text(self, j: int) -> pd.Series:
        """Return a column as categories, whatever it holds."""
        self._db.execute(
            f"""CREATE OR REPLACE TYPE levels AS ENUM (
                SELECT DISTINCT tidy(c{j}) FROM cells WHERE tidy(c{j}) NOT NULL ORDER BY 1)"""
        )
        values = self._db.execute(f"SELECT tidy(c{j})::levels AS v FROM cells").df()["v"]
        return values.astype("category").cat.as_unordered().rename(self._sheet.names[j])

    def read(self, columns: Sequence[int]) -> pd.DataFrame:
        """Return columns as float64, datetime64 or categories."""
        free = [j for j in columns if j not in self._habits.categorical]
        numbers = self._plain_numbers(free)
        counts = {j: self._count(j) for j in free if j not in numbers}
        read: dict[int, Any] = dict(numbers)
        for j in columns:
            if j in counts and self._is_numeric(j, counts[j]):
                read[j] = self._numbers(j, counts[j], self._mark(j, counts, numbers))
            elif j not in read:
                read[j] = self._dates_or_text(j) if j in counts else self.text(j)
        return pd.DataFrame({self._sheet.names[j]: read[j] for j in columns}, copy=False)

    def _plain_numbers(self, columns: Sequence[int]) -> dict[int, Array]:
        """Return the columns that a bare cast reads rightly, which in most files is nearly all."""
        casts = [f"TRY_CAST(c{j} AS DOUBLE)" for j in columns]
        plain = {}
        for j, values in zip(columns, self._fetch(casts) if casts else [], strict=True):
            uncast = f"TRY_CAST(c{j} AS DOUBLE) IS NULL AND NOT is_gap(c{j})"
            if np.ma.is_masked(values) and self._any(uncast):
                continue
            if not self._is_text[j] or self._point_is_decimal(j):
                plain[j] = np.ma.filled(values, np.nan)
        return plain

    def _any(self, condition: str) -> bool:
        return bool(self._db.execute(f"FROM cells WHERE {condition} LIMIT 1").fetchall())

    def _point_is_decimal(self, j: int) -> bool:
        if self._habits.decimal:
            return self._habits.decimal == "."
        return self._shows_point(j) or not self._any(f"contains(c{j}, '.')")

    def _shows_point(self, j: int) -> bool:
        return self._any(
            f"contains(c{j}::VARCHAR, '.') AND NOT regexp_matches(c{j}::VARCHAR, '{GROUPED}')"
        )

    def _count(self, j: int) -> Counts:
        filled, point, comma, differ = self._db.execute(
            f"""SELECT sum(n), sum(n) FILTER (point NOT NULL), sum(n) FILTER (comma NOT NULL),
                bool_or(point <> comma)
            FROM (SELECT n, with_point(cell) AS point, with_comma(cell) AS comma
                FROM (SELECT c{j}::VARCHAR AS cell, count(*) AS n FROM cells GROUP BY 1)
                WHERE NOT is_gap(cell))"""
        ).fetchall()[0]
        return Counts(filled or 0, {".": point or 0, ",": comma or 0}, bool(differ))

    def _is_numeric(self, j: int, counts: Counts) -> bool:
        """Numbers with a few stray words are numbers. Grades like 0, 1, 2 and "3+" are not."""
        mark = max(counts.numbers, key=counts.numbers.__getitem__)
        n_strays = counts.filled - counts.numbers[mark]
        if n_strays <= FEW_STRAYS * counts.filled or n_strays >= counts.filled / 2:
            return n_strays <= FEW_STRAYS * counts.filled
        n_numbers, n_words = self._db.execute(
            f"""SELECT count(DISTINCT value), count(DISTINCT cell) FILTER (value IS NULL)
            FROM (SELECT c{j} AS cell, {READERS[mark]}(c{j}) AS value FROM cells)
            WHERE NOT is_gap(cell)"""
        ).fetchall()[0]
        return bool(n_numbers > 20 and n_words <= 3)

    def _mark(self, j: int, counts: dict[int, Counts], plain: Collection[int]) -> str:
        """Return a column's decimal mark: the user's, its own, or that of the rest of the file."""
        own = counts[j]
        if self._habits.decimal:
            return self._habits.decimal
        if not own.differ or own.numbers["."] != own.numbers[","]:
            return max(own.numbers, key=own.numbers.__getitem__)
        shown = {each.mark for each in counts.values() if each.mark}
        shown |= {"."} if any(self._shows_point(k) for k in plain) else set()
        if len(shown) == 1:
            return shown.pop()
        # Where commas part the cells, nobody writes thousands with a point unless a column shows it.
        is_comma_separated = self._sheet.encoding and self._sheet.delimiter == ","
        if is_comma_separated and not shown and not self._any(f"contains(c{j}, ',')"):
            return "."
        [doubtful] = self._fetch([f"coalesce(with_point(c{j}) <> with_comma(c{j}), false)"])
        raise self._fault(
            j, doubtful, 'could be read two ways. Pass --decimal "." or --decimal ",".'
        )

    def _numbers(self, j: int, counts: Counts, mark: str) -> Array:
        [values] = self._fetch([f"{READERS[mark]}(c{j}::VARCHAR)"])
        if counts.numbers[mark] < counts.filled:
            [gaps] = self._fetch([f"is_gap(c{j})"])
            raise self._stray(j, np.ma.getmaskarray(values) & ~gaps, "number")
        return np.asarray(np.ma.filled(values, np.nan))

    def _dates_or_text(self, j: int) -> pd.Series:
        text = self.text(j)
        levels, codes = text.cat.categories, text.cat.codes.to_numpy()
        is_gap = np.append(levels.str.lower().isin(NO_NUMBER), True)
        try:
            dates = parse_dates(levels[~is_gap[:-1]], self._habits.day_first)
        except AmbiguousDate as error:
            raise ValueError(
                f"In column {quoted(text.name)}, {error}. Pass --dates dmy or --dates mdy."
            ) from None
        by_level = np.full(len(is_gap), np.datetime64("NaT", "us"))
        by_level[~is_gap] = dates
        values = by_level[codes]
        strays = np.isnat(values) & ~is_gap[codes]
        if not dates.count() or strays.sum() > FEW_STRAYS * (~is_gap[codes]).sum():
            return text
        if strays.any():
            raise self._stray(j, strays, "date like the others")
        return pd.Series(values)

    def _stray(self, j: int, strays: Array, kind: str) -> ValueError:
        fix = f"Mend it, or pass --categorical {quoted(self._sheet.names[j])}."
        return self._fault(j, strays, f"is not a {kind}. {fix}")

    def _fault(self, j: int, is_wrong: Array, complaint: str) -> ValueError:
        row = int(is_wrong.argmax())
        cell = self._db.execute(f"SELECT tidy(c{j}) FROM cells LIMIT 1 OFFSET {row}").fetchall()[0][
            0
        ]
        place, name = self._sheet.place(row), self._sheet.names[j]
        return ValueError(f"In {place}, column {quoted(name)}, {quoted(cell[:40])} {complaint}")


def kind_of(values: pd.Series) -> str:
    return {"f": "number", "M": "date"}.get(values.dtype.kind, "category")


def why_not_a_feature(values: pd.Series) -> str | None:
    """Say whether a column is empty, or only tells the rows apart."""
    if not (n_filled := values.count()):
        return "empty"
    if kind_of(values) == "category":
        return "identifiers or free text" if values.nunique() > n_filled / 2 else None
    if kind_of(values) == "date" or n_filled < max(10, len(values)):
        return None
    # Counting in another order, or from elsewhere, may be a rank or a year: the name must agree.
    is_named = re.search(
        r"(?i)(^|[\W_])(id|no|nr|index|idx|row|#|column \d+|unnamed)($|[\W_])|[a-z]Id$",
        str(values.name),
    )
    numbers = values.to_numpy()
    if (
        np.ptp(numbers) != len(numbers) - 1
        or numbers[0] % 1
        or not (is_named or numbers[0] in (0, 1))
    ):
        return None
    return (
        "row numbers" if (np.diff(np.sort(numbers) if is_named else numbers) == 1).all() else None
    )


def without_gaps(target: pd.Series) -> pd.Series:
    """Take "NA" and its kin in a text target for missing, unless it is one code among others."""
    if kind_of(target) != "category":
        return target
    levels = target.cat.categories
    are_codes = levels.str.fullmatch(r"[A-Z]{2,5}").all()
    gaps = [
        level for level in levels if level.lower() in NO_VALUE and not (are_codes and level == "NA")
    ]
    return target.cat.remove_categories(gaps)
