"""Functions, sequences and survival targets, against scikit-learn or a plain loop."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.inspection import permutation_importance as reference
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import shufflewise as sw

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 3)), columns=list("abc"))
Y = (2 * X.a + X.b + RNG.normal(size=150)).to_numpy()
TWO, THREE = (Y > 0).astype(int), np.digitize(Y, [-1, 1])
WORDS = np.array(["low", "mid", "high"])
STEPS = RNG.normal(size=(150, 4, 6))
STEPS[:, 3] = np.arange(6)
TREND = STEPS[:, 0, -1] - STEPS[:, 0, 0] + STEPS[:, 1].mean(axis=1)


def assert_as_model(function, model, y, scoring=None):
    ours = sw.permutation_importance(function, X, y, scoring=scoring, random_state=0)
    theirs = reference(model, X, y, scoring=scoring, random_state=0)
    assert_allclose(ours.importances, theirs.importances, atol=1e-9)


@pytest.mark.parametrize("y", [Y, Y.round(), np.c_[Y, X.c]])
def test_numbers_are_scored_by_r2(y):
    model = Ridge().fit(X, y)
    assert_as_model(model.predict, model, y)


@pytest.mark.parametrize("y", [TWO, TWO + 1, 2 * TWO - 1, TWO > 0, WORDS[TWO]])
@pytest.mark.parametrize("scoring", [None, "roc_auc", "neg_log_loss", "f1_macro"])
def test_probabilities_of_two_classes(y, scoring):
    model = LogisticRegression().fit(X, y)
    assert_as_model(model.predict_proba, model, y, scoring)
    assert_as_model(lambda X: model.predict_proba(X)[:, 1:], model, y, scoring)


@pytest.mark.parametrize("y", [THREE, WORDS[THREE]])
@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "predict_log_proba"])
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_column_for_each_class(y, method, scoring):
    model = LogisticRegression().fit(X, y)
    assert_as_model(getattr(model, method), model, y, scoring)


@pytest.mark.parametrize(
    ("y", "scoring"), [(TWO, None), (TWO > 0, None), (WORDS[THREE], None), (THREE, "accuracy")]
)
def test_labels(y, scoring):
    model = LogisticRegression().fit(X, y)
    assert_as_model(model.predict, model, y, scoring)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_columns_that_are_named_after_the_classes_go_by_name(scoring):
    model = LogisticRegression().fit(X, WORDS[THREE])

    def frame(X):
        return pd.DataFrame(model.predict_proba(X), columns=model.classes_)[WORDS]

    assert_as_model(frame, model, WORDS[THREE], scoring)
    assert_as_model(lambda X: pl.from_pandas(frame(X)), model, WORDS[THREE], scoring)


def test_a_class_that_y_lacks_is_placed_by_name_or_else_asked_about():
    model, y = LogisticRegression().fit(X, THREE + 1), TWO + 1
    with pytest.raises(ValueError, match="named after the classes"):
        sw.permutation_importance(model.predict_proba, X, y)
    assert_as_model(lambda X: pd.DataFrame(model.predict_proba(X), columns=[1, 2, 3]), model, y)


def test_percentages_and_probabilities_just_below_zero_are_no_logits():
    model = DecisionTreeClassifier(min_samples_leaf=9, random_state=0).fit(X, THREE)
    assert model.predict_proba(X).min() == 0
    assert_as_model(lambda X: 100 * model.predict_proba(X), model, THREE, "neg_brier_score")
    assert_as_model(lambda X: model.predict_proba(X) - 1e-17, model, THREE, "neg_log_loss")


def test_a_margin_ranks():
    model = LogisticRegression().fit(X, TWO)
    assert_as_model(model.decision_function, model, TWO, "roc_auc")


@pytest.mark.parametrize(
    ("function", "y", "scoring", "message"),
    [
        (lambda X: X.a, TWO, None, "do not show which score"),
        (lambda X: X.a.round(), THREE, None, "do not show which score"),
        (lambda X: X.a, None, None, "do not show which score"),
        (lambda X: X.a, TWO, "neg_log_loss", "probabilit"),
        (lambda X: X.a, TWO, "accuracy", "binary and continuous"),
        (lambda X: X, Y, None, "returns 3 columns"),
        (lambda X: X.clip(0, 1), THREE, None, "do not add up"),
        (lambda X: X.sort_values("b").a, Y, None, "in another order"),
        (lambda X: None, Y, None, "returned a NoneType"),
        (lambda X: (X, X.a), Y, None, "returned a tuple"),
        (lambda X: X.a[:5], Y, None, r"shape \(5,\)"),
    ],
)
def test_an_unclear_output_is_an_error(function, y, scoring, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sw.permutation_importance(function, X, y, scoring=scoring)


def test_a_function_may_reuse_its_buffer():
    model, buffer = Ridge().fit(X, Y), np.empty(len(Y))
    assert_as_model(lambda X: np.add(model.predict(X), 0, out=buffer), model, Y)


def test_a_scorer_of_ones_own_gets_the_function_itself():
    result = sw.permutation_importance(np.sum, X, Y, scoring=lambda f, X, y: float(f is np.sum))
    assert result.baseline_score == 1


def test_a_function_on_dask_gets_no_labels():
    model, weights = Ridge().fit(X, Y), 1 + THREE
    frame = dd.from_pandas(X.assign(y=Y, w=weights), npartitions=2)
    result = sw.permutation_importance(model.predict, frame, "y", sample_weight="w")
    assert result.baseline_score == pytest.approx(model.score(X, Y, weights))


class Tensor:
    """Like PyTorch's, it is no array until it is detached."""

    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def new_tensor(self, values):
        return Tensor(values)

    def detach(self):
        return self

    def cpu(self):
        return self.values


