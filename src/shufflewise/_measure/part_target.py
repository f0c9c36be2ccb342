"""The target of a table in partitions, of which no worker holds the whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shufflewise._metrics.base import Target
from shufflewise._utils.arrays import Array


@dataclass(frozen=True)
class WholeTarget(Target):
    """A table's target as a few weighted values, with a sample for what those do not show."""

    sample: Target

    @property
    def typical(self) -> Target:
        return self.sample


@dataclass(frozen=True)
class PartTarget(Target):
    """Some rows of a target, which know what the whole is like."""

    whole: Target

    @cached_property
    def weights(self) -> Array:
        assert self.sample_weight is not None
        assert self.whole.sample_weight is not None
        return np.asarray(self.sample_weight / self.whole.sample_weight.sum())

    @cached_property
    def mean(self) -> float:
        return self.whole.mean

    @property
    def typical(self) -> Target:
        return self.whole.typical

    @cached_property
    def unit(self) -> float:
        return self.whole.unit

    @cached_property
    def labels(self) -> list[Any]:
        return self.whole.labels

    @cached_property
    def class_weights(self) -> Array:
        return self.whole.class_weights

    def require_varying(self, numbers: Array) -> None:
        """A part may be constant, as long as the whole target varies."""
