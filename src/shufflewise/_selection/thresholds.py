"""Which features a threshold keeps, with care for twins."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._data.twins import MOST_COLUMNS, Twins, find_twins, varying_among
from shufflewise._folds.plan import Plan
from shufflewise._inference.errors import q_values, stand_out
from shufflewise._measure.scorers import names_several
from shufflewise._result.importance import Importance
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Topic, on_topic
from shufflewise._utils.wording import quoted

ONE_SCORE = "scoring must be one score: a selector can only go by one."
NEAR_EXACT = 0.95
"""Twins this closely associated are copies. No copy can matter more than its whole cluster."""
CANCELLING = 10
"""A twin's drop this many times its cluster's comes from terms that cancel."""

Threshold: TypeAlias = float | str | None


class Choice(NamedTuple):
    """What a threshold made of a result."""

    result: Importance
    kept: set[Hashable]
    level: float
    """The drop that a feature had to exceed, or NaN if it had to pass a test."""


def check_threshold(threshold: object) -> None:
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    is_rule = isinstance(threshold, str | None) and threshold in (None, "mean", "significant")
    if not (is_rule or (is_number and np.isfinite(np.array(threshold, float)))):
        raise BadInput(
            'threshold must be a number, None (the mean) or "significant", not '
            f"{quoted(threshold)}."
        )


def select(plan: Plan, sample: Sample, features: Features, threshold: Threshold) -> Choice:
    """Measure the features, and each cluster of twins as one, and keep those that pass.

    A cluster that passes keeps at least its best member. What a shuffle cannot move is kept too.
    """
    if names_several(plan.options.scoring):
        raise BadInput(ONE_SCORE)
    alone = [columns[0] for columns in positions(sample.table, features) if len(columns) == 1]
    alone = varying_among(sample, alone)
    if len(alone) > MOST_COLUMNS:
        note = f"Twins were looked for among the first {MOST_COLUMNS:,} columns that vary only."
        sample = replace(sample, notes=(*sample.notes, note))
    twins = find_twins(sample, alone[:MOST_COLUMNS])
    clusters: Features = {name: tuple(columns) for name, columns in twins.groups.items()}
    result, *joint = plan.run(sample, [features, clusters] if clusters else [features], twins)
    if not isinstance(result, Importance):  # Only a call shows that a scorer returns a dict.
        raise BadInput(ONE_SCORE)
    frame = result.to_frame()
    together = joint[0].to_frame() if joint else frame[:0]
    feature_of = features_by_column(features)

    if threshold == "significant":
        level = np.nan
        kept = _not_noise(result, frame)
        passed_together = _significant(together, frame)
    else:
        drops = frame["importance"]
        if threshold is None or threshold == "mean":
            deflated = _deflated(drops, together["importance"], twins, feature_of)
            level = max(
                0.0, float(deflated[~frame["verdict"].isin(["unmeasured", "determined"])].mean())
            )
            # The best feature does not exceed the mean if it is alone, or all are equal.
            kept = set(frame.index[(drops > level) | ((drops > 0) & (drops == drops.max()))])
        else:
            level = float(threshold)
            kept = set(frame.index[drops > level])
        passed_together = together.index[together["importance"] > level]
    kept.update(result._names_where(result._unmeasured | result._confined))
    rank = {name: place for place, name in enumerate(frame.index)}
    for cluster in passed_together:
        members = [feature_of[column] for column in clusters[cluster]]
        if kept.isdisjoint(members):
            kept.add(min(members, key=lambda member: rank[member]))
    return Choice(result, kept, level)


def features_by_column(features: Features) -> dict[Hashable, Hashable]:
    return {column: name for name, columns in features.items() for column in columns}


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
