"""Fitting a clone of the caller's model on one fold's training rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from shufflewise._data.sample import Sample, take_rows
from shufflewise._folds.boosters import needs_validation, supplying
from shufflewise._folds.eval_sets import is_for_evaluation
from shufflewise._folds.queries import own_queries, queries_of, require_grades, sizes_argument
from shufflewise._folds.routing import addressed_to, prefix_of, weight_keyword
from shufflewise._folds.splits import Fold, classifies
from shufflewise._folds.validation import Cut, Cutter
from shufflewise._models import OFFSETS, habits_of
from shufflewise._models.columns import query_columns
from shufflewise._models.forms import Estimator, is_exactly
from shufflewise._models.library import Rows
from shufflewise._models.pipelines import final_model
from shufflewise._utils.arguments import is_whole
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput, BadType
from shufflewise._utils.wording import quoted


@dataclass(frozen=True)
class Fitter:
    """The caller's model, which is never fitted itself, and the arguments for its `fit`."""

    estimator: Estimator
    params: Mapping[str, Any]

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "fit"):
            raise BadType(
                f"estimator must be a model with a fit method, not {self.estimator!r}. For a model "
                "that is already trained, use permutation_importance."
            )
        last = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        if isinstance(last, FrozenEstimator):
            raise BadInput(
                "estimator is frozen, so no fold would refit it, and it may have seen the test "
                "rows. Use permutation_importance on held-out rows."
            )

    def with_own_queries(self, sample: Sample) -> Sample:
        """Make a ranker's column a label. Its queries are the groups, unless the rows have some."""
        for column in query_columns(self.estimator, sample.table):
            sample = sample.with_label(column)
        if sample.groups is not None or sample.panel:
            return sample
        model = final_model(self.estimator)
        return replace(sample, groups=own_queries(model, self._own_arguments, sample))

    def without_unread_labels(self, sample: Sample) -> Sample:
        """Drop the label columns, but for those in which a selector or a ranker finds its own."""
        table = sample.table
        read = set(query_columns(self.estimator, table))
        for part in _parts(self.estimator):
            if is_exactly(part, "shufflewise", "SelectByShuffling"):
                named = (part.period, part.asset, part.within)
                read |= {
                    table.position(n, "X") for n in named if is_whole(n) or table.is_named_by(n)
                }
        return sample.with_table(table.without([j for j in sample.label_columns if j not in read]))

    def has_other_params(self, n_rows: int) -> bool:
        """Return whether `params` holds more than values for each row, and so may name columns."""
        return not all(_is_per_row(name, value, n_rows) for name, value in self.params.items())

    def offsets(self, n_rows: int) -> Array | None:
        """Return where the model starts from, by row and output, if `params` gives it that.

        A name that stops short of a pipeline's last step is for another, such as a selector.
        """
        for name, value in self.params.items():
            is_for_model = name.startswith(prefix_of(self.estimator))
            if (
                is_for_model
                and name.split("__")[-1] in OFFSETS
                and _is_per_row(name, value, n_rows)
            ):
                model = final_model(self.estimator)
                if not habits_of(model).predict_from:
                    raise BadInput(
                        f"params[{quoted(name)}] is an offset, which {type(model).__name__} would "
                        "leave out of its predictions. Use the booster itself, alone or at the end "
                        "of a pipeline or a search."
                    )
                return np.asarray(value, np.float64).reshape(n_rows, -1)
        return None

    def notes(self, sample: Sample) -> Iterator[str]:
        """Yield what a reader should know of how the offsets and weights count."""
        if self.offsets(sample.n_given) is not None:
            yield (
                "The offset counts in every prediction and is never shuffled. Skill, and chance, "
                "are judged by what the features add to it."
            )
        if sample.weights is None:
            return
        model, queries = final_model(self.estimator), self._queries(sample)
        training = habits_of(model).training
        if not weight_keyword(self.estimator):
            yield "The model's fit takes no weights, so they count in the score only."
        elif queries is not None and training and training.weighs_queries(model):
            n_distinct = pd.Series(sample.weights).groupby(queries).nunique()
            if n_distinct.max() > 1:
                yield "The ranker weighs whole queries, so each is fitted with its mean weight."

    def cut(
        self, sample: Sample, cv: Any, folds: Sequence[Fold], seeds: Sequence[int]
    ) -> tuple[list[Cut], str]:
        """Return the rows on which each fold learns and stops early, and any such cut in words."""
        model, together = final_model(self.estimator), self._queries(sample)
        if together is not None:
            require_grades(model, sample)
        if not needs_validation(self.estimator, self.params):
            return [Cut(train) for train, _ in folds], ""
        if habits_of(model).is_ranker and together is None:
            raise BadInput(
                f"{type(model).__name__} stops early, but validation rows cannot be cut from "
                "queries that params gives by position, or under a search or a sampler. Give it "
                "an eval_set, or turn early stopping off."
            )
        if sample.groups is not None and not sample.panel:
            together = pd.factorize(sample.groups, sort=True)[0]
        has_classes = classifies(model) and sample.target.ndim == 1
        classes = pd.factorize(sample.target, sort=True)[0] if has_classes else None
        return Cutter(sample, together, classes).cut(cv, folds, seeds)

    def fit(self, sample: Sample, cut: Cut) -> Estimator:
        """Return a copy that is fitted on one fold's rows."""
        model = _unfitted_copy(self.estimator)
        train, held = self._rows(sample, cut.learning), None
        if cut.validation is not None:
            held = self._rows(sample, cut.validation)
            held = replace(held, arguments=addressed_to(prefix_of(model), held.arguments))
        is_plain = held is None and train.queries is None
        with nullcontext() if is_plain else supplying(model, train.queries, held):
            model.fit(train.X, train.y, **train.arguments)
        return model

    @property
    def _own_arguments(self) -> dict[str, Any]:
        """Those of `params` that are for the final model."""
        return addressed_to(prefix_of(self.estimator), self.params)

    def _queries(self, sample: Sample) -> Array | None:
        return queries_of(self.estimator, self._own_arguments, sample)

    def _rows(self, sample: Sample, rows: Array) -> Rows:
        """Return some rows as `fit` takes them: for a ranker, one query after another."""
        part = sample.take(rows)
        queries = self._queries(part)
        if queries is not None:
            order = np.argsort(queries, kind="stable")
            part, queries = replace(part, units=None).take(order), queries[order]
        return Rows(part.table.native, part.y, self._arguments(part), queries)

    def _arguments(self, train: Sample) -> dict[str, Any]:
        """Return the arguments of `fit`. Those that have a value for each row are cut to these."""
        params = {}
        for name, value in self.params.items():
            is_cut = _is_per_row(name, value, train.n_given)
            params[name] = take_rows(value, train.origin) if is_cut else _own_copy(value)
        if sizes := sizes_argument(final_model(self.estimator), self._own_arguments, train.n_given):
            del params[prefix_of(self.estimator) + sizes]  # These rows have queries of their own.
        keyword = None if train.weights is None else weight_keyword(self.estimator)
        if keyword:
            params.setdefault(keyword, train.weights)
        return params


