"""Designs for the intervals of segments. The truth comes from many new rows of the same kind.

The model leans on `local`, which helps in one segment, and on `idle`, which helps in none.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold

import shufflewise as sw

FEATURES = ["strong", "weak", "local", "idle"]
SHARES = [0.6, 0.3, 0.1]
TRUTH_ROWS = 60_000
RUNS_PER_MODEL = 25
"""Working out a model's truth costs far more than a run."""
REGRESSION, CLASSES = ["neg_mean_squared_error", "r2"], ["neg_log_loss", "roc_auc"]


def _drawn(rng, n_rows, task, group_size=1):
    """Groups share their segment, and half the variance of each feature and of the error."""
    group = np.arange(n_rows) // group_size
    values = (rng.normal(size=(n_rows, 5)) + rng.normal(size=(n_rows, 5))[group]) / np.sqrt(2)
    X, by = pd.DataFrame(values[:, :4], columns=FEATURES), rng.choice(3, n_rows, p=SHARES)[group]
    y = values @ [1, 0.3, 0, 0, 1] + values[:, 2] * (by == 0) + 0.3 * by
    y = y if task == "regression" else y > 0.8
    return X, y, y if task == "by class" else by


def _model(task):
    return Ridge() if task == "regression" else LogisticRegression()


def _scores(task):
    return {"regression": REGRESSION, "by class": ["neg_log_loss", "accuracy"]}.get(task, CLASSES)


def _truth(models, rng, task, **options):
    X, y, by = _drawn(rng, options.pop("n_rows", TRUTH_ROWS), task)
    options = {"scoring": _scores(task), "n_repeats": 2, "intervals": False, "n_jobs": 1} | options
    found = [
        sw.permutation_importance(each, X, y, by=by, random_state=0, **options) for each in models
    ]
    return {
        (score, label): np.mean([each[score].segments[label].importances_mean for each in found], 0)
        for score in options["scoring"]
        for label in found[0][score].segments
    }


def _outcomes(results, truth, task):
    """Each segment counts as a score of its own, so that the table shows the worst."""
    row = {}
    for (score, label), drops in truth.items():
        frame = results[score].segments[label].to_frame().loc[FEATURES]
        if frame["p_value"].isna().any():
            continue
        name = score if label == 0 else f"{score} in {label}"
        useless = ["idle"] if task == "by class" or label == 0 else ["idle", "local"]
        row[name, "false positives"] = (frame["p_value"][useless] < 0.05).mean()
        is_covered = (frame["ci_low"] <= drops) & (drops <= frame["ci_high"])
        row[name, "coverage"] = is_covered.mean()
        row[name, "power"] = frame["p_value"]["weak"] < 0.05
    return row


def held_out(task, n_runs, seed, n_rows=1000, group_size=1, is_on_dask=False, **options):
    rng, rows = np.random.default_rng(seed), []
    for run in range(n_runs):
        if run % RUNS_PER_MODEL == 0:
            model = _model(task).fit(*_drawn(rng, 300, task)[:2])
            truth = _truth([model], rng, task)
        X, y, by = _drawn(rng, n_rows, task, group_size)
        groups = np.arange(n_rows) // group_size if group_size > 1 else None
        if is_on_dask:
            import dask.dataframe as dd

            X, y, by = dd.from_pandas(X.assign(y=y, by=by), 3), "y", "by"
        results = sw.permutation_importance(
            model,
            X,
            y,
            by=by,
            groups=groups,
            scoring=_scores(task),
            random_state=run,
            n_jobs=1,
            **options,
        )
        rows.append(_outcomes(results, truth, task))
    return rows


def folds(task, n_runs, seed, n_rows=1000):
    rng, rows = np.random.default_rng(seed), []
    for run in range(n_runs):
        X, y, by = _drawn(rng, n_rows, task)
        models = [_model(task).fit(X.iloc[train], y[train]) for train, _ in KFold().split(X)]
        options = {"by": by, "cv": KFold(), "scoring": _scores(task)[:1], "n_jobs": 1}
        results = sw.cross_importance(_model(task), X, y, random_state=run, **options)
        truth = _truth(models, rng, task, scoring=options["scoring"], n_rows=TRUTH_ROWS // 3)
        rows.append(_outcomes(results, truth, task))
    return rows


def sectors(n_runs, seed, n_months=60, n_stocks=100):
    """The truth is that of a far longer panel, since an IC depends on the size of its sector."""
    rng, rows, sector = np.random.default_rng(seed), [], np.repeat([0, 1, 2], [60, 30, 10])

    def measured(model, n_months, run):
        X = pd.DataFrame(rng.normal(size=(n_months * n_stocks, 4)), columns=FEATURES)
        by, month = np.tile(sector, n_months), np.arange(n_months).repeat(n_stocks)
        slopes = np.array([0.3, 0.1, 0, 0]) + 0.1 * rng.normal(size=(n_months, 4))
        y = (X * slopes[month]).sum(axis=1) + 0.3 * X["local"] * (by == 0) + rng.normal(size=len(X))
        options = {"period": month, "horizon": 1, "scoring": ["ic"], "n_repeats": 2, "n_jobs": 1}
        return sw.permutation_importance(model, X, y, by=by, random_state=run, **options)

    model = Ridge().fit(*_drawn(rng, 100, "regression")[:2])
    long = measured(model, 50 * n_months, 0)["ic"].segments
    truth = {("ic", label): each.importances_mean for label, each in long.items()}
    for run in range(n_runs):
        rows.append(_outcomes(measured(model, n_months, run), truth, "regression"))
    return rows
