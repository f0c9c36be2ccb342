"""Sums over columns give what the plain engine gives, which asks the model itself."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import CONTAINERS, run_python

import shufflewise as sw
from shufflewise._data.table import as_table
from shufflewise._engines import choose_engine, linear
from shufflewise._engines.sums import base
from shufflewise._models.predictor import Predictor
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import threads

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning"),
]

N_ROWS, N_COLUMNS = 150, 6
FEATURES = ((0,), (1,), (2, 5), (), (3,), (4,))
BRIEFLY = {"max_iter": 8, "random_state": 0, "learning_rate_init": 0.02}


def process(kernel):
    return GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None, normalize_y=True)


MODELS = {
    "SVR": svm.SVR(),
    "NuSVR, cubic": svm.NuSVR(kernel="poly", coef0=0.5),
    "SVC": svm.SVC(probability=True, random_state=0),
    "SVC, ties broken": svm.SVC(kernel="sigmoid", gamma=0.3, break_ties=True),
    "NuSVC, by pair": svm.NuSVC(
        nu=0.65, kernel="poly", degree=2, coef0=1, decision_function_shape="ovo"
    ),
    "kernel ridge": KernelRidge(kernel="rbf"),
    "kernel ridge, cubic": KernelRidge(30, kernel="poly"),
    "process": process(2 * RBF(np.arange(1.0, N_COLUMNS + 1)) + WhiteKernel() + 0.5),
    "process, quadratic": process((0.3 * DotProduct(2)) ** 2 * 0.1),
    "network": MLPRegressor(hidden_layer_sizes=150, **BRIEFLY),
    "network, no hidden layer": MLPRegressor(hidden_layer_sizes=(), loss="poisson", **BRIEFLY),
    "network, tanh": MLPClassifier((9, 6, 5), "tanh", **BRIEFLY),
    "network, logistic": MLPClassifier((7, 1, 13), "logistic", **BRIEFLY),
    "network, identity": MLPRegressor(hidden_layer_sizes=5, activation="identity", **BRIEFLY),
    "neighbours": KNeighborsRegressor(),
    "neighbours, weighted": KNeighborsRegressor(3, weights="distance", algorithm="brute"),
    "neighbours, Manhattan": KNeighborsClassifier(4, p=1, algorithm="brute"),
    "neighbours, one": KNeighborsClassifier(1),
    "neighbours, weighted votes": KNeighborsClassifier(9, weights="distance", p=1),
    "naive Bayes": GaussianNB(),
}
VALUES = {
    "smooth": lambda X: X,
    "whole": np.round,
    "tenths": lambda X: np.round(X) / 10 + 0.3,
    "single": np.float32,
    "sparse": lambda X: sparse.csr_array(X * (X > 0)),
}


def fitted(model, seed=0, values="smooth", n_classes=3, n_train=N_ROWS):
    """Return the model and its test rows, some of which it was trained on."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_train + N_ROWS, N_COLUMNS))
    y = np.exp((X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X))) / 4)
    if is_classifier(model):
        y = np.array(list("edcbazyx"))[pd.qcut(y, n_classes, labels=False)]
    X, test = VALUES[values](X), slice(n_train - 10, -10)
    return clone(model).fit(X[:n_train], y[:n_train]), X[test].copy(), y[test]


def engines(model, X, y, name="sums"):
    predictor = Predictor(model)
    return [
        choose_engine(each, predictor, as_table(X), predictor.responses, None, y)
        for each in (name, "plain")
    ]


def assert_same_predictions(model, X, y, seed=0, name="sums", tolerance=1e-9):
    """The last rows are only donors. Then all the rows take from one donor."""
    rng = np.random.default_rng(seed)
    fast, plain = engines(model, X, y[:-20], name)
    rows = np.sort(rng.choice(len(y) - 20, 70, replace=False))
    for shape, features in product([(3, len(rows)), (2, 1)], [FEATURES, FEATURES[:2], ((),)]):
        donors = rng.integers(len(y), size=shape)
        ours, theirs = (each.shuffled(features, donors, rows) for each in (fast, plain))
        for response, expected in theirs.items():
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(ours[response], expected, tolerance, tolerance)
            else:
                np.testing.assert_array_equal(ours[response], expected)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=settings().max_examples // 5)
@given(st.integers(0, 999), st.sampled_from(list(VALUES)), st.integers(2, 5), st.booleans())
def test_predictions_are_the_models_own(name, seed, values, n_classes, is_large):
    if values == "sparse" and name.startswith(("process", "naive")):
        values = "whole"
    n_train = 2000 if is_large and name.startswith("neighbours") else N_ROWS
    model, X, y = fitted(MODELS[name], seed, values, n_classes, n_train)
    assert_same_predictions(model, X, y, seed, tolerance=1e-4 if values == "single" else 1e-9)


