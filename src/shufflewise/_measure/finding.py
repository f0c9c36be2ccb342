"""What one model showed on one set of held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shufflewise._inference.errors import Noise
from shufflewise._measure.tallies.base import Drops, Tally
from shufflewise._metrics.foreign import Foreign
from shufflewise._utils.arrays import Array


@dataclass(frozen=True)
class Finding:
    """For one score."""

    splits: Sequence[int]
    baselines: Array
    drops: Drops
    edge: Drops | None
    """How far the baseline is above that of a model without features."""
    n_blocks: float
    """How many independent blocks the variances rest on."""
    is_by_class: bool
    run: int = 1
    """How many neighbouring rows the variances count as one."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, tally: Tally, drops: Drops | None, moved: Array, n_repeats: int) -> Self:
        """Take the drops of the features that moved. The others drop exactly 0."""
        values = np.zeros((len(tally.splits), len(moved), n_repeats))
        errors = np.zeros((len(Noise._fields), len(moved)))
        if drops:
            values[:, moved] = drops.values
        if drops and drops.noise:
            errors[:, moved] = drops.noise
        n_blocks = tally.blocks.size if tally.blocks else 0
        return cls(
            tally.splits,
            tally.baselines,
            Drops(values, Noise(*errors) if tally.blocks else None),
            tally.edge,
            n_blocks,
            tally.metric.response != "predict" and not isinstance(tally.metric, Foreign),
            tally.blocks.run if tally.blocks else 1,
        )

    @classmethod
    def of_periods(cls, parts: Sequence[Self]) -> Self:
        """Join findings on different periods of one panel."""
        edges = [part.edge.values for part in parts if part.edge]
        return replace(
            parts[0],
            splits=[period for part in parts for period in part.splits],
            baselines=np.concatenate([part.baselines for part in parts]),
            drops=Drops(np.concatenate([part.drops.values for part in parts])),
            edge=Drops(np.concatenate(edges)) if edges else None,
        )


@dataclass(frozen=True)
class Measurement:
    findings: dict[str, Finding]
    is_several: bool
    wants_intervals: bool
    moved: Array
    """Whether the shuffle could change each feature."""
    impurity: Array | None
    """Each feature's share of the split gain."""
    engine: str
    engine_reason: str
    rows: Array
    """The rows that were scored, by position in the caller's X."""
