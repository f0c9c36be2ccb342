"""Built-in metrics against scikit-learn's and SciPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import inspection, metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.metrics import make_scorer
from sklearn.multiclass import OneVsRestClassifier
from support import (
    SCORES_OF_CLASSES,
    SCORES_OF_LABEL_SETS,
    SCORES_OF_NUMBERS,
    SCORES_OF_TWO_CLASSES,
    Formula,
    built_in_metric,
)

import shufflewise as sw
from shufflewise._metrics.base import Target

CORRELATIONS = {"ic": stats.spearmanr, "pearson_ic": stats.pearsonr}
OF_COLUMNS = {name: name for name in SCORES_OF_NUMBERS if "deviance" not in name} | {
    "pinball": make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False),
    "d2 pinball": make_scorer(metrics.d2_pinball_score, alpha=0.2),
    "by variance": make_scorer(metrics.r2_score, multioutput="variance_weighted"),
    "plain error": make_scorer(metrics.root_mean_squared_error),
    "negated r2": make_scorer(metrics.r2_score, greater_is_better=False),
}
OF_NUMBERS = (
    OF_COLUMNS
    | {name: name for name in SCORES_OF_NUMBERS}
    | {
        f"{function.__name__} {power}": make_scorer(function, power=power)
        for function in (metrics.mean_tweedie_deviance, metrics.d2_tweedie_score)
        for power in (-1, 0, 1.4, 3)
    }
)
OF_CLASSES = {name: name for name in SCORES_OF_CLASSES} | {
    "f2": make_scorer(metrics.fbeta_score, beta=2, average="weighted"),
    "lenient": make_scorer(metrics.precision_score, average="macro", zero_division=1),
    "zero-one": make_scorer(metrics.zero_one_loss, greater_is_better=False, normalize=True),
    "hamming": make_scorer(metrics.hamming_loss),
    "top 1": make_scorer(metrics.top_k_accuracy_score, k=1, response_method="predict_proba"),
    **{
        f"kappa {weights}": make_scorer(metrics.cohen_kappa_score, weights=weights)
        for weights in (None, "linear", "quadratic")
    },
}
OF_LABELS = {
    name: scorer
    for name, scorer in OF_CLASSES.items()
    if metrics.get_scorer(scorer)._response_method == "predict"
}
OF_LABEL_SETS = {name: name for name in SCORES_OF_LABEL_SETS} | {
    name: scorer
    for name, scorer in OF_LABELS.items()
    if not name.startswith(("kappa", "matthews", "balanced"))
}
UNWEIGHTED = ("roc_auc_ovo", "positive_likelihood", "neg_negative_likelihood")
"""scikit-learn takes no weights for these."""
pytestmark = pytest.mark.filterwarnings("ignore:::sklearn.metrics")
few = settings(max_examples=6)
seeds = st.integers(0, 2**31)


def assert_as_sklearn(model, X, y, scoring, engine="auto", **options):
    options |= {"scoring": scoring, "random_state": 3, "n_repeats": 2}
    ours = sw.permutation_importance(model, X, y, engine=engine, **options)
    theirs = inspection.permutation_importance(model, X, y, **options)
    for name in scoring if isinstance(scoring, list | dict) else [None]:
        a, b = (ours[name], theirs[name]) if name else (ours, theirs)
        for key in b:
            assert_allclose(a[key], b[key], atol=1e-11, err_msg=str(name))
    return ours


def assert_built_in(model, X, y, scoring, engine="auto", **options):
    """One at a time: in a list, scikit-learn reuses predictions meant for another class."""
    for name, scorer in scoring.items():
        if options.get("sample_weight") is None or not name.startswith(UNWEIGHTED):
            result = assert_as_sklearn(model, X, y, {name: scorer}, engine, **options)[name]
            assert result.to_frame().std_error.notna().all(), name


def draw(seed, is_weighted):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (90, 2)) + rng.normal(size=(90, 2)) * rng.integers(2)
    return X, X @ [1, 0.5] + rng.normal(size=90), rng.integers(0, 4, 90) if is_weighted else None


@few
@given(seeds, st.booleans())
def test_regression_metrics(seed, is_weighted):
    X, y, weights = draw(seed, is_weighted)
    y, model = np.exp(y / 3), PoissonRegressor()
    assert_built_in(model.fit(X, y), X, y, OF_NUMBERS, "linear", sample_weight=weights)


def test_counts_with_zeros():
    X, y, _ = draw(0, False)
    y = np.maximum(y - 1, 0).astype(int)
    names = ["neg_mean_poisson_deviance", "neg_mean_squared_log_error", "d2_tweedie_score 1.4"]
    model = PoissonRegressor().fit(X, y)
    assert_built_in(model, X, y, {name: OF_NUMBERS[name] for name in names})
    with pytest.raises(ValueError, match="y has a value of 0 or less"):
        sw.permutation_importance(model, X, y, scoring="neg_mean_gamma_deviance")
    with pytest.raises(ValueError, match="the model predicts a value of 0 or less"):
        sw.permutation_importance(Formula(lambda X: X[:, 0] - 1), X, y, scoring=names[0])


@pytest.mark.parametrize(
    ("seed", "labels"),
    [*enumerate([(0, 1), (1, 2), (-1, 1), (False, True), (3, 5, 9), tuple("abcd"), (0, 1, 2)])],
)
def test_classification_metrics(seed, labels):
    X, signal, weights = draw(seed, is_weighted=seed % 3 == 1)
    y = np.array(labels)[np.argsort(np.argsort(signal)) * len(labels) // 90]
    model = (
        RandomForestClassifier(3, max_depth=3, random_state=0) if seed % 2 else LogisticRegression()
    )
    scoring = dict(OF_CLASSES)
    if len(labels) == 2:
        first = {"pos_label": labels[0]}
        scoring |= {name: name for name in SCORES_OF_TWO_CLASSES} | {
            "f of first": make_scorer(metrics.fbeta_score, beta=0.5, **first),
            **{
                f"{function.__name__} of first": make_scorer(
                    function, response_method="predict_proba", **first
                )
                for function in (metrics.average_precision_score, metrics.brier_score_loss)
            },
        }
    if not seed % 2:
        scoring["hinge"] = make_scorer(metrics.hinge_loss, response_method="decision_function")
    assert_built_in(model.fit(X, y), X, y, scoring, sample_weight=weights)


@pytest.mark.parametrize("absent", ["from y", "from training", "but for weightless rows"])
def test_a_class_that_is_absent(absent):
    X, signal, weights = draw(1, True)
    y = np.array(list("abcd"))[np.argsort(np.argsort(signal)) * 4 // 90]
    train = y != "b" if absent == "from training" else slice(None)
    test = y != "b" if absent == "from y" else slice(None)
    weights = weights * (y != "b") if "weightless" in absent else weights
    model = LogisticRegression().fit(X[train], y[train])
    assert_built_in(model, X[test], y[test], OF_LABELS, sample_weight=weights[test])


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
        "adjusted_rand_score",
        make_scorer(metrics.accuracy_score, normalize=False),
        make_scorer(metrics.balanced_accuracy_score, adjusted=True),
        make_scorer(metrics.f1_score, average="macro", labels=np.array([0])),
        make_scorer(metrics.precision_score, zero_division=np.nan),
        make_scorer(metrics.roc_auc_score),
        make_scorer(metrics.roc_auc_score, response_method="predict_proba", max_fpr=0.2),
        make_scorer(metrics.brier_score_loss, response_method="predict_proba", scale_by_half=False),
    ],
)
def test_other_scorers_keep_the_fast_engine(data, scoring):
    X, y = data[0], (data[1] > 0).astype(int)
    assert_as_sklearn(LogisticRegression().fit(X, y), X, y, scoring, "linear")


@pytest.mark.parametrize(
    ("scoring", "cause"),
    [
        (make_scorer(metrics.mean_pinball_loss, alpha=2), "'alpha' parameter"),
        (make_scorer(metrics.mean_tweedie_deviance, power=0.5), "'power' parameter"),
        (make_scorer(metrics.f1_score, pos_label="yes"), 'pos_label="yes" is not among'),
        ("f1_samples", "Samplewise metrics are not available"),
    ],
)
def test_a_bad_argument_is_named(data, scoring, cause):
    X, y = data[0], (data[1] > 0).astype(int)
    with pytest.raises(ValueError, match=cause):
        sw.permutation_importance(LogisticRegression().fit(X, y), X, y, scoring=scoring)


@pytest.mark.parametrize("name", ["neg_max_error", "neg_median_absolute_error"])
@pytest.mark.parametrize("intervals", ["auto", True])
def test_a_score_of_one_row_says_that_it_has_no_usable_error(data, name, intervals):
    result = sw.permutation_importance(Ridge().fit(*data), *data, scoring=name, intervals=intervals)
    assert "no usable standard error" in " ".join(result.notes)
    assert "intervals=True" not in " ".join(result.notes)


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), TweedieRegressor(power=1.5), TweedieRegressor()]
)
def test_the_default_score_is_the_models_own(data, model):
    X, y = data[0], np.exp(data[1] / 4)
    result = assert_as_sklearn(model.fit(X, y), X, y, None, "linear")
    assert result.to_frame().std_error.notna().all()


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


@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_score_of_several_columns(is_weighted):
    X, y, weights = draw(2, is_weighted)
    Y = np.c_[y + 9, 100 * (X[:, 1] + 9) + 30 * y]
    scoring = OF_COLUMNS | {
        function.__name__: make_scorer(function, multioutput=[1, 3])
        for function in (metrics.r2_score, metrics.root_mean_squared_log_error)
    }
    assert_built_in(Ridge().fit(X, Y), X, Y, scoring, "linear", sample_weight=weights)


def test_a_constant_column_is_left_to_scikit_learn(data):
    X, Y = data[0], np.c_[data[1], np.zeros(len(data[1]))]
    assert_as_sklearn(Ridge().fit(X, Y), X, Y, "r2", "linear")


@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_score_of_several_labels(is_weighted):
    X, y, weights = draw(3, is_weighted)
    Y = np.c_[y > 2, X[:, 1] > y, y > 4].astype(int)
    model, scoring = RandomForestClassifier(3, max_depth=3, random_state=0), OF_LABEL_SETS
    if is_weighted:
        model = OneVsRestClassifier(LogisticRegression())
        scoring = scoring | {name: name for name in ("roc_auc", "average_precision")}
    assert_built_in(model.fit(X, Y), X, Y, scoring, sample_weight=weights)


@pytest.mark.parametrize("scoring", [*SCORES_OF_CLASSES, *SCORES_OF_TWO_CLASSES])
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


NOT_MEANS = [
    *((name, 2) for name in [*SCORES_OF_TWO_CLASSES, "roc_auc_ovr_weighted"]),
    *((name, 3) for name in [*CORRELATIONS, "explained_variance", "matthews_corrcoef"]),
    *((name, 3) for name in ["roc_auc_ovr", "roc_auc_ovo", "roc_auc_ovo_weighted"]),
    *((name, 3) for name in ["average_precision", "kappa None", "kappa quadratic", "f2"]),
    *((name, 3) for name in ["f1_macro", "f1_weighted", "recall_macro", "jaccard_micro"]),
    *((name, "labels") for name in ["f1_micro", "precision_macro", "jaccard_weighted", "roc_auc"]),
    *((name, "columns") for name in ["neg_root_mean_squared_error", "explained_variance"]),
]


@pytest.mark.parametrize(("name", "kind"), NOT_MEANS)
@pytest.mark.parametrize("decimals", [0, 9])
def test_a_rows_influence_is_the_slope_of_the_score_in_its_weight(name, kind, decimals):
    rng, scorer = np.random.default_rng(0), OF_CLASSES.get(name, name)
    y = rng.integers(0, kind, 40) if isinstance(kind, int) else rng.integers(0, 2, (40, 3))
    weights, classes = rng.random(40) + 0.5, None if name.endswith("ic") else np.unique(y)
    metric = built_in_metric(scorer, Target(y, y, None, classes))
    if metric.response == "class" or kind == "labels":
        predictions = rng.choice(y.ravel(), (2, *metric.shape))
    else:
        predictions = rng.normal(size=(2, *metric.shape)).round(decimals)
    if decimals and hasattr(metric, "is_at_random"):
        metric.is_at_random = True

    def score(weights, influence=None):
        return metric.on(Target(y, y, weights, classes)).evaluate(predictions, influence)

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
