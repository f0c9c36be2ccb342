"""The score of a way of choosing columns, on rows that had no part in the choice."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from shufflewise._data.sample import Sample
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.plan import Plan
from shufflewise._folds.splits import classifies
from shufflewise._folds.validation import Cut
from shufflewise._measure.held_out import HeldOut, measure_held_out
from shufflewise._utils.threads import threads


def nested_score(
    plan: Plan,
    sample: Sample,
    choose: Callable[[Sample], Collection[Hashable]],
    fitter_for: Callable[[Sequence[Hashable]], Fitter] | None = None,
) -> float:
    """Choose and fit on each fold's training rows, and score on its test rows.

    The folds and the averaging are those of `plan.run`, so the score compares with its baseline.

    Args:
        plan: The outer folds, the model and one score.
        sample: All the rows.
        choose: From training rows to the names of the columns to keep. If it keeps none, the fold
            scores a model without features.
        fitter_for: The model for those columns, if the plan's own cannot take just any.
    """
    options = replace(plan.options, n_repeats=1, intervals=False, engine="plain")
    scores = []
    folding = plan.fold(sample)
    for number, (train, test) in enumerate(folding.folds):
        kept, chosen, cut = set(choose(sample.take(train))), sample, folding.cuts[number]
        if names := [name for name in sample.table.names if name in kept]:
            columns = [sample.table.position(name, "features") for name in names]
            chosen = sample.with_columns(columns)
            fitter = fitter_for(names) if fitter_for else plan.fitter
        else:
            blind = DummyClassifier() if classifies(plan.fitter.estimator) else DummyRegressor()
            fitter, cut = Fitter(blind, {}), Cut(train)
        with threads(options.n_jobs):
            model, offsets = fitter.fit(chosen, cut), fitter.offsets(sample.n_given)
            held = HeldOut(model, chosen.take(test), 0, offsets)
            [measured] = measure_held_out(held, [{}], options)
        [finding] = measured.findings.values()
        scores.append(pd.Series(finding.baselines, finding.splits if sample.panel else [number]))
    # A period that several folds test counts once.
    return float(pd.concat(scores).groupby(level=0).mean().mean())
