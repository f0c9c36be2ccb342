"""Finding a file's header row, and a column by the name that the user typed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from shufflewise._common import listed, quoted, suggestion
from shufflewise._errors import BadInput

MOST_COLUMNS = 20_000


def find_header(heads: Mapping[str, Sequence[Sequence[str]]], target: str) -> dict[str, int]:
    """Return the header's row in each view of a file's first rows that has one, widest first."""
    found, guesses = [], []
    for view, rows in heads.items():
        least = max(2, max(map(n_filled, rows), default=0) / 2)  # A title fills fewer cells.
        wide = [(number, row) for number, row in enumerate(rows) if n_filled(row) >= least]
        guesses += [row for _, row in wide[:1]]
        naming = [
            (n_filled(row), view, number) for number, row in wide if matching_columns(row, target)
        ]
        found += naming[:1]
    if not guesses:
        raise BadInput("The file holds no table: it needs a header row with at least two columns.")
    if not found:
        find_column([_tidy(cell) for cell in max(guesses, key=n_filled)], target, "--target")
    return {view: number for _, view, number in sorted(found, key=lambda each: -each[0])}


def find_column(names: Sequence[str], name: str, option: str) -> str:
    """Letter case and spacing do not matter, as long as just one column matches."""
    matches = [names[j] for j in matching_columns(names, name)]
    if len(matches) > 1:
        raise BadInput(f"{option}: {quoted(name)} could mean {listed(matches)}.")
    if not matches:
        raise BadInput(f"{option}: there is no column {quoted(name)}. {suggestion(name, names)}")
    return matches[0]


def column_names(header: Sequence[str]) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise BadInput(f"The file has {len(header):,} columns. The limit is {MOST_COLUMNS:,}.")
    names = [_tidy(cell) or f"column {j + 1}" for j, cell in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInput(f"More than one column is named {listed(repeated)}. Rename them.")
    return names


def decimal_columns(rows: Sequence[Sequence[str]], but: Collection[str]) -> list[int]:
    """Return the columns whose first cells are plain numbers, with a surely decimal point."""
    header, *body = rows
    named = {j for name in but for j in matching_columns(header, name)}
    cells = {
        j: [row[j] for row in body if j < len(row) and row[j]]
        for j in range(len(header))
        if j not in named
    }
    return [
        j
        for j, each in cells.items()
        if all(re.fullmatch(r"-?\d*\.?\d+([eE][-+]?\d+)?", cell) for cell in each)
        and any(re.search(r"\.(\d\d?|\d{4,})$", cell) for cell in each)
    ]


def n_filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _tidy(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split())


def matching_columns(cells: Sequence[str], name: str) -> list[int]:
    names, name = [_tidy(cell) for cell in cells], _tidy(name)
    exact = [j for j, each in enumerate(names) if each == name]
    return exact or [j for j, each in enumerate(names) if each.casefold() == name.casefold()]
