"""Steps of category_encoders, feature-engine and skrub, traced against what they really do."""

from copy import deepcopy

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
import skrub
from feature_engine import (
    creation,
    discretisation,
    encoding,
    imputation,
    outliers,
    pipeline,
    preprocessing,
    scaling,
    selection,
    text,
    transformation,
)
from feature_engine import datetime as dates
from feature_engine.timeseries.forecasting import LagFeatures, WindowFeatures
from feature_engine.wrappers import SklearnTransformerWrapper as Wrapped
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

from shufflewise._models.lineage import MIXED, lineage_of
from shufflewise._models.provenance import is_library_made

pytestmark = pytest.mark.filterwarnings("ignore:::(feature_engine|category_encoders|skrub)")

N_ROWS = 60
NAMES = ["a", "shop", "b", "town", "c", "day"]
AB, BA, WORDS = ["a", "b"], ["b", "a"], ["town", "shop"]
ISO = "%Y-%m-%d"
TREE = {"cv": 2, "regression": False, "param_grid": {"max_depth": [2]}}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.1, 0.9, (N_ROWS, 6)), columns=NAMES)
    X["shop"] = rng.choice(["north", "south side", "east"], N_ROWS)
    X["town"] = rng.choice(["Ayr", "Bath", "Cork", "Derry"], N_ROWS)
    X["c"] = X.c.mask(X.c > 0.7)
    X["day"] = pd.to_datetime(rng.integers(0, 900, N_ROWS), unit="D").strftime(ISO)
    return X, pd.Series(np.arange(N_ROWS) % 2)


def traced(steps, X, y):
    """Return the mixed columns, once shuffling each other one has moved just what it owns."""
    fitted = deepcopy(make_pipeline(*steps)).fit(X, y)
    steps = [step for _, step in fitted.steps]

    def transformed(X):
        for step in steps:
            X = step.transform(X)
        cells = pd.DataFrame(X).to_numpy(object)
        return np.where(pd.isna(cells), -9, cells)

    before = transformed(X)
    lineage = lineage_of(steps, len(NAMES), before.shape[1])
    assert len(lineage.owners) == before.shape[1]
    donors = np.roll(np.arange(N_ROWS), 7)
    for j, name in enumerate(NAMES):
        after = transformed(X.assign(**{name: X[name].array[donors]}))
        expected = np.where(lineage.owners == j, before[donors], before)
        is_promised = (lineage.owners != MIXED) | (j not in lineage.mixed)
        assert (after == expected)[:, is_promised].all(), name
    return {NAMES[j] for j in lineage.mixed}, is_library_made(fitted)


ENCODERS = sorted(set(ce.__all__) - {"HashingEncoder", "SummaryEncoder", "GLMMEncoder"})
APART = [
    *(getattr(ce, name)(cols=WORDS) for name in ENCODERS),
    ce.GLMMEncoder(cols=["shop"], binomial_target=False),
    ce.OneHotEncoder(cols=WORDS, use_cat_names=True, handle_unknown="indicator"),
    ce.BinaryEncoder(cols=WORDS, drop_invariant=True, return_df=False),
    ce.HashingEncoder(cols=["town"], max_process=1),
    imputation.MeanMedianImputer(),
    imputation.ArbitraryNumberImputer(),
    imputation.EndTailImputer(),
    imputation.CategoricalImputer(),
    imputation.AddMissingIndicator(missing_only=False, variables=["c", "a"]),
    encoding.CountFrequencyEncoder(variables=WORDS),
    encoding.DecisionTreeEncoder(variables=WORDS, **TREE),
    encoding.MeanEncoder(variables=WORDS),
    encoding.OrdinalEncoder(variables=WORDS),
    encoding.RareLabelEncoder(0.25, 2, variables=WORDS),
    encoding.WoEEncoder(variables=WORDS),
    encoding.OneHotEncoder(variables=WORDS, drop_last=True),
    encoding.StringSimilarityEncoder(variables=WORDS),
    outliers.Winsorizer("quantiles", "both", 0.2, add_indicators=True, variables=BA),
    outliers.ArbitraryOutlierCapper({"a": 0.5}),
    discretisation.ArbitraryDiscretiser({"b": [0, 0.5, 1]}),
    discretisation.DecisionTreeDiscretiser(BA, **TREE),
    *(
        getattr(discretisation, f"{name}Discretiser")(BA)
        for name in ("EqualFrequency", "EqualWidth", "GeometricWidth")
    ),
    *(getattr(transformation, name)(BA) for name in transformation.__all__),
    scaling.MeanNormalizationScaler(BA),
    preprocessing.MatchCategories(WORDS),
    preprocessing.MatchVariables(missing_values="ignore"),
    creation.CyclicalFeatures(BA, drop_original=True),
    dates.DatetimeFeatures("day", ["month", "year"], format=ISO),
    text.TextFeatures(WORDS, ["char_count", "word_count"]),
    selection.DropFeatures(["shop"]),
    selection.DropCorrelatedFeatures(AB, threshold=0.0),
    Wrapped(pre.StandardScaler(), BA),
    Wrapped(pre.OneHotEncoder(sparse_output=False), WORDS),
    Wrapped(SelectKBest(k=1), BA),
    skrub.TableVectorizer(
        cardinality_threshold=4, high_cardinality=skrub.StringEncoder(n_components=2)
    ),
    skrub.TableVectorizer(
        low_cardinality=skrub.ToCategorical(),
        numeric=skrub.SquashingScaler(),
        datetime="drop",
        specific_transformers=[(skrub.MinHashEncoder(n_components=3), ["town"])],
    ),
    skrub.Cleaner(drop_null_fraction=0.05),
    skrub.ApplyToCols(skrub.MinHashEncoder(n_components=2), WORDS, keep_original=True),
    skrub.ApplyToCols(skrub.SquashingScaler(), skrub.selectors.numeric()),
    skrub.ApplyToCols(skrub.SimilarityEncoder(), WORDS),
    skrub.ApplyToCols(ce.OneHotEncoder(), WORDS, keep_original=True),
    skrub.ApplyToCols(PCA(), []),
    make_column_transformer((ce.BinaryEncoder(), WORDS), (imputation.EndTailImputer(), ["c"])),
]


