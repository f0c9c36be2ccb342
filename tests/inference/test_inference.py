import calibration
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, RepeatedKFold
from support import Formula

import shufflewise as sw
from shufflewise._metrics import BUILT_IN
from shufflewise._metrics.base import Target, WholeSampleMetric

INTERVALS = ["std_error", "ci_low", "ci_high", "p_value", "q_value"]


@pytest.mark.parametrize("task", calibration.SCORES)
def test_a_quick_simulation_is_calibrated(task):
    """The bounds allow for the error of so few runs. The benchmark holds the exact targets."""
    for rows in (
        calibration.held_out(task, 600, 120),
        calibration.cross_validated(task, 600, 25, n_folds=3),
    ):
        table = calibration.percentages(rows)
        assert table["false positives"].mean() < 7
        assert table["coverage"].mean() > 90
        loss = table.loc[calibration.MEAN_LOSS[task]]
        assert loss["power"] > loss["rival's power"] - 100 / np.sqrt(len(rows))


def test_groups_make_related_rows_count_once():
    table = calibration.percentages(calibration.grouped(100))
    assert table["false positives"].max() < 9
    assert table["coverage"].min() > 88


@pytest.mark.parametrize(
    "name", [name for name, kind in BUILT_IN.items() if issubclass(kind, WholeSampleMetric)]
)
@pytest.mark.parametrize("decimals", [0, 9])
def test_a_rows_influence_is_the_slope_of_the_score_in_its_weight(name, decimals):
    rng, kind = np.random.default_rng(0), BUILT_IN[name]
    y, weights = (
        rng.integers(0, 2 if name in ("f1", "roc_auc", "roc_auc_ovr_weighted") else 3, 40),
        rng.random(40) + 0.5,
    )
    classes = None if name.endswith("ic") else np.unique(y)
    response = kind.responses(Target(y, y, None, classes))[-1]
    shape = (2, 40, len(classes)) if response == "predict_proba" else (2, 40)
    predictions = (
        rng.choice(y, shape) if response == "class" else rng.normal(size=shape).round(decimals)
    )

    def score(weights, influence=None):
        return kind(Target(y, y, weights, classes), response).evaluate(predictions, influence)

    influence = np.zeros((2, 40))
    base = score(weights, influence)
    slopes = [(score(weights + 1e-6 * nudge) - base) / 1e-6 * weights.sum() for nudge in np.eye(40)]
    assert_allclose(influence, np.transpose(slopes), atol=1e-4)


def test_the_columns_follow_from_the_standard_error(data):
    X, y = data[0].assign(unused=data[0].d ** 2), data[1]
    model = Lasso(0.3).fit(X, y)
    frame = sw.permutation_importance(model, X, y, random_state=0).to_frame()
    assert list(frame.verdict) == ["signal"] * 3 + ["within noise"] * 2
    assert frame.loc["unused", ["importance", "std_error", "p_value"]].tolist() == [0, 0, 1]
    assert_allclose(frame.ci_high - frame.importance, 2.01 * frame.std_error, rtol=1e-3)
    assert_allclose(frame.q_value, stats.false_discovery_control(frame.p_value))


def test_intervals_leave_the_importances_alone(data):
    on, off = (
        sw.permutation_importance(Ridge().fit(*data), *data, random_state=0, intervals=flag)
        for flag in ("auto", False)
    )
    assert_array_equal(on.importances, off.importances)
    assert off.to_frame()[INTERVALS].isna().all(axis=None)
    assert not off.notes


@pytest.mark.parametrize("needs_model", [True, False])
def test_a_custom_scorer_gets_intervals_on_request(data, needs_model):
    scorer = metrics.make_scorer(lambda y, predicted: -np.mean((y - predicted) ** 2))
    scoring = (lambda *arguments: scorer(*arguments)) if needs_model else scorer
    model, options = Ridge().fit(*data), {"random_state": 0}
    unasked = sw.permutation_importance(model, *data, scoring=scoring, **options)
    assert set(unasked.to_frame().verdict) == {"untested"}
    assert "intervals=True" in unasked.notes[0]
    asked = sw.permutation_importance(
        model, *data, scoring=scoring, intervals=True, **options
    ).to_frame()
    built_in = sw.permutation_importance(
        model, *data, scoring="neg_mean_squared_error", **options
    ).to_frame()
    assert_allclose(asked.std_error, built_in.std_error, rtol=0.6)


