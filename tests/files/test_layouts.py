"""Headers, and rows that are not data: each is found, or named in a clear message."""

import pytest
import xlsxwriter
from support import as_csv, assert_reads_as, command, error_of, read_table, run_json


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
def test_a_broken_line_is_named(tmp_path, sales, line, message):
    lines = as_csv(sales).splitlines()
    lines[3:3] = ["", '"two\nlines",1,1,1,1']
    lines.insert(7, line)
    (path := tmp_path / "t.csv").write_text("\n".join(lines), "utf-8")
    assert message in error_of("run", path, "--target", "Sales")


def test_a_row_of_totals(tmp_path, sales):
    (path := tmp_path / "t.csv").write_text(as_csv(sales) + "Total,9,9,9,9\n", "utf-8")
    assert 'line 42, column "Städte", "Total" marks a row of totals' in error_of(
        "run", path, "--target", "Sales"
    )


def test_totals_are_found_by_their_sums_too(tmp_path, sales):
    sums = ",".join(f"{value:.2f}" for value in sales.sum(numeric_only=True))
    (path := tmp_path / "t.csv").write_text(
        f"{as_csv(sales)}All of 2023,{sums}\nSource: ERP,,,,\n", "utf-8"
    )
    assert "Line 42 holds totals" in error_of("run", path, "--target", "Sales")


def test_row_names_without_a_header_cell_are_named_as_the_cause(tmp_path, sales):
    (path := tmp_path / "from_r.tsv").write_text(sales.to_csv(sep="\t", index_label=False))
    with pytest.raises(ValueError, match=r"row\.names = FALSE"):
        read_table(path)


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_without_a_header(tmp_path, sales, form):
    def write(frame, path, header):
        frame.to_csv(path, header=header, index=False, **form)

    frame = sales.assign(Sales=1 + (sales.Sales > 0))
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


def test_a_workbook_without_a_header(tmp_path, sales):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        page = book.add_worksheet()
        for i, row in enumerate(sales.astype(object).where(sales.notna(), None).to_numpy()):
            page.write_row(i, 0, row)
    assert_reads_as(path, sales.set_axis(list("12345"), axis=1), target=None)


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
def test_a_second_table_is_called_that(tmp_path, sales, below):
    (path := tmp_path / "t.csv").write_text(as_csv(sales) + below, "utf-8")
    line = 42 if below[0].isalpha() else 43
    assert f"second table, or a note, seems to start in line {line}" in error_of(
        "run", path, "--target", "Sales"
    )


def test_grades_in_every_column_are_no_second_table(tmp_path):
    rows = [f"{doors},{seats},ok" for doors in (2, 3, "5more") for seats in (2, 4, "more")]
    (path := tmp_path / "t.csv").write_text("\n".join(["doors,seats,Sales", *rows]))
    assert len(read_table(path)) == 9


@pytest.mark.parametrize(
    ("above", "below", "message"),
    [
        ("All,210,420\n", "", "Line 2 holds totals"),
        ("", ",,420\n", "Line 22 holds totals"),
        ("", "Total,,420\nAverage,,21\n", 'line 22, column "shop", "Total" marks'),
        ("", "Avg,10.5,21\n", 'line 22, column "shop", "Avg" marks'),
        ("a,4,5\na,6,7\na Total,10,12\n", "b Total,210,420\n", "Line 4 holds subtotals"),
    ],
)
def test_totals_in_other_places(tmp_path, above, below, message):
    rows = "".join(f"b,{n},{2 * n}\n" for n in range(1, 21))
    (path := tmp_path / "t.csv").write_text(f"shop,size,Sales\n{above}{rows}{below}")
    assert message in error_of("run", path, "--target", "Sales")


def test_a_level_may_be_called_total(tmp_path):
    rows = "".join(f"{'Total' if n % 2 else 'Partial'},{n},{n % 7}\n" for n in range(5, 30))
    (path := tmp_path / "t.csv").write_text(f"loss,size,Sales\n{rows}")
    assert len(read_table(path)) == 25
