"""Periods spelled in several ways, assets with their own calendars, and long horizons."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from support import run_json

import shufflewise as sw
from shufflewise._data.reading import Labels, read_sample
from shufflewise._folds.splits import draw_folds
from shufflewise._measure.distributed import panel as distributed_panel

HOUR = pd.Timedelta(hours=1)
ZONES = ["Asia/Tokyo", "America/New_York", "Europe/London"]
LABELS = {"period": "date", "asset": "asset", "random_state": 0, "n_repeats": 2}


def table_of(calendars, seed=0):
    """One asset for each calendar."""
    frame = pd.concat(
        [pd.DataFrame({"date": dates, "asset": f"s{i}"}) for i, dates in enumerate(calendars)],
        ignore_index=True,
    )
    a, noise = np.random.default_rng(seed).normal(size=(2, len(frame)))
    return frame.assign(a=a, y=a + 9 * noise)


def sample_of(frame, asset="asset", horizon=1):
    return read_sample(frame, "y", None, Labels(period="date", asset=asset, horizon=horizon))


def periods_of(frame, asset="asset"):
    sample = sample_of(frame, asset)
    return sample.periods[np.argsort(sample.origin)]


def in_order(dates):
    return pd.factorize(dates, sort=True)[0]


def month_ends(dates, market):
    return dates + pd.offsets.BMonthEnd(0) if market else dates + pd.offsets.MonthEnd(0)


SPELLINGS = {
    "closing times": ("B", lambda dates, market: dates + [6, 16.5, 21][market] * HOUR),
    "closing times all week": ("D", lambda dates, market: dates + [11.5, 16, 16][market] * HOUR),
    "closing times in UTC": (
        "B",
        lambda dates, market: (dates + 16 * HOUR).tz_localize(ZONES[market]).tz_convert("UTC"),
    ),
    "midnights in UTC": (
        "B",
        lambda dates, market: dates.tz_localize(ZONES[market]).tz_convert("UTC"),
    ),
    "week ends": ("W-FRI", lambda dates, market: dates + [0, 48, 48][market] * HOUR),
    "first or last day": ("MS", lambda dates, market: month_ends(dates, 0) if market else dates),
    "zones": ("D", lambda dates, market: dates.tz_localize(ZONES[market])),
    "zones as text": ("D", lambda dates, market: dates.tz_localize(ZONES[market]).astype(str)),
    "padding": ("MS", lambda dates, market: dates.strftime("%Y-%m" + " " * market)),
    "month ends": ("MS", month_ends),
    "month ends as numbers": (
        "MS",
        lambda dates, market: month_ends(dates, market).strftime("%Y%m%d").astype(int),
    ),
    "month starts": (
        "MS",
        lambda dates, market: dates + pd.offsets.BMonthBegin(0) if market else dates,
    ),
}
NEED_NO_ASSET = list(SPELLINGS)[6:]


def spelled(name, start="2019", n_periods=40, n_assets=12):
    frequency, spell = SPELLINGS[name]
    dates = pd.date_range(start, periods=n_periods, freq=frequency)
    return table_of([dates] * n_assets), table_of([spell(dates, i % 3) for i in range(n_assets)])


@pytest.mark.parametrize("name", SPELLINGS)
@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.integers(25, 70), st.sampled_from([0, 0.1]))
def test_spellings_of_a_period_are_one(name, seed, n_periods, share_missing):
    clean, untidy = spelled(name, pd.Timestamp("1995") + 24 * seed * HOUR, n_periods, 24)
    rows = clean.sample(frac=1 - share_missing, random_state=seed).index
    expected, untidy = in_order(clean.date[rows]), untidy.loc[rows]
    assert_array_equal(periods_of(untidy), expected)
    if name in NEED_NO_ASSET:
        assert_array_equal(periods_of(untidy, asset=None), expected)
        folds = (sw.WalkForward().split(groups=each) for each in (untidy.date, expected))
        for found, wanted in zip(*folds, strict=True):
            assert_array_equal(found[1], wanted[1])


DAYS = pd.bdate_range("2020", periods=60)
MONTHS = pd.date_range("2015", periods=40, freq="MS")
DISTINCT = {
    "hourly bars": [DAYS.repeat(7) + np.tile(np.arange(9, 16), 60) * HOUR],
    "twice a day": [pd.date_range("2020", periods=90, freq="12h")],
    "irregular days": [
        DAYS[0] + np.cumsum(np.random.default_rng(0).geometric(0.1, 80)) * 24 * HOUR
    ],
    "each on its weekday": [DAYS[day::5] for day in range(5)],
    "each on its day of the month": [MONTHS + 24 * day * HOUR for day in range(0, 28, 3)],
    "start and middle of the month": [MONTHS, MONTHS + 14 * 24 * HOUR],
    "fiscal quarters": [MONTHS[month::3] for month in range(3)],
    "monthly beside daily": [DAYS, DAYS[::21]],
}


@pytest.mark.parametrize("asset", ["asset", None])
@pytest.mark.parametrize("name", DISTINCT)
def test_distinct_periods_stay_apart(name, asset):
    frame = table_of(DISTINCT[name] * 6)
    assert_array_equal(periods_of(frame, asset), in_order(frame.date))
    assert not sample_of(frame, asset).notes


def test_only_assets_tell_two_closing_times_from_two_sessions():
    sessions = table_of([(DAYS + 11.5 * HOUR).union(DAYS + 16 * HOUR)] * 6)
    assert_array_equal(periods_of(sessions), in_order(sessions.date))
    with pytest.raises(ValueError, match=r"11:30.* may be two periods.*Pass asset"):
        sw.cross_importance(Ridge(), sessions[["a"]], sessions.y, period=sessions.date, horizon=5)
    with pytest.raises(ValueError, match="number the periods"):
        list(sw.WalkForward().split(groups=sessions.date))


@pytest.mark.parametrize("is_sampled", [False, True])
@pytest.mark.parametrize("name", ["closing times", "month ends", "padding"])
def test_dask_reads_a_panel_as_memory_does(name, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(distributed_panel, "ROWS_GATHERED", 100)
        monkeypatch.setattr(distributed_panel, "FEWEST_GATHERED", 4)
    clean, untidy = spelled(name)
    untidy["y"] = clean["y"] = clean.y.mask(clean.date == clean.date[7])
    model = Ridge().fit(clean[["a"]], clean.a)
    expected = sw.permutation_importance(model, clean, "y", **LABELS)
    found = sw.permutation_importance(model, dd.from_pandas(untidy, npartitions=3), "y", **LABELS)
    assert (found.n_rows, found.notes[0]) == (expected.n_rows, expected.notes[0])
    assert_allclose(found.baseline_by_split, expected.baseline_by_split)


@pytest.mark.parametrize("options", ["--period date --asset asset --horizon 3 --rank", ""])
@pytest.mark.parametrize("name", ["closing times", "month ends"])
def test_the_command_gives_the_clean_files_result(name, options, tmp_path):
    scores = []
    for frame in spelled(name):
        frame.to_csv(path := tmp_path / "panel.csv", index=False)
        result = run_json(path, "--target", "y", "--model", "linear", *options.split())
        scores.append(result["baseline_score"])
    assert scores[1] == pytest.approx(scores[0])


WEEK = pd.date_range("2020", periods=420)
MIXED = {
    "five and seven days": ([WEEK, WEEK[WEEK.day_of_week < 5]] * 5, 10, 14),
    "gaps": ([WEEK.delete(np.arange(i, 420, 3)) for i in range(9)], 10, 15),
    "monthly beside daily": ([WEEK] * 3 + [WEEK[::30]] * 20, 2, 60),
    "balanced": ([WEEK] * 5, 10, 10),
}


@pytest.mark.parametrize("name", MIXED)
def test_the_purge_covers_each_assets_own_steps_and_no_more(name):
    calendars, horizon, span = MIXED[name]
    frame = table_of(calendars)
    ends = frame.groupby("asset").date.shift(-horizon).fillna(pd.Timestamp("2099"))
    sample = sample_of(frame, horizon=horizon)
    starts, ends = (each.to_numpy()[sample.origin] for each in (frame.date, ends))
    train, test = draw_folds(KFold(3), Ridge(), sample)[0][1]
    is_clear = (ends <= starts[test].min()) | (starts >= ends[test].max())
    assert_array_equal(train, np.flatnonzero(is_clear))
    assert sample.panel.span == span


def forward_returns(horizon, calendars):
    rng, frame = np.random.default_rng(horizon), table_of(calendars)
    prices = pd.Series(rng.standard_t(4, len(frame))).groupby(frame.asset).cumsum()
    return frame.assign(y=prices.groupby(frame.asset).shift(-horizon) - prices).dropna()


def refusal(frame):
    with pytest.raises(ValueError, match="overlaps") as error:
        sw.cross_importance(Ridge(), frame, "y", **LABELS)
    return str(error.value)


YEARS = pd.date_range("2010", periods=2500)


@pytest.mark.parametrize("is_up_or_down", [False, True])
@pytest.mark.parametrize("horizon", [2, 42, 63, 126, 252])
def test_long_horizons_are_found(horizon, is_up_or_down):
    frame = forward_returns(horizon, [YEARS, YEARS[YEARS.day_of_week < 5]] * 40)
    frame = frame.assign(y=frame.y > 0) if is_up_or_down else frame
    assert re.search(rf"suggest horizon={horizon}\.", refusal(frame))


def test_a_horizon_that_the_data_do_not_show_is_not_guessed():
    frame = forward_returns(252, [YEARS[:500]] * 30)
    assert "cannot tell" in refusal(frame)
    assert re.search("cannot tell.*may leak", sample_of(frame, horizon=21).notes[0])


def test_a_scorer_that_needs_several_periods_is_told_so():
    def changes(model, X):
        return pd.Series(model.predict(X), X.index).unstack().diff().abs().mean(axis=1)

    def turnover(model, X, y):
        return -changes(model, X).sum()

    def mean_turnover(model, X, y):
        return -changes(model, X).mean()

    frame = table_of([DAYS] * 6).set_index(["date", "asset"])
    model = Ridge().fit(frame[["a"]], frame.y)
    result = sw.permutation_importance(model, frame, "y", scoring=turnover, **LABELS)
    assert "one period at a time" in " ".join(result.notes)
    with pytest.raises(ValueError, match="one period at a time"):
        sw.permutation_importance(model, frame, "y", scoring=mean_turnover, **LABELS)
    assert (
        sw.permutation_importance(model, frame, "y", scoring=turnover, within="date").baseline_score
        < 0
    )
