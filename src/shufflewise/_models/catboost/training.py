"""How CatBoost's estimators take validation rows and queries."""

import sys
from collections.abc import Mapping
from typing import Any

from shufflewise._models.forms import Estimator
from shufflewise._models.library import Rows, Training

STOPPING = ("early_stopping_rounds", "od_wait", "od_pval", "use_best_model")
"""Each of these settings acts only on validation rows."""
PAIRWISE = ("YetiRank", "PairLogit")
"""How the losses start that ignore the weights of single rows. The first is the default."""
NOT_NUMBERS = ("cat_features", "text_features", "embedding_features")
PER_ROW = ("baseline", "group_id", "group_weight", "subgroup_id")
"""`fit` and a Pool take these under the same names."""


def _stops_early(estimator: Estimator, arguments: Mapping[str, Any]) -> bool:
    """With `eval_fraction`, CatBoost cuts validation rows by itself."""
    settings = {**estimator.get_params(), **arguments}
    asks = settings.get("od_type") == "Iter" or any(map(settings.get, STOPPING))
    return asks and not settings.get("eval_fraction")


def _weighs_queries(ranker: Estimator) -> bool:
    settings = ranker.get_params()
    loss = settings.get("objective") or settings.get("loss_function") or PAIRWISE[0]
    return str(loss).startswith(PAIRWISE)


def _with_queries(estimator: Estimator, rows: Rows) -> dict[str, Any]:
    arguments = dict(rows.arguments)
    if rows.queries is not None:
        arguments.setdefault("group_id", rows.queries)
        if _weighs_queries(estimator) and (weights := rows.query_weights()) is not None:
            arguments.setdefault("group_weight", weights[rows.queries])
            del arguments["sample_weight"]
    return arguments


def _arguments(estimator: Estimator, train: Rows, validation: Rows | None) -> dict[str, Any]:
    arguments = _with_queries(estimator, train)
    if validation is None:
        return arguments
    given = estimator.get_params() | _with_queries(estimator, validation)
    described = {name: given.get(name) for name in NOT_NUMBERS + PER_ROW}
    pool = sys.modules["catboost"].Pool(
        validation.X, validation.y, weight=given.get("sample_weight"), **described
    )
    return arguments | {"eval_set": [pool]}


TRAINING = Training(
    _stops_early,
    _arguments,
    query_argument="group_id",
    fixed_queries=("pairs", "graph"),
    weighs_queries=_weighs_queries,
)
