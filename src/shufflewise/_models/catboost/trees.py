"""CatBoost's trees, symmetric or not, from its JSON export."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from shufflewise._models.catboost.encoding import Encoder
from shufflewise._models.catboost.export import Json
from shufflewise._models.catboost.statistics import one_hot, sends_nan_up, statistics
from shufflewise._models.forms import LEAF, Head, Lookup, LookupTrees, Trees, per_node, starts
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt

NO_QUESTION = -1
"""What stands for the question of a leaf."""


class _Nodes(NamedTuple):
    """The shape of the trees, with the fields that `Trees` has under the same names."""

    start: Array
    left: Array
    right: Array
    question: Array
    """Each node's place among all the model's questions, or NO_QUESTION."""
    leaves: Array
    """The values of the leaves, in the order of the nodes."""


class _Question(NamedTuple):
    """A row goes right if its value is above the border."""

    column: int
    border: float
    missing_left: bool = True


def read_trees(model: Json, head: Head, n_columns: int) -> Trees | LookupTrees:
    is_symmetric = "oblivious_trees" in model
    nodes = _symmetric(model["oblivious_trees"]) if is_symmetric else _nested(model["trees"])
    questions, lookups = _questions(model, n_columns)
    columns, borders, missing_left = zip(*questions, _Question(LEAF, 0), strict=True)
    scale, bias = model["scale_and_bias"]
    is_leaf = nodes.question == NO_QUESTION
    leaves = nodes.leaves.reshape(is_leaf.sum(), -1)
    value = np.zeros((len(is_leaf), leaves.shape[1]))
    value[is_leaf] = scale * leaves
    trees = Trees(
        start=nodes.start,
        column=np.array(columns)[nodes.question],
        threshold=np.array(borders, np.float32).astype(np.float64)[nodes.question],
        left=nodes.left,
        right=nodes.right,
        missing_left=np.array(missing_left)[nodes.question],
        value=value,
        output=np.zeros(len(nodes.start) - 1, np.intp),
        base=np.zeros(value.shape[1]) + (bias or 0),
        head=head,
        encode=lambda table: table.matrix(np.float32),
    )
    features = model["features_info"].get("categorical_features")
    if not features:
        return trees
    categorical = {feature["flat_feature_index"] for feature in features}
    looked_up = {column for lookup in lookups for column in lookup.terms["column"].tolist()}
    encode = Encoder(categorical, categorical & looked_up)
    return LookupTrees(trees, tuple(lookups), n_columns, head=head, encode=encode)


def _questions(model: Json, n_columns: int) -> tuple[list[_Question], list[Lookup]]:
    """Return what a split may ask, in the order of `split_index`, and the lookups behind that.

    The borders of numbers come first, then the one-hot levels, then the borders of statistics.
    """
    features = model["features_info"]
    questions = [
        _Question(feature["flat_feature_index"], border, not sends_nan_up(feature))
        for feature in features.get("float_features") or []
        for border in feature["borders"] or []
    ]
    if any(question.column >= n_columns for question in questions):
        raise Corrupt("its trees test columns that it lacks")
    lookups: list[Lookup] = []
    for feature in features.get("categorical_features") or []:
        for level in feature.get("values") or []:
            questions.append(_Question(n_columns + len(lookups), 0.5))
            lookups.append(one_hot(feature["flat_feature_index"], level))
    ctrs = features.get("ctrs") or []
    by_table = defaultdict(list)
    for number, ctr in enumerate(ctrs):
        by_table[ctr["identifier"]].append(number)
    in_turn = [number for numbers in by_table.values() for number in numbers]
    columns = n_columns + len(lookups) + np.argsort(in_turn)
    for ctr, column in zip(ctrs, columns.tolist(), strict=True):
        questions += [_Question(column, border) for border in ctr["borders"]]
    lookups += [statistics([ctrs[i] for i in numbers], model) for numbers in by_table.values()]
    return questions, lookups


def _symmetric(trees: list[Json]) -> _Nodes:
    """Spell out symmetric trees, which ask one question at each level, as ordinary ones.

    The nodes of a tree are numbered level by level, so the children of n are 2n + 1 and 2n + 2.
    A tree's last split is the highest bit of a leaf's number. With that split at the root, the
    leaves come in their stored order.
    """
    asked = [split["split_index"] for tree in trees for split in (tree["splits"] or [])[::-1]]
    depths = np.array([len(tree["splits"] or []) for tree in trees])
    start = starts(2 ** (depths + 1) - 1)
    root = per_node(start, start[:-1])
    number = np.arange(start[-1]) - root
    level = np.log2(number + 1).astype(np.intp)
    is_leaf = level == per_node(start, depths)
    split_of = np.where(is_leaf, -1, per_node(start, starts(depths)[:-1]) + level)
    return _Nodes(
        start=start,
        left=root + 2 * number + 1,
        right=root + 2 * number + 2,
        question=np.array([*asked, NO_QUESTION]).take(split_of),
        leaves=np.concatenate([tree["leaf_values"] for tree in trees]),
    )


def _nested(trees: list[Json]) -> _Nodes:
    """Number the nodes of trees in which each split holds its two children, level by level."""
    sizes, left, leaves = [], [], []
    asked: list[int] = []
    for root in trees:
        first, nodes = len(asked), [root]
        for node in nodes:  # The list grows as it is read.
            left.append(first + len(nodes))
            if "split" in node:
                asked.append(node["split"]["split_index"])
                nodes += [node["left"], node["right"]]
            else:
                asked.append(NO_QUESTION)
                leaves.append(node["value"])
        sizes.append(len(nodes))
    return _Nodes(
        start=starts(sizes),
        left=np.array(left),
        right=np.array(left) + 1,
        question=np.array(asked),
        leaves=np.array(leaves),
    )
