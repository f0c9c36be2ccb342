"""Files as people save them give the same table as a clean one, or a clear message."""

import gzip

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from cli import error_of, run_json
from hypothesis import given
from hypothesis import strategies as st

from shufflewise._cli.cells import Cells
from shufflewise._cli.columns import Habits, read_columns, why_not_a_feature
from shufflewise._cli.sheets import open_sheet


@pytest.fixture
def clean():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "Städte": pd.Categorical(
                rng.choice(["Zürich", "NA", "São Paulo; Sé", 'Le "Mans", FR'], 40)
            ),
            "price": (rng.random(40) * 9000 - 900).round(2),
            "stock": rng.integers(1, 900_000, 40).astype(float),
            "rate": np.where(np.arange(40) % 9, rng.integers(0, 1000, 40) / 1000, np.nan),
            "Sales": rng.normal(size=40).round(2),
        }
    )


def read(path, target="Sales", **habits):
    sheet = open_sheet(path, target, path.parent, as_text=())
    return read_columns(Cells(sheet), range(len(sheet.names)), Habits(**habits))


def assert_reads_as(path, clean, **options):
    pd.testing.assert_frame_equal(
        read(path, **options), clean, check_categorical=False, check_exact=True
    )


def written(frame, sep=",", **options):
    return frame.to_csv(index=False, sep=sep, lineterminator="\n", **options)


def spelled(frame, **formats):
    return frame.assign(
        **{name: frame[name].map(each, na_action="ignore") for name, each in formats.items()}
    )


def german(number):
    return f"{number:,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))


def padded(text):
    return "".join(f" {line.replace(chr(9), ' ' + chr(9) + ' ')} \n" for line in text.splitlines())


TEXTS = {
    "semicolons.csv": lambda f: written(f, ";"),
    "tabs.tsv": lambda f: written(f, "\t"),
    "tabs.txt": lambda f: written(f, "\t"),
    "bars.txt": lambda f: written(f, "|"),
    "glob [1].csv": written,
    "crlf.csv": lambda f: written(f).replace("\n", "\r\n"),
    "mixed ends.csv": lambda f: written(f).replace("\n", "\r\n", 7),
    "title.csv": lambda f: f"Sales\nA report, 2023\n\n{written(f)}",
    "padded title.csv": lambda f: f"Sales,,,,\n,,,,\n{written(f)}",
    "blank rows.csv": lambda f: written(f).replace("\n", "\n\n   \n,,,,\n", 5) + "\n,,\n",
    "blank columns.csv": lambda f: written(f).replace("\n", ",,,\n"),
    "spaces.tsv": lambda f: padded(written(f, "\t", quotechar="'")),
    "decimal commas.csv": lambda f: written(f, ";", decimal=","),
    "quoted decimal commas.csv": lambda f: written(
        spelled(f, price=german, stock=german, rate=german, Sales=german)
    ),
    "german.csv": lambda f: written(
        spelled(f, price=german, stock=german, rate=german, Sales=german), ";"
    ),
    "thousands.csv": lambda f: written(spelled(f, price="{:,}".format, stock="{:,.0f}".format)),
    "french.csv": lambda f: written(
        spelled(f, price=lambda v: german(v).replace(".", "\u202f") + "\xa0€"), ";"
    ),
    "money.csv": lambda f: written(
        spelled(f, price=lambda v: f"(${-v:,})" if v < 0 else f"${v:,}")
    ),
    "percent.csv": lambda f: written(spelled(f, rate="{:.1%}".format)),
    **{
        f"{i}.csv": lambda f, gap=gap: written(f, na_rep=gap)
        for i, gap in enumerate(["NA", "N/A", "#N/A", "null", "NaN", " "])
    },
}


@pytest.mark.parametrize("name", TEXTS)
def test_ways_of_writing_a_text_file(tmp_path, clean, name):
    (tmp_path / name).write_bytes(TEXTS[name](clean).encode())
    assert_reads_as(tmp_path / name, clean)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_encodings_and_gzip(tmp_path, clean, encoding, suffix):
    raw, path = written(clean).encode(encoding), tmp_path / f"table{suffix}"
    path.write_bytes(gzip.compress(raw) if suffix.endswith("gz") else raw)
    assert_reads_as(path, clean, target=" sales")


