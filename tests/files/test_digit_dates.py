"""Dates that were written as numbers, or spread over several columns."""

import pandas as pd
import pytest

from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, read_columns
from shufflewise._files.digit_dates import joined_dates, with_dates
from shufflewise._files.sheets import open_sheet


@pytest.mark.parametrize(
    ("name", "numbers", "dates"),
    [
        ("date", [2013.0, 2013.2], ["2013-01-01", "2013-03-15"]),
        ("week", [202301, 202320], ["2023-01-02", "2023-05-15"]),
        ("Date", [310123, 150299], ["2023-01-31", "1999-02-15"]),
        ("date", [11297, 10198], ["1997-12-01", "1998-01-01"]),
        ("date", [190617, 200102], ["2017-06-19", "2002-01-20"]),
        ("date", [201042, 201149], ["2010-10-18", "2011-12-05"]),
        ("date", [191201, 200101], ["2019-12-01", "2020-01-01"]),
    ],
)
def test_forms_that_only_a_name_shows_to_be_dates(name, numbers, dates):
    table = pd.DataFrame({name: numbers, "amount": numbers}, dtype=float)
    read = with_dates(table, "dmy")
    assert read[name].dt.round("D").tolist() == pd.to_datetime(dates).tolist()
    assert read.amount.tolist() == numbers


def test_a_year_a_month_and_a_day_make_one_date():
    days = pd.Series(pd.to_datetime(["2021-03-09", "2022-12-31", "2023-01-15"]))
    parts = {"year": 1.0 * days.dt.year, "month": pd.Categorical(days.dt.month_name())}
    table = with_dates(pd.DataFrame(parts).assign(day=1.0 * days.dt.day), None)
    joined = joined_dates(table)["year"]
    assert (joined.name, joined.tolist()) == ("year + month + day", days.tolist())


@pytest.mark.parametrize(("start", "step"), [("2015-10-01", "MS"), ("2022-07-17", "W")])
def test_six_digits_may_have_the_year_first(start, step):
    dates = pd.Series(pd.date_range(start, periods=20, freq=step))
    table = pd.DataFrame({"date": dates.dt.strftime("%y%m%d").astype(float)})
    with pytest.raises(ValueError, match="could have the year first"):
        with_dates(table, None)
    assert with_dates(table, "ymd").date.tolist() == dates.tolist()


@pytest.mark.parametrize(("cell", "day"), [("030510", "2003-05-10"), ("30510", "1983-07-13")])
def test_a_leading_zero_shows_that_a_date_is_not_one_of_excels_days(tmp_path, cell, day):
    (path := tmp_path / "t.csv").write_text(f"date,y\n{cell},1\n")
    cells = Cells(open_sheet(path, "y"))
    table = read_columns(cells, ["date"], Notation())
    assert with_dates(table, "ymd", cells.zero_padded()).date[0] == pd.Timestamp(day)
