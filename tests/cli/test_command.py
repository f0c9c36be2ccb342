import json

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from sklearn.linear_model import Ridge
from support import command, error_of, importances, make_panel, reference_ic, run_json, run_python

import shufflewise as sw
from shufflewise._cli.demos import stock_panel


@pytest.mark.parametrize(
    ("model", "engine"), [("boosting", "trees"), ("forest", "trees"), ("linear", "linear")]
)
@pytest.mark.parametrize(("n_classes", "score"), [(0, "r2"), (2, "roc_auc"), (3, "roc_auc_ovr")])
def test_each_model_on_a_sorted_file_with_text_and_gaps(
    frame, file, model, engine, n_classes, score
):
    if n_classes:
        frame.assign(y=pd.qcut(frame.y, n_classes, labels=list("xyz")[:n_classes])).to_csv(
            file, index=False
        )
    result = run_json(file, "--target", "y", "--model", model, "--engine", engine, "--cv", 2)
    assert list(result)[:6] == [
        "scoring",
        "baseline_score",
        "engine",
        "n_rows",
        "notes",
        "features",
    ]
    assert (result["scoring"], result["engine"], result["n_rows"]) == (score, engine, 240)
    assert result["baseline_score"] > 0.7
    assert [row["verdict"] for row in result["features"] if row["feature"] in "ab"] == [
        "signal"
    ] * 2
    assert importances(result)["same"] == 0


def test_it_says_what_it_chose_and_can_be_overruled(frame, file):
    frame.assign(y=pd.qcut(frame.y, 4, labels=False)).to_csv(file, index=False)
    done = command("run", file, "--target", "y", "--model", "linear")
    assert "240 rows, 6 columns" in done.err
    assert 'category (1): "b"' in done.err
    assert 'Classification of "y" into 4 classes' in done.err
    assert done.out.startswith("Drop in roc_auc_ovr")
    assert done.out == command("run", file, "--target", "y", "--model", "linear").out
    assert (
        run_json(file, "--target", "y", "--model", "linear", "--task", "regression")["scoring"]
        == "r2"
    )


def test_columns_groups_and_order(frame, file):
    frame.assign(shop=[f"s{i % 30}" for i in frame.index], day=frame.index[::-1] // 2).to_csv(
        file, index=False
    )
    options = [file, "--target", "y", "--model", "linear"]
    grouped = run_json(
        *options,
        "--groups",
        "shop",
        "--drop",
        "day,same",
        "--together",
        "both=A,c",
        "--repeats",
        "exact",
    )
    assert list(importances(grouped)) == ["both", "b", "d"]
    ordered = run_json(*options, "--order-by", "day", "--drop", "shop")
    assert (ordered["n_rows"], "day" in importances(ordered)) == (160, False)
    assert (
        ordered["baseline_score"] < 0
    )  # Each fold's targets lie below all those it was trained on.


def test_a_panel(tmp_path):
    X, y = make_panel()
    X.assign(y=y).sample(frac=1, random_state=0).to_csv(path := tmp_path / "panel.csv", index=False)
    options = [
        "--target",
        "y",
        "--period",
        "month",
        "--asset",
        "ticker",
        "--model",
        "linear",
        "--drop",
        "macro",
    ]
    result = run_json(path, *options, "--rank", "--min-train", 20, "--refit-every", 1)
    ranked = X.assign(**X.groupby("month")[["value", "noise"]].rank(pct=True) - 0.5)
    assert result["baseline_score"] == pytest.approx(
        reference_ic(ranked, y, ["value", "noise"], 20, 1).mean(), abs=1e-3
    )


def test_the_demos():
    assert {
        row["feature"] for row in json.loads(command("demo", "--json").out)["features"][:2]
    } == {"bmi", "s5"}
    assert "Across periods: standard error" in command("demo", "stocks").out


def test_real_prices_against_the_plain_reference():
    panel = stock_panel()
    X, y = panel.drop(columns="next_return"), panel.next_return
    cv = sw.WalkForward(min_train=340, refit_every=1)
    result = sw.cross_importance(Ridge(), X, y, period="month", asset="ticker", cv=cv, n_repeats=1)
    assert result.baseline_score == pytest.approx(
        reference_ic(X, y, list(X)[2:], 340, 1).mean(), abs=1e-12
    )


def test_select_between_formats(frame, file, tmp_path):
    frame = frame.assign(zip=[f"{i:05}" for i in frame.index], memo="=1+1").drop(columns="d")
    frame.to_csv(file, index=False)
    options = ["--target", "y", "--model", "linear", "--drop", "zip,memo", "--json"]
    for source, out in (
        (file, "a.xlsx"),
        (tmp_path / "a.xlsx", "b.parquet"),
        (tmp_path / "b.parquet", "c.csv"),
    ):
        done = command("select", source, *options, "--out", tmp_path / out)
        assert json.loads(done.out)["removed"] == (["same"] if source == file else [])
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "b.parquet"), frame.drop(columns="same")
    )
    assert set(pd.read_csv(tmp_path / "c.csv").memo) == {"'=1+1"}


