"""LightGBM: its files, what it expects, and its trees, from the text form of its booster."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import compute
from scipy import sparse, special

from shufflewise._data.table import Table
from shufflewise._models import expected, forms, heads
from shufflewise._models.expected import NUMBER, Bare, Evidence, Expected, Input, Kind
from shufflewise._models.forms import LEAF, CategorySets, Estimator, Head, Matrix, Trees
from shufflewise._models.library import Habits, Importer, Library, PredictFrom, Rows, Training
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import Corrupt, Unsupported
from shufflewise._utils.threads import on_threads

Fields: TypeAlias = dict[str, list[str]]
"""For each key of a booster's text, the rest of every line that has it."""

TYPES = ("LGBMRegressor", "LGBMClassifier", "LGBMRanker")
UNLINKED = ("regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom")
RANKING = ("lambdarank", "rank_xendcg")
PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
"""The names of one setting."""
TOP_GRADE = 30
"""The last that the default `label_gain` covers."""
ZERO = float(np.float32(1e-35))
"""LightGBM reads anything this small as zero."""
TREES_PER_CALL = 75
"""LightGBM writes a text of over 1 MiB twice. Smaller parts can also be written at once."""
DECLARED = 1e-3
"""The evidence in a column's being declared categorical. It is so small as only to break ties."""

CATEGORICAL = 0b0001
DEFAULT_LEFT = 0b0010
ZERO_IS_MISSING = 0b0100
NAN_IS_MISSING = 0b1000
"""These four are the bits of a split's `decision_type`."""


def _is_booster(estimator: Estimator) -> bool:
    return forms.is_exactly(estimator, "lightgbm", "Booster")


def _booster_of(estimator: Estimator) -> Estimator:
    return estimator if _is_booster(estimator) else estimator.booster_


def _load(path: Path, start: bytes, imported: Importer) -> Estimator | None:
    if not start.startswith(b"tree"):
        return None
    text = path.read_text(encoding="utf-8")
    if "end of parameters" not in text:
        raise Corrupt
    return imported("lightgbm").Booster(model_str=text)


def _expects(estimator: Estimator) -> Expected:
    booster = _booster_of(estimator)
    return Expected(
        expected.real_names(booster.feature_name(), "Column_{}"),
        booster.num_feature(),
        partial(_inputs, booster),
        by_name=False,
        classes=_classes(booster) if booster is estimator else expected.classes_of(estimator),
        bare=Bare(booster.predict) if booster is estimator else None,
    )


def _habits(estimator: Estimator) -> Habits:
    if _is_booster(estimator):
        return Habits(is_ranker=_setting(estimator.model_to_string(1), "objective=") in RANKING)
    is_ranker = forms.is_exactly(estimator, "lightgbm", "LGBMRanker")
    training = Training(_stops_early, _arguments, fixed_queries=("group",), top_grade=_top_grade)
    return Habits(is_ranker=is_ranker, predict_from=_predict_from, training=training)


def _stops_early(estimator: Estimator, arguments: Mapping[str, Any]) -> bool:
    settings = estimator.get_params()
    rounds = [settings.get(name) for name in PATIENCE]
    rounds += [getattr(each, "stopping_rounds", None) for each in arguments.get("callbacks", ())]
    return any(isinstance(each, int) and each > 0 for each in rounds)


def _arguments(estimator: Estimator, train: Rows, validation: Rows | None) -> dict[str, Any]:
    arguments = dict(train.arguments)
    if train.queries is not None:
        arguments["group"] = np.bincount(train.queries)
    if validation is None:
        return arguments
    is_classifier = forms.is_exactly(estimator, "lightgbm", "LGBMClassifier")
    y = np.ravel(validation.y)
    if "eval_X" in signature(type(estimator).fit).parameters:
        # A classifier numbers the classes of the older `eval_set`, but not those of `eval_y`.
        y = np.searchsorted(np.unique(train.y), y) if is_classifier else y
        arguments |= {"eval_X": (validation.X,), "eval_y": (y,)}
    else:
        arguments["eval_set"] = [(validation.X, y)]
    extras = {
        "eval_sample_weight": validation.arguments.get("sample_weight"),
        "eval_init_score": validation.arguments.get("init_score"),
        "eval_class_weight": estimator.class_weight if is_classifier else None,
        "eval_group": None if validation.queries is None else np.bincount(validation.queries),
    }
    return arguments | {name: [value] for name, value in extras.items() if value is not None}


def _top_grade(ranker: Estimator) -> int | None:
    settings = ranker.get_params()
    if settings["objective"] not in (None, *RANKING):
        return None
    gains = settings.get("label_gain")
    if gains is None:
        return TOP_GRADE
    return len(gains.split(",") if isinstance(gains, str) else gains) - 1


def _predict_from(estimator: Estimator) -> PredictFrom:
    """LightGBM's `predict` takes no offset, so it is added to the raw scores.

    With an objective of the user's, even a classifier gives raw scores.
    """
    objective = _setting(estimator.booster_.model_to_string(1), "objective=")
    head = _head(estimator, {"objective": [objective]}, 1) if objective else None

    def predict(method: str, X: Any, offsets: Array) -> Array:
        sums = estimator.predict(X, raw_score=True).reshape(offsets.shape) + offsets
        return head[method](sums) if head else heads.flattened(sums)

    return predict


def _setting(text: str, pattern: str) -> str:
    """Return the rest of the line that starts with a pattern, in a booster's text."""
    found = re.search(f"^{pattern}(.*)", text, re.MULTILINE)
    return found[1] if found else ""


def _classes(booster: Estimator) -> Array | None:
    objective = _setting(booster.model_to_string(1), "objective=").partition(" ")[0]
    if objective.startswith("multi"):
        return np.arange(booster.num_model_per_iteration())
    return np.arange(2) if objective == "binary" else None


