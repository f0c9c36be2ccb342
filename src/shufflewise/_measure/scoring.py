"""From the `scoring` option to metrics, for one model and one set of rows."""

from collections.abc import Callable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics

from shufflewise._data.sample import Sample
from shufflewise._data.shuffled_table import ShuffledTable
from shufflewise._engines.scorers import methods_asked
from shufflewise._measure.scorers import (
    SCORER,
    identify,
    named_scorers,
    names_several,
    own_score,
    ranks,
)
from shufflewise._metrics.base import Metric, Target
from shufflewise._metrics.catalogue import BUILT_IN, is_loss, metric_for, own_metric, responses_of
from shufflewise._metrics.foreign import Called, Replayed
from shufflewise._metrics.ndcg import NDCG
from shufflewise._models.columns import query_columns
from shufflewise._models.pipelines import is_search
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType, Undefined
from shufflewise._utils.wording import listed, quoted


@dataclass(frozen=True)
class Score:
    response: str
    metric: Callable[..., Metric]
    """It takes the target."""
    is_by_query: bool = False
    is_built_in: bool = True


@dataclass(frozen=True)
class Scoring:
    scores: dict[str, Score]
    target: Target
    is_several: bool
    """Whether the caller gets a dict of results."""
    unshuffled: ShuffledTable | None = None
    """It remembers what the scorers that take the model and X said of the real model."""

    @property
    def responses(self) -> set[str]:
        return {score.response for score in self.scores.values()}

    def methods_asked(self, predictor: Predictor) -> set[str]:
        """Return the methods that an engine can answer for the scorers that take the model and X.

        One scorer that cannot work with a double of the model rules it out for all.
        """
        if (unshuffled := self.unshuffled) is None:
            return set()
        found = (
            each.metric(self.target) for each in self.scores.values() if each.response == "table"
        )
        called = {each.name: each for each in found if isinstance(each, Called)}
        asked = [
            methods_asked(each.call, each.answer(unshuffled), predictor, unshuffled.table)
            for each in called.values()
        ]
        return set().union(*asked) if all(asked) else set()


def read_scoring(scoring: Any, predictor: Predictor, sample: Sample) -> Scoring:
    rows = sample.rows
    values = rows if sample.y is None or sparse.issparse(sample.y) else sample.target
    target = Target(sample.y, values, sample.weights, predictor.classes_for(values))
    scores: dict[str, Score] = {}
    is_several = names_several(scoring)
    unshuffled = ShuffledTable(predictor.model_for, sample.table, (), rows, rows)
    for key, scorer in named_scorers(scoring).items():
        name, scorer = _default(predictor.estimator, sample) if scorer is None else identify(scorer)
        with naming(key or name):
            if score := _of_predictions(name, scorer, predictor, target, sample):
                scores[key or name] = score
                continue
        called = partial(Called, scorer=metrics.get_scorer(scorer), name=key)
        answer = called(target).answer(unshuffled)
        if isinstance(answer, Mapping):
            others = {*scores, *named_scorers(scoring)} - {key}
            if taken := [each for each in answer if each in others]:
                raise BadInput(f"scoring has more than one score named {listed(taken)}.")
            scores |= {
                each: Score("table", partial(called, key=each), is_built_in=False)
                for each in answer
            }
            is_several = True
        else:
            scores[key or name] = Score("table", called, is_built_in=False)
    if all(each.is_built_in for each in scores.values()):
        target = replace(target, y=values)  # The caller's container is slow to cut into periods.
    return Scoring(scores, target, is_several, unshuffled)


def _default(estimator: Any, sample: Sample) -> tuple[str, Any]:
    """A ranker's own `score` serves only where it finds the queries in X, as in scikit-learn."""
    has_chosen = is_search(estimator) and estimator.scoring is not None
    finds_queries = query_columns(estimator, sample.table)
    if ranks(estimator) and not (has_chosen or finds_queries):
        return identify("ndcg")
    return own_score(estimator)