def test_names_stay_text(frame, file, tmp_path):
    names = {"a": "=cmd()", "b": "\x1b[2J", "c": "x\"); DROP TABLE cells; --'", "d": "$x^$"}
    frame.rename(columns=names).to_csv(file, index=False)
    options = [file, "--target", "y", "--model", "linear"]
    for suffix in ("csv", "xlsx", "parquet", "json"):
        done = command("run", *options, "--out", tmp_path / f"out.{suffix}")
        assert (done.code, "\x1b" in done.out + done.err) == (0, False)
    assert pd.read_csv(tmp_path / "out.csv").feature[0] == "'=cmd()"
    assert (
        CalamineWorkbook.from_path(tmp_path / "out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[1][0]
        == "=cmd()"
    )
    assert command("select", *options, "--out", tmp_path / "kept.parquet").code == 0
    assert list(pd.read_parquet(tmp_path / "kept.parquet"))[:3] == list(names.values())[:3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target yy", 'no column "yy". Did you mean "y"?'),
        ("--features a,zz", '--features: there is no column "zz"'),
        ("--features y", "cannot play another part"),
        ("--scoring r3", "not a known score"),
        ("--repeats many", "--repeats must be"),
        ("--rank", "--rank needs --period"),
        ("--together a,c", "NAME=A,B"),
        ("--model boostin", "--model must be"),
        ("--target same", "same in every row"),
        ("--target b --task regression", "holds text"),
        ("--target a --task classification", "too many for classes"),
        ("--groups d", 'line 2, "d" is empty'),
        ("--out data.csv", "would overwrite"),
        ("--out link.csv", "would overwrite"),
        ("--report data.xlsx", "must end in .html"),
        ("--together g=a,c --drop c", "not among the features"),
        ("--scoring accuracy --model linear", '"accuracy" is undefined here'),
        ("--out missing/out.csv", "cannot be written"),
        ("--report folder.html", "not an ordinary file"),
        ("--out out.doc", "--out must end in"),
    ],
)
def test_bad_options_get_one_line_and_write_nothing(
    frame, file, tmp_path, monkeypatch, options, message
):
    monkeypatch.chdir(tmp_path)
    frame.assign(d=frame.d.mask(frame.index == 0)).to_csv(file, index=False)
    (tmp_path / "link.csv").symlink_to(file)
    (tmp_path / "old.html").write_text("kept")
    (tmp_path / "folder.html").mkdir()
    before = {path: path.is_dir() or path.read_bytes() for path in tmp_path.iterdir()}
    assert message in error_of(
        "run", file, "--target", "y", "--report", "old.html", *options.split()
    )
    assert {path: path.is_dir() or path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_and_version_load_nothing_slow():
    code = """
import sys
from shufflewise._cli import main
for sys.argv in (["", "run", "--help"], ["", "--version"]):
    try:
        main()
    except SystemExit:
        pass
print({"numpy", "pandas", "sklearn", "duckdb"} & set(sys.modules))
"""
    out = run_python(code)
    assert "--order-by COL" in out
    assert out.splitlines()[-2:] == [f"shufflewise {sw.__version__}", "set()"]


def test_a_feature_that_starts_late(frame, file):
    frame = frame.sample(frac=1, random_state=0).assign(day=range(240))
    frame.assign(c=frame.c.where(frame.day > 150), b=frame.b.where(frame.day > 150)).to_csv(
        file, index=False
    )
    assert run_json(file, "--target", "y", "--order-by", "day", "--cv", 2)["baseline_score"] > 0.3


def test_ranking_leaves_a_macro_feature_alone(tmp_path):
    X, y = make_panel()
    X.assign(y=y - 2 * X.macro + X.value * X.macro).to_csv(path := tmp_path / "t.csv", index=False)
    assert (
        run_json(
            path, "--target", "y", "--period", "month", "--asset", "ticker", "--rank", "--cv", 2
        )["baseline_score"]
        > 0.3
    )


def test_select_keeps_the_types_of_a_parquet_file(frame, tmp_path):
    days = pd.date_range("2020", periods=240, tz="America/New_York")
    frame = frame.assign(
        when=days, month=days.tz_localize(None).to_period("M"), wait=days - days[0]
    ).set_axis(frame.index * 3)
    frame.astype({"b": "category"}).to_parquet(source := tmp_path / "in.parquet")
    command(
        "select",
        source,
        "--target",
        "y",
        "--model",
        "linear",
        "--features",
        "a,same",
        "--out",
        tmp_path / "out.parquet",
    )
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), pd.read_parquet(source).drop(columns="same")
    )


def test_exact_mode_on_a_job_too_small_for_the_kernels(frame, file):
    options = ("--features", "b", "--repeats", "exact", "--engine", "plain", "--cv", 2)
    assert importances(run_json(file, "--target", "y", *options))["b"] > 0


def test_the_ranks_of_a_date_are_not_shown_as_days_in_1970(tmp_path):
    rng = np.random.default_rng(0)
    listed = pd.Timestamp("2001") + pd.to_timedelta(rng.integers(3000, size=240), "D")
    frame = pd.DataFrame({"month": np.arange(240) // 20, "listed": listed})
    frame.assign(y=rng.normal(size=240)).to_csv(path := tmp_path / "t.csv", index=False)
    options = ("--period", "month", "--horizon", 1, "--rank", "--model", "linear", "--cv", 2)
    outputs = ("--report", tmp_path / "page.html", "--out", tmp_path / "result.json")
    assert command("run", path, "--target", "y", *options, *outputs).code == 0
    assert all(abs(rank) <= 0.5 for rank in sw.load(tmp_path / "result.json").effects["value"])


def test_shuffling_columns_together_does_not_make_a_feature_of_the_date(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    frame["day"] = pd.date_range("2020", periods=200)
    frame["y"] = frame.a + rng.normal(size=200).cumsum()
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    options = (path, "--target", "y", "--model", "linear")
    score = run_json(*options)["baseline_score"]
    for together in ("auto", "both=a,b"):
        assert run_json(*options, "--together", together)["baseline_score"] == score
    assert set(importances(run_json(*options, "--together", "g=a,day"))) == {"g", "b"}
