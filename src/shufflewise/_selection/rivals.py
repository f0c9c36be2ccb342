"""Models with different sets of features, compared row by row on the same folds."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, positions
from shufflewise._data.sample import Sample
from shufflewise._engines.base import Predictions
from shufflewise._engines.plain import PLAIN, PlainEngine
from shufflewise._folds.validation import Cut
from shufflewise._inference.blocks import deviation
from shufflewise._inference.errors import Errors, across_periods
from shufflewise._measure.finding import Measurement
from shufflewise._measure.held_out import HeldOut, measure_held_out
from shufflewise._models.forms import Estimator
from shufflewise._models.predictor import Predictor
from shufflewise._result.splits import Splits
from shufflewise._selection.kin import features_by_column
from shufflewise._selection.narrowing import Task
from shufflewise._utils.arrays import Array, Columns
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import threads

CLEARLY = 2
"""Standard errors. The best of ten sizes often gains one by luck alone."""


class Trial(NamedTuple):
    """What a model with some of the features made of a fold's test rows."""

    features: Features
    predictions: Predictions
    measurement: Measurement


class Arena:
    """One fold, in which models with the first so many features of a ranking are tried."""

    def __init__(
        self, task: Task, cut: Cut, test: Array, ranking: Sequence[Hashable], whole: Estimator
    ) -> None:
        """`whole` is the fold's model with all the features."""
        self._task, self._cut, self._test, self._ranking = task, cut, test, ranking
        # Replaying predictions is too little work to send to other processes.
        self._options = replace(task.plan.options, n_repeats=1, intervals=False, n_jobs=1)
        self._whole = HeldOut(whole, task.sample.take(test), 0)
        self._trials = {len(ranking): self._scored(self._whole, task.features)}

    def trial(self, size: int) -> Trial:
        """Fit and score a model, once. Only its predictions are kept, as models may be large."""
        if size not in self._trials:
            task = self._task.with_features(self._ranking[:size])
            with threads(task.plan.options.n_jobs):
                model = task.plan.fitter.fit(task.sample, self._cut)
            held = HeldOut(model, task.sample.take(self._test), 0)
            self._trials[size] = self._scored(held, task.features)
        return self._trials[size]

    def _scored(self, held: HeldOut, features: Features) -> Trial:
        predictions: Predictions = {}

        def recording(predictor: Predictor, rows: Sample, responses: Collection[str]) -> _Replay:
            predictions.update(PlainEngine(predictor, rows.table, responses).baseline)
            return _Replay(predictions, {})

        [found] = measure_held_out(replace(held, make_engine=recording), [{}], self._options)
        return Trial(features, predictions, found)

    def against(self, best: int, sizes: Sequence[int]) -> Measurement:
        """Measure how far each size falls short of the best, as if that were a feature's drop."""
        sets: Features = {
            size: tuple(features_by_column(self.trial(size).features)) for size in sizes
        }

        def replaying(predictor: Predictor, rows: Sample, responses: Collection[str]) -> _Replay:
            places = zip(positions(rows.table, sets), sizes, strict=True)
            others = {columns: self.trial(size).predictions for columns, size in places}
            return _Replay(self.trial(best).predictions, others)

        options = replace(self._options, intervals=True)
        return measure_held_out(replace(self._whole, make_engine=replaying), [sets], options)[0]


