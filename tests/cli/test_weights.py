"""Weights in a column, in the library and in the command."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from support import command, error_of, importances, run_json

import shufflewise as sw

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)).round(3), columns=["a", "b"])
W = RNG.choice([0.001, 2.5], 200)
Y = np.where(W > 1, X.a, X.b)
"""The rows that count follow `a`, and the others `b`."""
FRAME = X.assign(w=W, y=Y)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, lambda X: X.set_index("w")])
@pytest.mark.parametrize("measure", [sw.permutation_importance, sw.cross_importance])
def test_a_name_gives_what_the_values_do(measure, container):
    model = Ridge().fit(X, Y)
    named = measure(model, container(FRAME), "y", sample_weight="w", random_state=0)
    given = measure(model, X, Y, sample_weight=W, random_state=0)
    assert named.feature_names == ["a", "b"]
    assert named.importances == pytest.approx(given.importances)


def test_the_selector_leaves_the_column_out():
    selector = sw.SelectByShuffling(Ridge(), threshold=0.05, random_state=0)
    selector.fit(X.assign(w=W), Y, sample_weight="w")
    assert_array_equal(selector.transform(X), X[["a"]])
    with pytest.raises(ValueError, match='sample_weight="ww" is not a column'):
        selector.fit(X.assign(w=W), Y, sample_weight="ww")


@pytest.fixture
def file(tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


@pytest.mark.parametrize("model", ["linear", "boosting"])
def test_run_fits_and_scores_with_weights(file, model):
    result = run_json(file, "--target", "y", "--weight", "w", "--model", model)
    assert list(importances(result)) == ["a", "b"]
    assert result["baseline_score"] > 0.85


def test_select_keeps_the_column(file, tmp_path):
    out = tmp_path / "kept.csv"
    options = ("--weight", "w", "--model", "linear", "--threshold", "0.05", "--json")
    done = command("select", file, "--target", "y", "--out", out, *options)
    assert json.loads(done.out)["score_after"] > 0.95
    assert list(pd.read_csv(out)) == ["a", "w", "y"]


@pytest.mark.parametrize("inputs", [["a", "b"], ["a", "w", "b"]])
def test_a_saved_model_on_a_file_and_a_folder(file, tmp_path, saved, inputs):
    model, folder = Ridge().fit(FRAME[inputs], Y), tmp_path / "parts"
    folder.mkdir()
    FRAME.to_parquet(folder / "0.parquet")
    options = (*saved(model), "--weight", "w")
    for source in (file, folder):
        result = run_json(source, *options)
        assert set(importances(result)) == {"a", "b"}
        assert result["baseline_score"] == pytest.approx(model.score(FRAME[inputs], Y, W))
    FRAME.assign(w=-W).to_parquet(folder / "0.parquet")
    assert "--weight must be finite" in error_of("run", folder, *options)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([*W[1:], -1], '201, "w" is -1'),
        ([*W[1:], np.inf], '201, "w" is inf'),
        ([*W[1:], np.nan], '201, "w" is empty'),
        ([*W[1:], "heavy"], "heavy"),
        ("heavy", "column of numbers"),
        (0, "zero in every row"),
    ],
)
def test_bad_weights(file, weights, message):
    FRAME.assign(w=weights).to_csv(file, index=False)
    assert message in error_of("run", file, "--target", "y", "--weight", "w")


def test_a_row_without_a_target_needs_no_weight(file):
    FRAME.assign(w=[*W[:-1], None], y=[*Y[:-1], None]).to_csv(file, index=False)
    assert run_json(file, "--target", "y", "--weight", "w", "--model", "linear")["n_rows"] == 199
