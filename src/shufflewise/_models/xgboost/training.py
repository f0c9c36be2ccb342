"""How XGBoost's estimators take validation rows and queries."""

import sys
from collections.abc import Mapping
from typing import Any

from shufflewise._models.forms import Estimator
from shufflewise._models.library import Rows, Training

TOP_GRADE = 31
"""The last whose exponential gain XGBoost takes."""


def _stoppers(estimator: Estimator) -> list[Any]:
    kind = sys.modules["xgboost"].callback.EarlyStopping
    return [each for each in estimator.callbacks or () if isinstance(each, kind)]


def _stops_early(estimator: Estimator, arguments: Mapping[str, Any]) -> bool:
    return bool(estimator.early_stopping_rounds or _stoppers(estimator))


def _arguments(estimator: Estimator, train: Rows, validation: Rows | None) -> dict[str, Any]:
    arguments = {**train.arguments, "sample_weight": train.query_weights()}
    has_own_queries = "qid" in getattr(train.X, "columns", ())
    if train.queries is not None and not has_own_queries:
        arguments["qid"] = train.queries
    if validation is None:
        return arguments
    for stopper in _stoppers(estimator):  # A copy of a used one still holds its best score.
        stopper.stopping_history, stopper.best_scores, stopper.current_rounds = {}, {}, 0
    extras = {
        "eval_set": (validation.X, validation.y),
        "sample_weight_eval_set": validation.query_weights(),
        "base_margin_eval_set": validation.arguments.get("base_margin"),
        "eval_qid": None if has_own_queries else validation.queries,
    }
    listed = {name: [value] for name, value in extras.items() if value is not None}
    return {"verbose": False} | arguments | listed  # By default it prints every round.


def _top_grade(ranker: Estimator) -> int | None:
    if ranker.objective == "rank:map":
        return 1
    has_exponential_gain = ranker.get_params().get("ndcg_exp_gain", True)
    return TOP_GRADE if ranker.objective == "rank:ndcg" and has_exponential_gain else None


TRAINING = Training(
    _stops_early,
    _arguments,
    query_argument="qid",
    fixed_queries=("group",),
    top_grade=_top_grade,
    weighs_queries=lambda ranker: True,
)
