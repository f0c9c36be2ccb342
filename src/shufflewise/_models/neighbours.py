"""Reader for scikit-learn's nearest neighbours."""

from copy import copy

from shufflewise._models import heads
from shufflewise._models.column_sums import Neighbours
from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._models.library import Library
from shufflewise._utils.errors import Unsupported

IS_MANHATTAN = {"euclidean": False, "l2": False, "manhattan": True, "cityblock": True, "l1": True}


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
        ask=nameless.kneighbors,
        head=head,
    )


LIBRARY = Library("scikit-learn", _claims, read=_read)
