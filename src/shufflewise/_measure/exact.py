"""The mean drop over all possible shuffles, for metrics that follow from a mean over rows.

Over all shuffles, a row's donor is equally likely to be any row of its stratum. Donors that the
model cannot tell apart are of one kind, so each row is predicted once for each kind.
"""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._engines.base import Engine
from shufflewise._measure.job import Job
from shufflewise._measure.tallies.base import Drops, Tally
from shufflewise._measure.tiles import GROUPS_AT_ONCE, joined, lay_tiles
from shufflewise._metrics.base import MeanLoss
from shufflewise._metrics.losses import SquaredError
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.errors import BadInput, Unsupported
from shufflewise._utils.threads import in_turn, on_threads, stop_if_abandoned

MOST_SECONDS = 300
MOST_CELLS = 5 * 10**7  # Strata times kinds of donor.
KEPT_KINDS = 2**26  # Rows times groups. Later groups have their kinds worked out a second time.
ADVICE = "Use a number of repeats instead."


def exact_drops(job: Job, groups: Sequence[Columns]) -> list[Drops]:
    for name, tally in job.tallies.items():
        if not (isinstance(tally.metric, MeanLoss) and tally.metric.is_linear):
            raise BadInput(
                'n_repeats="exact" needs a target of one column, and R² or a built-in score that '
                f"is a mean over rows, not {name}. {ADVICE}"
            )
    engine, donors = job.engine, _EveryDonor(job)
    spread = in_turn if engine.traits.calls_model else on_threads
    if engine.traits.is_additive and all(
        isinstance(each.metric, SquaredError) for each in donors.tallies
    ):
        results = spread(donors.by_formula, zip(groups))
    else:
        kinds = _affordable_kinds(engine, groups, len(donors.sizes))
        results = spread(donors.by_kind, zip(groups, kinds, strict=True))
    batches = []
    with closing(results):
        for some in cut(len(groups), GROUPS_AT_ONCE):
            parts = []
            for result in islice(results, some.stop - some.start):
                parts.append(result)
                job.advance(1 / len(groups))
            batches.append(donors.finish(parts))
    return joined(batches)


def _affordable_kinds(
    engine: Engine, groups: Sequence[Columns], n_strata: int
) -> list[Array | None]:
    every: list[Array | None] = []
    n_values = 0
    for group in groups:
        stop_if_abandoned()
        try:
            kinds = engine.donor_kinds(group)
        except Unsupported as reason:
            raise BadInput(f'n_repeats="exact" cannot be used: {reason}. {ADVICE}') from None
        n_kinds = int(kinds.max()) + 1
        has_room = len(every) * len(kinds) < KEPT_KINDS
        every.append(kinds.astype(np.min_scalar_type(n_kinds)) if has_room else None)
        n_values += n_kinds * len(kinds)
        if (
            n_values * engine.traits.seconds_per_value > MOST_SECONDS
            or n_kinds * n_strata > MOST_CELLS
        ):
            raise BadInput(
                f'n_repeats="exact" would cost too much: this model tells {n_kinds:,} values of a '
                f"feature apart, and each must be tried in {len(kinds):,} rows. {ADVICE}"
            )
    return every


class _EveryDonor:
    def __init__(self, job: Job) -> None:
        self.job, self.engine, self.tallies = job, job.engine, list(job.tallies.values())
        self.rows, self.weights = job.sample.rows, job.sample.shares
        self.strata = (
            0 * self.rows if job.sample.strata is None else pd.factorize(job.sample.strata)[0]
        )
        self.sizes = np.bincount(self.strata)

    def _mean(self, values: Array) -> Array:
        """Return, for each row, the mean of its stratum."""
        if len(self.sizes) == 1:
            return np.asarray(values.mean())
        return np.asarray((np.bincount(self.strata, values) / self.sizes)[self.strata])

    def _part(self, tally: Tally, taken: Array, given: Array, harms: Array) -> tuple[Array, Array]:
        """Take each row's mean rise in loss, and the weighted rise that it causes as a donor.

        `harms` is its mean squared harm, in the metric's unit: see `Blocks.noise`.
        """
        sums = np.zeros(1)
        if tally.blocks:
            sums = tally.blocks.exact_sums(
                self.weights * taken, given - self._mean(given), self.weights**2 @ harms
            )
        return tally.means(taken)[:, None, None], sums

    def finish(self, parts: list[list[tuple[Array, Array]]]) -> list[Drops]:
        """Take the parts by group and tally."""
        return [
            tally.finish(
                np.concatenate([part[t][0] for part in parts], axis=1),
                np.concatenate([part[t][1] for part in parts]),
            )
            for t, tally in enumerate(self.tallies)
        ]

    def by_formula(self, group: Columns) -> list[tuple[Array, Array]]:
        """Squared error is a quadratic in the donor's term, so two moments of it are enough."""
        baseline = self.engine.baseline["predict"].astype(np.float64)
        term = (
            baseline
            - self.engine.shuffled((group,), np.zeros((1, 1), np.intp), self.rows)["predict"][0, 0]
        )
        term -= self._mean(term)
        error, weights = self.job.sample.target.astype(np.float64) - baseline, self.weights
        taken = term * (2 * error + term) + self._mean(term**2)
        given = term * (term * self._mean(weights) - 2 * self._mean(weights * (error + term)))
        # For a feature of noise, a row's mean squared harm is its variance between donors.
        unit = self.tallies[0].metric.unit
        harms = 4 * (error + term) ** 2 / unit * self._mean(term**2 / unit)
        return [self._part(tally, taken, given, harms) for tally in self.tallies]

    def by_kind(self, group: Columns, kinds: Array | None) -> list[tuple[Array, Array]]:
        if kinds is None:
            kinds = self.engine.donor_kinds(group)
        examples = np.unique(kinds, return_index=True)[1]
        shape = len(self.sizes), len(examples)
        counts = np.bincount(self.strata * shape[1] + kinds, minlength=shape[0] * shape[1])
        chances = counts.reshape(shape) / self.sizes[:, None]
        taken, harms = np.zeros((2, len(self.tallies), len(kinds)))
        caused = np.zeros((len(self.tallies), *shape))
        for tile in lay_tiles(self.job, 1, len(examples), len(group)):
            stop_if_abandoned()
            rows, some = tile.rows, tile.repeats
            predictions = self.engine.shuffled((group,), examples[some, None], self.rows[rows])
            strata, weights = self.strata[rows], self.weights[rows]
            for t, tally in enumerate(self.tallies):
                rises = tally.rises(predictions[tally.metric.response], rows)[0]
                squares = (rises.clip(0) / tally.metric.unit) ** 2
                if len(self.sizes) == 1:
                    harms[t, rows] += chances[0, some] @ squares
                    taken[t, rows] += chances[0, some] @ rises
                    caused[t, 0, some] += rises @ weights
                else:
                    taken[t, rows] += np.einsum("ik,ki->i", chances[strata, some], rises)
                    harms[t, rows] += np.einsum("ik,ki->i", chances[strata, some], squares)
                    by_stratum = (weights, strata, np.arange(len(strata) + 1))
                    caused[t, :, some] += (
                        sparse.csc_array(by_stratum, (shape[0], len(strata))) @ rises.T
                    )
        given = caused[:, self.strata, kinds] / self.sizes[self.strata]
        return [self._part(*each) for each in zip(self.tallies, taken, given, harms, strict=True)]
