"""Text in any dialect or encoding, workbooks and Parquet all give the same table."""

import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xlwt
from support import (
    as_csv,
    assert_reads_as,
    error_of,
    in_german,
    read_table,
    run_json,
    with_formats,
    write_workbook,
)

from shufflewise._files.sheets import open_sheet
from shufflewise._files.writing import write_kept


def padded(text):
    return "".join(f" {line.replace(chr(9), ' ' + chr(9) + ' ')} \n" for line in text.splitlines())


TEXTS = {
    "semicolons.csv": lambda f: as_csv(f, ";"),
    "tabs.tsv": lambda f: as_csv(f, "\t"),
    "tabs.txt": lambda f: as_csv(f, "\t"),
    "bars.txt": lambda f: as_csv(f, "|"),
    "glob [1].csv": as_csv,
    "crlf.csv": lambda f: as_csv(f).replace("\n", "\r\n"),
    "mixed ends.csv": lambda f: as_csv(f).replace("\n", "\r\n", 7),
    "title.csv": lambda f: f"Sales\nA report, 2023\n\n{as_csv(f)}",
    "quoted title.csv": lambda f: f'Report, "Pipes" only\n{as_csv(f)}',
    "spaced quotes.csv": lambda f: as_csv(f.iloc[:, ::-1]).replace(',"', ', "'),
    "some blank columns.csv": lambda f: as_csv(f).replace("\n", ",,\n", 17),
    "old line ends.csv": lambda f: as_csv(f).replace("\n", "\r"),
    "padded title.csv": lambda f: f"Sales,,,,\n,,,,\n{as_csv(f)}",
    "blank rows.csv": lambda f: as_csv(f).replace("\n", "\n\n   \n,,,,\n", 5) + "\n,,\n",
    "blank columns.csv": lambda f: as_csv(f).replace("\n", ",,,\n"),
    "spaces.tsv": lambda f: padded(as_csv(f, "\t", quotechar="'")),
    "decimal commas.csv": lambda f: as_csv(f, ";", decimal=","),
    "quoted decimal commas.csv": lambda f: as_csv(
        with_formats(f, price=in_german, stock=in_german, rate=in_german, Sales=in_german)
    ),
    "german.csv": lambda f: as_csv(
        with_formats(f, price=in_german, stock=in_german, rate=in_german, Sales=in_german), ";"
    ),
    "thousands.csv": lambda f: as_csv(with_formats(f, price="{:,}".format, stock="{:,.0f}".format)),
    "french.csv": lambda f: as_csv(
        with_formats(f, price=lambda v: in_german(v).replace(".", "\u202f") + "\xa0€"), ";"
    ),
    "money.csv": lambda f: as_csv(
        with_formats(f, price=lambda v: f"(${-v:,})" if v < 0 else f"${v:,}")
    ),
    "percent.csv": lambda f: as_csv(with_formats(f, rate="{:.1%}".format)),
    **{
        f"{i}.csv": lambda f, gap=gap: as_csv(f, na_rep=gap)
        for i, gap in enumerate(["NA", "N/A", "#N/A", "null", "NaN", " ", "#REF!", "#NAME?"])
    },
}


@pytest.mark.parametrize("name", TEXTS)
def test_ways_of_writing_a_text_file(tmp_path, sales, name):
    (tmp_path / name).write_bytes(TEXTS[name](sales).encode())
    assert_reads_as(tmp_path / name, sales)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz"])
def test_encodings_and_gzip(tmp_path, sales, encoding, suffix):
    raw, path = as_csv(sales).encode(encoding), tmp_path / f"table{suffix}"
    path.write_bytes(gzip.compress(raw) if suffix.endswith("gz") else raw)
    assert_reads_as(path, sales, target=" sales")


def test_workbooks_and_parquet(tmp_path, sales):
    folder = tmp_path / "year=2023"
    folder.mkdir()
    sales = sales.assign(
        rate=(sales.rate + 1).round(3), day=pd.date_range("2023-01-01", periods=40, unit="us")
    )
    sales.to_parquet(folder / "p[1].parquet")
    sales[:3].to_parquet(folder / "p1.parquet")
    assert_reads_as(folder / "p[1].parquet", sales)
    write_workbook(folder / "typed.xlsx", {"notes": sales[["price", "rate"]], "数据": sales})
    assert_reads_as(folder / "typed.xlsx", sales)
    write_workbook(
        folder / "text.xlsx",
        {
            "data": with_formats(
                sales, price=in_german, stock=in_german, rate=in_german, Sales=in_german
            )
        },
    )
    assert_reads_as(folder / "text.xlsx", sales)
    write_workbook(folder / "two.xlsx", {"2022": sales[:20], "2023": sales})
    assert "Choose one with --sheet" in error_of("run", folder / "two.xlsx", "--target", "Sales")
    assert run_json(folder / "two.xlsx", "--target", "Sales", "--sheet", "2023")["n_rows"] == 40


