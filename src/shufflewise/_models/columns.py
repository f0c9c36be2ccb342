"""The columns that a fitted model was trained on."""

from collections.abc import Hashable
from typing import Any

from shufflewise._common import listed
from shufflewise._errors import BadInput
from shufflewise._models import catboost, lightgbm, xgboost
from shufflewise._models.pipelines import unwrap
from shufflewise._table import Table


def trained_names(estimator: Any) -> list[str]:
    """Return the names of the columns that the model was trained on, if it kept them."""
    inner = unwrap(estimator)
    first = (*inner.steps, inner.model)[0]
    if (booster := lightgbm.booster_of(first)) is not None:
        names, made_up = booster.feature_name(), "Column_{}"
    elif catboost.is_model(first):
        names, made_up = first.feature_names_, "{}"
    elif xgboost.is_booster(first):
        names, made_up = first.feature_names, ""
    else:
        names, made_up = getattr(first, "feature_names_in_", None), ""
    if names is None or all(name == made_up.format(j) for j, name in enumerate(names)):
        return []
    return [str(name) for name in names]


def name_key(name: Hashable) -> str:
    return str(name).replace(" ", "_")  # As LightGBM stores it.


def was_trained_without(estimator: Any, column: Hashable) -> bool:
    names = trained_names(estimator)
    return bool(names) and name_key(column) not in map(name_key, names)


def as_trained(estimator: Any, table: Table, labels: tuple[int, ...]) -> Table:
    """Return the columns that the model was trained on, in their order then.

    LightGBM goes by position, and would otherwise answer for swapped columns without a word.
    """
    wanted = [name_key(name) for name in trained_names(estimator)]
    if wanted and table.has_names:
        table = table.without([j for j in labels if name_key(table.names[j]) not in wanted])
    elif getattr(estimator, "n_features_in_", None) != len(table.names):
        table = table.without(labels)
    position = {name_key(name): j for j, name in enumerate(table.names)}
    if len(wanted) == len(table.names) and sorted(wanted) == sorted(position):
        return table.select([position[name] for name in wanted])
    lacking = [name for name in wanted if name not in position]
    is_named = table.has_names and all(isinstance(name, str) for name in table.names)
    inner = unwrap(estimator)
    if lacking and is_named and not inner.steps and lightgbm.booster_of(inner.model) is not None:
        raise BadInput(f"X lacks {listed(lacking)}, which the model was trained on.")
    return table


def n_inputs(model: Any) -> int:
    """Return how many columns the model takes, or 0 if it does not say."""
    if lightgbm.is_booster(model):
        return int(model.num_feature())
    if catboost.is_model(model):
        return len(model.feature_names_)
    if xgboost.is_booster(model):
        return int(model.num_features())
    return int(getattr(model, "n_features_in_", 0))
