"""Reading table files."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from timing import Row, cores, versus, warm

from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, read_columns
from shufflewise._files.sheets import open_sheet
from shufflewise._utils.threads import threads

SWAP_MARKS = str.maketrans(",.", ".,")
FORMATS = {
    "Decimal commas": lambda number: f"{number:.2f}".translate(SWAP_MARKS),
    "Dollar signs and thousands": "${:,.2f}".format,
    "Euro signs, thousands and decimal commas": lambda number: f"{number:,.2f} €".translate(
        SWAP_MARKS
    ),
    "Negatives in brackets": lambda number: f"({-number:.2f})" if number < 0 else f"{number:.2f}",
    "Percentages": "{:.2f}%".format,
    "A unit": "{:.2f} kg".format,
}


def read(path):
    with threads(None):
        sheet = open_sheet(path, "y")
        return read_columns(Cells(sheet), sheet.names, Notation())


def files():
    """Time to read a CSV file on two cores, as a multiple of another's"""
    with TemporaryDirectory() as folder, cores(2):
        yield against_duckdb(Path(folder, "large.csv"))
        yield from against_plain_numbers(Path(folder, "formatted.csv"))


def against_duckdb(path):
    numbers = ", ".join(f"round(random() * 100, 5) AS x{j}" for j in range(40))
    labels = "(random() * 99)::INT AS size, 'town' || (random() * 30)::INT AS town, random() AS y"
    duckdb.sql(f"SELECT {numbers}, {labels} FROM range(2700000)").write_csv(str(path))
    (theirs, shape), (ours, found) = (
        warm(lambda: duckdb.connect().read_csv(str(path)).df().shape, patience=30),
        warm(lambda: read(path).shape, patience=30),
    )
    assert found == shape
    return Row("1 GB, against DuckDB alone", versus(ours, theirs), ours / theirs, at_most=2)


def against_plain_numbers(path, n_rows=500_000, n_columns=10):
    numbers = np.random.default_rng(0).normal(2000, 3000, n_rows).round(2)
    names = [*(f"x{j}" for j in range(1, n_columns)), "y"]

    def seconds(spell):
        cells = np.array([spell(number) for number in numbers.tolist()], object)
        table = pd.DataFrame({name: np.roll(cells, j) for j, name in enumerate(names)})
        table.to_csv(path, sep=";", index=False)
        taken, found = warm(lambda: read(path))
        np.testing.assert_allclose(found.x1 * (100 if "%" in cells[0] else 1), numbers)
        return taken

    plain = seconds("{:.2f}".format)
    for name, spell in FORMATS.items():
        taken = seconds(spell)
        job = f"{name}, against plain numbers ({n_rows:,} × {n_columns})"
        yield Row(job, versus(taken, plain), taken / plain, at_most=2)