@pytest.mark.parametrize("name", ["kernel ridge", "process", "network", "neighbours, weighted"])
def test_several_outputs(name):
    _, X, y = fitted(MODELS[name])
    y = np.column_stack([y, X[:, 3], X[:, 0] ** 2, -y, X[:, 4]])
    assert_same_predictions(clone(MODELS[name]).fit(X[::2], y[::2]), X, y)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_linear_kernel_runs_on_the_linear_engine(n_classes):
    model = svm.SVC(kernel="linear", probability=True, random_state=0)
    assert_same_predictions(*fitted(model, n_classes=n_classes), name="linear")


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("values", ["smooth", "whole", "single", "sparse"])
def test_many_classes_with_and_without_the_kernel(monkeypatch, is_loaded, values):
    monkeypatch.setattr(linear, "is_loaded", lambda _: is_loaded)
    model, X, y = fitted(LogisticRegression(), values=values, n_classes=8)
    model.coef_[5], model.intercept_[5] = model.coef_[2], model.intercept_[2]  # The first wins.
    tolerance = 1e-4 if values == "single" else 1e-9
    assert_same_predictions(model, X, y, name="linear", tolerance=tolerance)


@pytest.mark.parametrize("far", [30, 70, 1e4, 1e12])
@pytest.mark.parametrize("name", ["SVR", "kernel ridge", "process", "neighbours, weighted"])
def test_a_far_value_can_be_shuffled_out_and_in(name, far):
    model, X, y = fitted(MODELS[name])
    X[::7, 0] = far
    X[::11, 2] = -far
    assert_same_predictions(model, X, y)


def test_tiny_predictions_keep_their_digits():
    model, X, y = fitted(MODELS["kernel ridge"])
    X[:, 0] = np.linspace(0, 75, len(X))
    ours, theirs = (each.baseline["predict"] for each in engines(model, X, y))
    assert (theirs == 0).any()
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-320)


def test_naive_bayes_with_a_column_that_is_constant_in_one_class():
    _, X, y = fitted(GaussianNB())
    X[:, 1] = (X[:, 1] > 0) & (y != y[0])
    assert_same_predictions(GaussianNB().fit(X, y), X, y)


@pytest.mark.parametrize("name", MODELS)
def test_equal_rows_tie_however_they_arose(name):
    model, X, y = fitted(MODELS[name])
    X = np.where(X > 0, 0.7, -0.3)
    engine, rows = engines(model, X, y)[0], np.arange(len(X))
    for response, found in engine.shuffled(FEATURES, rows[None, ::-1], rows).items():
        known = dict(zip(map(bytes, X), engine.baseline[response].tolist(), strict=True))
        for feature, predictions in zip(FEATURES, found[:, 0].tolist(), strict=True):
            shuffled = np.where(np.isin(range(N_COLUMNS), feature), X[::-1], X)
            for row, prediction in zip(map(bytes, shuffled), predictions, strict=True):
                assert known.setdefault(row, prediction) == prediction


FAMILIES = ["SVC", "process", "network", "neighbours, weighted", "naive Bayes"]


@pytest.mark.parametrize("name", FAMILIES)
def test_threads_and_pieces_change_nothing(name, monkeypatch):
    model, X, y = fitted(MODELS[name])
    donors, rows = np.random.default_rng(0).integers(len(X), size=(3, len(X))), np.arange(len(X))
    whole = engines(model, X, y)[0].shuffled(FEATURES, donors, rows)
    monkeypatch.setattr(base, "SECONDS_PER_PIECE", 0)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threads(2):
        np.testing.assert_equal(engines(model, X, y)[0].shuffled(FEATURES, donors, rows), whole)


def measured(model, X, y, **options):
    """Return our result, after comparing it with the plain engine's."""
    ours, theirs = (
        sw.permutation_importance(model, X, y, engine=engine, random_state=0, **options)
        for engine in ("sums", "plain")
    )
    np.testing.assert_allclose(ours.importances, theirs.importances, atol=1e-9)
    return ours


@pytest.mark.parametrize("name", FAMILIES)
def test_exact_mode_and_a_constant_column(name):
    model, X, y = fitted(MODELS[name])
    X[:, 3] = 0.3
    result = measured(model, X[:40], y[:40], n_repeats="exact")
    assert (result.importances.any(axis=1) <= (np.arange(N_COLUMNS) != 3)).all()


def test_naive_bayes_ties_the_probabilities_that_the_model_rounds_to_one():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = rng.normal(size=(600, 40)) + 1.3 * y[:, None]
    measured(GaussianNB().fit(X, y), X, y ^ (rng.random(600) < 0.2), scoring="roc_auc", n_repeats=1)


