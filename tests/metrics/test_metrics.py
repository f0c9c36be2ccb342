"""Built-in metrics against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import inspection, metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from support import Formula

import shufflewise as sw
from shufflewise._metrics import BUILT_IN
from shufflewise._metrics.base import Target, WholeSampleMetric

REGRESSION = [name for name in BUILT_IN if name == "r2" or name.endswith("_error")]
CORRELATIONS = {"ic": stats.spearmanr, "pearson_ic": stats.pearsonr}
CLASSIFICATION = [name for name in BUILT_IN if name not in [*REGRESSION, *CORRELATIONS]]
seeds = st.integers(0, 2**31)


def assert_as_sklearn(model, X, y, scoring, engine="auto", **options):
    options |= {"scoring": scoring, "random_state": 3, "n_repeats": 2}
    ours = sw.permutation_importance(model, X, y, engine=engine, **options)
    theirs = inspection.permutation_importance(model, X, y, **options)
    for name in scoring if isinstance(scoring, list) else [None]:
        a, b = (ours[name], theirs[name]) if name else (ours, theirs)
        for key in b:
            assert_allclose(a[key], b[key], atol=1e-11, err_msg=str(name))


def draw(seed, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (90, 2)) + rng.normal(size=(90, 2)) * rng.integers(2)
    return X, X @ [1, 0.5] + rng.normal(size=90), rng.integers(0, 4, 90) if is_weighted else None


@given(seeds, st.booleans())
def test_regression_metrics(seed, is_weighted):
    X, y, weights = draw(seed, is_weighted)
    assert_as_sklearn(Ridge().fit(X, y), X, y, REGRESSION, "linear", sample_weight=weights)


@given(seeds, st.booleans(), st.sampled_from([(0, 1), (1, 2), (-1, 1), (False, True), (3, 5, 9)]))
def test_classification_metrics(seed, is_weighted, labels):
    X, signal, weights = draw(seed, is_weighted)
    y = np.array(labels)[np.argsort(np.argsort(signal)) * len(labels) // 90]
    model = (
        RandomForestClassifier(3, max_depth=3, random_state=0) if seed % 2 else LogisticRegression()
    )
    names = [name for name in CLASSIFICATION if len(labels) == 2 or name not in ("f1", "roc_auc")]
    model.fit(X, y)
    # One at a time for these: in a list, scikit-learn reuses scores meant for another class.
    alone = ["average_precision"]
    assert_as_sklearn(
        model, X, y, [name for name in names if name not in alone], sample_weight=weights
    )
    assert_as_sklearn(model, X, y, alone, sample_weight=weights)


@pytest.mark.parametrize("name", CORRELATIONS)
@given(seeds, st.booleans())
def test_correlations_count_a_weight_as_repeated_rows(name, seed, is_weighted):
    X, y, weights = draw(seed, is_weighted)
    y, repeats = y.round(), 1 if weights is None else weights

    def reference(model, X, y):
        return CORRELATIONS[name](y.repeat(repeats), model.predict(X).repeat(repeats))[0]

    model = Formula(lambda X: X @ [1, 0.5])
    ours = sw.permutation_importance(
        model, X, y, scoring=name, sample_weight=weights, random_state=0
    )
    theirs = sw.permutation_importance(model, X, y, scoring=reference, random_state=0)
    assert ours.baseline_score == pytest.approx(theirs.baseline_score)
    assert_allclose(ours.importances, theirs.importances, atol=1e-12)


@pytest.mark.parametrize("name", CORRELATIONS)
def test_constant_predictions_on_sorted_rows_have_no_skill(data, name):
    model = Formula(lambda X: np.full(len(X), 0.1))
    result = sw.permutation_importance(model, data[0], np.sort(data[1]), scoring=name)
    assert result.baseline_score == 0


@pytest.mark.parametrize(
    "scoring",
    [
        "matthews_corrcoef",
        "roc_auc_ovo",
        "precision",
        metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0),
        metrics.make_scorer(metrics.roc_auc_score, response_method="predict_proba", max_fpr=0.2),
    ],
)
def test_other_scorers_keep_the_fast_engine(data, scoring):
    X, y = data[0], (data[1] > 0).astype(int)
    assert_as_sklearn(LogisticRegression().fit(X, y), X, y, scoring, "linear")


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), TweedieRegressor(power=1.5), TweedieRegressor()]
)
def test_the_default_score_is_the_models_own(data, model):
    X, y = data[0], np.exp(data[1] / 4)
    assert_as_sklearn(model.fit(X, y), X, y, None, "linear")


def test_an_overridden_score_is_called(data):
    class Strict(Ridge):
        def score(self, X, y):
            return -np.abs(self.predict(X) - y).max()

    assert_as_sklearn(Strict().fit(*data), *data, None)


def test_a_function_named_like_a_built_in_one_is_not_taken_for_it(data):
    def r2_score(y, predicted):
        return -np.abs(y - predicted).mean()

    assert_as_sklearn(Ridge().fit(*data), *data, metrics.make_scorer(r2_score), "linear")


def test_several_targets(data):
    X, Y = data[0], np.c_[data[1], data[0].d]
    assert_as_sklearn(Ridge().fit(X, Y), X, Y, None, "linear")
    assert_as_sklearn(Ridge().fit(X, Y[:, :1]), X, Y[:, :1], None, "linear")
    labels = (Y > 0).astype(int)
    assert_as_sklearn(RandomForestClassifier(3).fit(X, labels), X, labels, ["f1_macro", "roc_auc"])


@pytest.mark.parametrize("scoring", [*CLASSIFICATION, "precision", "recall"])
def test_text_labels_score_like_numbers(data, scoring):
    X, number = data[0], (data[1] > 1).astype(int)
    text = number.map({0: "no", 1: "yes"})
    a, b = (
        sw.permutation_importance(
            LogisticRegression().fit(X, y), X, y, scoring=scoring, random_state=0
        )
        for y in (number, text)
    )
    assert_allclose(a.importances, b.importances)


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


def test_a_classifiers_ic_is_that_of_its_expected_class(data):
    X, grade = data[0], np.array([1, 2, 7])[np.digitize(data[1], [-2, 2])]
    model = LogisticRegression().fit(X, grade)
    expected = stats.spearmanr(model.predict_proba(X) @ [1, 2, 7], grade).statistic
    found = sw.permutation_importance(model, X, grade, scoring="ic")
    assert found.baseline_score == pytest.approx(expected)
    words = grade.astype(str)
    with pytest.raises(ValueError, match="the classes have no order"):
        sw.permutation_importance(model.fit(X, words), X, words, scoring="ic")
