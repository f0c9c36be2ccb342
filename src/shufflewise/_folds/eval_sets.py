"""Refusing rows for early stopping that are also test rows, which would flatter the score.

In a coarse table, rows of separate samples are often equal by chance. So equal rows count as copies
only where chance cannot explain them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from shufflewise._data.sample import Sample
from shufflewise._data.table import Table, as_table
from shufflewise._models.pipelines import unwrap
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import quoted

# The arguments that give X and y apart: LightGBM's, and HistGradientBoosting's.
TARGET_OF = {"eval_X": "eval_y", "X_val": "y_val"}
FALSE_ALARM = 1e-6  # The most that chance may have, since an alarm stops the work.
AGREEING = 0.9  # Copies agree in the target. The margin is for chance repeats among them.


def is_for_evaluation(name: str) -> bool:
    """Such an argument has rows of its own, even if they are as many as those of X."""
    keyword = name.split("__")[-1]
    return keyword.startswith("eval_") or keyword.endswith(("_val", "_eval_set"))


def refuse_test_rows(
    params: Mapping[str, Any],
    sample: Sample,
    folds: Sequence[tuple[Array, Array]],
    fit: Callable[[Sample], Any],
) -> None:
    for name, X, y in _eval_sets(params):
        is_tested = np.isin(sample.rows, np.concatenate([test for _, test in folds]))
        ours, theirs = sample, X
        if hasattr(X, "get_label"):
            ours, theirs = _opened(X, sample, lambda: fit(sample.take(folds[0][0])))
        if _holds_test_rows(ours, is_tested, theirs, y, may_be_transformed="__" in name):
            raise BadInput(
                f"params[{quoted(name)}] holds rows that the folds test, so early stopping would "
                "see them. Set those rows aside, and pass only the others as X and y."
            )


def _eval_sets(params: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield each set with its argument's name."""
    for name, value in params.items():
        keyword, sets = name.split("__")[-1], []
        if keyword == "eval_set":
            is_several = isinstance(value, list | tuple) and all(map(_is_a_set, value))
            sets = list(value) if is_several else [value]
        elif keyword in TARGET_OF and value is not None:
            y = params.get(name.removesuffix(keyword) + TARGET_OF[keyword], ())
            sets = list(zip(value, y, strict=False)) if isinstance(value, tuple) else [(value, y)]
        for each in filter(_is_a_set, sets):
            if isinstance(each, tuple | list):
                yield name, each[0], each[1]
            else:
                yield name, each, each.get_label()


def _opened(pool: Any, sample: Sample, fit: Callable[[], Any]) -> tuple[Sample, Any]:
    """A Pool with categories hides its features, so a model's output stands for them."""
    with suppress(Exception):  # CatBoost's own kind.
        return sample, pool.get_features()
    inner = unwrap(fit())
    predict = getattr(inner.model, "predict_proba", inner.model.predict)
    ours, theirs = (
        predict(X).reshape(X.shape[0], -1)[:, -1:]
        for X in (inner.through_steps(sample.table.copy()), pool)
    )
    return replace(sample, table=as_table(ours)), theirs


def _is_a_set(value: Any) -> bool:
    return hasattr(value, "get_label") or (isinstance(value, tuple | list) and len(value) == 2)


@dataclass(frozen=True)
class Rows:
    """Each row as numbers that equal rows share, whatever their container."""

    features: Array
    target: Array
    index: pd.Index | None

    @property
    def keys(self) -> Array:
        return np.asarray(_mixed(self.features) + self.target)


def _holds_test_rows(
    sample: Sample, is_tested: Array, X: Any, y: Any, may_be_transformed: bool
) -> bool:
    if sample.y is None or sparse.issparse(sample.y) or not np.ndim(y) or not len(y):
        return False
    order = np.argsort(sample.origin)  # A panel's rows go back to the caller's order.
    ours, theirs = sample.table.take(order), as_table(X, fewest_rows=1)
    if theirs.n_rows != len(y):
        return False  # The model will say so.
    targets = sample.target[order], np.asarray(y)
    if theirs.has_names and all(name in ours for name in theirs.names):
        ours = ours.select([ours.position(name, "X") for name in theirs.names])
    is_comparable = len(theirs.names) == len(ours.names)
    if is_comparable and _has_copies(
        _rows(ours, targets[0]), _rows(theirs, targets[1]), is_tested[order], _is_fine(ours)
    ):
        return True
    if is_comparable and not may_be_transformed:
        return False
    # Features that a pipeline has changed leave the target to go by.
    return _has_copies(
        _rows(ours, targets[0], with_features=False),
        _rows(theirs, targets[1], with_features=False),
        is_tested[order],
        is_fine=False,
    )


