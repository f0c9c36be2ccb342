"""Standard errors, and from them intervals, p-values and q-values.

They describe the fitted models on new rows of the same kind, not another training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft, sparse, special, stats

from shufflewise._common import Array
from shufflewise._sample import Sample

N_BLOCKS = 50
N_JACKKNIFE_BLOCKS = 10
# Standard errors are widened by factors that `benchmarks/calibration.py` bears out.
SKEW_FACTOR = 1.04  # Large drops are skewed, so a low estimate tends to come with a low error.
RARE_ROWS = 3  # The more so when few rows are outside the largest class.
SLOPE_FACTOR = 1.06  # A slope understates what one row does to a ranking, a correlation or F1.
RUN_FACTOR = 1.1  # Runs of neighbours are few, and not quite independent.
FOLD_FACTOR = 1.2  # Folds train on each other's test rows, so their errors are not independent.
FEWEST_ROWS, FEWEST_GROUPS, FEWEST_RARE = 30, 10, 5
FALSE_DISCOVERY_RATE = 0.10


class Blocks:
    """Rows dealt into blocks, with groups kept whole, or else any `run` of similar neighbours.

    A drop is a sum over pairs of a row and its donor. Its variance is read from how that sum
    differs between blocks, with a pair counting towards the block of each of its two rows.
    """

    def __init__(self, labels: Array, shares: Array, run: int = 1) -> None:
        self.labels, self.shares, self.count, self.run = labels, shares, len(shares), run
        self._latest: tuple[Any, tuple[Any, Array, Array], Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self.labels, self.shares, self.run)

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

    def sums(self, values: Array, weights: Array, donors: Array, rows: slice) -> Array:
        """Return what `variance` needs of values by group, repeat and row, and overwrite them.

        The result adds up over tiles. It holds the sums of the values, then the same sums of 1.
        """
        credit, squared, ones = self._credit(weights, donors, rows)
        pairs = values.transpose(1, 2, 0).reshape(donors.size, -1)
        sums = np.empty((len(values), 2, 2 * self.count + 2))
        sums[:, 0, :-2], sums[:, 1] = (credit @ pairs).T, ones
        sums[:, 0, -2] = squared @ pairs
        sums[:, 0, -1] = squared @ np.square(pairs, out=pairs)
        return sums

    def _credit(self, weights: Array, donors: Array, rows: slice) -> tuple[Any, Array, Array]:
        """Return how much each pair counts in each block, its squared weight, and the sums of 1."""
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
        found = credit, squared, np.append(credit @ np.ones(donor.size), [squared.sum()] * 2)
        self._latest = key, found, donors  # Holding the donors keeps their address theirs.
        return found

    def exact_sums(self, taken: Array, given: Array) -> Array:
        """Return the same for one group, from each row's total as recipient and as donor."""
        sums = np.zeros((1, 2, 2 * self.count + 2))
        sums[0, 0, :-2] = np.append(self.totals(taken), self.totals(given))
        sums[0, 1, : self.count] = self.shares
        return sums

    def variance(
        self, sums: Array, slope: Array | float = 1.0, besides: Array | float = 0.0
    ) -> Array:
        """Return the variance of `slope` times the mean value, plus a term of the rows alone.

        `besides` holds that term's centred sums, by group and block.
        """
        values, ones = sums[:, 0], sums[:, 1]
        n_repeats = ones[:, : self.count].sum(axis=1, keepdims=True)
        mean = values[:, : self.count].sum(axis=1, keepdims=True) / n_repeats
        scale = np.reshape(slope, (-1, 1)) / n_repeats
        own, donated = np.split(scale * (values - mean * ones)[:, :-2], 2, axis=1)
        own = own + besides
        # Each pair's own noise is in two blocks, and belongs in the total once.
        twice = scale**2 * (values[:, -1:] - 2 * mean * values[:, -2:-1] + mean**2 * ones[:, -1:])
        correction = self.size / max(self.size - 1, 1e-9)
        both = correction * ((own + donated) ** 2).sum(axis=1) - twice[:, 0]
        return np.asarray(np.maximum(both, correction * (own**2).sum(axis=1) / 2))

    def totals(self, values: Array) -> Array:
        return np.bincount(self.labels[: len(values)], values, self.count)

    @property
    def size(self) -> float:
        """How many equal blocks these are worth."""
        return float(1 / (self.shares @ self.shares or 1))


def jackknife_variance(left_out: Array) -> Array:
    """Take, along the last axis, an estimate with each block left out in turn."""
    return np.asarray((left_out.shape[-1] - 1) * left_out.var(axis=-1))


@dataclass(frozen=True)
class Errors:
    """Standard errors, with NaN where there is none."""

    values: Array
    degrees: float

    def p_values(self, estimates: Array) -> Array:
        """One-sided, against an estimate of zero or less. A feature that changes nothing gets 1."""
        is_idle = (estimates == 0) & (self.values == 0)
        t = estimates / np.where(self.values > 0, self.values, np.nan)
        return np.where(is_idle, 1.0, special.stdtr(self.degrees, -t))

    def margins(self) -> Array:
        """Half the width of each 95% interval."""
        return np.asarray(special.stdtrit(self.degrees, 0.975) * self.values)


def across_folds(
    variances: Array, n_blocks: Sequence[float], reuse: float, n_rare: float, run: int
) -> Errors:
    """Return the errors of a mean over folds, which test each row `reuse` times on average."""
    alone = SKEW_FACTOR * np.sqrt(1 + RARE_ROWS / n_rare) * (RUN_FACTOR if run > 1 else 1)
    factor = FOLD_FACTOR if len(variances) > 1 else alone
    degrees = (sum(n_blocks) - len(n_blocks)) / reuse
    return Errors(factor * np.sqrt(reuse * variances.sum(axis=0)) / len(variances), degrees)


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
    return Errors(np.sqrt((cycles**2).mean(axis=0) / n_periods), degrees)


def doubt_about(sample: Sample, scored: Array, n_blocks: Sequence[float], n_rare: float) -> str:
    """Say why the scored rows are too few for intervals, or return "" if they are enough."""
    if scored.sum() < FEWEST_ROWS:
        return f"they need at least {FEWEST_ROWS} rows"
    if sample.groups is not None and len(pd.unique(sample.groups[scored])) < FEWEST_GROUPS:
        return f"they need at least {FEWEST_GROUPS} groups"
    if min(n_blocks) < 1.5 or sum(n_blocks) - len(n_blocks) < 4:
        return "too few independent rows or groups carry the weight"
    if n_rare < FEWEST_RARE:
        return f"they need at least {FEWEST_RARE} rows outside the largest class"
    return ""


def q_values(p_values: Array) -> Array:
    """Benjamini–Hochberg, among the p-values that exist."""
    q, tested = np.full(len(p_values), np.nan), ~np.isnan(p_values)
    if tested.any():
        q[tested] = stats.false_discovery_control(p_values[tested])
    return q
