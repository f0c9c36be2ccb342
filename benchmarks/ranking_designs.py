"""Designs for NDCG and the quantile spread: one strong feature, one weak and three of noise."""

import numpy as np
from ordinary_designs import NOISE, STRONG, outcomes
from sklearn.linear_model import Ridge

import shufflewise as sw

SCORES = ["ndcg", "ndcg@5", "quantile_spread"]
N_TRUE_QUERIES = 20_000
"""So many give an importance to within a tenth of its error on a design's queries."""


def searches(rng, n_queries=60):
    """Queries of 15 rows, with grades from 0 to 3."""
    query = np.arange(n_queries).repeat(15)
    X = rng.normal(size=(len(query), 5))
    return X, np.digitize(X[:, :2] @ [1, 0.2] + rng.normal(size=len(X)), [0, 1, 2]), query


def clicks(rng, n_queries=100):
    """Queries of 1 to 100 rows or so, each with its own level of every feature. Few rows count."""
    query = np.arange(n_queries).repeat(np.ceil(rng.lognormal(2, 1, n_queries)).astype(int))
    X = rng.normal(size=(len(query), 5)) + rng.normal(size=(n_queries, 5))[query]
    return X, 1 * (X[:, :2] @ [1, 0.2] + rng.normal(size=len(X)) > 2), query


def returns(rng, n_rows=600):
    """Rows without queries, whose errors have heavy tails and whose features have ties."""
    X = rng.normal(size=(n_rows, 5)).round()
    return X, X[:, :2] @ [0.5, 0.15] + rng.standard_t(4, n_rows), None


def measure(model, rows, rng, label, **options):
    X, y, query = rows
    options |= {"scoring": SCORES[2:]} if query is None else {"scoring": SCORES, label: query}
    return sw.permutation_importance(model, X, y, random_state=rng, progress=False, **options)


def truth(model, draw, rng, label, n_queries):
    rows = draw(rng, 20 * n_queries if draw is returns else n_queries)
    results = measure(model, rows, rng, label, features=[STRONG], intervals=False, n_repeats=1)
    return {score: result.importances_mean[0] for score, result in results.items()}


def ranked(draw, runs, seed, label="groups"):
    """One fixed model, which leans a little on the noise, on many held-out sets."""
    rng = np.random.default_rng(seed)
    model = Ridge().fit(*draw(rng, 2000)[:2])
    model.coef_[NOISE] = model.coef_[STRONG] * np.array([0.05, -0.1, 0.2])
    true = truth(model, draw, rng, label, N_TRUE_QUERIES)
    return [outcomes(measure(model, draw(rng), rng, label), true) for _ in range(runs)]


def ranked_in_folds(draw, runs, seed):
    """Its coverage is of the importance to a model that was fitted on many rows."""
    rng, rows = np.random.default_rng(seed), []
    true = truth(Ridge().fit(*draw(rng, 2000)[:2]), draw, rng, "groups", N_TRUE_QUERIES)
    for _ in range(runs):
        X, y, query = draw(rng)
        results = sw.cross_importance(Ridge(), X, y, groups=query, scoring=SCORES, random_state=rng)
        rows.append(outcomes(results, true))
    return rows
