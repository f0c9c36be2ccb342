"""Designs with normal errors. Each returns the outcomes of its runs, by score and outcome."""

import numpy as np
import pandas as pd
from scipy import signal, special, stats
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit, check_cv

import shufflewise as sw

STRONG, WEAK, NOISE = 0, 1, [2, 3, 4]
# A refit loses half of what a shuffle does, so it takes a larger effect to compare power.
WEAK_SIZE = {"shuffle": 1, "refit": 2}
SCORES = {
    "regression": [
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "r2",
        "ic",
        "pearson_ic",
    ],
    "classification": [
        "neg_log_loss",
        "neg_brier_score",
        "accuracy",
        "balanced_accuracy",
        "roc_auc",
        "average_precision",
        "f1",
    ],
}
MEAN_LOSS = {"regression": "neg_mean_squared_error", "classification": "neg_log_loss"}
MODELS = {"regression": LinearRegression(), "classification": LogisticRegression()}


def draw(task, n_rows, rng, weak=1):
    """One strong feature, one weak and three of noise. A tenth of the classes are positive."""
    X = rng.normal(size=(n_rows, 5))
    if task == "regression":
        return X, X[:, :2] @ [1, 0.08 * weak] + rng.normal(size=n_rows)
    return X, 1 * (rng.random(n_rows) < special.expit(X[:, :2] @ [2, 0.3 * weak] - 3.4))


def row_losses(task, model, X, y):
    if task == "regression":
        return (model.predict(X) - y) ** 2
    return -np.log(model.predict_proba(X)[np.arange(len(y)), y])


def truth(task, model, rng, n_rows):
    """The strong feature's importance to this fitted model, on many new rows."""
    options = {"scoring": SCORES[task], "features": [STRONG], "intervals": False, "n_repeats": 1}
    results = sw.permutation_importance(
        model, *draw(task, n_rows, rng), random_state=rng, **options
    )
    return pd.Series({score: result.importances_mean[0] for score, result in results.items()})


def outcomes(results, true):
    found = {}
    for score, result in results.items():
        frame = result.to_frame()
        order = frame.index.get_indexer(result.feature_names)
        p, low, high = (frame[name].to_numpy()[order] for name in ("p_value", "ci_low", "ci_high"))
        if not np.isnan(p[STRONG]):
            found[score, "false positives"] = (p[NOISE] < 0.05).mean()
            found[score, "coverage"] = low[STRONG] <= true[score] <= high[STRONG]
            found[score, "power"] = p[WEAK] < 0.05
    return found


def held_out(task, n_rows, runs, first_seed=0, **options):
    """One fixed model, which leans a little on the noise, on many held-out sets."""
    rng = np.random.default_rng(first_seed)
    model = clone(MODELS[task]).fit(*draw(task, 50_000, rng))
    model.coef_[..., NOISE] = [0.05, -0.1, 0.2]
    true, rows = truth(task, model, rng, 1_000_000 if runs > 500 else 100_000), []
    for seed in range(first_seed, first_seed + runs):
        X, y = draw(task, n_rows, rng)
        results = sw.permutation_importance(
            model, X, y, scoring=SCORES[task], random_state=seed, **options
        )
        # The rival: a paired t-test on each row's mean rise in loss, under the same shuffles.
        stream = np.random.RandomState(np.random.RandomState(seed).randint(2**31))
        step, moved, rises = np.arange(n_rows), X.copy(), []
        for _ in range(5):
            stream.shuffle(step)
            moved[:, WEAK] = moved[step, WEAK]
            rises.append(row_losses(task, model, moved, y) - row_losses(task, model, X, y))
        rival = stats.ttest_1samp(np.mean(rises, axis=0), 0, alternative="greater").pvalue
        rows.append(outcomes(results, true) | {(MEAN_LOSS[task], "rival's power"): rival < 0.05})
    return rows


def cross_validated(task, n_rows, runs, n_folds=5, method="shuffle"):
    rng, rows = np.random.default_rng(1), []
    for seed in range(runs):
        X, y = draw(task, n_rows, rng, WEAK_SIZE[method])
        folds = list(check_cv(n_folds, y, classifier=task == "classification").split(X, y))
        options = {"cv": folds, "scoring": SCORES[task], "method": method, "random_state": seed}
        results = sw.cross_importance(MODELS[task], X, y, **options)
        true = (
            sum(fold_truth(task, X[train], y[train], method, rng) for train, _ in folds) / n_folds
        )
        # The rival: Nadeau and Bengio's corrected t-test across folds.
        drops = results[MEAN_LOSS[task]].by_split.iloc[:, WEAK]
        t = drops.mean() / np.sqrt(drops.var() * (1 / n_folds + 1 / (n_folds - 1)))
        rival = stats.t.sf(t, n_folds - 1)
        rows.append(outcomes(results, true) | {(MEAN_LOSS[task], "rival's power"): rival < 0.05})
    return rows


