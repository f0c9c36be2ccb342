"""Measuring one model on held-out rows that are in memory."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.conditional import Matching
from shufflewise._data.donors import DONORS_PER_BATCH, Donors, subsample
from shufflewise._data.features import Features, positions, varying
from shufflewise._data.sample import Sample
from shufflewise._inference.blocks import Blocks
from shufflewise._inference.neighbours import run_length
from shufflewise._measure.finding import Finding, Measurement
from shufflewise._measure.job import Progress, unheard
from shufflewise._measure.method import EngineMaker, Part, measure
from shufflewise._measure.options import Options
from shufflewise._measure.reach import scaled_up
from shufflewise._measure.scoring import Scoring, read_scoring
from shufflewise._measure.tallies import Dealer
from shufflewise._models.columns import as_trained, query_columns
from shufflewise._models.impurity import shares_of
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.threads import stop_if_abandoned

FEATURES_AT_ONCE = 2**14
"""Until its noise is worked out, each holds about 200 sums."""
SEGMENT_FEATURES_AT_ONCE = 2**17
"""Segments times features. Their sums then take 200 MB."""
SKILL_REPEATS = 5
"""Shuffles of all the features at once, to judge skill beyond an offset. More add little."""


class Training(NamedTuple):
    """A fold's training rows. They lend their values to columns that are bound to the folds."""

    sample: Sample
    """The rows of all the folds."""
    rows: Array
    bound_columns: frozenset[Hashable]


@dataclass(frozen=True)
class HeldOut:
    """A fitted model, and rows that it has not seen."""

    estimator: Any
    sample: Sample
    seed: int
    offsets: Array | None = None
    """For each of the caller's rows, if the model was fitted from offsets."""
    make_engine: EngineMaker | None = None
    """Set for a refit, in which each row stays its own donor."""
    training: Training | None = None


class _Batch(NamedTuple):
    layer: int
    places: Array
    """Those of its features within the layer."""


class _Found(NamedTuple):
    batch: _Batch
    findings: dict[str, Finding]
    engines: dict[str, str]


def measure_held_out(
    held_out: HeldOut, layers: Sequence[Features], options: Options, advance: Progress = unheard
) -> list[Measurement]:
    """Measure each layer of features. Layers may share columns, as twins and their cluster do."""
    stop_if_abandoned()  # A fold's fit may have outlasted its caller.
    stream = np.random.RandomState(held_out.seed)
    part = _prepare(held_out, options, stream, layers)
    columns = [positions(part.sample.table, layer) for layer in layers]
    is_bound = [_are_bound(layer, held_out.training) for layer in layers]
    work = [(part, _in_batches(part, layers, [~each for each in is_bound]))]
    if held_out.training and any(each.any() for each in is_bound):
        wider = _with_training_donors(part, held_out.training, options, stream, layers)
        work.append((wider, _in_batches(wider, layers, is_bound)))
    start = perf_counter()
    found = list(_measure_batches(work, columns, options, advance))
    seconds = perf_counter() - start
    gains = {}
    if held_out.offsets is not None:
        gains = _gains_over_offsets(part, found[0], held_out.seed, options)

    measurements = []
    for layer, features in enumerate(columns):
        own = [each for each in found if each.batch.layer == layer]
        moved = np.zeros(len(features), bool)
        moved[np.concatenate([each.batch.places for each in own])] = True
        findings = _side_by_side(own, len(features), gains)
        if matched := next(iter(findings.values())).matched:
            moved = matched.share_moved > 0
        measurements.append(
            Measurement(
                findings,
                is_several=part.scoring.is_several,
                wants_intervals=bool(options.intervals),
                moved=moved,
                is_bound=is_bound[layer],
                impurity=shares_of(held_out.estimator, part.sample.table, features),
                engines={name: why for each in own for name, why in each.engines.items()},
                rows=part.sample.origin,
                seconds=seconds,
            )
        )
    return measurements


def _prepare(
    held_out: HeldOut, options: Options, stream: np.random.RandomState, layers: Sequence[Features]
) -> Part:
    sample = subsample(held_out.sample, options.max_samples, stream)
    offsets = None if held_out.offsets is None else held_out.offsets[sample.origin]
    predictor = Predictor(held_out.estimator, offsets)
    sample = _as_trained(sample, predictor)
    scoring = read_scoring(options.scoring, predictor, sample)
    n_splits = 1 if sample.units is None else len(sample.unit_rows())
    n_splits *= 1 + len(sample.segmenting.labels if sample.segmenting else ())
    options.require_room(len(layers[0]), n_splits * len(scoring.scores))
    if held_out.make_engine:
        donors = replace(Donors.given(sample.table, sample.rows[None]), strata=sample.strata)
    else:
        donors = _donors(sample, sample.table.n_rows, options, stream, layers)
    deal = _dealer(sample, scoring, donors)
    return Part(predictor, sample, scoring, donors, deal, make_engine=held_out.make_engine)


