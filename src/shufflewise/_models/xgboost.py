"""XGBoost: its files, what it expects, and its trees, from the saved form of its booster."""

import json
import sys
import warnings
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse, special

from shufflewise._data.table import Table
from shufflewise._models import expected, forms, heads, ubjson
from shufflewise._models.expected import Bare, Evidence, Expected, Input, Kind, Splits
from shufflewise._models.forms import LEAF, CategorySets, Estimator, Head, Matrix, Trees, joined
from shufflewise._models.library import Habits, Importer, Library, PredictFrom, Rows, Training
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

Json: TypeAlias = Any
"""A part of a booster's saved form or of its settings."""

TYPES = ("XGBRegressor", "XGBClassifier", "XGBRanker", "XGBRFRegressor", "XGBRFClassifier")
LOGISTIC = ("binary:logistic", "reg:logistic")
LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
MULTICLASS = ("multi:softprob", "multi:softmax")
UNLINKED = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:ndcg", "rank:map", "rank:pairwise"),
)
TOP_GRADE = 31
"""The last whose exponential gain XGBoost takes."""
LEVEL_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=9))
"""The types of whole-number levels, by XGBoost's number for each. It refuses them in any other."""


def _is_booster(estimator: Estimator) -> bool:
    return forms.is_exactly(estimator, "xgboost", "Booster")


def _booster_of(estimator: Estimator) -> Estimator:
    return estimator if _is_booster(estimator) else estimator.get_booster()


def _trees_used(estimator: Estimator) -> Estimator:
    """Return a booster of the trees that predict. If it is a slice, it has lost its levels.

    An estimator stops at its best iteration, and a bare booster does not.
    """
    booster = _booster_of(estimator)
    if booster is estimator:
        return booster
    if estimator.booster == "gblinear":
        raise Unsupported("its booster is gblinear")
    has_stopped = hasattr(estimator, "best_iteration")
    return booster[: estimator.best_iteration + 1] if has_stopped else booster


def _load(path: Path, start: bytes, imported: Importer) -> Estimator | None:
    """Return a booster that ends at its best iteration, as the estimator that saved it does."""
    if not start.startswith(b"{"):
        return None
    library = imported("xgboost")
    booster = library.Booster(model_file=bytearray(path.read_bytes()))
    if not booster.attr("best_iteration") or _is_linear(_settings(booster)):
        return booster
    best = json.loads(booster[: booster.best_iteration + 1].save_raw("json"))
    levels = _model_in(json.loads(booster.save_raw("json"))).get("cats")
    if levels:
        _model_in(best)["cats"] = levels
    return library.Booster(model_file=bytearray(json.dumps(best).encode()))


def _expects(estimator: Estimator) -> Expected:
    booster = _booster_of(estimator)
    names = expected.real_names(booster.feature_names)
    n_inputs = booster.num_features()
    if booster is not estimator:
        missing = np.nan if estimator.missing is None else estimator.missing
        describe = partial(_inputs, booster, missing)
        return Expected(names, n_inputs, describe, classes=expected.classes_of(estimator))
    settings = _settings(booster)
    objective = settings["objective"]["name"]
    classes = np.arange(2) if objective in ("binary:logistic", "binary:hinge") else None
    if objective in MULTICLASS:
        classes = np.arange(int(settings["learner_model_param"]["num_class"]))
    predict = partial(_predict, booster, _is_linear(settings))

    def probabilities(X: Any) -> Array:
        return heads.softmax(predict(X, as_margins=True))

    return Expected(
        names,
        n_inputs,
        partial(_inputs, booster, np.nan),
        classes=classes,
        bare=Bare(predict, probabilities if objective == "multi:softmax" else None),
        forgotten_missing=partial(_splits, booster),
    )


