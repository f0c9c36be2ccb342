"""Whether a column holds numbers, dates or categories, and which."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    as_csv,
    assert_reads_as,
    error_of,
    read_table,
    run_json,
    with_formats,
    write_workbook,
)

from shufflewise._files.cells import Cells
from shufflewise._files.columns import Notation, read_columns
from shufflewise._files.sheets import open_sheet
from shufflewise._utils.errors import BadInput


@pytest.mark.parametrize(("sep", "cell"), [(";", "1.234"), (";", "1,234"), (",", '"1,234"')])
def test_a_number_that_could_be_read_two_ways(tmp_path, sep, cell):
    (path := tmp_path / "t.csv").write_text(f"size{sep}Sales\n7{sep}1\n{cell}{sep}2\n")
    with pytest.raises(ValueError, match=r'line 3, column "size".*two ways.*--decimal'):
        read_table(path)
    mark = "." if "." in cell else ","
    assert read_table(path, decimal=mark)["size"][1] == 1.234
    assert read_table(path, decimal=".,".replace(mark, ""))["size"][1] == 1234


@pytest.mark.parametrize(
    "layout",
    [
        "%Y%m",
        "%m%Y",
        "%m.%Y",
        "%d%m%Y",
        "%Y-%m",
        "{m.month}/{m.day}/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%b %Y",
        "%YQ{m.quarter}",
        "Excel",
    ],
)
def test_periods_come_in_time_order(tmp_path, layout):
    rng, months = (
        np.random.default_rng(0),
        pd.date_range("2009-09-30", periods=14, freq="QE").repeat(8),
    )
    frame = pd.DataFrame({"when": months, "who": list("abcdefgh") * 14, "x": rng.normal(size=112)})
    frame = frame.assign(y=frame.x + rng.normal(size=112))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    frame, path = (
        frame.sample(frac=1, random_state=0),
        tmp_path / ("t.xlsx" if layout == "Excel" else "t.csv"),
    )
    if layout == "Excel":
        write_workbook(path, {"data": frame})
    else:
        frame.assign(when=[m.strftime(layout.format(m=m)) for m in frame.when]).to_csv(
            path, index=False
        )
    options = [
        "--target",
        "y",
        "--period",
        "when",
        "--asset",
        "who",
        "--model",
        "linear",
        "--cv",
        2,
    ]
    assert run_json(path, *options)["baseline_score"] == pytest.approx(
        run_json(tmp_path / "clean.csv", *options)["baseline_score"]
    )


def test_a_date_that_could_be_read_two_ways(tmp_path):
    (path := tmp_path / "t.csv").write_text("day,Sales\n1/1/2023,1\n2/1/2023,2\n")
    with pytest.raises(
        ValueError, match=r'"2/1/2023" could have the day or the month first.*--dates'
    ):
        read_table(path)
    assert [read_table(path, date_order=order).day[1].month for order in ("dmy", "mdy")] == [1, 2]


def test_grades_are_categories_and_strays_can_be_declared_so(tmp_path):
    frame = pd.DataFrame(
        {"kids": ["0", "1", "2", "3+"] * 10, "code": [*"123" * 13, "x"], "Sales": range(40)}
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert list(read_table(path, categorical=["code"]).dtypes[:2]) == ["category", "category"]


CELLS = st.one_of(
    st.text("0123456789.,-+e%$() /:Q", max_size=10),
    st.sampled_from(
        [
            "NA",
            "inf",
            "2023-01-31",
            "31/12/99",
            "9999-99-99",
            "1e999",
            "Jan 2023",
            "2023-01-31T25:00",
        ]
    ),
    st.text(max_size=3),
)


@given(st.lists(CELLS, min_size=1, max_size=6))
def test_any_cells_are_typed_or_refused_and_no_row_is_lost(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("fuzz") / "t.csv"
    pd.DataFrame({"cell": cells, "Sales": range(len(cells))}).to_csv(path, index=False, quoting=1)
    try:
        frame = read_table(path)
    except BadInput as error:
        assert 'column "cell"' in str(error) or "is not text" in str(error)  # noqa: PT017
    else:
        assert frame.Sales.tolist() == list(range(len(cells)))


def test_measurements_with_many_placeholders_do_not_become_categories(tmp_path):
    frame = pd.DataFrame(
        {"dose": [i / 8 if i % 3 == 0 else "-" for i in range(90)], "Sales": range(90)}
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert '"-" is not a number' in error_of("run", path, "--target", "Sales")


@pytest.mark.parametrize(("cell", "value"), [("n/a", np.nan), ('"1,234.5"', 1234.5), (" 7 ", 7)])
def test_a_late_cell_unlike_those_above_it(tmp_path, cell, value):
    (path := tmp_path / "t.csv").write_text(
        "size,Sales\n" + "0.5,-1.5\n" * 300 + f"{cell},2\n1,3\n"
    )
    np.testing.assert_array_equal(read_table(path)["size"], [0.5] * 300 + [value, 1])


def test_a_unit_after_every_number_is_left_off(tmp_path, sales):
    (path := tmp_path / "a.csv").write_text(
        as_csv(with_formats(sales, price="{} kg".format, stock="{:.0f}°C".format)), "utf-8"
    )
    assert_reads_as(path, sales)
    mixed = sales.assign(price=sales.price.astype(str) + np.where(sales.index % 2, " kg", " g"))
    path.write_text(as_csv(mixed), "utf-8")
    assert read_table(path).price.dtype == "category"


def test_percentages_among_bare_numbers(tmp_path):
    (path := tmp_path / "a.csv").write_text("rate,Sales\n52.5%,1\n0.25,2\n")
    assert read_table(path).rate.tolist() == [0.525, 0.25]
    path.write_text("rate,Sales\n52.5%,1\n48.1,2\n")
    with pytest.raises(ValueError, match=r'line 3, column "rate", "48\.1" lacks the %'):
        read_table(path)


def test_an_accent_is_the_same_however_it_is_composed(tmp_path):
    (path := tmp_path / "a.csv").write_text("city,Sales\nZ\u00fcrich,1\nZu\u0308rich,2\n", "utf-8")
    assert read_table(path).city.nunique() == 1


@pytest.mark.parametrize("form", ["1_{}", "{}_2", "{}xx", "{}B", "0x{}"])
def test_codes_are_not_numbers(tmp_path, form):
    codes = [form.format(number) for number in range(800, 830)] * 3
    pd.DataFrame({"code": codes, "Sales": range(90)}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert read_table(path).code.tolist() == codes


def test_levels_that_differ_in_case_or_spaces_are_one(tmp_path):
    cells = [
        "South",
        "SOUTH",
        " south.",
        "South",
        "New  York",
        "New York",
        "New York",
        "1 12",
        "11 2",
    ]
    pd.DataFrame({"place": cells, "Sales": range(9)}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert read_table(path).place.tolist() == ["South"] * 4 + ["New York"] * 3 + ["1 12", "11 2"]


def test_a_column_that_is_not_used_still_shows_the_decimal_mark(tmp_path):
    (path := tmp_path / "t.csv").write_text('size,rate,Sales\n882,"0,5",1\n2.608,"1,5",2\n')
    cells = Cells(open_sheet(path, "Sales"))
    assert read_columns(cells, ["size"], Notation())["size"].tolist() == [882, 2608]


def test_amounts_must_be_in_one_currency(tmp_path):
    (path := tmp_path / "a.csv").write_text("fee,Sales\nCHF 1'250.50,1\n(CHF 3),2\n0,3\n")
    assert read_table(path).fee.tolist() == [1250.5, -3, 0]
    path.write_text("fee,Sales\n$1.20,1\n50¢,2\n", "utf-8")
    with pytest.raises(ValueError, match=r'line 3, column "fee", "50¢" is in another currency'):
        read_table(path)
