"""Ours beside each rival: end to end, warm, on one core, and checked to give the same numbers."""

import json
import pickle
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from deep import DEEP, FOREST
from feature_engine.selection import SelectByShuffling
from hidimstat import CFI
from lightgbm import LGBMRanker
from made_up import make_rows
from numpy.testing import assert_allclose
from shipped import MODELS, SCORES
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import ndcg_score
from sklearn.model_selection import KFold
from sums import NEIGHBOURS, SUMS, VECTORS
from timing import Row, cores, once, versus, warm
from workloads import HEADLINE, OTHER_SHAPES, TARGETS, Workload, in_pandas, light

import shufflewise as sw

PEERS = {
    "lightgbm-takt": "scikit-learn on lightgbm-takt",
    "ydf": "YDF `analyze`, on its own model of that size",
    "scikit-learn-intelex": "scikit-learn on intelex",
    "onnxruntime": "scikit-learn on ONNX Runtime",
}


def beside_sklearn(workload):
    model, X, y = workload.fitted()
    options = {"n_repeats": 5, "random_state": 0} | workload.options
    is_exact = options["n_repeats"] == "exact"
    with cores(1):
        ours, found = warm(lambda: sw.permutation_importance(model, X, y, **options))

        def rival():
            return permutation_importance(
                model, X, y, **options | ({"n_repeats": 5} if is_exact else {})
            )

        theirs, expected = once(rival)
        theirs = warm(rival)[0] if theirs < 5 else theirs
    if is_exact:
        assert_allclose(found.importances_mean, expected.importances_mean, rtol=0.05, atol=2e-3)
    else:
        assert_allclose(found.importances, expected.importances, atol=1e-6)
    return Row(
        f"{workload.name} ({len(y):,} × {workload.shape[1]:,})",
        versus(ours, theirs),
        theirs / ours,
        at_least=workload.target,
    )


def sklearn():
    """Times faster than scikit-learn"""
    yield from map(beside_sklearn, TARGETS)


def shapes():
    """The same, on other shapes"""
    yield from map(beside_sklearn, OTHER_SHAPES)


def shipped():
    """Times faster than scikit-learn, on models and scores as they are shipped"""
    ratios = []
    for row in map(beside_sklearn, [*MODELS, *SCORES]):
        ratios.append(row.value)
        yield row
    yield Row("Geometric mean", "", statistics.geometric_mean(ratios), at_least=40)


def kernels():
    """Times faster than scikit-learn, on deep trees and on sums over columns"""
    yield from map(beside_sklearn, [*DEEP, *SUMS])


def in_its_environment(package, workload):
    """Return a peer's seconds and importances."""
    with tempfile.NamedTemporaryFile() as job:
        pickle.dump((type(workload.model), workload.model.get_params(), *workload.rows()), job)
        job.flush()
        script = [f".venv-{package}/bin/python", Path(__file__).with_name("peer.py"), package]
        return json.loads(subprocess.check_output([*script, job.name]).splitlines()[-1])


def kernel_peers():
    """Times faster than other tools, on forests, support vectors and neighbours"""
    faster = [
        each for each in ("scikit-learn-intelex", "onnxruntime") if Path(f".venv-{each}").exists()
    ]
    for workload, packages in ((FOREST, [*faster, "ydf"]), (VECTORS, faster), (NEIGHBOURS, faster)):
        model, X, y = workload.fitted()
        with cores(1):
            ours, _ = warm(partial(sw.permutation_importance, model, X, y, random_state=0))
            for package in packages:
                theirs = in_its_environment(package, workload)["seconds"]
                name = f"{workload.name}, against {PEERS[package]}"
                yield Row(name, versus(ours, theirs), theirs / ours, at_least=2)


def peers():
    """Times faster than other tools"""
    model, X, y = HEADLINE.fitted()
    with cores(1):
        ours, found = warm(lambda: sw.permutation_importance(model, X, y, random_state=0))
        for package in ("lightgbm-takt", "ydf"):
            name, peer = PEERS[package], in_its_environment(package, HEADLINE)
            if peer["importances"]:
                assert_allclose(found.importances, peer["importances"], atol=1e-9)
            yield Row(
                f"LightGBM, against {name}",
                versus(ours, peer["seconds"]),
                peer["seconds"] / ours,
                at_least=40,
            )

        X, y = load_diabetes(return_X_y=True, as_frame=True)
        (ours, kept), (theirs, rival) = (
            warm(
                lambda kind=kind: kind(LinearRegression(), scoring="r2", cv=3, random_state=0).fit(
                    X, y
                ),
                21,
            )
            for kind in (sw.SelectByShuffling, SelectByShuffling)
        )
        assert abs(kept.initial_model_performance_ - rival.initial_model_performance_) < 1e-9
        yield Row(
            "Selector on diabetes, 10 repeats against feature-engine's 1",
            versus(ours, theirs),
            theirs / ours,
            at_least=1,
        )
        for model in (Ridge(), light(100)):
            yield beside_the_pandas_loop(model)
        yield beside_the_ndcg_loop()


