"""A folder of Parquet files gives what one file of the same rows does."""

from dataclasses import dataclass

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import error_of, run_json

from shufflewise._cli.folders import prepare_folder
from shufflewise._cli.request import Request


def make_frame(levels=(0.0, 1.0, 2.0)):
    rng = np.random.default_rng(0)
    codes, a = rng.integers(3, size=360), rng.normal(size=360)
    k = pd.Series([levels[code] for code in codes], dtype=object if None in levels else None)
    return pd.DataFrame({"a": a, "k": k, "y": a + codes**2})


def write_parts(frame, folder, names=("0.parquet", "1.parquet")):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        frame.iloc[number :: len(names)].to_parquet(folder / name)
    return folder


def assert_scores_as(model, frame, *arguments):
    result = run_json(*arguments, "--scoring", "r2")
    assert result["n_rows"] == len(frame)
    assert result["baseline_score"] == pytest.approx(model.score(frame[["a", "k"]], frame.y))


@pytest.mark.parametrize("form", ["hive", "parts", "file"])
@pytest.mark.parametrize(
    "levels", [(False, False, True), (0.5, 1.5, 2.5), ("01", "02", "10"), ("lo", "mid", None)]
)
def test_an_encoder_gets_the_levels_that_it_knows(tmp_path, saved, levels, form):
    frame, encode = make_frame(levels), OneHotEncoder(handle_unknown="ignore")
    model = make_pipeline(
        make_column_transformer((encode, ["k"]), remainder="passthrough"), Ridge()
    )
    model.fit(frame[["a", "k"]], frame.y)
    if form == "parts":
        write_parts(frame, path := tmp_path)
    else:
        frame.to_parquet(
            path := tmp_path / "t.parquet", partition_cols=["k"] if form == "hive" else None
        )
    assert_scores_as(model, frame, path, *saved(model))


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_boosters_levels_are_matched_or_refused(tmp_path, saved, is_ordered):
    text = make_frame(("lo", "mid", "hi"))
    frame = text.astype({"k": pd.CategoricalDtype(["lo", "mid", "hi"], is_ordered)})
    model = lgb.LGBMRegressor(n_estimators=9, verbose=-1).fit(frame[["a", "k"]], frame.y)
    write_parts(text.assign(k=text.k.str.upper()), tmp_path)
    assert_scores_as(model, frame, tmp_path, *saved(model))
    write_parts(text.assign(k=text.k + "!"), tmp_path)
    assert "the model knows" in error_of("run", tmp_path, *saved(model))


def test_which_files_are_read(tmp_path, saved):
    frame, folder = make_frame((1, 2, 3)), tmp_path / "year=2023" / "parts[1]"
    model = Ridge().fit(frame[["a", "k"]], frame.y)
    write_parts(frame.set_index("a"), folder, ["0.PARQUET", "000001_0", "in.parquet/2.parquet"])
    write_parts(frame, folder, ["_temporary/0.parquet"])
    for name in ("._0.parquet", "_SUCCESS", "README.md"):
        (folder / name).write_text("not a table")
    assert_scores_as(model, frame, folder, *saved(model))
    frame.astype({"k": str}).to_parquet(folder / "3.parquet")
    assert '"k" holds numbers in 0.PARQUET, but text in 3.parquet' in error_of(
        "run", folder, *saved(model)
    )


def test_a_number_in_a_folders_name_and_the_order_of_dates(tmp_path, saved):
    frame = make_frame((1, 2, 3)).assign(t=[f"01/{1 + row % 12:02}/2020" for row in range(360)])
    model = Ridge().fit(frame[["a", "k"]], frame.y)
    frame.to_parquet(tmp_path / "parts", partition_cols=["k"])
    frame.to_parquet(tmp_path / "one.parquet")
    options = (*saved(model), "--period", "t", "--dates", "dmy")
    one, parts = (run_json(tmp_path / name, *options) for name in ("one.parquet", "parts"))
    assert parts["baseline_score"] == pytest.approx(one["baseline_score"])


@pytest.mark.parametrize(
    "option",
    [
        "--decimal=,",
        "--encoding=gbk",
        "--no-header",
        "--sheet=one",
        "--dates=dmy",
        "--rank --period=k",
    ],
)
def test_an_option_for_other_files_is_refused(tmp_path, saved, option):
    frame = make_frame()
    options = saved(Ridge().fit(frame[["a", "k"]], frame.y))
    error = error_of("run", write_parts(frame, tmp_path), *options, *option.split())
    assert f"{option.split()[0].partition('=')[0]} does not apply to a folder" in error