def write_workbook(path, pages):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, frame in pages.items():
            page = book.add_worksheet(name)
            page.write(0, 0, "A title")
            for i, row in enumerate(
                [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy()]
            ):
                page.write_row(i + 2, 1, row)


def test_workbooks_and_parquet(tmp_path, clean):
    folder = tmp_path / "year=2023"
    folder.mkdir()
    clean = clean.assign(
        rate=(clean.rate + 1).round(3), day=pd.date_range("2023-01-01", periods=40, unit="us")
    )
    clean.to_parquet(folder / "p[1].parquet")
    clean[:3].to_parquet(folder / "p1.parquet")
    assert_reads_as(folder / "p[1].parquet", clean)
    write_workbook(folder / "typed.xlsx", {"notes": clean[["price", "rate"]], "数据": clean})
    assert_reads_as(folder / "typed.xlsx", clean)
    write_workbook(
        folder / "text.xlsx",
        {"data": spelled(clean, price=german, stock=german, rate=german, Sales=german)},
    )
    assert_reads_as(folder / "text.xlsx", clean)
    write_workbook(folder / "two.xlsx", {"2022": clean[:20], "2023": clean})
    assert "Choose one with --sheet" in error_of("run", folder / "two.xlsx", "--target", "Sales")
    assert run_json(folder / "two.xlsx", "--target", "Sales", "--sheet", "2023")["n_rows"] == 40


@pytest.mark.parametrize(("sep", "cell"), [(";", "1.234"), (";", "1,234"), (",", '"1,234"')])
def test_a_number_that_could_be_read_two_ways(tmp_path, sep, cell):
    (path := tmp_path / "t.csv").write_text(f"size{sep}Sales\n7{sep}1\n{cell}{sep}2\n")
    with pytest.raises(ValueError, match=r'line 3, column "size".*two ways.*--decimal'):
        read(path)
    mark = "." if "." in cell else ","
    assert read(path, decimal=mark)["size"][1] == 1.234
    assert read(path, decimal=".,".replace(mark, ""))["size"][1] == 1234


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
        read(path)
    assert [read(path, date_order=order).day[1].month for order in ("dmy", "mdy")] == [1, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Bern,about 3,1,0.5,1", 'In line 9, column "price", "about 3" is not a number'),
        ("Bern,3,1,0.5", "line 9 has fewer cells than the 5"),
        ("Bern,3,1,0.5,1,7", "line 9 has more cells than the 5"),
        ('"Bern" x,3,1,0.5,1', "line 9 has a stray quote"),
        ("Städte,price,stock,rate,Sales", "The header comes again in line 9"),
    ],
)
def test_a_broken_line_is_named(tmp_path, clean, line, message):
    lines = written(clean).splitlines()
    lines[3:3] = ["", '"two\nlines",1,1,1,1']
    lines.insert(7, line)
    (path := tmp_path / "t.csv").write_text("\n".join(lines), "utf-8")
    assert message in error_of("run", path, "--target", "Sales")


def test_a_row_of_totals(tmp_path, clean):
    (path := tmp_path / "t.csv").write_text(written(clean) + "Total,9,9,9,9\n", "utf-8")
    assert 'line 42, column "Städte", "Total" marks a row of totals' in error_of(
        "run", path, "--target", "Sales"
    )


