"""Verdicts where rows are awkward: rare events, heavy tails, shared shocks and extreme scales."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import shufflewise as sw
from shufflewise._inference.errors import Errors
from shufflewise._measure import sampled as _sampled
from shufflewise._result.report.answer import answer


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def p_values(result):
    return result.to_frame().p_value[result.feature_names].to_numpy()


def rare_events(rng, effect=0):
    """Thirty positive rows. After a real column come flags, of which the first has this effect."""
    X = np.column_stack([rng.normal(size=1200), rng.random((1200, 8)) < 0.03])
    risk = X[:, 0] + effect * X[:, 1] + rng.normal(size=1200)
    return X / X.std(axis=0), 1 * (risk > np.sort(risk)[-31])


def test_a_flag_that_no_positive_happens_to_have_is_noise(rng):
    scores = ["roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"]
    runs = [
        sw.cross_importance(LogisticRegression(), *rare_events(rng), scoring=scores, random_state=k)
        for k in range(12)
    ]
    for score in scores:
        assert np.mean([p_values(run[score])[1:] < 0.05 for run in runs]) < 0.065


def test_and_so_it_is_in_exact_mode(rng):
    options = {"scoring": "neg_log_loss", "n_repeats": "exact"}
    runs = [
        sw.cross_importance(LogisticRegression(), *rare_events(rng), **options) for _ in range(12)
    ]
    assert np.mean([p_values(run)[1:] < 0.05 for run in runs]) < 0.065


def test_a_real_rare_flag_is_still_found(rng):
    X, y = rare_events(rng, effect=2.5)
    result = sw.cross_importance(LogisticRegression(), X, y, scoring="roc_auc", random_state=0)
    assert set(result.to_frame().query("verdict == 'signal'").index) == set(
        result.feature_names[:2]
    )


def test_in_a_refit_such_a_flag_is_untested_and_kept(rng):
    X, y = rare_events(rng, effect=2.5)
    X = pd.DataFrame(X[:, :3], columns=["a", "real", "idle"]).assign(b=rng.normal(size=len(y)))
    selector = sw.SelectByShuffling(
        LogisticRegression(), "neg_log_loss", threshold="significant", method="refit"
    ).fit(X, y)
    verdicts = selector.importance_.to_frame().verdict[list(X)]
    assert list(verdicts) == ["signal", "signal", "untested", "within noise"]
    assert 'no intervals for "idle"' in selector.importance_.notes[0]
    assert selector.features_to_drop_ == ["b"]


def test_a_class_with_one_row_in_each_fold(rng):
    found = []
    for seed in range(12):
        X = rng.normal(size=(400, 9))
        y = np.r_[[2] * 5, X[5:, 0] + rng.normal(size=395) > 0]
        options = {"scoring": "roc_auc_ovr", "random_state": seed}
        found.append(p_values(sw.cross_importance(LogisticRegression(), X, y, **options))[1:])
    assert np.mean(np.less(found, 0.05)) < 0.065


def test_a_lone_row_of_a_class_counts_in_the_standard_error(rng):
    X = rng.normal(size=(2000, 2))
    y = np.r_[2, X[1:, 0] > 0]
    options = {"scoring": "roc_auc_ovr", "n_repeats": 20, "random_state": 0}
    frame = sw.permutation_importance(LogisticRegression().fit(X, y), X, y, **options).to_frame()
    assert (frame.std_error >= frame.spread).all()


def test_forms_of_squared_error_give_one_test(rng):
    X = rng.normal(size=(600, 8))
    y = X[:, 0] + rng.lognormal(sigma=1.5, size=600)
    scores = ["neg_mean_squared_error", "r2", "neg_root_mean_squared_error"]
    squared, r2, root = sw.permutation_importance(
        Ridge().fit(X[:300], y[:300]), X[300:], y[300:], scoring=scores, random_state=0
    ).values()
    assert_allclose(p_values(r2), p_values(squared))
    assert_allclose(p_values(root), p_values(squared), atol=0.01)


def test_shocks_to_whole_dates_are_no_signal(rng):
    """Each column earns or loses by the date, and nothing on average."""
    dates, found = np.arange(60).repeat(50), []
    for seed in range(25):
        X = rng.normal(size=(len(dates), 6))
        y = (X * rng.normal(size=(60, 6))[dates]).sum(axis=1)
        result = sw.cross_importance(Ridge(), X, y, cv=TimeSeriesSplit(5), random_state=seed)
        found.append(p_values(result) < 0.05)
    assert np.mean(found) < 0.065


def test_an_interval_and_its_test_agree(rng):
    estimates, seen, null = rng.normal(2, 2, 500), *rng.uniform(0.2, 2, (2, 500))
    errors = Errors(seen, 20, null)
    low, high = errors.intervals(estimates)
    assert ((low > 0) == (errors.p_values(estimates) < 0.025)).all()
    assert ((low < estimates) & (estimates < high)).all()
    low, high = Errors(seen, 20).intervals(estimates)
    assert_allclose((low + high) / 2, estimates)


def with_errors(drops, errors):
    result = sw.Importance.from_scores(0, {name: [-drop] for name, drop in drops.items()})
    object.__setattr__(result, "_errors", Errors(np.array(errors, float), 50))
    return result


def test_a_signal_has_its_interval_above_zero():
    frame = with_errors({"a": 9, "b": 1.8}, [1, 1]).to_frame()
    assert frame.q_value["b"] < 0.1
    assert list(frame.verdict) == ["signal", "within noise"]


def test_the_headline_skips_no_rank():
    drops = {"a": 9, "b": 8, "c": 7, "d": 6, "e": 5}
    assert "“b”. Shuffling" in answer(with_errors(drops, [1, 1, 9, 9, 1]))[0]
    lead = answer(with_errors(drops, [9, 1, 1, 1, 1]))[0]
    assert "relies most" not in lead
    assert "That of “a” is larger" in lead


def test_the_headline_goes_by_the_kind_of_a_note(data):
    X, y = data[0].assign(leak_rate=2 * data[0].a), data[1]
    model = Ridge().fit(X, y)
    twinned = sw.permutation_importance(model, X, y, random_state=0)
    assert "leak_rate" in twinned.notes[0]
    assert len(answer(twinned)) == 2
    poor = sw.permutation_importance(model, X, y.to_numpy()[::-1], random_state=0)
    assert "no better than chance" in answer(pickle.loads(pickle.dumps(poor)))[2]


def test_accuracy_on_uneven_classes_names_a_better_score(rng):
    X = rng.normal(size=(2000, 2))
    uneven, even = X[:, 0] + 2 * rng.normal(size=2000) > 4, rng.random(2000) < 0.5
    for y, is_named in ((uneven, True), (even, False)):
        [note] = sw.cross_importance(LogisticRegression(), X, y, random_state=0).notes
        assert ('scoring="roc_auc"' in note) == is_named


def test_varied_text_does_not_seem_sorted(rng):
    X = pd.DataFrame({"a": rng.normal(size=300), "code": rng.permutation(300).astype(str)})
    encoder = make_column_transformer((TargetEncoder(), ["code"]), remainder="passthrough")
    result = sw.cross_importance(make_pipeline(encoder, Ridge()), X, X.a, cv=3, n_repeats=2)
    assert result.to_frame().verdict["code"] == "within noise"


def test_a_panel_counts_from_chance(rng):
    X, y, period = rng.normal(size=(2000, 2)), rng.integers(0, 2, 2000), np.arange(2000) // 50
    model = LogisticRegression().fit(X, y)
    scoring = {"auc": "roc_auc", "own": make_scorer(lambda *pair: roc_auc_score(*pair))}
    auc, own = sw.permutation_importance(model, X, y, period=period, scoring=scoring).values()
    scores = model.decision_function(X)
    leads = pd.Series([roc_auc_score(y[period == k], scores[period == k]) - 0.5 for k in range(40)])
    assert auc.information_ratio == pytest.approx(leads.mean() / leads.std())
    assert auc.hit_rate == (leads.round(12) > 0).mean()
    assert np.isnan([own.information_ratio, own.hit_rate]).all()
    assert "hit rate" not in str(own)


@pytest.mark.parametrize("scale", [1e-80, 1e80, 1e140])
@pytest.mark.parametrize("way", ["held out", "compiled", "exact", "folds", "panel", "dask"])
def test_the_targets_scale_changes_no_test(data, monkeypatch, scale, way):
    if way == "compiled":
        monkeypatch.setattr(_sampled, "WORTH_COMPILING", 0)
    X, scores = data[0], ["r2", "neg_mean_squared_error"]
    scores += [] if way == "exact" else ["neg_root_mean_squared_error"]
    scores += [] if way == "compiled" else ["neg_mean_absolute_error"]
    options = {"scoring": scores, "random_state": 0}
    options |= {"exact": {"n_repeats": "exact"}, "panel": {"period": np.arange(240) // 10}}.get(
        way, {}
    )

    def frames(y):
        model, given = LinearRegression().fit(X, y), (X, y)
        if way == "dask":
            given = dd.from_pandas(X.assign(y=y), npartitions=2), "y"
        measure = sw.cross_importance if way == "folds" else sw.permutation_importance
        return [result.to_frame() for result in measure(model, *given, **options).values()]

    for plain, scaled in zip(frames(data[1]), frames(data[1] * scale), strict=True):
        assert_allclose(scaled.p_value, plain.p_value, atol=1e-6)
        for column in ("spread", "ci_low", "ci_high"):
            assert_allclose(
                scaled[column] / scaled.importance, plain[column] / plain.importance, rtol=1e-5
            )


def test_rows_without_weight_do_not_count_towards_enough_for_an_interval(rng):
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    y = X["a"] + rng.normal(size=600) > 0
    model, two_positives = LogisticRegression().fit(X, y), ~y | (y.cumsum() <= 2)
    for weights, why in ((two_positives, "largest class"), (np.arange(600) < 20, "30 rows")):
        frame = X.assign(y=y, w=1.0 * weights)
        for rows in (frame, dd.from_pandas(frame, 2)):
            result = sw.permutation_importance(
                model, rows, "y", scoring="roc_auc", sample_weight="w"
            )
            assert (result.to_frame().verdict == "untested").all()
            assert why in " ".join(result.notes)
