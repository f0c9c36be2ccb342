"""The statistics of categories that CatBoost's splits test, which it calls CTRs, as lookups."""

from collections.abc import Sequence

import numpy as np

from shufflewise._models.catboost.export import Json
from shufflewise._models.forms import TERM, Lookup
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported

MULTIPLIER = 0x4906BA494954CB65
"""CatBoost takes each part of a combination into its key by key = M * (key + M * part)."""


def sends_nan_up(number: Json) -> bool:
    """Return whether a numeric feature's NaN counts as above every border."""
    return bool(number["nan_value_treatment"] == "AsTrue")


def one_hot(column: int, level: int) -> Lookup:
    """Return the lookup that gives 1 for a level and 0 for any other."""
    terms = np.array([(column, 1, True, 0, 0, False)], TERM)
    return Lookup(terms, np.array([level]).astype(np.uint64), np.array([[1, 0]], np.float32))


def statistics(ctrs: Sequence[Json], model: Json) -> Lookup:
    """Return the lookup for some statistics that share one table."""
    table = model["ctr_data"][ctrs[0]["identifier"]]
    cells, stride = table["hash_map"], table["hash_stride"]
    keys = np.array(cells[::stride], np.uint64)
    counts = np.zeros((stride - 1, len(keys) + 1))  # The last are those of an unseen key.
    for k in range(1, stride):
        counts[k - 1, :-1] = cells[k::stride]
    values = [_statistic(ctr, counts, table["counter_denominator"]) for ctr in ctrs]
    return Lookup(_terms(ctrs[0]["elements"], model["features_info"]), keys, np.array(values))


def _statistic(ctr: Json, counts: Array, largest_count: int) -> Array:
    """((part + prior part) / (whole + prior whole) + shift) * scale, in single precision.

    `counts` has a column for each key. Its rows are the target's classes, or a sum and a count,
    or a count alone.
    """
    kind, target_class = ctr["ctr_type"], ctr["target_border_idx"]
    if kind == "Borders":
        part, whole = counts[target_class + 1 :].sum(axis=0), counts.sum(axis=0)
    elif kind == "Buckets":
        part, whole = counts[target_class], counts.sum(axis=0)
    elif kind in ("BinarizedTargetMeanValue", "FloatTargetMeanValue"):
        part, whole = counts
    elif kind in ("Counter", "FeatureFreq"):
        part, whole = counts[0], np.array(largest_count)
    else:
        raise Unsupported(f"it has a statistic of categories of the unknown type {kind}")
    names = ("prior_numerator", "prior_denomerator", "shift", "scale")  # So CatBoost spells it.
    prior_part, prior_whole, shift, scale = (np.float32(ctr[name]) for name in names)
    with np.errstate(all="ignore"):
        share = (part.astype(np.float32) + prior_part) / (whole.astype(np.float32) + prior_whole)
    return np.asarray((share + shift) * scale)


def _terms(elements: Sequence[Json], features: Json) -> Array:
    """Return a combination's parts. Unrolled, the key weighs the last by M², the next by M³..."""
    terms = []
    for number, element in enumerate(elements):
        weight = pow(MULTIPLIER, len(elements) + 1 - number, 2**64)
        kind = element["combination_element"]
        if kind == "float_feature":
            feature = features["float_features"][element["float_feature_index"]]
            test = (False, float(np.float32(element["border"])), np.inf, sends_nan_up(feature))
        else:
            feature = features["categorical_features"][element["cat_feature_index"]]
            level = element.get("value", 0)
            test = (kind == "cat_feature_value", level - 1, level, False)
        terms.append((feature["flat_feature_index"], weight, *test))
    return np.array(terms, TERM)