class Network:
    training = False

    def __call__(self, X):
        assert isinstance(X, Tensor)
        return Tensor(X.values[:, :1])


def test_a_network_gets_tensors_and_must_not_be_training():
    network = Network()
    result = sw.permutation_importance(network, Tensor(X.to_numpy()), Y)
    assert result.baseline_score == pytest.approx(metrics.r2_score(Y, X.a))
    network.training = True
    with pytest.raises(ValueError, match=r"eval\(\)"):
        sw.permutation_importance(network, Tensor(X.to_numpy()), Y)


def flatten(X):
    return X.reshape(len(X), -1)


def test_sequences_move_whole():
    model = Ridge().fit(flatten(STEPS), TREND)
    channels = {f"x{j}": range(6 * j, 6 * j + 6) for j in range(4)}
    flat = sw.permutation_importance(
        model, flatten(STEPS), TREND, feature_groups=channels, random_state=0
    )
    pipeline = make_pipeline(FunctionTransformer(flatten), Ridge()).fit(STEPS, TREND)
    for each in (pipeline, lambda X: model.predict(flatten(X))):
        result = sw.permutation_importance(each, STEPS, TREND, random_state=0)
        assert_allclose(result.importances, flat.importances, atol=1e-9)
        assert not result.importances[3].any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "refit"},
        {"method": "refit", "scoring": "roc_auc"},
        {"groups": np.arange(150) // 5, "feature_groups": "auto"},
        {"period": np.arange(150) // 15, "horizon": 1},
    ],
)
def test_sequences_over_folds(options):
    last, y = (LogisticRegression(), TREND > 0) if "scoring" in options else (Ridge(), TREND)
    model = make_pipeline(FunctionTransformer(flatten), last)
    result = sw.cross_importance(model, STEPS, y, cv=3, random_state=0, **options)
    assert result.importances_mean[0] > 0.2 > abs(result.importances_mean[2])


def test_the_selector_refuses_sequences():
    with pytest.raises(ValueError, match="three dimensions"):
        sw.SelectByShuffling(Ridge()).fit(STEPS, TREND)


class Survival(BaseEstimator):
    def fit(self, X, y):
        self.model_ = Ridge().fit(X, -np.log(y["time"]))
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def score(self, X, y):
        risk, time = self.predict(X), y["time"]
        return (risk[:, None] > risk)[y["event"][:, None] & (time[:, None] < time)].mean()


def test_a_survival_model_has_its_own_score():
    y = np.array([*zip(X.c < 1, np.exp(-Y), strict=True)], [("event", bool), ("time", float)])
    model = Survival().fit(X, y)
    assert_as_model(model, model, y)
    for threshold in (0.02, "significant"):
        selector = sw.SelectByShuffling(Survival(), threshold=threshold, random_state=0)
        assert list(selector.fit_transform(X, y)) == ["a", "b"]
    with pytest.raises(ValueError, match="takes no sample_weight"):
        sw.permutation_importance(model, X, y, sample_weight=1 + TWO)


def hits(a, b, sample_weight=None):
    return np.average(a == b, weights=sample_weight)


@pytest.mark.parametrize(
    ("metric", "call"),
    [
        (metrics.r2_score, "r2_score)"),
        (metrics.mean_squared_error, "mean_squared_error, greater_is_better=False)"),
        (metrics.roc_auc_score, 'roc_auc_score, response_method="predict_proba")'),
        (stats.spearmanr, "spearmanr)"),
        (hits, "hits)"),
        ({"mine": lambda a, b: 0}, "metric)"),
        (lambda y_true, y_pred, power=2: 0, "metric)"),
    ],
)
def test_a_metric_is_shown_how_to_become_a_scorer(metric, call):
    with pytest.raises(ValueError, match="metric function") as error:
        sw.cross_importance(Ridge(), X, Y, scoring=metric)
    assert f"make_scorer({call}" in str(error.value)