def _parts(estimator: Estimator) -> list[Any]:
    """Return the estimator and all its settings, among which are the models inside it."""
    return [estimator, *getattr(estimator, "get_params", dict)().values()]


def _unfitted_copy(estimator: Estimator) -> Estimator:
    """Clone an estimator, even if `clone` cannot copy some model in it.

    Such a model is first swapped for a stand-in whose clone is a copy made in its library's own
    way. `deepcopy` does the swapping, as it takes the stand-ins for copies that it has made.
    """
    stand_ins = {}
    for part in _parts(estimator):
        if hasattr(part, "fit") and (copy := habits_of(part).unfitted_copy):
            stand_ins[id(part)] = SimpleNamespace(__sklearn_clone__=partial(copy, part))
    return clone(deepcopy(estimator, stand_ins) if stand_ins else estimator, safe=False)


def _own_copy(value: Any) -> object:
    """Copy an argument, since a fit may write to it, as an early-stopping callback does."""
    if type(value) in (list, tuple):
        return type(value)(map(_own_copy, value))
    try:
        return deepcopy(value)
    except Exception:  # A handle, such as a stream or CatBoost's Pool, refuses in its own way.
        return value


def _is_per_row(name: str, value: object, n_rows: int) -> bool:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return bool(shape[:1] == (n_rows,)) and not is_for_evaluation(name)
