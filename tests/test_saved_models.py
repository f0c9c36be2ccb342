"""A saved model scores in the command as it does in Python."""

import pickle
import sys

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost as xgb
from cli import error_of, importances, run_json
from distributed import LocalCluster
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shufflewise as sw


def save_model(kind, X, y, path):
    """Return the model, and the table as it takes it."""
    if kind == "skops":
        encoder = make_column_transformer((OneHotEncoder(), ["b", "size"]), remainder="passthrough")
        skops.io.dump(model := make_pipeline(encoder, RandomForestClassifier(5)).fit(X, y), path)
    elif kind == "catboost":
        model = catboost.CatBoostClassifier(
            9, cat_features=["b", "size"], verbose=0, allow_writing_files=False
        )
        model.fit(X, y).save_model(str(path))
    else:
        X = X.astype({"b": "category", "size": "category"})
        if kind == "lightgbm":
            (model := lgb.LGBMClassifier(n_estimators=9, verbose=-1).fit(X, y)).booster_.save_model(
                path
            )
        else:
            (
                model := xgb.XGBClassifier(n_estimators=9, enable_categorical=True).fit(
                    X, y == "yes"
                )
            ).save_model(path)
    return model, X


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "catboost", "skops"])
def test_a_fitted_models_file(frame, file, tmp_path, kind):
    X = frame.drop(columns="y").rename(columns={"a": "the a"}).assign(size=(frame.c > 0) * 50 + 20)
    y = pd.Series(np.where(frame.y > 0, "yes", "no"))
    model, given = save_model(kind, X, y, path := tmp_path / "model.json")
    X.assign(y=y, unused=frame.c).iloc[:, ::-1].to_csv(file, index=False)
    expected = sw.permutation_importance(
        model,
        given,
        y == "yes" if kind == "xgboost" else y,
        scoring="roc_auc",
        n_repeats=10,
        random_state=0,
    )
    assert importances(run_json(file, "--target", "y", "--model", path)) == pytest.approx(
        expected.to_frame().importance.to_dict(), abs=1e-4
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_a_pickle_needs_the_flag(frame, file, tmp_path):
    (path := tmp_path / "model.pkl").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    assert "--allow-pickle" in error_of("run", file, "--target", "y", "--model", path)
    assert not (tmp_path / "ran").exists()
    path.write_bytes(pickle.dumps(Ridge().fit(frame[["c", "a"]], frame.y)))
    assert list(
        importances(run_json(file, "--target", "y", "--model", path, "--allow-pickle"))
    ) == ["a", "c"]


def test_a_folder_streams_through_dask(frame, tmp_path, monkeypatch):
    frame = frame.drop(columns="b").assign(y=np.where(frame.y > 0, "yes", "no"))
    model = lgb.LGBMClassifier(n_estimators=9, verbose=-1).fit(frame.drop(columns="y"), frame.y)
    model.booster_.save_model(tmp_path / "model.txt")
    (folder := tmp_path / "parts").mkdir()
    for first in (0, 80, 160):
        frame[first : first + 80].to_parquet(folder / f"{first}.parquet")
    options = [folder, "--target", "y", "--model", tmp_path / "model.txt", "--scoring", "accuracy"]
    result = run_json(*options)
    assert (result["n_rows"], next(iter(importances(result)))) == (240, "a")
    assert result["baseline_score"] == pytest.approx(model.score(frame.drop(columns="y"), frame.y))
    with LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
    ) as cluster:
        assert run_json(*options, "--scheduler", cluster.scheduler_address) == result
        assert cluster.scheduler.n_tasks
    frame.drop(columns="c").to_parquet(folder / "9.parquet")
    assert '9.parquet differ in "c"' in error_of("run", *options)
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    assert "shufflewise[dask]" in error_of("run", *options)


@pytest.mark.parametrize(
    "levels", [[" Gov", " Private"], ["01", "02"], ["2023-01", "2023-02"], [1, 2], [np.nan, "x"]]
)
@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "pipeline", "boosting"])
def test_a_fitted_model_gets_its_categories_as_it_knew_them(
    data, tmp_path, monkeypatch, levels, kind
):
    monkeypatch.setattr("shufflewise._cli.running.load_model", lambda *_: model)
    X, y = data[0].assign(a=[levels[int(a > 0)] for a in data[0].a]), data[1]
    given = X if kind == "pipeline" else X.astype({"a": "category"})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["a"]), remainder="passthrough"
    )
    model = {
        "lightgbm": lgb.LGBMRegressor(n_estimators=9, verbose=-1),
        "xgboost": xgb.XGBRegressor(n_estimators=9, enable_categorical=True),
        "pipeline": make_pipeline(encoder, Ridge()),
        "boosting": HistGradientBoostingRegressor(max_iter=9),
    }[kind].fit(given, y)
    X.assign(y=y).to_csv(path := tmp_path / "t.csv", index=False, na_rep="NA")
    assert run_json(path, "--target", "y", "--model", "file")["baseline_score"] == pytest.approx(
        model.score(given, y)
    )
    X.assign(y=y, a="other").to_csv(path, index=False)
    assert "but the model knows" in error_of("run", path, "--target", "y", "--model", "file")


def test_a_model_without_names_takes_the_features_in_the_order_given(data, tmp_path, monkeypatch):
    model = Ridge().fit(data[0][["c", "a"]].to_numpy(), data[1])
    monkeypatch.setattr("shufflewise._cli.running.load_model", lambda *_: model)
    data[0].assign(y=data[1]).to_csv(path := tmp_path / "t.csv", index=False)
    assert (
        run_json(path, "--target", "y", "--model", "file", "--features", "c,a")["baseline_score"]
        > 0.6
    )


@pytest.mark.parametrize("spelling", [bool, str])
def test_catboost_gets_true_and_false_as_it_learnt_them(data, tmp_path, monkeypatch, spelling):
    X, y = data
    flags = X.assign(a=X.a > 0)
    X = flags.astype({"a": spelling})
    model = catboost.CatBoostRegressor(9, cat_features=["a"], verbose=0, allow_writing_files=False)
    monkeypatch.setattr("shufflewise._cli.running.load_model", lambda *_: model.fit(X, y))
    flags.assign(y=y).to_csv(tmp_path / "flags.csv", index=False)
    result = run_json(tmp_path / "flags.csv", "--target", "y", "--model", "fitted")
    assert result["baseline_score"] == pytest.approx(model.score(X, y))


def test_lightgbm_with_an_ordered_category_of_numbers(data, tmp_path, monkeypatch):
    X, y = data
    X = X.assign(a=pd.Categorical(X.a.round().astype(int), ordered=True))
    model = lgb.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, y)
    monkeypatch.setattr("shufflewise._cli.running.load_model", lambda *_: model)
    X.assign(y=y).to_csv(path := tmp_path / "stars.csv", index=False)
    options = (path, "--target", "y", "--model", "fitted")
    assert "--categorical" in error_of("run", *options)
    found = run_json(*options, "--categorical", "a")["baseline_score"]
    assert found == pytest.approx(model.score(X, y))
