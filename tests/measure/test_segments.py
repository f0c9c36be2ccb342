"""`by`: each segment's importance, from the same shuffles as the whole's."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy.stats import spearmanr
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shufflewise as sw
from shufflewise._measure import tiles
from shufflewise._measure.tallies.segments import SegmentedLossTally

MSE = "neg_mean_squared_error"


def shops(n_rows=600, seed=0):
    """x0 acts in the north alone, x1 everywhere and x2 nowhere."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3))).add_prefix("x")
    by = rng.choice(["north", "south", "west"], n_rows, p=[0.5, 0.3, 0.2])
    y = 2 * X["x0"] * (by == "north") + X["x1"] + rng.normal(size=n_rows)
    return X, y.to_numpy(), by, rng.uniform(0.2, 3, n_rows)


X, Y, BY, WEIGHTS = shops()
CLASSES = np.where(Y > 0.5, "high", "low")
RIDGE, LOGISTIC = Ridge().fit(X, Y), LogisticRegression().fit(X, CLASSES)
TREES = LGBMRegressor(n_estimators=8, num_leaves=6, verbose=-1).fit(X, Y)


def measured(model=RIDGE, y=Y, X=X, **options):
    return sw.permutation_importance(model, X, y, **{"by": BY, "random_state": 0} | options)


def own_scorer(model, X, y, sample_weight=None):
    return -np.average(abs(model.predict(X) - y) ** 1.5, weights=sample_weight)


def added_up(result, by=BY, weights=None):
    shares = {label: np.average(by == label, weights=weights) for label in result.segments}
    return sum(shares[label] * each.importances for label, each in result.segments.items())


def assert_same(ours, theirs, rtol=1e-7):
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), rtol=rtol, atol=1e-12)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_VALUES", 1)


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        *((RIDGE, Y, each) for each in ("r2", "explained_variance", "neg_median_absolute_error")),
        (RIDGE, Y, own_scorer),
        (TREES, Y, "neg_root_mean_squared_error"),
        *((LOGISTIC, CLASSES, each) for each in ("roc_auc", "balanced_accuracy", "neg_log_loss")),
    ],
)
def test_a_segment_has_scikit_learns_drops_on_its_rows_and_the_whole_is_unchanged(
    model, y, scoring
):
    options = {"scoring": scoring, "sample_weight": WEIGHTS, "n_repeats": 2}
    result, scorer, rows = measured(model, y, **options), metrics.get_scorer(scoring), BY == "west"

    def on_rows(model, X, y):
        return scorer(model, X[rows], y[rows], sample_weight=WEIGHTS[rows])

    expected = permutation_importance(model, X, y, scoring=on_rows, n_repeats=2, random_state=0)
    west, alone = result.segments["west"], measured(model, y, by=None, **options)
    np.testing.assert_allclose(west.importances, expected.importances, atol=1e-9)
    assert west.baseline_score == pytest.approx(on_rows(model, X, y))
    assert west.n_rows == rows.sum()
    assert (result.importances == alone.importances).all()
    assert_same(result, alone, rtol=1e-10)
    assert alone.segments is None


@pytest.mark.parametrize("model", [RIDGE, TREES])
@pytest.mark.parametrize("options", [{}, {"n_repeats": "exact"}, {"intervals": False}])
def test_drops_in_a_mean_loss_add_up_to_the_whole(model, options):
    result = measured(model, scoring=MSE, sample_weight=WEIGHTS, **options)
    np.testing.assert_allclose(added_up(result, BY, WEIGHTS), result.importances, atol=1e-12)


