"""Which metric stands for a function of scikit-learn's, called with which arguments."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from sklearn import metrics

from shufflewise._metrics import class_losses, confusion, explained, losses, multilabel, ranking
from shufflewise._metrics.base import MeanLoss, Metric, Target
from shufflewise._metrics.columns import ColumnLosses, ColumnScores
from shufflewise._metrics.correlation import PearsonIC, SpearmanIC
from shufflewise._metrics.ndcg import NDCG
from shufflewise._metrics.overlap import F1, JACCARD, PRECISION, RECALL, ClassOverlap, Ratio
from shufflewise._metrics.spread import QuantileSpread
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

Function: TypeAlias = Callable[..., Any]
Maker: TypeAlias = partial[Any]
"""A kind of metric with its parameters. It still takes the target and the response."""

OWN_SCORES: dict[str, Maker] = {
    "ic": partial(SpearmanIC),
    "pearson_ic": partial(PearsonIC),
    "quantile_spread": partial(QuantileSpread),
    "ndcg": partial(NDCG),
}
"""Those that scikit-learn has no name for."""
WITHOUT_USABLE_ERROR = (metrics.max_error, metrics.median_absolute_error)
"""They are the error of a single row or two, so no mean of influences describes their noise."""

BUILT_IN: dict[Function, Maker] = {
    metrics.mean_squared_error: partial(losses.SquaredError),
    metrics.root_mean_squared_error: partial(losses.RootSquaredError),
    metrics.mean_squared_log_error: partial(losses.SquaredLogError),
    metrics.root_mean_squared_log_error: partial(losses.RootSquaredLogError),
    metrics.mean_absolute_error: partial(losses.AbsoluteError),
    metrics.mean_absolute_percentage_error: partial(losses.PercentageError),
    metrics.mean_pinball_loss: partial(losses.Pinball),
    metrics.mean_poisson_deviance: partial(losses.Deviance, power=1),
    metrics.mean_gamma_deviance: partial(losses.Deviance, power=2),
    metrics.mean_tweedie_deviance: partial(losses.Deviance, power=0),
    metrics.r2_score: partial(explained.R2),
    metrics.d2_tweedie_score: partial(explained.D2Deviance, power=0),
    metrics.d2_pinball_score: partial(explained.D2Pinball),
    metrics.d2_absolute_error_score: partial(explained.D2Pinball),
    metrics.d2_log_loss_score: partial(explained.D2LogLoss),
    metrics.d2_brier_score: partial(explained.D2Brier),
    metrics.explained_variance_score: partial(explained.ExplainedVariance),
    metrics.accuracy_score: partial(class_losses.Accuracy),
    metrics.balanced_accuracy_score: partial(class_losses.BalancedAccuracy),
    metrics.zero_one_loss: partial(class_losses.ZeroOne),
    metrics.hamming_loss: partial(class_losses.ZeroOne),
    metrics.log_loss: partial(class_losses.LogLoss),
    metrics.brier_score_loss: partial(class_losses.Brier),
    metrics.top_k_accuracy_score: partial(class_losses.TopK),
    metrics.hinge_loss: partial(class_losses.Hinge),
    metrics.precision_score: partial(ClassOverlap, ratio=PRECISION),
    metrics.recall_score: partial(ClassOverlap, ratio=RECALL),
    metrics.f1_score: partial(ClassOverlap, ratio=F1),
    metrics.fbeta_score: partial(ClassOverlap),
    metrics.jaccard_score: partial(ClassOverlap, ratio=JACCARD),
    metrics.matthews_corrcoef: partial(confusion.Matthews),
    metrics.cohen_kappa_score: partial(confusion.Kappa),
    metrics.get_scorer("positive_likelihood_ratio")._score_func: partial(
        confusion.PositiveLikelihoodRatio
    ),
    metrics.get_scorer("neg_negative_likelihood_ratio")._score_func: partial(
        confusion.NegativeLikelihoodRatio
    ),
    metrics.roc_auc_score: partial(ranking.AUC),
    metrics.average_precision_score: partial(ranking.AveragePrecision),
}
"""For a target of one column."""
AUCS: dict[tuple[str, str], type[Metric]] = {
    ("raise", "macro"): ranking.AUC,
    ("ovr", "macro"): ranking.OneVsRestAUC,
    ("ovr", "weighted"): ranking.WeightedOneVsRestAUC,
    ("ovo", "macro"): ranking.OneVsOneAUC,
    ("ovo", "weighted"): ranking.WeightedOneVsOneAUC,
}
"""By `multi_class` and `average`."""
OF_LABEL_SETS: dict[Function, type[Metric]] = {
    metrics.accuracy_score: multilabel.SubsetAccuracy,
    metrics.zero_one_loss: multilabel.SubsetZeroOne,
    metrics.hamming_loss: multilabel.Hamming,
}

IS_COVERED: dict[str, Callable[[Any], Any]] = {
    "alpha": lambda alpha: isinstance(alpha, Real) and 0 <= float(alpha) <= 1,
    "power": lambda power: (
        isinstance(power, Real) and np.isfinite(float(power)) and not 0 < float(power) < 1
    ),
    "beta": lambda beta: isinstance(beta, Real) and float(beta) >= 0,
    "k": lambda k: isinstance(k, Integral) and int(k) >= 1,
    "pos_label": lambda label: label is None or np.isscalar(label),
    "average": lambda name: _is_among(name, "binary", "micro", "macro", "weighted", "samples"),
    "zero_division": lambda value: _is_among(value, "warn", 0, 1),
    "weights": lambda name: _is_among(name, None, "linear", "quadratic"),
    "multi_class": lambda name: _is_among(name, "raise", "ovr", "ovo"),
    "multioutput": lambda _: True,  # That depends on the target.
}
"""The values of each argument that the metrics take. Any other argument must be at its default."""


def own_metric(name: str) -> Maker | None:
    """Return the metric of a name that scikit-learn lacks, or None if it is no such name."""
    if not name.startswith("ndcg@"):
        return OWN_SCORES.get(name)
    k = name.removeprefix("ndcg@")
    if not (k.isdecimal() and int(k)):
        raise BadInput(
            f'scoring={quoted(name)} needs a number of places from 1 up, as in "ndcg@10".'
        )
    return partial(NDCG, k=int(k))


def metric_for(function: Function, arguments: Mapping[str, Any], target: Target) -> Maker | None:
    """Return the metric that equals the function, up to its sign, or None if there is none."""
    if not any(function is each for each in BUILT_IN):  # It need not be hashable.
        return None
    given = _covered(function, arguments)
    if given is None:
        return None
    kind: Any = BUILT_IN[function].func
    parameters = BUILT_IN[function].keywords | given
    multioutput = parameters.pop("multioutput", "uniform_average")
    if not _can_average(kind, multioutput, target.values):
        return None
    if "beta" in parameters:
        parameters["ratio"] = Ratio.f_beta(float(parameters.pop("beta")))
    if target.values.ndim == 1:
        return _of_one_column(kind, parameters)
    if "multioutput" in signature(function).parameters:
        mean = ColumnLosses if issubclass(kind, MeanLoss) and kind.is_linear else ColumnScores
        return partial(mean, of_column=partial(kind, **parameters), multioutput=multioutput)
    return _of_labels(function, parameters) if multilabel.are_flags(target.values) else None


def responses_of(maker: Maker, target: Target) -> tuple[str, ...]:
    """Return the responses that a metric can score against this target, best first."""
    kind: Any = maker.keywords.get("of_column", maker).func
    return tuple(kind.responses(target))


def is_loss(function: Function) -> bool:
    """Return whether less is better, so that the function's metric is its negation."""
    kind: Any = BUILT_IN[function].func
    return bool(kind.perfect == 0)


