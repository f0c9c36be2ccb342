"""From the drops in each held-out set to one result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from shufflewise._common import Array, listed
from shufflewise._groups import Features, varying
from shufflewise._result import Importance
from shufflewise._sample import Sample


@dataclass(frozen=True)
class Measurement:
    """What one model showed on one set of held-out rows."""

    baselines: dict[str, float]
    drops: dict[str, Array]
    """For each score, by feature and repeat."""
    moved: Array
    """Whether the shuffle could change each feature."""
    is_several: bool
    engine: str
    engine_reason: str
    n_rows: int


def summarise(
    folds: Sequence[Measurement], sample: Sample, features: Features, notes: Sequence[str] = ()
) -> Importance | dict[str, Importance]:
    names = pd.Index(list(features), name="feature", tupleize_cols=False)
    splits = pd.RangeIndex(len(folds), name="fold")
    moved = np.any([fold.moved for fold in folds], axis=0)
    if not moved.all() and (unmeasured := ~moved & varying(sample.table, features)).any():
        cause = "the rows that may swap values all have the same one"
        if not moved.any():
            raise ValueError(
                f"No feature can be measured: {cause}. Use wider strata (within) or larger folds."
            )
        notes = [
            *notes,
            f"Unmeasured, not unimportant: {listed(names[unmeasured])}. There {cause}.",
        ]
    results = {}
    for score in folds[0].drops:
        drops = np.array([fold.drops[score] for fold in folds])
        results[score] = Importance(
            importances=drops.mean(axis=0),
            feature_names=list(features),
            scoring=score,
            engine=" and ".join(sorted({fold.engine for fold in folds})),
            engine_reason=max(fold.engine_reason for fold in folds),
            by_split=pd.DataFrame(drops.mean(axis=2), splits, names),
            baseline_by_split=pd.Series(
                [fold.baselines[score] for fold in folds], splits, name=score
            ),
            n_rows=sum(fold.n_rows for fold in folds),
            notes=list(notes),
        )
    return results if folds[0].is_several else results.popitem()[1]