def beside_the_ndcg_loop(n_queries=2000, size=25, n_repeats=5):
    """The loop scores all the queries in one call."""
    X, y = make_rows(n_queries * size, 50)
    y, query = np.digitize(y, [0, 1.5, 2.5, 3.5]), np.arange(n_queries).repeat(size)
    n_trained = n_queries // 5
    model = light(100, LGBMRanker)
    model.fit(X[: n_trained * size], y[: n_trained * size], group=[size] * n_trained)

    def mean_ndcg(X):
        return ndcg_score(y.reshape(-1, size), model.booster_.predict(X).reshape(-1, size))

    def drop_of(j):
        rng, moved, scores = np.random.default_rng(0), X.copy(), []
        for _ in range(n_repeats):
            moved[:, j] = rng.permutation(X[:, j])
            scores.append(mean_ndcg(moved))
        return baseline - np.mean(scores)

    ours, found = warm(
        lambda: sw.permutation_importance(
            model, X, y, groups=query, n_repeats=n_repeats, random_state=0
        )
    )
    baseline = mean_ndcg(X)
    theirs, drops = once(lambda: [*map(drop_of, range(X.shape[1]))])
    assert_allclose(found.baseline_score, baseline, atol=1e-9)
    assert_allclose(found.importances_mean, drops, atol=5e-3)
    name = "NDCG of 2,000 × 25 × 50, LGBMRanker, against a loop"
    return Row(name, versus(ours, theirs), theirs / ours, at_least=50)


def conditional():
    """Times faster than hidimstat's `CFI`, at 5 repeats each"""
    model, X, y = Workload("", None, light(), (2000, 50)).fitted()
    with cores(1):
        ours, _ = warm(lambda: sw.permutation_importance(model, X, y, method="conditional"))
        theirs, _ = warm(lambda: CFI(model, n_permutations=5).fit_importance(X, y), runs=3)
    name = "Conditional importance, LightGBM, 300 trees (2,000 × 50)"
    yield Row(name, versus(ours, theirs), theirs / ours, at_least=30)


def segments():
    """Time with ten segments, against the time without"""
    model, X, y = HEADLINE.fitted()
    by = np.random.default_rng(0).integers(10, size=len(y))
    with cores(1):
        whole, _ = warm(lambda: sw.permutation_importance(model, X, y))
        sliced, _ = warm(lambda: sw.permutation_importance(model, X, y, by=by))
    yield Row(
        f"{HEADLINE.name} (10,240 × 100)", versus(sliced, whole), sliced / whole, at_most=1.25
    )


def beside_the_pandas_loop(model, n_months=240, n_stocks=500, n_repeats=5):
    X, y = make_rows(n_months * n_stocks, 20)
    X, month, rng = in_pandas(X), np.arange(n_months).repeat(n_stocks), np.random.default_rng(0)
    model.fit(X[::5], y[::5])

    def mean_ic(X):
        pairs = pd.DataFrame({"predicted": model.predict(X), "y": y}).groupby(month)
        return pairs.apply(lambda rows: rows["predicted"].corr(rows["y"], method="spearman")).mean()

    def shuffled(name):
        return X.assign(**{name: X[name].groupby(month).transform(rng.permutation)})

    def loop():
        baseline = mean_ic(X)
        return baseline, [
            baseline - np.mean([mean_ic(shuffled(name)) for _ in range(n_repeats)]) for name in X
        ]

    ours, found = warm(
        lambda: sw.permutation_importance(
            model, X, y, period=month, n_repeats=n_repeats, random_state=0
        )
    )
    theirs, (baseline, drops) = once(loop)
    assert_allclose(found.baseline_score, baseline, atol=1e-9)
    assert_allclose(found.importances_mean, drops, atol=5e-3)
    name = f"Panel of 240 × 500 × 20, {type(model).__name__}, against a pandas loop"
    return Row(name, versus(ours, theirs), theirs / ours, at_least=60)


def overheads():
    """Time as a multiple of the unavoidable part"""
    X, y = make_rows(30_000, 100)
    X, model = in_pandas(X), light(100)
    with cores(1):
        ours, _ = warm(lambda: sw.SelectByShuffling(model, random_state=0).fit(X, y))
        fits, _ = warm(
            lambda: [clone(model).fit(X.iloc[train], y[train]) for train, _ in KFold(3).split(X)]
        )
        theirs, _ = once(lambda: SelectByShuffling(model, scoring="r2", random_state=0).fit(X, y))
    yield Row(
        "Selector, LightGBM on 30,000 × 100, against its fits alone",
        versus(ours, fits),
        ours / fits,
        at_most=1.25,
    )
    yield Row("feature-engine's selector, the same", versus(theirs, fits), theirs / fits)