def _has_copies(ours: Rows, theirs: Rows, is_tested: Array, is_fine: bool) -> bool:
    codes = pd.factorize(np.append(ours.keys, theirs.keys))[0]
    own, other = codes[: len(is_tested)], codes[len(is_tested) :]
    repeats = np.bincount(own)[own]
    for rows in _lined_up(own, other, ours.index, theirs.index):
        # A row that repeats the one before proves little, since both tables may be sorted.
        changes = rows[1:][np.diff(own[rows]) != 0]
        by_chance = len(own) * np.prod(repeats[changes] / len(own))
        if is_tested[rows].any() and by_chance < FALSE_ALARM:
            return True
    n_met = (is_tested & (repeats == 1) & np.isin(own, other)).sum()
    if not n_met or _is_a_new_trial(ours, theirs):
        return False
    # A new row meets one of X's lone rows about as often as a row of X has just one twin.
    n_pairs = np.ceil((is_tested & (repeats == 2)).sum() / 2)
    share = 2 * len(other) / (2 * len(other) + len(own))
    return is_fine or bool(special.bdtrc(n_met - 1, int(n_met + n_pairs), share) < FALSE_ALARM)


def _lined_up(
    own: Array, other: Array, own_index: pd.Index | None, other_index: pd.Index | None
) -> Iterator[Array]:
    """Yield rows of X that equal the others one for one: as a slice, or by their index labels."""
    start = own.tobytes().find(other.tobytes())
    if start >= 0 and start % own.itemsize == 0:
        yield start // own.itemsize + np.arange(len(other))
    if own_index is not None and other_index is not None and own_index.is_unique:
        rows = own_index.to_flat_index().get_indexer(other_index.to_flat_index())
        if np.array_equal(own[rows[rows >= 0]], other[rows >= 0]):
            yield rows[rows >= 0]


def _is_a_new_trial(ours: Rows, theirs: Rows) -> bool:
    """Whether the same features come with other outcomes, as when a grid is run again."""
    targets = pd.Series(ours.target, ours.features)
    targets = targets[~targets.index.duplicated(keep=False)]
    rows = targets.index.get_indexer(pd.Index(theirs.features))
    agrees = targets.to_numpy()[rows[rows >= 0]] == theirs.target[rows >= 0]
    return bool(agrees.sum() < AGREEING * len(agrees))


def _is_fine(table: Table) -> bool:
    """Whether two columns have fractions that never repeat, so that no rows meet by chance."""
    if sparse.issparse(table.native):
        return False
    columns = (table.column(j) for j in range(len(table.names)))
    fractions = (each for each in columns if each.dtype.kind == "f" and (each > each.round()).any())
    return sum(len(pd.unique(each)) == len(each) for each in fractions) >= 2


def _rows(table: Table, y: Array, with_features: bool = True) -> Rows:
    target = _row_keys(as_table(y.reshape(len(y), -1), fewest_rows=1))
    return Rows(
        _row_keys(table) if with_features else np.zeros_like(target),
        target,
        table.native.index if isinstance(table.native, pd.DataFrame) else None,
    )


def _row_keys(table: Table) -> Array:
    """A zero adds nothing to its row's key, so that sparse and dense rows agree."""
    factors = pd.util.hash_array(np.arange(1, len(table.names) + 1)) | np.uint64(1)
    keys = np.zeros(table.n_rows, np.uint64)
    if sparse.issparse(table.native):
        entries = table.native.tocoo()
        np.add.at(keys, entries.row, _cell_keys(entries.data) * factors[entries.col])
        return keys
    for j, factor in enumerate(factors):
        keys += _cell_keys(table.column(j)) * factor
    return keys


def _cell_keys(values: Array) -> Array:
    """Numbers count as float32, which is all that a Pool keeps."""
    if values.dtype.kind not in "biuf":
        texts = pd.Series(values, dtype=object).map(str).replace({"True": "1", "False": "0"})
        numbers = pd.to_numeric(texts, errors="coerce").to_numpy(np.float64)
        is_text = np.isnan(numbers) & pd.notna(values)
        return np.where(is_text, pd.util.hash_array(texts.to_numpy(object)), _cell_keys(numbers))
    with np.errstate(over="ignore"):
        single = np.where(np.isnan(values), np.nan, values + 0.0).astype(np.float32)
    return _mixed(single.view(np.uint32).astype(np.uint64))


def _mixed(keys: Array) -> Array:
    """Scatter the bits, and keep zero as it is."""
    return np.where(keys == 0, keys, pd.util.hash_array(keys))
