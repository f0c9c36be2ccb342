"""A panel's tally, which is one for each period."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from shufflewise._measure.tallies.base import Drops, Tally
from shufflewise._utils.arrays import Array


class PanelTally(Tally):
    """A tally for each period. Tiles hold whole periods."""

    def __init__(self, periods: dict[int, tuple[slice, Tally]], baseline: Any) -> None:
        self.splits, self.periods = list(periods), list(periods.values())
        self.metric, self.baseline, self.blocks = self.periods[0][1].metric, baseline, None
        self._firsts = [span.start for span, _ in self.periods]
        self.baselines = self._start()

    def _start(self) -> Array:
        return np.concatenate([tally.baselines for _, tally in self.periods])

    def splits_in(self, rows: slice) -> slice:
        return slice(bisect_left(self._firsts, rows.start), bisect_left(self._firsts, rows.stop))

    def _within(self, rows: slice) -> Iterator[tuple[slice, Tally]]:
        for span, tally in self.periods[self.splits_in(rows)]:
            yield slice(span.start - rows.start, span.stop - rows.start), tally

    def part(self, predictions: Array, donors: Array, rows: slice) -> tuple[Array, Array | float]:
        totals = [
            tally.part(rows_of(predictions, span, 2), donors, slice(None))[0]
            for span, tally in self._within(rows)
        ]
        return np.reshape(totals, (-1, *predictions.shape[:2])), 0

    def rises(self, predictions: Array, rows: slice) -> Array:
        rises = np.zeros(predictions.shape[:3])
        for span, tally in self._within(rows):
            rises[..., span] = tally.rises(predictions[:, :, span], slice(None))
        return rises

    def means(self, values: Array) -> Array:
        return np.concatenate([tally.means(values[span]) for span, tally in self.periods])

    def finish(self, totals: Array, sums: Array) -> Drops:
        pairs = zip(self.periods, totals, strict=True)
        return Drops(
            np.concatenate([tally.finish(total[None], sums).values for (_, tally), total in pairs])
        )

    @cached_property
    def edge(self) -> Drops | None:
        edges = [tally.edge for _, tally in self.periods]
        return edges[0] and Drops(np.concatenate([edge.values for edge in edges if edge]))


def rows_of(predictions: Any, rows: slice, axis: int) -> Any:
    """Cut rows out of predictions, or out of the trials that stand in for them."""
    if np.ndim(predictions) > axis:
        return predictions[(*[slice(None)] * axis, rows)]
    return np.frompyfunc(lambda trial: trial.narrowed(rows), 1, 1)(predictions)
