"""LightGBM's trees and links, from the text form of its booster."""

import numpy as np
import pyarrow
from pyarrow import compute
from scipy import sparse, special

from shufflewise._data.table import Table
from shufflewise._models import forms, heads
from shufflewise._models.forms import LEAF, CategorySets, Estimator, Head, Matrix, Trees
from shufflewise._models.lightgbm.booster import Fields, booster_of, fields_of, is_booster, setting
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

UNLINKED = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")
RANKING = ("lambdarank", "rank_xendcg")
ZERO = float(np.float32(1e-35))
"""LightGBM reads anything this small as zero."""

CATEGORICAL = 0b0001
DEFAULT_LEFT = 0b0010
ZERO_IS_MISSING = 0b0100
NAN_IS_MISSING = 0b1000
"""These four are the bits of a split's `decision_type`."""


def read_trees(estimator: Estimator) -> Trees:
    """Give each tree its splits and then its leaves. In the text, child ~n is leaf number n."""
    booster = booster_of(estimator)
    if getattr(estimator, "pred_early_stop", False):
        raise Unsupported("it stops predicting early (pred_early_stop)")
    fields = fields_of(booster)
    if "1" in fields["is_linear"]:
        raise Unsupported("its leaves hold linear models (linear_tree)")

    def joined(field: str, dtype: type = np.intp) -> Array:
        """Parse a field of all the trees. Arrow does so several times as fast as NumPy."""
        lines = pyarrow.array(filter(None, fields[field]), pyarrow.string())
        words = compute.split_pattern(lines, " ").flatten()
        return np.asarray(words.cast(pyarrow.from_numpy_dtype(dtype)))

    n_leaves = joined("num_leaves")
    start = forms.starts(2 * n_leaves - 1)
    root = forms.per_node(start, start[:-1])
    first_leaf = root + forms.per_node(start, n_leaves - 1)
    is_split = np.arange(start[-1]) < first_leaf

    def at_splits(values: Array, at_leaves: int = 0) -> Array:
        spread = np.full(start[-1], at_leaves, values.dtype)
        spread[is_split] = values
        return spread

    def children(field: str) -> Array:
        child = at_splits(joined(field))
        return np.where(child < 0, first_leaf + ~child, root + child)

    column = at_splits(joined("split_feature"), LEAF)
    threshold = at_splits(joined("threshold", np.float64))
    decision = at_splits(joined("decision_type"))
    is_categorical = (decision & CATEGORICAL) != 0
    is_numeric = is_split & ~is_categorical
    skips_zero = (decision & ZERO_IS_MISSING) != 0
    zero_is_missing = np.unique(column[is_numeric & skips_zero])
    # A split that knows no missing values reads NaN as zero.
    knows_missing = decision & (ZERO_IS_MISSING | NAN_IS_MISSING)
    missing_left = np.where(knows_missing, (decision & DEFAULT_LEFT) != 0, threshold >= 0)
    if np.isin(column[~skips_zero], zero_is_missing).any():
        raise Unsupported("only some of its trees take zero for missing")
    value = np.zeros((start[-1], 1))
    value[~is_split, 0] = joined("leaf_value", np.float64)
    n_outputs = booster.num_model_per_iteration()
    objective, is_forest = (fields["objective"] or ["custom"])[0], "average_output" in fields
    return Trees(
        start=start,
        column=column,
        threshold=_clear_of_zero(threshold),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=is_numeric & missing_left,
        value=value,
        output=np.arange(len(n_leaves)) % n_outputs,
        base=np.zeros(n_outputs),
        head=head_of(estimator, objective, len(n_leaves) // n_outputs if is_forest else None),
        encode=lambda table: _encode(estimator, table, zero_is_missing),
        ties_easily=is_forest,
        categories=_category_sets(fields, start, np.flatnonzero(is_categorical), threshold),
    )


def _clear_of_zero(threshold: Array) -> Array:
    """Move thresholds so that values near zero fall on the side that zero does."""
    near = (threshold >= -ZERO) & (threshold < ZERO)
    return np.where(near, np.where(threshold < 0, np.nextafter(-ZERO, -1), ZERO), threshold)


def _category_sets(fields: Fields, start: Array, nodes: Array, threshold: Array) -> CategorySets:
    """Return the sets of the categorical `nodes`, whose thresholds number them within each tree."""
    sets: list[Array] = []
    for bounds, words in zip(fields["cat_boundaries"], fields["cat_threshold"], strict=True):
        sets += np.split(np.array(words.split(), np.uint32), np.array(bounds.split(), int)[1:-1])
    first_set = forms.per_node(start, forms.starts(np.array(fields["num_cat"], int))[:-1])
    return CategorySets.of(nodes, [sets[int(i)] for i in (first_set + threshold)[nodes]])


def head_of(estimator: Estimator, with_options: str, n_averaged: int | None = None) -> Head:
    """Return the head for an objective. A forest first divides its sums by `n_averaged`."""
    objective, *options = with_options.split()
    slope = float(setting("\n".join(options), "sigmoid:") or 1)
    # A forest's votes often cancel, and then the last bit picks the class. SciPy's is LightGBM's.
    sigmoid = special.expit if n_averaged else heads.sigmoid
    unlinked = _signed_square if "sqrt" in options else heads.identity
    links: dict[str, heads.Link] = {
        **dict.fromkeys(UNLINKED + RANKING, unlinked),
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
        return links[objective](sums / n_averaged if n_averaged else sums)

    if not is_classifier:
        return heads.booster(link)
    return heads.classifier(estimator.classes_, link, heads.booster(link)["class"])


def _signed_square(sums: Array) -> Array:
    return np.asarray(sums * np.abs(sums))


def _encode(estimator: Estimator, table: Table, zero_is_missing: Array) -> Matrix:
    """Cast X as LightGBM does.

    An array of anything but floats becomes float32, unless an estimator has first turned its
    objects into float64. Frames lose no digits.
    """
    categories = table.categories()
    known_levels = booster_of(estimator).pandas_categorical
    if known_levels is not None:
        categories = dict(zip(categories, known_levels, strict=True))
    dtype = getattr(table.native, "dtype", None)
    is_double = dtype is None or (dtype.kind == "O" and not is_booster(estimator))
    matrix = table.matrix(np.float64 if is_double else [np.float32, np.float64], categories)
    if len(zero_is_missing):
        if sparse.issparse(matrix):
            raise Unsupported("it takes zero for missing, and X is sparse")
        affected = np.isin(np.arange(matrix.shape[1]), zero_is_missing)
        matrix = np.where(affected & (np.abs(matrix) <= ZERO), np.nan, matrix)
    return matrix
