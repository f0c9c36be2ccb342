import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import spearmanr
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score
from support import LABELS, Formula, make_panel, reference_ic

import shufflewise as sw

FEATURES = ["value", "noise", "macro"]


@pytest.mark.parametrize("horizon", [1, 6])
def test_the_baseline_is_that_of_a_plain_walk_forward(horizon):
    X, y = make_panel(horizon=horizon, has_gaps=False)
    result = sw.cross_importance(
        Ridge(),
        X,
        y.round(1),
        cv=sw.WalkForward(min_train=20, refit_every=1),
        horizon=horizon,
        **LABELS,
    )
    expected = reference_ic(X, y.round(1), FEATURES, 20, horizon)
    assert list(result.by_split.index) == list(expected.index)
    assert_allclose(result.baseline_by_split, expected, atol=1e-12)
    assert (result.hit_rate, result.information_ratio) == pytest.approx(
        ((expected > 0).mean(), expected.mean() / expected.std())
    )
    assert 0.3 < result.baseline_std_error / expected.sem() < 3


def test_a_macro_feature_is_unmeasured_and_kept():
    X, y = make_panel()
    result = sw.cross_importance(Ridge(), X, y, **LABELS)
    assert result.to_frame().verdict.to_dict() == {
        "value": "signal",
        "noise": "within noise",
        "macro": "unmeasured",
    }
    assert (result.scoring, len(result.by_split)) == ("ic", 30)
    selector = sw.SelectByShuffling(Ridge(), **LABELS).fit(X, y)
    assert list(selector.transform(X)) == ["value", "macro"]
    refit = sw.cross_importance(Ridge(), X, y, method="refit", **LABELS).to_frame()
    assert refit.verdict[["value", "macro"]].tolist() == ["signal", "unmeasured"]


def test_donors_share_the_month_and_the_sector():
    X, y = make_panel(6)
    X, seen = X.assign(row=range(len(X)), sector=X.ticker.str[-1].astype(int) % 3), []
    model = Formula(lambda Z: seen.append(Z) or Z.row)
    sw.permutation_importance(model, X, y, features=["row"], within="sector", **LABELS)
    assert "month" not in seen[0]
    for shuffled in seen[1:]:
        assert (shuffled.row != shuffled.index).any()
        assert_array_equal(
            X.loc[shuffled.row, ["month", "sector"]], X.loc[shuffled.index, ["month", "sector"]]
        )


@pytest.mark.parametrize("model", [Ridge(), lgb.LGBMRegressor(n_estimators=40, verbose=-1)])
def test_every_engine_and_kind_of_score_agrees(model):
    X, y = make_panel()
    model.fit(X[FEATURES], y)
    fast = "linear" if isinstance(model, Ridge) else "trees"
    ours = sw.permutation_importance(
        model, X, y, scoring=["ic", "r2", "explained_variance"], engine=fast, **LABELS
    )

    def scores(model, X, y):
        predicted = model.predict(X)
        return {"ic": spearmanr(predicted, y)[0], "r2": r2_score(y, predicted)}

    for name, result in sw.permutation_importance(model, X, y, scoring=scores, **LABELS).items():
        assert_allclose(ours[name].by_split, result.by_split, atol=1e-10)
        assert_allclose(ours[name].to_frame().std_error, result.to_frame().std_error, atol=1e-10)


WRITINGS = {
    "Period": lambda months: months.dt.to_period("M"),
    "date": lambda months: months.dt.date,
    "202301": lambda months: months.dt.year * 100 + months.dt.month,
    "20231": lambda months: (months.dt.year.astype(str) + months.dt.month.astype(str)).astype(int),
    "12023": lambda months: months.dt.month * 10_000 + months.dt.year,
    "t-1": lambda months: (
        "t-" + months.rank(method="dense", ascending=False).astype(int).astype(str)
    ),
    "declared": lambda months: pd.Categorical(
        months.dt.strftime("%B of %y"), months.dt.strftime("%B of %y").unique(), ordered=True
    ),
    "%m%d%Y": lambda months: months.dt.strftime("%m%d%Y"),
    "zoned": lambda months: months.dt.tz_localize("Asia/Tokyo"),
    "category": lambda months: months.dt.strftime("%b %Y").astype("category"),
    "numbered": lambda months: "t" + months.rank(method="dense").astype(int).astype(str),
    "1/31/2023": lambda months: months.map(lambda m: f"{m.month}/{m.day}/{m.year}"),
    **{
        layout: lambda months, layout=layout: months.dt.strftime(layout)
        for layout in ("%Y%m", "%Y-%m", "%d.%m.%y", "%B %Y", "%b-%y", "%d/%m/%Y %H:%M")
    },
}


