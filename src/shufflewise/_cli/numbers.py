"""Numbers as people write them: with either decimal mark, grouped, or with a unit's sign."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shufflewise._cli.cells import Cells
from shufflewise._common import Array

FEW_STRAYS, MANY_NUMBERS = 0.1, 20
GROUPED = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"  # In 585.503, the point may part thousands.
MACROS = r"""
CREATE MACRO bare(cell) AS regexp_replace(
    regexp_replace(replace(tidy(cell), '−', '-'), '\p{Zs}*[\p{Sc}%]\p{Zs}*', '', 'g'),
    '^\((.*)\)$|^(.*\d)-$', '-\1\2');
CREATE MACRO is_number(cell, point, apart) AS regexp_full_match(bare(cell),
    '[-+]?(\d+|[1-9]\d{0,2}(' || apart || '\d{3})+|[1-9]\d?(' || apart || '\d\d)+' || apart
    || '\d{3}|)([' || point || ']\d*)?([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)');
CREATE MACRO number(cell, point, apart) AS CASE WHEN is_number(cell, point, apart) THEN TRY_CAST(
    replace(regexp_replace(bare(cell), apart, '', 'g'), point, '.')
    || CASE WHEN contains(cell, '%') THEN 'e-2' ELSE '' END AS DOUBLE) END;
CREATE MACRO with_point(cell) AS number(cell::VARCHAR, '.', '[,''\x{2019}\p{Zs}]');
CREATE MACRO with_comma(cell) AS number(cell::VARCHAR, ',', '[.''\x{2019}\p{Zs}]');
"""
UNIT = r"\p{Zs}*[\p{L}°][\p{L}°/²³]{0,7}\s*$"
READERS = {".": "with_point", ",": "with_comma"}


@dataclass(frozen=True)
class Counts:
    """What a column's cells are, leaving out the gaps."""

    cell: str
    """The SQL for a cell, less any unit."""
    filled: int
    point: int
    """Those that are numbers with a decimal point."""
    comma: int
    differ: bool
    """Whether some cell is a number both ways, but not the same one."""
    distinct_numbers: int
    distinct_words: int

    @property
    def mark(self) -> str | None:
        """The decimal mark that fits more of the cells."""
        return {1: ".", 0: None, -1: ","}[int(np.sign(self.point - self.comma))]

    @property
    def are_numbers(self) -> bool:
        """Numbers with some stray words are numbers. Grades like 0, 1, 2 and "3+" are not."""
        n_strays = self.filled - max(self.point, self.comma)
        is_measured = self.distinct_numbers > max(MANY_NUMBERS, 5 * self.distinct_words)
        return n_strays <= FEW_STRAYS * self.filled or is_measured


def read_numbers(cells: Cells, columns: Sequence[int], decimal: str | None) -> dict[int, Array]:
    """Return those of the columns that hold numbers."""
    cells.db.execute(MACROS)
    plain = _plain(cells, columns, decimal)
    counts = {
        j: each for j in columns if j not in plain and (each := _survey(cells, j)).are_numbers
    }
    return plain | {
        j: _read(cells, j, counts[j].cell, decimal or _mark(cells, j, counts, list(plain)))
        for j in counts
    }


def _plain(cells: Cells, columns: Sequence[int], decimal: str | None) -> dict[int, Array]:
    """Return the columns that a bare cast reads rightly, which in most files is nearly all."""
    plain = {}
    for j, values in zip(
        columns, cells.fetch([f"TRY_CAST(c{j} AS DOUBLE)" for j in columns]), strict=True
    ):
        if np.ma.is_masked(values) and cells.any(
            f"TRY_CAST(c{j} AS DOUBLE) IS NULL AND NOT is_gap(c{j})"
        ):
            continue
        is_sure = not cells.is_text[j] or decimal == "." or (not decimal and _shows_point(cells, j))
        if is_sure or not cells.any(f"contains(c{j}, '.')"):
            plain[j] = np.ma.filled(values, np.nan)
    return plain


def _shows_point(cells: Cells, j: int) -> bool:
    return cells.any(
        f"contains(c{j}::VARCHAR, '.') AND NOT regexp_matches(c{j}::VARCHAR, '{GROUPED}')"
    )


def _survey(cells: Cells, j: int) -> Counts:
    """Many different numbers that all end in the same unit, as 71.3 kg does, are numbers too."""
    if (counts := _count(cells, f"c{j}")).are_numbers or counts.distinct_words <= MANY_NUMBERS:
        return counts
    units = f"SELECT count(DISTINCT tidy(regexp_extract(c{j}::VARCHAR, '{UNIT}'))) FROM cells"
    if cells.row(f"{units} WHERE NOT is_gap(c{j})") != (1,):
        return counts
    return _count(
        cells, f"CASE WHEN NOT is_gap(c{j}) THEN regexp_replace(c{j}::VARCHAR, '{UNIT}', '') END"
    )


def _count(cells: Cells, cell: str) -> Counts:
    found = cells.row(
        f"""SELECT sum(n), sum(n) FILTER (point NOT NULL), sum(n) FILTER (comma NOT NULL),
            bool_or(point <> comma), count(coalesce(point, comma)),
            count(*) - count(coalesce(point, comma))
        FROM (SELECT n, with_point(cell) AS point, with_comma(cell) AS comma
            FROM (SELECT ({cell})::VARCHAR AS cell, count(*) AS n FROM cells GROUP BY 1)
            WHERE NOT is_gap(cell))"""
    )
    return Counts(cell, *(value or 0 for value in found))  # type: ignore[arg-type]


def _mark(cells: Cells, j: int, counts: dict[int, Counts], plain: Sequence[int]) -> str:
    """Return a column's decimal mark: its own, or else that of the rest of the file."""
    if counts[j].mark or not counts[j].differ:
        return counts[j].mark or "."
    shown = {each.mark for each in counts.values() if each.mark}
    shown |= {"."} if any(_shows_point(cells, k) for k in plain) else set()
    if len(shown) == 1:
        return shown.pop()
    # Where commas part the cells, a point is decimal unless some column shows otherwise.
    has_commas = cells.sheet.encoding and cells.sheet.delimiter == ","
    if has_commas and not shown and not cells.any(f"contains(c{j}, ',')"):
        return "."
    cell = counts[j].cell
    [doubtful] = cells.fetch([f"coalesce(with_point({cell}) <> with_comma({cell}), false)"])
    raise cells.fault(j, doubtful, 'could be read two ways. Pass --decimal "." or --decimal ",".')


def _read(cells: Cells, j: int, cell: str, mark: str) -> Array:
    has_percent = f"coalesce(contains(c{j}::VARCHAR, '%'), false)"
    values, gaps, percent = cells.fetch([f"{READERS[mark]}({cell})", f"is_gap(c{j})", has_percent])
    if (strays := np.ma.getmaskarray(values) & ~gaps).any():
        raise cells.stray(j, strays, "number")
    numbers = np.asarray(np.ma.filled(values, np.nan))
    if percent.any() and (unsigned := ~percent & (abs(numbers) > 1)).any():
        raise cells.fault(j, unsigned, "lacks the % that others there have. Write them all alike.")
    return numbers
