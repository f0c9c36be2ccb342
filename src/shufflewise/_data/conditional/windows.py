"""Seating rows in small windows of like predictions, and turning those."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from shufflewise._data.conditional.regression import Fit
from shufflewise._utils.arrays import Array

WINDOW = 6
"""Rows. Fewer would match more closely, but give each row too few donors."""
CALIPER = 0.1
"""A window stays put if its predictions vary by more than this share of the variance left."""
CALIPER_ROWS = 1000
"""What is mismatched biases a drop, and more rows detect a smaller bias. So past this many, the
caliper narrows as the standard error does. More periods do not bring closer matches."""
VALUE_BITS = 20
"""Predictions are sorted to so many bits, which rounding hardly ever changes."""


class Windows(NamedTuple):
    seated: Array
    """The row in each seat."""
    moves: Array
    """Whether each row's window turns."""


@dataclass(frozen=True)
class Seats:
    """A seat for each row, stratum after stratum, and cut into windows."""

    strata: Array
    edges: Array
    """Each window's first seat, then the number of seats."""
    first_windows: Array
    """Each stratum's first window, then the number of windows."""

    @classmethod
    def within(cls, strata: Array | None, n_rows: int) -> Self:
        strata = np.zeros(n_rows, np.intp) if strata is None else strata
        _, codes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        counts = np.maximum(1, sizes // WINDOW)
        first_windows = np.append(0, np.cumsum(counts))
        stratum = np.repeat(np.arange(len(sizes)), counts)
        number = np.arange(len(stratum)) - first_windows[stratum]
        edges = (np.cumsum(sizes) - sizes)[stratum] + number * sizes[stratum] // counts[stratum]
        return cls(codes, np.append(edges, n_rows), first_windows)

    def filled(self, fit: Fit, arrivals: Array, n_tested: int) -> Windows:
        """Halve each stratum along its widest prediction, and so on until the parts are windows.

        Rows that tie stay in the order of their `arrivals`. `n_tested` counts all the folds' rows.
        """
        seated = arrivals[np.argsort(self.strata[arrivals], kind="stable")]
        n_rows, parts = len(seated), self.first_windows
        predictions = fit.predictions
        step = (np.ptp(predictions) or 1) / (2**VALUE_BITS - 1)
        grades = np.rint((predictions - predictions.min()) / step)
        while True:
            starts, sizes = self.edges[parts[:-1]], np.diff(self.edges[parts])
            values = grades.take(seated, axis=1)
            means = np.add.reduceat(values, starts, axis=1) / sizes
            variances = np.add.reduceat(values**2, starts, axis=1) / sizes - means**2
            if len(parts) == len(self.edges):
                break
            along = values[variances.argmax(axis=0).repeat(sizes), np.arange(n_rows)]
            seated = seated[_order_within(sizes, along)]
            parts = np.union1d(parts, (parts[1:] + parts[:-1]) // 2)
        caliper = CALIPER * min(1, np.sqrt(CALIPER_ROWS / n_tested))
        is_close = variances.sum(axis=0) * step**2 <= caliper * fit.variance_left
        moves = np.empty(n_rows, bool)
        moves[seated] = (is_close & (sizes > 1) & (fit.variance_left > 0)).repeat(sizes)
        # Within a window, the order must not follow the predictions.
        seated = seated[_order_within(sizes, arrivals[seated] % 2**VALUE_BITS)]
        return Windows(seated.astype(np.min_scalar_type(n_rows)), moves)

    def turned(self, windows: Windows, n_repeats: int) -> Array:
        """Return the donors by repeat and row."""
        donors = np.empty((n_repeats, len(self.strata)), np.intp)
        donors[:, windows.seated] = windows.seated[self._turns[:n_repeats]]
        return np.where(windows.moves, donors, np.arange(len(self.strata)))

    @cached_property
    def _turns(self) -> Array:
        """The seat of each seat's donor, after each turn."""
        sizes = np.diff(self.edges)
        start, size = self.edges[:-1].repeat(sizes), sizes.repeat(sizes)
        steps = 1 + np.arange(WINDOW - 1)[:, None] % np.maximum(size - 1, 1)
        return np.asarray(start + (np.arange(len(start)) - start + steps) % size)


def _order_within(sizes: Array, grades: Array) -> Array:
    """Return a stable order by grade within runs of these sizes.

    The run, the grade and the place are packed into one number, since plain numbers sort fastest.
    """
    place_bits = len(grades).bit_length()
    runs = np.arange(len(sizes), dtype=np.uint64).repeat(sizes) << VALUE_BITS
    keys = (runs | grades.astype(np.uint64)) << place_bits | np.arange(len(grades), dtype=np.uint64)
    return np.asarray((np.sort(keys) & (2**place_bits - 1)).astype(np.intp))
