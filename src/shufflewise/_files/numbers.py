"""Which of a file's columns hold numbers, and under which decimal mark."""

from collections.abc import Sequence

from shufflewise._files.cells import Cells
from shufflewise._files.numerals import Numerals
from shufflewise._files.strays import refuse_second_table
from shufflewise._utils.arrays import Array
from shufflewise._utils.threads import on_threads


def read_numbers(cells: Cells, columns: Sequence[int], decimal: str | None) -> dict[int, Array]:
    """Return those of the columns that hold numbers."""
    stored = {j: values for j in columns if (values := cells.stored_numbers(j)) is not None}
    texts = [j for j in columns if j not in stored]
    surveys = on_threads(lambda j: Numerals(cells.numerals(j)), zip(texts))
    surveyed = dict(zip(texts, surveys, strict=True))
    refuse_second_table(cells, surveyed)
    numeric = {j: numerals for j, numerals in surveyed.items() if numerals.are_numbers}
    shown = {mark for numerals in numeric.values() if (mark := numerals.mark)}

    def read(j: int) -> Array:
        return _read(cells, j, numeric[j], decimal or _mark(cells, j, numeric[j], shown))

    return stored | dict(zip(numeric, on_threads(read, zip(numeric)), strict=True))


def _mark(cells: Cells, j: int, numerals: Numerals, shown: set[str]) -> str:
    """Return a column's decimal mark: its own, or else the one that the others have `shown`."""
    if numerals.mark or (doubtful := numerals.first_doubtful()) is None:
        return numerals.mark or "."
    if len(shown) == 1:
        return min(shown)
    # Where commas part the cells, a point is decimal unless some column shows otherwise.
    is_parted_by_commas = cells.sheet.encoding and cells.sheet.delimiter == ","
    if is_parted_by_commas and not shown and not numerals.has_commas:
        return "."
    fix = 'Pass --decimal "." or --decimal ",".'
    raise cells.fault_in(j, doubtful, f"could be read two ways. {fix}")


def _read(cells: Cells, j: int, numerals: Numerals, mark: str) -> Array:
    if (row := numerals.first_stray(mark)) is not None:
        raise cells.stray(j, row, "number")
    numbers, is_percent = numerals.read(mark), numerals.percentages(mark)
    if is_percent is not None and (is_bare := ~is_percent & (abs(numbers) > 1)).any():
        raise cells.fault(j, is_bare, "lacks the % that others there have. Write them all alike.")
    return numbers
