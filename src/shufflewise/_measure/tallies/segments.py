"""The tally of a score on all the rows and on each segment, from the same predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._inference.blocks import HarmSums, Pairs
from shufflewise._inference.segments import Places, SegmentedBlocks
from shufflewise._measure.finding import Finding
from shufflewise._measure.tallies.base import ScoreSums, Tally, Totals, finite
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tallies.units import rows_of
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined

Named: TypeAlias = dict[str, Array]


class Segment(NamedTuple):
    rows: Array
    """In order. Its tally counts them from 0."""
    tally: Tally

    def among(self, span: slice) -> slice:
        """Return which of its rows lie in a span of all the rows."""
        return slice(*np.searchsorted(self.rows, (span.start, span.stop)).tolist())


class SegmentedTally(Tally):
    """Its splits are those of the whole, and then those of each segment.

    `left_out` says why each of the other segments that have rows here has no score.
    """

    def __init__(
        self, whole: Tally, segments: dict[int, Segment], left_out: dict[int, str]
    ) -> None:
        self.whole, self.segments, self._left_out = whole, segments, left_out
        self.response, self.blocks, self.loss = whole.response, whole.blocks, whole.loss
        self.takes_rows_in_pieces = whole.takes_rows_in_pieces
        self.is_thread_safe = whole.is_thread_safe
        sizes = (len(each.tally.splits) for each in segments.values())
        *starts, end = accumulate(sizes, initial=len(whole.splits))
        self.splits = range(end)
        self._places = {
            code: start + np.arange(len(each.tally.splits))
            for (code, each), start in zip(segments.items(), starts, strict=True)
        }

    def _in(self, rows: slice) -> dict[int, slice]:
        """Return the segments that have rows in a tile, and which of their own those are."""
        spans = {code: each.among(rows) for code, each in self.segments.items()}
        return {code: own for code, own in spans.items() if own.start < own.stop}

    def splits_in(self, rows: slice) -> slice | Array:
        places = [np.arange(len(self.whole.splits))[self.whole.splits_in(rows)]]
        for code, own in self._in(rows).items():
            places.append(self._places[code][self.segments[code].tally.splits_in(own)])
        return np.concatenate(places)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        whole, by_segment = self.whole.totals(predictions, pairs), {}
        for code, own in self._in(pairs.rows).items():
            rows, tally = self.segments[code]
            places = rows[own] - pairs.rows.start
            own_pairs = Pairs(own, self._renumbered(pairs.donors[:, places], len(rows)))
            try:
                by_segment[code] = tally.totals(rows_of(predictions, places, axis=2), own_pairs)
            except ValueError:  # The same predictions had a score on all the rows.
                n_splits = len(self._places[code][tally.splits_in(own)])
                by_segment[code] = Totals(np.full((n_splits, *predictions.shape[:2]), np.nan))
        return self.packed(whole, by_segment)

    def _renumbered(self, donors: Array, n_rows: int) -> Array:
        return self.blocks.stand_ins(donors, n_rows) if self.blocks else donors

    @staticmethod
    def packed(whole: Totals, by_segment: Mapping[int, Totals]) -> Totals:
        named = {
            f"{code}/{name}": sums
            for code, each in by_segment.items()
            for name, sums in each.by_feature.items()
        }
        by_repeat = np.concatenate([each.by_repeat for each in (whole, *by_segment.values())])
        return Totals(by_repeat, whole.by_feature | named)

    def _unpacked(self, totals: Totals) -> tuple[Named, dict[int, Named]]:
        """Return the named sums of the whole, and those of each segment."""
        whole: Named = {}
        by_segment: dict[int, Named] = {code: {} for code in self.segments}
        for key, sums in totals.by_feature.items():
            code, _, name = key.rpartition("/")
            (by_segment[int(code)] if code else whole)[name] = sums
        return whole, by_segment

    def sums(self, totals: Totals, donors: Donors) -> "SegmentedSums":
        of_whole, of_segments = self._unpacked(totals)
        whole = self.whole.sums(
            Totals(totals.by_repeat[: len(self.whole.splits)], of_whole), donors
        )
        by_segment, left_out = {}, dict(self._left_out)
        for code, (rows, tally) in self.segments.items():
            try:
                own = Totals(finite(totals.by_repeat[self._places[code]]), of_segments[code])
                by_segment[code] = tally.sums(own, self._donors_of(rows, donors))
            except Undefined as reason:
                left_out[code] = str(reason)
        return SegmentedSums(whole, by_segment, left_out)

    def _donors_of(self, rows: Array, donors: Donors) -> Donors:
        if not (batches := donors.batches):
            return donors
        return replace(
            donors, batches=lambda: (self._renumbered(d[:, rows], len(rows)) for d in batches())
        )


class SegmentedLossTally(SegmentedTally):
    """Where a row's loss is the same in its segment as in the whole, one pass serves them all.

    It adds up each segment, and last the rows that are in none, by their weights in the whole. So
    the whole's sums are the total of those, and a segment's differ from them only by a factor.
    """

    whole: LossTally

    def __init__(
        self, whole: LossTally, segments: dict[int, Segment], left_out: dict[int, str]
    ) -> None:
        super().__init__(whole, segments, left_out)
        weights = whole.metric.target.weights
        places = np.full(len(weights), len(segments), np.int32)
        self._factors = np.zeros(len(segments))
        for place, (rows, tally) in enumerate(segments.values()):
            assert tally.loss
            places[rows] = place
            self._factors[place] = tally.loss.target.weights.sum() / (weights[rows].sum() or 1)
        self._by_row = Places(places, len(segments) + 1)
        self._blocks = whole.blocks and SegmentedBlocks(**vars(whole.blocks), places=self._by_row)

    @staticmethod
    def can_serve(whole: LossTally, segments: dict[int, Segment]) -> bool:
        units = {each.tally.loss and each.tally.loss.unit for each in segments.values()}
        return not whole.metric.depends_on_other_rows and units == {whole.metric.unit}

    def splits_in(self, rows: slice) -> slice:
        return slice(None)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        rises = self.whole.rises(predictions, pairs.rows)
        of_whole = self.whole.mean_rises(rises, pairs.rows)
        # Both sums below would otherwise make their own copy in this order.
        rises = np.ascontiguousarray(rises.transpose(1, 2, 0)).transpose(2, 0, 1)
        weights = self.whole.metric.target.weights[pairs.rows]
        means = self._by_row.totals(rises, weights, pairs)[:-1] * self._factors[:, None, None]
        return Totals(
            np.vstack([of_whole, means]), self.whole.harm_sums(rises, pairs, self._blocks)
        )

    def _unpacked(self, totals: Totals) -> tuple[Named, dict[int, Named]]:
        if not self.blocks:
            return super()._unpacked(totals)
        sums = HarmSums(**totals.by_feature)
        by_segment = {
            code: HarmSums(*(each[:, place] for each in sums)).reweighted(factor)._asdict()
            for place, (code, factor) in enumerate(zip(self.segments, self._factors, strict=True))
        }
        return {name: each.sum(axis=1) for name, each in totals.by_feature.items()}, by_segment


@dataclass(frozen=True)
class SegmentedSums:
    whole: ScoreSums
    by_segment: dict[int, ScoreSums]
    left_out: dict[int, str]

    def __add__(self, other: Self) -> "SegmentedSums":
        added = self.by_segment | other.by_segment
        for code in self.by_segment.keys() & other.by_segment.keys():
            added[code] = self.by_segment[code] + other.by_segment[code]
        return SegmentedSums(self.whole + other.whole, added, self.left_out | other.left_out)

    def finding(self) -> Finding:
        whole, segments, left_out = self.whole.finding(), {}, dict(self.left_out)
        for code, sums in self.by_segment.items():
            try:
                if code not in left_out:
                    segments[code] = sums.finding()
            except Undefined as reason:
                left_out[code] = str(reason)
        return replace(whole, segments=segments, left_out=left_out)