@pytest.mark.parametrize("writing", WRITINGS)
def test_any_row_order_and_any_way_of_writing_periods(writing):
    X, y = make_panel()
    expected = sw.cross_importance(Ridge(), X, y, cv=2, **LABELS)
    mixed = X.assign(month=WRITINGS[writing](X.month)).sample(frac=1, random_state=0)
    assert_array_equal(
        sw.cross_importance(Ridge(), mixed, y[mixed.index], cv=2, **LABELS).by_split,
        expected.by_split,
    )


def test_labels_in_an_index_in_arrays_or_in_polars():
    X, y = make_panel()
    expected = sw.cross_importance(Ridge(), X, y, **LABELS).importances
    for Z, labels in (
        (X.set_index(["ticker", "month"]), {}),
        (pl.from_pandas(X), {}),
        (X[FEATURES].to_numpy(), {"period": X.month, "asset": X.ticker}),
    ):
        assert_allclose(
            sw.cross_importance(Ridge(), Z, y.to_numpy(), **LABELS | labels).importances,
            expected,
            atol=1e-12,
        )


def test_what_is_left_out_is_counted():
    X, y = make_panel()
    month = pd.factorize(X.month)[0]
    y = y.mask(month == 44).mask(month == 30, 0.0)
    keep = (month != 25) | (X.groupby("month").cumcount() < 2)
    result = sw.cross_importance(Ridge(), X[keep], y[keep], **LABELS)
    notes = " ".join(result.notes)
    assert f"no target: {(month == 44).sum()} rows" in notes
    assert "fewer than 5 assets: 1 period" in notes
    assert "undefined there: 1 period" in notes
    assert not result.by_split.index.isin(X.month.unique()[[25, 30, 44]]).any()


class Recorder(BaseEstimator):
    def fit(self, X, y, stamp):
        assert_array_equal(stamp, X.time)
        self.trained_on_ = X.time.unique()
        return self

    def predict(self, X):
        assert abs(self.trained_on_[:, None] - X.time.unique()).min() == 4
        return X.value


@pytest.mark.parametrize("cv", [None, 3, KFold(3), "pairs"])
def test_training_rows_near_a_test_period_are_purged_on_both_sides(cv):
    X, y = make_panel(has_gaps=False)
    X = X.assign(time=pd.factorize(X.month)[0]).sample(frac=1, random_state=0)
    if cv == "pairs":
        cv = [(np.flatnonzero(~X.time.between(20, 29)), np.flatnonzero(X.time.between(20, 29)))]
    result = sw.cross_importance(
        Recorder(), X, y[X.index], cv=cv, horizon=4, params={"stamp": X.time}, **LABELS
    )
    assert result.baseline_score > 0.1


def test_overlap_must_be_declared():
    X, y = make_panel(90, 60, horizon=6)
    with pytest.raises(ValueError, match=r"overlaps.*suggest horizon=6"):
        sw.cross_importance(Ridge(), X, y, **LABELS)
    assert (
        "seems to reach 6 periods"
        in sw.cross_importance(Ridge(), X, y, horizon=2, **LABELS).notes[0]
    )
    with pytest.raises(ValueError, match=r"Pass horizon .* or asset"):
        sw.cross_importance(Ridge(), X.drop(columns="ticker"), y, period="month")


def test_an_ic_too_good_to_be_true():
    for strength, is_suspect in ((0.1, False), (1, True)):
        notes = sw.cross_importance(Ridge(), *make_panel(strength=strength), **LABELS).notes
        assert any("too good to be true" in note for note in notes) == is_suspect