@pytest.mark.parametrize("method", ["shuffle", "refit"])
def test_they_add_up_over_folds_of_which_they_hold_unequal_shares(method):
    result = sw.cross_importance(Ridge(), X, Y, by=BY, scoring=MSE, method=method, n_repeats=2)
    np.testing.assert_allclose(added_up(result), result.importances, atol=1e-12)
    baseline = sum((k == BY).mean() * each.baseline_score for k, each in result.segments.items())
    assert baseline == pytest.approx(result.baseline_score)
    assert result.segments["north"].to_frame()["verdict"]["x0"] == "signal"
    assert result.segments["south"].to_frame()["verdict"]["x0"] == "within noise"


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "r2", "sample_weight": WEIGHTS},
        {"scoring": "ic"},
        {"scoring": own_scorer, "intervals": True, "n_repeats": 1},
        {"n_repeats": "exact"},
        {"method": "conditional"},
        {"scoring": "ndcg", "groups": np.arange(600) // 10, "y": Y.clip(0)},
    ],
)
def test_one_segment_of_all_the_rows_has_the_intervals_of_the_whole(options):
    result = measured(by=np.zeros(600), **options)
    assert result.to_frame()["std_error"].notna().all()
    assert_same(result.segments[0], result)


@pytest.mark.parametrize("method", ["shuffle", "conditional"])
def test_one_pass_equals_a_tally_for_each_segment(method, monkeypatch):
    options, calls = {"sample_weight": WEIGHTS, "method": method}, []
    totals = SegmentedLossTally.totals
    monkeypatch.setattr(SegmentedLossTally, "totals", lambda *a: calls.append(1) or totals(*a))
    fast = measured(**options).segments
    assert len(calls) > 1
    monkeypatch.setattr(SegmentedLossTally, "can_serve", lambda *_: False)
    for label, each in measured(**options).segments.items():
        assert_same(fast[label], each)


@pytest.mark.parametrize("model", [RIDGE, TREES])
def test_exact_mode_is_the_limit_of_many_repeats(model):
    exact, many = (measured(model, n_repeats=n).segments["west"] for n in ("exact", 400))
    for column in ("importance", "std_error"):
        np.testing.assert_allclose(
            exact.to_frame()[column].sort_index()[:2],
            many.to_frame()[column].sort_index()[:2],
            rtol=0.1,
        )


def test_the_target_gives_each_classs_recall_and_says_which_scores_it_lacks():
    results = measured(LOGISTIC, CLASSES, by=CLASSES, scoring=["accuracy", "roc_auc", "precision"])
    high = results["accuracy"].segments["high"]
    recall = metrics.recall_score(CLASSES, LOGISTIC.predict(X), pos_label="high")
    assert high.baseline_score == pytest.approx(recall)
    assert high.to_frame()["verdict"]["x1"] == "signal"
    assert high.notes == []
    for score in ("roc_auc", "precision"):
        assert not results[score].segments
        [note] = results[score].segments.notes
        assert '"high", "low". Within one class' in note


def test_small_undefined_and_missing_labels_do_not_stop_the_others():
    by, y = BY.astype(object), Y.copy()
    by[:4], by[4:30], by[30:50], y[30:50] = "tiny", None, "flat", 1
    segments = measured(y=y, by=by).segments
    assert list(segments) == ["north", "south", "west", "(missing)"]
    assert segments.notes == [
        'Left out for having fewer than 10 rows: "tiny".',
        'Left out because r2 is undefined (y is the same in every row): "flat".',
    ]
    assert set(segments["(missing)"].to_frame()["verdict"]) == {"untested"}


def test_a_scorer_that_breaks_down_on_one_segment_leaves_the_others():
    west = X[BY == "west"]

    def scorer(model, X, y):
        return (
            np.nan if len(X) == len(west) and (X.values != west.values).any() else model.score(X, y)
        )

    segments = measured(scoring=scorer).segments
    assert list(segments) == ["north", "south"]
    assert "NaN" in segments.notes[0]