class Rivals:
    """The sizes tried so far, each in all the folds."""

    def __init__(self, sample: Sample, arenas: Sequence[Arena]) -> None:
        self._sample, self._arenas = sample, arenas
        self._by_split: dict[int, Array] = {}
        """By size, its score in each fold or period."""
        self._gap_errors: dict[int, dict[int, float]] = {}
        """By the size that was taken for the best, and by the size that was compared with it."""
        self._is_near_chance: dict[int, bool] = {}

    @property
    def sizes(self) -> list[int]:
        return sorted(self._by_split)

    def try_sizes(self, sizes: Collection[int]) -> None:
        for size in sorted(set(sizes).difference(self.sizes)):
            splits = self._splits([arena.trial(size).measurement for arena in self._arenas])
            scores = splits.join([finding.baselines for finding in splits.findings])
            self._by_split[size] = splits.findings[0].scale.sign * scores

    def scores(self) -> pd.Series:
        return pd.Series({size: self._by_split[size].mean() for size in self.sizes})

    def std_errors(self) -> pd.Series:
        """Return each score's standard error, from its scatter over folds or periods."""
        by_split = np.column_stack([self._by_split[size] for size in self.sizes])
        return pd.Series(self._scatter(by_split), self.sizes)

    def gap_errors(self, best: int) -> pd.Series:
        """Return, by size, the standard error of its difference from the best, on the same rows.

        The errors are those that a drop has. Where the rows are too few for them, the scatter of
        a difference over folds stands in.
        """
        known = self._gap_errors.setdefault(best, {})
        if new := [size for size in self.sizes if size not in known]:
            splits = self._splits([arena.against(best, new) for arena in self._arenas])
            gaps, errors = splits.estimate([finding.drops for finding in splits.findings])
            values = self._scatter(gaps[:, :, 0])
            if errors:
                values = np.where(np.isnan(errors.values), values, errors.values)
            known.update(zip(new, values, strict=True))
            gains, gain_errors = _gains(splits)
            is_near = gain_errors is not None and gains.mean() < CLEARLY * gain_errors.values[0]
            self._is_near_chance[best] = bool(is_near)
        return pd.Series(known).sort_index()

    def differ_clearly(self, best: int, other: int) -> bool:
        gap = self._by_split[best].mean() - self._by_split[other].mean()
        return bool(abs(gap) > CLEARLY * self.gap_errors(best)[other])

    def may_be_luck(self, best: int) -> bool:
        """Return whether a size scores clearly above neither chance nor the smallest size.

        Features can matter to a model that stays below chance, as one with class weights does.
        """
        beats_fewest = self.differ_clearly(best, self.sizes[0])
        return self._is_near_chance[best] and not beats_fewest

    def gain(self, size: int) -> float:
        """Return how far a size scores above chance or, if that is unknown, above the worst."""
        splits = self._splits([arena.trial(size).measurement for arena in self._arenas])
        (gains, _), scores = _gains(splits), self.scores()
        return float(gains.mean() if gains.size else scores[size] - scores.min())

    def _splits(self, measurements: Sequence[Measurement]) -> Splits:
        [score] = measurements[0].findings
        return Splits(measurements, score, self._sample, is_in_time=False)

    def _scatter(self, by_split: Array) -> Array:
        """Return sd / √k over k folds. Periods may overlap, which a panel's errors allow for."""
        panel = self._sample.panel
        if panel and (errors := across_periods(by_split, panel.span)):
            return errors.values
        if len(by_split) < 2:
            return np.full(by_split.shape[1], np.nan)
        return np.asarray(deviation(by_split.T, ddof=1) / np.sqrt(len(by_split)))


def _gains(splits: Splits) -> tuple[Array, Errors | None]:
    """Return each split's gain over chance and their error, if the score has a chance level."""
    gains = [each.gain_over_chance for each in splits.findings if each.gain_over_chance]
    return splits.estimate(gains) if len(gains) == len(splits.findings) else (np.zeros(0), None)


@dataclass
class _Replay:
    """An engine that answers with predictions that were made before, by the model's columns."""

    baseline: Predictions
    others: dict[Columns, Predictions]
    """Where nothing varies, it is asked for no columns at all, and gives the baseline."""

    def __post_init__(self) -> None:
        self.traits = replace(PLAIN, is_row_wise=False)
        self.engines = {"plain": "each size is a new model"}

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Predictions:
        return {
            response: np.array(
                [[self.others.get(each, self.baseline)[response]] for each in features]
            )
            for response in self.baseline
        }

    def donor_kinds(self, columns: Columns) -> Array:
        raise Unsupported("a refit has no donors")
