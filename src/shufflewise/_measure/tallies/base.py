"""What every tally does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._inference.blocks import Blocks, Pairs, effective_count
from shufflewise._measure.finding import Drops, Finding
from shufflewise._metrics.base import MeanLoss, Metric
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

AnyMetric = TypeVar("AnyMetric", bound=Metric)


@dataclass(frozen=True)
class Summed:
    """A record whose arrays are sums over rows. Its other fields are the same for all rows."""

    def __add__(self, other: Self) -> Self:
        sums = {name: each for name, each in vars(self).items() if isinstance(each, SUMS)}
        return replace(self, **{name: each + getattr(other, name) for name, each in sums.items()})


SUMS = (np.ndarray, np.floating, Summed)


@dataclass(frozen=True)
class Totals(Summed):
    """Sums over shuffled rows, which add up over tiles and over partitions."""

    by_repeat: Array
    """By split, feature and repeat. They give the drops."""
    by_feature: dict[str, Array] = field(default_factory=dict)
    """Named sums over all the repeats. They give the noise."""

    def __add__(self, other: Self) -> "Totals":
        named = {name: sums + other.by_feature[name] for name, sums in self.by_feature.items()}
        return Totals(self.by_repeat + other.by_repeat, named)

    @classmethod
    def side_by_side(cls, parts: Sequence["Totals"]) -> Self:
        """Join the totals of different features."""
        # A segment whose score broke down under some feature has no sums there.
        names = [name for name in parts[0].by_feature if all(name in p.by_feature for p in parts)]
        return cls(
            np.concatenate([part.by_repeat for part in parts], axis=1),
            {name: np.concatenate([part.by_feature[name] for part in parts]) for name in names},
        )


class ScoreSums(Protocol):
    """All that some rows say about one score. Added up over a table, they give its finding."""

    def __add__(self, other: Self) -> Self: ...

    def finding(self) -> Finding: ...


class Tally(ABC):
    """One score on some rows: its baseline, and how to add up what shuffles do to it."""

    response: str
    blocks: Blocks | None = None
    splits: Sequence[int] = (0,)
    takes_rows_in_pieces = False
    is_thread_safe = True
    loss: MeanLoss | None = None
    """The metric, if it is a mean over rows."""

    @abstractmethod
    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        """Take one tile's predictions, by feature, repeat and row."""

    @abstractmethod
    def sums(self, totals: Totals, donors: Donors) -> ScoreSums:
        """Take the totals of all the tiles."""

    def splits_in(self, rows: slice) -> slice | Array:
        return slice(None)


class ScoredTally(Tally, Generic[AnyMetric]):
    """A tally whose rows have a score of their own."""

    score: float
    """The baseline."""

    def __init__(self, metric: AnyMetric, baseline: Array, blocks: Blocks | None) -> None:
        self.metric, self.response = metric, metric.response
        self.baseline, self.blocks = baseline, blocks
        if metric.shape is not None and metric.shape != baseline.shape:
            raise Undefined(f"it needs predictions of shape {metric.shape}, not {baseline.shape}")
        self.score = float(finite(self._score_baseline()))

    @abstractmethod
    def _score_baseline(self) -> Array | float: ...

    @abstractmethod
    def drops(self, totals: Totals) -> Drops: ...

    def sums(self, totals: Totals, donors: Donors) -> ScoreSums:
        return self.finding(totals)

    def finding(self, totals: Totals) -> Finding:
        return Finding(
            self.splits,
            np.array([self.score]),
            self.drops(totals),
            self.gain_over_chance,
            self.metric.scale,
            n_blocks=effective_count(self.blocks.shares) if self.blocks else 0,
            run_length=self.blocks.run_length if self.blocks else 1,
            is_by_class=self.metric.is_by_class,
        )

    @cached_property
    def gain_over_chance(self) -> Drops | None:
        if self.metric.chance is not None and not self.blocks:
            return Drops(np.full((1, 1, 1), self.score - self.metric.chance))
        return self.drops(self.guessed)

    @cached_property
    def guessed(self) -> Totals:
        """The totals of a model without features, as if it were one shuffle."""
        _, guess = self.metric.by_chance(self.baseline)
        return self.totals(guess[None, None], self._unmoved)

    @property
    def _unmoved(self) -> Pairs:
        n_rows = len(self.baseline)
        return Pairs(slice(0, n_rows), np.arange(n_rows)[None])

    def _changed(self, predictions: Array) -> Array:
        """Return the features and repeats worth scoring. The others drop exactly 0."""
        return np.argwhere((predictions != self.baseline).any(tuple(range(2, predictions.ndim))))


def finite(scores: Array | float) -> Array:
    if not np.isfinite(scores).all():
        raise Undefined("it came out as NaN or infinite, so check the model's predictions and y")
    return np.asarray(scores)
