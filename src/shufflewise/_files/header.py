"""Finding a file's header row, and a column by the name that the user typed."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, starmap
from operator import gt, lt

from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import listed, quoted, suggestion

MOST_COLUMNS = 20_000
"""More than a spreadsheet holds. A wider file is more likely one without line ends."""
FIGURE = re.compile(r"\s*[-+]?\W?[\d.,]*\d([eE][-+]?\d+)?\s*\W?\s*")
NO_HEADER = (
    "The file seems to have no header: its first row is data like the rest. Add one, or pass "
    "--no-header and give --target as a number, counting the columns from 1."
)


def find_header(heads: Mapping[str, Sequence[Sequence[str]]], target: str) -> dict[str, int]:
    """Return the header's row in each view that has one, the widest header first.

    `heads` holds views of a file's first rows: one for each delimiter, or for each sheet.
    """
    found: dict[str, int] = {}
    tables = []
    for view, rows in heads.items():
        least = max(2, max(map(n_filled, rows), default=0) / 2)  # A title fills fewer cells.
        wide = [number for number, row in enumerate(rows) if n_filled(row) >= least]
        if wide:
            tables.append([rows[number] for number in wide])
        first = next((number for number in wide if matching_columns(rows[number], target)), None)
        if first is not None and _is_header(rows[first:], target):
            found[view] = first
    if not tables:
        raise BadInput("The file holds no table: it needs a header row with at least two columns.")
    if not found:
        widest = max(tables, key=lambda rows: n_filled(rows[0]))
        if _has_figures_for_names(widest):
            raise BadInput(NO_HEADER)
        raise _no_column([_tidy(cell) for cell in widest[0]], target, "--target")
    widest_first = sorted(found, key=lambda view: -n_filled(heads[view][found[view]]))
    return {view: found[view] for view in widest_first}


def _is_header(rows: Sequence[Sequence[str]], target: str) -> bool:
    """Whether the first row, which has the target's name, is not just data with that value."""
    j = matching_columns(rows[0], target)[0]
    below = [row[j] for row in rows[1:] if j < len(row) and row != rows[0]]
    is_a_value = is_figure(target) or rows[0][j] in below
    return not (is_a_value and _has_figures_for_names(rows))


def _has_figures_for_names(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has a number above every column of numbers, and they do not count.

    Numbers that rise or fall from left to right are names, such as years or wavelengths.
    """
    first, *body = rows
    names = [
        name
        for j, name in enumerate(first)
        if name.strip() and sum(j < len(row) and is_figure(row[j]) for row in body) > len(body) / 2
    ]
    if not names or not all(map(is_figure, names)):
        return False
    numbers = [[int(part) for part in re.findall(r"\d+", name)] for name in names]
    return not any(all(starmap(order, pairwise(numbers))) for order in (lt, gt))


def numbered_header(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return names for a file that has none."""
    filled = [row for row in rows if n_filled(row)]
    width = max((j + 1 for row in filled for j, cell in enumerate(row) if cell.strip()), default=0)
    if filled:  # A row that is too long is a fault, not a further column.
        width = min(width, Counter(map(len, filled)).most_common(1)[0][0])
    if width < 2:
        raise BadInput("The file holds no table: it needs at least two columns.")
    return [str(number) for number in range(1, width + 1)]


def second_table(place: str) -> str:
    """Return the message for a table that starts below the first."""
    return (
        f"A second table, or a note, seems to start in {place}. Delete it, or save it as a file "
        "of its own."
    )


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number at a glance, which is enough to tell data from names."""
    return bool(FIGURE.fullmatch(cell))


def find_column(names: Sequence[str], name: str, option: str) -> str:
    """Return the one column that the user means, whatever the letter case and spacing."""
    matches = [names[j] for j in matching_columns(names, name)]
    if len(matches) > 1:
        raise BadInput(f"{option}: {quoted(name)} could mean {listed(matches)}.")
    if not matches:
        raise _no_column(names, name, option)
    return matches[0]


def _no_column(names: Sequence[str], name: str, option: str) -> BadInput:
    return BadInput(f"{option}: there is no column {quoted(name)}. {suggestion(name, names)}")


def column_names(header: Sequence[str]) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise BadInput(f"The file has {len(header):,} columns. The limit is {MOST_COLUMNS:,}.")
    names = [_tidy(cell) or f"column {j + 1}" for j, cell in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInput(f"More than one column is named {listed(repeated)}. Rename them.")
    return names


def n_filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _tidy(name: str) -> str:
    return " ".join(name.lstrip("\ufeff").split())


def matching_columns(cells: Sequence[str], name: str) -> list[int]:
    """Return the positions of the cells with this name: exactly, or else in any letter case."""
    names = [_tidy(cell) for cell in cells]
    name = _tidy(name)
    exact = [j for j, each in enumerate(names) if each == name]
    return exact or [j for j, each in enumerate(names) if each.casefold() == name.casefold()]
