"""The totals of all possible shuffles, for metrics that follow from a mean over rows.

Over all shuffles, a row's donor is equally likely to be any row of its stratum. Donors that the
model cannot tell apart are of one *kind*, so each row is predicted once for each kind.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from shufflewise._inference.blocks import HarmSums
from shufflewise._measure.job import Job
from shufflewise._measure.tallies.base import Tally, Totals
from shufflewise._measure.tallies.losses import LossTally
from shufflewise._measure.tallies.segments import Segment, SegmentedTally
from shufflewise._measure.tallies.units import UnitsTally
from shufflewise._measure.tiles import lay_tiles
from shufflewise._metrics.losses import SquaredError
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import BadInput, Unsupported
from shufflewise._utils.heap import keep_large_blocks
from shufflewise._utils.threads import in_turn, on_threads, stop_if_abandoned

MOST_SECONDS = 300
"""Past five minutes, a number of repeats serves the user better."""
MOST_CELLS = 5 * 10**7
"""Strata times kinds of donor. Each takes several floats."""
MOST_KINDS_KEPT = 2**26
"""Rows times features. Later features have their kinds worked out a second time."""
ADVICE = "Use a number of repeats instead."


class _Expected(NamedTuple):
    """Means over all the shuffles of one feature."""

    rises: Array
    """Each scored row's rise in loss."""
    squared_harms: Array
    """The square of that rise where it is positive, in the metric's unit."""
    caused: Array
    """For each donor, the weighted rise that it causes in others."""


class _Scored(NamedTuple):
    """A score, on all the rows or on one segment."""

    name: str
    segment: int | None = None


def exact_totals(job: Job, features: Sequence[Columns]) -> dict[str, Totals]:
    keep_large_blocks()
    every = _EveryDonor(job)
    spread = in_turn if job.engine.traits.calls_model else on_threads
    is_squared = all(isinstance(tally.loss, SquaredError) for tally in job.tallies.values())
    if job.engine.traits.is_additive and is_squared:
        results = spread(every.by_formula, zip(features))
    else:
        kinds = _affordable_kinds(job, features, len(every.stratum_sizes) * every.n_copies)
        results = spread(every.by_kind, zip(features, kinds, strict=True))
    by_feature = []
    with closing(results):
        for totals in results:
            by_feature.append(totals)
            job.advance(1)
    return {name: Totals.side_by_side([each[name] for each in by_feature]) for name in job.tallies}


def _affordable_kinds(job: Job, features: Sequence[Columns], n_strata: int) -> list[Array | None]:
    """Return each feature's kinds of donor, or refuse the job before any of it is done."""
    kept: list[Array | None] = []
    n_rows, seconds = job.sample.table.n_rows, 0.0
    for columns in features:
        stop_if_abandoned()
        try:
            kinds = job.engine.donor_kinds(columns)
        except Unsupported as reason:
            raise BadInput(f'n_repeats="exact" cannot be used: {reason}. {ADVICE}') from None
        n_kinds = int(kinds.max()) + 1
        has_room = len(kept) * len(kinds) < MOST_KINDS_KEPT
        kept.append(kinds.astype(np.min_scalar_type(n_kinds)) if has_room else None)
        seconds += n_kinds * n_rows * job.engine.traits.seconds_for(len(columns))
        if seconds > MOST_SECONDS or n_kinds * n_strata > MOST_CELLS:
            raise BadInput(
                f'n_repeats="exact" would cost too much: this model tells {n_kinds:,} values of a '
                f"feature apart, and each must be tried in {n_rows:,} rows. {ADVICE}"
            )
    return kept


