"""The command's folds: what ties rows together, however the file is sorted or spelled."""

import shlex
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from support import (
    IN_TIME,
    SHUFFLED,
    command,
    dated_table,
    dates_after,
    error_of,
    importances,
    run_json,
    shop_panel,
    time_series_maker,
    with_copies,
)

import shufflewise as sw
from shufflewise._cli.preparing import prepare
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._files.digit_dates import with_dates
from shufflewise._folds.built_in_models import Recipe
from shufflewise._folds.ties.finding import find_ties

QUICK = ("--target", "y", "--model", "linear", "--repeats", 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ties_of(frame):
    frame = frame.astype(
        dict.fromkeys(frame.select_dtypes(exclude=["number", "datetime"]), "category")
    )
    frame = frame.reset_index(drop=True)
    X = frame.drop(columns="y")
    return find_ties(X, list(X), frame.y, {}, None)


def saved(frame, folder):
    frame.to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


def studied(path, **options):
    """Return what the command would measure on, and its folds."""
    request = Request(path, "y", **options)
    study = prepare(request, open_file(request))
    cv = study.fold_chooser().splitter()
    if hasattr(cv, "split"):
        groups = [study.labels["groups"]] if "groups" in study.labels else []
        cv = list(cv.split(study.X, study.y, *groups))
    return study, cv


@pytest.mark.parametrize("is_classes", [False, True])
@pytest.mark.parametrize("name", [*IN_TIME, *SHUFFLED])
def test_the_folds_follow_a_date_only_where_it_is_time(rng, name, is_classes):
    frame = (IN_TIME | SHUFFLED)[name](rng, 3000)
    if is_classes:
        frame["y"] = np.where(frame.y > frame.y.median(), "high", "low")
    assert ("order_by" in ties_of(frame).labels) == (name in IN_TIME)


@pytest.mark.parametrize("target", ["heavy tails", "rare class"])
def test_chance_alone_never_makes_a_date_the_time(rng, target):
    for n_rows in [40, 400, 4000] * 15:
        y = rng.standard_cauchy(n_rows) if target == "heavy tails" else rng.permutation(n_rows) < 8
        frame = SHUFFLED["idle birth date"](rng, n_rows).assign(y=1.0 * y)
        assert not ties_of(frame).labels


def formatted(layout):
    return lambda dates: dates.dt.strftime(layout)


BY_DAY = {
    **{each: formatted(each) for each in ("%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d%m%Y", "%m%d%Y")},
    "seconds": formatted("%Y%m%d%H%M%S"),
    "Excel": lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days,
    "Unix": lambda dates: (dates - pd.Timestamp("1970")).dt.days * 86_400,
    "Unix in ms": lambda dates: (dates - pd.Timestamp("1970")).dt.days * 86_400_000,
}
BY_QUARTER = {
    **{each: formatted(each) for each in ("%Y%m", "%m%Y", "%Y.%m", "%m.%Y", "%b %Y", "%Y%m%d")},
    "2023Q1": lambda dates: dates.dt.to_period("Q").astype(str),
    "20231": lambda dates: 10 * dates.dt.year + dates.dt.quarter,
}
QUARTERS = pd.date_range("2005", periods=30, freq="QS")
SPELLED = {
    "series": (IN_TIME["random walk"], BY_DAY, ["order_by"]),
    "panel": (lambda rng, n: shop_panel(rng, n, dates=QUARTERS), BY_QUARTER, ["order_by"]),
    "births": (SHUFFLED["age"], BY_DAY, []),
    "copies": (SHUFFLED["copied people"], BY_DAY, ["groups"]),
}


@pytest.mark.parametrize("name", SPELLED)
@settings(max_examples=12)
@given(data=st.data())
def test_spelling_and_order_change_neither_values_nor_folds(tmp_path_factory, name, data):
    make, spellings, labels = SPELLED[name]
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    frame, folder = make(rng, 300), tmp_path_factory.mktemp("spelled")
    plain, plain_folds = studied(saved(frame, folder))
    by = data.draw(st.sampled_from([None, *frame]))
    frame = frame.sort_values(by, ascending=False) if by else frame.sample(frac=1, random_state=rng)
    spell = spellings[data.draw(st.sampled_from(list(spellings)))]
    study, folds = studied(saved(frame.assign(date=spell(frame.date)), folder))

    assert list(study.labels) == list(plain.labels) == labels
    ours, theirs = (each.X.assign(y=each.y) for each in (study, plain))
    if "order_by" in labels:
        np.testing.assert_equal(folds, plain_folds)
        assert study.notes == plain.notes
    else:
        ours, theirs = (each.sort_values(list(each)) for each in (ours, theirs))
    pd.testing.assert_frame_equal(ours.reset_index(drop=True), theirs.reset_index(drop=True))


def test_every_spelling_in_digits_gives_the_dates():
    for dates, spellings in (
        (dates_after(np.arange(0, 9000, 37), "1960"), BY_DAY),
        (QUARTERS, BY_QUARTER),
    ):
        for name, spell in spellings.items():
            numbers = pd.to_numeric(spell(pd.Series(dates)), errors="coerce").astype(float)
            if numbers.count():
                assert list(with_dates(numbers.to_frame("date"), None).date) == list(dates), name


def test_plain_numbers_stay_numbers(rng):
    X = pd.DataFrame(
        {
            "price": rng.integers(36_000, 46_000, 99),
            "revenue": rng.integers(1.5e9, 1.7e9, 99),
            "salary": rng.choice([12_000, 42_000, 72_000], 99),
            "rate": rng.integers(11_900, 12_100, 99) / 10_000,
            "order_id": rng.integers(1900, 2000, 99),
            "income_per_year": rng.integers(36_000, 46_000, 99),
            "candidate_votes": rng.integers(36_000, 46_000, 99),
            "day": rng.integers(1, 32, 99),
        },
        dtype=float,
    )
    pd.testing.assert_frame_equal(with_dates(X, None), X)


def test_digits_that_read_two_ways_are_asked_about(rng, tmp_path):
    frame = shop_panel(rng, 300)
    path = saved(frame.assign(date=frame.date.dt.strftime("%d%m%Y")), tmp_path)
    assert "Pass --dates" in error_of("run", path, *QUICK)
    assert set(studied(path, dates="dmy")[0].labels["order_by"]) == set(frame.date)


@pytest.mark.parametrize("month", ["%m", "%B"])
def test_a_year_and_a_month_make_one_time(rng, tmp_path, month):
    frame = shop_panel(rng, 300).sample(frac=1, random_state=rng)
    dates = frame.pop("date")
    frame = frame.assign(Year=dates.dt.year, Month=dates.dt.strftime(month))
    study, _ = studied(saved(frame, tmp_path))
    assert list(study.labels["order_by"]) == sorted(dates)
    assert "join those columns" in study.notes[0]


@pytest.mark.parametrize(("name", "is_time"), [("year", True), ("year_built", False)])
def test_a_year_that_describes_a_thing_stays_a_feature(rng, tmp_path, name, is_time):
    year = rng.integers(1980, 2020, 2000)
    frame = dated_table(rng, year, rng.normal(size=2020)[year]).rename(columns={"date": name})
    study, _ = studied(saved(frame, tmp_path))
    assert ("order_by" in study.labels, name in study.X) == (is_time, not is_time)


@pytest.mark.parametrize("horizon", [1, 6])
def test_a_panel_scores_as_in_scikit_learn_and_its_options_work(rng, tmp_path, horizon):
    frame = shop_panel(rng, 1200, 60, horizon).rename(columns={"date": "the month"})
    path = saved(frame.sort_values("shop"), tmp_path)
    result = run_json(path, *QUICK)
    month = frame["the month"].rank(method="dense") - 1
    X = pd.get_dummies(frame[["a", "b", "shop"]], dtype=float)
    starts = 20 + horizon - 1 + (41 - horizon) * np.arange(6) // 5
    scores = []
    for start, end in pairwise(starts):
        train, test = month <= start - horizon, month.between(start, end - 1)
        scaled = X.assign(**{c: X[c] / X[c][train].std(ddof=0) for c in "ab"})
        scores.append(Ridge().fit(scaled[train], frame.y[train]).score(scaled[test], frame.y[test]))
    assert result["baseline_score"] == pytest.approx(np.mean(scores))

    assert 'a panel of "shop"' in result["notes"][0]
    options = shlex.split(result["notes"][0].partition("pass ")[2])
    assert options == ["--period", "the month", "--asset", "shop"] + ["--horizon", "6"] * (
        horizon > 1
    )
    assert run_json(path, *QUICK, *options)["scoring"] == "ic"


@pytest.mark.parametrize(
    ("options", "gap"),
    [({}, 20), ({"order_by": "date"}, 20), ({"order_by": "date", "horizon": 3}, 3)],
)
def test_overlapping_targets_stop_short_of_each_test(rng, tmp_path, options, gap):
    make = time_series_maker(
        lambda rng, n: np.convolve(rng.normal(size=n + 19), np.ones(20), "valid")
    )
    _, folds = studied(saved(make(rng, 900), tmp_path), **options)
    assert [test.min() - train.max() for train, test in folds] == [gap] * 5


def test_of_several_dates_the_time_is_followed_and_the_others_stay(rng, tmp_path):
    frame = IN_TIME["daily shocks"](rng, 2000)
    born = rng.integers(0, 20_000, 2000)
    frame.insert(0, "born", dates_after(born))
    study, _ = studied(saved(frame.assign(y=frame.y + born / 8000), tmp_path))
    assert (study.labels["order_by"].name, list(study.X)) == ("date", ["born", "a", "b"])


def test_a_chosen_date_stays_a_feature_and_is_still_followed(rng, tmp_path):
    study, _ = studied(saved(shop_panel(rng, 300), tmp_path), features="date,a")
    assert (study.labels["order_by"].name, list(study.X)) == ("date", ["date", "a"])


@pytest.mark.parametrize("options", [{"features": "a,b"}, {"drop": "date,shop,memo"}])
def test_a_date_that_is_no_feature_is_still_followed(rng, tmp_path, options):
    frame = shop_panel(rng, 300).assign(memo=["broken", *range(299)])
    study, _ = studied(saved(frame, tmp_path), **options)
    assert list(study.X) == ["a", "b"]
    assert 'a panel of "shop", so the folds follow "date"' in study.notes[0]


def test_the_birth_date_of_a_recurring_patient_is_no_time(rng):
    people = SHUFFLED["age"](rng, 300).assign(patient_id=np.arange(300.0))
    visits = people.loc[rng.integers(0, 300, 1500)].assign(a=rng.normal(size=1500))
    assert list(ties_of(visits).labels) == ["groups"]
    ties = ties_of(visits.assign(y=visits.y + rng.normal(size=1500) / 10))
    assert not ties.labels
    assert "pass --groups" in ties.notes[-1]


def test_rows_without_a_date_are_left_out_of_folds_in_time(rng, tmp_path):
    frame = IN_TIME["random walk"](rng, 300)
    study, _ = studied(saved(frame.assign(date=frame.date.mask(frame.index < 7)), tmp_path))
    assert len(study.y) == 293
    assert 'Left out for having no "date": 7 rows.' in study.notes


def coarse(rng, kind, n):
    common = rng.normal(size=(n, 1))
    digits = pd.DataFrame(rng.integers(0, 9, (n, 3)))
    X, y = {
        "votes": (2 * common + rng.normal(size=(n, 16)) > 0, common[:, 0] > 0),
        "flags": (pd.get_dummies(digits.astype(str)), digits.sum(axis=1)),
        "derived": (np.hstack([digits, digits // 3, 2 * digits]), digits[0] + digits[1]),
        "mostly zero": (rng.random((n, 60)) < 0.02, rng.random(n) < 0.2),
        "one column": (digits[[0]], digits[0] > 4),
        "ratings": (rng.integers(0, 5, (n, 10)), rng.random(n) < 0.5),
    }[kind]
    return pd.DataFrame(np.asarray(X, float)).add_prefix("x").assign(y=np.asarray(y, float))


@pytest.mark.parametrize("kind", ["votes", "flags", "derived", "mostly zero", "one column"])
@pytest.mark.parametrize("n_rows", [300, 10_000])
def test_rows_that_repeat_by_chance_stay_shuffled(rng, kind, n_rows):
    frame = coarse(rng, kind, n_rows)
    assert frame.duplicated().any()
    assert not ties_of(frame).labels


@pytest.mark.parametrize("options", [{}, {"groups": "batch"}])
def test_copies_in_coarse_values_stay_in_one_fold(rng, tmp_path, options):
    frame = with_copies(rng, coarse(rng, "ratings", 1000), 0.05)
    if options:
        frame["batch"] = rng.integers(0, 500, len(frame))
    study, folds = studied(saved(frame, tmp_path), **options)
    rows = pd.util.hash_pandas_object(study.X, index=False).to_numpy()
    for labels in (rows, frame.get("batch", rows)):
        assert not any(np.isin(labels[test], labels[train]).any() for train, test in folds)


def test_time_identifiers_and_copies_all_hold_and_all_get_a_note(rng, tmp_path):
    frame = IN_TIME["daily shocks"](rng, 2000)
    again = frame.sample(300, random_state=rng)
    frame = pd.concat([frame, again.assign(date=again.date + pd.Timedelta(days=30))])
    frame["case_id"] = [f"c{case}" for case in rng.integers(0, 9000, len(frame))]
    study, folds = studied(saved(frame, tmp_path))
    rows = frame.iloc[study.y.index]
    for train, test in ((rows.iloc[train], rows.iloc[test]) for train, test in folds):
        assert train.date.max() < test.date.min()
        assert train.merge(test, on=["a", "b", "y"]).empty
        assert train.merge(test, on="case_id").empty
    for words in ('follow "date"', 'same "case_id"', "Copies"):
        assert any(words in note for note in study.notes)


def test_folds_in_time_get_no_advice_to_shuffle(rng, tmp_path):
    frame = IN_TIME["autoregression"](rng, 900).assign(level=np.linspace(5, 6, 900))
    X, y = frame[["a", "level"]], frame.y
    in_time, in_order = (
        sw.cross_importance(Ridge(), X, y, cv=cv).notes for cv in (TimeSeriesSplit(), KFold())
    )
    for notes in (run_json(saved(frame, tmp_path), *QUICK)["notes"], in_time, in_order):
        text = " ".join(notes)
        assert "part of the range of" in text
        assert "similar errors" in text
        assert text.count("merely sorted") == (1 if notes is in_order else 0)


def test_grades_with_a_rare_one_are_a_regression(rng, tmp_path):
    frame = pd.DataFrame({"a": rng.normal(size=1000)})
    frame["y"] = frame.a.round().clip(-1, 1).mask(frame.a.rank() > 995, 2) + 7
    done = command("run", saved(frame, tmp_path), *QUICK)
    assert 'Regression on "y", since 9 has 5 rows' in done.err
    assert "signal" in done.out


def test_each_fold_of_groups_has_the_rare_class(rng, tmp_path):
    frame = dated_table(rng, np.zeros(600), 0).drop(columns="date")
    frame["y"] = np.where(frame.index < 5, "rare", np.where(frame.a > 0, "up", "down"))
    study, folds = studied(saved(with_copies(rng, frame, 0.5), tmp_path))
    assert [study.y.iloc[test].nunique() for _, test in folds] == [3] * 5


@pytest.mark.parametrize("model", ["boosting", "linear"])
def test_folds_in_time_join_up_until_each_has_every_class(rng, tmp_path, model):
    frame = IN_TIME["trend"](rng, 300)
    is_rare = frame.index.isin([110, 120, 200, 290])
    frame["y"] = np.where(is_rare, "rare", np.where(frame.a > 0, "up", "down"))
    path = saved(frame, tmp_path)
    _, folds = studied(path, order_by="date")
    assert [(test.min(), test.max()) for _, test in folds] == [(140, 219), (220, 299)]
    assert run_json(path, *QUICK, "--order-by", "date", "--model", model)["n_rows"] == 160


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: {"y": f.y.mask(f.index == 3, np.inf)}, "", "an infinite value"),
        (lambda f: {"y": f.y * 1e200}, "", "too large to fit"),
        (lambda f: {"y": np.where(f.index < 2, "x", "z")}, "--groups date", '"x" has 1 group'),
        (lambda f: {"y": f.shop == "s1"}, "--groups shop", "has 1 group, too few"),
        (lambda f: {"y": f.index > 200}, "--order-by date", "every class both before and after"),
        (lambda f: {"y": f.index > 200}, "--period date --horizon 1", "only class"),
        (lambda f: {}, "--groups shop --cv 11", "10 groups cannot make 11 folds"),
        (lambda f: {}, "--cv 400", "no room for 400 folds"),
        (lambda f: {"a": f.a.where(f.index > 200)}, "--order-by date --features a", "is empty"),
    ],
)
def test_data_that_cannot_be_folded_or_fitted_gets_its_cause(
    rng, tmp_path, change, options, message
):
    frame = shop_panel(rng, 300)
    path = saved(frame.assign(**change(frame)), tmp_path)
    assert message in error_of("run", path, *QUICK, *options.split())


@pytest.mark.parametrize("model", ["boosting", "forest", "linear"])
def test_huge_features_are_fitted(rng, tmp_path, model):
    frame = dated_table(rng, np.zeros(200), 0).drop(columns="date")
    frame = frame.assign(a=frame.a * 1e200, b=frame.b.mask(frame.index == 4, 1e308))
    result = run_json(saved(frame, tmp_path), *QUICK, "--model", model, "--cv", 2)
    assert importances(result)["a"] > 0.4
    assert 'missing in "b"' in result["notes"][0]


@pytest.mark.parametrize("model", ["boosting", "forest"])
def test_the_models_go_by_the_order_of_levels_not_by_their_spelling(rng, model):
    codes = rng.integers(-1, 8, 120)
    y, predictions = rng.normal(size=9)[codes] + rng.normal(size=120), []
    for levels in ("abcdefgh", "aBcDeFgH"):
        X = pd.DataFrame({"level": pd.Categorical.from_codes(codes, list(levels))})
        fitted = Recipe(model, X, False, 0).build(list(X)).fit(X, y)
        predictions.append(np.column_stack([fitted[0].transform(X), fitted.predict(X)]))
    np.testing.assert_allclose(*predictions)


def test_a_stated_horizon_counts_an_entitys_own_steps(rng, tmp_path):
    days = pd.date_range("2020", periods=280)
    frame = pd.MultiIndex.from_product([days, list("ABCDEF")], names=["date", "shop"]).to_frame()
    frame = frame[(frame.shop < "D") | (frame.date.dt.day_of_week < 5)].reset_index(drop=True)
    frame[["a", "y"]] = rng.normal(size=(len(frame), 2))
    study, folds = studied(saved(frame, tmp_path), order_by="date", horizon=10)
    dates = study.labels["order_by"]
    assert {(dates.iloc[test].min() - dates.iloc[train].max()).days for train, test in folds} == {
        14
    }
