import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import shufflewise as sw

ONE_TREE = [
    DecisionTreeRegressor(),
    ensemble.RandomForestRegressor(3, bootstrap=False),
    ensemble.ExtraTreesRegressor(1, random_state=0),
    ensemble.GradientBoostingRegressor(n_estimators=1),
    ensemble.HistGradientBoostingRegressor(max_iter=1),
    lgb.LGBMRegressor(n_estimators=1, verbose=-1),
    xgb.XGBRegressor(n_estimators=1, reg_lambda=0),
]


@pytest.mark.parametrize("model", ONE_TREE, ids=lambda model: type(model).__name__)
def test_gains_become_the_same_shares_in_every_library(model):
    signs = np.array(np.meshgrid(*[[-1.0, 1.0]] * 4)).reshape(4, -1).T.repeat(20, axis=0)
    X = pd.DataFrame(signs, columns=["big", "small", "unused", "middle"])
    shares = sw.impurity_importance(model.fit(X, X @ np.sqrt([0.163, 0.02, 0, 0.05])))
    assert shares.round(2).to_dict() == {"big": 0.70, "small": 0.09, "unused": 0, "middle": 0.21}


def test_a_forest_sums_its_gains_before_it_divides(data):
    forest = ensemble.RandomForestRegressor(20, max_depth=1, max_features=1, random_state=0).fit(
        *data
    )
    gains = np.zeros(4)
    for tree in (member.tree_ for member in forest):
        gains[tree.feature[0]] += tree.weighted_n_node_samples * tree.impurity @ [1, -1, -1]
    assert_allclose(sw.impurity_importance(forest), gains / gains.sum())


def test_trees_past_the_best_iteration_do_not_count(data):
    X, y = data
    stopped = xgb.XGBRegressor(learning_rate=0.9, early_stopping_rounds=9).fit(
        X[:150], y[:150], eval_set=[(X[150:], y[150:])], verbose=False
    )
    short = xgb.XGBRegressor(learning_rate=0.9, n_estimators=stopped.best_iteration + 1).fit(
        X[:150], y[:150]
    )
    pd.testing.assert_series_equal(
        sw.impurity_importance(stopped), sw.impurity_importance(short.get_booster())
    )


def test_credit_goes_back_to_the_input_column(data):
    X = data[0][["d", "b"]].assign(band=pd.qcut(data[0].a, 4, labels=list("wxyz")))
    encoder = make_column_transformer((OneHotEncoder(), ["band"]), ("passthrough", ["b"]))
    pipeline = make_pipeline(encoder, DecisionTreeRegressor()).fit(X, data[1])
    own = pipeline[-1].feature_importances_
    assert sw.impurity_importance(pipeline).to_dict() == pytest.approx(
        {"d": 0, "b": own[4], "band": own[:4].sum()}
    )
    native = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(X, data[1])
    assert list(sw.impurity_importance(native).sort_values().index) == ["d", "b", "band"]


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (Ridge(), "not a tree model that stores split gains"),
        (
            catboost.CatBoostRegressor(2, verbose=0, allow_writing_files=False),
            "stores no split gains",
        ),
        (make_pipeline(Normalizer(), DecisionTreeRegressor()), "Normalizer step may mix columns"),
    ],
)
def test_a_model_without_gains_says_so(data, model, why):
    with pytest.raises(ValueError, match=why):
        sw.impurity_importance(model.fit(*data))
    assert "impurity" not in sw.permutation_importance(model, *data).to_frame()


def test_noise_with_many_values_fools_impurity_only():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"flag": rng.integers(0, 2, 800), "noise": rng.normal(size=800)})
    y = X.flag ^ (rng.random(800) < 0.15)
    forest = ensemble.RandomForestClassifier(20, random_state=0).fit(X[:400], y[:400])
    result = sw.permutation_importance(forest, X[400:], y[400:], random_state=0)
    frame = result.to_frame()
    assert_allclose(frame.impurity, sw.impurity_importance(forest)[frame.index])
    assert (frame.impurity["noise"] > 0.3, frame.verdict["noise"]) == (True, "within noise")
    assert 'no held-out importance: "noise".' in result.notes[0]
