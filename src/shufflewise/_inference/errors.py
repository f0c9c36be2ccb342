"""Standard errors, and from them intervals, p-values and q-values.

They describe the fitted models on new rows of the same kind, not another training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, special, stats

from shufflewise._data.sample import Sample
from shufflewise._inference.blocks import Noise, deviation
from shufflewise._utils.arrays import Array

# Errors are widened by factors that `benchmarks/calibration.py` bears out.
SKEW_FACTOR = 1.04
"""Large drops are skewed, so a low estimate tends to come with a low error."""
RARE_ROWS = 3
"""With m rows outside the largest class they are more so: the factor is √(1 + RARE_ROWS / m)."""
SLOPE_FACTOR = 1.06
"""An influence understates what one row does to a ranking, a correlation or F1."""
RUN_FACTOR = 1.1
"""Runs of neighbours are few, and not quite independent."""
FOLD_FACTOR = 1.2
"""Folds train on each other's test rows, so their errors are not independent."""

# With less than these, a mean is too far from normal for any interval.
FEWEST_ROWS = 30
FEWEST_GROUPS = 10
FEWEST_RARE = 5
FEWEST_BLOCKS = 1.5
"""In each fold, counting unequal blocks for what they are worth."""
FEWEST_DEGREES = 4
"""With fewer, a t-test finds next to nothing."""
FALSE_DISCOVERY_RATE = 0.10


@dataclass(frozen=True)
class Errors:
    """Standard errors, with NaN where there is none."""

    values: Array
    degrees: Array | float
    null: Array | None = None
    """Those of features that do not help, where they differ."""

    @property
    def _null(self) -> Array:
        return self.values if self.null is None else self.null

    def without(self, is_left_out: Array | bool) -> "Errors":
        values, null = (np.where(is_left_out, np.nan, each) for each in (self.values, self._null))
        return Errors(values, self.degrees, null)

    def allowing_for(self, by_fold: Array) -> "Errors":
        """Test against the scatter between folds in time too, which lie along the first axis.

        A shock to a whole date moves the drops of its rows together, though the errors may hardly
        show it. Folds in time share no date, so they scatter by the full amount.
        """
        between = deviation(by_fold.T, ddof=1) / np.sqrt(len(by_fold))
        # It rests on few degrees of freedom, so give it the weight that its own t-test would.
        few = max(len(by_fold) - 1, FEWEST_DEGREES)
        between *= special.stdtrit(few, 0.95) / special.stdtrit(self.degrees, 0.95)
        return Errors(self.values, self.degrees, np.maximum(self._null, between))

    def resting_on_folds(self, by_fold: Array, is_bound: Array, reuse: float) -> "Errors":
        """Allow for features of which a fold shows just one part, so that it is one observation.

        For k separate folds whose drops have deviation s, their error is at least Nadeau and
        Bengio's, s √(1/k + 1/(k − 1)), with k − 1 degrees of freedom. Too few folds give none.
        """
        n_folds = len(by_fold) / reuse
        between = deviation(by_fold.T, ddof=min(1, len(by_fold) - 1))
        between *= np.sqrt(1 / n_folds + 1 / max(1, n_folds - 1))
        least = np.where(is_bound, between if n_folds - 1 >= FEWEST_DEGREES else np.nan, 0)
        degrees = np.where(is_bound, np.minimum(self.degrees, n_folds - 1), self.degrees)
        return Errors(np.maximum(self.values, least), degrees, np.maximum(self._null, least))

    def p_values(self, estimates: Array) -> Array:
        """One-sided, against an estimate of zero or less. A feature that changes nothing gets 1."""
        is_idle = (estimates == 0) & (self._null == 0)
        t = estimates / np.where(self._null > 0, self._null, np.nan)
        return np.where(is_idle, 1.0, special.stdtr(self.degrees, -t))

    def intervals(self, estimates: Array) -> tuple[Array, Array]:
        """Return the ends of each 95% interval. It lies above zero just where p is below 0.025.

        As in Wilson's interval for a share, the lower end is judged by the variance that would
        hold there. That runs in a line from the null one at zero to the seen one at the estimate.
        """
        quantile = special.stdtrit(self.degrees, 0.975)
        above, at_zero = quantile * self.values, quantile * self._null
        clear = np.where(estimates > at_zero, estimates, np.nan)
        shift = ((at_zero / clear) ** 2 - (above / clear) ** 2) / 2
        below = np.where(np.isnan(clear), at_zero, clear * (shift + np.hypot(shift, above / clear)))
        return estimates - below, estimates + above


def across_folds(
    noises: Sequence[Noise], n_blocks: Sequence[float], reuse: float, n_rare: float, run: int
) -> Errors:
    """Return the errors of a mean over folds, which test each row `reuse` times on average."""
    seen, null = np.hypot.reduce(noises, axis=0) * np.sqrt(reuse) / len(noises)
    degrees = (sum(n_blocks) - len(n_blocks)) / reuse
    if len(noises) > 1:
        return Errors(FOLD_FACTOR * seen, degrees, FOLD_FACTOR * null)
    factor = SKEW_FACTOR * (RUN_FACTOR if run > 1 else 1)
    return Errors(factor * np.sqrt(1 + RARE_ROWS / n_rare) * seen, degrees, factor * null)


def across_periods(series: Array, horizon: int) -> Errors | None:
    """Return the errors of a mean over periods, which lie along the first axis.

    This is the equal-weighted cosine estimator. It reads the variance from the slowest cycles
    only, so it stays valid when neighbouring periods overlap.
    """
    n_periods = len(series)
    degrees = min(int(0.4 * n_periods ** (2 / 3) + 1e-9), n_periods // (2 * horizon))
    if degrees < 2:
        return None
    return Errors(by_cosines(series, degrees), degrees)


def by_cosines(series: Array, degrees: int) -> Array:
    """Return √(Σ cycle² / (degrees × periods)), over so many of the slowest cycles."""
    cycles = fft.dct(series, axis=0, norm="ortho")[1 : degrees + 1]
    return np.asarray(np.hypot.reduce(cycles, axis=0) / np.sqrt(degrees * len(series)))


def doubt_about(sample: Sample, scored: Array, n_blocks: Sequence[float], n_rare: float) -> str:
    """Say why the scored rows are too few for intervals, or return "" if they are enough."""
    if scored.sum() < FEWEST_ROWS:
        return f"they need at least {FEWEST_ROWS} rows"
    if sample.groups is not None and len(pd.unique(sample.groups[scored])) < FEWEST_GROUPS:
        return f"they need at least {FEWEST_GROUPS} groups"
    if min(n_blocks) < FEWEST_BLOCKS or sum(n_blocks) - len(n_blocks) < FEWEST_DEGREES:
        return "too few independent rows or groups carry the weight"
    if n_rare < FEWEST_RARE:
        return f"they need at least {FEWEST_RARE} rows outside the largest class"
    return ""


def stand_out(q: Array, lower_ends: Array) -> Array:
    """Return which drops are signal."""
    return (q <= FALSE_DISCOVERY_RATE) & (lower_ends > 0)


def q_values(p_values: Array) -> Array:
    """Benjamini–Hochberg, among the p-values that exist."""
    q, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if tested.any():
        q[tested] = stats.false_discovery_control(p_values[tested])
    return q