def _habits(estimator: Estimator) -> Habits:
    if _is_booster(estimator):
        return Habits(is_ranker=_settings(estimator)["objective"]["name"].startswith("rank:"))
    is_ranker = forms.is_exactly(estimator, "xgboost", "XGBRanker")
    training = Training(
        _stops_early,
        _arguments,
        query_argument="qid",
        fixed_queries=("group",),
        top_grade=_top_grade,
        weighs_queries=lambda ranker: True,
    )
    return Habits(
        is_ranker=is_ranker,
        query_column="qid" if is_ranker else None,
        predict_from=_predict_from,
        training=training,
    )


def _stoppers(estimator: Estimator) -> list[Any]:
    kind = sys.modules["xgboost"].callback.EarlyStopping
    return [each for each in estimator.callbacks or () if isinstance(each, kind)]


def _stops_early(estimator: Estimator, arguments: Mapping[str, Any]) -> bool:
    return bool(estimator.early_stopping_rounds or _stoppers(estimator))


def _arguments(estimator: Estimator, train: Rows, validation: Rows | None) -> dict[str, Any]:
    arguments = {**train.arguments, "sample_weight": train.query_weights()}
    has_own_queries = "qid" in getattr(train.X, "columns", ())
    if train.queries is not None and not has_own_queries:
        arguments["qid"] = train.queries
    if validation is None:
        return arguments
    for stopper in _stoppers(estimator):  # A copy of a used one still holds its best score.
        stopper.stopping_history, stopper.best_scores, stopper.current_rounds = {}, {}, 0
    extras = {
        "eval_set": (validation.X, validation.y),
        "sample_weight_eval_set": validation.query_weights(),
        "base_margin_eval_set": validation.arguments.get("base_margin"),
        "eval_qid": None if has_own_queries else validation.queries,
    }
    listed = {name: [value] for name, value in extras.items() if value is not None}
    return {"verbose": False} | arguments | listed  # By default it prints every round.


def _top_grade(ranker: Estimator) -> int | None:
    if ranker.objective == "rank:map":
        return 1
    has_exponential_gain = ranker.get_params().get("ndcg_exp_gain", True)
    return TOP_GRADE if ranker.objective == "rank:ndcg" and has_exponential_gain else None


def _predict_from(estimator: Estimator) -> PredictFrom:
    return lambda method, X, offsets: getattr(estimator, method)(X, base_margin=offsets)


def _settings(booster: Estimator) -> Json:
    return json.loads(booster.save_config())["learner"]


def _is_linear(settings: Json) -> bool:
    return bool(settings["gradient_booster"]["name"] == "gblinear")


def _saved(booster: Estimator) -> Json:
    return ubjson.loads(bytes(booster.save_raw("ubj")))


