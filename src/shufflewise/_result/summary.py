"""From what each held-out set showed to one result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from shufflewise._data.confinement import confined_to_strata
from shufflewise._data.features import Features, varying
from shufflewise._data.sample import Sample
from shufflewise._data.twins import Twins
from shufflewise._inference.rarity import too_rare
from shufflewise._measure.finding import Measurement
from shufflewise._metrics.base import Scale
from shufflewise._result import notes as noting
from shufflewise._result.comparison import Comparison
from shufflewise._result.effects import with_effects
from shufflewise._result.importance import Importance, feature_index
from shufflewise._result.segments import split_by_segment, stuck_in
from shufflewise._result.splits import Splits
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import BadInput

NOTICEABLE_SECONDS = 2
"""After a quicker job, nobody wonders why the plain engine ran."""


@dataclass(frozen=True)
class Measured:
    """What one or more held-out sets showed of some features."""

    folds: Sequence[Measurement]
    sample: Sample
    features: Features
    setup: dict[str, str]
    is_in_time: bool = False
    """Whether each fold's test rows come after its training rows."""

    @property
    def is_refit(self) -> bool:
        return self.setup["method"] == "refit"

    @property
    def moved(self) -> Array:
        """Whether the shuffle could change each feature, in any fold."""
        return np.asarray(np.any([fold.moved for fold in self.folds], axis=0))

    @property
    def share_moved(self) -> Array | None:
        """For conditional donors, the share of rows in which each feature could be swapped."""
        shares = [fold.matched.share_moved for fold in self.folds if fold.matched]
        return np.mean(shares, axis=0) if shares else None

    @property
    def is_determined(self) -> Array:
        """Whether the other columns determine each feature, and no fold could move it."""
        found = [fold.matched.is_determined for fold in self.folds if fold.matched]
        return np.asarray(np.any(found, axis=0) & ~self.moved)

    def unmeasured(self) -> Array:
        """Return whether each feature varies, though no shuffle could move it."""
        is_stuck = ~self.moved
        return is_stuck & varying(self.sample.table, self.features) if is_stuck.any() else is_stuck

    def require_measurable(self) -> None:
        if not self.moved.any() and self.unmeasured().any() and not self.is_determined.any():
            if self.share_moved is not None:
                raise BadInput(
                    "No feature can be measured: no rows are alike enough to swap values. Use more "
                    'rows or wider strata (within, period), or method="shuffle".'
                )
            raise BadInput(
                "No feature can be measured: the rows that may swap values all have the same ones. "
                "Use wider strata (within, period) or larger folds."
            )


def summarise(
    measured: Measured, twins: Twins | None = None, n_rows: int = 0
) -> Importance | Comparison:
    """`n_rows` is the size of the table, where the sample is only a part of it."""
    sample = measured.sample
    is_unmeasured = measured.unmeasured()
    is_confined = np.zeros_like(is_unmeasured)
    if not measured.is_refit:
        is_confined = confined_to_strata(sample, measured.features) & ~is_unmeasured
    results = {}
    for score in measured.folds[0].findings:
        result = replace(
            _averaged(measured, score), _unmeasured=is_unmeasured, _confined=is_confined
        )
        twins = twins or noting.twins_among(sample, measured.features, result.importances_mean)
        notes = [*sample.notes, *result.notes, *noting.on_features(result, twins)]
        if sample.segmenting:
            result = replace(result, segments=_by_segment(measured, score, result))
        n_scored = n_rows or result.n_rows
        results[score] = replace(result, notes=notes, twins=twins.association, n_rows=n_scored)
        if curves := [fold.curves for fold in measured.folds if fold.curves]:
            results[score] = with_effects(results[score], curves)
    return (
        Comparison(results, kind="score") if measured.folds[0].is_several else results.popitem()[1]
    )


