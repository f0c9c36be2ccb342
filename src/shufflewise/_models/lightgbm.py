"""LightGBM: its files, what it expects, and its trees, from the text form of its booster."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute
from scipy import sparse, special

from shufflewise._data.table import Table
from shufflewise._models import heads
from shufflewise._models.expected import (
    NUMBER,
    Bare,
    Evidence,
    Expected,
    Input,
    Kind,
    classes_of,
    real_names,
)
from shufflewise._models.forms import LEAF, CategorySets, Head, Trees, is_exactly, per_node, starts
from shufflewise._models.habits import Habits, PredictFrom
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import Corrupt, Unsupported
from shufflewise._utils.threads import on_threads

OFFSET = "init_score"
TYPES = ("LGBMRegressor", "LGBMClassifier", "LGBMRanker")
ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as zero.
CATEGORICAL, DEFAULT_LEFT = 1, 2  # Bits of decision_type. The next two say what is missing:
NOTHING, ZERO_TOO = 0, 1
TREES_PER_CALL = 75  # A text over 1 MiB is written twice, and parts can be written at once.
UNLINKED = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")
RANKING = ("lambdarank", "rank_xendcg")
DECLARED = 1e-3  # The evidence in a column's being declared categorical. It only breaks ties.


def _is_booster(estimator: Any) -> bool:
    return is_exactly(estimator, "lightgbm", "Booster")


def _booster_of(estimator: Any) -> Any:
    if is_exactly(estimator, "lightgbm", *TYPES):
        return estimator.booster_
    return estimator if _is_booster(estimator) else None


def load(path: Path, start: bytes, imported: Callable[[str], Any]) -> Any:
    if not start.startswith(b"tree"):
        return None
    text = path.read_text(encoding="utf-8")
    if "end of parameters" not in text:
        raise Corrupt
    return imported("lightgbm").Booster(model_str=text)


def expects(estimator: Any) -> Expected | None:
    if (booster := _booster_of(estimator)) is None:
        return None
    is_bare = booster is estimator
    return Expected(
        real_names(booster.feature_name(), "Column_{}"),
        booster.num_feature(),
        partial(_inputs, booster),
        by_name=False,
        classes=_classes(booster) if is_bare else classes_of(estimator),
        bare=Bare(booster.predict) if is_bare else None,
    )


def habits(estimator: Any) -> Habits | None:
    return Habits(predict_from=_predict_from) if is_exactly(estimator, "lightgbm", *TYPES) else None


def _predict_from(estimator: Any) -> PredictFrom:
    """LightGBM's `predict` takes no offset, so it is added to the raw scores."""
    objective = _setting(estimator.booster_.model_to_string(1), "objective=")
    # With an objective of the user's, even a classifier gives raw scores.
    head = _head(estimator, {"objective": [objective]}, 1) if objective else None

    def predict(method: str, X: Any, offsets: Array) -> Array:
        sums = estimator.predict(X, raw_score=True).reshape(offsets.shape) + offsets
        return head[method](sums) if head else heads.flattened(sums)

    return predict


def _setting(text: str, pattern: str) -> str:
    """Return the rest of the line that starts with a pattern, in a booster's text."""
    return found[1] if (found := re.search(f"^{pattern}(.*)", text, re.MULTILINE)) else ""


def _classes(booster: Any) -> Array | None:
    objective = _setting(booster.model_to_string(1), "objective=").partition(" ")[0]
    if objective.startswith("multi"):
        return np.arange(booster.num_model_per_iteration())
    return np.arange(2) if objective == "binary" else None


def _inputs(booster: Any, evidence: Evidence) -> list[Input]:
    """LightGBM keeps the levels of each pandas categorical, in order, but not their columns.

    The columns that it declares categorical are no guide alone: they include plain codes, and
    leave out ordered categories.
    """
    text = booster.model_to_string(1)
    ranges = _setting(text, "feature_infos=").split()
    declared = {*map(int, re.findall(r"\d+", _setting(text, r"\[categorical_feature: ")))}
    inputs = [Input(Kind.CODE) if j in declared else NUMBER for j in range(len(ranges))]
    lists = [pd.Index(levels) for levels in booster.pandas_categorical or []]
    needed = np.array([_levels_needed(each) for each in ranges])
    fits = np.where([needed <= len(levels) for levels in lists], 0.0, -np.inf)
    first, last = _best_places(fits)
    if first != last:
        for k, levels in enumerate(lists):
            for j in range(first[k], last[k] + 1):
                if fits[k, j] == 0:
                    fits[k, j] = evidence(j, levels) + DECLARED * (j in declared)
        first, last = _best_places(fits)
    for levels, j, rival in zip(lists, first, last, strict=True):
        # Levels that equal their own codes give the same numbers wherever they are put.
        is_settled = j == rival or levels.tolist() == list(range(len(levels)))
        if is_settled:
            inputs[j] = Input(Kind.CATEGORY, levels)
        else:
            inputs[j] = inputs[rival] = Input(Kind.UNSURE)
    return inputs


