"""Both kernels' sums for values that no row of the table has."""

from functools import partial

import cloudpickle
import lightgbm
import numpy as np
import pytest
from scipy import sparse

from shufflewise._engines.trees.blocks import BlockSums
from shufflewise._engines.trees.walks import WalkSums
from shufflewise._models import read_model

pytestmark = pytest.mark.parametrize(
    "kernel", [BlockSums, WalkSums, partial(WalkSums, in_order=True)]
)
CODED, CONSTANT = 3, 5


@pytest.fixture(scope="module")
def fitted():
    """A model that saw gaps in two columns, and rows that have them in only one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 6))
    X[:, CODED] = rng.integers(12, size=len(X))
    X[:, CONSTANT] = 1
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + X[:, CODED] % 3, [0, 1.5])
    X[rng.random(len(X)) < 0.1, 1] = np.nan
    gappy = X.copy()
    gappy[X[:, 2] < -1, 2] = np.nan
    model = lightgbm.LGBMClassifier(n_estimators=12, verbose=-1, n_jobs=1)
    return model.fit(gappy, y, categorical_feature=[CODED]).booster_, X


@pytest.mark.parametrize("columns", [(), (CONSTANT,), (0,), (CODED, 2), (4, CONSTANT, 1, CODED)])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_replaced_values_give_the_models_own_sums(kernel, fitted, columns, gaps):
    model, X = fitted
    rng = np.random.default_rng(1)
    rows = rng.integers(len(X), size=700)
    values = rng.integers(-2, 14, size=(2, len(rows), len(columns))).astype(float)
    values[rng.random(values.shape) < gaps] = np.nan
    sums = cloudpickle.loads(cloudpickle.dumps(kernel(read_model(model), X)))
    for ours, new in zip(sums.replaced(columns, values, rows), values, strict=True):
        changed = X[rows]
        changed[:, list(columns)] = new
        np.testing.assert_allclose(ours, model.predict(changed, raw_score=True), atol=1e-12)


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize("rows", [np.arange(1300), np.arange(900), np.arange(600)[::-1] // 2])
def test_a_given_matrix_gives_the_models_own_sums(kernel, fitted, container, rows):
    model, X = fitted
    sums = kernel(read_model(model), container(X))
    np.testing.assert_array_equal(sums.given(container(X[rows]), rows), sums.baseline[rows])
    changed = X[rows]
    changed[:, 0] *= -1
    changed[-1, 2] = np.nan
    changed[::3, CODED] = 0
    theirs = model.predict(changed, raw_score=True)
    np.testing.assert_allclose(sums.given(container(changed), rows), theirs, atol=1e-12)
