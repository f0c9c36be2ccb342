"""Which features a threshold keeps, with care for twins."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any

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
from shufflewise._utils.notes import Kind, of_kind
from shufflewise._utils.wording import quoted

ONE_SCORE = "scoring must be one score: a selector can only go by one."
NEAR_EXACT = 0.95
CANCELLING = 10  # A twin's drop this many times its cluster's comes from terms that cancel.


def check_threshold(threshold: Any) -> None:
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    is_rule = isinstance(threshold, str | None) and threshold in (None, "mean", "significant")
    if not (is_rule or (is_number and np.isfinite(float(threshold)))):
        raise BadInput(
            'threshold must be a number, None (the mean) or "significant", not '
            f"{quoted(threshold)}."
        )


def select(
    plan: Plan, sample: Sample, features: Features, threshold: Any
) -> tuple[Importance, set[Hashable], float]:
    """Return the result, the features to keep, and the threshold as a number."""
    if names_several(plan.options.scoring):
        raise BadInput(ONE_SCORE)
    alone = [group[0] for group in positions(sample.table, features) if len(group) == 1]
    if len(alone := varying_among(sample, alone)) > MOST_COLUMNS:
        note = f"Twins were looked for among the first {MOST_COLUMNS:,} columns that vary only."
        sample = replace(sample, notes=(*sample.notes, note))
    twins = find_twins(sample, alone[:MOST_COLUMNS])
    owner = {columns[0]: name for name, columns in features.items()}
    clusters: Features = {name: tuple(columns) for name, columns in twins.groups.items()}
    result, *joint = plan.run(sample, [features, clusters] if clusters else [features], twins)
    if not isinstance(result, Importance):  # Only a call shows that a scorer returns a dict.
        raise BadInput(ONE_SCORE)
    frame = result.to_frame()
    together = joint[0].to_frame() if joint else frame[:0]
    drops, unmeasured = frame["importance"], frame["verdict"] == "unmeasured"

    if threshold == "significant":
        if frame["q_value"].isna().all():
            why = " ".join(of_kind(Kind.UNTESTED, result.notes))
            raise BadInput(f'threshold="significant" needs intervals. {why}')
        q = q_values(np.append(frame["p_value"], together["p_value"]))[len(frame) :]
        # Only a test can show that a feature is noise.
        level, passes = np.nan, frame["verdict"].isin(["signal", "untested"])
        rescues = stand_out(q, together["ci_low"].to_numpy())
    else:
        is_mean = threshold is None or threshold == "mean"
        counted = _capped(drops, together["importance"], twins, owner)[~unmeasured]
        level = max(0.0, float(counted.mean())) if is_mean else float(threshold)
        passes, rescues = drops > level, together["importance"] > level
        if is_mean:
            passes |= (drops > 0) & (drops == drops.max())
    kept = {*frame.index[passes | unmeasured], *result._names_where(result._confined)}
    place = {name: place for place, name in enumerate(frame.index)}
    for cluster in together.index[rescues]:
        members = [owner[column] for column in clusters[cluster]]
        if not kept.intersection(members):
            kept.add(min(members, key=place.__getitem__))
    return result, kept, level


def _capped(
    drops: pd.Series, together: pd.Series, twins: Twins, owner: dict[Hashable, Hashable]
) -> pd.Series:
    """Count a twin at its cluster's drop where its own is inflated, so that the mean is not."""
    capped = drops.to_dict()
    for cluster, joint in together.clip(lower=0).items():
        for column in twins.groups[str(cluster)]:
            is_copy = twins.closest[column] >= NEAR_EXACT
            if capped[owner[column]] > joint * (1 if is_copy else CANCELLING):
                capped[owner[column]] = joint
    return pd.Series(list(capped.values()), drops.index)
