"""Which of a file's columns hold numbers, and under which decimal mark."""

from collections.abc import Sequence

from shufflewise._files.cells import Cells
from shufflewise._files.numerals import Numerals
from shufflewise._files.strays import refuse_second_table
from shufflewise._utils.arrays import Array
from shufflewise._utils.threads import on_threads

EXACT_WHOLE = 2**53
"""Larger whole numbers do not survive being read as floats."""


def read_numbers(cells: Cells, names: Sequence[str], decimal: str | None) -> dict[str, Array]:
    """Return those of the columns that hold numbers. `decimal` is the mark, if the user gave it."""
    stored = {name: values for name in names if (values := cells.stored_numbers(name)) is not None}
    texts = [name for name in names if name not in stored]
    surveys = on_threads(lambda name: Numerals(cells.numerals(name)), zip(texts))
    surveyed = dict(zip(texts, surveys, strict=True))
    refuse_second_table(cells, surveyed)
    numeric = {name: numerals for name, numerals in surveyed.items() if numerals.are_numbers}
    shown = {numerals.mark for numerals in numeric.values() if numerals.mark}

    def read(name: str, numerals: Numerals) -> Array:
        mark = decimal or numerals.mark or _borrowed_mark(cells, name, numerals, shown)
        if (row := numerals.first_stray(mark)) is not None:
            raise cells.stray(name, row, "number")
        numbers = numerals.read(mark)
        if (row := numerals.first_without_percent(mark, numbers)) is not None:
            complaint = "lacks the % that others there have. Write them all alike."
            raise cells.fault(name, row, complaint)
        return numbers

    return stored | dict(zip(numeric, on_threads(read, numeric.items()), strict=True))


def _borrowed_mark(cells: Cells, name: str, numerals: Numerals, shown: set[str]) -> str:
    """Return the decimal mark of a column that shows none, from those that others have `shown`."""
    doubtful = numerals.first_doubtful()
    if doubtful is None:
        return "."
    if len(shown) == 1:
        return min(shown)
    # Where commas part the cells, a point is decimal unless some column shows otherwise.
    is_parted_by_commas = cells.sheet.encoding and cells.sheet.delimiter == ","
    if is_parted_by_commas and not shown and not numerals.has_commas:
        return "."
    fix = 'Pass --decimal "." or --decimal ",".'
    raise cells.fault(name, doubtful, f"could be read two ways. {fix}")