def test_empty_sparse_rows_get_the_neighbours_that_they_would_among_others():
    assert_same_predictions(*fitted(MODELS["neighbours, Manhattan"], 0, "sparse", n_train=2000))


def test_whole_numbers_tie_as_they_do_for_neighbours_that_were_fitted_on_floats():
    model, X, y = fitted(KNeighborsRegressor(algorithm="brute"), values="whole")
    assert_same_predictions(model, X.astype(int), y)


def test_a_column_without_weights_scores_exactly_zero():
    model, X, y = fitted(MODELS["network"])
    model.coefs_[0][1] = 0
    assert measured(model, X, y).importances.any(axis=1).tolist() == [1, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("name", ["SVR", "network", "neighbours"])
@pytest.mark.parametrize("steps", ["one-hot", "sparse one-hot", "projection"])
def test_after_steps(data, name, steps):
    X, y = data
    first = PCA(3)
    if steps != "projection":
        X = X.assign(b=(3 * X.b).round().astype(str))
        first = make_column_transformer(
            (OneHotEncoder(), ["b"]),
            (StandardScaler(), ["a", "c"]),
            sparse_threshold=float(steps != "one-hot"),
        )
    assert measured(make_pipeline(first, clone(MODELS[name])).fit(X, y), X, y).engine == "sums"


@pytest.mark.parametrize("container", ["pandas", "polars", "fortran"])
def test_inside_a_wrapper_and_in_any_container(data, container):
    X, y = CONTAINERS[container](data[0].round()), data[1] > 0
    for member in (svm.SVC(), KNeighborsClassifier()):
        model = CalibratedClassifierCV(member, cv=2).fit(X, y)
        assert measured(model, X, y, scoring="neg_log_loss", n_repeats=2).engine == "sums"


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (process(Matern()), "its kernel is not"),
        (process(RBF() + RBF(3)), "combines several"),
        (KernelRidge(kernel="poly", degree=1.5, coef0=99), "whole number"),
        (KNeighborsRegressor(p=3), "Euclidean or Manhattan"),
        (KNeighborsRegressor(weights=np.exp), "by a function"),
        (KNeighborsRegressor(N_ROWS), "all its training rows"),
        (svm.SVR(epsilon=99), "no support vectors"),
    ],
    ids=str,
)
def test_what_cannot_be_read_says_why(model, reason):
    with pytest.raises(BadInput, match=reason):
        sw.permutation_importance(*fitted(model), engine="sums")


def test_where_the_model_is_quicker_it_keeps_the_job():
    X, y = np.random.default_rng(0).normal(size=(2, 1000, 2))
    deep = MLPRegressor(hidden_layer_sizes=(300, 300), max_iter=1)
    levels = make_pipeline(OneHotEncoder(), svm.SVR())
    for model, rows, reason in [
        (KNeighborsRegressor(), X, "its own tree"),
        (deep, np.float32(X), "single precision"),
        (levels, X, "too wide and sparse"),
    ]:
        with pytest.raises(BadInput, match=reason):
            sw.permutation_importance(model.fit(rows, y[:, 0]), rows, y[:, 0], engine="sums")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_gap_is_refused_as_the_model_refuses_it(name):
    model, X, y = fitted(MODELS[name])
    X[77, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        sw.permutation_importance(model, X, y)


def test_a_gap_that_only_a_shuffle_makes_is_refused(data):
    X, y = data[0].assign(b=data[0].a + 4), data[1]
    X.loc[0, ["a", "b"]] += 50
    step = FunctionTransformer(lambda X: X.assign(b=X.b.where(X.b > X.a)))
    with pytest.raises(ValueError, match=r"missing or infinite|NaN"):
        sw.permutation_importance(make_pipeline(step, svm.SVR()).fit(X, y), X, y, engine="sums")


def in_a_new_process(code, **variables):
    start = "import sys, warnings; warnings.simplefilter('ignore')\nfrom test_sums import *\n"
    here = Path(__file__).parent
    path = os.pathsep.join([str(here), str(here.parent), os.environ.get("PYTHONPATH", "")])
    run_python(start + code, env={**os.environ, "PYTHONPATH": path, **variables})


def test_on_a_processor_without_wide_vectors():
    code = """
for name in ("SVC", "network, tanh", "neighbours, weighted", "neighbours, Manhattan"):
    assert_same_predictions(*fitted(MODELS[name]))
    test_equal_rows_tie_however_they_arose(name)
"""
    in_a_new_process(code, NUMBA_CPU_NAME="generic")


def test_a_small_job_loads_no_kernel():
    code = """
for model in [*map(MODELS.get, FAMILIES), LogisticRegression()]:
    sw.permutation_importance(*fitted(model))
assert "numba" not in sys.modules
"""
    in_a_new_process(code)
