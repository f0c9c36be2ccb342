"""The tally of rows that are scored unit by unit, such as a panel's periods."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from shufflewise._data.donors import Donors
from shufflewise._inference.blocks import Pairs
from shufflewise._measure.finding import Drops, Finding
from shufflewise._measure.tallies.base import ScoredTally, Tally, Totals
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._metrics.base import Scale
from shufflewise._utils.arrays import Array


class Unit(NamedTuple):
    rows: slice
    tally: ScoredTally[Any]


class UnitsTally(Tally):
    """It has a tally for each unit whose score is defined. Tiles hold whole units."""

    takes_rows_in_pieces = True

    def __init__(self, response: str, units: dict[int, Unit], why_undefined: str) -> None:
        self.response, self._why_undefined = response, why_undefined
        self.splits, self._units = list(units), list(units.values())
        self._starts = [unit.rows.start for unit in self._units]
        if units:
            first = self._units[0].tally
            self.loss, self.is_thread_safe = first.loss, first.is_thread_safe

    def splits_in(self, rows: slice) -> slice:
        return slice(bisect_left(self._starts, rows.start), bisect_left(self._starts, rows.stop))

    def _within(self, rows: slice) -> Iterator[Unit]:
        """Yield the units of a tile, with their rows counted from its first."""
        for own, tally in self._units[self.splits_in(rows)]:
            yield Unit(slice(own.start - rows.start, own.stop - rows.start), tally)

    def totals(self, predictions: Array, pairs: Pairs) -> Totals:
        whole_unit = Pairs(slice(None), pairs.donors)  # Without blocks, the donors play no part.
        by_unit = [
            tally.totals(rows_of(predictions, rows, axis=2), whole_unit).by_repeat
            for rows, tally in self._within(pairs.rows)
        ]
        return Totals(np.reshape(by_unit, (-1, *predictions.shape[:2])))

    def rises(self, predictions: Array, rows: slice) -> Array:
        rises = np.zeros(predictions.shape[:3])
        for own, tally in self._within(rows):
            assert isinstance(tally, LossTally)
            rises[..., own] = tally.rises(predictions[:, :, own], slice(None))
        return rises

    def means(self, values: Array) -> Array:
        return np.array([values[rows] @ tally.metric.target.weights for rows, tally in self._units])

    def sums(self, totals: Totals, donors: Donors) -> Finding:
        tallies = [unit.tally for unit in self._units]
        drops = [
            tally.drops(Totals(own[None])).values[0]
            for tally, own in zip(tallies, totals.by_repeat, strict=True)
        ]
        gains = [tally.gain_over_chance.values[0] for tally in tallies if tally.gain_over_chance]
        return Finding(
            self.splits,
            np.array([tally.score for tally in tallies]),
            Drops(np.array(drops)),
            Drops(np.array(gains)) if gains else None,
            Scale.mean([tally.metric.scale for tally in tallies]) if tallies else Scale(),
            why_undefined=self._why_undefined,
        )


def rows_of(predictions: Any, rows: slice | Array, axis: int) -> Any:
    """Cut rows out of predictions, or out of the shuffled tables that stand in for them."""
    if np.ndim(predictions) > axis:
        return predictions[(*[slice(None)] * axis, rows)]
    return np.frompyfunc(lambda table: table.narrowed(rows), 1, 1)(predictions)