def _queries(estimator: Any, sample: Sample) -> Array:
    """Return each row's query: its period, its group, or its label in a ranker's own column."""
    own = (sample.table.column(j) for j in query_columns(estimator, sample.table))
    for labels in (sample.units, sample.groups, *own):
        if labels is not None:
            return labels
    whose = ", a ranker's default score," if ranks(estimator) else ""
    raise BadInput(
        f"NDCG{whose} is worked out query by query, but nothing says which rows form a query. "
        'Pass their labels, as in groups="query", or period="date" for a panel.'
    )


@contextmanager
def naming(score: str) -> Iterator[None]:
    try:
        yield
    except Undefined as reason:
        raise BadInput(f"scoring={quoted(score)} is undefined here: {reason}.") from None


def _of_predictions(
    name: str, scorer: Any, predictor: Predictor, target: Target, sample: Sample
) -> Score | None:
    """Return a score that needs only predictions, or None if the scorer needs the model."""
    if not isinstance(scorer, str) and type(scorer) is not SCORER:
        return None
    if target.y is None:
        raise BadInput(f"y is None, but the score {quoted(name)} needs a target.")
    is_flat = target.values.ndim == 1 and not sparse.issparse(target.y)
    if isinstance(scorer, str) and (maker := own_metric(scorer)):
        if not is_flat:
            raise Undefined("y has several columns")
        response = _response(name, responses_of(maker, target), predictor)
        if is_by_query := maker.func is NDCG:
            maker = partial(maker, queries=_queries(predictor.estimator, sample))
        return Score(response, partial(maker, response=response), is_by_query)
    scorer = metrics.get_scorer(scorer)
    if not sparse.issparse(target.y) and (score := _built_in(name, scorer, predictor, target)):
        return score
    classes = getattr(predictor.estimator, "classes_", None)
    has_classes = isinstance(classes, Sized) and len(classes) > 0
    if sparse.issparse(target.y) or (has_classes and not is_flat):
        return None  # Several labels per row, whose predictions have no common shape.
    function, methods = scorer._score_func, np.atleast_1d(scorer._response_method).tolist()
    of_labels = [each for each, maker in BUILT_IN.items() if "class" in responses_of(maker, target)]
    if function in of_labels and target.classes is not None:
        methods = ["class"]
    default = signature(function).parameters.get("pos_label")
    if default and default.default == 1 and "pos_label" not in scorer._kwargs and is_flat:
        scorer = metrics.make_scorer(
            function,
            response_method=scorer._response_method,
            greater_is_better=scorer._sign > 0,
            **scorer._kwargs,
            **({"pos_label": target.labels[target.positive()]} if len(target.labels) == 2 else {}),
        )
    response = _response(name, methods, predictor)
    return Score(response, partial(Replayed, response=response, scorer=scorer), is_built_in=False)


def _built_in(name: str, scorer: Any, predictor: Predictor, target: Target) -> Score | None:
    """Return the built-in score that equals a scikit-learn scorer, if there is one."""
    maker = metric_for(scorer._score_func, scorer._kwargs, target)
    if not maker:
        return None
    accepted, methods = responses_of(maker, target), np.atleast_1d(scorer._response_method).tolist()
    if "class" in accepted and target.classes is not None and methods == ["predict"]:
        methods = ["class"]
    response = _response(name, methods, predictor)
    if response not in accepted:
        return None
    is_reversed = is_loss(scorer._score_func) != (scorer._sign < 0)
    metric = partial(maker, response=response, is_reversed=is_reversed)
    if target.values.ndim > 1:
        if response != "predict" and target.classes is None:
            return None  # Each column has its own classes, and its own array of probabilities.
        try:
            metric(target)
        except Undefined:  # scikit-learn has rules for one column that cannot be scored.
            return None
    return Score(response, metric)


def _response(name: str, methods: Any, predictor: Predictor) -> str:
    for method in methods:
        if method in predictor.responses:
            return str(method)
    instead = ' Pass another scoring, such as "balanced_accuracy", which needs only predict.'
    raise BadType(
        f"scoring={quoted(name)} needs one of the methods {listed(methods)}, "
        f"which {type(predictor.estimator).__name__} lacks."
        + (instead if "class" in predictor.responses else "")
    )
