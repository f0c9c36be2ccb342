"""However one table is spelled and sorted, it gives the same values and the same kind of folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from shufflewise._cli.preparing import prepare
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request


def swap_marks(text):
    return text.translate(str.maketrans(",.", ".,"))


NUMBERS = {
    "plain": "{:.2f}".format,
    "padded": " {:+.2f} ".format,
    "exponent": "{:.9E}".format,
    "thousands": "{:,.2f}".format,
    "swiss": lambda number: f"{number:,.2f}".replace(",", "'"),
    "dollars": lambda number: f"{'-' * (number < 0)}${abs(number):,.2f}",
    "accounts": lambda number: f"(£{-number:,.2f})" if number < 0 else f"£{number:,.2f}",
    "trailing minus": lambda number: f"{abs(number):.2f}{'-' * (number < 0)}",
    "decimal comma": lambda number: swap_marks(f"{number:.2f}"),
    "euros": lambda number: swap_marks(f"{number:,.2f}\xa0€"),
    "percent": lambda number: f"{100 * number:.0f}%",
    "unit": "{:.2f} kg".format,
}
DATES = ["%Y-%m-%d", "%Y%m%d", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%Y-%m-%dT00:00:00"]
LEVELS = {"same": str, "upper": str.upper, "spaced": " {}  ".format}


@dataclass(frozen=True)
class Spelling:
    numbers: tuple[str, ...] = ("plain",) * 3
    date: str = DATES[0]
    level: str = "same"
    gap: str = ""
    delimiter: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"
    sorted_by: str = "day"


SPELLINGS = st.builds(
    Spelling,
    st.tuples(*[st.sampled_from(list(NUMBERS))] * 3),
    st.sampled_from(DATES),
    st.sampled_from(list(LEVELS)),
    st.sampled_from(["", "NA", "#N/A", "null", "#REF!"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["day", "town", "price", "y"]),
)


def make_table(n_rows, is_series):
    """In a series the target wanders from day to day. Otherwise the day is just a feature."""
    rng = np.random.default_rng(0)
    days = np.sort(rng.integers(400, size=n_rows))
    price, stock = rng.normal(size=(2, n_rows))
    shared = np.convolve(rng.normal(size=409), np.ones(10), "valid")[days] if is_series else 0
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"),
            "town": rng.choice(["Zürich", "São Paulo", "Le Mans"], n_rows),
            "price": (3000 * price).round(2) + 0.0,
            "stock": np.where(rng.random(n_rows) < 0.1, np.nan, (3000 * stock).round(2) + 0.0),
            "y": (1000 * (price + shared + rng.normal(size=n_rows))).round(2) + 0.0,
        }
    )


def study_of(table, spelling, path):
    """Write the table, and return what the command makes of it, in the table's own order."""
    table = table.sort_values(spelling.sorted_by, kind="stable")
    cells = table.assign(
        town=table.town.mask(table.index % 3 == 0, table.town.map(LEVELS[spelling.level])),
        **{
            name: table[name].map(NUMBERS[form], na_action="ignore")
            for name, form in zip(["price", "stock", "y"], spelling.numbers, strict=True)
        },
    )
    cells.to_csv(
        path,
        index=False,
        date_format=spelling.date,
        na_rep=spelling.gap,
        sep=spelling.delimiter,
        lineterminator=spelling.line_end,
        encoding=spelling.encoding,
    )
    request = Request(path, "y")
    study = prepare(request, open_file(request))
    values = study.X.assign(y=study.y, town=study.X.town.cat.codes, **study.labels)
    return values.set_axis(table.index[values.index]).sort_index()


def assert_as_the_clean_file(table, spelling, is_series, folder):
    found, clean = (study_of(table, each, folder / "t.csv") for each in (spelling, Spelling()))
    pd.testing.assert_frame_equal(found, clean, check_exact=True)
    numbers = ["price", "stock", "y"]
    pd.testing.assert_frame_equal(found[numbers], table[numbers], check_exact=True)
    assert ("order_by" in found, "day" in found) == (is_series, not is_series)


@given(SPELLINGS, st.booleans())
def test_any_spelling_and_order(tmp_path_factory, spelling, is_series):
    folder = tmp_path_factory.mktemp("spelled")
    assert_as_the_clean_file(make_table(600, is_series), spelling, is_series, folder)


def test_a_file_of_many_blocks_on_several_threads(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    spelling = Spelling(("euros", "accounts", "euros"), "%Y%m%d", "upper", "NA", sorted_by="price")
    assert_as_the_clean_file(make_table(400_000, True), spelling, True, tmp_path)
