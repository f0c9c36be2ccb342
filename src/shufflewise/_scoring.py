"""From the `scoring` option to metrics, for one model and one set of rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin

from shufflewise._common import Undefined, listed, quoted, suggestion
from shufflewise._metrics import BUILT_IN
from shufflewise._metrics.base import Metric, Target
from shufflewise._metrics.scorers import Called, Replayed
from shufflewise._models.forms import is_exactly
from shufflewise._models.linear import GLMS
from shufflewise._models.pipelines import is_search
from shufflewise._models.predictor import Predictor
from shufflewise._sample import Sample
from shufflewise._tallies import Tally, start_tally
from shufflewise._trial import Trial

SCORER = type(metrics.get_scorer("r2"))
OF_LABELS = (
    *(metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.matthews_corrcoef),
    *(metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.fbeta_score),
    *(metrics.jaccard_score, metrics.cohen_kappa_score, metrics.zero_one_loss),
)


@dataclass(frozen=True)
class Score:
    response: str
    metric: Callable[[Target], Metric]


@dataclass(frozen=True)
class Scoring:
    scores: dict[str, Score]
    target: Target
    is_several: bool
    """Whether the caller gets a dict of results."""

    @property
    def responses(self) -> set[str]:
        return {score.response for score in self.scores.values()}

    def start_tallies(
        self, baseline: Mapping[str, Any], sample: Sample, intervals: bool | str
    ) -> dict[str, Tally]:
        tallies = {}
        for name, score in self.scores.items():
            with naming(name):
                tallies[name] = start_tally(
                    score.metric, self.target, baseline[score.response], sample, intervals
                )
        return tallies


def usual_score(n_classes: int, is_panel: bool) -> str:
    """Return the default of the selector and the command. Regression has no classes."""
    if is_panel:
        return "ic"
    return "roc_auc_ovr" if n_classes > 2 else "roc_auc" if n_classes else "r2"


def check_scoring(scoring: Any) -> None:
    """Refuse a bad option before any model is fitted."""
    for scorer in _named(scoring).values():
        if isinstance(scorer, str):
            if scorer not in (known := [*BUILT_IN, *metrics.get_scorer_names()]):
                near = suggestion(f"neg_{scorer}" if f"neg_{scorer}" in known else scorer, known)
                raise ValueError(f"scoring={quoted(scorer)} is not a known score. {near}")
        elif callable(scorer):
            metrics.check_scoring(scoring=scorer)  # Tells a bare metric function from a scorer.
        elif scorer is not None:
            raise TypeError(
                f"scoring must be a name, a scorer, or a list or dict of them, not {scorer!r}."
            )


def _named(scoring: Any) -> Mapping[str, Any]:
    if not isinstance(scoring, list | tuple | set | Mapping):
        return {"": scoring}
    if not scoring or not all(isinstance(name, str) for name in scoring):
        raise ValueError(f"scoring must list names, or map names to scorers, but is {scoring!r}.")
    return scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}


def read_scoring(scoring: Any, predictor: Predictor, sample: Sample) -> Scoring:
    rows = np.arange(sample.table.n_rows)
    values = rows if sample.y is None or sparse.issparse(sample.y) else sample.target
    target = Target(sample.y, values, sample.weights, predictor.classes)
    scores: dict[str, Score] = {}
    is_several = isinstance(scoring, list | tuple | set | Mapping)
    for key, scorer in _named(scoring).items():
        name, scorer = _own_score(predictor.estimator) if scorer is None else _identify(scorer)
        with naming(key or name):
            if score := _of_predictions(name, scorer, predictor, target):
                scores[key or name] = score
                continue
        called = partial(Called, scorer=metrics.get_scorer(scorer), name=key)
        answer = called(target).answer(Trial(predictor.estimator, sample.table, (), rows, rows))
        if isinstance(answer, Mapping):
            scores |= {each: Score("table", partial(called, key=each)) for each in answer}
            is_several = True
        else:
            scores[key or name] = Score("table", called)
    return Scoring(scores, target, is_several)


@contextmanager
def naming(score: str) -> Iterator[None]:
    try:
        yield
    except Undefined as reason:
        raise ValueError(f"scoring={quoted(score)} is undefined here: {reason}.") from None


@cache
def _stock_scorers() -> dict[str, Any]:
    return {name: metrics.get_scorer(name) for name in metrics.get_scorer_names()}


def _identify(scorer: Any) -> tuple[str, Any]:
    """Return a name for a scorer, and the scorer, as text if it is one that has a name."""
    if isinstance(scorer, str):
        return scorer, scorer
    if type(scorer) is not SCORER:
        return getattr(scorer, "__name__", "score"), scorer
    for name, stock in _stock_scorers().items():
        if stock._score_func is scorer._score_func and repr(stock) == repr(scorer):
            return name, name
    return getattr(scorer._score_func, "__name__", "score"), scorer


def _own_score(estimator: Any) -> tuple[str, Any]:
    """Return a scorer that equals the estimator's `score`, but needs only predictions if it can."""
    if not hasattr(estimator, "score"):
        raise TypeError(
            f"estimator is a {type(estimator).__name__}, which has no score method. "
            'Pass scoring, such as "r2" or "roc_auc".'
        )
    last = estimator
    while True:  # Not `unwrap`: a search scores by its own `scoring`, if it has one.
        if is_exactly(last, "sklearn.pipeline", "Pipeline"):
            last = last[-1]
        elif is_exactly(last, "sklearn.frozen", "FrozenEstimator"):
            last = last.estimator
        elif is_search(last) and last.scoring is None:
            last = last.best_estimator_
        else:
            break
    if is_search(last):
        scorer = last.scorer_[last.refit] if isinstance(last.scorer_, dict) else last.scorer_
        return _identify(scorer) if type(scorer) is SCORER else ("score", _call_score)
    method = getattr(last.score, "__func__", None)
    if (
        method is RegressorMixin.score
        or is_exactly(last, "sklearn.dummy", "DummyRegressor")
        or is_exactly(last, "catboost", "CatBoostRegressor")
    ):
        return _identify("r2")
    if (
        method is ClassifierMixin.score
        or is_exactly(last, "sklearn.dummy", "DummyClassifier")
        or is_exactly(last, "sklearn.neighbors", "KNeighborsClassifier")
        or is_exactly(last, "catboost", "CatBoostClassifier")
    ):
        return _identify("accuracy")
    if is_exactly(last, "sklearn.linear_model", *GLMS):
        power = getattr(last, "power", 1 if type(last).__name__ == "PoissonRegressor" else 2)
        return "d2_tweedie_score", metrics.make_scorer(metrics.d2_tweedie_score, power=power)
    if is_exactly(last, "sklearn.linear_model", "LogisticRegressionCV"):
        return _identify(last._get_scorer())
    return "score", _call_score


