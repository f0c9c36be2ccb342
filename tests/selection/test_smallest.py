"""The smallest set that keeps the score, and `max_features`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.svm import SVR
from support import LABELS, make_panel

import shufflewise as sw


def smallest(model=None, **options):
    options = {"threshold": "smallest", "random_state": 0, "n_repeats": 3} | options
    return sw.SelectByShuffling(Ridge() if model is None else model, **options)


def kept(selector):
    return selector.get_feature_names_out()


def three_of(n_columns, n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, 3 * X.x0 + 2 * X.x1 + X.x2 + rng.normal(size=n_rows)


def copies_of_factors(blur):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(600, 8))
    X = factors.repeat(10, axis=1) + blur * rng.normal(size=(600, 80))
    return X, factors @ np.linspace(1.5, 0.5, 8) + rng.normal(size=600)


REAL = ["x0", "x1", "x2"]
READINGS = ["x1", "x2", "x3"]


@pytest.mark.parametrize("blur", [0, 0.1])
def test_eight_factors_with_ten_copies_each_end_as_eight_columns(blur):
    columns = smallest().fit(*copies_of_factors(blur)).get_support(indices=True)
    assert [column // 10 for column in columns] == list(range(8))


@pytest.mark.parametrize("sizes", [{"train_size": 200}, {"test_size": 150}])
def test_a_splitter_that_counts_its_rows_fits_inside_its_own_folds(sizes):
    (X, y), cv = three_of(5), ShuffleSplit(2, random_state=0, **sizes)
    selector = smallest(cv=cv).fit(X, y)
    assert kept(selector) == REAL
    assert selector.score_ == pytest.approx(cross_val_score(Ridge(), X[REAL], y, cv=cv).mean())


def test_copies_whose_difference_matters_both_stay():
    X, y = three_of(8)
    X["x1"] = X.x0 + 0.15 * X.x1
    assert kept(smallest(Ridge(1e-6)).fit(X, y)) == REAL


@pytest.mark.parametrize("slopes", [(-2, 1), (2, 0.3)])
@pytest.mark.parametrize("threshold", ["smallest", 0])
def test_a_curve_of_a_column_is_no_copy_to_a_linear_model(slopes, threshold):
    X, y = three_of(8, 600)
    X["curve"] = np.exp(X.x0)
    y = X[["x0", "curve"]] @ slopes + X.x1 + 0.1 * (y - X[REAL] @ [3, 2, 1])
    assert kept(smallest(threshold=threshold, max_features=3).fit(X, y)) == ["x0", "x1", "curve"]


def test_a_curve_of_a_column_is_a_copy_to_trees():
    X, y = three_of(4)
    X["curve"] = np.exp(X.x0)
    forest = RandomForestRegressor(10, max_features=0.6, max_depth=6, random_state=0)
    columns = set(kept(smallest(forest, threshold=-1, max_features=2).fit(X, y)))
    assert columns in ({"x0", "x1"}, {"curve", "x1"})


def test_a_note_tells_of_a_clear_gain_from_copies_that_was_given_up():
    X, y = three_of(4)
    for blur, is_told in ((0, False), (0.1, True)):
        readings = X.assign(x0=X.x0 + blur * X.x3, x3=X.x0 - blur * X.x3)
        selector = smallest().fit(readings, X[REAL] @ [3, 2, 1] + 0.01 * y.to_numpy()[::-1])
        assert len(kept(selector)) == 3
        assert any("Near-copies were" in note for note in selector.importance_.notes) == is_told


def test_copies_that_do_matter_stay_without_the_noise_that_ranked_above_them():
    X, _ = three_of(12, 600)
    readings = X.drop(columns="x0").assign(**{name: X.x0 + 0.18 * X[name] for name in READINGS})
    selector = smallest(scoring="neg_mean_absolute_error").fit(readings, X.x0)
    assert set(READINGS) <= set(kept(selector))
    assert len(kept(selector)) <= 5


@pytest.mark.parametrize("step", [Normalizer(), QuantileTransformer(n_quantiles=20)])
def test_the_score_is_that_of_a_pipeline_without_the_removed_columns(step):
    X, _ = three_of(4)
    X, y, model = X + 5, 3 * X.x0, make_pipeline(step, SVR())
    selector = smallest(model, max_features=1).fit(X, y)
    expected = cross_val_score(model, X[kept(selector)], y, cv=3).mean()
    assert selector.score_ == pytest.approx(expected, abs=1e-3)


def test_features_stay_that_help_a_model_which_scores_below_chance():
    X, y = three_of(6, 900)
    is_rare, model = y > y.quantile(0.95), LogisticRegression(C=0.01, class_weight="balanced")
    selector = smallest(model, scoring="neg_log_loss").fit(X, is_rare)
    assert selector.score_ < -log_loss(is_rare, np.full(900, 0.05))
    assert set(REAL) <= set(kept(selector))


def test_the_path_and_the_drops_share_folds_that_no_seed_fixes():
    selector = smallest(cv=KFold(3, shuffle=True)).fit(*three_of(4))
    assert selector.path_.score.iloc[-1] == pytest.approx(selector.initial_model_performance_)


def test_a_constant_ranks_below_even_harmful_noise():
    X, y = three_of(20)
    X.insert(0, "same", 1.0)
    assert "same" not in kept(smallest(threshold=-1, max_features=20).fit(X, y))
    assert len(kept(smallest().fit(0 * X, y))) == 1


def test_twins_that_cancel_do_not_push_out_a_better_feature():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    assert kept(smallest(LinearRegression(), threshold=0, max_features=2).fit(X, y)) == [
        "bmi",
        "s5",
    ]


def test_on_pure_noise_the_score_is_at_chance_and_next_to_nothing_is_kept():
    scores, sizes = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(300, 60)), rng.integers(0, 2, 300)
        selector = smallest(LogisticRegression()).fit(X, y)
        scores.append(selector.score_)
        sizes.append(len(kept(selector)))
    assert np.mean(scores) == pytest.approx(0.5, abs=0.03)
    assert np.median(sizes) == 1


def test_the_path_has_scikit_learns_scores_and_the_paired_error():
    (X, y), cv = three_of(20), KFold(3, shuffle=True, random_state=1)
    selector = smallest(cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    path = selector.path_.set_index("n_features")
    assert kept(selector) == REAL
    assert selector.score_ == path.score[3]
    for columns in (["x0"], REAL, list(X)):
        scores = cross_val_score(Ridge(), X[columns], y, cv=cv, scoring="neg_mean_squared_error")
        assert path.score[len(columns)] == pytest.approx(scores.mean())
        assert path.std_error[len(columns)] == pytest.approx(scores.std(ddof=1) / np.sqrt(3))
    one, three = ((y - cross_val_predict(Ridge(), X[c], y, cv=cv)) ** 2 for c in (["x0"], REAL))
    assert path.gap_error[1] == pytest.approx(1.2 * (one - three).sem(), rel=0.2)


class Watched(Ridge):
    """Records the rows of each fit, and those that it then predicts."""

    fits = []  # noqa: RUF012

    def fit(self, X, y):
        self.seen_ = set()
        self.fits.append((set(X.index), self.seen_))
        return super().fit(X, y)

    def predict(self, X):
        self.seen_.update(X.index)
        return super().predict(X)


GROUPS = np.arange(300) % 4
SPLITS = {
    "shuffled": (KFold(4, shuffle=True, random_state=0), None),
    "groups": (3, GROUPS),
    "one group out": (LeaveOneGroupOut(), GROUPS),
    "time": (TimeSeriesSplit(3, gap=5), None),
    "predefined": (PredefinedSplit(GROUPS), None),
}


@pytest.mark.parametrize("kind", SPLITS)
def test_a_fold_ranks_within_its_training_rows_with_folds_of_the_same_kind(kind):
    (X, y), (cv, groups) = three_of(4), SPLITS[kind]
    Watched.fits.clear()
    selector = smallest(Watched(), cv=cv).fit(X, y, groups=groups)
    assert kept(selector)[:3] == REAL
    outer = [train for train, _ in Watched.fits[: len(selector.importance_.by_split)]]
    inner = [(train, tested) for train, tested in Watched.fits if train not in outer]
    assert len(inner) >= 2 * len(outer)
    for train, tested in inner:
        assert any(train | tested <= rows for rows in outer)
        assert not train & tested
        if kind == "time":
            assert max(train) + 5 < min(tested)
        elif kind != "shuffled":
            assert not {*GROUPS[list(train)]} & {*GROUPS[list(tested)]}


def test_a_generator_of_folds_and_a_scorer_of_ones_own():
    X, y = three_of(6)
    own = lambda model, X, y: -mean_squared_error(y, model.predict(X))  # noqa: E731
    ours = smallest(cv=KFold(3).split(X), scoring=own).fit(X, y)
    assert kept(ours) == REAL
    assert ours.score_ == pytest.approx(
        cross_val_score(Ridge(), X[REAL], y, cv=3, scoring=own).mean()
    )


def test_weights_decide_which_rows_count():
    X, y = three_of(6, 600)
    is_counted = X.index % 2 == 0
    y = y.where(is_counted, 9 * X.x5)
    assert kept(smallest().fit(X, y, sample_weight=1.0 * is_counted)) == REAL
    assert "x5" in kept(smallest().fit(X, y))


def test_a_pipeline_that_names_its_columns_groups_and_variables():
    X, y = three_of(8)
    X = X.assign(colour=np.tile(["red", "blue"], 150), town=np.tile(list("abc"), 100), note="-")
    numbers = [f"x{j}" for j in range(8)]
    steps = make_column_transformer(
        (OneHotEncoder(), ["colour", "town"]), (StandardScaler(), numbers)
    )
    selector = smallest(
        make_pipeline(steps, Ridge()),
        variables=[*numbers, "colour", "town"],
        feature_groups={"pair": ["x2", "x7"]},
    ).fit(X, y + 3 * (X.colour == "red"))
    assert kept(selector) == [*REAL, "x7", "colour", "note"]
    assert selector.path_.n_features.max() == 9


def test_a_panel_keeps_what_cannot_be_measured():
    X, y = make_panel(horizon=3, strength=1, has_gaps=False)
    labels = LABELS | {"horizon": 3}
    X = X.drop(columns="noise").join(three_of(10, len(X), seed=1)[0])
    selector = smallest(**labels).fit(X, y)
    assert {"value", "macro"} <= set(kept(selector))
    assert len(kept(selector)) <= 4
    assert selector.path_.score.iloc[-1] == pytest.approx(selector.initial_model_performance_)
    with pytest.raises(ValueError, match=r'max_features=1 leaves no room.*"macro"'):
        smallest(max_features=1, **labels).fit(X, y)


def test_rows_too_few_to_split_again_are_an_error():
    X, y = three_of(4, 6)
    with pytest.raises(ValueError, match="splits each fold's training rows again"):
        smallest().fit(X, y)


@pytest.mark.parametrize("threshold", ["smallest", "significant", 0])
def test_max_features_keeps_the_best_factors_and_no_copies(threshold):
    selector = smallest(threshold=threshold, max_features=3).fit(*copies_of_factors(0.1))
    assert [column // 10 for column in selector.get_support(indices=True)] == [0, 1, 2]


@pytest.mark.parametrize("threshold", ["smallest", None])
def test_max_features_is_only_a_limit(threshold):
    X, y = three_of(10)
    free, capped = (smallest(threshold=threshold, max_features=n).fit(X, y) for n in (None, 7))
    assert kept(free) == kept(capped)


@pytest.mark.parametrize("bad", [0, 0.5, "3", True])
def test_max_features_is_a_count(bad):
    with pytest.raises((ValueError, TypeError), match="max_features"):
        smallest(max_features=bad).fit(*three_of(4))


def test_the_plot_shows_the_path_until_another_threshold_is_fitted():
    X, y = three_of(10)
    selector = pickle.loads(pickle.dumps(smallest().fit(X, y)))
    curve, chosen = selector.plot(ax=Figure().subplots()).lines
    np.testing.assert_array_equal(curve.get_xydata(), selector.path_[["n_features", "score"]])
    assert chosen.get_xdata()[0] == 3
    assert not hasattr(selector.set_params(threshold=0).fit(X, y), "score_")
    with pytest.raises(ValueError, match='threshold="smallest"'):
        selector.plot()


@pytest.mark.parametrize("threshold", ["smallest", "significant", 0.01])
def test_conditional_keeps_one_of_two_copies_and_no_stand_in(threshold):
    X, y = three_of(5, 900)
    X = X.assign(x3=X.x0 + 0.6 * X.x3, copy=2 * X.x1)
    selector = smallest(Ridge(100), method="conditional", threshold=threshold).fit(X, y)
    assert kept(selector) == REAL
    assert any('hold the same: "copy"' in note for note in selector.importance_.notes)


@pytest.mark.parametrize("threshold", ["smallest", "significant", None])
def test_conditional_keeps_a_determined_feature_and_one_of_twins_that_add_nothing(threshold):
    X, y = three_of(6, 900)
    X = X.assign(x3=X.x0 + 0.01 * X.x3, square=X.x1**2)
    selector = smallest(method="conditional", threshold=threshold).fit(X, y + X.square)
    assert selector.importance_.to_frame().verdict["square"] == "determined"
    assert "square" in kept(selector)
    assert {"x0", "x3"} & set(kept(selector))
    assert "x5" not in kept(selector)


@pytest.mark.parametrize("threshold", [None, "significant", "smallest"])
@pytest.mark.parametrize("has_own", [False, True])
def test_a_column_that_serves_as_the_intercept_stays(data, threshold, has_own):
    X, y = data[0].assign(zero=0, one=1, two=2), data[1] + 50
    selector = smallest(LinearRegression(fit_intercept=has_own), threshold=threshold).fit(X, y)
    assert set(kept(selector)) - set("abc") == (set() if has_own else {"one"})
