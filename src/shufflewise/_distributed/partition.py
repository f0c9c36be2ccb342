"""What a worker does with one partition. It returns sums, never predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._common import Array
from shufflewise._distributed.census import Census
from shufflewise._distributed.pool import draw_tickets, hashed, with_categories
from shufflewise._distributed.roles import Roles
from shufflewise._distributed.sums import PartTarget, Summed
from shufflewise._drops import add_up, sampled_drops
from shufflewise._engines import choose_engine
from shufflewise._finding import Finding
from shufflewise._groups import Features, positions, varying
from shufflewise._heap import room_in_heap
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
    roles: Roles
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
    roles = brief.roles
    if roles.period is not None:
        part = part[part[roles.y].notna() & part[roles.period].isin(brief.periods.index)]
    if part.empty:
        return None
    part = with_categories(part, brief.census.categories)
    stream = np.random.RandomState(np.random.SeedSequence([brief.seed, number]).generate_state(1))
    with room_in_heap():
        if roles.period is None:
            return _by_sums(part, number, brief, stream)
        return _by_period(part, brief, stream)


def _by_sums(part: pd.DataFrame, number: int, brief: Brief, stream: np.random.RandomState) -> Share:
    roles, n_rows, n_repeats = brief.roles, len(part), brief.options.n_repeats
    weights, y = roles.weights(part), part[roles.y].to_numpy()
    labels = _random_labels(part, roles, draw_tickets(brief.seed, number, n_rows))
    sample = Sample(as_table(part[brief.inputs], 1), y, np.arange(n_rows), n_rows, weights)
    if roles.within is None:
        # The donors are rows from the whole table's pool, set after the partition's own.
        pool, drawn = brief.census.pool, brief.census.donors(number, n_repeats, stream)
        is_guest = np.bincount(drawn.ravel(), minlength=len(pool.rows)) > 0
        guests, donors = pool.rows[is_guest], n_rows + np.cumsum(is_guest)[drawn] - 1
        table = as_table(pd.concat([part[brief.inputs], guests[brief.inputs]], ignore_index=True))
        labels = np.append(labels, _random_labels(guests, roles, pool.tickets[is_guest]))
        moved = np.ones(len(brief.features), bool)
    else:
        table, strata = sample.table, pd.factorize(part[roles.within], use_na_sentinel=False)[0]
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


def _random_labels(rows: pd.DataFrame, roles: Roles, tickets: Array) -> Array:
    """Return a large number for each row, which the rows of a group share."""
    return hashed(tickets if roles.groups is None else rows[roles.groups].to_numpy())


def _by_period(part: pd.DataFrame, brief: Brief, stream: np.random.RandomState) -> Share:
    roles, predictor = brief.roles, Predictor(brief.estimator)
    within, asset = (None if name is None else part[name] for name in (roles.within, roles.asset))
    labels = Labels(
        within, None, brief.periods[part[roles.period].to_numpy()].to_numpy(), asset, horizon=1
    )
    sample = read_sample(part[brief.inputs], part[roles.y], roles.weights(part), labels)
    assert sample.panel
    scoring = read_scoring(brief.options.scoring, predictor, sample)
    engine = choose_engine(
        brief.options.engine, predictor, sample.table, scoring.responses, ANY_SIZE
    )
    tallies = scoring.start_tallies(engine.baseline, sample, False)
    donors = draw_donors(sample, brief.options.n_repeats, stream)
    groups = positions(sample.table, brief.features)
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
