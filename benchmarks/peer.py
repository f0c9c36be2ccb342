"""Time a peer that needs an environment of its own, on a job from a file. It prints JSON.

The file holds a model's class and settings, the training rows and the held-out ones.
"""

import json
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.base import is_classifier
from sklearn.inspection import permutation_importance
from sklearn.metrics import accuracy_score, r2_score


def as_it_is(model, train, test):
    return in_sklearns_loop(model.fit(*train), test)


def in_sklearns_loop(model, test, scoring=None):
    return lambda n_repeats: permutation_importance(
        model, *test, scoring=scoring, n_repeats=n_repeats, random_state=0
    ).importances.tolist()


def on_intelex(model, train, test):
    module = import_module(f"sklearnex.{type(model).__module__.split('.')[1]}")
    return as_it_is(getattr(module, type(model).__name__)(**model.get_params()), train, test)


def on_onnx(model, train, test):
    import onnxruntime
    from skl2onnx import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = to_onnx(model.fit(*train), np.float32(train[0][:1])).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)
    metric = accuracy_score if is_classifier(model) else r2_score

    def score(_, X, y):
        return metric(y, session.run([session.get_outputs()[0].name], {"X": X})[0].ravel())

    return in_sklearns_loop(model, (np.float32(test[0]), test[1]), score)


def on_ydf(model, train, test):
    """It trains a model of its own, of the same size."""
    import ydf

    ydf.verbose(0)
    train, test = (
        {**{f"x{j}": x.copy() for j, x in enumerate(X.T)}, "y": y} for X, y in (train, test)
    )
    size = {"task": ydf.Task.REGRESSION, "num_trees": model.n_estimators, "max_depth": -1}
    if hasattr(model, "num_leaves"):
        growth = {"growing_strategy": "BEST_FIRST_GLOBAL", "max_num_nodes": model.num_leaves}
        learner = ydf.GradientBoostedTreesLearner("y", validation_ratio=0.0, **growth, **size)
    else:
        learner = ydf.RandomForestLearner("y", min_examples=1, num_candidate_attributes=-1, **size)
    trained = learner.train(train)
    extras = ("partial_dependence_plot", "conditional_expectation_plot", "shap_values")

    def measure(n_repeats):
        trained.analyze(
            test,
            permutation_variable_importance_rounds=n_repeats,
            num_threads=1,
            maximum_duration=None,
            **dict.fromkeys(extras, False),
        )

    return measure


PEERS = {
    "lightgbm-takt": as_it_is,
    "scikit-learn-intelex": on_intelex,
    "onnxruntime": on_onnx,
    "ydf": on_ydf,
}

if __name__ == "__main__":
    peer, path = sys.argv[1:]
    kind, settings, train, test = pickle.loads(Path(path).read_bytes())
    measure = PEERS[peer](kind(**settings), train, test)
    measure(1)
    start = time.perf_counter()
    importances = measure(5)
    print(json.dumps({"seconds": time.perf_counter() - start, "importances": importances}))