def _levels_needed(seen: str) -> float:
    """Return the fewest levels whose codes could give a column's "[low:high]" or "-1:2:0:1"."""
    if seen == "none":  # The column was of no use, and nothing was kept about it.
        return 0
    values = np.array(seen.strip("[]").split(":"), float)
    are_codes = not seen.startswith("[") or (values.min() >= 0 and (values == values.round()).all())
    return float(values.max() + 1) if are_codes else np.inf


def _best_places(fits: Array) -> tuple[list[int], list[int]]:
    """Give each row a column, left to right, for the greatest total. Ties go left, then right."""

    def leftmost(fits: Array) -> list[int]:
        totals = fits.copy()
        for k in range(1, len(totals)):
            totals[k] += np.append(-np.inf, np.maximum.accumulate(totals[k - 1])[:-1])
        places = [fits.shape[1]]
        for row in totals[::-1]:
            places.append(int(row[: max(1, places[-1])].round(9).argmax()))
        return places[:0:-1]

    if not len(fits):
        return [], []
    mirrored = leftmost(fits[::-1, ::-1])
    return leftmost(fits), [fits.shape[1] - 1 - j for j in reversed(mirrored)]


def gains(estimator: Any) -> Array | None:
    booster = _booster_of(estimator)
    return None if booster is None else np.asarray(booster.feature_importance("gain"))