def test_grades_are_categories_and_strays_can_be_declared_so(tmp_path):
    frame = pd.DataFrame(
        {"kids": ["0", "1", "2", "3+"] * 10, "code": [*"123" * 13, "x"], "Sales": range(40)}
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert list(read(path, categorical=[1]).dtypes[:2]) == ["category", "category"]


def test_rows_without_a_target_and_identifiers_are_left_out(tmp_path, clean):
    frame = clean.assign(
        name=[f"shop {i}" for i in range(40)], Sales=np.where(clean.Sales > 0, "high", "low")
    )
    frame.loc[:2, "Sales"] = ["", "NA", "#N/A"]
    frame.to_csv(path := tmp_path / "t.csv")
    result = run_json(path, "--target", "Sales")
    assert {row["feature"] for row in result["features"]} == set(clean) - {"Sales"}
    assert result["n_rows"] == 37
    for note in ('row numbers: "column 1"', 'free text: "name"', "no target: 3 rows"):
        assert note in " ".join(result["notes"])
    assert len(run_json(path, "--target", "Sales", "--features", "name,price")["features"]) == 2


def test_a_measurement_is_not_taken_for_a_row_number():
    shuffled = np.random.default_rng(0).permutation(50) + 1.0
    assert why_not_a_feature(pd.Series(shuffled, name="customer_id"))
    for name, values in (
        ("rank", shuffled),
        ("year", np.arange(1950.0, 2000)),
        ("size", np.arange(50.0) ** 2),
    ):
        assert why_not_a_feature(pd.Series(values, name=name)) is None


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet"])
@pytest.mark.parametrize("content", [b"", b"Sales\n", b"a,Sales\n", bytes(range(256)) * 9])
def test_a_file_without_a_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    error_of("run", tmp_path / name, "--target", "Sales")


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
        frame = read(path)
    except ValueError as error:
        assert "cell" in str(error) or "is not text" in str(error)  # noqa: PT017
    else:
        assert frame.Sales.tolist() == list(range(len(cells)))


def test_totals_are_found_by_their_sums_too(tmp_path, clean):
    sums = ",".join(f"{value:.2f}" for value in clean.sum(numeric_only=True))
    (path := tmp_path / "t.csv").write_text(
        f"{written(clean)}All of 2023,{sums}\nSource: ERP,,,,\n", "utf-8"
    )
    assert "line 42 holds totals" in error_of("run", path, "--target", "Sales")


def test_measurements_with_many_placeholders_do_not_become_categories(tmp_path):
    frame = pd.DataFrame(
        {"dose": [i / 8 if i % 3 == 0 else "-" for i in range(90)], "Sales": range(90)}
    )
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert '"-" is not a number' in error_of("run", path, "--target", "Sales")


def test_row_numbers_with_gaps_and_labels_in_either_case(tmp_path, clean):
    labels = np.where(clean.Sales > 0, ["Yes", "yes"] * 20, ["no", "NO"] * 20)
    clean.assign(Sales=labels, line=range(40)).drop(index=[5, 20]).to_csv(
        path := tmp_path / "t.csv"
    )
    result = run_json(path, "--target", "Sales")
    assert result["scoring"] == "roc_auc"
    assert 'row numbers: "column 1", "line"' in result["notes"][0]


@pytest.mark.parametrize(("cell", "value"), [("n/a", np.nan), ('"1,234.5"', 1234.5), (" 7 ", 7)])
def test_a_late_cell_unlike_those_above_it(tmp_path, cell, value):
    (path := tmp_path / "t.csv").write_text(
        "size,Sales\n" + "0.5,-1.5\n" * 300 + f"{cell},2\n1,3\n"
    )
    np.testing.assert_array_equal(read(path)["size"], [0.5] * 300 + [value, 1])


def test_row_names_without_a_header_cell_are_named_as_the_cause(tmp_path, clean):
    (path := tmp_path / "from_r.tsv").write_text(clean.to_csv(sep="\t", index_label=False))
    with pytest.raises(ValueError, match=r"row\.names = FALSE"):
        read(path)


def test_a_unit_after_every_number_is_left_off(tmp_path, clean):
    (path := tmp_path / "a.csv").write_text(
        written(spelled(clean, price="{} kg".format, stock="{:.0f}°C".format)), "utf-8"
    )
    assert_reads_as(path, clean)
    mixed = clean.assign(price=clean.price.astype(str) + np.where(clean.index % 2, " kg", " g"))
    path.write_text(written(mixed), "utf-8")
    assert read(path).price.dtype == "category"


def test_percentages_among_bare_numbers(tmp_path):
    (path := tmp_path / "a.csv").write_text("rate,Sales\n52.5%,1\n0.25,2\n")
    assert read(path).rate.tolist() == [0.525, 0.25]
    path.write_text("rate,Sales\n52.5%,1\n48.1,2\n")
    with pytest.raises(ValueError, match=r'line 3, column "rate", "48\.1" lacks the %'):
        read(path)


def test_a_few_levels_in_a_mostly_empty_column_are_a_feature():
    codes = pd.Series([*"abcdefghijklmnopabcd", *[None] * 300], dtype="category")
    assert why_not_a_feature(codes) is None
    assert why_not_a_feature(codes.dropna()) == "identifiers or free text"


def test_an_accent_is_the_same_however_it_is_composed(tmp_path):
    (path := tmp_path / "a.csv").write_text("city,Sales\nZ\u00fcrich,1\nZu\u0308rich,2\n", "utf-8")
    assert read(path).city.nunique() == 1
