"""Columns that only tell the rows apart."""

import numpy as np
import pandas as pd
import pytest
from support import run_json

from shufflewise._files.identifiers import why_not_a_feature


def test_rows_without_a_target_and_identifiers_are_left_out(tmp_path, sales):
    frame = sales.assign(
        name=[f"shop {i}" for i in range(40)], Sales=np.where(sales.Sales > 0, "high", "low")
    )
    frame.loc[:2, "Sales"] = ["", "NA", "#N/A"]
    frame.to_csv(path := tmp_path / "t.csv")
    result = run_json(path, "--target", "Sales")
    assert {row["feature"] for row in result["features"]} == set(sales) - {"Sales"}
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


def test_row_numbers_with_gaps_and_labels_in_either_case(tmp_path, sales):
    labels = np.where(sales.Sales > 0, ["Yes", "yes"] * 20, ["no", "NO"] * 20)
    sales.assign(Sales=labels, line=range(40)).drop(index=[5, 20]).to_csv(
        path := tmp_path / "t.csv"
    )
    result = run_json(path, "--target", "Sales")
    assert result["scoring"] == "roc_auc"
    assert 'row numbers: "column 1", "line"' in result["notes"][0]


def test_a_few_levels_in_a_mostly_empty_column_are_a_feature():
    codes = pd.Series([*"abcdefghijklmnopabcd", *[None] * 300], dtype="category")
    assert why_not_a_feature(codes) is None
    assert why_not_a_feature(codes.dropna()) == "identifiers or free text"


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


@pytest.mark.parametrize("name", ["CUSTOMERID", "Patient No.", "account_number"])
def test_an_identifier_may_be_named_after_what_it_numbers(name):
    numbers = np.random.default_rng(0).choice(10**6, 50, replace=False).astype(float)
    assert why_not_a_feature(pd.Series(numbers, name=name)) == "row numbers"
    assert why_not_a_feature(pd.Series(numbers, name="paid")) is None


def test_an_identifier_with_some_repeats_is_one_in_digits_as_in_text(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"customer_id": rng.integers(300, size=300), "x": rng.normal(size=300)})
    frame["y"] = frame.x + rng.normal(size=300)[frame.customer_id]
    for labels in (frame.customer_id, frame.customer_id.map("C{}".format)):
        frame.assign(customer_id=labels).to_csv(path := tmp_path / "t.csv", index=False)
        result = run_json(path, "--target", "y", "--model", "linear")
        assert [row["feature"] for row in result["features"]] == ["x"]
        assert 'Rows with the same "customer_id" were kept in one fold.' in result["notes"]
