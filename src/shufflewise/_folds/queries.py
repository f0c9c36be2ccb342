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


def queries_of(estimator: Estimator, arguments: Mapping[str, Any], sample: Sample) -> Array | None:
    """Return a code for each row's query, or None if the model is to be fitted as it is.

    The ranker's own argument or column comes first, then the period, and then the group.
    `arguments` are the ranker's, for all the caller's rows.
    """
    ranker = final_model(estimator)
    habits, name = habits_of(ranker), type(ranker).__name__
    if not (habits.is_ranker and habits.training):
        return None
    if arguments.keys() & habits.training.fixed_queries:
        return None
    columns = query_columns(estimator, sample.table)
    given = arguments.get(habits.training.query_argument or "")
    if _regroups_rows(estimator):
        if columns or given is not None:
            return None
        raise BadInput(
            f"A search or a sampler would break up the queries of {name}. Pass the ranker with "
            "its settings chosen, alone or at the end of a pipeline that keeps every row."
        )
    if given is not None:
        if len(given) != sample.n_given:
            argument = quoted(habits.training.query_argument)
            raise BadInput(f"params[{argument}] has {len(given)} rows, but X has {sample.n_given}.")
        labels = np.asarray(given)[sample.origin]
    elif columns:
        labels = sample.table.column(columns[0])
    elif sample.periods is not None:
        labels = sample.periods
    elif sample.groups is not None:
        labels = sample.groups
    else:
        raise BadInput(
            f"{name} learns from queries, and none were given. Pass groups, with each row's "
            "query, or period for a panel."
        )
    return np.asarray(pd.factorize(labels, sort=True, use_na_sentinel=False)[0])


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
