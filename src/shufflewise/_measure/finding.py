"""What one model showed on one set of held-out rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from shufflewise._data.conditional import Matched
from shufflewise._data.grids import Grid
from shufflewise._inference.blocks import Noise
from shufflewise._metrics.base import Scale
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


@dataclass(frozen=True)
class Drops:
    values: Array
    """By split, feature and repeat."""
    noise: Noise | None = None
    """Of each feature's mean drop."""


@dataclass(frozen=True)
class Finding:
    """What one score showed. A *split* is a unit that is scored by itself, or else all the rows."""

    splits: Sequence[int]
    baselines: Array
    drops: Drops
    gain_over_chance: Drops | None = None
    """The drop to a model without features, where that can be scored."""
    scale: Scale = field(default_factory=Scale)
    n_blocks: float = 0
    """How many independent blocks the noise rests on."""
    run_length: int = 1
    """How many neighbouring rows the noise counts as one."""
    is_by_class: bool = False
    is_mean_loss: bool = False
    binning_error: float = 0.0
    """The most by which binning the predictions can have moved a score."""
    why_undefined: str = ""
    """Why units were left out, in case that is all of them."""
    remarks: frozenset[str] = frozenset()
    """Notes on how the score treated these rows."""
    segments: Mapping[int, "Finding"] = field(default_factory=dict)
    """What the same shuffles showed on each segment."""
    left_out: dict[int, str] = field(default_factory=dict)
    """Why each of the other segments that have rows here has no score."""
    matched: Matched | None = None
    """What conditional donors could do on these rows."""

    def __add__(self, other: Self) -> Self:
        """Join the findings on different units."""
        if not (self.splits and other.splits):
            return self if self.splits else other
        gain = None
        if self.gain_over_chance and other.gain_over_chance:
            gain = Drops(np.vstack([self.gain_over_chance.values, other.gain_over_chance.values]))
        return replace(
            self,
            splits=[*self.splits, *other.splits],
            baselines=np.append(self.baselines, other.baselines),
            drops=Drops(np.vstack([self.drops.values, other.drops.values])),
            gain_over_chance=gain,
            scale=Scale.mean([self.scale, other.scale], [len(self.splits), len(other.splits)]),
            remarks=self.remarks | other.remarks,
        )

    def finding(self) -> Self:
        if not self.splits:
            raise Undefined(self.why_undefined)
        return self

    def with_gains_from(self, all_shuffled: "Finding") -> Self:
        """Take chance to be the score with all the features shuffled at once."""
        drops, known = all_shuffled.drops, all_shuffled.segments
        gain = replace(drops, values=drops.values.mean(axis=2, keepdims=True))
        segments = {
            code: each.with_gains_from(known[code]) if code in known else each
            for code, each in self.segments.items()
        }
        return replace(self, gain_over_chance=gain, segments=segments)

    @classmethod
    def side_by_side(cls, findings: Sequence[Self], places: Sequence[Array], size: int) -> Self:
        """Put each finding's features at its places among `size`. Any others drop exactly 0."""
        first = findings[0]
        values = np.zeros((len(first.splits), size, first.drops.values.shape[2]))
        noise = Noise(np.zeros(size), np.zeros(size)) if first.drops.noise else None
        matched = Matched(*np.zeros((3, size))) if first.matched else None
        for finding, at in zip(findings, places, strict=True):
            values[:, at] = finding.drops.values
            if noise and finding.drops.noise:
                noise.seen[at], noise.null[at] = finding.drops.noise
            for whole, own in zip(matched or (), finding.matched or (), strict=True):
                whole[at] = own
        left_out = {code: why for each in findings for code, why in each.left_out.items()}
        segments = {
            code: Finding.side_by_side([each.segments[code] for each in findings], places, size)
            for code in first.segments
            if code not in left_out
        }
        return replace(
            first, drops=Drops(values, noise), segments=segments, left_out=left_out, matched=matched
        )


@dataclass(frozen=True)
class Curves:
    """One model's effects."""

    grids: dict[Hashable, Grid]
    means: dict[Hashable, Array]
    """Each feature's mean predictions, by value of its grid and by output."""
    spread: Array
    """The standard deviation of each output, over the rows as they are."""
    outputs: list[Hashable]
    quantity: str
    """What was averaged, such as "probability"."""
    is_by_class: bool
    """Whether the outputs are the classes of one target."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Measurement:
    findings: dict[str, Finding]
    """By score."""
    is_several: bool
    """Whether the caller gets a dict of results."""
    wants_intervals: bool
    moved: Array
    """Whether the shuffle could change each feature."""
    impurity: Array | None
    """Each feature's share of the split gain."""
    engines: dict[str, str]
    """Those that ran, each with the reason why it is not a fast one."""
    rows: Array
    """The rows that were scored, by position in the caller's X."""
    is_bound: Array | bool = False
    """Whether each feature is bound to the folds, and so took training rows as donors too."""
    seconds: float = np.inf
    """What the shuffles took. A table in partitions always counts as slow."""
    curves: Curves | None = None
    segment_sizes: Array | None = None
    """Each segment's rows, where `rows` are only a sample of the table."""

    @property
    def matched(self) -> Matched | None:
        """Set if the donors were conditional. The first score speaks for all."""
        return next(iter(self.findings.values())).matched
