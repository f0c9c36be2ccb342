"""What a worker does with one partition. It returns sums, never predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array
from shufflewise._distributed.census import Census, Columns, draw_tickets, with_categories
from shufflewise._distributed.sums import PartTarget, Summed
from shufflewise._drops import add_up, sampled_drops
from shufflewise._engines import choose_engine
from shufflewise._finding import Finding
from shufflewise._groups import Features, positions, varying
from shufflewise._job import Job
from shufflewise._metrics.base import Target
from shufflewise._models.predictor import Predictor
from shufflewise._options import Options
from shufflewise._sample import Labels, Sample, read_sample
from shufflewise._scoring import read_scoring
from shufflewise._shuffles import draw_donors
from shufflewise._table import as_table

ANY_SIZE = 10**12  # The choice of engine must not depend on what a worker has loaded before.


@dataclass(frozen=True)
class Brief:
    """All that a worker needs. It is sent to each of them once."""

    estimator: Any
    inputs: list[Hashable]
    features: Features
    columns: Columns
    options: Options
    census: Census
    seed: int
    whole: Target
    summed: dict[str, Summed]
    periods: pd.Series
    """The position in time of each period that is scored."""


@dataclass(frozen=True)
class Share:
    """What some partitions showed."""

    sums: list[list[Array]]
    """By score."""
    panels: list[dict[str, Finding]]
    moved: Array
    engines: dict[str, str]
    """With the reason for each."""


def measure_partition(part: pd.DataFrame, number: int, brief: Brief) -> Share | None:
    columns = brief.columns
    if columns.period is not None:
        part = part[part[columns.y].notna() & part[columns.period].isin(brief.periods.index)]
    if part.empty:
        return None
    part = with_categories(part, brief.census.categories)
    stream = np.random.RandomState(np.random.SeedSequence([brief.seed, number]).generate_state(1))
    return (
        _by_sums(part, number, brief, stream)
        if columns.period is None
        else _by_period(part, brief, stream)
    )


def _by_sums(part: pd.DataFrame, number: int, brief: Brief, stream: np.random.RandomState) -> Share:
    columns, n_rows, n_repeats = brief.columns, len(part), brief.options.n_repeats
    weights, y = columns.weights(part), part[columns.y].to_numpy()
    labels = _random_labels(part, columns, draw_tickets(brief.seed, number, n_rows))
    sample = Sample(as_table(part[brief.inputs], 1), y, np.arange(n_rows), n_rows, weights)
    if columns.within is None:
        # The donors are rows from the whole table's pool, set after the partition's own.
        drawn = brief.census.donors(number, n_repeats, stream)
        is_guest = np.bincount(drawn.ravel()) > 0
        guests, donors = np.flatnonzero(is_guest), n_rows + (np.cumsum(is_guest) - 1)[drawn]
        pool = brief.census.pool.take(guests)
        table = as_table(pd.concat([part[brief.inputs], pool[brief.inputs]], ignore_index=True))
        labels = np.append(labels, _random_labels(pool, columns, brief.census.tickets[guests]))
        moved = np.ones(len(brief.features), bool)
    else:
        table, strata = sample.table, pd.factorize(part[columns.within], use_na_sentinel=False)[0]
        donors = draw_donors(replace(sample, strata=strata), n_repeats, stream)
        moved = varying(table, brief.features, strata)

    responses = {each.metric.response for each in brief.summed.values()}
    engine = choose_engine(
        brief.options.engine, Predictor(brief.estimator), table, responses, ANY_SIZE
    )
    target = PartTarget(y, y, weights, brief.whole.classes, brief.whole)
    tallies = {
        name: each.tally(target, engine.baseline[each.metric.response][:n_rows], labels)
        for name, each in brief.summed.items()
    }
    added = add_up(Job(engine, tallies, sample), positions(table, brief.features), donors)
    sums = [
        brief.summed[name].collect(tally, donors, *each)
        for (name, tally), each in zip(tallies.items(), added, strict=True)
    ]
    return Share(sums, [], moved, {engine.name: engine.reason})


def _random_labels(rows: pd.DataFrame, columns: Columns, tickets: Array) -> Array:
    """Return a large number for each row, the same for a group in whichever partition."""
    keys = tickets if columns.groups is None else rows[columns.groups].to_numpy()
    return np.asarray(
        pd.util.hash_array(keys.astype(np.float64) if keys.dtype.kind in "iu" else keys)
    )


def _by_period(part: pd.DataFrame, brief: Brief, stream: np.random.RandomState) -> Share:
    columns, predictor = brief.columns, Predictor(brief.estimator)
    within, asset = (
        None if name is None else part[name] for name in (columns.within, columns.asset)
    )
    labels = Labels(
        within, None, brief.periods[part[columns.period].to_numpy()].to_numpy(), asset, horizon=1
    )
    sample = read_sample(part[brief.inputs], part[columns.y], columns.weights(part), labels)
    assert sample.panel
    scoring = read_scoring(brief.options.scoring, predictor, sample)
    engine = choose_engine(
        brief.options.engine, predictor, sample.table, scoring.responses, ANY_SIZE
    )
    tallies = scoring.start_tallies(engine.baseline, sample, False)
    donors, groups = (
        draw_donors(sample, brief.options.n_repeats, stream),
        positions(sample.table, brief.features),
    )
    drops = sampled_drops(Job(engine, tallies, sample), groups, donors)
    findings = {
        name: replace(
            Finding.of(tally, each, np.ones(len(groups), bool), len(donors)),
            splits=sample.panel.calendar[tally.splits].tolist(),
        )
        for (name, tally), each in zip(tallies.items(), drops, strict=True)
    }
    return Share(
        [],
        [findings],
        varying(sample.table, brief.features, sample.strata),
        {engine.name: engine.reason},
    )


def join_shares(shares: Sequence[Share | None]) -> Share | None:
    if not (filled := [share for share in shares if share]):
        return None
    by_score = zip(*(share.sums for share in filled), strict=True)
    return Share(
        [[sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True)] for parts in by_score],
        [panel for share in filled for panel in share.panels],
        np.any([share.moved for share in filled], axis=0),
        {name: reason for share in filled for name, reason in share.engines.items()},
    )
