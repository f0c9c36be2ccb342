"""Measuring one model on held-out rows that are in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shufflewise._data.donors import Donors, subsample
from shufflewise._data.features import Features, positions, varying
from shufflewise._data.sample import Sample
from shufflewise._inference.blocks import Blocks
from shufflewise._inference.neighbours import run_length
from shufflewise._measure.finding import Drops, Finding, Measurement
from shufflewise._measure.job import Progress, unheard
from shufflewise._measure.method import EngineMaker, Part, measure
from shufflewise._measure.options import Options
from shufflewise._measure.scoring import Scoring, read_scoring
from shufflewise._measure.tallies import Dealer
from shufflewise._models.columns import as_trained, query_columns
from shufflewise._models.impurity import shares_of
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.threads import stop_if_abandoned

FEATURES_AT_ONCE = 2**14
"""Until its noise is worked out, each holds about 200 sums."""
SKILL_REPEATS = 5
"""Shuffles of all the features at once, to judge skill beyond an offset. More add little."""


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
    part = _prepare(held_out, options, n_features=len(layers[0]))
    sample, columns = part.sample, [positions(part.sample.table, layer) for layer in layers]
    moved = [varying(sample.table, layer, sample.strata) for layer in layers]
    batches = [batch for layer, each in enumerate(moved) for batch in _in_batches(layer, each)]
    found = list(_measure_batches(part, batches, columns, options, advance))
    gains = (
        {}
        if held_out.offsets is None
        else _gains_over_offsets(part, found[0], held_out.seed, options)
    )

    measurements = []
    for layer, features in enumerate(columns):
        own = [each for each in found if each.batch.layer == layer]
        places, findings = [each.batch.places for each in own], {}
        for name in part.scoring.scores:
            joined = Finding.side_by_side(
                [each.findings[name] for each in own], places, len(features)
            )
            findings[name] = replace(
                joined, gain_over_chance=gains.get(name, joined.gain_over_chance)
            )
        measurements.append(
            Measurement(
                findings,
                is_several=part.scoring.is_several,
                wants_intervals=bool(options.intervals),
                moved=moved[layer],
                impurity=shares_of(held_out.estimator, sample.table, features),
                engines={name: why for each in own for name, why in each.engines.items()},
                rows=sample.origin,
            )
        )
    return measurements


def _prepare(held_out: HeldOut, options: Options, n_features: int) -> Part:
    stream = np.random.RandomState(held_out.seed)
    sample = subsample(held_out.sample, options.max_samples, stream)
    offsets = None if held_out.offsets is None else held_out.offsets[sample.origin]
    predictor = Predictor(held_out.estimator, offsets)
    sample = _as_trained(sample, predictor)
    scoring = read_scoring(options.scoring, predictor, sample)
    n_splits = 1 if sample.units is None else len(sample.unit_rows())
    options.require_room(n_features, n_splits * len(scoring.scores))
    if held_out.make_engine:
        donors = Donors.given(sample.table, sample.rows[None])
    else:
        donors = Donors.drawn(sample, sample.table.n_rows, options.n_repeats, stream)
    deal = _dealer(sample, scoring, donors)
    return Part(predictor, sample, scoring, donors, deal, make_engine=held_out.make_engine)


def _as_trained(sample: Sample, predictor: Predictor) -> Sample:
    queries = query_columns(predictor.estimator, sample.table)
    table = as_trained(predictor.expected, sample.table, sample.label_columns, queries)
    return replace(sample, table=table)


def _dealer(sample: Sample, scoring: Scoring, donors: Donors) -> Dealer:
    def deal(most: int, baseline: Array) -> Blocks:
        run = 1
        if sample.groups is None:
            run = run_length(scoring.target.values, baseline, sample.consecutive)
        return Blocks.deal(sample, donors.table.n_rows - sample.table.n_rows, most, run)

    return deal


def _in_batches(layer: int, is_wanted: Array) -> list[_Batch]:
    """There is always one, since the baseline is wanted even where no feature can move."""
    places = np.flatnonzero(is_wanted)
    return [_Batch(layer, places[some]) for some in cut(max(1, len(places)), FEATURES_AT_ONCE)]


def _measure_batches(
    part: Part,
    batches: list[_Batch],
    layers: list[list[Columns]],
    options: Options,
    advance: Progress,
) -> Iterator[_Found]:
    # An empty batch shuffles a feature that has no columns.
    features = [[layers[layer][j] for j in places] or [()] for layer, places in batches]
    n_features = sum(map(len, features))
    results = measure(part, features, options, lambda done: advance(done / n_features))
    for batch, sums in zip(batches, results, strict=True):
        yield _Found(batch, sums.findings(), sums.engines)


def _gains_over_offsets(part: Part, found: _Found, seed: int, options: Options) -> dict[str, Drops]:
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
    return {
        name: replace(each.drops, values=each.drops.values.mean(axis=2, keepdims=True))
        for name, each in sums.findings().items()
    }