def name_of(value):
    return type(value).__name__


@pytest.mark.parametrize("step", APART, ids=name_of)
def test_steps_that_keep_columns_apart(table, step):
    assert traced([step], *table) == (set(), True)
    assert is_library_made(step)


@pytest.mark.parametrize("picker", [skrub.DropCols("b"), skrub.SelectCols(NAMES[::-1])])
def test_columns_picked_by_name_after_another_step(table, picker):
    steps = [ce.OneHotEncoder(cols=[]), picker, ce.BinaryEncoder(cols=WORDS)]
    assert traced(steps, *table) == (set(), True)


@pytest.mark.parametrize(
    ("step", "mixed"),
    [
        (ce.HashingEncoder(cols=WORDS, max_process=1), WORDS),
        (ce.TargetEncoder(cols=["day"], composite_cols=[tuple(WORDS)]), WORDS),
        (creation.MathFeatures(AB, ["sum", "max"]), AB),
        (creation.RelativeFeatures(["a"], ["b"], ["sub", "div"], drop_original=True), AB),
        (creation.DecisionTreeFeatures(AB, 2, **TREE), AB),
        (Wrapped(pre.PolynomialFeatures(), BA), AB),
        (skrub.ApplyToCols(PCA(1), BA), AB),
    ],
    ids=name_of,
)
def test_only_the_columns_that_are_combined_are_mixed(table, step, mixed):
    assert traced([step], *table) == (set(mixed), True)


@pytest.mark.parametrize(
    ("step", "mixed"),
    [
        (imputation.RandomSampleImputer(random_state=0), NAMES),
        (LagFeatures(["a"]), NAMES),
        (WindowFeatures(["a"]), NAMES),
        (dates.DatetimeFeatures("day", ["month"]), ["day"]),
        (dates.DatetimeOrdinal("day"), ["day"]),
        (ce.OrdinalEncoder(cols=WORDS, handle_unknown=lambda value, mapping: -5), WORDS),
        (Wrapped(pre.FunctionTransformer(lambda X: X.rank()), ["b"]), ["b"]),
        (skrub.TableVectorizer(numeric=pre.FunctionTransformer(lambda X: X.rank())), "abc"),
    ],
    ids=name_of,
)
def test_steps_that_may_look_across_rows_are_not_trusted(table, step, mixed):
    assert traced([step], *table) == (set(mixed), False)


@pytest.mark.parametrize(
    "step",
    [imputation.DropMissingData(), outliers.OutlierTrimmer(), skrub.GapEncoder()],
    ids=name_of,
)
def test_steps_that_drop_rows_or_remember_them_are_not_trusted(step):
    assert not is_library_made(pipeline.make_pipeline(step))


def test_the_libraries_own_pipelines_are_trusted(table):
    assert is_library_made(pipeline.make_pipeline(encoding.MeanEncoder()))
    assert is_library_made(skrub.tabular_pipeline(HistGradientBoostingClassifier()).fit(*table))
