"""Standard errors, and from them intervals, p-values and q-values.

They describe the fitted models on new rows of the same kind, not another training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import fft, sparse, special, stats

from shufflewise._data.sample import Sample
from shufflewise._utils.arrays import Array

N_BLOCKS = 50
N_JACKKNIFE_BLOCKS = 10
# Standard errors are widened by factors that `benchmarks/calibration.py` bears out.
SKEW_FACTOR = 1.04  # Large drops are skewed, so a low estimate tends to come with a low error.
RARE_ROWS = 3  # The more so when few rows are outside the largest class.
SLOPE_FACTOR = 1.06  # A slope understates what one row does to a ranking, a correlation or F1.
RUN_FACTOR = 1.1  # Runs of neighbours are few, and not quite independent.
FOLD_FACTOR = 1.2  # Folds train on each other's test rows, so their errors are not independent.
# A real feature's harms hold its effect as well as noise, so all of them would blunt its test.
MIRRORED_SHARE = 0.75
FEWEST_ROWS, FEWEST_GROUPS, FEWEST_RARE = 30, 10, 5
FEWEST_DEGREES = 4  # With fewer, a t-test finds next to nothing.
FALSE_DISCOVERY_RATE = 0.10


class Noise(NamedTuple):
    """The standard errors of one held-out set's drops, by feature, before any widening."""

    seen: Array
    """Of a drop as large as the one that was seen."""
    null: Array
    """Of the drop of a feature that does not help. Tests go by this one."""

    def times(self, factor: Array | float) -> "Noise":
        return Noise(factor * self.seen, factor * self.null)


class _Credit(NamedTuple):
    """What the pairs of a row and its donor count for."""

    by_block: Any
    squared: Array
    """Each pair's squared weight."""
    squared_apart: Array
    """The same, but 0 where both rows are in one block."""
    ones: Array
    """What `Blocks.sums` gives for values of 1."""


# Where `Blocks.sums` puts its sums over all pairs, after those by block.
PLAIN, SQUARES, HARMFUL_SQUARES = -3, -2, -1
N_OVERALL = 3


