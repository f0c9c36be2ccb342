import os
import re
from unittest import mock

import dask.dataframe as dd
import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import SCORES_OF_CLASSES, SCORES_OF_NUMBERS, SCORES_OF_TWO_CLASSES, Formula, Spy

import shufflewise as sw
from shufflewise._measure import quadratic
from shufflewise._utils.errors import BadInput, BadType

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
REGRESSION = [
    "r2",
    "neg_root_mean_squared_error",
    "neg_mean_squared_error",
    "neg_mean_absolute_error",
    "ic",
    "pearson_ic",
]


@pytest.fixture(scope="module")
def table():
    """Sorted by the target, so that a partition is nothing like the whole."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc")).assign(same=1.0)
    return frame.assign(y=2 * frame.a + frame.b + rng.normal(size=6000)).sort_values(
        "y", ignore_index=True
    )


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
    ) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def partitions(frame, cuts=(700, 700, 701, 2500, 4000)):
    """Of unequal sizes, with one empty and one of a single row."""
    parts = [frame[first:end] for first, end in zip((0, *cuts), (*cuts, None), strict=True)]
    return dd.from_map(lambda part: part, parts, meta=frame[:0], enforce_metadata=False)


def assert_as_in_memory(model, frame, scoring, parts=None, **options):
    options |= {"scoring": scoring, "random_state": 0, "n_repeats": 8}
    spread = sw.permutation_importance(
        model, partitions(frame) if parts is None else parts, "y", **options
    )
    if "sample_weight" in options:
        frame, options["sample_weight"] = frame.drop(columns="w"), frame.w
    for name, expected in sw.permutation_importance(model, frame, "y", **options).items():
        found = spread[name]
        bounds = re.findall(
            rf"Each {name} was .*? at most (\S+)\.$", "\n".join(found.notes), re.MULTILINE
        )
        bound = float(bounds[0]) if bounds else 1e-12
        assert abs(found.baseline_score - expected.baseline_score) <= min(bound, 1e-3), name
        assert bound < 0.03
        ours, theirs = (
            found.to_frame().loc[found.feature_names],
            expected.to_frame().loc[found.feature_names],
        )
        assert (abs(ours.importance - theirs.importance) <= 3 * theirs.spread + 1e-5).all(), name
        is_large = theirs.q_value < 1e-4
        assert is_large.any(), name
        # Each error is itself off by an eighth to a third, so a test below compares their means.
        assert (ours.std_error / theirs.std_error)[is_large].between(0.4, 1.7).all(), name
        assert (ours.verdict[is_large] == "signal").all()
        assert (found.n_rows, found.engine) == (expected.n_rows, expected.engine)
        assert ours.importance["same"] == 0


def test_standard_errors_are_those_in_memory_on_average():
    rng, model, errors = np.random.default_rng(0), Spy(), []
    for seed in range(20):
        frame = pd.DataFrame(rng.normal(size=(1500, 2)), columns=["a", "b"])
        frame = frame.assign(y=model.predict(frame) + rng.normal(size=1500)).sort_values("y")
        for where, X in (("dask", partitions(frame, cuts=[500])), ("memory", frame)):
            results = sw.permutation_importance(
                model, X, "y", scoring=["r2", "ic"], random_state=seed
            )
            for name, result in results.items():
                errors.append(result.to_frame().assign(where=where, score=name).reset_index())
    means = pd.concat(errors).pivot_table("std_error", ["score", "feature"], "where")
    assert means.shape == (4, 2)
    ratios = means.dask / means.memory
    assert ratios["r2"].between(0.9, 1.1).all()
    assert ratios["ic"].between(0.9, 1.3).all()  # By a jackknife, which errs on the safe side.


def test_regression_on_a_cluster(table, client):
    model = Ridge().fit(table.drop(columns="y"), table.y)
    assert_as_in_memory(model, table, REGRESSION, feature_groups={"ac": ["a", "c"]})


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 5, 9]])
def test_every_score_for_classes(table, labels):
    frame = table.assign(y=np.array(labels)[pd.qcut(table.y, len(labels), labels=False)])
    model = LogisticRegression().fit(frame.drop(columns="y"), frame.y)
    names = [*SCORES_OF_CLASSES, *SCORES_OF_TWO_CLASSES] if len(labels) == 2 else SCORES_OF_CLASSES
    scoring = {name: name for name in names if len(labels) > 2 or name != "top_k_accuracy"}
    scoring["kappa"] = metrics.make_scorer(metrics.cohen_kappa_score, weights="quadratic")
    assert_as_in_memory(model, frame.assign(w=1 + frame.index % 3), scoring, sample_weight="w")


def test_every_score_for_a_skewed_target(table):
    """Its mean is less than a deviation from 0, where the domain of a deviance ends."""
    frame = table.assign(y=np.exp(table.y / 2.5))
    model = PoissonRegressor(alpha=0.01).fit(frame.drop(columns="y"), frame.y)
    scoring = {name: name for name in SCORES_OF_NUMBERS if name != "d2_absolute_error_score"}
    frame, d2 = frame.assign(w=1 + frame.index % 3), metrics.d2_pinball_score
    assert_as_in_memory(model, frame, scoring | {"own": None}, sample_weight="w")
    scorer = metrics.make_scorer(d2, alpha=0.9, greater_is_better=False)
    found = sw.permutation_importance(
        model, partitions(frame), "y", scoring=scorer, sample_weight="w"
    )
    expected = scorer(model, frame.drop(columns=["y", "w"]), frame.y, sample_weight=frame.w)
    assert found.baseline_score == pytest.approx(expected, abs=1e-6)


def test_categories_that_differ_between_partitions(table):
    frame = table.assign(
        band=pd.qcut(table.y + table.c, 6, labels=list("fedcba")).astype(str).astype("category")
    )
    model = lgb.LGBMRegressor(n_estimators=20, verbose=-1).fit(frame.drop(columns="y"), frame.y)
    sw.permutation_importance(model, frame[:50], "y", engine="trees")
    parts = partitions(frame.astype({"band": str})).astype({"band": "category"})
    assert_as_in_memory(model, frame, ["r2"], parts)


@pytest.mark.parametrize("role", ["within", "period", "groups"])
def test_labels_that_run_across_partitions(table, role):
    frame = table.assign(
        label=np.random.default_rng(1).integers(0, 300, len(table))
        if role != "within"
        else (table.a > 0) * 1
    )
    features = frame.drop(columns=["y"] if role == "within" else ["y", "label"])
    assert_as_in_memory(Ridge().fit(features, frame.y), frame, ["r2", "ic"], **{role: "label"})


@pytest.mark.parametrize("within", [None, "sign"])
def test_workers_change_nothing_and_get_the_model_once(table, cluster, tmp_path, within):
    frame = partitions(table.assign(sign=table.a > 0))
    options = {"scoring": "r2", "random_state": 0, "within": within}
    with Client(cluster) as client:
        found = sw.permutation_importance(Spy(arrivals=tmp_path), frame, "y", **options)
        workers = client.run(os.getpid).values()
    arrivals = [int(path.name.partition("-")[0]) for path in tmp_path.iterdir()]
    assert max(map(arrivals.count, workers)) == 1
    assert_array_equal(
        sw.permutation_importance(Spy(), frame, "y", **options).importances, found.importances
    )


def test_losing_a_worker_changes_nothing(table, client, tmp_path):
    options = {"scoring": "r2", "random_state": 0}
    expected = sw.permutation_importance(Spy(), partitions(table), "y", **options)
    before = set(client.run(os.getpid).values())
    found = sw.permutation_importance(
        Spy(dies_once=tmp_path / "died", among=before), partitions(table), "y", **options
    )
    assert int((tmp_path / "died").read_text()) in before
    assert_array_equal(found.importances, expected.importances)


def test_a_workers_error_arrives_with_its_cause(table, client):
    frame = table.assign(a=table.a.mask(table.index == 3000))
    with pytest.raises(ValueError, match="contains NaN"):
        sw.permutation_importance(
            Ridge().fit(table.drop(columns="y"), table.y), partitions(frame), "y"
        )


def test_folds_and_slow_models_go_to_the_cluster(data, client, tmp_path):
    model, options = Spy(calls=tmp_path), {"scoring": "r2", "random_state": 0}
    for function in (sw.cross_importance, sw.permutation_importance):
        with joblib.parallel_config(backend="dask"):
            found = function(model, *data, **options)
        assert {int(path.name) for path in tmp_path.iterdir()} & set(client.run(os.getpid).values())
        assert_array_equal(found.importances, function(model, *data, **options).importances)
        for path in tmp_path.iterdir():
            path.unlink()
    with joblib.parallel_config(backend="dask"):
        assert sw.SelectByShuffling(Ridge(), threshold=0.01).fit(*data).features_to_drop_ == ["d"]


def test_bad_frames(table, tmp_path):
    model = Ridge().fit(table.drop(columns="y"), table.y)
    odd = dd.from_map(
        lambda part: part,
        [table, table.rename(columns={"b": "B"})],
        meta=table[:0],
        enforce_metadata=False,
    )
    with pytest.raises(ValueError, match='partition 1 lacks "b" and also has "B"'):
        sw.permutation_importance(model, odd, "y")
    for y, options, message in (
        ("Y", {}, 'Did you mean "y"'),
        (table.y, {}, "column name or a Dask Series"),
        ("y", {"scoring": "neg_median_absolute_error"}, "built-in scores only"),
        ("y", {"n_repeats": "exact"}, "takes neither"),
    ):
        with pytest.raises((BadInput, BadType), match=message):
            sw.permutation_importance(model, partitions(table), y, **options)


def test_the_fused_pass_takes_donors_from_the_pool(table, monkeypatch):
    model = Ridge().fit(table.drop(columns="y"), table.y)
    expected = sw.permutation_importance(model, partitions(table), "y", random_state=0).to_frame()
    monkeypatch.setattr("shufflewise._measure.sampled.WORTH_COMPILING", 0)
    with mock.patch.object(quadratic, "score_fused", wraps=quadratic.score_fused) as fused_pass:
        found = sw.permutation_importance(model, partitions(table), "y", random_state=0)
    assert fused_pass.called
    pd.testing.assert_frame_equal(found.to_frame(), expected, rtol=1e-8)


@pytest.fixture
def small_pool(monkeypatch):
    monkeypatch.setattr("shufflewise._measure.distributed.pool.MOST_ROWS", 600)


class Spotter:
    """It adds 1,000 where the column "x" has one value."""

    def __init__(self, value):
        self.value = value

    def predict(self, X):
        found = X.x.isna() if self.value is None else X.x == self.value
        return X.a.to_numpy() + 1000 * found.to_numpy(float)


@pytest.mark.usefixtures("small_pool")
@pytest.mark.parametrize("rows", [[5, 9_000, 50_000], [700]], ids=["apart", "own partition"])
@pytest.mark.parametrize(
    ("usual", "rare"),
    [([0], 1), ([1, 2, 4, 5], 3), (["p", "q"], "r"), ("normal", 400.0), ("normal", None)],
)
def test_a_value_too_rare_for_an_even_draw_is_still_donated(usual, rare, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000) if usual == "normal" else rng.choice(usual, 60_000)
    frame, model = pd.DataFrame({"a": rng.normal(size=60_000), "x": x}), Spotter(rare)
    frame.loc[rows, "x"] = rare
    frame["y"] = model.predict(frame)
    options = {"scoring": "neg_mean_squared_error", "random_state": 0}
    parts = partitions(frame, (700, 701, 20_000, 40_000))
    found = sw.permutation_importance(model, parts, "y", **options).importances_mean
    # Each rare row loses its value, and one other row gains it.
    assert_allclose(found, [2, 2 * len(rows) * 1000**2 / 60_000], rtol=0.1)


@pytest.mark.usefixtures("small_pool")
def test_intervals_allow_for_the_pool():
    rng, model = np.random.default_rng(0), Spy()
    hits = []
    for seed in range(40):
        frame = pd.DataFrame(rng.normal(size=(8000, 2)), columns=["a", "b"])
        frame["y"] = model.predict(frame) + rng.normal(size=8000)
        result = sw.permutation_importance(
            model,
            partitions(frame.sort_values("y"), (3000, 5000)),
            "y",
            scoring="neg_mean_squared_error",
            n_repeats=2,
            random_state=seed,
        ).to_frame()
        hits += result.ci_low.le([8, 2]).mul(result.ci_high.ge([8, 2])).tolist()
    assert np.mean(hits) >= 0.9


def test_within_may_be_a_column_that_the_model_never_had(table):
    model = Ridge().fit(table.drop(columns="y"), table.y)
    assert_as_in_memory(model, table.assign(side=table.c > 0), ["r2"], within="side")


def test_an_overlapping_target_widens_the_intervals_as_in_memory():
    rng = np.random.default_rng(0)
    returns = pd.DataFrame(rng.normal(size=(120, 40)))
    frame = returns.rolling(6).sum().dropna().stack().rename_axis(["month", "asset"])
    frame = frame.reset_index(name="y").assign(a=lambda frame: rng.normal(size=len(frame)), b=0.0)
    options = {"period": "month", "asset": "asset", "random_state": 0}
    found = sw.permutation_importance(Spy(), partitions(frame), "y", **options)
    expected = sw.permutation_importance(Spy(), frame, "y", **options)
    assert "reach 6 periods" in found.notes[0]
    assert found.baseline_std_error == pytest.approx(expected.baseline_std_error)


@pytest.mark.parametrize("is_local", [True, False])
def test_progress_is_shown(table, request, capsys, is_local):
    if not is_local:
        request.getfixturevalue("client")
    sw.permutation_importance(Spy(), partitions(table), "y", scoring="r2", progress=True)
    assert "Shuffling: 100%" in capsys.readouterr().err


def test_a_model_that_looks_across_rows_needs_its_strata_named(table):
    frame = table.assign(day=table.index % 50)
    model = Formula(lambda X: X.a.groupby(X.day).rank(pct=True))
    with pytest.raises(ValueError, match="depends on the other rows"):
        sw.permutation_importance(model, partitions(frame), "y", scoring="r2")
    assert_as_in_memory(model, frame, ["r2"], within="day")


@pytest.mark.parametrize(
    "levels", [["lo", "hi", np.nan], ["lo", "hi", None], [False, True, np.nan]]
)
def test_the_model_gets_back_the_objects_that_dask_made_text(table, levels):
    codes = np.arange(len(table)) % 3
    frame = table.assign(
        k=pd.Series(np.array(levels, object)[codes], dtype=object), y=table.y + 5 * codes
    ).sample(frac=1, random_state=0, ignore_index=True)  # In order, rows would pass for a series.
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["k"]), remainder="passthrough"
    )
    model = make_pipeline(encode, Ridge()).fit(frame.drop(columns="y"), frame.y)
    assert_as_in_memory(model, frame, ["r2"], dd.from_pandas(frame, npartitions=3))


def test_a_series_is_matched_by_position(table, tmp_path):
    X, y = table.drop(columns="y"), table[["y"]]
    model = Ridge().fit(X, table.y)
    for name, frame in {"X": X, "y": y}.items():
        dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path / name, write_index=False)
    X, y = dd.read_parquet(tmp_path / "X"), dd.read_parquet(tmp_path / "y").y
    found = sw.permutation_importance(model, X, y).baseline_score
    assert found == pytest.approx(model.score(table.drop(columns="y"), table.y))
    for other in (y.repartition(npartitions=2), y[y > 0]):
        with pytest.raises(ValueError, match="same partitions"):
            sw.permutation_importance(model, X, other)


def test_a_period_is_one_in_any_unit_and_ids_keep_their_digits(table):
    model = Ridge().fit(table.drop(columns="y"), table.y)
    frame = table.assign(t=pd.date_range("2020", periods=30)[table.index % 30])
    parts = [frame[i::3].astype({"t": f"M8[{unit}]"}) for i, unit in enumerate(["ms", "us", "ns"])]
    parts = dd.from_map(lambda part: part, parts, meta=frame[:0], enforce_metadata=False)
    assert_as_in_memory(model, frame, ["ic"], parts, period="t")
    assert_as_in_memory(model, table.assign(id=2**60 + table.index % 200), ["r2"], groups="id")


def test_periods_keep_their_declared_order_and_may_lack_a_score(table):
    weeks = [f"W{(30 + week) % 60}" for week in range(60)]
    frame = table.sample(frac=1, random_state=0, ignore_index=True)
    frame["week"] = pd.Categorical(np.repeat(weeks, 100), weeks, ordered=True)
    frame.loc[:199, "y"] = 0
    parts = partitions(frame, (100, 200, 3000))
    result = sw.permutation_importance(Spy(), parts, "y", period="week")
    assert list(result.by_split.index) == weeks[2:]
    with pytest.raises(ValueError, match="y is the same in every row"):
        sw.permutation_importance(Spy(), partitions(frame[:200], [100]), "y", period="week")


def test_notes_are_those_of_memory_and_of_their_own_score(table):
    frame = table.sample(frac=1, random_state=0).assign(
        y=lambda frame: np.exp(frame.c + 1.5 * frame.b)
    )
    model = Ridge().fit(frame.drop(columns="y"), frame.y)
    scoring = ["neg_mean_absolute_error", "ic"]
    found = sw.permutation_importance(model, partitions(frame), "y", scoring=scoring)
    by_error, by_rank = (" ".join(found[name].notes) for name in scoring)
    assert "no better than chance" in by_error
    assert "binned" in by_rank
    assert "binned" not in by_error


def test_neighbours_that_share_their_errors_widen_the_intervals_as_in_memory():
    rng = np.random.default_rng(0)
    slow = np.repeat(rng.normal(size=(300, 3)), 20, axis=0)
    frame = pd.DataFrame(slow, columns=["a", "b", "y"]).assign(same=1.0)
    frame["y"] += 2 * frame.a + frame.b
    assert_as_in_memory(Spy(), frame, ["r2"])


@pytest.mark.parametrize("strategy", ["most_frequent", "mean"])
def test_flags_with_gaps_reach_an_imputer_as_flags(data, strategy):
    X, y = data
    X = pd.DataFrame({"flag": (X.a > 0).astype(object).mask(X.b > 1)})
    encoder = OneHotEncoder(handle_unknown="ignore") if strategy == "most_frequent" else None
    model = make_pipeline(SimpleImputer(strategy=strategy), encoder, Ridge()).fit(X, y)
    result = sw.permutation_importance(model, dd.from_pandas(X.assign(y=y), npartitions=3), "y")
    assert result.baseline_score == pytest.approx(model.score(X, y))
