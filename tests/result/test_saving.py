"""Results as JSON files."""

import datetime as dt
import json
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor
from support import make_panel, run_json

import shufflewise as sw
from shufflewise._utils.errors import BadInput, BadType

FIRST_VERSION = Path(__file__).with_name("saved_version_1.json")


def assert_same(one, other):
    assert type(one) is type(other) or isinstance(one, np.generic | str)
    if is_dataclass(one):
        for field in fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, dict):
        assert_same([*one.items()], [*other.items()])
        assert getattr(one, "__dict__", None) == getattr(other, "__dict__", None)
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other, check_exact=True, check_freq=False)
    elif isinstance(one, pd.Series):
        pd.testing.assert_series_equal(one, other, check_exact=True, check_freq=False)
    elif isinstance(one, np.ndarray):
        np.testing.assert_array_equal(one, other, strict=True)
    else:
        assert one is other or one == other or (one != one and other != other)
        assert getattr(one, "tzinfo", None) == getattr(other, "tzinfo", None)


def assert_survives(result, folder):
    result.save(folder / "result.json")
    json.loads((folder / "result.json").read_text(), parse_constant=pytest.fail)
    loaded = sw.load(folder / "result.json")
    assert_same(result, loaded)
    assert repr(loaded) == repr(result)


MOMENTS = st.datetimes(
    dt.datetime(1980, 1, 1),
    dt.datetime(2100, 1, 1),
    timezones=st.sampled_from([None, ZoneInfo("Asia/Tokyo")]),
)
LABELS = st.recursive(
    st.one_of(
        *(
            st.text(max_size=5),
            st.integers(),
            st.floats(allow_nan=False),
            st.booleans(),
            st.uuids(),
        ),
        *(st.binary(max_size=3), st.dates(), st.times(), MOMENTS, MOMENTS.map(pd.Timestamp)),
        st.decimals(allow_nan=False),
        st.timedeltas(dt.timedelta(-999), dt.timedelta(999)).map(pd.Timedelta),
        st.integers(0, 999).map(lambda n: pd.Period(ordinal=n, freq="Q")),
        st.integers(0, 9).map(lambda n: pd.Interval(n, n + 1)),
    ),
    lambda inner: st.tuples(inner, inner),
    max_leaves=2,
)


@given(
    st.sets(LABELS, min_size=1, max_size=4).map(list),
    st.sets(LABELS, min_size=2, max_size=3),
    st.integers(0, 99),
)
@settings(max_examples=3 * settings().max_examples)
def test_any_names_and_numbers_survive(tmp_path_factory, names, keys, seed):
    rng = np.random.default_rng(seed)
    scores = {name: rng.normal(size=3) * 10.0 ** rng.integers(-30, 30) for name in names}
    result = sw.Importance.from_scores(rng.normal(), scores)
    folder = tmp_path_factory.getbasetemp()
    assert_survives(result, folder)
    assert_survives(sw.compare(dict.fromkeys(keys, result)), folder)