NO_TABLE = {
    b"": "holds no table",
    b"Sales\n": "holds no table",
    b"a,Sales\n": "has a header, but no rows",
    bytes(range(256)) * 9: "is not text",
}


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.xls", "t.parquet"])
@pytest.mark.parametrize("content", NO_TABLE, ids=["empty", "one name", "a header", "binary"])
def test_a_file_without_a_table(tmp_path, name, content):
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    cause = NO_TABLE[content] if ".csv" in name else f"{name} cannot be read"
    assert cause in error_of("run", tmp_path / name, "--target", "Sales")


@pytest.mark.parametrize("text", ["€243.54", "Â£", "é", "Ã©", '<meta charset="cp1252">é', "日本"])
def test_valid_utf8_is_never_taken_for_another_encoding(tmp_path, text):
    frame = pd.DataFrame({"cell": ["plain"] * 300 + [text], "Sales": range(301)})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert read_table(path).cell.iloc[-1] == text


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [("gbk", "销量", "北京"), ("shift-jis", "売上", "ポンプ"), ("cp1251", "Продажи", "Москва")],
)
def test_any_other_encoding_can_be_named(tmp_path, encoding, name, level):
    (path := tmp_path / "t.txt").write_text(f"place|{name}\n{level}|1\nx|2\n", encoding)
    assert "--encoding" in error_of("run", path, "--target", name)
    assert read_table(path, name, encoding).place[0] == level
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


def test_a_decimal_mark_is_only_for_the_text_in_a_workbook(tmp_path):
    frame = pd.DataFrame({"mixed": [1.25, "1,250", -2e-7], "Sales": [1.125, 2.125, 3.125]})
    write_workbook(path := tmp_path / "t.xlsx", {"data": frame})
    assert_reads_as(path, frame.assign(mixed=[1.25, 1.25, -2e-7]), decimal=",")
    assert_reads_as(path, frame.assign(mixed=[1.25, 1250, -2e-7]), decimal=".")
    with pytest.raises(ValueError, match=r'row 5, column "mixed", "1,250" could be read two ways'):
        read_table(path)


def test_an_old_workbook(tmp_path, sales):
    sales = sales.assign(day=pd.date_range("2023-01-01", periods=40, unit="us"))
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    page = book.add_sheet("data")
    for i, row in enumerate([list(sales), *sales.to_numpy()]):
        for j, cell in enumerate(row):
            if pd.notna(cell):
                page.write(i + 1, j, cell, *[as_date] * isinstance(cell, pd.Timestamp))
    book.save(path := tmp_path / "t.xls")
    assert_reads_as(path, sales)


@pytest.mark.parametrize(
    ("name", "option"),
    [("t.csv", "--sheet=a"), ("t.parquet", "--no-header"), ("t.xlsx", "--encoding=gbk")],
)
def test_an_option_for_another_kind_of_file_is_refused(tmp_path, name, option):
    (tmp_path / name).touch()
    assert "does not apply" in error_of("run", tmp_path / name, "--target", "y", option)


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize("source", ["in.xlsx", "in.tsv"])
def test_a_copy_as_text_has_the_delimiter_of_its_suffix(tmp_path, sales, source, suffix, delimiter):
    write_workbook(tmp_path / "in.xlsx", {"data": sales})
    (tmp_path / "in.tsv").write_text(as_csv(sales, "\t"), "utf-8")
    copy = tmp_path / f"out.{suffix}"
    write_kept(tmp_path / source, open_sheet(tmp_path / source, "Sales"), [1, 4], copy)
    pd.testing.assert_frame_equal(pd.read_csv(copy, sep=delimiter), sales[["price", "Sales"]])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_typed_copy_has_the_numbers_that_were_read(tmp_path, suffix):
    source, copy = tmp_path / "in.csv", tmp_path / f"out.{suffix}"
    source.write_text("code;size;Sales\n007;882;0,5\n012;2.608;-1.234,5\n")
    write_kept(source, open_sheet(source, "Sales"), [0, 1, 2], copy)
    if suffix == "xlsx":
        rows = open_sheet(copy, "Sales").values
    else:
        rows = pd.read_parquet(copy).to_numpy().tolist()
    assert rows == [["007", 882, 0.5], ["012", 2608, -1234.5]]


def test_a_zero_byte_is_named_as_the_cause(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"city,Sales\nBe\0rn,1\nRome,2\n")
    assert "zero byte" in error_of("run", path, "--target", "Sales")