def _covered(function: Function, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the arguments that a metric must be given, or None if it could not honour them all."""
    try:
        signature(function).bind("y", "predictions", **arguments)
    except TypeError:
        return None
    for name, value in arguments.items():
        default = signature(function).parameters[name].default
        if not (IS_COVERED[name](value) if name in IS_COVERED else _is_among(value, default)):
            return None
    return {name: value for name, value in arguments.items() if name in IS_COVERED}


def _is_among(value: object, *allowed: object) -> bool:
    return (value is None or np.isscalar(value)) and value in allowed


def _can_average(kind: object, multioutput: Any, y: Array) -> bool:
    if isinstance(multioutput, str):
        is_by_variance = multioutput == "variance_weighted" and kind is explained.R2
        return y.ndim <= 2 and (multioutput == "uniform_average" or is_by_variance)
    weights = np.asarray(multioutput)
    is_one_each = y.ndim == 2 and weights.shape == y.shape[1:] and weights.dtype.kind in "iuf"
    return bool(is_one_each and weights.min() >= 0 and weights.any())


def _of_one_column(kind: Any, parameters: dict[str, Any]) -> Maker | None:
    """Where a score is a simpler one under another name, that one is faster or allows more."""
    if parameters.get("power") == 0:
        return partial(explained.R2 if kind is explained.D2Deviance else losses.SquaredError)
    if kind is ClassOverlap:
        ratio, average = parameters["ratio"], parameters.get("average")
        if (average == "micro" and ratio != JACCARD) or (average == "weighted" and ratio == RECALL):
            return partial(class_losses.Accuracy)
        return None if average == "samples" else partial(kind, **parameters)
    average = parameters.pop("average", "macro")
    if kind is ranking.AUC:
        auc = AUCS.get((parameters.get("multi_class", "raise"), average))
        return partial(auc) if auc else None
    return partial(kind, **parameters) if average == "macro" else None


def _of_labels(function: Function, parameters: dict[str, Any]) -> Maker | None:
    kind, average = BUILT_IN[function].func, parameters.pop("average", None)
    if parameters.pop("pos_label", None) not in (None, 1):
        return None
    if function in OF_LABEL_SETS:
        return partial(OF_LABEL_SETS[function])
    if kind is ClassOverlap and average == "samples":
        return partial(multilabel.RowOverlap, **parameters)
    if kind is ClassOverlap and average in ("micro", "macro", "weighted"):
        return partial(multilabel.LabelOverlap, average=average, **parameters)
    if kind in (ranking.AUC, ranking.AveragePrecision) and average in (None, "macro"):
        return partial(ColumnScores, of_column=partial(kind))
    return None
