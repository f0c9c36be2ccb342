from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, RepeatedKFold, check_cv
from support import Formula

import shufflewise as sw

INTERVALS = ["std_error", "ci_low", "ci_high", "p_value", "q_value"]
STRONG, WEAK, NOISE = "x0", "x1", ["x2", "x3", "x4"]
MODELS = {"regression": Ridge(), "classification": LogisticRegression()}
SCORES = {
    "regression": {
        "neg_mean_squared_error": lambda y, p: -metrics.mean_squared_error(y, p),
        "neg_root_mean_squared_error": lambda y, p: -metrics.root_mean_squared_error(y, p),
        "neg_mean_absolute_error": lambda y, p: -metrics.mean_absolute_error(y, p),
        "r2": metrics.r2_score,
        "ic": lambda y, p: stats.spearmanr(y, p).statistic,
        "pearson_ic": lambda y, p: stats.pearsonr(y, p).statistic,
    },
    "classification": {
        "neg_log_loss": lambda y, p: -metrics.log_loss(y, p),
        "neg_brier_score": lambda y, p: -metrics.brier_score_loss(y, p),
        "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
        "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p > 0.5),
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
    },
}


def draw(task, n_rows, rng):
    """One strong feature, one weak and three of noise. A tenth of the classes are positive."""
    X = rng.normal(size=(n_rows, 5))
    if task == "regression":
        return X, X[:, 0] + 0.15 * X[:, 1] + rng.normal(size=n_rows)
    return X, rng.binomial(1, special.expit(2 * X[:, 0] + 0.6 * X[:, 1] - 3.4))


def leaning_on_noise(task, rng):
    """A model that uses the noise, so that shuffling it moves the score either way."""
    model = clone(MODELS[task]).fit(*draw(task, 20_000, rng))
    model.coef_[..., 2:] = [0.05, -0.1, 0.2]
    return model


def true_drops(task, model, rng, n_rows=100_000):
    """The strong feature's drop in each score, by scikit-learn and SciPy on many new rows."""
    X, y = draw(task, n_rows, rng)
    shuffled = np.c_[rng.permutation(X[:, 0]), X[:, 1:]]
    predict = model.predict if task == "regression" else lambda X: model.predict_proba(X)[:, 1]
    before, after = predict(X), predict(shuffled)
    return pd.Series({name: f(y, before) - f(y, after) for name, f in SCORES[task].items()})


def rates(runs, truth):
    """By score, the percentage of runs that flag noise, cover the truth and find the weak one."""
    outcomes = []
    for results in runs:
        for score, result in results.items():
            frame = result.to_frame()
            is_found = frame.p_value < 0.05
            is_covered = frame.ci_low[STRONG] <= truth[score] <= frame.ci_high[STRONG]
            outcomes.append((score, is_found[NOISE].mean(), is_covered, is_found[WEAK]))
    table = pd.DataFrame(outcomes, columns=["score", "false_positives", "coverage", "power"])
    return 100 * table.groupby("score").mean()


def paired_t_test(task, model, X, y, rng):
    """The weak feature's p-value, from each row's mean rise in loss over five shuffles."""

    def losses(X):
        if task == "regression":
            return (model.predict(X) - y) ** 2
        return -model.predict_log_proba(X)[np.arange(len(y)), y]

    after = [losses(np.c_[X[:, 0], rng.permutation(X[:, 1]), X[:, 2:]]) for _ in range(5)]
    return stats.ttest_rel(np.mean(after, axis=0), losses(X), alternative="greater").pvalue


@pytest.mark.parametrize("task", SCORES)
def test_held_out_intervals_are_calibrated(task):
    """The bounds allow for the error of so few runs. `make calibrate` holds the exact targets."""
    rng, scoring = np.random.default_rng(0), list(SCORES[task])
    model = leaning_on_noise(task, rng)
    samples = [draw(task, 600, rng) for _ in range(120)]
    runs = [
        sw.permutation_importance(model, X, y, scoring=scoring, random_state=seed)
        for seed, (X, y) in enumerate(samples)
    ]
    found = rates(runs, true_drops(task, model, rng))
    assert found.false_positives.mean() < 7
    assert 90 < found.coverage.mean() < 99
    rival = 100 * np.mean([paired_t_test(task, model, X, y, rng) < 0.05 for X, y in samples])
    assert rival > 40
    assert found.power[scoring[0]] > rival - 9


