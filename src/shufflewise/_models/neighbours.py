"""Reader for scikit-learn's nearest neighbours."""

from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from shufflewise._models import heads
from shufflewise._models.column_sums import Neighbours
from shufflewise._models.forms import Estimator, Matrix, is_exactly
from shufflewise._models.library import Library
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import Lock

IS_MANHATTAN = {"euclidean": False, "l2": False, "manhattan": True, "cityblock": True, "l1": True}

_pools: Any = cache(ThreadpoolController)
_turn = Lock()
"""A search lowers and restores the threads of the whole process, so two must not overlap."""


def _claims(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.neighbors", "KNeighborsClassifier", "KNeighborsRegressor")


def _read(estimator: Estimator) -> Neighbours:
    if estimator.effective_metric_ not in IS_MANHATTAN:
        raise Unsupported("its distance is not Euclidean or Manhattan")
    if callable(estimator.weights):
        raise Unsupported("it weights its neighbours by a function")
    targets, n_classes = estimator._y, 0
    if hasattr(estimator, "classes_"):
        if estimator.outputs_2d_:
            raise Unsupported("it predicts several labels for a row")
        n_classes = len(estimator.classes_)
        if n_classes < 2:
            raise Unsupported("it knows only one class")
        head = heads.classifier(
            estimator.classes_, lambda sums: sums[..., :-1], lambda sums: sums[..., -1].astype(int)
        )
    else:
        targets, head = targets.reshape(len(targets), -1), heads.regressor()
    nameless = copy(estimator)  # So that it takes bare numbers without a warning.
    vars(nameless).pop("feature_names_in_", None)
    return Neighbours(
        estimator._fit_X,
        targets,
        n_classes,
        estimator.n_neighbors,
        is_manhattan=IS_MANHATTAN[estimator.effective_metric_],
        is_weighted=estimator.weights == "distance",
        uses_tree=estimator._fit_method != "brute",
        ask=partial(_ask, nameless),
        head=head,
        encode=lambda table: table.matrix("numeric"),  # The type of X decides how ties are broken.
    )


def _ask(estimator: Estimator, rows: Matrix) -> tuple[Array, Array]:
    """Return the neighbours that the model would choose for these rows within a large table.

    It breaks ties in other ways if it shares a few rows out among threads, or if a sparse matrix
    stores nothing. So it gets one thread, and a row of ones.
    """
    n_rows, n_columns = rows.shape
    if sparse.issparse(rows):
        rows = sparse.vstack([rows, sparse.csr_array(np.ones((1, n_columns), rows.dtype))], "csr")
    with _turn, _pools().select(user_api="openmp").limit(limits=1):
        distances, points = estimator.kneighbors(rows)
    return distances[:n_rows], points[:n_rows]


LIBRARY = Library("scikit-learn", _claims, read=_read)
