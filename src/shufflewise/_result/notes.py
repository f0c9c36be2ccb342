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
from shufflewise._utils.notes import Note, Topic
from shufflewise._utils.wording import listed, quoted

NO_SKILL = 0.05
"""The usual level. A gain over chance with a larger p-value may be luck."""
REVERSED = 0.001
"""A strict level, since a model that is merely useless should not be called worse than chance."""
NEAR_PERFECT = 0.98
"""A share of the way from chance to a perfect score that real problems seldom reach."""
TOO_GOOD_IC = 0.15
"""Forecasts of the next period's returns have an IC far below this, unless they leak."""
TOO_GOOD_LONGER_IC = 0.2
"""Returns over several periods are a little easier to rank."""
UNEVEN = 1.5
"""With one class this many times another, a model that ranks well may still always name it."""
BY_HITS = (
    *("accuracy", "f1_micro", "precision_micro", "recall_micro", "jaccard_micro"),
    *("f1_weighted", "recall_weighted", "jaccard_weighted", "zero_one_loss", "hamming_loss"),
)
"""The scores that such a model cannot improve."""
LARGE_IMPURITY = 0.05
"""A smaller share of the impurity would mislead nobody."""
SLIGHT = 0.25
"""A feature's share of the drops is slight up to this part of its share of the impurity."""
MOST_NAMED = 5
"""A note names so many clusters, and so many twins of each, to stay a few lines long."""
TWIN_ROWS = 1000
"""The search for twins is a by-product, so it looks at few rows."""
TWIN_COLUMNS = 500
"""Its cost grows with the square of the columns."""
FEWEST_TWIN_ROWS = 30
"""In fewer rows, chance makes twins."""


def on_skill(
    score: str, baseline: float, perfect: float, gain: float, errors: Errors | None, sample: Sample
) -> list[str]:
    """Return a note if the score is too poor or too good for the importances to be trusted.

    `gain` is the baseline minus chance, the score of a model without features. `errors` are the
    gain's. A score is near perfect when gain / (perfect − chance) is at least `NEAR_PERFECT`.
    """
    chance = baseline - gain
    too_good_ic = TOO_GOOD_IC if sample.panel and sample.panel.horizon == 1 else TOO_GOOD_LONGER_IC
    if score.startswith("roc_auc") and errors and errors.p_values(np.array([-gain])) < REVERSED:
        finding = (
            f"By {score} the model is no better than chance, and in fact clearly worse. Check that "
            "the classes in y mean what they did in training."
        )
    elif gain <= 0 or (errors and errors.p_values(np.array([gain])) > NO_SKILL):
        return [_on_no_skill(score, gain, sample)]
    elif gain >= NEAR_PERFECT * (perfect - chance):
        finding = (
            "The score is near perfect. Check that no feature leaks the target, and that the "
            "model was not trained on these rows."
        )
    elif sample.panel and score in ("ic", "pearson_ic") and baseline > too_good_ic:
        finding = (
            f"An IC of {baseline:.2f} is too good to be true of returns. Check the top feature for "
            "a leak from the future."
        )
    else:
        return []
    return [Note(finding, topic=Topic.SKILL)]


def _on_no_skill(score: str, gain: float, sample: Sample) -> Note:
    """Say that the model shows no skill, and offer a better score if this one could hide it."""
    how = "no better than chance" if gain <= 0 else "no better than chance, within noise"
    finding = f"By {score} the model is {how}, so its importances mean little."
    if score in BY_HITS and sample.target.ndim == 1:
        shares = np.bincount(pd.factorize(sample.target)[0], sample.shares)
        if shares.max() >= UNEVEN * shares.min():
            finding += " But the classes are uneven, so this score can miss real skill."
            better = "roc_auc" if len(shares) == 2 else "roc_auc_ovr"
            return Note(
                finding, f'Try scoring="{better}".', f"Try --scoring {better}.", Topic.SKILL
            )
    return Note(finding, topic=Topic.SKILL)


def on_binning(score: str, error: float) -> list[str]:
    finding = (
        f"Each {score} was computed from binned predictions, and is off by at most {error:.2g}."
    )
    return [finding] if error else []


def on_idle_scorer(score: str, baselines: Array, drops: Array) -> list[str]:
    """Return a note if a panel's scorer gave one value for every period and shuffle."""
    finding = (
        f"The score {quoted(score)} never changed. A panel's scorer sees one period at a time, so "
        "it cannot measure what spans several, such as turnover."
    )
    return [finding] if len(np.unique(baselines)) == 1 and not np.nan_to_num(drops).any() else []


