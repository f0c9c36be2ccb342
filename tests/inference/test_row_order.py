"""Rows that are sorted, repeated or in time order, and features that a shuffle barely moves."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from support import command, run_json

import shufflewise as sw


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def run_on(frame, tmp_path, *options):
    frame.to_csv(tmp_path / "data.csv", index=False)
    result = run_json(tmp_path / "data.csv", "--target", "y", "--repeats", 2, *options)
    return result | {"verdicts": {row["feature"]: row["verdict"] for row in result["features"]}}


def noise_series(rng, n_days=900):
    """Slow features, and an overlapping target that has nothing to do with them."""
    slow = signal.lfilter([1], [1, -0.97], rng.normal(size=(n_days, 3)), axis=0)
    return pd.DataFrame(slow, columns=list("abc")).assign(
        day=pd.date_range("2020", periods=n_days),
        y=np.convolve(rng.normal(size=n_days + 19), np.ones(20), "valid"),
    )


@pytest.mark.parametrize("is_folded", [False, True])
def test_a_time_series_gets_few_false_signals(is_folded):
    rng, p_values = np.random.default_rng(5), []
    for seed in range(50):
        frame = noise_series(rng, 1500)
        X = frame[["a", "b", "c"]].assign(real=rng.normal(size=1500))
        y = frame.y + 3 * X.real
        if is_folded:
            cv = TimeSeriesSplit(5, gap=19)
            result = sw.cross_importance(Ridge(), X, y, cv=cv, random_state=seed)
        else:
            model = Ridge().fit(X[:500], y[:500])
            result = sw.permutation_importance(model, X[520:], y[520:], random_state=seed)
        p_values.append(result.to_frame().p_value)
    is_found = pd.DataFrame(p_values) < 0.05
    assert is_found[["a", "b", "c"]].mean(axis=None) < 0.1
    assert is_found.real.mean() > 0.8


@pytest.mark.parametrize("by", ["a", "y", "class"])
def test_sorting_alone_does_not_make_rows_count_as_one(rng, by):
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    y = X.a + rng.normal(size=600)
    y, model = (y > 0, LogisticRegression()) if by == "class" else (y, Ridge())
    model.fit(X, y)
    order = (X.a if by == "a" else y).sort_values(ascending=False).index
    given, ordered = (
        sw.permutation_importance(model, X.loc[rows], y[rows], n_repeats=20, random_state=0)
        for rows in (X.index, order)
    )
    assert not any("Neighbouring" in note for note in ordered.notes)
    assert_allclose(ordered.to_frame().std_error["a"], given.to_frame().std_error["a"], rtol=0.35)


@pytest.mark.parametrize("flaw", [np.nan, 9.0])
def test_one_odd_cell_does_not_get_a_macro_feature_dropped(rng, flaw):
    month = np.arange(40).repeat(30)
    X = pd.DataFrame({"a": rng.normal(size=1200), "macro": rng.normal(size=40)[month]})
    X.loc[1000, "macro"] = flaw
    model = make_pipeline(SimpleImputer(), Ridge())
    selector = sw.SelectByShuffling(model, period=month, horizon=1, random_state=0)
    selector.fit(X, X.a + rng.normal(size=1200))
    assert selector.features_to_drop_ == []
    assert selector.importance_.to_frame().verdict["macro"] == "unmeasured"


def test_the_column_that_the_rows_are_sorted_by_is_kept(rng):
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["a", "b", "noise"])
    X["year"] = np.sort(rng.integers(0, 24, 900))
    y = 0.3 * X.year + X.a + 0.8 * X.b + rng.normal(size=900) / 2
    selector = sw.SelectByShuffling(Ridge(), random_state=0).fit(X, y)
    cv = KFold(5, shuffle=True, random_state=0)
    shuffled = sw.SelectByShuffling(Ridge(), cv=cv, random_state=0).fit(X, y)
    assert "year" not in selector.features_to_drop_
    assert selector.features_to_drop_ == shuffled.features_to_drop_
    assert any('part of the range of "year"' in note for note in selector.importance_.notes)
    assert not sw.cross_importance(Ridge(), X, y, cv=KFold(3, shuffle=True, random_state=0)).notes


@pytest.mark.parametrize("step", [1, -1])
def test_the_command_follows_the_dates_of_a_series(rng, tmp_path, step):
    result = run_on(noise_series(rng)[::step], tmp_path)
    assert result["baseline_score"] < 0.1
    assert 'folds follow "day"' in result["notes"][0]
    assert "day" not in result["verdicts"]


def test_order_by_gives_the_same_for_any_order_of_the_rows(rng, tmp_path):
    frame, options = noise_series(rng), ("--order-by", "day", "--model", "linear")
    assert run_on(frame.sample(frac=1, random_state=0), tmp_path, *options) == run_on(
        frame, tmp_path, *options
    )


def test_a_series_without_dates_is_pointed_out(rng, tmp_path):
    result = run_on(noise_series(rng).drop(columns="day"), tmp_path, "--model", "linear")
    assert "pass --order-by" in result["notes"][0]


def test_copies_stay_in_one_fold_but_chance_repeats_need_not(rng, tmp_path):
    once = pd.DataFrame(rng.normal(size=(300, 3)).round(3), columns=["a", "b", "y"])
    result = run_on(pd.concat([once, once]).sample(frac=1, random_state=0), tmp_path)
    assert result["baseline_score"] < 0
    assert "signal" not in result["verdicts"].values()
    coarse = pd.DataFrame(rng.integers(0, 6, (600, 2)), columns=["a", "b"])
    assert not run_on(
        coarse.assign(y=coarse.a + rng.normal(size=600)), tmp_path, "--model", "linear"
    )["notes"]


def test_an_identifier_that_decides_the_target_stays_in_one_fold(rng, tmp_path):
    patient = rng.permutation(np.arange(100).repeat(4))
    frame = pd.DataFrame({"patient_id": patient, "height": rng.normal(size=100)[patient]})
    frame["y"] = rng.normal(size=100)[patient]
    result = run_on(frame, tmp_path)
    assert result["baseline_score"] < 0.1
    assert list(result["verdicts"]) == ["height"]
    result = run_on(frame.assign(y=frame.y + rng.normal(size=400)), tmp_path, "--model", "linear")
    assert "pass --groups" in result["notes"][0]


@pytest.mark.parametrize("kind", ["flag", "text flag", "small levels"])
def test_select_keeps_a_strong_feature_with_rare_values(rng, tmp_path, kind):
    codes = rng.permutation(np.arange(1000) % (100 if kind == "small levels" else 60))
    effect = 3 * rng.normal(size=100)[codes] if kind == "small levels" else 8.0 * (codes == 0)
    rare = {"flag": 1 * (codes == 0), "text flag": np.where(codes, "no", "yes")}.get(
        kind, np.char.add("S", codes.astype(str))
    )
    frame = pd.DataFrame({"rare": rare, "a": rng.normal(size=1000)})
    frame.assign(y=effect + frame.a).to_csv(tmp_path / "data.csv", index=False)
    options = (
        "--target",
        "y",
        "--cv",
        3,
        "--threshold",
        "significant",
        "--out",
        tmp_path / "kept.csv",
    )
    assert command("select", tmp_path / "data.csv", *options).code == 0
    assert "rare" in pd.read_csv(tmp_path / "kept.csv")


def test_rare_rows_at_the_edge_of_a_stratified_fold_are_no_neighbours(rng):
    for _ in range(15):
        X, y = rng.normal(size=(1000, 2)), rng.random(1000) < 0.1
        notes = sw.cross_importance(LogisticRegression(), X, y, n_repeats=1).notes
        assert not any("Neighbouring" in note for note in notes)
