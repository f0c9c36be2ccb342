"""A model library is one file, and one entry in one list. Here is a made-up one."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shufflewise as sw
from shufflewise._cli.saved_models import loading
from shufflewise._models import LIBRARIES, heads
from shufflewise._models.expected import NUMBER, Expected
from shufflewise._models.forms import LEAF, Trees
from shufflewise._models.library import Habits, Library
from shufflewise._models.provenance import is_library_made

SETTINGS = {"names": list("abcd"), "column": 1, "threshold": 0.1, "low": -1.5, "high": 1.5}


class Stump:
    """It goes by position, and predicts `low` up to the threshold and `high` above it."""

    def __init__(self, names, column, threshold, low, high):
        self.names, self.column, self.threshold = names, column, threshold
        self.low, self.high = low, high

    def predict(self, X):
        return np.where(np.asarray(X)[:, self.column] <= self.threshold, self.low, self.high)

    def score(self, X, y):
        return -np.abs(self.predict(X) - y).mean()


def expects(stump):
    inputs = [NUMBER] * len(stump.names)
    return Expected(tuple(stump.names), len(inputs), lambda _: inputs, by_name=False)


def read(stump):
    return Trees(
        start=np.array([0, 3]),
        column=np.array([stump.column, LEAF, LEAF]),
        threshold=np.array([stump.threshold, 0, 0]),
        left=np.array([1, 0, 0]),
        right=np.array([2, 0, 0]),
        missing_left=np.zeros(3, bool),
        value=np.array([[0], [stump.low], [stump.high]]),
        output=np.zeros(1, np.intp),
        base=np.zeros(1),
        head=heads.regressor(),
    )


def load(path, start, imported):
    if not start.startswith(b"stump "):
        return None
    return Stump(**json.loads(path.read_text().removeprefix("stump ")))


LIBRARY = Library(
    name="Toy",
    claims=lambda estimator: type(estimator) is Stump,
    packages=(__name__.partition(".")[0],),
    expects=expects,
    habits=lambda stump: Habits(own_scorer=lambda _: "neg_mean_absolute_error"),
    read=read,
    gains=lambda stump: np.eye(len(stump.names))[stump.column],
    load=load,
)


@pytest.fixture
def registered():
    LIBRARIES.append(LIBRARY)
    yield
    LIBRARIES.pop()


def test_one_record_gives_a_library_everything(data, request):
    (X, y), model = data, Stump(**SETTINGS)
    unknown = sw.permutation_importance(model, X, y, random_state=0)
    assert (unknown.engine, unknown.scoring, is_library_made(model)) == ("plain", "score", False)
    request.getfixturevalue("registered")
    known = sw.permutation_importance(model, X[list("dcba")], y, engine="trees", random_state=0)
    assert (known.engine, known.scoring) == ("trees", "neg_mean_absolute_error")
    assert_allclose(known.importances[::-1], unknown.importances, atol=1e-12)
    assert unknown.importances_mean[1] > 0
    assert sw.impurity_importance(model).to_dict() == {"a": 0, "b": 1, "c": 0, "d": 0}
    assert is_library_made(model)


@pytest.mark.usefixtures("registered")
def test_its_files_load_and_a_refusal_names_it(tmp_path):
    (tmp_path / "model").write_text(f"stump {json.dumps(SETTINGS)}")
    assert vars(loading._load(tmp_path / "model", allow_pickle=False)) == SETTINGS
    (tmp_path / "other").write_text("something else")
    with pytest.raises(ValueError, match="not a LightGBM, CatBoost, XGBoost, Toy or skops model"):
        loading._load(tmp_path / "other", allow_pickle=False)
