"""What every tally does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shufflewise._inference.errors import Blocks, Noise
from shufflewise._metrics.foreign import Called, Foreign
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


@dataclass(frozen=True)
class Drops:
    values: Array
    """By split, feature and repeat. There is one split, or one for each period of a panel."""
    noise: Noise | None = None
    """Of each feature's mean."""


class Tally(ABC):
    baselines: Array
    """The score of each split."""
    splits: Sequence[int] = (0,)

    def __init__(self, metric: Any, baseline: Any, blocks: Blocks | None) -> None:
        self.metric, self.baseline, self.blocks = metric, baseline, blocks
        if metric.shape is not None and metric.shape != baseline.shape:
            raise Undefined(f"it needs predictions of shape {metric.shape}, not {baseline.shape}")
        self.baselines = finite(self._start())

    @abstractmethod
    def _start(self) -> Array: ...

    @abstractmethod
    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        """Return two sums that add up over tiles: by split, group and repeat, and by group."""

    @abstractmethod
    def finish(self, totals: Array, sums: Array) -> Drops: ...

    def splits_in(self, rows: slice) -> slice:
        return slice(None)

    @cached_property
    def edge(self) -> Drops | None:
        """The drop to a model without features, which predicts the same for every row."""
        if isinstance(self.metric, Foreign):
            return None
        if self.metric.chance is not None and not self.blocks:
            return Drops(self.baselines[:, None, None] - self.metric.chance)
        return self.finish(*self.guessed())

    def guessed(self) -> tuple[Array, Array]:
        """Return the sums of `part` for such a model."""
        rows = np.arange(len(self.baseline))
        totals, sums = self.part(self.metric.guess()[None, None], rows[None], slice(0, len(rows)))
        return totals, np.asarray(sums)

    def rises(self, predictions: Array, rows: slice) -> Array:
        """For a mean loss, return each row's loss less its baseline loss."""
        raise NotImplementedError

    def means(self, values: Array) -> Array:
        """Return each split's weighted mean of values by row."""
        return np.array([values @ self.metric.target.weights])

    def _changed(self, predictions: Array) -> Array:
        """Return the groups and repeats worth scoring. The others drop exactly 0."""
        if isinstance(self.metric, Called):
            return np.argwhere(np.ones(predictions.shape, bool))
        return np.argwhere((predictions != self.baseline).any(tuple(range(2, predictions.ndim))))


def finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise Undefined("it came out as NaN or infinite, so check the model's predictions and y")
    return scores
