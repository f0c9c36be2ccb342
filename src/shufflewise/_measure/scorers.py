"""The `scoring` option: checking it, and telling which score a scorer or a model stands for."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin

from shufflewise._measure.bare_metrics import refuse_metric
from shufflewise._metrics.catalogue import OWN_SCORES, own_metric
from shufflewise._models import habits_of
from shufflewise._models.forms import is_exactly
from shufflewise._models.linear import GLMS
from shufflewise._models.pipelines import final_model, is_search
from shufflewise._models.steps import is_pipeline
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted, suggestion

SCORER = type(metrics.get_scorer("r2"))
SHORT_NAMES = {
    **dict.fromkeys(("mse", "l2", "squared_error"), "mean_squared_error"),
    **dict.fromkeys(("mae", "l1", "absolute_error"), "mean_absolute_error"),
    **dict.fromkeys(("auc", "auroc", "gini"), "roc_auc"),
    **dict.fromkeys(("ap", "aucpr", "auprc", "pr_auc"), "average_precision"),
    **dict.fromkeys(("logloss", "binary_logloss", "mlogloss", "cross_entropy"), "log_loss"),
    **dict.fromkeys(("brier", "brier_score_loss"), "brier_score"),
    **dict.fromkeys(("spearman", "rank_ic"), "ic"),
    **dict.fromkeys(("pearson", "correlation"), "pearson_ic"),
    **dict.fromkeys(("r²", "r^2", "r_squared", "rsquared"), "r2"),
    "rmse": "root_mean_squared_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_log_error",
    "rmsle": "root_mean_squared_log_error",
    "poisson": "mean_poisson_deviance",
    "acc": "accuracy",
    "mcc": "matthews_corrcoef",
    "sensitivity": "recall",
}
"""What other libraries call some scores. The nearest spelling would often be another score."""


def ranks(estimator: Any) -> bool:
    """Return whether a model, or the one at the end of its pipeline, is a ranker."""
    return habits_of(final_model(estimator)).is_ranker


def usual_score(n_classes: int, is_panel: bool, is_ranker: bool) -> str:
    """Return the default of the selector and the command. Regression has no classes."""
    if is_panel:
        return "ic"
    if is_ranker:
        return "ndcg"
    return "roc_auc_ovr" if n_classes > 2 else "roc_auc" if n_classes else "r2"


def check_scoring(scoring: Any) -> None:
    """Refuse a bad option before any model is fitted."""
    for scorer in named_scorers(scoring).values():
        if isinstance(scorer, str):
            known = [*OWN_SCORES, *metrics.get_scorer_names()]
            if not (own_metric(scorer) or scorer in known):
                near = suggestion(_as_meant(scorer, known), known)
                raise BadInput(f"scoring={quoted(scorer)} is not a known score. {near}")
        elif callable(scorer):
            refuse_metric(scorer)
        elif scorer is not None:
            raise BadType(
                f"scoring must be a name, a scorer, or a list or dict of them, not {scorer!r}."
            )


def _as_meant(name: str, known: Sequence[str]) -> str:
    """Return a score's name here, given the name of its function or a usual short one."""
    plain = re.sub(r"[ -]", "_", name.casefold()).removeprefix("neg_")
    plain = SHORT_NAMES.get(plain, plain)
    spellings = (plain, f"neg_{plain}", plain.removesuffix("_score"), f"{plain}_score")
    return next((each for each in spellings if each in known), name)


def names_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def named_scorers(scoring: Any) -> Mapping[str, Any]:
    if not names_several(scoring):
        return {"": scoring}
    if not scoring or not all(isinstance(name, str) for name in scoring):
        raise BadInput(f"scoring must list names, or map names to scorers, but is {scoring!r}.")
    return scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}


@cache
def stock_scorers() -> dict[str, Any]:
    return {name: metrics.get_scorer(name) for name in metrics.get_scorer_names()}


def identify(scorer: Any) -> tuple[str, Any]:
    """Return a name for a scorer, and the scorer, as text if it is one that has a name."""
    if isinstance(scorer, str):
        return scorer, scorer
    if type(scorer) is not SCORER:
        return getattr(scorer, "__name__", "score"), scorer
    for name, stock in stock_scorers().items():
        if stock._score_func is scorer._score_func and repr(stock) == repr(scorer):
            return name, name
    return getattr(scorer._score_func, "__name__", "score"), scorer


def own_score(estimator: Any) -> tuple[str, Any]:
    """Return a scorer that equals the estimator's `score`, but needs only predictions if it can."""
    if not hasattr(estimator, "score"):
        raise BadType(
            f"estimator is a {type(estimator).__name__}, which has no score method. "
            'Pass scoring, such as "r2" or "roc_auc".'
        )
    last = estimator
    while True:  # Not `unwrap`: a search scores by its own `scoring`, if it has one.
        if is_pipeline(last):
            last = last[-1]
        elif is_exactly(last, "sklearn.frozen", "FrozenEstimator"):
            last = last.estimator
        elif is_search(last) and last.scoring is None:
            last = last.best_estimator_
        else:
            break
    if is_search(last):
        scorer = last.scorer_[last.refit] if isinstance(last.scorer_, dict) else last.scorer_
        return identify(scorer) if type(scorer) is SCORER else ("score", _call_score)
    if own_scorer := habits_of(last).own_scorer:
        return identify(scorer) if (scorer := own_scorer(last)) else ("score", _call_score)
    method = getattr(last.score, "__func__", None)
    if method is RegressorMixin.score or is_exactly(last, "sklearn.dummy", "DummyRegressor"):
        return identify("r2")
    if (
        method is ClassifierMixin.score
        or is_exactly(last, "sklearn.dummy", "DummyClassifier")
        or is_exactly(last, "sklearn.neighbors", "KNeighborsClassifier")
    ):
        return identify("accuracy")
    if is_exactly(last, "sklearn.linear_model", *GLMS):
        power = getattr(last, "power", 1 if type(last).__name__ == "PoissonRegressor" else 2)
        return "d2_tweedie_score", metrics.make_scorer(metrics.d2_tweedie_score, power=power)
    if is_exactly(last, "sklearn.linear_model", "LogisticRegressionCV"):
        return identify(last._get_scorer())
    return "score", _call_score


def _call_score(estimator: Any, X: Any, y: Any, **options: Any) -> Any:
    try:
        return estimator.score(X, y, **options)
    except TypeError as error:
        if "unexpected keyword argument 'sample_weight'" not in str(error):
            raise
        raise BadInput(
            f"The score method of {type(estimator).__name__} takes no sample_weight. Leave the "
            "weights out, or pass a scoring that takes them."
        ) from error