def _inputs(booster: Estimator, evidence: Evidence) -> list[Input]:
    """Work out which columns were pandas categoricals, and with which levels.

    LightGBM keeps each list of levels, in order, but not its column. The columns that it declares
    categorical are no guide alone: they include plain codes, and leave out ordered categories.
    So each list gets the column where it fits best, and `evidence` is asked only if that is unsure.
    """
    text = booster.model_to_string(1)
    ranges = _setting(text, "feature_infos=").split()
    declared = {*map(int, re.findall(r"\d+", _setting(text, r"\[categorical_feature: ")))}
    inputs = [Input(Kind.CODE) if j in declared else NUMBER for j in range(len(ranges))]
    level_lists = [pd.Index(levels) for levels in booster.pandas_categorical or []]
    if not level_lists:
        return inputs
    needed = np.array([_levels_needed(each) for each in ranges])
    fits = np.where([needed <= len(levels) for levels in level_lists], 0.0, -np.inf)
    leftmost, rightmost = _best_places(fits)
    if leftmost != rightmost:
        for k, levels in enumerate(level_lists):
            for j in range(leftmost[k], rightmost[k] + 1):
                if fits[k, j] == 0:
                    fits[k, j] = evidence(j, levels) + (DECLARED if j in declared else 0)
        leftmost, rightmost = _best_places(fits)
    for levels, j, rival in zip(level_lists, leftmost, rightmost, strict=True):
        # Levels that equal their own codes give the same numbers wherever they are put.
        if j == rival or levels.tolist() == list(range(len(levels))):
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
    """Return a column for each row of `fits`: once with ties going left, once going right."""
    mirrored = _leftmost_places(fits[::-1, ::-1])
    return _leftmost_places(fits), [fits.shape[1] - 1 - j for j in reversed(mirrored)]


def _leftmost_places(fits: Array) -> list[int]:
    """Give each row a column to the right of the one before, for the greatest total of `fits`.

    totals[k, j] = fits[k, j] + max(totals[k - 1, :j]), and the places are read back from the last
    row. Totals are rounded to nine decimals, so that the order of adding breaks no tie.
    """
    totals = fits.copy()
    for k in range(1, len(totals)):
        totals[k] += np.append(-np.inf, np.maximum.accumulate(totals[k - 1])[:-1])
    places: list[int] = []
    for row in totals[::-1]:
        free = row[: max(1, places[0])] if places else row
        places.insert(0, int(free.round(9).argmax()))
    return places


def _read(estimator: Estimator) -> Trees:
    """Give each tree its splits and then its leaves. In the text, child ~n is leaf number n."""
    booster = _booster_of(estimator)
    if getattr(estimator, "pred_early_stop", False):
        raise Unsupported("it stops predicting early (pred_early_stop)")
    fields = _fields(booster)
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
        head=_head(estimator, fields, len(n_leaves) // n_outputs),
        encode=lambda table: _encode(estimator, table, zero_is_missing),
        ties_easily="average_output" in fields,
        categories=_category_sets(fields, start, np.flatnonzero(is_categorical), threshold),
    )


def _fields(booster: Estimator) -> Fields:
    """Return the fields of the trees that `predict` uses: up to the best iteration, if any."""
    n_iterations = max(booster.best_iteration, 0) or booster.current_iteration()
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


def _category_sets(fields: Fields, start: Array, nodes: Array, threshold: Array) -> CategorySets:
    """Return the sets of the categorical `nodes`, whose thresholds number them within each tree."""
    sets: list[Array] = []
    for bounds, words in zip(fields["cat_boundaries"], fields["cat_threshold"], strict=True):
        sets += np.split(np.array(words.split(), np.uint32), np.array(bounds.split(), int)[1:-1])
    first_set = forms.per_node(start, forms.starts(np.array(fields["num_cat"], int))[:-1])
    return CategorySets.of(nodes, [sets[int(i)] for i in (first_set + threshold)[nodes]])


def _head(estimator: Estimator, fields: Fields, n_iterations: int) -> Head:
    objective, *options = (fields["objective"] or ["custom"])[0].split()
    slope = float(_setting("\n".join(options), "sigmoid:") or 1)
    is_forest = "average_output" in fields
    # A forest's votes often cancel, and then the last bit picks the class. SciPy's is LightGBM's.
    sigmoid = special.expit if is_forest else heads.sigmoid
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
        return links[objective](sums / n_iterations if is_forest else sums)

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
    known_levels = _booster_of(estimator).pandas_categorical
    if known_levels is not None:
        categories = dict(zip(categories, known_levels, strict=True))
    dtype = getattr(table.native, "dtype", None)
    is_double = dtype is None or (dtype.kind == "O" and not _is_booster(estimator))
    matrix = table.matrix(np.float64 if is_double else [np.float32, np.float64], categories)
    if len(zero_is_missing):
        if sparse.issparse(matrix):
            raise Unsupported("it takes zero for missing, and X is sparse")
        affected = np.isin(np.arange(matrix.shape[1]), zero_is_missing)
        matrix = np.where(affected & (np.abs(matrix) <= ZERO), np.nan, matrix)
    return matrix


LIBRARY = Library(
    name="LightGBM",
    claims=lambda estimator: forms.is_exactly(estimator, "lightgbm", "Booster", *TYPES),
    packages=("lightgbm",),
    expects=_expects,
    habits=_habits,
    read=_read,
    gains=lambda estimator: np.asarray(_booster_of(estimator).feature_importance("gain")),
    load=_load,
    offset_argument="init_score",
    validation_arguments={"eval_X": "eval_y"},
)
