"""Options and tables that the command cannot use each get a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support import command, error_of

QUICK = ("--target", "y", "--model", "linear", "--repeats", 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--horizon 2", "--horizon needs --period or --order-by"),
        ("--asset b", "--asset needs --period"),
        ("--period a --order-by c", "not both"),
        ("--order-by c --groups b", "--groups does not go with folds in time order"),
        ("--order-by c --cv 3 --min-train 9", "Give --cv or --min-train"),
        ("--model m.txt --method refit", "--method does not apply"),
        ("--model m.txt --cv 3", "--cv does not apply"),
        ("--together a", "needs a new name and its columns"),
        ("--together both=a,c --drop c", '--together names "c", which is not among'),
        ("--groups d", 'In line 9, "d" is empty'),
        ("--report page.pdf", "--report must end in .html"),
        ("--report page.html --out page.html", "name the same file"),
    ],
)
def test_options_that_do_not_fit(frame, file, options, cause):
    frame.assign(d=frame.c.mask(frame.index == 7)).to_csv(file, index=False)
    assert cause in error_of("run", file, *QUICK, *options.split())


DAYS = pd.date_range("2023", periods=30).strftime("%Y-%m-%d").tolist()


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"name": [f"shop {i}" for i in range(30)]}, "No column is left to be a feature"),
        ({"a": [1, 2] * 15, "y": DAYS}, "holds dates"),
        ({"day": [*DAYS[:-1], "soon"]}, 'line 31, column "day", "soon" is not a date'),
        ({"a": ["kg", *range(29)], "b": ["cm", *range(29)]}, "looks like a second header"),
        ({"a": [1, 2] * 15, " a": [2, 1] * 15}, 'More than one column is named "a"'),
    ],
)
def test_tables_that_cannot_be_measured(tmp_path, columns, cause):
    y = ["$", *range(29)] if "b" in columns else np.arange(30) ** 0.5
    pd.DataFrame({"y": y} | columns).to_csv(tmp_path / "t.csv", index=False)
    assert cause in error_of("run", tmp_path / "t.csv", *QUICK)


def test_a_folder_needs_a_model_and_sound_parts(tmp_path, saved):
    options = saved(Ridge().fit([[0], [1]], [0, 1]))
    assert "needs a fitted model" in error_of("run", tmp_path, *QUICK)
    assert "holds no Parquet files" in error_of("run", tmp_path, *options)
    (tmp_path / "0.parquet").write_text("cut off")
    assert "0.parquet cannot be read" in error_of("run", tmp_path, *options)


def test_select_refuses_a_saved_model_and_says_when_nothing_is_left(file, tmp_path):
    out = ("--out", tmp_path / "kept.csv")
    assert "select fits on one file" in error_of("select", file, *QUICK, *out, "--model", "m.txt")
    done = command("select", file, *QUICK, *out, "--threshold", 99)
    assert "No feature is left to score after" in done.out
    assert list(pd.read_csv(tmp_path / "kept.csv")) == ["y"]
