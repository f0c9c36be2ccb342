"""Each family of scores, in the places that use one: notes, panels, exact mode and the selector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from support import (
    SCORES_OF_CLASSES,
    SCORES_OF_LABEL_SETS,
    SCORES_OF_NUMBERS,
    SCORES_OF_TWO_CLASSES,
)

import shufflewise as sw

PINBALL = make_scorer(metrics.mean_pinball_loss, alpha=0.6)
KAPPA = make_scorer(metrics.cohen_kappa_score)
HINGE = make_scorer(metrics.hinge_loss, response_method="decision_function")
TWO = [*SCORES_OF_TWO_CLASSES, "matthews_corrcoef", "d2_brier_score", KAPPA, HINGE]
OF_SETS = [*SCORES_OF_LABEL_SETS, "accuracy", "recall_micro", "precision_macro", "roc_auc"]
# By task: the target from two noisy signals, a model, and the scores.
TASKS = {
    "numbers": (
        lambda a, b: np.exp(a / 3),
        PoissonRegressor(alpha=0),
        [*SCORES_OF_NUMBERS, PINBALL],
    ),
    "columns": (lambda a, b: np.c_[a, 9 * b], Ridge(), ["r2", "explained_variance", PINBALL]),
    "two": (lambda a, b: 1 * (a > 0.5), LogisticRegression(), TWO),
    "three": (lambda a, b: np.digitize(a, [0, 2]), LogisticRegression(), SCORES_OF_CLASSES),
    "sets": (
        lambda a, b: 1 * (np.c_[a, b, -a] > 0),
        OneVsRestClassifier(LogisticRegression()),
        OF_SETS,
    ),
}


def make(task, n_rows=600):
    """Only the first of three features is real."""
    rng, (target, model, scores) = np.random.default_rng(0), TASKS[task]
    X = rng.normal(size=(n_rows, 3))
    y = target(*(2 * X[:, 0] + rng.normal(size=(2, n_rows))))
    return model.fit(X, y), X, y, {str(score): score for score in scores}


@pytest.mark.parametrize("task", TASKS)
def test_only_a_model_without_skill_is_said_to_be_no_better_than_chance(task):
    model, X, y, scoring = make(task)
    for name, result in sw.permutation_importance(
        model, X, y, scoring=scoring, random_state=0
    ).items():
        assert not any("chance" in note or "perfect" in note for note in result.notes), name
    for name, result in sw.permutation_importance(
        model, X[::-1], y, scoring=scoring, random_state=0
    ).items():
        assert any("no better than chance" in note for note in result.notes), name


@pytest.mark.parametrize("task", ["numbers", "two", "three"])
def test_a_panel_scores_each_period_as_scikit_learn_does(task):
    model, X, y, scoring = make(task, 240)
    period = np.arange(240) // 80
    results = sw.permutation_importance(model, X, y, scoring=scoring, period=period, horizon=1)
    for name, scorer in scoring.items():
        expected = [get_scorer(scorer)(model, X[period == t], y[period == t]) for t in range(3)]
        assert_allclose(results[name].baseline_by_split, expected, err_msg=name)


@pytest.mark.parametrize(
    ("task", "score"),
    [
        *(("numbers", each) for each in (None, PINBALL, "neg_mean_squared_log_error")),
        ("columns", "r2"),
        ("two", HINGE),
        ("three", "d2_log_loss_score"),
        ("sets", "f1_samples"),
    ],
)
def test_exact_mode_is_the_mean_over_every_donor(task, score):
    model, X, y, _ = make(task, 40)
    scorer = metrics.check_scoring(model, score)
    shifted = (np.c_[np.roll(X[:, 0], step), X[:, 1:]] for step in range(40))
    expected = scorer(model, X, y) - np.mean([scorer(model, each, y) for each in shifted])
    result = sw.permutation_importance(model, X, y, scoring=score, n_repeats="exact")
    assert result.importances_mean[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("task", "score"),
    [
        ("numbers", "neg_mean_gamma_deviance"),
        ("columns", "r2"),
        ("two", "recall"),
        ("sets", "f1_macro"),
    ],
)
def test_the_selector_keeps_the_real_feature(task, score):
    model, X, y, _ = make(task)
    selector = sw.SelectByShuffling(model, scoring=score, threshold="significant", random_state=0)
    assert list(selector.fit(X, y).get_support()) == [True, False, False]
