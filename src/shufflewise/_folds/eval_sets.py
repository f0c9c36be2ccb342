"""Refusing rows for early stopping that are also test rows, which would flatter the score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from shufflewise._data.sample import Sample
from shufflewise._data.table import as_table
from shufflewise._folds.copied_rows import holds_test_rows
from shufflewise._models import TARGET_OF
from shufflewise._models.pipelines import unwrap
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted


def is_for_evaluation(name: str) -> bool:
    """Return whether an argument of `fit` has rows of its own, even if as many as those of X."""
    keyword = name.split("__")[-1]
    return keyword.startswith("eval_") or keyword.endswith(("_val", "_eval_set"))


def has_eval_set(arguments: Mapping[str, Any]) -> bool:
    """Return whether a model's own arguments hold rows for early stopping."""
    return bool(arguments.keys() & {"eval_set", *TARGET_OF})


def refuse_test_rows(
    params: Mapping[str, Any],
    sample: Sample,
    folds: Sequence[tuple[Array, Array]],
    fit: Callable[[], object],
) -> None:
    """Raise if an evaluation set among the arguments of `fit` has rows that some fold tests.

    `fit` returns a model that is fitted on one fold.
    """
    for name, X, y in _eval_sets(params):
        is_tested = np.isin(sample.rows, np.concatenate([test for _, test in folds]))
        ours = sample
        if _is_pool(X):
            ours, X = _opened(X, sample, fit)
        if holds_test_rows(ours, is_tested, X, y, may_be_transformed="__" in name):
            raise BadInput(
                f"params[{quoted(name)}] holds rows that the folds test, so early stopping would "
                "see them. Set those rows aside, and pass only the others as X and y."
            )


def _eval_sets(params: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield the argument's name, X and y of each evaluation set. X may be a Pool."""
    for name, value in params.items():
        keyword = name.split("__")[-1]
        sets = []
        if keyword == "eval_set":
            is_several = isinstance(value, list | tuple) and all(map(_is_a_set, value))
            sets = list(value) if is_several else [value]
        elif keyword in TARGET_OF and value is not None:
            y = params.get(name.removesuffix(keyword) + TARGET_OF[keyword], ())
            sets = list(zip(value, y, strict=False)) if isinstance(value, tuple) else [(value, y)]
        for each in filter(_is_a_set, sets):
            X, y = (each, each.get_label()) if _is_pool(each) else each
            yield name, X, y


def _is_pool(value: object) -> bool:
    """Return whether this is CatBoost's container of X and y."""
    return hasattr(value, "get_label")


def _is_a_set(value: object) -> bool:
    return _is_pool(value) or (isinstance(value, tuple | list) and len(value) == 2)


def _opened(pool: Any, sample: Sample, fit: Callable[[], object]) -> tuple[Sample, Array]:
    """Return the sample and a Pool's features in a form in which they can be compared.

    A Pool with categories hides its features, and raises an error of CatBoost's own. Then one
    output of a fitted model stands for the features, on both sides.
    """
    with suppress(Exception):
        return sample, pool.get_features()
    inner = unwrap(fit())
    predict = getattr(inner.model, "predict_proba", inner.model.predict)
    tables = (inner.through_steps(sample.table.copy()), pool)
    ours, theirs = (predict(X).reshape(X.shape[0], -1)[:, -1:] for X in tables)
    return replace(sample, table=as_table(ours)), theirs
