"""The queries that a ranker is fitted on, and the grades that it can learn from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._models import habits_of
from shufflewise._models.columns import query_columns
from shufflewise._models.forms import Estimator
from shufflewise._models.pipelines import final_model, is_search, unwrap
from shufflewise._models.steps import changes_training_rows, is_pipeline
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted


def own_queries(model: Estimator, arguments: Mapping[str, Any], sample: Sample) -> Array | None:
    """Return each row's query if it is given in the library's way: by argument, or by column.

    `arguments` are those of the model itself, for all the caller's rows.
    """
    training = habits_of(model).training
    if not training:
        return None
    if name := sizes_argument(model, arguments, sample.n_given):
        return np.repeat(np.arange(len(arguments[name])), arguments[name])[sample.origin]
    if (given := arguments.get(training.query_argument or "")) is not None:
        if len(given) != sample.n_given:
            argument = quoted(training.query_argument)
            raise BadInput(f"params[{argument}] has {len(given)} rows, but X has {sample.n_given}.")
        return np.asarray(np.asarray(given)[sample.origin])
    return next((sample.table.column(j) for j in query_columns(model, sample.table)), None)


def sizes_argument(model: Estimator, arguments: Mapping[str, Any], n_rows: int) -> str | None:
    """Return the argument that lists the sizes of the queries, if those cover all the rows."""
    training = habits_of(model).training
    for name in training.fixed_queries if training else ():
        if np.ndim(sizes := arguments.get(name, 0)) == 1 and np.sum(sizes) == n_rows:
            return name
    return None


def queries_of(estimator: Estimator, arguments: Mapping[str, Any], sample: Sample) -> Array | None:
    """Return a code for each row's query, or None if the model is to be fitted as it is.

    The ranker's own queries come first, then the period, and then the group.
    """
    ranker = final_model(estimator)
    habits, name = habits_of(ranker), type(ranker).__name__
    if not (habits.is_ranker and habits.training):
        return None
    sizes = sizes_argument(ranker, arguments, sample.n_given)
    if (arguments.keys() - {sizes}).intersection(habits.training.fixed_queries):
        return None
    own = own_queries(ranker, arguments, sample)
    if _regroups_rows(estimator):
        if own is not None and not sizes:  # Labels follow their rows.
            return None
        raise BadInput(
            f"A search or a sampler would break up the queries of {name}. Pass the ranker with "
            "its settings chosen, alone or at the end of a pipeline that keeps every row."
        )
    for labels in (own, sample.periods, sample.groups):
        if labels is not None:
            return np.asarray(pd.factorize(labels, sort=True, use_na_sentinel=False)[0])
    raise BadInput(
        f"{name} learns from queries, and none were given. Pass groups, with each row's query, or "
        "period for a panel."
    )


def _regroups_rows(estimator: Estimator) -> bool:
    if is_pipeline(estimator):
        return changes_training_rows(estimator) or _regroups_rows(estimator[-1])
    return is_search(unwrap(estimator).model)


def require_grades(ranker: Estimator, sample: Sample) -> None:
    """Refuse a target that this ranker's objective cannot learn from, and show how to grade it."""
    training = habits_of(ranker).training
    top = training.top_grade(ranker) if training else None
    if top is None:
        return
    target = sample.target.ravel()
    is_grade = np.isin(pd.to_numeric(target, errors="coerce"), np.arange(top + 1))
    if not is_grade.all():
        n_grades = min(top + 1, 5)  # Quintiles, as is usual.
        raise BadInput(
            f"{type(ranker).__name__} needs y to be whole numbers from 0 to {top}, but it holds "
            f"{quoted(target[is_grade.argmin()])}. Grade it within each query or period, as in "
            f"np.ceil({n_grades} * y.groupby(query).rank(pct=True)) - 1."
        )
