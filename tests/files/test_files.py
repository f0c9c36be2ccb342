"""Files as people save them give the same table as a clean one, or a clear message."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from support import command, error_of, importances, run_json

from shufflewise._files.cells import Cells
from shufflewise._files.columns import Habits, read_columns
from shufflewise._files.identifiers import why_not_a_feature
from shufflewise._files.missing_codes import suspect_code
from shufflewise._files.sheets import open_sheet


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


def read(path, target="Sales", encoding=None, **habits):
    sheet = open_sheet(path, target, encoding=encoding)
    return read_columns(Cells(sheet), sheet.names, Habits(**habits))


def assert_reads_as(path, clean, **options):
    pd.testing.assert_frame_equal(
        read(path, **options), clean, check_categorical=False, check_exact=True, check_like=True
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
    "quoted title.csv": lambda f: f'Report, "Pipes" only\n{written(f)}',
    "spaced quotes.csv": lambda f: written(f.iloc[:, ::-1]).replace(',"', ', "'),
    "some blank columns.csv": lambda f: written(f).replace("\n", ",,\n", 17),
    "old line ends.csv": lambda f: written(f).replace("\n", "\r"),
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
        for i, gap in enumerate(["NA", "N/A", "#N/A", "null", "NaN", " ", "#REF!", "#NAME?"])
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
        ('"Bern,3,1,0.5,1', "line 9 has a stray quote"),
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
    assert list(read(path, categorical=["code"]).dtypes[:2]) == ["category", "category"]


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


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.xls", "t.parquet"])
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
    assert "Line 42 holds totals" in error_of("run", path, "--target", "Sales")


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


@pytest.mark.parametrize("text", ["€243.54", "Â£", "é", "Ã©", '<meta charset="cp1252">é', "日本"])
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    frame = pd.DataFrame({"cell": ["plain"] * 300 + [text], "Sales": range(301)})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert read(path).cell.iloc[-1] == text


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [("gbk", "销量", "北京"), ("shift-jis", "売上", "ポンプ"), ("cp1251", "Продажи", "Москва")],
)
def test_any_other_encoding_can_be_named(tmp_path, encoding, name, level):
    (path := tmp_path / "t.txt").write_text(f"place|{name}\n{level}|1\nx|2\n", encoding)
    assert "--encoding" in error_of("run", path, "--target", name)
    assert read(path, name, encoding).place[0] == level
    assert "is not in the --encoding" in error_of("run", path, "--target=x", "--encoding=ascii")
    assert "is not the name of one" in error_of("run", path, "--target=x", "--encoding=klingon")


def test_parquet_names_that_differ_only_in_case(tmp_path):
    frame = pd.DataFrame({"Y": [1.0, 2.0], "y": [3.0, 4.0]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert_reads_as(path, frame, target="y")


def test_the_types_of_a_parquet_file(tmp_path):
    days = pd.date_range("2023-01-01", periods=2, freq="MS", unit="us")
    stored = {
        "flag": [True, None],
        "money": [Decimal("0.70"), Decimal("1.15")],
        "wait": pd.to_timedelta([60, None], "s"),
        "month": days.to_period("M"),
        "zoned": days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        "tags": [["a"], ["b", "c"]],
    }
    pd.DataFrame(stored).to_parquet(path := tmp_path / "t.parquet")
    expected = {"flag": [1, np.nan], "money": [0.7, 1.15], "wait": [60, np.nan]}
    tags = pd.Categorical(["['a']", "['b', 'c']"])
    assert_reads_as(path, pd.DataFrame(expected).assign(month=days, zoned=days, tags=tags))


@pytest.mark.parametrize("form", ["1_{}", "{}_2", "{}xx", "{}B", "0x{}"])
def test_codes_are_not_numbers(tmp_path, form):
    codes = [form.format(number) for number in range(800, 830)] * 3
    pd.DataFrame({"code": codes, "Sales": range(90)}).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    assert read(path).code.tolist() == codes


def test_levels_that_differ_in_case_or_spaces_are_one(tmp_path):
    cells = [
        "South",
        "SOUTH",
        " south",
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
    assert read(path).place.tolist() == ["South"] * 4 + ["New York"] * 3 + ["1 12", "11 2"]


def test_a_decimal_mark_is_only_for_the_text_in_a_workbook(tmp_path):
    frame = pd.DataFrame({"mixed": [1.25, "1,250", -2e-7], "Sales": [1.125, 2.125, 3.125]})
    write_workbook(path := tmp_path / "t.xlsx", {"data": frame})
    assert_reads_as(path, frame.assign(mixed=[1.25, 1.25, -2e-7]), decimal=",")
    assert_reads_as(path, frame.assign(mixed=[1.25, 1250, -2e-7]), decimal=".")
    with pytest.raises(ValueError, match=r'row 5, column "mixed", "1,250" could be read two ways'):
        read(path)


def test_an_old_workbook(tmp_path, clean):
    clean = clean.assign(day=pd.date_range("2023-01-01", periods=40, unit="us"))
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    page = book.add_sheet("data")
    for i, row in enumerate([list(clean), *clean.to_numpy()]):
        for j, cell in enumerate(row):
            if pd.notna(cell):
                page.write(i + 1, j, cell, *[as_date] * isinstance(cell, pd.Timestamp))
    book.save(path := tmp_path / "t.xls")
    assert_reads_as(path, clean)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_without_a_header(tmp_path, clean, form):
    def write(frame, path, header):
        frame.to_csv(path, header=header, index=False, **form)

    frame = clean.assign(Sales=1 + (clean.Sales > 0))
    write(frame, bare := tmp_path / "bare.csv", False)
    write(frame.set_axis(range(1, 6), axis=1), numbered := tmp_path / "numbered.csv", True)
    for target in ("Sales", frame.Sales[0], 5):
        assert "no header" in error_of("run", bare, "--target", target)
    options = ("--target", 5, "--model", "linear")
    assert run_json(bare, "--no-header", *options) == run_json(numbered, *options)
    assert (
        command("select", bare, "--no-header", *options, "--threshold=-9", "--out", numbered).code
        == 0
    )
    assert numbered.read_text("utf-8") == bare.read_text("utf-8")
    write(frame, bare, True)
    assert "Leave --no-header out" in error_of("run", bare, "--no-header", *options)


def test_a_workbook_without_a_header(tmp_path, clean):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        page = book.add_worksheet()
        for i, row in enumerate(clean.astype(object).where(clean.notna(), None).to_numpy()):
            page.write_row(i, 0, row)
    assert_reads_as(path, clean.set_axis(list("12345"), axis=1), target=None)


@pytest.mark.parametrize(
    "below",
    [
        "\nregion,count\nNorth,3\nSouth,4\n",
        "By region\nregion,count\nNorth,3\nSouth,4\n",
        ",,,,\nregion,count,,,\nNorth,3,,,\nSouth,4,,,\n",
        "\nname,kind,a,b,c\n" + "x,y,1,2,3\n" * 30,
        "a,b,c,d,e,f\n" + "1,2,3,4,5,6\n" * 2,
    ],
)
def test_a_second_table_is_called_that(tmp_path, clean, below):
    (path := tmp_path / "t.csv").write_text(written(clean) + below, "utf-8")
    line = 42 if below[0].isalpha() else 43
    assert f"second table, or a note, seems to start in line {line}" in error_of(
        "run", path, "--target", "Sales"
    )


def test_grades_in_every_column_are_no_second_table(tmp_path):
    rows = [f"{doors},{seats},ok" for doors in (2, 3, "5more") for seats in (2, 4, "more")]
    (path := tmp_path / "t.csv").write_text("\n".join(["doors,seats,Sales", *rows]))
    assert len(read(path)) == 9


def test_a_code_for_missing_is_pointed_out_and_can_be_declared(frame, file, tmp_path):
    frame = frame.assign(
        y=frame.y.mask(frame.index % 10 == 0), a=frame.a.mask(frame.index % 7 == 0)
    )
    frame.to_csv(file, index=False)
    frame.fillna({"y": -200, "a": -200}).to_csv(coded := tmp_path / "coded.csv", index=False)
    options = ("--target", "y", "--model", "linear")
    clean = run_json(file, *options)
    assert not any("code for missing" in note for note in clean["notes"])
    notes = " ".join(run_json(coded, *options)["notes"])
    assert '-200 looks like a code for missing in "y", "a"' in notes
    assert run_json(coded, *options, "--missing", -200) == clean
    assert run_json(coded, *options, "--missing", "y=-200", "--missing", "A=-200") == clean
    assert run_json(coded, *options, "--missing", "a=-200")["n_rows"] == len(frame)
    frame.to_csv(coded, index=False, na_rep="Unknown")
    assert run_json(coded, *options, "--missing", "unknown") == clean


def test_zero_as_a_code_leaves_the_target_alone(frame, file):
    frame.assign(y=1 * (frame.y > 0), c=frame.c.clip(0)).to_csv(file, index=False)
    result = run_json(file, "--target", "y", "--model", "linear", "--missing", 0)
    frame.assign(y=1 * (frame.y > 0), c=frame.c.where(frame.c > 0)).to_csv(file, index=False)
    assert importances(result) == importances(run_json(file, "--target", "y", "--model", "linear"))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*range(22), 999, 999], 999),
        ([*range(600, 2000), -200, -200], -200),
        ([*range(40), -1, -1], -1),
        ([1, 2, 3, 4, 5, 99], 99),
        ([0.5, 1.5, 2.5, -999.9], -999.9),
        ([-1, 0, 1] * 9, None),
        ([0, 1] * 9, None),
        ([*range(100), 99, 99], None),
        ([*range(40), 5000], None),
        ([0, 0, 3.3, 3.9, 4.6], None),
        ([0, 0, *range(990, 1030)], 0),
        ([*range(2800), 7300, 7300], None),
        ([np.nan], None),
    ],
)
def test_what_looks_like_a_code(values, code):
    assert suspect_code(np.array(values, float)) == code


def test_identifiers_go_by_their_values_as_well_as_their_names():
    rng = np.random.default_rng(0)
    drawn = rng.choice(400, 300, replace=False).astype(float)
    scattered = rng.choice(10**6, 300, replace=False).astype(float)
    for name, values in (
        ("SEQN", drawn),
        ("PID", scattered),
        ("index", drawn),
        ("x", drawn + 73_557),
    ):
        assert why_not_a_feature(pd.Series(values, name=name)) == "row numbers"
    for name, values in (("Index", 10**6 + scattered), ("paid", scattered), ("rank", drawn)):
        assert why_not_a_feature(pd.Series(values, name=name)) is None


@pytest.mark.parametrize(
    ("name", "option"),
    [("t.csv", "--sheet=a"), ("t.parquet", "--no-header"), ("t.xlsx", "--encoding=gbk")],
)
def test_an_option_for_another_kind_of_file_is_refused(tmp_path, name, option):
    (tmp_path / name).touch()
    assert "does not apply" in error_of("run", tmp_path / name, "--target", "y", option)
