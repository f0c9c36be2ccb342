"""Which features a threshold keeps, with care for twins."""

from collections.abc import Hashable
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._data.twins import Twins
from shufflewise._inference.errors import q_values, stand_out
from shufflewise._result.importance import Importance
from shufflewise._result.text import UNMOVED
from shufflewise._selection.kin import NEAR_EXACT, Kin, features_by_column
from shufflewise._selection.narrowing import Task
from shufflewise._selection.survey import Survey
from shufflewise._utils.arguments import require_whole
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Topic, on_topic
from shufflewise._utils.wording import quoted

RULES = (None, "mean", "significant", "smallest")
CANCELLING = 10
"""A twin's drop this many times its cluster's comes from terms that cancel."""

Threshold: TypeAlias = float | str | None


class Choice(NamedTuple):
    """What a threshold made of a result."""

    result: Importance
    kept: set[Hashable]
    level: float
    """The drop that a feature had to exceed, or NaN if the rule has none."""
    path: pd.DataFrame | None = None
    """The score at each number of features, if they were eliminated step by step."""

    def score_at(self, size: int) -> float:
        assert self.path is not None
        return float(self.path.set_index("n_features")["score"][size])


def check_rule(threshold: object, max_features: object) -> None:
    if max_features is not None:
        require_whole("max_features", max_features, 1)
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    is_rule = isinstance(threshold, str | None) and threshold in RULES
    if not (is_rule or (is_number and np.isfinite(np.array(threshold, float)))):
        raise BadInput(
            'threshold must be a number, None (the mean), "significant" or "smallest", not '
            f"{quoted(threshold)}."
        )


def above_threshold(task: Task, threshold: Threshold, most: int | None) -> Choice:
    """Measure the features, and each cluster of twins as one, and keep those that pass.

    A cluster that passes keeps at least its best member. What a shuffle cannot move is kept too.
    Of more than `most` features, those of the greatest worth stay.
    """
    survey = Survey.of(task, Kin.among(task.sample, task.features, for_ranking=most is not None))
    result, twins = survey.result, survey.kin.twins
    frame = result.to_frame()
    together = survey.of_twins.to_frame() if survey.of_twins else frame.iloc[:0]
    feature_of = features_by_column(task.features)

    if threshold == "significant":
        level = np.nan
        kept = _not_noise(result, frame)
        passed_together = _significant(together, frame)
    else:
        drops = frame["importance"]
        if threshold is None or threshold == "mean":
            deflated = _deflated(drops, together["importance"], twins, feature_of)
            level = max(0.0, float(deflated[~frame["verdict"].isin(UNMOVED)].mean()))
            # The best feature does not exceed the mean if it is alone, or all are equal.
            kept = set(frame.index[(drops > level) | ((drops > 0) & (drops == drops.max()))])
        else:
            level = float(threshold)
            kept = set(frame.index[drops > level])
        passed_together = together.index[together["importance"] > level]
    kept.update(survey.unmeasured)
    rank = {name: place for place, name in enumerate(frame.index)}
    for cluster in passed_together:
        members = [feature_of[column] for column in twins.groups[cluster]]
        if kept.isdisjoint(members):
            kept.add(min(members, key=lambda member: rank[member]))
    if most is not None and len(kept) > most:
        survey.require_room(most)
        kept = set([name for name in survey.ranking().features if name in kept][:most])
    return Choice(result, kept, level)


def _not_noise(result: Importance, frame: pd.DataFrame) -> set[Hashable]:
    """Return the signals and the untested features, since only a test can show one to be noise."""
    if frame["q_value"].isna().all():
        why = " ".join(on_topic(Topic.UNTESTED, result.notes))
        raise BadInput(f'threshold="significant" needs intervals. {why}')
    # The test of a feature that is bound to the folds is weak, so helping in every one will do.
    always_helps = result._bound & (result.by_split.to_numpy() > 0).all(axis=0)
    is_kept = frame["verdict"].isin(["signal", "untested"])
    return {*frame.index[is_kept], *result._names_where(always_helps)}


def _significant(together: pd.DataFrame, frame: pd.DataFrame) -> pd.Index:
    """Return the clusters that stand out, with the single features counted among the tests."""
    q = q_values(np.append(frame["p_value"], together["p_value"]))[len(frame) :]
    return together.index[stand_out(q, together["ci_low"].to_numpy())]


def _deflated(
    drops: pd.Series, joint_drops: pd.Series, twins: Twins, feature_of: dict[Hashable, Hashable]
) -> pd.Series:
    """Count a twin at its cluster's drop where its own is inflated, so that the mean is not."""
    deflated = drops.to_dict()
    for cluster, joint in joint_drops.clip(lower=0).items():
        for column in twins.groups[str(cluster)]:
            if _is_inflated(deflated[feature_of[column]], joint, twins.closest[column]):
                deflated[feature_of[column]] = joint
    return pd.Series(list(deflated.values()), drops.index)


def _is_inflated(drop: float, joint: float, association: float) -> bool:
    return drop > joint if association >= NEAR_EXACT else drop > CANCELLING * joint