CALENDARS = {
    "zoned": pd.date_range("2020", periods=30, freq="MS", tz="Europe/Paris"),
    "periods": pd.period_range("2020", periods=30, freq="M"),
    "dates": pd.Index(pd.date_range("2020", periods=30).date),
    "numbers": pd.Index(range(30)),
    "text": pd.date_range("2020", periods=30, freq="MS").strftime("%Y-%m"),
    "ordered": pd.CategoricalIndex(range(30), ordered=True),
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_a_panels_results_survive(tmp_path, calendar):
    X, y = make_panel(30, 12)
    period = CALENDARS[calendar][pd.factorize(X.pop("month"), sort=True)[0]]
    X = X.select_dtypes("number").assign(twin=lambda X: 2 * X.iloc[:, 0])
    model = DecisionTreeRegressor(max_depth=3).fit(X, y)
    assert_survives(
        sw.permutation_importance(model, X, y, period=period, scoring=["ic", "r2"]), tmp_path
    )


def test_folds_and_a_conditional_result_with_effects_and_segments_survive(tmp_path, data):
    X = data[0].assign(flag=data[1] > 0, gappy=data[1].where(data[1] > 0))
    model = DecisionTreeRegressor(max_depth=3)
    result = sw.cross_importance(model, X, data[1], method="conditional", effects=True)
    segments = sw.Comparison({None: result, 1.5: result}, "segment", ["Too small."])
    assert_survives(replace(result, segments=segments), tmp_path)


def test_the_commands_json_loads(tmp_path, data):
    data[0].assign(y=data[1]).to_csv(tmp_path / "rows.csv", index=False)
    options = ["--target", "y", "--model", "linear", "--out", tmp_path / "out.json"]
    printed = run_json(tmp_path / "rows.csv", *options)
    assert printed.items() < json.loads((tmp_path / "out.json").read_text()).items()
    frame = sw.load(tmp_path / "out.json").to_frame()
    assert frame.importance.to_dict() == {
        each["feature"]: each["importance"] for each in printed["features"]
    }


def test_a_file_of_the_first_version_loads_whole():
    loaded, summary = sw.load(FIRST_VERSION), json.loads(FIRST_VERSION.read_text())
    for each in summary["results"]:
        expected = pd.DataFrame(each["features"]).set_index("feature")
        found = loaded[each["name"]].to_frame()
        expected = expected.fillna(np.nan).astype(found.dtypes)
        pd.testing.assert_frame_equal(found, expected, check_index_type=False)
        baselines = [own.baseline_score for own in loaded[each["name"]].segments.values()]
        assert baselines == [own["baseline_score"] for own in each["segments"]["results"]]
        assert loaded[each["name"]].notes == each["notes"]
    assert "Which way each feature acts" in loaded["panel"].to_html()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-200], "damaged, or is not JSON"),
        (lambda text: "[" * 100_000, "damaged, or is not JSON"),
        (lambda text: "[1]", "holds no saved result"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "Upgrade shufflewise"),
        (lambda text: text.replace('"version": 1', '"version": "1"'), "no version"),
        (lambda text: text.replace('"array"', '"eval"'), "damaged: KeyError"),
        (
            lambda text: text.replace('"feature_names": [', '"feature_names": [1, '),
            "differ in size",
        ),
    ],
)
def test_a_damaged_or_newer_file_is_named_as_that(tmp_path, change, message):
    (tmp_path / "bad.json").write_text(change(FIRST_VERSION.read_text()))
    with pytest.raises(BadInput, match=message):
        sw.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("place", "value", "part"),
    [
        (("segments", "results", 1, 1, "errors"), [1], "errors"),
        (("segments", "results", 0, 1, "scoring"), [], "the texts"),
        (("segments", "results", 0, 1, "determined"), {"array": ["bool", [0], []]}, "determined"),
        (("feature_names", 0), "another", "feature_names"),
        (("share_moved",), 1, "share_moved"),
        (("importances", "array", 2, 3), 1e308, "importances"),
        (("effects", "frame", 1, "index", 2, 0), 0, "effects"),
        (("importances", "array", 2, 3), {"float": ["inf"]}, "importances"),
        (("effect_shares",), None, "effects"),
    ],
)
def test_a_part_that_would_fail_only_later_is_refused_at_once(tmp_path, place, value, part):
    document = json.loads(FIRST_VERSION.read_text())
    holder = document["saved"]["results"][0][1]
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(BadInput, match=f"is damaged.* {part}$"):
        sw.load(tmp_path / "bad.json")


def test_the_effect_of_a_column_whose_name_is_missing_survives(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=[1.5, np.nan])
    model = DecisionTreeRegressor().fit(X, X[1.5])
    assert_survives(sw.permutation_importance(model, X, X[1.5], effects=True), tmp_path)


def test_a_label_that_cannot_be_saved_leaves_the_old_file(tmp_path):
    (tmp_path / "old.json").write_text("old")
    with pytest.raises(BadType, match="type Colour cannot be saved"):
        sw.Importance.from_scores(1, {Enum("Colour", "red").red: [0]}).save(tmp_path / "old.json")
    assert (tmp_path / "old.json").read_text() == "old"
