"""From what each held-out set showed to one result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from shufflewise._data.confinement import confined_to_strata
from shufflewise._data.features import Features, varying
from shufflewise._data.sample import Sample
from shufflewise._data.twins import Twins
from shufflewise._inference.blocks import Noise
from shufflewise._inference.errors import Errors, across_folds, across_periods, doubt_about
from shufflewise._inference.rarity import too_rare
from shufflewise._measure.finding import Drops, Finding, Measurement
from shufflewise._metrics import BUILT_IN
from shufflewise._result import notes as _notes
from shufflewise._result.importance import Importance, feature_index
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput
from shufflewise._utils.notes import Note, Topic
from shufflewise._utils.wording import counted, quoted


def require_measurable(folds: Sequence[Measurement], sample: Sample, features: Features) -> None:
    if not any(fold.moved.any() for fold in folds) and _unmeasured(folds, sample, features).any():
        raise BadInput(
            "No feature can be measured: the rows that may swap values all have the same ones. "
            "Use wider strata (within, period) or larger folds."
        )


def _unmeasured(folds: Sequence[Measurement], sample: Sample, features: Features) -> Array:
    stuck = ~np.any([fold.moved for fold in folds], axis=0)
    return np.asarray(stuck & varying(sample.table, features) if stuck.any() else stuck)


def summarise(
    folds: Sequence[Measurement],
    sample: Sample,
    features: Features,
    setup: dict[str, str],
    twins: Twins | None = None,
    n_rows: int = 0,
    is_in_time: bool = False,
) -> Importance | dict[str, Importance]:
    """`n_rows` is the size of the table, where `sample` is only a part of it.

    `is_in_time` says that the folds follow time, so that no note may advise shuffling the rows.
    """
    unmeasured = _unmeasured(folds, sample, features)
    is_drawn = setup["method"] != "refit"
    is_confined = ~unmeasured & (is_drawn and confined_to_strata(sample, features))
    results = {
        score: replace(
            _combine(score, folds, sample, features, is_in_time, is_drawn),
            _unmeasured=unmeasured,
            _confined=is_confined,
        )
        for score in folds[0].findings
    }
    first = next(iter(results.values()))
    twins = twins or _notes.twins_among(sample, features, first.importances_mean)
    for score, result in results.items():
        notes = [*sample.notes, *result.notes, *_notes.on_features(result, twins)]
        results[score] = replace(
            result,
            notes=notes,
            setup=setup,
            twins=twins.association,
            n_rows=n_rows or result.n_rows,
        )
    return results if folds[0].is_several else results.popitem()[1]


def _combine(
    score: str,
    folds: Sequence[Measurement],
    sample: Sample,
    features: Features,
    is_in_time: bool,
    is_drawn: bool,
) -> Importance:
    """`is_drawn` is whether the drops come from shuffles that were drawn or averaged over."""
    findings = [fold.findings[score] for fold in folds]
    scored = np.zeros(sample.origin.max() + 1, bool)
    for fold in folds:
        scored[fold.rows] = True
    n_tests = sum(len(fold.rows) for fold in folds)
    splits = _Splits(findings, sample, scored, n_tests, folds[0].wants_intervals, is_in_time)
    baselines = splits.join([finding.baselines for finding in findings])
    drops, errors = splits.estimate([finding.drops for finding in findings])
    notes = [*_notes.on_binning(score, findings[0].binning_error), *splits.notes(errors)]
    if errors and findings[0].is_by_class and not is_drawn and not sample.panel:
        # A feature that changes nothing needs no test.
        is_rare = too_rare(sample, features, scored[sample.origin]) & (errors.values > 0)
        errors = errors.without(is_rare)
        notes += _notes.on_rare(list(compress(features, is_rare)))
    is_bound = folds[0].is_bound & np.any([fold.moved for fold in folds], axis=0)
    if is_bound.any():
        errors = errors and errors.resting_on_folds(drops.mean(axis=2), is_bound, splits.reuse)
        if errors and not findings[0].is_mean_loss:
            # Values from other folds upset a fold's ranking, whether the feature helps or not.
            errors = errors.without(is_bound)
        is_untested = bool(errors and np.isnan(errors.values[is_bound]).all())
        notes.append(_notes.on_bound(list(compress(features, is_bound)), is_untested))
    gains = None
    if by_fold := [each.gain_over_chance for each in findings if each.gain_over_chance]:
        by_split, gain_errors = splits.estimate(by_fold)
        gains = by_split[:, 0, 0]
        notes += _notes.on_skill(score, baselines.mean(), gains.mean(), gain_errors, sample)
    if sample.panel and score not in BUILT_IN and _is_idle(baselines, drops):
        notes.append(
            f"The score {quoted(score)} never changed. A panel's scorer sees one period at a "
            "time, so it cannot measure what spans several, such as turnover."
        )
    baseline_errors = splits.errors(baselines[:, None], []) if sample.panel else None
    impurities = [fold.impurity for fold in folds if fold.impurity is not None]
    return Importance(
        importances=drops.mean(axis=0),
        feature_names=list(features),
        scoring=score,
        engine=" and ".join(sorted({name for fold in folds for name in fold.engines})),
        engine_reason=max(reason for fold in folds for reason in fold.engines.values()),
        by_split=pd.DataFrame(drops.mean(axis=2), splits.index, feature_index(list(features))),
        baseline_by_split=pd.Series(baselines, splits.index, name=score),
        baseline_std_error=float(baseline_errors.values[0]) if baseline_errors else np.nan,
        n_rows=int(scored.sum()),
        notes=notes,
        _errors=errors,
        _leads=gains,
        _bound=is_bound,
        _impurity=np.mean(impurities, axis=0) if len(impurities) == len(folds) else None,
    )


def _is_idle(baselines: Array, drops: Array) -> bool:
    return len(np.unique(baselines)) == 1 and not np.nan_to_num(drops).any()


class _Splits:
    """The folds, or a panel's periods, over which findings are averaged."""

    def __init__(
        self,
        findings: Sequence[Finding],
        sample: Sample,
        scored: Array,
        n_tests: int,
        is_wanted: bool,
        is_in_time: bool,
    ) -> None:
        self._is_in_time = is_in_time
        self._panel, self.reuse = sample.panel, n_tests / scored.sum()
        self._n_blocks = [finding.n_blocks for finding in findings]
        self._n_unscored, is_scored = 0, scored[sample.origin]
        if sample.panel and sample.periods is not None:
            # A period that several folds test counts once.
            periods, self._split = np.unique(
                np.concatenate([f.splits for f in findings]), return_inverse=True
            )
            self.index = sample.panel.calendar[periods].rename("period")
            self._n_unscored = len(np.unique(sample.periods[is_scored])) - len(periods)
            self._doubt = ""
        else:
            self.index = pd.RangeIndex(len(findings), name="fold")
            self._split = np.arange(len(findings))
            self._n_rare = np.inf
            if findings[0].is_by_class:
                sizes = np.bincount(pd.factorize(sample.target[is_scored])[0])
                self._n_rare = sizes.sum() - sizes.max()
            self._doubt = doubt_about(sample, is_scored, self._n_blocks, self._n_rare)
        self._is_wanted, self._run = is_wanted, max(finding.run_length for finding in findings)

    def join(self, values: Sequence[Array]) -> Array:
        joined = np.concatenate(values)
        totals = np.zeros((len(self.index), *joined.shape[1:]))
        np.add.at(totals, self._split, joined)
        return np.asarray((totals.T / np.bincount(self._split)).T)

    def estimate(self, drops: Sequence[Drops]) -> tuple[Array, Errors | None]:
        values = self.join([each.values for each in drops])
        noises = [each.noise for each in drops if each.noise]
        return values, self.errors(values.mean(axis=2), noises)

    def errors(self, by_split: Array, noises: Sequence[Noise]) -> Errors | None:
        if self._panel and self._is_wanted:
            return across_periods(by_split, self._panel.span)
        if not noises or self._doubt:
            return None
        errors = across_folds(noises, self._n_blocks, self.reuse, self._n_rare, self._run)
        return errors.allowing_for(by_split) if self._is_in_time and len(noises) > 1 else errors

    def notes(self, errors: Errors | None) -> list[str]:
        notes = []
        if self._n_unscored > 0:
            notes.append(
                "Left out because the score is undefined there: "
                f"{counted(self._n_unscored, 'period')}."
            )
        if not self._is_wanted:
            return notes
        if self._run > 1:
            notes.append(
                "Neighbouring rows have similar errors, as in a time series, so runs of about "
                f"{self._run:,} count as one."
                + (
                    ""
                    if self._is_in_time
                    else " If the rows are merely sorted, shuffle them first."
                )
            )
        if self._panel and errors and np.max(errors.degrees) < 3:
            notes.append(
                "The periods are few for this horizon, so the intervals are wide and detect little."
            )
        if not errors and not self._panel and not any(self._n_blocks):
            why = "There are no intervals: with this scorer they take many more calls."
            notes.append(Note(why, "To have them, pass intervals=True.", topic=Topic.UNTESTED))
        elif why := self._why_untested(errors):
            notes.append(Note(why, topic=Topic.UNTESTED))
        return notes

    def _why_untested(self, errors: Errors | None) -> str:
        if errors and np.isnan(errors.values).any():
            return (
                "Some intervals are missing: the score is undefined when a tenth of the rows is "
                "left out."
            )
        if errors:
            return ""
        if self._panel:
            periods, horizon = counted(len(self.index), "period"), self._panel.horizon
            return f"There are no intervals: too few periods ({periods} at horizon {horizon})."
        return f"There are no intervals: {self._doubt}."