def _by_segment(measured: Measured, score: str, whole: Importance) -> Comparison:
    """Notes on the features are those of the whole, and are not repeated."""
    segments, notes = split_by_segment(measured.folds, score, measured.sample)
    results = {}
    for each in segments:
        shares = pd.Series(each.shares, each.numbers)
        result = _averaged(replace(measured, folds=each.folds), score, shares)
        is_unmeasured = whole._unmeasured
        if not measured.is_refit:
            is_stuck = stuck_in(each.rows, measured.sample, measured.features, result.importances)
            if result._share_moved is not None:
                is_stuck |= measured.moved & (result._share_moved == 0)
            is_unmeasured = is_unmeasured | is_stuck
        results[each.label] = replace(
            result,
            n_rows=each.n_rows,
            notes=[*each.notes, *result.notes],
            _unmeasured=is_unmeasured,
            _confined=whole._confined,
        )
    return Comparison(results, kind="segment", notes=notes)


def _averaged(measured: Measured, score: str, shares: pd.Series | None = None) -> Importance:
    """Return one score's means over the folds or periods, with their errors and its own notes."""
    folds, sample, features = measured.folds, measured.sample, measured.features
    splits = Splits(folds, score, sample, measured.is_in_time, shares)
    findings = splits.findings
    baselines = splits.join([finding.baselines for finding in findings])
    drops, errors = splits.estimate([finding.drops for finding in findings])
    scale = Scale.mean([each.scale for each in findings], [len(each.splits) for each in findings])
    notes = [*noting.on_binning(score, findings[0].binning_error), *splits.notes(errors)]
    notes += sorted({remark for finding in findings for remark in finding.remarks})

    if errors and findings[0].is_by_class and measured.is_refit and not sample.panel:
        changes_something = errors.values > 0
        is_rare = too_rare(sample, features, splits.is_counted) & changes_something
        errors = errors.without(is_rare)
        notes += noting.on_rare(list(compress(features, is_rare)))

    is_bound = folds[0].is_bound & measured.moved
    if is_bound.any():
        errors = errors and errors.resting_on_folds(drops.mean(axis=2), is_bound, splits.reuse)
        if errors and not findings[0].is_mean_loss:
            # Values from other folds upset a fold's ranking, whether the feature helps or not.
            errors = errors.without(is_bound)
        is_untested = bool(errors and np.isnan(errors.values[is_bound]).all())
        notes.append(noting.on_bound(list(compress(features, is_bound)), is_untested))

    gains = None
    if all(each.gain_over_chance for each in findings):
        by_fold = [each.gain_over_chance for each in findings if each.gain_over_chance]
        by_split, gain_errors = splits.estimate(by_fold)
        gains = by_split.ravel()
        notes += noting.on_skill(
            score,
            float(splits.mean(baselines)),
            scale.perfect,
            float(splits.mean(gains)),
            gain_errors,
            sample,
        )

    if scale.sign < 0:
        baselines, drops = 0 - baselines, 0 - drops  # Unlike negation, this leaves 0 unsigned.
    if sample.panel and gains is None:  # Only a scorer that is not built in has no chance level.
        notes += noting.on_idle_scorer(score, baselines, drops)
    baseline_errors = splits.errors(baselines[:, None], []) if sample.panel else None
    impurities = [fold.impurity for fold in folds if fold.impurity is not None]
    return Importance(
        importances=splits.mean(drops),
        feature_names=list(features),
        scoring=score,
        engine=" and ".join(sorted({name for fold in folds for name in fold.engines})),
        engine_reason=max(reason for fold in folds for reason in fold.engines.values()),
        by_split=pd.DataFrame(drops.mean(axis=2), splits.index, feature_index(list(features))),
        baseline_by_split=pd.Series(baselines, splits.index, name=score),
        baseline_std_error=float(baseline_errors.values[0]) if baseline_errors else np.nan,
        n_rows=int(splits.is_scored.sum()),
        notes=notes,
        setup=measured.setup,
        _errors=errors,
        _took_long=sum(fold.seconds for fold in folds) >= NOTICEABLE_SECONDS,
        _gains=gains,
        _split_weights=splits.weights,
        _bound=is_bound,
        _share_moved=measured.share_moved,
        _determined=measured.is_determined,
        _impurity=np.mean(impurities, axis=0) if len(impurities) == len(folds) else None,
    )
