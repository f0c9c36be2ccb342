"""Is the gap between two results honest? Some features matter alike in both, and one does not."""

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

import shufflewise as sw

SLOPES = np.array([1, 0.5, 0.2, 0, 0])
SCALES = np.array([1, 1.5, 1, 1, 1])
"""Of the columns, in the second set of rows. Only the second column's importance changes by it."""


def _outcomes(pairs, truths):
    """A true gap of zero makes a false positive of any interval that misses it."""
    row = {}
    for score, pair in pairs.items():
        frame = sw.compare(dict(enumerate(pair))).to_frame().sort_index()
        truth = truths[score]
        is_covered = ((frame["gap_low"] <= truth) & (truth <= frame["gap_high"])).to_numpy()
        row[score, "coverage"] = is_covered.mean()
        if (truth == 0).any():
            row[score, "false positives"] = 1 - is_covered[truth == 0].mean()
    return row


def separate_rows(n_runs, is_binary, seed):
    """Two held-out sets of 300 and 900 rows. For two classes they are drawn alike."""

    def draw(rng, n_rows, scales=1):
        X = rng.normal(size=(n_rows, len(SLOPES))) * scales
        y = X @ SLOPES + rng.normal(size=n_rows)
        return X, y > 0 if is_binary else y

    rows = []
    for run in range(n_runs):
        rng = np.random.default_rng([seed, run])
        model = (LogisticRegression() if is_binary else Ridge()).fit(*draw(rng, 300))
        scores = ["neg_log_loss", "roc_auc"] if is_binary else ["neg_mean_squared_error"]
        scales = np.ones(len(SLOPES)) if is_binary else SCALES
        both = [
            sw.permutation_importance(model, *held_out, scoring=scores, random_state=run)
            for held_out in (draw(rng, 300), draw(rng, 900, scales))
        ]
        truth = 2 * model.coef_.ravel() * SLOPES * (1 - scales**2)
        pairs = {score: [each[score] for each in both] for score in scores}
        rows.append(_outcomes(pairs, dict.fromkeys(scores, truth)))
    return rows


def same_periods(n_runs, seed, n_months=60, n_stocks=40):
    """Two models of one panel, whose factors pay differently each month."""
    month, score = np.arange(n_months).repeat(n_stocks), "neg_mean_squared_error"
    rows = []
    for run in range(n_runs):
        rng = np.random.default_rng([seed, run])
        X = rng.normal(size=(len(month), len(SLOPES)))
        payoffs = SLOPES + rng.normal(size=(n_months, len(SLOPES))) / 2
        y = (X * payoffs[month]).sum(axis=1) + rng.normal(size=len(X))
        earlier = rng.normal(size=(200, len(SLOPES)))
        models = [
            Ridge(alpha).fit(earlier, earlier @ SLOPES + rng.normal(size=200)) for alpha in (1, 99)
        ]
        options = {"period": month, "horizon": 1, "scoring": score, "random_state": run}
        pair = [sw.permutation_importance(model, X, y, **options) for model in models]
        # A row is its own donor once in as many times as a month has stocks.
        truth = 2 * (models[0].coef_ - models[1].coef_) * SLOPES * (1 - 1 / n_stocks)
        rows.append(_outcomes({score: pair}, {score: truth}))
    return rows
