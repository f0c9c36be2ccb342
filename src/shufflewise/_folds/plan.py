"""Fitting and measuring fold by fold."""

from collections.abc import Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib

from shufflewise._data.confinement import bound_to_folds
from shufflewise._data.donors import draw_seeds
from shufflewise._data.features import Features
from shufflewise._data.sample import Labels, Sample
from shufflewise._data.twins import Twins
from shufflewise._folds.eval_sets import refuse_test_rows
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.refit import RefitEngine
from shufflewise._folds.splits import Fold, draw_folds
from shufflewise._measure.finding import Measurement
from shufflewise._measure.held_out import HeldOut, Training, measure_held_out
from shufflewise._measure.job import Progress, unheard
from shufflewise._measure.options import Options
from shufflewise._models.provenance import is_library_made
from shufflewise._result.summary import require_measurable, summarise
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import on_workers, threads
from shufflewise._utils.wording import quoted


@dataclass(frozen=True)
class Plan:
    """How to fit and measure over folds."""

    fitter: Fitter
    cv: Any
    method: str
    options: Options
    labels: Labels
    random_state: Any

    def __post_init__(self) -> None:
        if self.method not in ("shuffle", "refit"):
            raise BadInput(f'method must be "shuffle" or "refit", not {quoted(self.method)}.')
        if self.method == "refit" and self.options.engine not in ("auto", "plain"):
            raise BadInput('method="refit" asks each new model itself, so engine must be "auto".')

    def run(
        self, sample: Sample, layers: Sequence[Features], twins: Twins | None = None
    ) -> list[Any]:
        """Return a result for each layer of features, all from the same folds and fits."""
        folds, how = draw_folds(self.cv, self.fitter.estimator, sample)
        refuse_test_rows(self.fitter.params, sample, folds, self.fitter.fit)
        if self.fitter.offsets(sample.n_given) is not None:
            note = (
                "The offset counts in every prediction and is never shuffled. Skill, and chance, "
                "are judged by what the features add to it."
            )
            sample = replace(sample, notes=(*sample.notes, note))
        jobs = list(enumerate(zip(folds, draw_seeds(self.random_state, len(folds)), strict=True)))
        options = replace(self.options, n_folds=len(folds))
        if self.method == "refit":
            options = replace(options, n_repeats=1)
        bound: frozenset[Hashable] = frozenset()
        if self.method == "shuffle" and len(folds) > 1 and not sample.panel:
            bound = bound_to_folds(sample, [test for _, test in folds])
        measured = []
        with options.progress_bar(len(folds)) as bar:
            if joblib.effective_n_jobs(options.n_jobs) == 1:
                work = partial(self._fold, sample, layers, bound, options, bar.update)
                measured = [work(number, *job) for number, job in jobs]
            else:  # A worker may be in another process, so only whole folds are reported.
                work = partial(
                    self._fold, sample, layers, bound, replace(options, n_jobs=1), unheard
                )
                # The user's own code, such as a callback, may keep state that no copy separates.
                parts = self.fitter.estimator, dict(self.fitter.params), options.scoring
                prefer = "threads" if is_library_made(parts) else None
                tasks = ((number, *job) for number, job in jobs)
                with closing(on_workers(work, tasks, options.n_jobs, prefer)) as results:
                    for result in results:
                        measured.append(result)
                        bar.update(1)

        require_measurable([fold[0] for fold in measured], sample, layers[0])
        setup = options.described(self.fitter.estimator, self.random_state) | {"folds": how}
        setup |= {"method": "refit"} if self.method == "refit" else {}
        if sample.weights is not None and not self.fitter.takes_weights:
            note = "The model's fit takes no weights, so they count in the score only."
            sample = replace(sample, notes=(*sample.notes, note))
        is_in_time = all(train.max() < test.min() for train, test in folds)
        return [
            summarise(layer, sample, features, setup, twins, is_in_time=is_in_time)
            for layer, features in zip(zip(*measured, strict=True), layers, strict=True)
        ]

    def _fold(
        self,
        sample: Sample,
        layers: Sequence[Features],
        bound_columns: frozenset[Hashable],
        options: Options,
        advance: Progress,
        number: int,
        fold: Fold,
        seed: int,
    ) -> list[Measurement]:
        train, test = (sample.take(rows) for rows in fold)
        refit = (
            partial(RefitEngine, self.fitter, sample, fold[0]) if self.method == "refit" else None
        )
        try:
            with threads(options.n_jobs):
                model, offsets = self.fitter.fit(train), self.fitter.offsets(sample.n_given)
                training = Training(sample, fold[0], bound_columns) if bound_columns else None
                held_out = HeldOut(model, test, seed, offsets, refit, training)
                return measure_held_out(held_out, layers, options, advance)
        except ValueError as error:
            kind = BadInput if isinstance(error, BadInput) else ValueError
            raise kind(f"In fold {number}: {error}") from error
