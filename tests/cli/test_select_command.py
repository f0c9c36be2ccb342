"""The `select` command."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from support import command, shop_panel

from shufflewise._cli import selecting
from shufflewise._data.reading import Labels, read_sample
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.nesting import nested_score
from shufflewise._folds.plan import Plan
from shufflewise._measure.options import Options


def select_on(frame, folder, *options):
    frame.to_csv(folder / "in.csv", index=False)
    quick = ("--target", "y", "--model", "linear", "--repeats", 2, "--out", folder / "out.csv")
    done = command("select", folder / "in.csv", *quick, "--json", *options)
    assert done.code == 0, done.err
    return json.loads(done.out) | {"said": done.err}


def test_choosing_among_noise_scores_as_chance(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(300, 150))).add_prefix("f")
    result = select_on(frame.assign(y=rng.integers(0, 2, 300)), tmp_path, "--threshold", 0)
    assert 20 < len(result["removed"]) < 130
    assert result["score_after"] == pytest.approx(0.5, abs=0.08)


KINDS = {
    "groups": ("--groups", "shop"),
    "time": ("--drop", "shop"),
    "panel": ("--period", "date", "--asset", "shop", "--horizon", 3),
}


@pytest.mark.parametrize("kind", KINDS)
def test_keeping_everything_scores_as_before(tmp_path, kind):
    frame = shop_panel(np.random.default_rng(0), 600, horizon=3)
    result = select_on(frame, tmp_path, *KINDS[kind], "--threshold", -1e9)
    assert result["score_after"] == pytest.approx(result["baseline_score"], abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_each_fold_chooses_on_its_training_rows_with_folds_of_the_same_kind(
    tmp_path, monkeypatch, kind
):
    frame, calls = shop_panel(np.random.default_rng(0), 600, horizon=3), []
    fit = Fitter.fit

    def watched(task, *more):
        calls.append([])
        with monkeypatch.context() as patch:
            patch.setattr(Fitter, "fit", watched_fit)
            note(task.sample)
            return select(task, *more)

    def watched_fit(self, sample, cut):
        note(sample.take(cut.learning))
        return fit(self, sample, cut)

    def note(sample):
        calls[-1].append(frame.loc[sample.table.native.index])
        return sample

    select = selecting.select
    monkeypatch.setattr(selecting, "select", watched)
    select_on(frame, tmp_path, *KINDS[kind], "--cv", 3, "--threshold", 0)
    (_, *outer), *inner = calls
    assert [set(rows.index) for rows, *_ in inner] == [set(rows.index) for rows in outer]
    for rows, *fitted in inner:
        assert len(fitted) == 3
        for train in fitted:
            rest = rows.drop(train.index)
            if kind == "groups":
                assert not set(train.shop) & set(rest.shop)
            else:
                assert train.date.max() < rest.date.min()


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_has_a_path_that_ends_at_the_score_before(tmp_path, kind):
    frame = shop_panel(np.random.default_rng(0), 600, horizon=3)
    result = select_on(frame, tmp_path, *KINDS[kind], "--cv", 3)
    scores = {row["n_features"]: row["score"] for row in result["path"]}
    assert scores[len(result["features"])] == pytest.approx(result["baseline_score"])
    assert scores[len(result["kept"])] == result["score_after"]


def two_of(n_columns, n_rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("f")
    return frame.assign(y=3 * frame.f0 + 2 * frame.f1 + rng.normal(size=n_rows))


def test_three_hundred_columns_get_a_short_summary(tmp_path):
    two_of(300, 900).round(2).to_csv(tmp_path / "in.csv", index=False)
    options = ("--target", "y", "--model", "linear", "--cv", 2, "--out", tmp_path / "out.csv")
    printed = command("select", tmp_path / "in.csv", *options).out
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["f0", "f1", "y"]
    assert 'Kept 2 of 300 features: "f0", "f1".' in printed
    assert "to_frame" not in printed
    assert len(printed.splitlines()) < 35
    assert max(map(len, printed.splitlines())) <= 100


@pytest.mark.parametrize("threshold", ["smallest", 0])
def test_max_features(tmp_path, threshold):
    result = select_on(two_of(5), tmp_path, "--threshold", threshold, "--max-features", 1)
    assert result["kept"] == ["f0"]
    assert result["score_after"] == pytest.approx(9 / 14, abs=0.06)


@pytest.mark.parametrize("threshold", ["smallest", "significant"])
def test_conditional_keeps_one_of_two_copies(tmp_path, threshold):
    frame = two_of(4).assign(copy=lambda frame: -frame.f0)
    result = select_on(
        frame, tmp_path, "--method", "conditional", "--threshold", threshold, "--cv", 2
    )
    assert result["kept"] == ["f0", "f1"]


def test_too_few_rows_to_choose_a_size_fall_back_on_a_threshold(tmp_path):
    result = select_on(shop_panel(np.random.default_rng(0), 200, n_dates=2), tmp_path)
    assert result["path"] is None
    assert "--threshold 0 applies" in result["said"]


def test_the_nested_score_is_that_of_a_selecting_pipeline(data):
    X, y = data
    cv, best = KFold(4, shuffle=True, random_state=0), SelectKBest(f_regression, k=2)
    plan = Plan(Fitter(Ridge(), {}), cv, "shuffle", Options("r2", 1, None), 0)
    sample = read_sample(X, y, None, Labels())
    ours = nested_score(
        plan, sample, lambda train: best.fit(train.table.native, train.y).get_feature_names_out()
    )
    assert ours == pytest.approx(cross_val_score(make_pipeline(best, Ridge()), X, y, cv=cv).mean())


@pytest.mark.parametrize(("score", "chance"), [("r2", 0), ("roc_auc", 0.5), ("ic", 0)])
def test_a_fold_that_keeps_nothing_scores_as_chance(data, score, chance):
    X, y = data
    labels = Labels(period=X.index // 20, horizon=1) if score == "ic" else Labels()
    model, y = (LogisticRegression(), y > 0) if score == "roc_auc" else (Ridge(), y)
    plan = Plan(Fitter(model, {}), 3, "shuffle", Options(score, 1, None), 0)
    ours = nested_score(plan, read_sample(X, y, None, labels), lambda train: [])
    assert ours == pytest.approx(chance, abs=0.05)


def test_too_few_rows_to_choose_again_give_no_score_after(tmp_path):
    frame = shop_panel(np.random.default_rng(0), 200, n_dates=2)
    result = select_on(frame, tmp_path, "--threshold", -1e9)
    assert result["score_after"] is None
    assert "There is no score after" in result["said"]


def test_select_keeps_every_other_value_as_it_was(frame, tmp_path):
    frame = frame.assign(
        code=[f"{i:05}x" for i in frame.index], a=frame.a.map("{:.4f}".format).str.replace(".", ",")
    )
    frame = frame.assign(
        b=frame.b.replace("up", " größer "), y=frame.y.astype(str).mask(frame.index == 5, "n/a")
    )
    (source := tmp_path / "in.csv").write_bytes(frame.to_csv(index=False, sep=";").encode("cp1252"))
    done = command(
        "select",
        source,
        "--target",
        "y",
        "--model",
        "linear",
        "--threshold",
        0.005,
        "--out",
        tmp_path / "out.csv",
    )
    assert 'Removed 2 of 5 features: "d", "same".' in done.out
    assert "r2 before: 0.8" in done.out
    assert (tmp_path / "out.csv").read_bytes() == frame.drop(columns=["d", "same"]).to_csv(
        index=False, sep=";"
    ).encode("cp1252")
