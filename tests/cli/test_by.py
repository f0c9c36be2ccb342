"""`--by` on a file and on a folder."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support import error_of, importances, run_json

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 2)).round(3), columns=["a", "b"])
SHOP = RNG.choice(["north", "south", None], 300)
FRAME = X.assign(shop=SHOP, y=np.where(SHOP == "north", X.a, X.b) + 0.3 * RNG.normal(size=300))


def top_features(output):
    return {each["name"]: each["features"][0]["feature"] for each in output["segments"]["results"]}


def test_a_file_and_a_folder(tmp_path):
    FRAME.to_csv(tmp_path / "shops.csv", index=False)
    (tmp_path / "parts").mkdir()
    for start in (0, 150):
        FRAME[start : start + 150].to_parquet(tmp_path / "parts" / f"{start}.parquet")
    joblib.dump(Ridge().fit(X, FRAME.y), tmp_path / "model.joblib")
    saved = ["--model", tmp_path / "model.joblib", "--allow-pickle"]
    for file, model in (
        ("shops.csv", ["--model", "linear"]),
        ("shops.csv", saved),
        ("parts", saved),
    ):
        output = run_json(tmp_path / file, "--target", "y", "--by", "shop", *model)
        assert top_features(output) == {"north": "a", "south": "b", "(missing)": "b"}


def test_the_target_gives_each_class_under_log_loss(tmp_path):
    X.assign(y=np.where(FRAME.y > 0, "yes", "no")).to_csv(tmp_path / "y.csv", index=False)
    output = run_json(tmp_path / "y.csv", "--target", "y", "--by", "y", "--model", "linear")
    assert output["scoring"] == "neg_log_loss"
    assert top_features(output) == {"no": "b", "yes": "b"}
    options = ["--target", "y", "--by", "y", "--model", "linear", "--scoring", "roc_auc"]
    [note] = run_json(tmp_path / "y.csv", *options)["segments"]["notes"]
    assert note.endswith("--scoring accuracy or neg_log_loss.")


def test_select_refuses_it(tmp_path):
    FRAME.to_csv(tmp_path / "shops.csv", index=False)
    options = ["--target", "y", "--by", "shop", "--out", tmp_path / "kept.csv"]
    assert "--by does not apply to select" in error_of("select", tmp_path / "shops.csv", *options)


def test_the_table_has_a_column_for_each_segment(tmp_path):
    FRAME.to_csv(tmp_path / "shops.csv", index=False)
    options = ["--target", "y", "--by", "shop", "--model", "linear", "--out", tmp_path / "t.csv"]
    output = run_json(tmp_path / "shops.csv", *options)
    table = pd.read_csv(tmp_path / "t.csv", index_col="feature")
    for segment in output["segments"]["results"]:
        written = table[f"importance: {segment['name']}"].to_dict()
        assert written == pytest.approx(importances(segment))
