"""Models and scores as people ship them, each with its target against scikit-learn."""

import category_encoders
import numpy as np
import skrub
from catboost import CatBoostRegressor
from feature_engine import encoding, imputation, outliers
from imblearn import over_sampling, pipeline
from lightgbm import LGBMClassifier
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from workloads import Workload, in_pandas, light, with_text
from xgboost import XGBRegressor

SIZE = (10_000, 50)
TREES = 200


def regressor():
    return light(TREES)


def classifier():
    return light(TREES, LGBMClassifier)


def members():
    return [("a", regressor()), ("b", XGBRegressor(n_estimators=TREES, n_jobs=1)), ("c", Ridge())]


def positive(y):
    return np.exp(y / 4)


def three_targets(y):
    return np.column_stack([y, np.abs(y), np.tanh(y)])


def with_ratios(X):
    return X.assign(**{f"r{j}": X[f"x{j}"] / (1 + X[f"x{j + 1}"].abs()) for j in range(0, 10, 2)})


def mean_error(model, X, y):
    return -np.mean(abs(model.predict(X) - y))


def job(name, target, model, shape=SIZE, scoring=None, **settings):
    return Workload(name, target, model, shape, options={"scoring": scoring}, **settings)


def after(library, *steps):
    model = make_pipeline(*steps, regressor())
    return job(f"Steps of {library}, then LightGBM", 40, model, container=with_text)


TEXT = [f"x{j}" for j in range(0, 24, 3)]
TWO = {"n_classes": 2}
MODELS = [
    job("LightGBM, calibrated in five folds", 60, CalibratedClassifierCV(classifier()), **TWO),
    job("LightGBM with a tuned threshold", 60, TunedThresholdClassifierCV(classifier()), **TWO),
    job(
        "LightGBM on a log target",
        80,
        TransformedTargetRegressor(regressor(), func=np.log, inverse_func=np.exp),
        outcome=positive,
    ),
    job(
        "LightGBM for each of three outputs",
        80,
        MultiOutputRegressor(regressor()),
        outcome=three_targets,
    ),
    job("A vote of LightGBM, XGBoost and ridge", 50, ensemble.VotingRegressor(members())),
    job("A stack of the same", 50, ensemble.StackingRegressor(members(), cv=2)),
    job(
        "Bagging, full trees",
        15,
        ensemble.BaggingRegressor(n_estimators=TREES, random_state=0),
        (2000, 50),
    ),
    job(
        "AdaBoost, classes",
        15,
        ensemble.AdaBoostClassifier(n_estimators=TREES, random_state=0),
        (5000, 50),
        **TWO,
    ),
    job(
        "AdaBoost, regression",
        15,
        ensemble.AdaBoostRegressor(n_estimators=TREES, random_state=0),
        (5000, 50),
    ),
    job(
        "CatBoost with eight categorical features",
        15,
        CatBoostRegressor(
            TREES, cat_features=TEXT, verbose=0, allow_writing_files=False, thread_count=1
        ),
        container=with_text,
    ),
    after("category_encoders", category_encoders.TargetEncoder()),
    after(
        "feature-engine",
        imputation.MeanMedianImputer(),
        outliers.Winsorizer(tail="both"),
        encoding.RareLabelEncoder(tol=0.01, n_categories=2),
        encoding.MeanEncoder(),
    ),
    after("skrub", skrub.TableVectorizer()),
    job(
        "Scaler and SMOTE of imbalanced-learn, then LightGBM",
        40,
        pipeline.make_pipeline(StandardScaler(), over_sampling.SMOTE(random_state=0), classifier()),
        container=in_pandas,
        outcome=lambda y: 1 * (y > 1.5),
    ),
    job(
        "A function that adds five ratios, then LightGBM",
        8,
        make_pipeline(FunctionTransformer(with_ratios), regressor()),
        container=in_pandas,
    ),
    job(
        "Scaler, PCA and logistic regression",
        15,
        make_pipeline(StandardScaler(), PCA(20), LogisticRegression()),
        **TWO,
    ),
]
PINBALL = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
SCORES = [
    job("Recall", 60, classifier(), scoring="recall", **TWO),
    job("Precision", 60, classifier(), scoring="precision", **TWO),
    job("Matthews correlation", 60, classifier(), scoring="matthews_corrcoef", **TWO),
    job(
        "Poisson deviance",
        100,
        regressor().set_params(objective="poisson"),
        scoring="neg_mean_poisson_deviance",
        outcome=positive,
    ),
    job("Pinball loss", 100, regressor(), scoring=PINBALL),
    job("MAPE", 100, regressor(), scoring="neg_mean_absolute_percentage_error", outcome=positive),
    job("A function of the model, X and y", 10, regressor(), scoring=mean_error),
]
