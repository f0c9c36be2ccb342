"""Reader for scikit-learn's multi-layer perceptrons."""

import numpy as np

from shufflewise._models import heads
from shufflewise._models.column_sums import Activation, Layer, Network
from shufflewise._models.forms import Estimator, Head, is_exactly
from shufflewise._models.library import Library
from shufflewise._utils.errors import Unsupported

LINKS: dict[str, heads.Link] = {"identity": heads.identity, "exp": np.exp}


def _claims(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.neural_network", "MLPClassifier", "MLPRegressor")


def _read(estimator: Estimator) -> Network:
    layers = tuple(map(Layer, estimator.coefs_, estimator.intercepts_))
    return Network(layers, Activation[estimator.activation.upper()], head=_head(estimator))


def _head(estimator: Estimator) -> Head:
    link = estimator.out_activation_
    if not hasattr(estimator, "classes_"):
        return heads.regressor(LINKS[link])
    if link == "logistic" and estimator.n_outputs_ > 1:
        raise Unsupported("it predicts several labels for a row")
    return heads.classifier(estimator.classes_)


LIBRARY = Library("scikit-learn", _claims, read=_read)