class Blocks:
    """Rows dealt into blocks, with groups kept whole, or else any `run` of similar neighbours.

    A drop is a sum over pairs of a row and its donor. Its variance is read from how that sum
    differs between blocks, with a pair counting towards the block of each of its two rows.
    Values are summed in multiples of `unit`, so that their squares stay within range.
    """

    def __init__(self, labels: Array, shares: Array, run: int = 1, unit: float = 1.0) -> None:
        self.labels, self.shares, self.count = labels, shares, len(shares)
        self.run, self.unit = run, unit
        self._latest: tuple[Any, _Credit, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self.labels, self.shares, self.run, self.unit)

    def in_units(self, unit: float) -> "Blocks":
        return Blocks(self.labels, self.shares, self.run, unit)

    @classmethod
    def of(cls, numbers: Array, weights: Array, count: int, run: int = 1) -> "Blocks":
        """Deal by whole numbers. Rows beyond those with a weight are only donors."""
        labels = (numbers % count).astype(np.uint8)
        return cls(labels, np.bincount(labels[: len(weights)], weights, count), run)

    @classmethod
    def deal(cls, sample: Sample, most: int, run: int) -> "Blocks":
        rows = sample.rows
        if run > 1:
            count = int(np.clip(len(rows) // run, 1 + (run < len(rows)), most))
            return cls.of(rows * count // len(rows), sample.shares, count, run)
        units = rows if sample.groups is None else pd.factorize(sample.groups)[0]
        n_units = int(units.max()) + 1
        numbers = np.random.default_rng(0).permutation(n_units)
        return cls.of(numbers[units], sample.shares, min(most, n_units))

    def sums(self, harms: Array, weights: Array, donors: Array, rows: slice) -> Array:
        """Return what `noise` needs of the harm by group, repeat and row, and overwrite it.

        The result adds up over tiles. It holds the sums of the harms, then the same sums of 1.
        """
        credit = self._credit(weights, donors, rows)
        pairs = harms.transpose(1, 2, 0).reshape(donors.size, -1)
        if self.unit != 1:
            pairs /= self.unit
        sums = np.empty((len(harms), 2, 2 * self.count + N_OVERALL))
        sums[:, 0, :-N_OVERALL], sums[:, 1] = (credit.by_block @ pairs).T, credit.ones
        sums[:, 0, PLAIN] = credit.squared_apart @ pairs
        is_harmful = pairs > 0
        sums[:, 0, SQUARES] = credit.squared_apart @ np.square(pairs, out=pairs)
        sums[:, 0, HARMFUL_SQUARES] = credit.squared @ np.multiply(pairs, is_harmful, out=pairs)
        return sums

    def _credit(self, weights: Array, donors: Array, rows: slice) -> _Credit:
        # Tiles of whole rows come one after another with the same donors.
        key, latest = (donors.ctypes.data, donors.shape, rows), self._latest
        if latest and latest[0] == key:
            return latest[1]
        own, donor = self.labels[rows], self.labels[donors]
        apart = weights * (own != donor)
        blocks, factors = np.empty((donor.size, 2), np.int32), np.empty((donor.size, 2))
        blocks.reshape(*donor.shape, 2)[..., 0], blocks[:, 1] = own, self.count + donor.ravel()
        factors.reshape(*donor.shape, 2)[..., 0], factors[:, 1] = weights, apart.ravel()
        starts = np.arange(0, blocks.size + 1, 2, dtype=np.int32)
        credit = sparse.csc_array(
            (factors.ravel(), blocks.ravel(), starts), (2 * self.count, donor.size)
        )
        squared = apart.ravel() ** 2
        ones = np.append(credit @ np.ones(donor.size), [squared.sum()] * N_OVERALL)
        found = _Credit(credit, np.tile(weights**2, len(donor)), squared, ones)
        self._latest = key, found, donors  # Holding the donors keeps their address theirs.
        return found

    def exact_sums(self, taken: Array, given: Array, harmful_squares: float) -> Array:
        """Return the same for one group, from each row's total as recipient and as donor.

        `harmful_squares` is already in multiples of the squared unit.
        """
        sums = np.zeros((1, 2, 2 * self.count + N_OVERALL))
        sums[0, 0, :-N_OVERALL] = np.append(self.totals(taken), self.totals(given)) / self.unit
        sums[0, 0, HARMFUL_SQUARES] = harmful_squares
        sums[0, 1, : self.count] = self.shares
        return sums

    def noise(self, sums: Array, besides: Array | None = None, hidden: Array | float = 0) -> Noise:
        """Return the errors of the mean harm, plus a term of the rows alone.

        `besides` holds that term's centred sums, by group and block. It grows with the drop, so
        it has no part in the null error. `hidden` is variance that the harms do not show.
        """
        n_repeats = sums[:, 1, : self.count].sum(axis=1)
        variance = self._variance(sums, n_repeats, 0.0)
        # The blocks miss a rare event that these rows happen to lack, such as a positive row with
        # a rare flag. The shuffles do bring it about. If the feature is noise, each harm that they
        # do was as likely to be a gain of the same size, so the harms alone give the variance.
        mirrored = MIRRORED_SHARE * sums[:, 0, HARMFUL_SQUARES] / n_repeats
        null = np.maximum(variance, mirrored) + hidden
        seen = variance if besides is None else self._variance(sums, n_repeats, besides / self.unit)
        return Noise(np.sqrt(seen + hidden), np.sqrt(null)).times(self.unit)

    def _variance(self, sums: Array, n_repeats: Array, besides: Array | float) -> Array:
        values, ones = sums[:, 0], sums[:, 1]
        mean = values[:, : self.count].sum(axis=1) / n_repeats
        centred = (values - mean[:, None] * ones)[:, :-N_OVERALL] / n_repeats[:, None]
        own, donated = np.split(centred, 2, axis=1)
        own = own + besides
        # Each pair's own noise is in two blocks, and belongs in the total once.
        twice = values[:, SQUARES] - 2 * mean * values[:, PLAIN] + mean**2 * ones[:, PLAIN]
        correction = self.size / max(self.size - 1, 1e-9)
        both = correction * ((own + donated) ** 2).sum(axis=1) - twice / n_repeats**2
        return np.asarray(np.maximum(both, correction * (own**2).sum(axis=1) / 2))

    def totals(self, values: Array) -> Array:
        return np.bincount(self.labels[: len(values)], values, self.count)

    @property
    def size(self) -> float:
        """How many equal blocks these are worth."""
        return float(1 / (self.shares @ self.shares or 1))


def deviation(values: Array, ddof: int = 0) -> Array:
    """Return the standard deviation along the last axis, even where squares would overflow."""
    unit = np.ldexp(1.0, np.frexp(abs(values).max(axis=-1))[1] - 1)
    return np.asarray(unit * (values / unit[..., None]).std(axis=-1, ddof=ddof))


def shuffle_spread(drops: Array) -> Array:
    """Return how much one shuffle's score varies. To noise, the rows as given are just one more."""
    return deviation(drops, ddof=min(1, drops.shape[-1] - 1))


def jackknife(left_out: Array, drops: Array) -> Noise:
    """Take, by feature, the mean drop with each block left out in turn, and each repeat's drop."""
    seen = np.sqrt(left_out.shape[-1] - 1) * deviation(left_out)
    return Noise(seen, np.maximum(seen, shuffle_spread(drops)))


@dataclass(frozen=True)
class Errors:
    """Standard errors, with NaN where there is none."""

    values: Array
    degrees: float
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
    cycles = fft.dct(series, axis=0, norm="ortho")[1 : degrees + 1]
    return Errors(np.hypot.reduce(cycles, axis=0) / np.sqrt(degrees * n_periods), degrees)


def doubt_about(sample: Sample, scored: Array, n_blocks: Sequence[float], n_rare: float) -> str:
    """Say why the scored rows are too few for intervals, or return "" if they are enough."""
    if scored.sum() < FEWEST_ROWS:
        return f"they need at least {FEWEST_ROWS} rows"
    if sample.groups is not None and len(pd.unique(sample.groups[scored])) < FEWEST_GROUPS:
        return f"they need at least {FEWEST_GROUPS} groups"
    if min(n_blocks) < 1.5 or sum(n_blocks) - len(n_blocks) < FEWEST_DEGREES:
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
