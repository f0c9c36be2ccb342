"""scikit-learn's own function is the oracle, on test rows that look unlike the training rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn import ensemble, inspection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier, XGBRegressor

import shufflewise as sw

LEVELS, NUMBERS = ["basic", "plus", "trial", "vip"], ["age", "day", "flag", "idle"]
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def draw(rng, is_binary, levels=LEVELS, n_rows=900):
    shares = np.array([{"trial": 0.03, "vip": 0.02}.get(level, 0.5) for level in levels])
    X = pd.DataFrame(
        {
            "id": rng.permutation(n_rows),
            "age": rng.normal(size=n_rows),
            "plan": pd.Categorical(rng.choice(levels, n_rows, p=shares / shares.sum()), levels),
            "day": 20230301 + rng.integers(0, 28, n_rows),  # Too many digits for float32.
            "idle": 1.0 * (rng.random(n_rows) < 0.01),
            "flag": 1.0 * (rng.random(n_rows) < 0.01),
        }
    )
    y = X.age + 9 * X.flag + 6 * (X.plan == "vip") + 4 * (X.day == 20230317)
    y += 0.3 * rng.normal(size=n_rows)
    return X, 1 * (y > 1.2) if is_binary else y


@dataclass
class Family:
    build: object
    columns: list
    """Those that it is trained on."""
    by_name: bool = False
    """Whether it picks them out of any frame."""
    takes_objects: bool = False
    engine: str = "trees"


def lightgbm(is_binary, valid):
    kind = LGBMClassifier if is_binary else LGBMRegressor
    model = kind(n_estimators=30, learning_rate=0.5, num_leaves=6, min_child_samples=3, verbose=-1)
    stop = [early_stopping(2, verbose=False)]
    return model, {"eval_X": valid[0], "eval_y": valid[1], "callbacks": stop}


def xgboost(is_binary, valid):
    kind = XGBClassifier if is_binary else XGBRegressor
    model = kind(n_estimators=30, max_depth=3, learning_rate=0.7, early_stopping_rounds=2)
    return model.set_params(enable_categorical=True), {"eval_set": [valid], "verbose": False}


def catboost(is_binary, valid):
    kind = CatBoostClassifier if is_binary else CatBoostRegressor
    return kind(30, 0.6, 3, early_stopping_rounds=2, **QUIET), {"eval_set": valid}


def hist(is_binary, valid):
    kind = getattr(ensemble, "HistGradientBoosting" + ("Classifier" if is_binary else "Regressor"))
    model = kind(max_iter=20, learning_rate=0.5, max_depth=3, min_samples_leaf=3, random_state=0)
    return model.set_params(early_stopping=True, n_iter_no_change=2), {}


def forest(is_binary, valid):
    kind = ensemble.RandomForestClassifier if is_binary else ensemble.RandomForestRegressor
    return kind(5, max_depth=6, random_state=0), {}


def encoded(last):
    encoder = OneHotEncoder(sparse_output=False)
    columns = make_column_transformer((encoder, ["plan"]), (StandardScaler(), NUMBERS))
    return make_pipeline(columns, last), {}


def sums(classifier, regressor):
    return Family(
        lambda is_binary, _: encoded(classifier() if is_binary else regressor()),
        ["id", *NUMBERS, "plan"],
        by_name=True,
        engine="sums",
    )


BRIEFLY = {"tol": 1, "learning_rate_init": 0.02, "random_state": 0}
FAMILIES = {
    "lightgbm": Family(lightgbm, [*NUMBERS, "plan"]),
    "lightgbm on numbers": Family(lightgbm, NUMBERS, takes_objects=True),
    "xgboost": Family(xgboost, ["plan", *NUMBERS]),
    "xgboost on numbers": Family(xgboost, NUMBERS, takes_objects=True),
    "catboost": Family(catboost, NUMBERS, by_name=True, takes_objects=True),
    "hist": Family(hist, ["age", "plan", "day", "flag"], by_name=True),
    "hist on numbers": Family(hist, NUMBERS, takes_objects=True),
    "forest": Family(forest, NUMBERS, takes_objects=True),
    "forest pipeline": Family(
        lambda *task: encoded(forest(*task)[0]), ["id", "plan", *NUMBERS], by_name=True
    ),
    "linear pipeline": Family(
        lambda is_binary, _: encoded(LogisticRegression() if is_binary else Ridge()),
        ["id", *NUMBERS, "plan"],
        by_name=True,
        engine="linear",
    ),
    "support vectors": sums(lambda: CalibratedClassifierCV(SVC(), cv=2, ensemble=False), SVR),
    "network": sums(partial(MLPClassifier, (8, 4), **BRIEFLY), partial(MLPRegressor, **BRIEFLY)),
    "neighbours": sums(KNeighborsClassifier, partial(KNeighborsRegressor, weights="distance")),
    "naive Bayes and kernel ridge": sums(GaussianNB, partial(KernelRidge, kernel="rbf")),
}


def forms(family, X, rng):
    """Yield the test rows for us, and for scikit-learn's function, which reorders nothing."""
    trained = X[family.columns]
    reordered = trained[rng.permutation(family.columns)]
    yield reordered, reordered if family.by_name else trained
    if family.by_name:
        wider = trained.assign(id=X.id, batch=rng.normal(size=len(X)))
        wider = wider[rng.permutation(wider.columns)]
        yield wider, wider
        renamed = trained.rename(columns={"id": "key"})
        renamed = renamed[rng.permutation(renamed.columns)]
        yield renamed, renamed
    if family.takes_objects:
        yield trained.to_numpy(object), trained.to_numpy(object)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", FAMILIES)
def test_fast_engines_give_the_numbers_of_scikit_learn(name, seed):
    family, rng, is_binary = FAMILIES[name], np.random.default_rng(seed), bool(seed % 2)
    (X, y), (X_valid, y_valid) = draw(rng, is_binary), draw(rng, is_binary)
    model, params = family.build(is_binary, (X_valid[family.columns], y_valid))
    model.fit(X[family.columns], y, **params)
    X, y = draw(rng, is_binary, rng.permutation(np.delete(LEVELS, rng.integers(3))).tolist())
    options = {"scoring": "neg_brier_score" if is_binary else "r2", "n_repeats": 2}
    for given, as_trained in forms(family, X, rng):
        ours = sw.permutation_importance(
            model, given, y, random_state=seed, engine=family.engine, **options
        )
        theirs = inspection.permutation_importance(
            model, as_trained, y, random_state=seed, **options
        )
        names = list(getattr(as_trained, "columns", ours.feature_names))
        rows = [ours.feature_names.index(name) for name in names]
        assert ours.engine == family.engine
        np.testing.assert_allclose(ours.importances[rows], theirs.importances, atol=1e-6)
