"""The method on one set of held-out rows: score, shuffle, score again, average."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, zip_longest
from typing import Any

import numpy as np

from shufflewise._data.donors import Donors, subsample
from shufflewise._data.features import Features, positions, varying
from shufflewise._data.sample import Sample
from shufflewise._engines import choose_engine
from shufflewise._engines.base import Engine
from shufflewise._engines.plain import PlainEngine
from shufflewise._measure.drops import sampled_drops
from shufflewise._measure.exact import exact_drops
from shufflewise._measure.finding import Finding, Measurement
from shufflewise._measure.job import Job, unheard
from shufflewise._measure.options import Options
from shufflewise._measure.scoring import read_scoring
from shufflewise._measure.tallies.base import Drops
from shufflewise._models.columns import as_trained, query_columns
from shufflewise._models.impurity import shares_of
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.threads import stop_if_abandoned

# Shuffles of all the features at once, to judge skill beyond an offset. More add little.
SKILL_REPEATS = 5


def measure(
    estimator: Any,
    sample: Sample,
    layers: Sequence[Features],
    options: Options,
    seed: int,
    advance: Callable[[float], object],
    refit: Callable[..., Engine] | None = None,
    offsets: Array | None = None,
) -> list[Measurement]:
    """Measure each layer of features on one held-out set. `summarise` then averages.

    `offsets` has a row for each of the caller's, if the model was fitted from offsets.
    """
    stop_if_abandoned()  # A fold's fit may have outlasted its caller.
    stream = np.random.RandomState(seed)
    sample = subsample(sample, options.max_samples, stream)
    predictor = Predictor(estimator, None if offsets is None else offsets[sample.origin])
    queries = query_columns(estimator, sample.table)
    table = as_trained(predictor.expected, sample.table, sample.label_columns, queries)
    sample = replace(sample, table=table)

    # Score the rows as they are.
    scoring = read_scoring(options.scoring, predictor, sample)
    if refit:
        engine = refit(predictor, sample, scoring.responses)
    else:
        n_calls = options.n_calls(sum(map(len, layers)))
        engine = choose_engine(
            options.engine, predictor, table, scoring.responses, n_calls, scoring.target.values
        )
    tallies = scoring.start_tallies(engine.baseline, sample, options.intervals)
    options.require_room(len(layers[0]), sum(len(tally.splits) for tally in tallies.values()))

    # Shuffle. In a refit each row stays its own donor, and exact mode takes them all.
    donors: Array | Donors = sample.rows[None]
    if not refit and options.n_repeats != "exact":
        donors = Donors(sample, options.n_repeats, stream)

    edges = {}
    if offsets is not None and any(tally.edge for tally in tallies.values()):
        shuffler = PlainEngine(predictor, table, scoring.responses) if refit else engine
        edges = _edges_over_offsets(Job(shuffler, tallies, sample, options.n_jobs), seed)

    # Score again, for each feature that the shuffle can move.
    def score_again(features: Features, heard: Callable[[float], object]) -> Measurement:
        job = Job(engine, tallies, sample, options.n_jobs, heard)
        groups, moved = positions(table, features), varying(table, features, sample.strata)
        drops = []
        if moving := list(compress(groups, moved)):
            is_exact = options.n_repeats == "exact"
            drops = exact_drops(job, moving) if is_exact else sampled_drops(job, moving, donors)
        findings = {
            name: Finding.of(tallies[name], each, moved, len(donors))
            for name, each in zip_longest(tallies, drops)
        }
        findings |= {name: replace(findings[name], edge=edge) for name, edge in edges.items()}
        return Measurement(
            findings,
            is_several=scoring.is_several,
            wants_intervals=bool(options.intervals),
            moved=moved,
            impurity=shares_of(estimator, table, groups),
            engine=engine.name,
            engine_reason=engine.reason,
            rows=sample.origin,
        )

    return [score_again(layers[0], advance), *(score_again(more, unheard) for more in layers[1:])]


def _edges_over_offsets(job: Job, seed: int) -> dict[str, Drops]:
    """Offsets alone beat a constant, so skill is what is lost when all else is shuffled at once."""
    skilled = {name: tally for name, tally in job.tallies.items() if tally.edge}
    everything = tuple(range(len(job.sample.table.names)))
    donors = Donors(job.sample, SKILL_REPEATS, np.random.RandomState(seed))
    drops = sampled_drops(replace(job, tallies=skilled), [everything], donors)
    return {
        name: replace(each, values=each.values.mean(axis=2, keepdims=True))
        for name, each in zip(skilled, drops, strict=True)
    }
