"""The folds, or a panel's periods, over which one score's findings are averaged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from shufflewise._data.sample import Sample
from shufflewise._inference.blocks import Noise
from shufflewise._inference.errors import Errors, across_folds, across_periods, doubt_about
from shufflewise._measure.finding import Drops, Measurement
from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note, Topic
from shufflewise._utils.wording import counted

FEW_DEGREES = 3
"""With fewer degrees of freedom, an interval is over twice as wide as a normal one."""
ONE_ROW = "this score rests on one or two rows, so it has no usable standard error"


class Splits:
    """`is_in_time` says that each fold's test rows come after its training rows.

    `shares` has a segment's share of each fold, by the fold's number. Its folds count by those.
    """

    def __init__(
        self,
        folds: Sequence[Measurement],
        score: str,
        sample: Sample,
        is_in_time: bool,
        shares: pd.Series | None = None,
    ):
        self.findings = [fold.findings[score] for fold in folds]
        self._sample = sample
        self._is_in_time = is_in_time
        self._wants_intervals = folds[0].wants_intervals
        self._n_blocks = [finding.n_blocks for finding in self.findings]
        self._run_length = max(finding.run_length for finding in self.findings)

        tested = np.concatenate([fold.rows for fold in folds])
        self.is_scored = np.bincount(tested, minlength=sample.origin.max() + 1)[sample.origin] > 0
        self.reuse = len(tested) / self.is_scored.sum()
        """How many folds test a scored row, on average."""

        self.index = pd.RangeIndex(len(folds), name="fold")
        self._split_of = np.arange(len(folds))
        self.weights: Array | None = None
        """Each split's weight in a mean, if they are unequal."""
        if shares is not None and not sample.panel:
            self.index = shares.index.rename("fold")
            self.weights = (shares / shares.sum()).to_numpy() if len(shares) > 1 else None
        if sample.panel:  # A period that several folds test counts once.
            every = np.concatenate([finding.splits for finding in self.findings])
            periods, self._split_of = np.unique(every, return_inverse=True)
            self.index = sample.panel.calendar[periods].rename("period")

        self.is_counted = self.is_scored & (sample.shares > 0)
        """A row without weight is only a donor, and so is no evidence."""
        self._n_rare = np.inf
        """The scored rows outside the largest class."""
        if self.findings[0].is_by_class:
            sizes = np.bincount(pd.factorize(sample.target[self.is_counted])[0])
            self._n_rare = sizes.sum() - sizes.max()
        self._doubt = doubt_about(sample, self.is_counted, self._n_blocks, self._n_rare)

    def join(self, by_fold: Sequence[Array]) -> Array:
        """Take each fold's values by split, and return their means by split."""
        joined = np.concatenate(by_fold)
        totals = np.zeros((len(self.index), *joined.shape[1:]))
        np.add.at(totals, self._split_of, joined)
        return np.asarray((totals.T / np.bincount(self._split_of)).T)

    def mean(self, by_split: Array) -> Array:
        return np.asarray(np.average(by_split, axis=0, weights=self.weights))

    def estimate(self, by_fold: Sequence[Drops]) -> tuple[Array, Errors | None]:
        """Return the drops by split, feature and repeat, and the errors of their means."""
        drops = self.join([each.values for each in by_fold])
        noises = [each.noise for each in by_fold if each.noise]
        return drops, self.errors(drops.mean(axis=2), noises)

    def errors(self, by_split: Array, noises: Sequence[Noise]) -> Errors | None:
        if self._sample.panel and self._wants_intervals:
            return across_periods(by_split, self._sample.panel.span)
        if not noises or self._doubt:
            return None
        if self.weights is not None:
            noises = [
                each.times(w * len(noises)) for each, w in zip(noises, self.weights, strict=True)
            ]
        errors = across_folds(noises, self._n_blocks, self.reuse, self._n_rare, self._run_length)
        return errors.allowing_for(by_split) if self._is_in_time and len(noises) > 1 else errors

    def notes(self, errors: Errors | None) -> list[str]:
        notes = []
        periods = self._sample.periods
        if periods is not None:
            n_unscored = len(np.unique(periods[self.is_scored])) - len(self.index)
            count = counted(n_unscored, "period")
            if n_unscored > 0:
                notes.append(f"Left out because the score is undefined there: {count}.")
        if not self._wants_intervals:
            return notes
        if self._run_length > 1:
            if_sorted = " If the rows are merely sorted, shuffle them first."
            notes.append(
                "Neighbouring rows have similar errors, as in a time series, so runs of about "
                f"{self._run_length:,} count as one.{'' if self._is_in_time else if_sorted}"
            )
        if self._sample.panel and errors and np.max(errors.degrees) < FEW_DEGREES:
            notes.append(
                "The periods are few for this horizon, so the intervals are wide and detect little."
            )
        if errors and not (self._sample.panel or self.findings[0].scale.has_usable_error):
            notes.append(f"Do not rely on the intervals: {ONE_ROW}.")
        if not errors or np.isnan(errors.values).any():
            notes.append(self._why_untested(errors))
        return notes

    def _why_untested(self, errors: Errors | None) -> Note:
        if errors:
            why = "the score is undefined when a tenth of the rows is left out"
            return Note(f"Some intervals are missing: {why}.", topic=Topic.UNTESTED)
        why = self._doubt
        advice = ""
        if self._sample.panel:
            periods = counted(len(self.index), "period")
            why = f"too few periods ({periods} at horizon {self._sample.panel.horizon})"
        elif not self.findings[0].scale.has_usable_error:
            why = ONE_ROW
        elif not all(self._n_blocks):
            why = "with this scorer they take many more calls"
            advice = "To have them, pass intervals=True."
        return Note(f"There are no intervals: {why}.", advice, topic=Topic.UNTESTED)