def _as_trained(sample: Sample, predictor: Predictor) -> Sample:
    queries = query_columns(predictor.estimator, sample.table)
    table = as_trained(predictor.expected, sample.table, sample.label_columns, queries)
    labels = (sample.table.names[j] for j in sample.label_columns)
    places = tuple(table.position(name, "X") for name in labels if name in table)
    return replace(sample, table=table, label_columns=places)


def _donors(
    source: Sample,
    n_scored: int,
    options: Options,
    stream: np.random.RandomState,
    layers: Sequence[Features],
) -> Donors:
    if not options.is_conditional:
        return Donors.drawn(source, n_scored, options.n_repeats, stream)
    features = dict.fromkeys(each for layer in layers for each in positions(source.table, layer))
    matching = Matching(source, n_scored, list(features), stream, options.n_folds)
    return Donors.matched(source, options.n_repeats, matching)


def _dealer(sample: Sample, scoring: Scoring, donors: Donors) -> Dealer:
    def deal(most: int, baseline: Array) -> Blocks:
        run = 1
        if sample.groups is None:
            run = run_length(scoring.target.values, baseline, sample.consecutive)
        return Blocks.deal(sample, donors.table.n_rows - sample.table.n_rows, most, run)

    return deal


def _are_bound(features: Features, training: Training | None) -> Array:
    if not training:
        return np.zeros(len(features), bool)
    return np.array([not training.bound_columns.isdisjoint(each) for each in features.values()])


def _with_training_donors(
    part: Part,
    training: Training,
    options: Options,
    stream: np.random.RandomState,
    layers: Sequence[Features],
) -> Part:
    scored = pd.Index(training.sample.origin).get_indexer(part.sample.origin)
    source = _as_trained(training.sample.take(np.append(scored, training.rows)), part.predictor)
    donors = _donors(source, len(scored), options, stream, layers)
    return replace(part, donors=donors, deal=_dealer(part.sample, part.scoring, donors))


def _in_batches(part: Part, layers: Sequence[Features], are_wanted: list[Array]) -> list[_Batch]:
    """Leave out what these donors cannot move. Each layer still gets a batch, for the baseline."""
    batches, size, donors = [], FEATURES_AT_ONCE, part.donors
    if segmenting := part.sample.segmenting:
        size = min(size, SEGMENT_FEATURES_AT_ONCE // len(segmenting.labels))
    if donors.matching:
        size = min(size, max(1, DONORS_PER_BATCH // (donors.n_repeats * donors.table.n_rows)))
    for layer, features in enumerate(layers):
        wanted = np.flatnonzero(are_wanted[layer])
        own = dict(compress(features.items(), are_wanted[layer]))
        places = wanted[np.flatnonzero(varying(donors.table, own, donors.strata))]
        batches += [_Batch(layer, places[some]) for some in cut(max(1, len(places)), size)]
    return batches


def _measure_batches(
    work: list[tuple[Part, list[_Batch]]],
    layers: list[list[Columns]],
    options: Options,
    advance: Progress,
) -> Iterator[_Found]:
    n_features = sum(max(1, len(batch.places)) for _, batches in work for batch in batches)
    for part, batches in work:
        # An empty batch shuffles a feature that has no columns.
        features = [[layers[layer][j] for j in places] or [()] for layer, places in batches]
        results = measure(part, features, options, lambda done: advance(done / n_features))
        for batch, columns, sums in zip(batches, features, results, strict=True):
            findings = sums.findings()
            if matching := part.donors.matching:
                findings = {
                    name: scaled_up(each, matching, columns, part.sample)
                    for name, each in findings.items()
                }
            yield _Found(batch, findings, sums.engines)


def _side_by_side(found: list[_Found], size: int, gains: dict[str, Finding]) -> dict[str, Finding]:
    places, findings = [each.batch.places for each in found], {}
    for name in found[0].findings:
        joined = Finding.side_by_side([each.findings[name] for each in found], places, size)
        findings[name] = joined.with_gains_from(gains[name]) if name in gains else joined
    return findings


def _gains_over_offsets(
    part: Part, found: _Found, seed: int, options: Options
) -> dict[str, Finding]:
    """Offsets alone beat a constant, so skill is what is lost when all else is shuffled at once."""
    sample = part.sample
    scores = {
        name: part.scoring.scores[name]
        for name, each in found.findings.items()
        if each.gain_over_chance
    }
    if not scores:
        return {}
    donors = Donors.drawn(sample, sample.table.n_rows, SKILL_REPEATS, np.random.RandomState(seed))
    part = replace(
        part, scoring=replace(part.scoring, scores=scores), donors=donors, make_engine=None
    )
    [sums] = measure(part, [[tuple(range(len(sample.table.names)))]], options)
    return sums.findings()