@pytest.mark.parametrize(
    ("n_rows", "options", "why"),
    [
        (12, {}, "at least 30 rows"),
        (240, {"groups": np.arange(240) % 4}, "at least 10 groups"),
        (240, {"sample_weight": np.r_[1e6, np.ones(239)]}, "too few independent rows"),
    ],
)
def test_no_interval_is_invented(data, n_rows, options, why):
    result = sw.permutation_importance(
        Ridge().fit(*data), data[0][:n_rows], data[1][:n_rows], **options
    )
    assert result.to_frame()[INTERVALS].isna().all(axis=None)
    assert set(result.to_frame().verdict) == {"untested"}
    assert why in result.notes[0]


def test_nor_for_a_rare_class_or_one_group_a_fold(data):
    X, y = data
    rare = y > y.nlargest(4).min()
    result = sw.permutation_importance(
        LogisticRegression().fit(X, rare), X, rare, scoring="roc_auc"
    )
    assert "outside the largest class" in result.notes[0]
    result = sw.cross_importance(Ridge(), X, y, groups=np.arange(240) % 12, cv=LeaveOneGroupOut())
    assert set(result.to_frame().verdict) == {"untested"}


def test_repeating_the_folds_does_not_shrink_the_errors(data):
    once, often = (
        sw.cross_importance(Ridge(), *data, cv=cv, random_state=0).to_frame().std_error["a"]
        for cv in (KFold(3), RepeatedKFold(n_splits=3, n_repeats=9, random_state=0))
    )
    assert often == pytest.approx(once, rel=0.25)


def test_notes_appear_only_where_they_apply(data):
    X, y = data

    def notes(model, X, y, **options):
        return " ".join(sw.permutation_importance(model, X, y, random_state=0, **options).notes)

    assert not notes(Ridge().fit(X, y), X, y)
    assert "no better than chance" in notes(Ridge().fit(X, y), X, y.to_numpy()[::-1])
    assert "no better than chance" in notes(Formula(lambda X: X.d), X, y > 0, scoring="roc_auc")
    forest = RandomForestClassifier(30, random_state=0).fit(X, y > 0)
    assert "near perfect" in notes(forest, X, y > 0)
    twinned = X.assign(e=X.a * 2)
    assert '"a", "e"' in notes(Ridge().fit(twinned, y), twinned, y)
    assert not notes(Ridge().fit(twinned, y), twinned, y, feature_groups="auto")


def test_from_scores():
    result = sw.Importance.from_scores(0.80, {"volatility": [0.62, 0.66, 0.64, 0.65, 0.68]})
    row = result.to_frame().loc["volatility"]
    assert result.baseline_score - row.importance == pytest.approx(0.65)
    assert (round(row.importance, 3), round(row.spread, 3), row.verdict) == (
        0.15,
        0.022,
        "untested",
    )
    assert "volatility" in str(result)
    for scores in ({}, {"a": [1, 2], "b": [1]}, {"a": []}, {"a": [np.nan]}):
        with pytest.raises(ValueError, match="score"):
            sw.Importance.from_scores(0.8, scores)


def test_a_pandas_index_of_tuples_names_features(data):
    X = data[0].set_axis(pd.MultiIndex.from_product([["p", "q"], [1, 2]]), axis=1)
    assert sw.permutation_importance(Ridge().fit(X, data[1]), X, data[1]).to_frame().index[0] == (
        "p",
        1,
    )


def test_swapped_classes_are_pointed_out():
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] + X[:, 2] > 0
    model = LogisticRegression().fit(X[:, :2], y)
    right, swapped = (
        " ".join(sw.permutation_importance(model, X[:, :2], each, scoring="roc_auc").notes)
        for each in (y, ~y)
    )
    assert "classes in y" in swapped
    assert "classes in y" not in right
