"""Fitting and measuring fold by fold."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np

from shufflewise._data.confinement import bound_to_folds
from shufflewise._data.donors import draw_seeds
from shufflewise._data.features import Features
from shufflewise._data.sample import Sample
from shufflewise._data.twins import Twins
from shufflewise._folds.eval_sets import refuse_test_rows
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.refit import RefitEngine
from shufflewise._folds.splits import Fold, are_in_time, draw_folds
from shufflewise._folds.validation import Cut
from shufflewise._measure.effects import Tracer
from shufflewise._measure.finding import Measurement
from shufflewise._measure.held_out import HeldOut, Training, measure_held_out
from shufflewise._measure.job import Progress, unheard
from shufflewise._measure.options import Options
from shufflewise._models.forms import Estimator
from shufflewise._models.provenance import is_library_made
from shufflewise._result.summary import Measured, summarise
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import on_workers, threads

METHODS = ("shuffle", "conditional", "refit")


class Folding(NamedTuple):
    """The folds of some rows. They also serve for fewer columns of the same rows."""

    folds: list[Fold]
    cuts: list[Cut]
    seeds: list[int]
    bound_columns: frozenset[Hashable]
    setup: dict[str, str]
    """How the folds were drawn and cut, in words."""


@dataclass(frozen=True)
class Plan:
    """How to fit and measure over folds."""

    fitter: Fitter
    cv: Any
    method: str
    options: Options
    random_state: Any

    def __post_init__(self) -> None:
        engine = self._options_for_method.engine  # Bad options are refused before any fit.
        if self.method == "refit" and engine not in ("auto", "plain"):
            raise BadInput('method="refit" asks each new model itself, so engine must be "auto".')

    @property
    def _options_for_method(self) -> Options:
        return self.options.for_method(self.method, METHODS)

    def fold(self, sample: Sample) -> Folding:
        folds, how = draw_folds(self.cv, self.fitter.estimator, sample)
        seeds = draw_seeds(self.random_state, len(folds))
        cuts, how_stopped = self.fitter.cut(sample, self.cv, folds, seeds)
        bound: frozenset[Hashable] = frozenset()
        if self.method != "refit" and len(folds) > 1 and not sample.panel:
            bound = bound_to_folds(sample, [test for _, test in folds])
        setup = {"folds": how} | ({"early stopping": how_stopped} if how_stopped else {})
        return Folding(folds, cuts, seeds, bound, setup)

    def fit(self, sample: Sample, folding: Folding) -> list[Estimator]:
        """Return each fold's model, for a caller that has more use for them than one `run`."""
        models = []
        for number, cut in enumerate(folding.cuts):
            with _naming_fold(number), threads(self.options.n_jobs):
                models.append(self.fitter.fit(sample, cut))
        return models

    def run(
        self,
        sample: Sample,
        layers: Sequence[Features],
        twins: Twins | None = None,
        folding: Folding | None = None,
        models: Sequence[Estimator] = (),
    ) -> list[Any]:
        """Return a result for each layer of features, all from the same folds and fits."""
        folding = folding or self.fold(sample)
        folds = folding.folds
        fit_first = partial(self.fitter.fit, sample, folding.cuts[0])
        refuse_test_rows(self.fitter.params, sample, folds, fit_first)
        sample = replace(sample, notes=(*sample.notes, *self.fitter.notes(sample)))
        setup = self._options_for_method.described(self.fitter.estimator, self.random_state)
        setup |= folding.setup
        if self.method == "refit":
            setup["method"] = "refit"

        by_layer = zip(*self._measure_folds(sample, layers, folding, models), strict=True)
        measured = [
            Measured(measurements, sample, features, setup, are_in_time(folds))
            for measurements, features in zip(by_layer, layers, strict=True)
        ]
        measured[0].require_measurable()
        return [summarise(layer, twins) for layer in measured]

    def _measure_folds(
        self,
        sample: Sample,
        layers: Sequence[Features],
        folding: Folding,
        models: Sequence[Estimator],
    ) -> Iterator[list[Measurement]]:
        """Yield each fold's measurement of each layer, from `n_jobs` workers."""
        folds, cuts, seeds, bound, _ = folding
        is_refit = self.method == "refit"
        options = replace(self._options_for_method, n_folds=len(folds))
        if is_refit:
            options = replace(options, n_repeats=1)
        tracer = None
        if options.effects:
            tested = np.unique(np.concatenate([test for _, test in folds]))
            tracer = Tracer.over(sample, layers[0], tested)

        def measure_fold(number: int, options: Options, advance: Progress) -> list[Measurement]:
            train, test = folds[number]
            refit = partial(RefitEngine, self.fitter, sample, cuts[number]) if is_refit else None
            training = Training(sample, train, bound) if bound else None
            with _naming_fold(number), threads(options.n_jobs):
                model = models[number] if models else self.fitter.fit(sample, cuts[number])
                offsets = self.fitter.offsets(sample.n_given)
                held = HeldOut(model, sample.take(test), seeds[number], offsets, refit, training)
                found = measure_held_out(held, layers, options, advance)
                if tracer:
                    found[0] = tracer.added_to(found[0], model, options, offsets)
                return found

        with options.progress_bar(len(folds)) as bar:
            if joblib.effective_n_jobs(options.n_jobs) == 1:
                yield from (measure_fold(n, options, bar.update) for n in range(len(folds)))
                return
            # The user's own code, such as a callback, may keep state that no copy separates.
            parts = (self.fitter.estimator, dict(self.fitter.params), options.scoring)
            prefer = "threads" if is_library_made(parts) else None
            tasks = [(number, replace(options, n_jobs=1), unheard) for number in range(len(folds))]
            with closing(on_workers(measure_fold, tasks, options.n_jobs, prefer)) as results:
                for result in results:  # A worker may be another process, so it reports nothing.
                    bar.update(1)
                    yield result


@contextmanager
def _naming_fold(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = BadInput if isinstance(error, BadInput) else ValueError
        raise kind(f"In fold {number}: {error}") from error