def test_a_classifier_ranks_by_its_probability():
    X, y = make_panel()
    up = np.where(y > y.groupby(X.month).transform("median"), "up", "down")
    for scoring in (None, "roc_auc"):
        assert (
            sw.cross_importance(LogisticRegression(), X, up, scoring=scoring, **LABELS)
            .to_frame()
            .verdict["value"]
            == "signal"
        )


def test_too_few_periods_for_an_interval():
    result = sw.cross_importance(Ridge(), *make_panel(9), **LABELS)
    assert result.to_frame().verdict["value"] == "untested"
    assert "too few periods" in result.notes[0]


def test_overlapping_returns_give_few_false_positives():
    """Slow features, and returns over 12 months. The second is a factor without a premium."""
    rng, p_values = np.random.default_rng(4), []
    month, stock = np.divmod(np.arange(120 * 40), 40)
    for seed in range(40):
        X = lfilter([0.3], [1, -0.95], rng.normal(size=(131, 40, 4)), axis=0)
        monthly = 0.15 * X[..., 0] + rng.normal(0, 0.1, (131, 1)) * X[..., 1]
        monthly += rng.standard_t(4, monthly.shape)
        y = sum(monthly[ahead : ahead + 120] for ahead in range(12)).ravel()
        labels = {"period": month, "asset": stock, "horizon": 12, "random_state": seed}
        result = sw.cross_importance(Ridge(), X[:120].reshape(-1, 4), y, n_repeats=5, **labels)
        p_values.append(result.to_frame().p_value)
    is_found = pd.DataFrame(p_values) < 0.05
    assert is_found[["x1", "x2", "x3"]].mean(axis=None) < 0.11
    assert is_found.x0.mean() > 0.8


def test_clusters_are_found_within_periods():
    X = make_panel()[0].drop(columns="ticker")
    X = X.assign(value=X.value + 9 * X.macro, noise=X.noise + 9 * X.macro, twin=X.value)
    assert list(sw.cluster_features(X.drop(columns="month")).values()) == [FEATURES]
    assert list(sw.cluster_features(X, period="month").values()) == [["value", "twin"]]


def test_walk_forward():
    periods = np.random.default_rng(0).permutation(np.arange(12).repeat(2))

    def folds(**options):
        splitter = sw.WalkForward(**options)
        found = [
            tuple(sorted(set(periods[rows].tolist())) for rows in fold)
            for fold in splitter.split(periods, groups=periods)
        ]
        assert splitter.get_n_splits(groups=periods) == len(found)
        return found

    assert folds(min_train=5, refit_every=4) == [
        ([*range(5)], [5, 6, 7, 8]),
        ([*range(9)], [9, 10, 11]),
    ]
    assert folds(min_train=5, refit_every=4, max_train=2, gap=1) == [
        ([3, 4], [6, 7, 8, 9]),
        ([7, 8], [10, 11]),
    ]
    assert folds()[0] == ([0, 1, 2, 3], [4])
    X, y = make_panel()
    assert len(cross_val_score(Ridge(), X[FEATURES], y, cv=sw.WalkForward(), groups=X.month)) == 10
    quarters = [f"Q{q} {year}" for year in (2021, 2022) for q in (1, 2, 3, 4)]
    assert [test[0] for _, test in sw.WalkForward(min_train=1).split(groups=quarters)] == [
        *range(1, 8)
    ]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda X: X.assign(ticker=X.ticker.replace("S1", "S2")),
            {},
            'asset "S2" appears more than once in period 2019',
        ),
        (lambda X: X.assign(month=X.month.dt.strftime("%m/1/%Y")), {}, "day or the month first"),
        (
            lambda X: X.assign(month=X.month.dt.strftime("%B")),
            {"asset": None},
            "no known place in time",
        ),
        (lambda X: X.assign(month=range(len(X))), {}, "time series.*TimeSeriesSplit"),
        (lambda X: X.assign(month=X.month.mask(X.index == 3)), {}, "period is missing"),
        (
            lambda X: X,
            {"period": "mnth"},
            'period="mnth" is not a column or index level of X. Did you mean "month"',
        ),
        (lambda X: X, {"cv": sw.WalkForward(min_train=45)}, "Too few periods"),
        (lambda X: X, {"cv": 40}, "Too few periods"),
        (lambda X: X, {"horizon": 20}, "nothing left to train on"),
        (lambda X: X, {"cv": KFold(shuffle=True)}, "nothing left to train on"),
        (lambda X: X, {"horizon": 0}, "horizon must be"),
        (lambda X: X, {"period": None}, "need period too"),
    ],
)
def test_bad_panels(change, options, message):
    X, y = make_panel()
    with pytest.raises(ValueError, match=message):
        sw.cross_importance(Ridge(), change(X), y, **LABELS | options)