def _call_score(estimator: Any, X: Any, y: Any, **options: Any) -> Any:
    return estimator.score(X, y, **options)


def _of_predictions(name: str, scorer: Any, predictor: Predictor, target: Target) -> Score | None:
    """Return a score that needs only predictions, or None if the scorer needs the model."""
    if not isinstance(scorer, str) and type(scorer) is not SCORER:
        return None
    if target.y is None:
        raise ValueError(f"y is None, but the score {quoted(name)} needs a target.")
    is_flat = target.values.ndim == 1 and not sparse.issparse(target.y)
    built_in = BUILT_IN.get(scorer) if isinstance(scorer, str) else None
    if built_in and is_flat and (built_in.needs != ("class",) or target.classes is not None):
        response = _response(name, built_in.responses(target), predictor)
        return Score(response, partial(built_in, response=response))
    if built_in and name not in _stock_scorers():
        raise Undefined("y has several columns")
    if sparse.issparse(target.y) or not (is_flat or not hasattr(predictor.estimator, "classes_")):
        return None  # Several labels per row, whose predictions have no common shape.
    scorer = metrics.get_scorer(scorer)
    function, methods = scorer._score_func, np.atleast_1d(scorer._response_method).tolist()
    if function in OF_LABELS and target.classes is not None:
        methods = ["class"]
    default = signature(function).parameters.get("pos_label")
    if default and default.default == 1 and "pos_label" not in scorer._kwargs and is_flat:
        scorer = metrics.make_scorer(
            function,
            response_method=scorer._response_method,
            greater_is_better=scorer._sign > 0,
            **scorer._kwargs,
            **({"pos_label": target.labels[target.positive]} if len(target.labels) == 2 else {}),
        )
    response = _response(name, methods, predictor)
    return Score(response, partial(Replayed, response=response, scorer=scorer))


def _response(name: str, methods: Any, predictor: Predictor) -> str:
    for method in methods:
        if method in predictor.responses:
            return str(method)
    raise TypeError(
        f"scoring={quoted(name)} needs one of the methods {listed(methods)}, "
        f"which {type(predictor.estimator).__name__} lacks."
    )