def fold_truth(task, X, y, method, rng):
    model = clone(MODELS[task]).fit(X, y)
    if method == "shuffle":
        return truth(task, model, rng, 10_000)
    reduced, (X, y) = clone(model).fit(X[:, 1:], y), draw(task, 10_000, rng, WEAK_SIZE[method])
    options = {"scoring": SCORES[task], "features": [0], "intervals": False, "n_repeats": 1}
    full, less = (
        sw.permutation_importance(model, X, y, **options),
        sw.permutation_importance(reduced, X[:, 1:], y, **options),
    )
    return pd.Series(
        {score: full[score].baseline_score - less[score].baseline_score for score in full}
    )


def grouped(runs, n_groups=50, size=20):
    """Rows of a group share their features and errors, which makes them far from independent."""
    rng, groups = np.random.default_rng(2), np.arange(n_groups).repeat(size)
    model = LinearRegression().fit(*draw("regression", 50_000, rng))
    model.coef_[NOISE] = 0.1
    true, rows = truth("regression", model, rng, 200_000), []
    for seed in range(runs):
        (X, y), (shared_X, shared_y) = (
            draw("regression", len(groups), rng),
            draw("regression", n_groups, rng),
        )
        X, y = (X + shared_X[groups]) / np.sqrt(2), (y + shared_y[groups]) / np.sqrt(2)
        options = {"scoring": ["r2", "ic"], "groups": groups, "random_state": seed}
        rows.append(outcomes(sw.permutation_importance(model, X, y, **options), true))
    return rows


def selection(task, runs, model=None):
    """Fifty features, ten of them real, selected by significance."""
    rng, rows = np.random.default_rng(3), []
    for seed in range(runs):
        X = rng.normal(size=(600, 50))
        effect = X[:, :10] @ np.linspace(1, 0.1, 10)
        y = (
            effect + rng.normal(size=600)
            if task == "regression"
            else rng.random(600) < special.expit(effect - 3.4)
        )
        selector = sw.SelectByShuffling(
            model or MODELS[task], threshold="significant", random_state=seed
        )
        kept = np.array(selector.fit(X, y).get_support())
        rows.append(
            {
                ("default", "false discoveries"): kept[10:].sum() / max(1, kept.sum()),
                ("default", "power"): kept[:10].mean(),
            }
        )
    return rows


def panel(runs, n_months=120, n_stocks=100, horizon=12):
    """Persistent features and overlapping returns. One feature is a factor with no premium."""
    rng, rows = np.random.default_rng(4), []
    month, stock = np.arange(n_months).repeat(n_stocks), np.tile(np.arange(n_stocks), n_months)
    for seed in range(runs):
        X = rng.normal(size=(n_months + horizon, n_stocks, 4))
        for t in range(1, len(X)):
            X[t] = 0.95 * X[t - 1] + np.sqrt(1 - 0.95**2) * X[t]
        factor = 0.1 * rng.normal(size=(len(X), 1))
        monthly = 0.03 * X[..., 0] + factor * X[..., 1] + rng.standard_t(4, X.shape[:2])
        y = sum(monthly[ahead : ahead + n_months] for ahead in range(horizon)).ravel()
        labels = {"period": month, "asset": stock, "horizon": horizon}
        result = sw.cross_importance(
            Ridge(), X[:n_months].reshape(-1, 4), y, n_repeats=5, random_state=seed, **labels
        )
        is_found = result.to_frame().p_value[result.feature_names].to_numpy() < 0.05
        rows.append({("ic", "false positives"): is_found[1:].mean(), ("ic", "power"): is_found[0]})
    return rows


def series(runs, is_folded, n_days=1500, horizon=20):
    """Slow features of noise beside a real one, and a target that overlaps from day to day."""
    rng, rows = np.random.default_rng(5), []
    for seed in range(runs):
        X = signal.lfilter([1], [1, -0.97], rng.normal(size=(n_days, 6)), axis=0)
        X[:, 0] = rng.normal(size=n_days)
        y = 3 * X[:, 0] + np.convolve(
            rng.normal(size=n_days + horizon - 1), np.ones(horizon), "valid"
        )
        if is_folded:
            cv = TimeSeriesSplit(5, gap=horizon - 1)
            result = sw.cross_importance(Ridge(), X, y, cv=cv, random_state=seed)
        else:
            model, test = Ridge().fit(X[:500], y[:500]), slice(500 + horizon, None)
            result = sw.permutation_importance(model, X[test], y[test], random_state=seed)
        frame = result.to_frame().loc[result.feature_names]
        is_found, is_signal = frame.p_value.to_numpy() < 0.05, frame.verdict.to_numpy() == "signal"
        rows.append(
            {
                ("r2", "false positives"): is_found[1:].mean(),
                ("r2", "power"): is_found[0],
                ("r2", "false discoveries"): is_signal[1:].sum() / max(1, is_signal.sum()),
            }
        )
    return rows
