"""The gap between two results' importances, and what it shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from shufflewise._inference.errors import FALSE_DISCOVERY_RATE, Errors, by_cosines, q_values
from shufflewise._result.importance import Importance, feature_index
from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note, Topic
from shufflewise._utils.wording import listed, quoted

GAP_COLUMNS = ["gap", "gap_low", "gap_high"]
TRAINING = ("train", "training", "train set", "training set", "training rows", "in sample")
"""The names by which a result is known to be that of the training rows."""


def gap_between(first: Importance, second: Importance) -> pd.DataFrame:
    """Return the gap of each feature that both have, and whether it `stands_out` from noise.

    Two panels over the same periods are compared period by period. Otherwise the rows are taken to
    be independent, and with errors s on d degrees of freedom, as in Welch's test,

        error² = s₁² + s₂²,  degrees = error⁴ / (s₁⁴ / d₁ + s₂⁴ / d₂)
    """
    theirs = second.by_split.columns.get_indexer(first.by_split.columns)
    ours = np.flatnonzero((theirs >= 0) & (first.scoring == second.scoring))
    theirs = theirs[ours]
    gap = _known_drops(first)[ours] - _known_drops(second)[theirs]
    (one, one_degrees), (other, other_degrees) = _errors(first, ours), _errors(second, theirs)
    error = np.hypot(one, other)
    share = np.divide(one, error, out=np.full(len(gap), 0.5), where=error > 0) ** 2
    degrees = 1 / (share**2 / one_degrees + (1 - share) ** 2 / other_degrees)
    if _are_paired(first, second) and np.isfinite(error).any():
        by_period = first.by_split.to_numpy()[:, ours] - second.by_split.to_numpy()[:, theirs]
        degrees = np.minimum(one_degrees, other_degrees)
        error = np.where(np.isnan(error), np.nan, by_cosines(by_period, int(degrees.min())))
    reach = special.stdtrit(degrees, 0.975) * error
    q = q_values(np.minimum(1, 2 * Errors(error, degrees).p_values(abs(gap))))
    columns = dict(zip(GAP_COLUMNS, (gap, gap - reach, gap + reach), strict=True))
    columns["stands_out"] = (q <= FALSE_DISCOVERY_RATE) & (abs(gap) > reach)
    return pd.DataFrame(columns, feature_index([first.feature_names[j] for j in ours]))


def _known_drops(result: Importance) -> Array:
    """The 0 of a feature that no shuffle could move is no measurement, so it makes no gap."""
    is_unknown = result._unmeasured & np.logical_not(result._determined)
    return np.where(is_unknown, np.nan, result.importances_mean)


def _errors(result: Importance, places: Array) -> tuple[Array, Array]:
    """Return some features' standard errors, and their degrees of freedom."""
    errors = result._errors_of_measured()
    return errors.values[places], np.broadcast_to(errors.degrees, len(errors.values))[places]


def _are_paired(first: Importance, second: Importance) -> bool:
    return first.is_panel and second.is_panel and first.by_split.index.equals(second.by_split.index)


def on_gap(results: Mapping[Any, Importance]) -> list[Note]:
    """Say which features differ between two results, and what that rests on."""
    (one, first), (other, second) = results.items()
    if first.scoring != second.scoring:
        scores = f"{quoted(first.scoring)} and {quoted(second.scoring)}"
        return [Note(f"There is no gap, since the scores {scores} have no common scale.")]
    gaps = gap_between(first, second)
    if gaps["gap_low"].isna().all():
        why = "no feature in common" if gaps.empty else "no intervals for the same features"
        return [Note(f"The gap cannot be told from noise: the two have {why}.")]
    clear = gaps.loc[gaps["stands_out"], "gap"].sort_values(key=abs, ascending=False)
    sides = ((one, other, clear.index[clear > 0]), (other, one, clear.index[clear < 0]))
    findings = [_on_side(*side) for side in sides if len(side[2])]
    alike = f"No feature differs between {quoted(one)} and {quoted(other)} beyond noise."
    notes = [Note(each, topic=Topic.GAP) for each in findings or [alike]]
    if _are_paired(first, second):
        return [*notes, Note("The gap's interval compares the two period by period.")]
    basis = (
        "The gap's interval assumes that the two rest on independent rows. For two models on the "
        "same rows it is usually too wide."
    )
    return [*notes, Note(basis)]


def _on_side(larger: object, smaller: object, features: pd.Index) -> str:
    how = f"for {quoted(larger)} than for {quoted(smaller)}, beyond noise"
    if str(larger).casefold() in TRAINING and str(smaller).casefold() not in TRAINING:
        return f"Overfitted: {listed(features)}. Each matters more {how}."
    return f"More important {how}: {listed(features)}."