def read(estimator: Any) -> Trees | None:
    if (booster := _booster_of(estimator)) is None:
        return None
    if getattr(estimator, "pred_early_stop", False):
        raise Unsupported("it stops predicting early (pred_early_stop)")
    fields = _fields(booster)
    if "1" in fields["is_linear"]:
        raise Unsupported("its leaves hold linear models (linear_tree)")

    def joined(field: str, dtype: Any = np.intp) -> Array:
        # Arrow parses numbers several times as fast as NumPy.
        lines = pyarrow.array(filter(None, fields[field]), pyarrow.string())
        words = compute.split_pattern(lines, " ").flatten()
        return np.asarray(words.cast(pyarrow.from_numpy_dtype(dtype)))

    # A tree's splits come first, then its leaves. A child below zero is leaf number ~child.
    n_leaves = joined("num_leaves")
    start = starts(2 * n_leaves - 1)
    first_leaf = start[:-1] + n_leaves - 1
    is_split = np.arange(start[-1]) < per_node(start, first_leaf)

    def at_splits(values: Array, elsewhere: Any = 0) -> Array:
        spread = np.full(start[-1], elsewhere, values.dtype)
        spread[is_split] = values
        return spread

    def children(field: str) -> Array:
        child = at_splits(joined(field))
        return np.where(
            child < 0, per_node(start, first_leaf) + ~child, per_node(start, start[:-1]) + child
        )

    column = at_splits(joined("split_feature"), LEAF)
    threshold = at_splits(joined("threshold", np.float64))
    decision = at_splits(joined("decision_type"))
    is_categorical, missing = decision & CATEGORICAL > 0, decision >> 2
    numeric = is_split & ~is_categorical
    zero_is_missing = np.unique(column[numeric & (missing == ZERO_TOO)])
    if np.isin(column[missing != ZERO_TOO], zero_is_missing).any():
        raise Unsupported("only some of its trees take zero for missing")
    value = np.zeros((start[-1], 1))
    value[~is_split, 0] = joined("leaf_value", np.float64)
    n_outputs = booster.num_model_per_iteration()
    return Trees(
        start=start,
        column=column,
        threshold=_clear_of_zero(threshold),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=numeric
        & np.where(missing == NOTHING, threshold >= 0, decision & DEFAULT_LEFT > 0),
        value=value,
        output=np.arange(len(n_leaves)) % n_outputs,
        base=np.zeros(n_outputs),
        head=_head(estimator, fields, len(n_leaves) // n_outputs),
        encode=lambda table: _encode(estimator, table, zero_is_missing),
        ties_easily="average_output" in fields,
        categories=_category_sets(fields, start, np.flatnonzero(is_categorical), threshold),
    )


def _fields(booster: Any) -> dict[str, list[str]]:
    """Return every value that each key of the text has, in the trees that `predict` uses."""
    n_iterations = (
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    )
    if not n_iterations:
        raise Unsupported("it has no trees")
    step = max(1, TREES_PER_CALL // booster.num_model_per_iteration())
    fields = defaultdict(list)
    parts = [(part.stop - part.start, part.start) for part in cut(n_iterations, step)]
    for text in on_threads(booster.model_to_string, parts):
        for line in text[: text.index("\nend of trees\n")].split("\n"):
            key, _, values = line.partition("=")
            fields[key].append(values)
    return fields


def _clear_of_zero(threshold: Array) -> Array:
    """Move thresholds so that values near zero fall on the side that zero does."""
    near = (threshold >= -ZERO) & (threshold < ZERO)
    return np.where(near, np.where(threshold < 0, np.nextafter(-ZERO, -1), ZERO), threshold)


def _category_sets(
    fields: dict[str, list[str]], start: Array, nodes: Array, threshold: Array
) -> CategorySets:
    sets: list[Array] = []
    for bounds, words in zip(fields["cat_boundaries"], fields["cat_threshold"], strict=True):
        sets += np.split(np.array(words.split(), np.uint32), np.array(bounds.split(), int)[1:-1])
    # A categorical split's threshold is the number of its set within the tree.
    first_set = per_node(start, starts(np.array(fields["num_cat"], int))[:-1])
    return CategorySets.of(nodes, [sets[int(i)] for i in (first_set + threshold)[nodes]])


def _head(estimator: Any, fields: dict[str, list[str]], n_iterations: int) -> Head:
    objective, *options = (fields["objective"] or ["custom"])[0].split()
    slope = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    # A forest's votes often cancel, and then the last bit picks the class. SciPy's is LightGBM's.
    sigmoid = special.expit if "average_output" in fields else heads.sigmoid
    links: dict[str, heads.Link] = {
        **dict.fromkeys(
            UNLINKED + RANKING, _signed_square if "sqrt" in options else heads.identity
        ),
        **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
        **dict.fromkeys(("binary", "multiclassova"), lambda sums: sigmoid(slope * sums)),
        "multiclass": heads.softmax,
        "cross_entropy": heads.sigmoid,
        "cross_entropy_lambda": lambda sums: np.log1p(np.exp(sums)),
    }
    is_classifier = hasattr(estimator, "classes_")
    if objective not in links or (is_classifier and objective == "custom"):
        raise Unsupported(f"its objective is {objective}")

    def link(sums: Array) -> Array:
        return links[objective](sums / n_iterations if "average_output" in fields else sums)

    if not is_classifier:
        return heads.booster(link)
    return heads.classifier(estimator.classes_, link, heads.booster(link)["class"])


def _signed_square(sums: Array) -> Array:
    return np.asarray(sums * np.abs(sums))


def _encode(estimator: Any, table: Table, zero_is_missing: Array) -> Any:
    categories, known_categories = table.categories(), _booster_of(estimator).pandas_categorical
    if known_categories is not None:
        categories = dict(zip(categories, known_categories, strict=True))
    # An array of anything but floats becomes float32, unless an estimator has first turned its
    # objects into float64. Frames lose no digits.
    dtype = getattr(table.native, "dtype", None)
    is_double = dtype is None or (dtype.kind == "O" and not _is_booster(estimator))
    matrix = table.matrix(np.float64 if is_double else [np.float32, np.float64], categories)
    if len(zero_is_missing):
        if sparse.issparse(matrix):
            raise Unsupported("it takes zero for missing, and X is sparse")
        affected = np.isin(np.arange(matrix.shape[1]), zero_is_missing)
        matrix = np.where(affected & (np.abs(matrix) <= ZERO), np.nan, matrix)
    return matrix
