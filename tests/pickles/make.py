"""Pickle what a user might keep, each beside what it answered. Run this with a release installed.

    python tests/pickles/make.py tests/pickles/0.1.0.pickle.gz

Only the libraries' plainest objects go in, since their own pickles change between versions.
"""

import gzip
import pickle
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_regression
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import shufflewise as sw

values, y = make_regression(240, 3, n_informative=2, noise=20, random_state=0)
X = pd.DataFrame(values.round(2), columns=["a", "b", "c"]).assign(twin=lambda X: 2 * X.a)
rows = np.arange(len(X))
months = pd.date_range("2020-01-31", periods=24, freq="ME")[rows // 10]

pipeline = make_pipeline(sw.SelectByShuffling(Ridge(), random_state=0), Ridge()).fit(X, y)
splitter = sw.WalkForward(min_train=8, refit_every=4, gap=1)
panel = X.assign(month=months, shop=rows % 10, season=months.month)
tree, labels = DecisionTreeClassifier(max_depth=3, random_state=0), {"asset": "shop", "horizon": 1}
results = {
    "panel": sw.cross_importance(
        tree, panel, y > 0, cv=splitter, scoring="roc_auc", period="month", **labels, random_state=0
    ),
    "unskilled": sw.cross_importance(DummyRegressor(), X, y, random_state=0),
    "own scorer": sw.cross_importance(Ridge(), X, y, scoring="neg_max_error", random_state=0),
    "from scores": sw.Importance.from_scores(1.0, {"a": [0.5, 0.6], "b": [1.0, 0.9]}),
}
kept = {
    "X": X.to_dict("list"),
    "pipeline": pipeline,
    "columns": list(pipeline[0].transform(X)),
    "predictions": pipeline.predict(X).tolist(),
    "results": results,
    "frames": {name: result.to_frame().to_dict() for name, result in results.items()},
    "splitter": splitter,
    "periods": (rows // 10).tolist(),
    "folds": [[part.tolist() for part in fold] for fold in splitter.split(groups=rows // 10)],
}
versions = {name: version(name) for name in ("numpy", "pandas", "scikit-learn")}
# The versions come first, so that they can be read where the rest cannot.
Path(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(versions) + pickle.dumps(kept), mtime=0))
