"""Findings in plain words. Each appears only where it applies."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._data.twins import Twins, find_twins
from shufflewise._inference.errors import Errors
from shufflewise._result.importance import Importance
from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Kind, Note, as_note
from shufflewise._utils.wording import listed

NEAR_PERFECT = 0.98  # Of the way from chance to a perfect score.
TOO_GOOD_IC, TOO_GOOD_LONGER_IC = 0.15, 0.2
LARGE_SHARE = 0.05
# A model can rank the rows well and still do best to name the largest class every time, once
# that class is this many times the size of the smallest.
UNEVEN = 1.5
BY_HITS = ("accuracy", "f1_micro", "f1_weighted")
# The search for twins is a by-product, so it must stay cheap.
TWIN_ROWS, FEWEST_TWIN_ROWS, TWIN_COLUMNS = 1000, 30, 500


def on_skill(
    score: str, baseline: float, edge: float, errors: Errors | None, sample: Sample
) -> list[str]:
    """`edge` is how far the baseline is above the score of a model without features."""
    text = _too_poor(score, edge, errors, sample) or _too_good(score, baseline, edge, sample)
    note = as_note(text)
    return [Note(note.finding, note.advice, note.in_command, Kind.SKILL)] if text else []


def _too_poor(score: str, edge: float, errors: Errors | None, sample: Sample) -> str:
    if score.startswith("roc_auc") and errors and errors.p_values(np.array([-edge]))[0] < 0.001:
        return (
            f"By {score} the model is no better than chance, and in fact clearly worse. Check that "
            "the classes in y mean what they did in training."
        )
    if edge <= 0 or (errors and errors.p_values(np.array([edge]))[0] > 0.05):
        how = "no better than chance" if edge <= 0 else "no better than chance, within noise"
        finding = f"By {score} the model is {how}, so its importances mean little."
        return _on_uneven_classes(finding, sample) if score in BY_HITS else finding
    return ""


def _on_uneven_classes(finding: str, sample: Sample) -> str:
    shares = np.bincount(pd.factorize(sample.target)[0], sample.shares)
    if shares.max() < UNEVEN * shares.min():
        return finding
    better = "roc_auc" if len(shares) == 2 else "roc_auc_ovr"
    return Note(
        f"{finding} But the classes are uneven, so this score can miss real skill.",
        f'Try scoring="{better}".',
        in_command=f"Try --scoring {better}.",
    )


def _too_good(score: str, baseline: float, edge: float, sample: Sample) -> str:
    perfect = 0 if baseline <= 0 else 1  # Losses are negated.
    if edge >= NEAR_PERFECT * (perfect - baseline + edge):
        return (
            "The score is near perfect. Check that no feature leaks the target, and that the "
            "model was not trained on these rows."
        )
    panel = sample.panel
    too_good = TOO_GOOD_IC if panel and panel.horizon == 1 else TOO_GOOD_LONGER_IC
    if panel and score in ("ic", "pearson_ic") and baseline > too_good:
        return (
            f"An IC of {baseline:.2f} is too good to be true of returns. Check the top feature for "
            "a leak from the future."
        )
    return ""


def on_rare(names: Sequence[Hashable]) -> list[str]:
    text = (
        f"There are no intervals for {listed(names)}: too few rows outside the largest class "
        "have any but the usual value. Shuffling can test them."
    )
    return [Note(text, kind=Kind.UNTESTED)] if names else []


def twins_among(sample: Sample, features: Features, importances: Array) -> Twins:
    """Look among the features that were shuffled alone, or the most important of them."""
    groups = positions(sample.table, features)
    ranked = (groups[j] for j in np.argsort(-abs(importances), kind="stable"))
    columns = sorted([group[0] for group in ranked if len(group) == 1][:TWIN_COLUMNS])
    if len(columns) < 2 or sample.table.n_rows < FEWEST_TWIN_ROWS:
        return Twins({}, pd.DataFrame())
    return find_twins(sample, columns, n_rows=TWIN_ROWS)


def on_features(result: Importance, twins: Twins, could_shuffle: bool) -> list[str]:
    """`could_shuffle` is whether the folds might have been drawn from shuffled rows."""
    notes, frame = [], result.to_frame()
    verdict, importance = frame["verdict"].to_numpy(), frame["importance"].to_numpy()
    if unmeasured := result._named(result._unmeasured):
        notes.append(
            f"Unmeasured, not unimportant: {listed(unmeasured)}. The rows that may "
            "swap values all have the same one, so a shuffle changes nothing."
        )
    if confined := result._named(result._confined):
        is_folded = could_shuffle and len(result.by_split) > 1 and not result.is_panel
        notes.append(
            f"Barely measured, and perhaps more important than shown: {listed(confined)}. The rows "
            "that may swap values have nearly the same ones."
            + (" If the rows are merely sorted, use folds that shuffle." if is_folded else "")
        )
    if groups := list(twins.groups.values()):
        shown = "; ".join(listed(group, 5) for group in groups[:5])
        more = f"; and {len(groups) - 5} more groups" if len(groups) > 5 else ""
        notes.append(
            Note(
                f"Twins share credit, so each may look less important than it is: {shown}{more}.",
                'To shuffle them together, pass feature_groups="auto".',
                in_command="To shuffle them together, pass --together auto.",
            )
        )
    if "impurity" in frame:
        share = frame["impurity"].to_numpy()
        is_idle = (verdict == "within noise") | ((verdict == "untested") & (importance <= 0))
        is_slight = importance <= share * importance.clip(0).sum() / 4
        if (fooled := (share >= LARGE_SHARE) & is_idle & is_slight).any():
            notes.append(
                "A large impurity share but no held-out importance: "
                f"{listed(frame.index[fooled])}. "
                "Impurity is measured on training data, and favours columns with many distinct "
                "values."
            )
    return notes
