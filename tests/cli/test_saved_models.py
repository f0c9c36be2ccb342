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
from distributed import LocalCluster
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import error_of, importances, run_json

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
        n_workers=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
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
def test_a_fitted_model_gets_its_categories_as_it_knew_them(data, tmp_path, saved, levels, kind):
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
    options = saved(model, {"lightgbm": "txt", "xgboost": "ubj"}.get(kind, "pkl"))
    assert score_of(path, *options) == pytest.approx(model.score(given, y))
    X.assign(y=y, a="other").to_csv(path, index=False)
    assert "but the model knows" in error_of("run", path, *options)


def score_of(*arguments):
    return run_json(*arguments)["baseline_score"]


@pytest.fixture
def written(tmp_path):
    """Return a function that writes a table as one CSV file and as a folder, and returns both."""

    def write(X, y):
        table = X.assign(y=y)
        table.to_csv(tmp_path / "t.csv", index=False)
        (tmp_path / "parts").mkdir(exist_ok=True)
        plain = table.astype(dict.fromkeys(table.select_dtypes("category"), object))
        for number in range(2):
            plain.iloc[number::2].to_parquet(tmp_path / "parts" / f"{number}.parquet")
        return tmp_path / "t.csv", tmp_path / "parts"

    return write


def untidy(n_rows=600):
    """Levels out of order, one rare, and others that differ only in case or look like numbers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "code": rng.choice([10, 20, 30], n_rows),
            "size": rng.choice(["S", "M", "m", "XL", None], n_rows, p=[0.3, 0.3, 0.25, 0.05, 0.1]),
            "x": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows).round(3)),
            "zip": rng.choice(["02134", "10001", "94110"], n_rows),
            "flag": rng.random(n_rows) < 0.5,
            "stars": rng.integers(1, 6, n_rows).astype("int32"),
        }
    )
    X["size"] = X["size"].astype(object).where(X["size"].notna(), np.nan)
    y = X.x.fillna(2) + 2 * (X.code == 20) + 3 * (X["size"] == "m") - 2 * X["size"].isna()
    return X, y + 2 * (X.zip == "02134") + X.flag + X.stars % 2 + 0.5 * rng.normal(size=n_rows)


def as_categories(X):
    sizes = pd.CategoricalDtype(["XL", "m", "S", "M"])
    stars = X.stars.astype("category").cat.as_ordered()
    return X.astype({"size": sizes, "zip": "category"}).assign(stars=stars)


def lightgbm_regressor():
    return lgb.LGBMRegressor(n_estimators=30, learning_rate=0.5, verbose=-1, min_data_per_group=5)


def stopped_lightgbm(X, y):
    X, stop = as_categories(X), lgb.early_stopping(2, verbose=False)
    booster = lgb.train(
        {"learning_rate": 0.6, "verbose": -1, "min_data_per_group": 5},
        lgb.Dataset(X[:300], y[:300], categorical_feature=["code", "size", "zip"]),
        valid_sets=[lgb.Dataset(X[300:], y[300:], categorical_feature=["code", "size", "zip"])],
        callbacks=[stop],
    )
    return booster, X


def stopped_xgboost(X, y):
    X = as_categories(X)
    model = xgb.XGBRegressor(learning_rate=0.7, enable_categorical=True, early_stopping_rounds=5)
    model.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    return model, X


def xgboost_on_codes(X, y):
    X = X[["code", "x", "stars"]]
    model = xgb.XGBRegressor(n_estimators=9, enable_categorical=True, feature_types=["c", "q", "c"])
    return model.fit(X.to_numpy(), y), X


def linear_xgboost(X, y):
    X = X[["code", "x", "flag"]]
    model = xgb.XGBRegressor(booster="gblinear", n_estimators=9, early_stopping_rounds=2)
    return model.fit(X, y, eval_set=[(X, y)], verbose=False), X


def stopped_catboost(X, y):
    X, levels = X.fillna({"size": "unknown"}), ["code", "size", "zip", "flag"]
    model = catboost.CatBoostRegressor(
        30, learning_rate=0.9, depth=3, cat_features=levels, verbose=0, allow_writing_files=False
    )
    return model.fit(X[:300], y[:300], eval_set=(X[300:], y[300:]), early_stopping_rounds=2), X


def boosting(X, y):
    return HistGradientBoostingRegressor(max_iter=9).fit(X := as_categories(X), y), X


def encoders():
    words = make_pipeline(
        SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore")
    )
    inner = make_column_transformer((words, ["size", "zip"]), (OneHotEncoder(), ["code", "flag"]))
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    outer = make_column_transformer((numbers, ["x"]), (inner, ["zip", "flag", "size", "code"]))
    return make_pipeline(outer, Ridge())


def nested(X, y):
    return encoders().fit(X, y), X


def imputed_first(X, y):
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"), Ridge()
    return make_pipeline(*steps).fit(X := X.drop(columns="x"), y), X


def wrapped(X, y):
    search = GridSearchCV(encoders(), {"ridge__alpha": [1, 2]}, cv=2).fit(X, y)
    vote = VotingRegressor([("frozen", FrozenEstimator(search))])
    return TransformedTargetRegressor(vote).fit(X, y), X


def passed_to(booster):
    def fit(X, y):
        first = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
        model = make_pipeline(first.set_output(transform="pandas"), booster)
        return model.fit(X := as_categories(X), y), X

    return fit


ROUND_TRIPS = {
    "lightgbm": (stopped_lightgbm, "txt"),
    "xgboost": (stopped_xgboost, "json"),
    "pickled xgboost": (stopped_xgboost, "pkl.gz"),
    "xgboost on codes": (xgboost_on_codes, "ubj"),
    "gblinear": (linear_xgboost, "json"),
    "catboost": (stopped_catboost, "cbm"),
    "catboost's json": (stopped_catboost, "catboost.json"),
    "boosting": (boosting, "skops"),
    "nested": (nested, "skops"),
    "imputed first": (imputed_first, "pkl"),
    "wrapped": (wrapped, "pkl"),
    "passed to lightgbm": (passed_to(lightgbm_regressor()), "pkl"),
    "passed to xgboost": (
        passed_to(xgb.XGBRegressor(n_estimators=9, enable_categorical=True)),
        "pkl",
    ),
}


@pytest.mark.parametrize("kind", ROUND_TRIPS)
def test_a_file_and_a_folder_give_pythons_score(saved, written, kind):
    (fit, suffix), (X, y) = ROUND_TRIPS[kind], untidy()
    model, given = fit(X, y)
    rows = (X["size"] != "XL") & (X.stars > 1)  # The table lacks each model's first levels.
    given, y, options = given[rows], y[rows], saved(model, suffix)
    for path in written(given, y):
        assert score_of(path, *options) == pytest.approx(r2_score(y, model.predict(given)), 1e-5)


def test_columns_go_by_position_where_there_are_no_names(data, tmp_path, saved):
    (X, y), path = data, tmp_path / "t.csv"
    model = Ridge().fit(X[["c", "a"]].to_numpy(), y)
    X.assign(y=y).to_csv(path, index=False)
    assert "--features" in error_of("run", path, *saved(model))
    assert score_of(path, *saved(model), "--features", "c,a") == pytest.approx(
        model.score(X[["c", "a"]].to_numpy(), y)
    )


def test_a_models_names_are_not_matched_to_column_numbers(data, tmp_path, saved):
    (X, y), path = data, tmp_path / "t.csv"
    model = Ridge().fit(X := X.set_axis(["3", "1", "2", "4"], axis=1), y)
    X.assign(y=y).to_csv(path, index=False, header=False)
    result = run_json(path, *saved(model), "--no-header", "--target", 5, "--together", "top=1,2")
    assert result["baseline_score"] == pytest.approx(model.score(X, y))
    assert list(importances(result)) == ["top", "2", "4"]


def test_a_model_gets_its_own_spelling_of_a_name(data, saved, written):
    X, y = data
    model = Ridge().fit(named := X.rename(columns={"a": "the a"}), y)
    for path in written(X.rename(columns={"a": "the_a"}), y):
        assert score_of(path, *saved(model)) == pytest.approx(model.score(named, y))


@pytest.mark.parametrize("spelling", [bool, str])
def test_catboost_gets_true_and_false_as_it_learnt_them(data, saved, written, spelling):
    X, y = data
    flags = X.assign(a=X.a > 0)
    X = flags.astype({"a": spelling})
    model = catboost.CatBoostRegressor(9, cat_features=["a"], verbose=0, allow_writing_files=False)
    for path in written(flags, y):
        assert score_of(path, *saved(model.fit(X, y), "cbm")) == pytest.approx(model.score(X, y))


def test_lightgbm_asks_which_of_two_like_columns_was_an_ordered_category(data, saved, written):
    X, y = data
    grades = (X[["a", "b"]].clip(-1, 1).round() + 1).astype(int)
    X = grades.assign(b=pd.Categorical(grades.b, [2, 0, 1], ordered=True))
    options = saved(model := lightgbm_regressor().fit(X, y), "txt")
    for path in written(X, y):
        assert '"a", "b" were pandas categories' in error_of("run", path, *options)
        assert score_of(path, *options, "--categorical", "b") == pytest.approx(model.score(X, y))


def test_words_for_a_model_that_kept_only_codes(data, saved, written):
    X, y = data
    words = pd.Categorical(np.where(X.a > 0, "up", "down"))
    codes = X.assign(a=words.codes)
    model = lightgbm_regressor().fit(codes, y, categorical_feature=["a"])
    options = (written(X.assign(a=words), y)[0], *saved(model, "txt"))
    assert '--categorical "a"' in error_of("run", *options)
    assert score_of(*options, "--categorical", "a") == pytest.approx(model.score(codes, y))


def with_code(data):
    X, y = data
    return X.assign(a=X.a.mask(X.a > 1, -999)), y


def test_xgboost_asks_about_a_code_only_if_it_matters(data, saved, written):
    X, y = with_code(data)
    model = xgb.XGBRegressor(n_estimators=9, missing=-999).fit(X, y)
    options = saved(model, "json")
    for path in written(X, y):
        assert "--missing=-999" in error_of("run", path, *options)
        assert score_of(path, *options, "--missing=-999") == pytest.approx(model.score(X, y))
    plain = xgb.XGBRegressor(n_estimators=9).fit(X, y)
    path, _ = written(X, y)
    found = score_of(path, *saved(plain, "json"), "--missing=nan")
    assert found == pytest.approx(plain.score(X, y))
    unused = xgb.XGBRegressor(n_estimators=9, missing=-999).fit(X.assign(a=-999), y)
    assert score_of(path, *saved(unused, "json")) == pytest.approx(unused.score(X, y))


def test_xgboosts_trees_tell_a_code_from_a_grade(data, saved, written):
    X, y = data
    X = X.assign(a=X.a.round().clip(-1, 2))
    path, _ = written(X, y)
    model = xgb.XGBRegressor(n_estimators=9).fit(X, y)
    assert score_of(path, *saved(model, "json")) == pytest.approx(model.score(X, y))
    model = xgb.XGBRegressor(n_estimators=9, missing=-1).fit(X, y)
    assert "--missing=-1" in error_of("run", path, *saved(model, "json"))


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("columns", [["flag"], ["count", "amount"], ["signed"]])
def test_xgboost_asks_about_zeros_only_if_it_may_be_sparse(saved, written, method, columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["amount", "signed"])
    X = X.mask(rng.random(X.shape) < 0.5, 0).assign(count=rng.poisson(1, 400))
    X = X.assign(flag=1.0 * (rng.random(400) < 0.3), amount=X.amount.abs())[columns]
    y = 2 * (X == 0).sum(axis=1) + X.sum(axis=1) + rng.normal(size=400)
    path, _ = written(X, y)
    model = xgb.XGBRegressor(n_estimators=9, tree_method=method).fit(X.to_numpy(), y)
    assert score_of(path, *saved(model, "json")) == pytest.approx(model.score(X.to_numpy(), y))
    options = saved(model.fit(matrix := sparse.csr_matrix(X), y), "json")
    assert "--missing=0" in error_of("run", path, *options)
    assert score_of(path, *options, "--missing=0") == pytest.approx(model.score(matrix, y))


def test_gaps_arrive_as_the_code_that_a_model_knows(data, saved, written):
    X, y = with_code(data)
    model = make_pipeline(SimpleImputer(missing_values=-999), Ridge()).fit(X, y)
    for path in written(X.mask(X == -999), y):
        assert score_of(path, *saved(model)) == pytest.approx(model.score(X, y))


def test_classes_that_differ_only_in_case(data, saved, written):
    X, y = data[0], np.array(["aa", "AA", "b"])[np.digitize(data[1], [-1, 1])]
    booster = lgb.LGBMClassifier(n_estimators=3, verbose=-1)
    for model, suffix in ((LogisticRegression(), "pkl"), (booster, "txt")):
        options = (*saved(model.fit(X, y), suffix), "--scoring", "accuracy")
        for path in written(X, y):
            assert score_of(path, *options) == pytest.approx(model.score(X, y))


def month_of_text(X):
    return X.day.str[5:7].astype(int).to_frame()


def month_of_date(X):
    return X.day.dt.month.to_frame()


def month_of_digits(X):
    return X.day.astype(str).str[4:6].astype(int).to_frame()


def amount_of_text(X):
    return X.day.str.strip("$").astype(float).to_frame()


DAYS = pd.Series(pd.date_range("2023-01-31", periods=12, freq="ME").repeat(9))
DIGITS, TEXT = DAYS.dt.strftime("%Y%m%d").astype(int), DAYS.dt.strftime("%Y-%m-%d")


@pytest.mark.parametrize(
    ("step", "trained", "stored"),
    [
        (StandardScaler(), DIGITS, DIGITS),
        (OneHotEncoder(), TEXT, TEXT),
        (OneHotEncoder(), DAYS, DAYS),
        (make_column_transformer((CountVectorizer(), "day")), TEXT, TEXT),
        (FunctionTransformer(month_of_text), TEXT, TEXT),
        (FunctionTransformer(month_of_date), DAYS, DAYS),
        (FunctionTransformer(month_of_date), DAYS, DIGITS),
        (FunctionTransformer(month_of_digits), DIGITS, DIGITS),
        (FunctionTransformer(amount_of_text), *[DAYS.dt.strftime("$%m.50")] * 2),
    ],
)
def test_dates_and_text_arrive_as_in_training(saved, written, step, trained, stored):
    X, y = trained.to_frame("day"), DAYS.dt.month + np.arange(len(DAYS)) % 3
    model = make_pipeline(step, Ridge()).fit(X, y)
    file, folder = written(stored.to_frame("day"), y)
    for path in (file, folder) if stored is trained else (file,):
        assert score_of(path, *saved(model)) == pytest.approx(model.score(X, y))


def test_rows_that_the_model_refuses_are_bad_input(data, saved, written):
    X, y = data
    options = saved(Ridge().fit(X, y))
    for path in written(X.assign(b=X.b.mask(X.index == 201)), y):
        assert 'Column "b" has gaps' in error_of("run", path, *options)
    X = X.assign(a=pd.Categorical(np.where(X.a > 0, "up", "down")))
    options = saved(xgb.XGBRegressor(n_estimators=3, enable_categorical=True).fit(X, y), "json")
    for path in written(X.assign(a=X.a.astype(str).mask(X.index == 201, "flat")), y):
        assert 'has "flat", but the model knows' in error_of("run", path, *options)
