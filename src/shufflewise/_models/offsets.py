"""A model that was fitted from an offset for each row, and so must predict from one."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor

from shufflewise._models import habits_of
from shufflewise._models.forms import Estimator
from shufflewise._models.methods import METHODS, named
from shufflewise._models.pipelines import unwrap
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput


class Offsets:
    """The offsets of a table's rows, by row and output, with the model that they are for."""

    def __init__(self, estimator: Estimator, values: Array) -> None:
        self.estimator = estimator
        self.values = values
        self._inner = unwrap(estimator)
        predict_from = habits_of(self._inner.model).predict_from
        assert predict_from
        self._predict = predict_from(self._inner.model)

    def predict(self, method: str, X: Any, rows: Array) -> Array:
        if X.shape[0] != len(rows):
            raise BadInput("With an offset, a scorer must predict all the rows that it is given.")
        return self._predict(method, self._inner.through_steps(X), self.values[rows])


@dataclass(eq=False)
class WithOffsets:
    """Stands in for the model on certain rows, so that any scorer gets their offsets too."""

    _offsets: Offsets
    _rows: Array

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_offsets").estimator, name)
        if name not in METHODS:
            return found
        return named(name, lambda X: self._offsets.predict(name, X, self._rows))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        model = self._offsets.estimator
        has_own_scoring = any(
            name.endswith("scoring") and value is not None
            for name, value in model.get_params().items()
        )
        if has_own_scoring or not (is_classifier(model) or is_regressor(model)):
            raise BadInput("The model's own score would leave out the offset. Pass scoring.")
        mixin = ClassifierMixin if is_classifier(model) else RegressorMixin
        return mixin.score(self, X, y, sample_weight)
