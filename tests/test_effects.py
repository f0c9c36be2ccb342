"""Effects equal scikit-learn's partial dependence, or a loop where that cannot take the data."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC
from support import CONTAINERS, LABELS, Formula, make_panel, run_json

import shufflewise as sw
from shufflewise._cli import running

ON = {"effects": True, "n_repeats": 2, "random_state": 0}
LIGHT = {"n_estimators": 40, "n_jobs": 1, "verbose": -1}


def numbers(n=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"])
    return X, 2 * X.a - X.b + X.a * X.c + rng.normal(size=n), rng.integers(0, 4, n)


def untidy(n=240):
    rng = np.random.default_rng(1)
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    X = pd.DataFrame(
        {
            "gappy": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "$text_{$": rng.choice(np.array(["$a_{$", "<b>", "_c", None]), n),
            "size": pd.Series(rng.choice(sizes.categories, n), dtype=sizes),
            "day": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "flag": rng.random(n) < 0.3,
            "count": pd.array(rng.choice([1, 2, 5, None], n), "Int64"),
            "answer": rng.choice(["Yes", "No"], n),
        }
    )
    return X, of_untidy(X) + rng.normal(size=n)


def of_untidy(X):
    return (
        X.gappy.fillna(-3) * (1 + X.flag / 9)
        + (X["$text_{$"] == "<b>")
        + X["size"].cat.codes
        - X.day.dt.year % 10
        - X.flag
        + X["count"].fillna(0).astype(float)
        + (X.answer == "Yes")
    ).to_numpy()


def curve(result, name):
    return result.effects[result.effects.feature == name]


def theirs(model, X, name, result, **options):
    grid = {name: curve(result, name).value.unique().astype(float)}
    return partial_dependence(model, X, [name], custom_values=grid, method="brute", **options)[
        "average"
    ]


def by_loop(predict, X, name, values):
    """Take each value from a row that has it, so that the column keeps its type."""
    column = X[name]
    rows = [(column.isna() if pd.isna(v) else column.isin([v])).argmax() for v in values]
    return [predict(X.assign(**{name: column.array[[row] * len(X)]})).mean(axis=0) for row in rows]


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (LGBMRegressor(**LIGHT), 0),
        (LGBMClassifier(**LIGHT), 2),
        (LGBMClassifier(**LIGHT), 3),
        (RandomForestRegressor(5, random_state=0), 0),
        (Ridge(), 0),
        (LogisticRegression(), 3),
        (SVC(), 2),
        (KNeighborsRegressor(), 0),
    ],
)
def test_equal_to_partial_dependence(model, n_classes):
    X, y, weights = numbers(900 if "LGBM" in str(model) else 150)
    y = pd.qcut(y, n_classes, labels=[*"pqr"][:n_classes]).astype(str) if n_classes else y
    engine = "trees" if hasattr(model, "n_estimators") else "auto"
    result = sw.permutation_importance(
        model.fit(X, y), X, y, sample_weight=weights, engine=engine, **ON
    )
    assert list(result.effects) == ["feature", "value", "prediction", *["class"] * (n_classes > 2)]
    for name in "ac":
        expected = theirs(model, X, name, result, sample_weight=weights)
        assert expected.shape[1] == 20
        assert_allclose(curve(result, name).prediction, expected.ravel(), atol=1e-9)
    if n_classes > 2:
        assert curve(result, "a")["class"].tolist() == np.repeat([*"pqr"], 20).tolist()


@pytest.mark.parametrize("container", [*CONTAINERS, "plain"])
def test_container_and_engine_change_nothing(container):
    X, y, _ = numbers()
    expected = sw.permutation_importance(Ridge().fit(X, y), X, y, **ON).effects
    X = CONTAINERS.get(container, pd.DataFrame.copy)(X)
    model = Ridge(tol=1e-12).fit(X, y)
    engine = "plain" if container == "plain" else "auto"
    found = sw.permutation_importance(model, X, y, engine=engine, **ON).effects
    assert_allclose(found[["value", "prediction"]], expected[["value", "prediction"]], atol=1e-8)


def test_off_by_default_and_no_change_to_importances():
    X, y, _ = numbers()
    off = sw.cross_importance(Ridge(), X, y, **ON | {"effects": False})
    on = pickle.loads(pickle.dumps(sw.cross_importance(Ridge(), X, y, **ON)))
    assert off.effects is None
    assert on.to_frame().drop(columns="direction").equals(off.to_frame())
    assert "rises" in str(on)
    with pytest.raises(ValueError, match="needs effects=True"):
        off.plot("effects")
    with pytest.raises(ValueError, match="effects must be True or False"):
        sw.cross_importance(Ridge(), X, y, effects=["a"])


def test_every_kind_of_column():
    X, y = untidy()
    result = sw.permutation_importance(of_untidy, X, y, **ON)
    for name in X:
        own = curve(result, name)
        assert_allclose(own.prediction, by_loop(of_untidy, X, name, own.value))
        assert own.value.isna().sum() == X[name].hasnans
    assert curve(result, "size").value.tolist() == ["small", "medium", "large"]
    directions = result.to_frame().direction[list(X)].tolist()
    assert directions == ["rises", "mixed", "rises", "falls", "falls", "rises", "rises"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (lambda a: a + 0.2 * np.sin(20 * a), "rises"),
        (lambda a: -1.0 * (a > 1), "falls"),
        (lambda a: a**2, "mixed"),
        (lambda a: np.sin(3 * a), "mixed"),
        (lambda a: 0 * a, "flat"),
        (lambda a: 1e-4 * a, "flat"),
    ],
)
def test_direction(shape, expected):
    X, y, _ = numbers()
    result = sw.permutation_importance(lambda X: 1e6 + shape(X.a) + X.b, X, y, **ON)
    assert result.to_frame().direction["a"] == expected
    assert curve(result, "c").prediction.nunique() == 1


def test_grids_of_lopsided_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rare": np.append(np.zeros(1950), rng.random(50)), "even": np.arange(2000)})
    X["level"] = rng.zipf(1.5, 2000).astype(str)
    result = sw.permutation_importance(lambda X: X.rare + 0.5, X, X.rare, **ON)
    assert curve(result, "rare").value.nunique() == 20
    assert curve(result, "even").value.tolist() == list(range(49, 2000, 100))
    counts, shown = X.level.value_counts(), curve(result, "level").value
    assert counts[shown].sum() == counts[:20].sum()
    assert_allclose(result._effect_shares[[0, *range(20, 40)]], [0.975, *[0.05] * 20])


def test_weights_count_as_repeated_rows():
    X, y, weights = numbers()
    model, rows = Ridge().fit(X, y), np.repeat(np.arange(len(X)), weights)
    weighted = sw.permutation_importance(model, X, y, sample_weight=weights, **ON)
    repeated = sw.permutation_importance(model, X.iloc[rows], y.iloc[rows], **ON)
    pd.testing.assert_frame_equal(weighted.effects, repeated.effects)


@pytest.mark.parametrize("method", ["shuffle", "conditional", "refit"])
def test_folds_share_a_grid(method):
    X, y, _ = numbers()
    X = X.assign(a=np.sort(X.a))  # Each fold lacks most of the grid.
    model = LGBMRegressor(**LIGHT)
    result = sw.cross_importance(model, X, y, cv=3, method=method, n_jobs=2, **ON)
    expected = [
        theirs(clone(model).fit(X.iloc[train], y[train]), X.iloc[test], "a", result)[0]
        for train, test in KFold(3).split(X)
    ]
    assert_allclose(curve(result, "a").prediction, np.mean(expected, axis=0))


def test_a_class_that_one_fold_never_saw():
    X, y, _ = numbers()
    y = np.where(np.arange(len(X)) < 20, "a", np.where(y > 0, "b", "c"))
    result = sw.cross_importance(LogisticRegression(), X, y, cv=KFold(3), **ON)
    own = curve(result, "a")
    assert own["class"].unique().tolist() == [*"abc"]
    assert_allclose(own.groupby("value").prediction.sum(), 1)
    assert own[own["class"] == "b"].prediction.is_monotonic_increasing


def test_a_panel_in_any_order():
    X, y = make_panel()
    rows = np.random.default_rng(0).permutation(len(X))
    X, y, inputs = X.iloc[rows], y.iloc[rows], ["value", "noise", "macro"]
    model = Ridge().fit(X[inputs], y)
    result = sw.permutation_importance(model, X, y, effects=True, **LABELS)
    assert_allclose(curve(result, "macro").prediction, theirs(model, X[inputs], "macro", result)[0])
    walked = sw.cross_importance(Ridge(), X, y, effects=True, **LABELS)
    assert walked.to_frame().direction["value"] == "rises"


def test_rankers_outputs_and_votes():
    X, y, _ = numbers()
    grades, queries = pd.qcut(y, 3, labels=False), np.arange(len(X)) // 10
    ranker = LGBMRanker(**LIGHT).fit(X, grades, group=[10] * 30)
    own = curve(sw.permutation_importance(ranker, X, grades, groups=queries, **ON), "a")
    assert_allclose(own.prediction, by_loop(ranker.predict, X, "a", own.value))

    Y = pd.DataFrame({"up": y, "down": -y})
    result = sw.permutation_importance(model := Ridge().fit(X, Y), X, Y, **ON)
    assert_allclose(curve(result, "a").prediction, theirs(model, X, "a", result).ravel())
    assert result.effects["class"].unique().tolist() == ["up", "down"]
    assert result.to_frame().direction["a"] == "mixed"

    votes = VotingClassifier([("one", LogisticRegression())]).fit(X, y > 0)
    own = curve(sw.permutation_importance(votes, X, y > 0, **ON), "a")
    assert_allclose(own.prediction, by_loop(votes.predict, X, "a", own.value))


def test_labels_have_no_mean():
    X, y, _ = numbers()
    model = Formula(lambda X: np.where(X.a > 0, "up", "down"))
    with pytest.raises(ValueError, match="predicts only labels"):
        sw.permutation_importance(model, X, model.predict(X), scoring="accuracy", **ON)
    Y = np.c_[y > 0, pd.qcut(y, 3, labels=False)]
    with pytest.raises(ValueError, match="predicts only labels"):
        sw.permutation_importance(
            RandomForestClassifier(2).fit(X, Y), X, Y, scoring=lambda *_: 1.0, **ON
        )


def test_groups_of_columns():
    X, y, kind = numbers()
    X = X.join(pd.get_dummies(kind, prefix="is", drop_first=True))
    model = LinearRegression().fit(X, y + kind)
    groups = {"kind": ["is_1", "is_2", "is_3"], "pair": ["b", "c"]}
    result = sw.permutation_importance(model, X, y, feature_groups=groups, **ON)
    own = curve(result, "kind").set_index("value").prediction
    assert_allclose(own[groups["kind"]] - own["none"], model.coef_[3:])
    assert pd.isna(result.to_frame().direction["pair"])
    assert 'No effect is traced for "pair"' in str(result)


def test_a_pipeline_with_text_over_folds():
    X, y = untidy()
    X = X[["$text_{$", "answer", "flag"]]
    steps = make_column_transformer((OneHotEncoder(), [0, 1]), (FunctionTransformer(), [2]))
    fast, plain = (
        sw.cross_importance(make_pipeline(steps, Ridge()), X, y, cv=2, engine=engine, **ON)
        for engine in ("linear", "plain")
    )
    pd.testing.assert_frame_equal(fast.effects, plain.effects)


def test_dask():
    X, y, weights = numbers()
    model, frame = Ridge().fit(X, y), X.assign(y=y, w=weights)
    found, expected = (
        sw.permutation_importance(model, each, "y", sample_weight="w", **ON).effects
        for each in (dd.from_pandas(frame, 3), frame)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_the_plot_keeps_text_as_text():
    X, y = untidy()
    result = sw.permutation_importance(of_untidy, X, y, **ON)
    figure = Figure((7.2, 7), layout="constrained")
    result.plot("effects", top=7, ax=figure.subplots())
    figure.savefig(io.BytesIO())  # A broken formula would raise here.
    panels = {ax.get_title("left"): ax for ax in figure.axes}
    labels = [each.get_text() for each in panels["$text_{$: mixed"].get_xticklabels()]
    assert labels == ["$a_{$", "<b>", "_c", "missing"]
    assert_allclose(panels["size: rises"].lines[0].get_ydata(), curve(result, "size").prediction)
    ax = Figure().subplots()
    assert result.plot("effects", top=2, ax=ax) is ax
    assert len(ax.figure.axes) == 2


def test_the_command_traces_effects_for_a_report(tmp_path):
    X, y, _ = numbers()
    X.assign(y=y).to_csv(path := tmp_path / "table.csv", index=False)
    arguments = (path, "--target", "y", "--model", "linear")
    assert "direction" not in run_json(*arguments)["features"][0]
    rows = run_json(*arguments, "--report", tmp_path / "page.html")["features"]
    assert [row["direction"] for row in rows[:2]] == ["rises", "falls"]


def test_the_command_shows_dates_as_dates(tmp_path, monkeypatch):
    X, y, _ = numbers()
    born = pd.Timestamp("1960") + pd.to_timedelta((X.a * 2000).round(), "D")
    X.assign(a=born.mask(X.c > 1), y=y).to_csv(path := tmp_path / "table.csv", index=False)
    seen, described = [], running.described
    monkeypatch.setattr(
        running, "described", lambda *given: seen.append(given) or described(*given)
    )
    options = ("--target", "y", "--model", "linear", "--features", "a,b")
    run_json(path, *options, "--report", tmp_path / "page.html")
    *dates, gap = curve(seen[0][0], "a").value
    assert len(dates) == 20
    assert set(dates) <= set(born)
    assert pd.isna(gap)