def _model_in(saved: Json) -> Json:
    ensemble = saved["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["model"]


def _predict(booster: Estimator, is_linear: bool, X: Any, as_margins: bool = False) -> Any:
    """Predicting in place is faster, but takes only trees, and only CSR among sparse matrices."""
    X = X.tocsr() if sparse.issparse(X) else X
    if not is_linear:
        return booster.inplace_predict(X, predict_type="margin" if as_margins else "value")
    matrix = sys.modules["xgboost"].DMatrix(X)
    has_names = matrix.feature_names is not None
    return booster.predict(matrix, output_margin=as_margins, validate_features=has_names)


def _inputs(booster: Estimator, missing: float, evidence: Evidence) -> list[Input]:
    """XGBoost refuses some unseen levels, and takes others for the next in sorted order."""
    inputs = [Input(Kind.NUMBER, missing=missing)] * booster.num_features()
    categorical = [j for j, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if categorical:
        levels = _levels(_model_in(_saved(booster)))
        for j in categorical:
            named = Input(Kind.CATEGORY, levels.get(j), takes_unseen=False)
            inputs[j] = named if j in levels else Input(Kind.CODE, missing=missing)
    return inputs


def _splits(booster: Estimator) -> Splits:
    trees = _model_in(_saved(booster)).get("trees")
    if not trees:
        return Splits(np.empty(0, np.intp), np.empty(0, np.float32), np.empty(0, bool))
    on_numbers = (joined(trees, "left_children") >= 0) & (joined(trees, "split_type") == 0)
    return Splits(
        column=joined(trees, "split_indices")[on_numbers].astype(np.intp),
        threshold=joined(trees, "split_conditions")[on_numbers].astype(np.float32),
        missing_left=joined(trees, "default_left")[on_numbers] == 1,
    )


def _gains(estimator: Estimator) -> Array:
    booster = _trees_used(estimator)
    try:
        found = booster.get_score(importance_type="total_gain")
    except ValueError as error:
        raise Unsupported("it stores no split gains") from error
    names = booster.feature_names or [f"f{j}" for j in range(booster.num_features())]
    return np.array([found.get(name, 0.0) for name in names])


def _read(estimator: Estimator) -> Trees:
    """Restate XGBoost's splits so that a row goes left when it is at most the threshold.

    XGBoost goes left when strictly below, in float32, so each threshold moves down one step. It
    sends the codes in a set right, so those splits are mirrored.
    """
    booster = _trees_used(estimator)
    saved = _saved(booster)
    learner = saved["learner"]
    model = _model_in(saved)
    if _is_linear(learner):
        raise Unsupported("its booster is gblinear")
    ensemble = learner["gradient_booster"]
    trees = model["trees"]
    if not trees:
        raise Unsupported("it has no trees")
    start = forms.starts([len(tree["left_children"]) for tree in trees])
    root = forms.per_node(start, start[:-1])
    left = joined(trees, "left_children")
    right = joined(trees, "right_children")
    is_leaf = left < 0
    is_mirrored = (joined(trees, "split_type") == 1) & ~is_leaf
    threshold = np.nextafter(joined(trees, "split_conditions").astype(np.float32), -np.inf)
    value = np.concatenate([_leaf_values(tree) for tree in trees]).astype(np.float32)
    if "weight_drop" in ensemble:
        weights = np.array(ensemble["weight_drop"][: len(trees)], np.float32)
        value *= forms.per_node(start, weights)[:, None]
    objective = learner["objective"]["name"]
    shape = learner["learner_model_param"]
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    base = _base(objective, shape["base_score"], n_outputs)
    whole = _booster_of(estimator)
    has_lost_levels = booster is not whole and "c" in (whole.feature_types or [])
    levels = _levels(_model_in(_saved(whole)) if has_lost_levels else model)
    if any(each is None for each in levels.values()):
        problem = "XGBoost cuts category names that are not ASCII short, and may confuse them"
        warnings.warn(f"{problem}. Fit it on ASCII names or on codes.", stacklevel=2)
        raise Unsupported(problem)
    return Trees(
        start=start,
        column=np.where(is_leaf, LEAF, joined(trees, "split_indices").astype(np.intp)),
        threshold=np.where(is_mirrored, 0, threshold).astype(np.float64),
        left=np.where(is_mirrored, right, left) + root,
        right=np.where(is_mirrored, left, right) + root,
        missing_left=(joined(trees, "default_left") == 1) ^ is_mirrored,
        value=value,
        output=np.array(model["tree_info"][: len(trees)], np.intp),
        base=base,
        head=_head(estimator, objective, n_outputs),
        encode=lambda table: _encode(table, levels, getattr(estimator, "missing", None)),
        categories=_category_sets(trees, start),
        absent=np.nan,
        replaced_by_offset=base,
    )


def _leaf_values(tree: Json) -> Json:
    width = int(tree["tree_param"]["size_leaf_vector"])
    if width <= 1:
        return tree["split_conditions"][:, None]
    if "leaf_weights" not in tree:
        raise Unsupported("its trees have vector leaves, which need XGBoost 3.2")
    leaf = np.where(tree["left_children"] < 0, tree["right_children"], 0)
    return tree["leaf_weights"].reshape(-1, width)[leaf]


def _category_sets(trees: list[Json], start: Array) -> CategorySets:
    """Turn each categorical split's list of codes into bits."""
    sets = {}
    for tree, root in zip(trees, start, strict=False):
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (first, size) in zip(tree["categories_nodes"], spans, strict=True):
            codes = tree["categories"][first : first + size]
            bits = np.zeros(forms.WORD_BITS * (codes.max(initial=0) // forms.WORD_BITS + 1), bool)
            bits[codes] = True
            if tree["left_children"][node] >= 0:  # A pruned split leaves its set behind.
                sets[root + node] = np.packbits(bits, bitorder="little").view("<u4")
    return CategorySets.of(np.array(list(sets), np.intp), list(sets.values()))


def _levels(model: Json) -> dict[int, pd.Index | None]:
    """Return the levels of each pandas categorical, or None where they were saved cut short.

    Before 3.1, XGBoost kept none.
    """
    levels: dict[int, pd.Index | None] = {}
    for j, entry in enumerate(model.get("cats", {}).get("enc", [])):
        text = entry["values"].tobytes()
        if "offsets" not in entry:
            levels[j] = pd.Index(entry["values"].astype(LEVEL_TYPES[entry["type"]]))
        elif not text.isascii():
            levels[j] = None
        elif len(entry["offsets"]):
            levels[j] = pd.Index([text[a:b].decode() for a, b in pairwise(entry["offsets"])])
    return levels


def _base(objective: str, base_score: str, n_outputs: int) -> Array:
    """Return where the sums start. XGBoost saves it as a prediction, after the link."""
    base = np.array(json.loads(base_score), np.float32) + np.zeros(n_outputs, np.float32)
    if objective in LOGISTIC:
        return np.asarray(special.logit(base))
    return np.log(base) if objective in LOGARITHMIC else base


def _exp(sums: Array) -> Array:
    """Rounded as XGBoost rounds it, so that the same probabilities tie in float32."""
    return np.asarray(np.exp(sums, dtype=np.float64), np.float32)


def _sigmoid(sums: Array) -> Array:
    return np.asarray(1 / (1 + _exp(-sums)))


def _softmax(sums: Array) -> Array:
    odds = _exp(sums - sums.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True, dtype=np.float64).astype(np.float32))


def _head(estimator: Estimator, objective: str, n_outputs: int) -> Head:
    links: dict[str, heads.Link] = {
        **dict.fromkeys(UNLINKED, heads.identity),
        **dict.fromkeys(LOGISTIC, _sigmoid),
        **dict.fromkeys(LOGARITHMIC, _exp),
        **dict.fromkeys(MULTICLASS, _softmax),
    }
    if objective not in links:
        raise Unsupported(f"its objective is {objective}")
    head = heads.booster(links[objective])
    if hasattr(estimator, "classes_"):
        if (n_outputs > 1) != (len(estimator.classes_) > 2):
            raise Unsupported("it predicts several labels per row")
        return heads.classifier(estimator.classes_, links[objective], head["class"])
    if objective == "multi:softmax":
        return {**head, "predict": lambda sums: heads.first_best(sums).astype(np.float32)}
    return head


def _encode(table: Table, levels: dict[int, pd.Index | None], missing: float | None) -> Matrix:
    """Cast X as XGBoost does. Where it kept no levels, it takes each frame's own codes.

    It refuses some unseen levels and takes others for a neighbour, so for those it must answer.
    """
    known = {j: levels.get(j, own) for j, own in table.categories().items()}
    matrix = table.matrix(np.float32, known)
    if any(pd.notna(table.column(j)[np.isnan(matrix[:, j])]).any() for j in known):
        raise Unsupported("X has a level that it never saw")
    if missing is None or np.isnan(missing):
        return matrix
    matrix = matrix.copy()
    values = matrix.data if sparse.issparse(matrix) else matrix
    values[values == np.float32(missing)] = np.nan
    return matrix


LIBRARY = Library(
    name="XGBoost",
    claims=lambda estimator: forms.is_exactly(estimator, "xgboost", "Booster", *TYPES),
    packages=("xgboost",),
    expects=_expects,
    habits=_habits,
    read=_read,
    gains=_gains,
    load=_load,
    offset_argument="base_margin",
)
