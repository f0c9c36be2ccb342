import pickle
import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import inspection, metrics
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import CONTAINERS, Formula

import shufflewise as sw
from shufflewise._utils.errors import BadInput, BadType


def drops(model, X, y, **options):
    return sw.permutation_importance(model, X, y, **{"random_state": 0} | options).importances


@pytest.mark.parametrize("engine", ["linear", "plain"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_sklearns_numbers(data, container, engine):
    X, y = data
    expected = inspection.permutation_importance(Ridge().fit(X, y), X, y, random_state=0)
    X = CONTAINERS[container](X)
    model = Ridge(solver="sparse_cg", tol=1e-12).fit(X, y)
    assert_allclose(drops(model, X, y, engine=engine), expected.importances, atol=1e-9)


def test_a_random_state_advances_as_in_sklearn(data):
    model, ours, theirs = Ridge().fit(*data), np.random.RandomState(5), np.random.RandomState(5)
    for _ in range(2):
        expected = inspection.permutation_importance(model, *data, random_state=theirs)
        assert_allclose(drops(model, *data, random_state=ours), expected.importances)


def test_a_generator_is_a_seed(data):
    model = Ridge().fit(*data)
    a, b, c = (drops(model, *data, random_state=np.random.default_rng(n)) for n in (0, 0, 1))
    assert_array_equal(a, b)
    assert not np.allclose(a, c)


@pytest.mark.parametrize("max_samples", [0.5, 1.0])
@pytest.mark.parametrize("scoring", ["r2", "neg_root_mean_squared_error", "ic", "neg_max_error"])
@pytest.mark.parametrize("engine", ["linear", "plain"])
def test_constant_and_ignored_columns_score_exactly_zero(data, engine, scoring, max_samples):
    X, y = data[0].assign(same=0.3), data[1]
    model = Lasso(0.4).fit(X, y)
    assert model.coef_[3] == 0
    model.coef_[4] = 1.7
    found = drops(model, X, y, engine=engine, scoring=scoring, max_samples=max_samples)
    assert found[0].all()
    assert not found[3:].any()


def test_a_subsample_is_sklearns_but_for_the_baseline(data):
    X, y = data[0].assign(same=1.0), data[1]
    model = Ridge().fit(X, y)
    theirs = inspection.permutation_importance(model, X, y, max_samples=0.5, random_state=0)
    assert_allclose(
        drops(model, X, y, max_samples=0.5), theirs.importances - theirs.importances[-1]
    )


def test_a_shuffled_or_repeated_index_changes_nothing(data):
    X, y = data
    model = KNeighborsRegressor(p=3).fit(X, y)
    for index in (np.random.default_rng(0).permutation(len(X)), np.zeros(len(X))):
        assert_array_equal(drops(model, X.set_axis(index), y.set_axis(index)), drops(model, X, y))


@pytest.mark.parametrize("container", ["polars", "pyarrow"])
def test_a_column_transformer_gets_its_own_kind_of_frame(data, container):
    X, y = data[0].assign(sign=np.where(data[1] > 0, "up", "down")), data[1]
    encoder = make_column_transformer((OneHotEncoder(), ["sign"]), (StandardScaler(), ["a", "b"]))
    expected = drops(make_pipeline(encoder, Ridge()).fit(X, y), X, y)
    X = CONTAINERS[container](X)
    assert_allclose(drops(make_pipeline(encoder, Ridge()).fit(X, y), X, y), expected, atol=1e-12)


def test_the_model_sees_the_dtypes_and_index_it_was_given():
    X = pd.DataFrame(
        {
            "category": pd.Categorical(list("abab"), list("cba")),
            "object": pd.Series(list("wxyz"), dtype=object),
            "nullable": pd.array([1, None, 3, 4], dtype="Int8"),
            "time": pd.date_range("2020", periods=4, tz="UTC"),
            "vector": list(np.eye(4)),
        }
    ).set_axis([9, 3, 3, 1])
    seen = []
    drops(Formula(lambda X: seen.append(X) or np.zeros(4)), X, np.arange(4), scoring="r2")
    assert len(seen) == 1 + 5 * 5
    assert all(each.dtypes.equals(X.dtypes) and each.index.equals(X.index) for each in seen)


@pytest.mark.parametrize("container", ["numpy", "pandas", "csr"])
@pytest.mark.parametrize("engine", ["auto", "plain"])
def test_a_model_that_overwrites_its_input_harms_nothing(data, container, engine):
    def fitted(copy):
        model = make_pipeline(StandardScaler(with_mean=False, copy=copy), Ridge())
        return model.fit(CONTAINERS[container](data[0] * 5), data[1])

    X, model = CONTAINERS[container](data[0] * 5), fitted(copy=False)
    before = pickle.dumps((X, model))
    found = drops(model, X, data[1], engine=engine)
    assert pickle.dumps((X, model)) == before
    assert_allclose(found, drops(fitted(copy=True), X, data[1]), atol=1e-12)


@pytest.mark.parametrize("engine", ["linear", "plain"])
def test_sparse_input_is_never_made_dense(engine):
    X = sparse.random(20_000, 5_000, density=1e-3, format="csr", rng=np.random.default_rng(0))
    y = X @ np.arange(5_000.0)
    model = Ridge().fit(X, y)
    tracemalloc.start()
    found = drops(model, X, y, features=[0, 4_999], engine=engine)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[1].min() > 0
    assert peak < 20_000 * 5_000 * 8 / 20


@pytest.mark.parametrize("engine", ["trees", "plain"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_bare_boosters_score_like_their_classifiers(data, engine, n_classes):
    X, y = data[0], pd.qcut(data[1], n_classes, labels=False)
    scoring = ["accuracy", "neg_log_loss", "roc_auc_ovr", "matthews_corrcoef"]
    light = lgb.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y)
    extreme = xgb.XGBClassifier(n_estimators=5).fit(X, y)
    for model, booster in ((light, light.booster_), (extreme, extreme.get_booster())):
        theirs = inspection.permutation_importance(model, X, y, scoring=scoring, random_state=0)
        ours = sw.permutation_importance(
            booster, X, y, scoring=scoring, random_state=0, engine=engine
        )
        for name in scoring:
            assert_allclose(ours[name].importances, theirs[name].importances, atol=1e-5)


def test_an_object_with_only_predict(data):
    X, y = data
    ridge, logistic = Ridge().fit(X, y), LogisticRegression().fit(X, y > 0)
    assert_allclose(drops(Formula(ridge.predict), X, y, scoring="r2"), drops(ridge, X, y))
    for scoring, predict in (
        ("accuracy", logistic.predict),
        ("roc_auc", logistic.decision_function),
        ("neg_log_loss", lambda X: logistic.predict_proba(X)[:, 1]),
    ):
        assert_allclose(
            drops(Formula(predict), X, y > 0, scoring=scoring),
            drops(logistic, X, y > 0, scoring=scoring),
            atol=1e-12,
        )


def test_a_model_without_a_target(data):
    model = KMeans(3, random_state=0).fit(data[0])
    expected = inspection.permutation_importance(model, data[0], None, random_state=0)
    assert_allclose(drops(model, data[0], None), expected.importances)


@pytest.mark.parametrize("engine", ["trees", "plain"])
def test_columns_in_another_order_reach_the_model_as_it_was_trained(data, engine):
    X, y = data[0].add_prefix("the "), data[1]
    model = lgb.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, y)
    assert_allclose(drops(model, X.iloc[:, ::-1], y, engine=engine), drops(model, X, y)[::-1])


@pytest.mark.parametrize("model", [Ridge(), HistGradientBoostingRegressor(max_iter=9)])
@pytest.mark.parametrize("fast", [True, False])
def test_features_and_groups(data, model, fast):
    X, y = data
    engine = ("linear" if isinstance(model, Ridge) else "trees") if fast else "plain"
    options = {"engine": engine, "random_state": 0}
    every = sw.permutation_importance(model.fit(X, y), X, y, **options)
    some = sw.permutation_importance(model, X, y, features=["c", 0], **options)
    assert some.feature_names == ["a", "c"]
    assert_allclose(some.importances, every.importances[[0, 2]])

    grouped = sw.permutation_importance(model, X, y, feature_groups={"db": ["d", "b"]}, **options)
    assert grouped.feature_names == ["a", "db", "c"]
    packed = X.assign(b=list(zip(X.b, X.d, strict=True))).drop(columns="d")
    unpacking = Formula(lambda Z: model.predict(Z.assign(b=Z.b.str[0], d=Z.b.str[1])))
    assert_allclose(grouped.importances, drops(unpacking, packed, y, scoring="r2"), atol=1e-12)


def test_within_keeps_each_value_in_its_stratum():
    sector = np.random.default_rng(0).choice(["x", "y", None], 60)
    X = pd.DataFrame({"row": np.arange(60), "sector": sector})
    seen = []
    model = Formula(lambda X: seen.append(X.row.to_numpy()) or X.row)
    result = sw.permutation_importance(model, X, X.row, scoring="r2", within="sector")
    assert len({tuple(donors) for donors in seen}) == 6
    for donors in seen:
        assert_array_equal(sector[donors], sector)
        assert_array_equal(np.sort(donors), X.row)
    assert not result.importances[1].any()
    assert 'Unmeasured, not unimportant: "sector"' in " ".join(result.notes)


def test_within_takes_a_level_or_an_array_and_one_stratum_changes_nothing(data):
    X, y = data
    model, sector = Ridge().fit(X, y), np.arange(len(X)) % 3
    by_level = drops(model, X.set_axis(pd.Index(sector, name="s")), y.to_numpy(), within="s")
    assert_array_equal(by_level, drops(model, X, y, within=sector))
    assert_array_equal(drops(model, X, y, within=["all"] * len(X)), drops(model, X, y))


def test_workers_give_the_same_answer(data):
    model = KNeighborsRegressor(p=3).fit(*data)
    assert_array_equal(drops(model, *data, n_jobs=2), drops(model, *data))


def test_the_result(data):
    result = sw.permutation_importance(Ridge().fit(*data), data[0][list("dcba")], data[1])
    frame = result.to_frame()
    assert list(frame.index) == list("abcd")
    assert_allclose(frame.spread[::-1], result.importances.std(axis=1, ddof=1))
    assert result.baseline_score == pytest.approx(Ridge().fit(*data).score(*data))
    assert_array_equal(result["importances_std"], result.importances.std(axis=1))
    assert_array_equal(pickle.loads(pickle.dumps(result)).importances, result.importances)
    lines = str(result).splitlines()
    assert lines[0].startswith("Drop in r2 from 0.9")
    assert lines[3].split()[:2] == ["a", f"{frame.importance['a']:.3f}"]


def test_a_name_cannot_steer_the_terminal(data):
    X = data[0].rename(columns={"a": "red\x1b[31m\nline"})
    assert r"red\x1b[31m\nline" in str(
        sw.permutation_importance(Ridge().fit(X, data[1]), X, data[1])
    )


def test_progress_goes_to_stderr_only_when_asked(data, capsys):
    drops(Ridge().fit(*data), *data)
    assert capsys.readouterr() == ("", "")
    drops(Ridge().fit(*data), *data, progress=True)
    out, err = capsys.readouterr()
    assert (out, "100%" in err) == ("", True)


BAD_INPUT = [
    (lambda X, y: {"estimator": Ridge}, "not the class Ridge"),
    (lambda X, y: {"estimator": Formula(np.sum)}, "no score method. Pass scoring"),
    (lambda X, y: {"X": X.set_axis(list("abcb"), axis=1)}, 'more than one column named "b"'),
    (lambda X, y: {"X": X.a}, "X must be a table"),
    (lambda X, y: {"X": X[:1], "y": y[:1]}, "at least 2 rows"),
    (lambda X, y: {"X": CONTAINERS["polars"](X).lazy()}, "lazy frame"),
    (lambda X, y: {"X": X[[]]}, "X has 0 feature"),
    (lambda X, y: {"X": X.to_numpy() * 1j}, "Complex data"),
    (lambda X, y: {"y": y.mask(y.index == 7, np.inf)}, "y has an infinite value"),
    (lambda X, y: {"y": y[:-1]}, "y has 239 rows, but X has 240"),
    (lambda X, y: {"y": None}, "y is None"),
    (
        lambda X, y: {"y": y.mask(y.index == 7)},
        "y is missing in 1 of 240 rows, first at position 7",
    ),
    (lambda X, y: {"y": y.sort_values()}, "y has the index labels of X in another order"),
    (lambda X, y: {"y": y * 0 + 0.1}, "undefined here: y is the same in every row"),
    (lambda X, y: {"y": ["high"] * len(y)}, "y is not numeric"),
    (lambda X, y: {"sample_weight": y.abs().sort_values()}, "sample_weight has the index labels"),
    (lambda X, y: {"sample_weight": y}, "none negative"),
    (lambda X, y: {"features": ["A"]}, 'features names "A", .* Did you mean "a"'),
    (lambda X, y: {"features": []}, "features is empty"),
    (lambda X, y: {"feature_groups": {"g": ["a", "z"]}}, r'feature_groups\["g"\] names "z"'),
    (lambda X, y: {"feature_groups": {"g": ["a"], "h": ["a"]}}, 'in both "g" and "h"'),
    (lambda X, y: {"feature_groups": {"g": []}}, r'feature_groups\["g"\] is empty'),
    (lambda X, y: {"groups": "d", "features": ["d"]}, '"d" labels the rows and is no feature'),
    (lambda X, y: {"scoring": lambda *_: [1, 2]}, "must return a number"),
    (lambda X, y: {"feature_groups": {"a": ["b", "c"]}}, "Rename the group"),
    (lambda X, y: {"feature_groups": [["a", "b"]]}, "must map names"),
    (lambda X, y: {"within": "sector"}, 'within="sector" is not a column or index level'),
    (lambda X, y: {"within": np.arange(len(X))}, "No feature can be measured"),
    (lambda X, y: {"scoring": "r3"}, 'scoring="r3" is not a known score'),
    (lambda X, y: {"scoring": "mean_squared_error"}, 'Did you mean "neg_mean_squared_error"'),
    (lambda X, y: {"scoring": lambda *_: np.nan}, "came out as NaN"),
    (lambda X, y: {"scoring": lambda m, Z, _: 1 if Z.equals(X) else np.nan}, "came out as NaN"),
    (lambda X, y: {"n_repeats": 0}, "n_repeats must be"),
    (lambda X, y: {"n_jobs": 0}, "n_jobs must be"),
    (lambda X, y: {"max_samples": 1.5}, "max_samples must be"),
    (lambda X, y: {"max_samples": 1}, "fewer than 2 rows"),
    (lambda X, y: {"random_state": "seed"}, "random_state must be"),
    (lambda X, y: {"engine": "tree"}, 'Did you mean "trees"'),
    (lambda X, y: {"engine": "linear", "scoring": lambda *_: 1}, "does not simply ask"),
]


@pytest.mark.parametrize(("change", "message"), BAD_INPUT, ids=[case[1] for case in BAD_INPUT])
def test_bad_input_names_its_cause(data, change, message):
    X, y = data
    with pytest.raises((BadInput, BadType), match=message):
        sw.permutation_importance(**{"estimator": Ridge().fit(X, y), "X": X, "y": y} | change(X, y))


@pytest.mark.parametrize("model", [Ridge(), lgb.LGBMRegressor(), xgb.XGBRegressor()])
def test_an_unfitted_model_gets_scikit_learns_kind_of_error(data, model):
    with pytest.raises(NotFittedError, match=f"{type(model).__name__} that has not been fitted"):
        sw.permutation_importance(model, *data)


def test_a_metric_function_is_not_taken_for_a_scorer(data):
    with pytest.raises(ValueError, match="make_scorer"):
        sw.permutation_importance(Ridge().fit(*data), *data, scoring=metrics.r2_score)


@pytest.mark.parametrize(
    ("scoring", "relabel", "message"),
    [
        ("roc_auc", lambda y: y * 0, "y has no row of class 1"),
        ("f1", lambda y: y * 0, "y has no row of class 1"),
        ("average_precision", lambda y: y * 0, "y has no row of class 1"),
        ("neg_log_loss", lambda y: y * 2, "y has 2, which the model was not trained on"),
        ("accuracy", lambda y: y.astype(str), "the model's classes are 0, 1"),
    ],
)
def test_an_undefined_score_is_an_error(data, scoring, relabel, message):
    X, y = data[0], (data[1] > 0).astype(int)
    with pytest.raises(ValueError, match=f'scoring="{scoring}" is undefined here: .*{message}'):
        drops(LogisticRegression().fit(X, y), X, relabel(y), scoring=scoring)


@pytest.mark.parametrize("scoring", ["r2", "ic", "pearson_ic", "roc_auc", "neg_log_loss"])
def test_a_nan_prediction_is_an_error(data, scoring):
    model = Formula(lambda X: np.where(X.a.index == X.a.idxmax(), np.nan, 0.5))
    with pytest.raises(ValueError, match="NaN"):
        drops(model, data[0], data[1] > 0, scoring=scoring)


@pytest.mark.parametrize("offset", ["all", "some"])
def test_small_effects_on_large_float32_predictions_are_not_lost(data, offset):
    X = data[0].assign(large=1.0 * (data[0].index < 10))
    y = data[1] * 300 + 1.7e9 if offset == "all" else data[1] / 10 + 1e6 * X.large
    model = xgb.XGBRegressor(n_estimators=80).fit(X, y)
    assert_allclose(
        drops(model, X, y, scoring="ic", engine="plain"),
        drops(model, X, y, scoring="ic", engine="trees"),
        atol=1e-4,
    )


def test_lightgbm_never_gets_one_column_for_another(data):
    X, y = data
    model = lgb.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, y)
    with pytest.raises(ValueError, match='X lacks "a"'):
        drops(model, X.assign(a=y).rename(columns={"a": "target"}), "target")
    X = X.set_axis(range(4), axis=1)
    assert_allclose(drops(model.fit(X, y), X.iloc[:, ::-1], y), drops(model, X, y)[::-1])


def test_within_may_name_a_column_that_the_model_never_saw(data):
    X, y = data
    model, sector = Ridge().fit(X, y), X.index % 3
    assert_array_equal(
        drops(model, X.assign(sector=sector), y, within="sector"), drops(model, X, y, within=sector)
    )


def test_columns_of_lists_that_the_model_ignores(data):
    frame = data[0].assign(tags=[None, *([i] for i in range(239))])
    for X in (frame, pl.from_pandas(data[0]).with_columns(tags=pl.struct("c", "d"))):
        model = make_pipeline(make_column_transformer(("passthrough", ["a"])), Ridge()).fit(
            X, data[1]
        )
        assert drops(model, X, data[1]).any(axis=1).tolist() == [True] + [False] * 4


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("rmse", "neg_root_mean_squared_error"),
        ("neg_MAE", "neg_mean_absolute_error"),
        ("AUC", "roc_auc"),
        ("pr-auc", "average_precision"),
        ("log loss", "neg_log_loss"),
        ("f1_score", "f1"),
        ("brier", "neg_brier_score"),
    ],
)
def test_a_usual_name_for_a_score_gets_the_right_one(data, typed, meant):
    with pytest.raises(BadInput, match=f'Did you mean "{meant}"'):
        sw.permutation_importance(Ridge().fit(*data), *data, scoring=typed)


@pytest.mark.parametrize(("noticeable", "is_mentioned"), [(0, True), (99, False)])
def test_the_plain_engine_is_mentioned_only_if_it_took_long(
    data, monkeypatch, noticeable, is_mentioned
):
    monkeypatch.setattr("shufflewise._result.summary.NOTICEABLE_SECONDS", noticeable)
    result = sw.permutation_importance(Ridge().fit(*data), *data, engine="plain")
    assert ("plain" in repr(result).casefold()) == is_mentioned
    assert result.engine_reason == "it was asked for"