@pytest.mark.parametrize("layout", ["%y-%m-%d", "%d%m%y", "FY%y"])
def test_a_period_whose_year_is_unclear(layout):
    periods = pd.date_range(
        "1995" if layout == "FY%y" else "2019", periods=24, freq="YE" if layout == "FY%y" else "ME"
    )
    with pytest.raises(ValueError, match="year"):
        list(sw.WalkForward().split(groups=periods.strftime(layout)))


def test_overlap_is_found_in_a_target_of_two_classes():
    X, y = make_panel(90, 200, horizon=6)
    is_top = y.groupby(X.month).rank(pct=True) > 0.9
    with pytest.raises(ValueError, match=r"suggest horizon=[56]"):
        sw.cross_importance(LogisticRegression(), X, is_top, **LABELS)


def test_rows_without_a_target_need_no_weight_and_swapped_levels_are_caught():
    X, y = make_panel()
    y = y.mask(y.index % 9 == 0)
    assert sw.cross_importance(Ridge(), X, y, sample_weight=y.abs(), **LABELS).baseline_score > 0.1
    X = X.set_index(["month", "ticker"])
    with pytest.raises(ValueError, match="in another order"):
        sw.cross_importance(Ridge(), X, y.set_axis(X.index).swaplevel().sort_index(), **LABELS)


@pytest.mark.parametrize("kind", [str, int])
@pytest.mark.parametrize("layout", ["%y%m", "%m%y", "%y%m%d", "%d%m%y", "%m%d%y"])
def test_digits_without_a_century_are_never_put_in_the_wrong_order(layout, kind):
    periods = pd.date_range("1995", periods=120, freq="ME").strftime(layout).astype(kind)
    with pytest.raises(ValueError, match="year and century"):
        list(sw.WalkForward().split(groups=periods))


@pytest.mark.parametrize(
    "periods",
    [
        np.arange(100, 900, 7),
        np.delete(np.arange(101, 400), [5, 6, 40]),
        pd.date_range("2001", periods=100, freq="ME").strftime("%y%m").astype(int),
        pd.bdate_range("2015", periods=900).strftime("%y%m%d").astype(int),
    ],
)
def test_numbers_that_rise_with_time_are_taken_as_they_are(periods):
    assert all(train.max() < test.min() for train, test in sw.WalkForward().split(groups=periods))


def test_six_digits_as_text_are_refused_even_if_too_few_to_look_irregular():
    with pytest.raises(ValueError, match="year and century"):
        list(sw.WalkForward().split(groups=["011223", "010124"]))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (None, "needs each row's period"),
        (np.arange(5), "groups has 5 rows, but X has 6"),
        ([1, 2, 3, 4, 5, np.nan], "missing period"),
        (np.array([1, 2, 3, "a", "b", "c"], object), "several kinds of label"),
    ],
)
def test_walk_forward_refuses_periods_that_it_cannot_order(groups, message):
    with pytest.raises(ValueError, match=message):
        list(sw.WalkForward().split(np.zeros((6, 1)), groups=groups))


def test_periods_of_two_assets_cannot_be_ranked():
    with pytest.raises(ValueError, match="No period has 3 assets"):
        sw.cross_importance(Ridge(), *make_panel(n_stocks=2), **LABELS)