def test_of_very_many_labels_the_largest_are_kept():
    X, y, *_ = shops(1200)
    by = np.minimum(np.arange(1200) // 10, 104)
    segments = measured(X=X, y=y, by=by, n_repeats=1, intervals=False).segments
    assert list(segments) == [*range(99), 104]
    assert segments.notes[0].endswith("100 largest segments: 99, 100, 101, 102, 103.")
    with pytest.raises(ValueError, match="No segment has 10 rows: there are 600 labels"):
        measured(by="x0")


def test_a_column_may_be_the_label_and_keeps_its_order():
    shop = pd.Categorical(BY, ["west", "unused", "north", "south"])
    result = measured(X=X.assign(shop=shop), by="shop")
    assert result.feature_names == list(X)
    assert list(result.segments) == ["west", "north", "south"]


def test_a_fold_that_barely_holds_a_segment_is_left_out_of_it():
    early = sw.cross_importance(Ridge(), X, Y, by=np.arange(600) < 242).segments[True]
    assert list(early.by_split.index) == [0, 1]
    assert early.n_rows == 240
    assert early.notes[0] == "Left out: 1 fold (it has fewer than 5 rows there)."


def test_a_feature_that_no_shuffle_moves_in_a_segment_is_unmeasured_there():
    segments = measured(X=X.assign(x1=X["x1"].where(BY != "west", 0)), within=BY).segments
    assert segments["west"].to_frame()["verdict"]["x1"] == "unmeasured"
    assert segments["north"].to_frame()["verdict"]["x1"] == "signal"


def test_ndcg_is_that_of_the_segments_queries():
    queries, y = np.arange(600) // 10, Y.clip(0)
    result = measured(y=y, scoring="ndcg", groups=queries, by=queries % 2)
    by_query = (each.reshape(60, 10)[1::2] for each in (y, RIDGE.predict(X)))
    assert result.segments[1].baseline_score == pytest.approx(metrics.ndcg_score(*by_query))
    np.testing.assert_allclose(added_up(result, queries % 2), result.importances, atol=1e-12)


def test_in_a_panel_a_sector_has_its_own_ic_and_a_regime_its_own_periods():
    month, sector = np.arange(600) // 20, np.arange(600) % 2
    odd = measured(period=month, by=sector).segments[1]
    pairs = zip(*(each[1::2].reshape(30, 10) for each in (Y, RIDGE.predict(X))), strict=True)
    np.testing.assert_allclose(odd.baseline_by_split, [spearmanr(*each)[0] for each in pairs])
    for options in ({}, {"scoring": MSE, "n_repeats": "exact"}):
        result = measured(period=month, by=month >= 12, **options)
        pd.testing.assert_frame_equal(result.segments[True].by_split, result.by_split[12:])


@pytest.mark.parametrize(
    ("model", "y", "scoring"),
    [
        (RIDGE, Y, [MSE, "r2", "d2_absolute_error_score", "pearson_ic"]),
        (LOGISTIC, CLASSES, ["neg_log_loss", "balanced_accuracy", "f1_macro"]),
    ],
)
def test_dask_segments_have_the_baselines_of_memory_and_add_up(model, y, scoring):
    by = np.where(np.arange(600) < 100, None, BY)
    frame = X.assign(y=y, shop=by, w=WEIGHTS)
    options = {"y": "y", "by": "shop", "sample_weight": "w", "scoring": scoring}
    ours, in_memory = (
        measured(model, X=each, **options) for each in (dd.from_pandas(frame, 3), frame)
    )
    for score in scoring:
        assert list(ours[score].segments) == list(in_memory[score].segments)
        for label, expected in in_memory[score].segments.items():
            found = ours[score].segments[label]
            assert found.n_rows == expected.n_rows
            assert found.baseline_score == pytest.approx(expected.baseline_score, abs=1e-4)
            errors = (each.to_frame()["std_error"]["x1"] for each in (found, expected))
            assert 0.4 < np.divide(*errors) < 2.5
    result, labels = ours[scoring[0]], frame["shop"].fillna("(missing)")
    np.testing.assert_allclose(added_up(result, labels, WEIGHTS), result.importances, atol=1e-12)
    alone = measured(
        model, X=dd.from_pandas(frame.drop(columns="shop"), 3), **options | {"by": None}
    )
    assert_same(result, alone[scoring[0]])


def test_dask_gives_classes_and_a_panels_sectors():
    frame = dd.from_pandas(X.assign(y=CLASSES), 3)
    results = measured(LOGISTIC, "y", frame, by="y", scoring=["accuracy", "roc_auc"])
    np.testing.assert_allclose(
        added_up(results["accuracy"], CLASSES), results["accuracy"].importances, atol=1e-12
    )
    assert not results["roc_auc"].segments
    panel = X.assign(y=Y, month=np.arange(600) // 20, shop=BY).sample(frac=1, random_state=0)
    ours, in_memory = (
        measured(RIDGE, "y", each, by="shop", period="month").segments["west"]
        for each in (dd.from_pandas(panel, 3, sort=False), panel)
    )
    pd.testing.assert_series_equal(ours.baseline_by_split, in_memory.baseline_by_split)


def test_a_classifier_that_ranks_a_continuous_target_has_segments():
    west, rows = measured(LOGISTIC, scoring="ic").segments["west"], BY == "west"
    expected = spearmanr(Y[rows], LOGISTIC.predict_proba(X[rows])[:, 1])[0]
    assert west.baseline_score == pytest.approx(expected)


@pytest.mark.parametrize("scoring", [MSE, "r2", "neg_median_absolute_error"])
def test_a_period_without_weight_is_left_out_of_a_panel_and_of_its_sectors(scoring):
    month = np.arange(600) // 60
    weights = (month != 0) & ((month != 1) | (BY != "north"))
    result = measured(period=month, scoring=scoring, sample_weight=weights)
    assert list(result.by_split.index) == [*range(1, 10)]
    assert list(result.segments["north"].by_split.index) == [*range(2, 10)]
    assert "undefined there: 1 period" in " ".join(result.notes)


@pytest.mark.parametrize("options", [{"scoring": "ic"}, {"period": "month"}])
def test_dask_finds_the_segments_of_a_column_that_it_turned_into_text(options):
    frame = X.assign(north=pd.Series(BY == "north", dtype=object))
    encoder = make_column_transformer((OneHotEncoder(), ["north"]), remainder="passthrough")
    model = make_pipeline(encoder, Ridge()).fit(frame, Y)
    frame = frame.assign(y=Y, **({"month": np.arange(600) // 20} if "period" in options else {}))
    ours, in_memory = (
        measured(model, "y", each, by="north", **options).segments
        for each in (dd.from_pandas(frame, 3), frame)
    )
    assert list(ours) == [False, True]
    assert ours[True].baseline_score == pytest.approx(in_memory[True].baseline_score, abs=1e-3)


def test_a_conditional_drop_is_scaled_up_by_the_rows_that_count_in_it():
    """Only the north's rows have others to swap with. A swap of x adds 2 b² var(x) to the loss."""
    north = BY == "north"
    options = {"method": "conditional", "scoring": MSE, "within": np.where(north, -1, X.index)}
    y = RIDGE.predict(X)
    result, weighted = measured(y=y, **options), measured(y=y, sample_weight=north, **options)
    expected = 2 * RIDGE.coef_**2 * X[north].var()
    for each in (result, result.segments["north"], weighted):
        np.testing.assert_allclose(each.importances_mean, expected, rtol=0.15)
    assert (result.segments["north"].to_frame()["moved"] > 0.9).all()
    assert (result.segments["south"].to_frame()["moved"] == 0).all()


def test_a_segment_in_which_no_rows_are_alike_enough_is_unmeasured():
    is_far = np.arange(600) < 24
    frame = X.assign(x0=np.where(is_far, 10 + np.arange(600), X["x0"]))
    frame["x1"] += frame["x0"]
    far = measured(X=frame, method="conditional", by=is_far).segments[True]
    assert far.to_frame().loc["x1", ["moved", "verdict"]].tolist() == [0, "unmeasured"]


def test_a_conditional_drop_allows_for_small_periods_that_cannot_swap():
    month = np.append(np.arange(10).repeat(55), np.arange(10, 20).repeat(5))
    options = {"period": month, "within": np.where(month < 10, -1, X.index), "scoring": MSE}
    result = measured(y=RIDGE.predict(X), method="conditional", by=None, **options)
    np.testing.assert_allclose(result.importances_mean, 2 * RIDGE.coef_**2 * X.var(), rtol=0.2)