class _EveryDonor:
    def __init__(self, job: Job) -> None:
        self._job, self._rows = job, job.sample.rows
        self._tallies: dict[_Scored, LossTally | UnitsTally] = {}
        self._units: dict[_Scored, float] = {}
        self._segments: dict[_Scored, Segment] = {}
        self.n_copies = 1
        """How many times a score holds a sum for each stratum and kind."""
        tallies: dict[_Scored, Tally] = {}
        for name, tally in job.tallies.items():
            tallies[_Scored(name)] = tally.whole if isinstance(tally, SegmentedTally) else tally
            if isinstance(tally, SegmentedTally):
                self._segments |= {_Scored(name, k): each for k, each in tally.segments.items()}
                self.n_copies = 1 + (len(tally.segments) if tally.blocks else 0)
        tallies |= {key: each.tally for key, each in self._segments.items() if each.tally.splits}
        for key, tally in tallies.items():
            if not (
                isinstance(tally, LossTally | UnitsTally) and tally.loss and tally.loss.is_linear
            ):
                raise BadInput(
                    'n_repeats="exact" needs R², a D² score or a built-in score that is a mean '
                    f"over rows, not {key.name}. {ADVICE}"
                )
            self._tallies[key], self._units[key] = tally, tally.loss.unit
        n_donors, strata = job.donors.table.n_rows, job.donors.strata
        self._strata = np.zeros(n_donors, np.intp) if strata is None else pd.factorize(strata)[0]
        self.stratum_sizes = np.bincount(self._strata)
        self._weights = self._for_every_donor(job.sample.shares)

    def _for_every_donor(self, values: Array) -> Array:
        """Add a zero for each row that is only a donor."""
        return np.pad(values, (0, len(self._strata) - len(values)))

    def _rows_of(self, key: _Scored) -> Array:
        return self._segments[key].rows if key in self._segments else self._rows

    def _stratum_mean(self, values: Array) -> Array:
        if len(self.stratum_sizes) == 1:
            return np.asarray(values.mean())
        return np.asarray((np.bincount(self._strata, values) / self.stratum_sizes)[self._strata])

    def by_formula(self, columns: Columns) -> dict[str, Totals]:
        """Squared error is a quadratic in the donor's term, so two moments of that are enough.

        With terms u that are centred in each stratum, a row with error e = y − prediction has a
        mean rise of u(2e + u) + mean(u²).
        """
        engine, mean = self._job.engine, self._stratum_mean
        donors = np.arange(len(self._strata))[:, None]
        of_first_row = engine.shuffled((columns,), donors, self._rows[:1])["predict"]
        terms = of_first_row.ravel().astype(float)
        terms -= mean(terms)
        errors = self._job.sample.target.astype(np.float64) - engine.baseline["predict"]
        errors = self._for_every_donor(errors)
        unit = max(self._units.values())
        # For a feature of noise, a row's mean squared harm is its variance between donors.
        squared_harms = 4 * (errors + terms) ** 2 / unit * mean(terms**2 / unit)
        rises = terms * (2 * errors + terms) + mean(terms**2)

        def expected(key: _Scored) -> _Expected:
            rows, weights = self._rows_of(key), np.zeros(len(terms))
            weights[rows] = self._weights[rows]
            caused = terms * (terms * mean(weights) - 2 * mean(weights * (errors + terms)))
            in_own_unit = squared_harms[rows] * (unit / self._units[key]) ** 2
            return _Expected(rises[rows], in_own_unit, caused)

        return self._by_score(expected)

    def by_kind(self, columns: Columns, kinds: Array | None) -> dict[str, Totals]:
        engine = self._job.engine
        kinds = engine.donor_kinds(columns) if kinds is None else kinds
        examples = np.unique(kinds, return_index=True)[1]
        n_strata, n_kinds = len(self.stratum_sizes), len(examples)
        counts = np.bincount(self._strata * n_kinds + kinds, minlength=n_strata * n_kinds)
        chances = counts.reshape(n_strata, n_kinds) / self.stratum_sizes[:, None]
        n_scored = {key: len(self._rows_of(key)) for key in self._tallies}
        # Until the end, `caused` is by stratum and kind.
        found = {
            key: _Expected(np.zeros(n_rows), np.zeros(n_rows), np.zeros(chances.shape))
            for key, n_rows in n_scored.items()
        }
        for tile in lay_tiles(self._job, 1, n_kinds, max(1, len(columns))):
            stop_if_abandoned()
            some = tile.repeats
            predictions = engine.shuffled((columns,), examples[some, None], self._rows[tile.rows])
            for key, tally in self._tallies.items():
                rows: slice | Array = tile.rows
                own, predicted = tile.rows, predictions[tally.response]
                if segment := self._segments.get(key):
                    own = segment.among(tile.rows)
                    if own.start == own.stop:
                        continue
                    rows = segment.rows[own]
                    predicted = predicted[:, :, rows - tile.rows.start]
                rises = tally.rises(predicted, own)[0]
                found[key].rises[own] += self._over_kinds(chances[:, some], rises, rows)
                if not tally.blocks:
                    continue
                found[key].caused[:, some] += self._over_rows(rises, rows)
                if self._units[key] != 1:  # So that the squares stay within range.
                    rises /= self._units[key]
                squares = np.square(np.maximum(rises, 0, out=rises), out=rises)
                found[key].squared_harms[own] += self._over_kinds(chances[:, some], squares, rows)
        sizes = self.stratum_sizes[self._strata]
        return self._by_score(
            lambda key: found[key]._replace(caused=found[key].caused[self._strata, kinds] / sizes)
        )

    def _over_kinds(self, chances: Array, values: Array, rows: slice | Array) -> Array:
        """Take values by kind and row, and return each row's mean over its stratum's kinds."""
        if len(chances) == 1:
            return np.asarray(chances[0] @ values)
        return np.asarray(np.einsum("ik,ki->i", chances[self._strata[rows]], values))

    def _over_rows(self, values: Array, rows: slice | Array) -> Array:
        """Take values by kind and row, and return their weighted sums by stratum and kind."""
        weights, n_strata = self._weights[rows], len(self.stratum_sizes)
        if n_strata == 1:
            return np.asarray(values @ weights)
        entries = weights, self._strata[rows], np.arange(len(weights) + 1)
        return np.asarray(sparse.csc_array(entries, (n_strata, len(weights))) @ values.T)

    def _by_score(self, expected: Callable[[_Scored], _Expected]) -> dict[str, Totals]:
        totals = {key: self._totals(key, expected(key)) for key in self._tallies}
        return {
            name: SegmentedTally.packed(
                totals[_Scored(name)],
                {k: each for (own, k), each in totals.items() if own == name and k is not None},
            )
            for name in self._job.tallies
        }

    def _totals(self, key: _Scored, expected: _Expected) -> Totals:
        tally, unit, weights = (
            self._tallies[key],
            self._units[key],
            self._weights[self._rows_of(key)],
        )
        mean_rises = tally.means(expected.rises)[:, None, None]
        blocks, of_donors = tally.blocks, self._job.tallies[key.name].blocks
        if not (blocks and of_donors):
            return Totals(mean_rises)
        caused, none = expected.caused - self._stratum_mean(expected.caused), np.zeros(1)
        if key in self._segments:  # Its weights must add up to 1 too.
            caused, weights = caused / weights.sum(), weights / weights.sum()
        sums = HarmSums(
            by_row_block=blocks.totals(weights * expected.rises)[None] / unit,
            by_donor_block=of_donors.totals(caused)[None] / unit,
            row_block_weights=blocks.shares[None],
            donor_block_weights=np.zeros((1, blocks.count)),  # Those sums are centred already.
            apart_squared_weights=none,  # No single pair has any weight.
            apart_harms=none,
            apart_squares=none,
            harmful_squares=np.array([weights**2 @ expected.squared_harms]),
        )
        return Totals(mean_rises, sums._asdict())