@pytest.mark.parametrize("task", SCORES)
def test_cross_validated_intervals_are_calibrated(task):
    """The intervals are for the mean drop of the folds' own models."""
    rng, scoring = np.random.default_rng(1), list(SCORES[task])
    outcomes, rival = [], []
    for seed in range(25):
        X, y = draw(task, 600, rng)
        folds = list(check_cv(3, y, classifier=task == "classification").split(X, y))
        run = sw.cross_importance(MODELS[task], X, y, cv=folds, scoring=scoring, random_state=seed)
        models = [clone(MODELS[task]).fit(X[train], y[train]) for train, _ in folds]
        outcomes.append(rates([run], sum(true_drops(task, m, rng, 5000) for m in models) / 3))
        # The rival is Nadeau and Bengio's corrected t-test across the folds.
        drops = run[scoring[0]].by_split[WEAK]
        rival.append(stats.t.sf(drops.mean() / np.sqrt(drops.var() * (1 / 3 + 1 / 2)), 2) < 0.05)
    found = sum(outcomes) / len(outcomes)
    assert found.false_positives.mean() < 7
    assert found.coverage.mean() > 90
    assert found.power[scoring[0]] > 100 * np.mean(rival) > 0


def test_groups_make_related_rows_count_once():
    rng, groups = np.random.default_rng(2), np.arange(50).repeat(20)
    model = leaning_on_noise("regression", rng)
    truth = true_drops("regression", model, rng)
    samples = []
    for _ in range(100):
        X, y = draw("regression", 1000, rng)
        shared_X, shared_y = draw("regression", 50, rng)
        samples.append(((X + shared_X[groups]) / np.sqrt(2), (y + shared_y[groups]) / np.sqrt(2)))

    def rates_with(groups, samples):
        options = {"scoring": ["r2", "ic"], "groups": groups, "random_state": 0}
        return rates(
            [sw.permutation_importance(model, *each, **options) for each in samples], truth
        )

    found = rates_with(groups, samples)
    assert found.false_positives.max() < 9
    assert found.coverage.min() > 88
    # The design has teeth: with each row as a group of its own, the intervals are far too narrow.
    assert rates_with(np.arange(1000), samples[:30]).coverage.max() < 75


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
    # A jackknife over ten blocks is off by a quarter in one sample, so compare many.
    rng, asked, built_in = np.random.default_rng(1), [], []
    for _ in range(30):
        X = pd.DataFrame(rng.normal(size=(240, 4)), columns=list("abcd"))
        y = model.predict(X) + rng.normal(size=240)
        measure = partial(sw.permutation_importance, model, X, y, features=["a"], **options)
        asked.append(measure(scoring=scoring, intervals=True).to_frame().std_error)
        built_in.append(measure(scoring="neg_mean_squared_error").to_frame().std_error)
    assert 0.95 < np.mean(asked) / np.mean(built_in) < 1.2  # It errs on the side of caution.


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


def test_the_error_in_small_strata_is_near_the_scatter_of_fresh_samples():
    def rows(seed):
        X, noise = np.split(np.random.default_rng(seed).normal(size=(6000, 2)), 2, axis=1)
        return X, (X + noise).ravel()

    model, pairs = LinearRegression().fit(*rows(0)), np.arange(6000) // 2
    frame = pd.concat(
        sw.permutation_importance(model, *rows(seed), within=pairs, random_state=seed).to_frame()
        for seed in range(1, 61)
    )
    assert 0.9 < frame.std_error.mean() / frame.importance.std() < 1.6