def on_bound(names: Sequence[Hashable], is_untested: bool) -> Note:
    finding = (
        f"Each fold holds only part of the range of {listed(names)}, so values were drawn from its "
        "training rows too."
    )
    if is_untested:
        return Note(
            f"{finding} Its interval needs five folds, and a score that is a mean over rows.",
            topic=Topic.UNTESTED,
        )
    return Note(finding)


def on_rare(names: Sequence[Hashable]) -> list[str]:
    """Return a note on the features whose values are too rare for intervals, if there are any."""
    finding = (
        f"There are no intervals for {listed(names)}: too few rows outside the largest class "
        "have any but the usual value. Shuffling can test them."
    )
    return [Note(finding, topic=Topic.UNTESTED)] if names else []


def twins_among(sample: Sample, features: Features, importances: Array) -> Twins:
    """Look for twins among the features of one column, or the most important of them."""
    columns_by_feature = positions(sample.table, features)
    ranked = (columns_by_feature[j] for j in np.argsort(-abs(importances), kind="stable"))
    alone = [columns[0] for columns in ranked if len(columns) == 1]
    if len(alone) < 2 or sample.table.n_rows < FEWEST_TWIN_ROWS:
        return Twins({}, pd.DataFrame())
    return find_twins(sample, sorted(alone[:TWIN_COLUMNS]), n_rows=TWIN_ROWS)


def on_features(result: Importance, twins: Twins) -> list[str]:
    """Return the notes on features whose drop, or share of the impurity, could mislead."""
    notes: list[str] = []
    is_conditional = result._share_moved is not None
    if determined := result._names_where(result._determined):
        notes.append(
            Note(
                "Determined by the other columns, and so adding nothing to them: "
                f"{listed(determined)}. They may still matter together.",
                "To measure that, name them in feature_groups.",
                "To measure that, name them with --together.",
            )
        )
    if unmeasured := result._names_where(result._unmeasured & np.logical_not(result._determined)):
        why = "The rows that may swap values all have the same one, so a shuffle changes nothing."
        if is_conditional:
            why = "No rows that could swap values are alike enough in the other columns."
        notes.append(f"Unmeasured, not unimportant: {listed(unmeasured)}. {why}")
    if confined := result._names_where(result._confined):
        notes.append(
            f"Barely measured, and perhaps more important than shown: {listed(confined)}. The rows "
            "that may swap values have nearly the same ones."
        )
    if twins.groups:
        notes.append(_on_twins(list(twins.groups.values()), is_conditional))
    # Trees may split often on a feature that adds nothing to the others, and be right to.
    has_impurity = result._impurity is not None and not is_conditional
    if has_impurity and (flattered := _flattered_by_impurity(result.to_frame())):
        notes.append(
            f"A large impurity share but no held-out importance: {listed(flattered)}. Impurity is "
            "measured on training data, and favours columns with many distinct values."
        )
    return notes


def _on_twins(clusters: Sequence[Sequence[Hashable]], is_conditional: bool) -> Note:
    named = "; ".join(listed(cluster, MOST_NAMED) for cluster in clusters[:MOST_NAMED])
    more = f"; and {len(clusters) - MOST_NAMED} more groups" if len(clusters) > MOST_NAMED else ""
    if is_conditional:
        return Note(
            f"Twins stand in for each other, so each may add little: {named}{more}.",
            'To see what they add together, pass feature_groups="auto".',
            in_command="To see what they add together, pass --together auto.",
        )
    return Note(
        f"Twins share credit, so each may look less important than it is: {named}{more}.",
        'To shuffle them together, pass feature_groups="auto". To ask what each adds to the rest, '
        'pass method="conditional", or method="refit" over folds.',
        in_command="To shuffle them together, pass --together auto. To ask what each adds to the "
        "rest, pass --method conditional, or --method refit over folds.",
    )


def _flattered_by_impurity(frame: pd.DataFrame) -> list[Hashable]:
    """Return the features on which trees spent many splits, to no gain on held-out rows."""
    verdict, drop, share = frame["verdict"], frame["importance"], frame["impurity"]
    is_idle = (verdict == "within noise") | ((verdict == "untested") & (drop <= 0))
    is_slight = drop <= SLIGHT * share * drop.clip(lower=0).sum()
    return list(frame.index[(share >= LARGE_IMPURITY) & is_idle & is_slight])
