"""Results side by side, and the gap between two."""

import pickle

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from support import make_panel

import shufflewise as sw
from shufflewise._utils.errors import BadInput, BadType


@pytest.fixture(scope="module")
def train_and_test():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["real", "noise", "flat"]).assign(flat=0)
    y = X.real + rng.normal(size=1200)
    model = RandomForestRegressor(20, random_state=0).fit(X[:600], y[:600])
    halves = {"train": slice(600), "test": slice(600, None)}
    return sw.compare(
        {
            name: sw.permutation_importance(model, X[rows], y[rows], random_state=0)
            for name, rows in halves.items()
        }
    )


def test_training_against_test_rows_names_what_is_overfitted(train_and_test):
    frame = train_and_test.to_frame()
    assert list(frame) == ["train", "test", "gap", "gap_low", "gap_high"]
    assert_allclose(frame.gap, frame.train - frame.test)
    errors = np.hypot(*(each.to_frame().std_error[frame.index] for each in train_and_test.values()))
    assert_allclose(frame.gap_high - frame.gap, stats.t.ppf(0.975, 90) * errors, rtol=0.02)
    text = " ".join(repr(train_and_test).split())
    [overfitted] = [each for each in text.split(" - ") if each.startswith("Overfitted")]
    assert '"noise"' in overfitted
    assert '"flat"' not in overfitted
    assert "independent rows" in text
    assert "Overfitted" not in repr(
        sw.compare(dict(zip("ab", train_and_test.values(), strict=True)))
    )


def test_several_scores_are_still_a_dict(data):
    results = sw.permutation_importance(Ridge().fit(*data), *data, scoring=["r2", "ic"])
    assert isinstance(results, sw.Comparison)
    assert dict(results) == {"r2": results["r2"], "ic": results["ic"]}
    assert results.to_frame()["gap"].isna().all()
    assert "gap" not in repr(results)
    again = pickle.loads(pickle.dumps(results))
    assert (repr(again), again.kind) == (repr(results), "score")
    assert b"_result" not in pickle.dumps(results)


def test_features_are_matched_by_name():
    one = sw.Importance.from_scores(1, {"a": [0.5], ("b", 1): [0.9], 3: [0.8]})
    other = sw.Importance.from_scores(1, {3: [0.9], "a": [0.2], "d": [1]})
    frame = sw.compare({1: one, (2, 2): other}).to_frame()
    assert list(frame.index) == ["a", 3, ("b", 1), "d"]
    assert_allclose(frame["gap"], [-0.3, 0.1, np.nan, np.nan])
    assert "cannot be told from noise" in repr(sw.compare({1: one, (2, 2): other}))


def test_two_models_of_one_panel_are_compared_period_by_period():
    X, y = make_panel(60, 30)
    options = {"period": "month", "asset": "ticker", "random_state": 0, "cv": 3}
    pair = sw.compare(
        {alpha: sw.cross_importance(Ridge(alpha), X, y, **options) for alpha in (1, 99)}
    )
    frame, own = pair.to_frame(), pair[1].to_frame()
    top = frame.index[0]
    assert frame.gap_high[top] - frame.gap[top] < (own.ci_high[top] - own.importance[top]) / 3
    assert "period by period" in " ".join(repr(pair).split())


@pytest.mark.parametrize("n_results", [2, 3, 40])
def test_users_text_stays_text_in_the_plot_and_on_the_page(n_results):
    nasty = "<script>$\\frac$ _"
    result = sw.Importance.from_scores(1, {nasty: [0.5, 0.4], "b": [1, 1]}, scoring=nasty)
    comparison = sw.compare({f"{nasty}{j}": result for j in range(n_results)})
    ax = comparison.plot(ax=Figure().subplots())
    assert ax.get_yticklabels()[0].get_text() == nasty
    for html in (comparison.to_html(title=nasty), comparison._repr_html_()):
        page = BeautifulSoup(html, "html.parser")
        assert all(nasty[-6:] not in each.text for each in page("script"))
        assert [each.text for each in page.thead("th")][1:3] == [f"{nasty}0", f"{nasty}1"]
    assert BeautifulSoup(result.to_html(title=nasty), "html.parser").h1.text == nasty


def test_the_page_opens_with_what_differs_and_records_the_model(train_and_test):
    page = BeautifulSoup(train_and_test.to_html(), "html.parser")
    assert page.select_one(".answer p").text.startswith("Overfitted")
    setup = {name.text: name.find_next("dd").text for name in page("dt")}
    assert setup["settings"] == "n_estimators=20, random_state=0"
    assert setup["library"].startswith("scikit-learn 1.")


def test_what_cannot_be_compared_is_refused(train_and_test):
    one = train_and_test["test"]
    for results, message in [
        ([one, one], "map names"),
        (one, "map names"),
        ({"a": train_and_test}, "Pick one"),
    ]:
        with pytest.raises(BadType, match=message):
            sw.compare(results)
    with pytest.raises(BadInput, match="at least two"):
        sw.compare({"a": one})


def test_the_answer_says_which_way_the_leaders_act_and_the_figures_stand_by_the_marks(data):
    X = data[0]
    y = 40 * X.a - X.b + np.random.default_rng(0).normal(size=len(X)) / 9
    options = {"features": ["a", "b"], "scoring": "neg_mean_absolute_error", "effects": True}
    result = sw.permutation_importance(Ridge(1e-6).fit(X, y), X, y, **options)
    page = BeautifulSoup(result.to_html(), "html.parser")
    assert "rises with “a”, and falls with “b”" in page.select_one(".answer").text
    assert "Which way each feature acts" in [each.text for each in page("h2")]
    [figures] = result.plot(ax=Figure().subplots()).child_axes
    shown = [float(each.get_text().replace(",", "")) for each in figures.get_yticklabels()]
    assert_allclose(shown, result.importances_mean, atol=0.005)


def test_a_feature_that_one_side_could_not_measure_has_no_gap(data):
    X, y = np.round(data[0]), data[1]
    model = Ridge().fit(X, y)
    strata = {"all": None, "within": np.asarray(X)[:, 0]}
    pair = sw.compare({k: sw.permutation_importance(model, X, y, within=strata[k]) for k in strata})
    gaps = pair.to_frame()["gap"]
    assert list(gaps.index[gaps.isna()]) == pair["all"].feature_names[:1]