def test_an_option_that_folders_have_not_heard_of_is_refused(tmp_path):
    @dataclass(frozen=True)
    class Later(Request):
        brand_new: int = 0

    with pytest.raises(ValueError, match="--brand-new does not apply"):
        prepare_folder(Later(tmp_path, "y", brand_new=1), None)


def test_the_task_and_codes_for_missing_are_honoured(tmp_path, saved):
    frame = make_frame().assign(y=lambda rows: 1 * (rows.y > 1))
    frame.loc[::7, "a"] = np.nan
    model = lgb.LGBMRegressor(n_estimators=9, verbose=-1).fit(frame[["a", "k"]], frame.y)
    coded = pd.concat([frame.fillna(-999), frame[:9].assign(y=-999)])
    options = (write_parts(coded, tmp_path), *saved(model, "txt"), "--missing=-999")
    assert_scores_as(model, frame, *options)
    assert run_json(*options, "--task", "classification")["baseline_score"] == pytest.approx(
        roc_auc_score(frame.y, model.predict(frame[["a", "k"]]))
    )


@pytest.mark.parametrize("has_names", [True, False])
def test_columns_can_be_shuffled_together(tmp_path, saved, has_names):
    frame = make_frame().assign(b=1.0, shop=np.arange(360) % 20)
    X = frame[["a", "k", "b"]]
    model = saved(Ridge().fit(X if has_names else X.to_numpy(), frame.y))
    folder = write_parts(frame, tmp_path / "parts")
    for source in (folder, folder / "0.parquet"):
        result = run_json(source, *model, "--together", "both=a,k", "--groups", "shop")
        assert [row["feature"] for row in result["features"]] == ["both", "b"]


@pytest.mark.parametrize("levels", [(0, 5, 10), (False, False, True)])
def test_a_step_of_the_users_gets_folder_names_as_numbers_or_flags(tmp_path, saved, levels):
    frame = make_frame(levels)
    step = FunctionTransformer(pd.DataFrame.mul, kw_args={"other": 0.5})  # It fails on text.
    model = make_pipeline(step, Ridge()).fit(frame[["a", "k"]], frame.y)
    frame.to_parquet(tmp_path, partition_cols=["k"])
    assert_scores_as(model, frame, tmp_path, *saved(model))


def test_a_target_stored_as_text_with_a_code_for_missing(tmp_path, saved):
    frame = make_frame()
    model = Ridge().fit(frame[["a", "k"]], frame.y)
    stored = pd.concat([frame.assign(y=frame.y.map(repr)), frame[:9].assign(y="Lost")])
    assert_scores_as(model, frame, write_parts(stored, tmp_path), *saved(model), "--missing=lost")


def test_periods_are_read_in_the_order_given(tmp_path, saved):
    frame = make_frame().assign(day=pd.date_range("2023", periods=12, freq="MS").repeat(30))
    options = (*saved(Ridge().fit(frame[["a", "k"]], frame.y)), "--period", "day", "--horizon", 1)
    as_dates = run_json(write_parts(frame, tmp_path), *options)
    write_parts(frame.assign(day=frame.day.dt.strftime("%d/%m/%Y")), tmp_path)
    assert run_json(tmp_path, *options, "--dates", "dmy") == as_dates


def test_a_dropped_column_may_be_named_as_categorical(tmp_path, saved):
    frame = make_frame().assign(memo="x")
    model = Ridge().fit(frame[["a", "k"]], frame.y)
    options = (*saved(model), "--drop", "memo", "--categorical", "memo")
    assert_scores_as(model, frame, write_parts(frame, tmp_path), *options)


def test_a_code_for_missing_in_the_target_is_noted(tmp_path, saved):
    frame = make_frame()
    model = saved(Ridge().fit(frame[["a", "k"]], frame.y))
    frame.loc[[4, 7], "y"] = -200  # One in each part.
    arguments = (write_parts(frame, tmp_path / "parts"), "--target", "y", *model)
    assert "-200 looks like a code for missing" in str(run_json(*arguments)["notes"])
    assert "looks like a code" not in str(run_json(*arguments, "--missing=-200")["notes"])
