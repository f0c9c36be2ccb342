"""What a worker does with one partition. It returns sums, never predictions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from shufflewise._data.donors import draw_donors
from shufflewise._data.features import Features, positions, varying
from shufflewise._data.panel import Panel, in_time_order
from shufflewise._data.sample import Labels, Sample, read_sample
from shufflewise._data.table import as_table
from shufflewise._engines import choose_engine
from shufflewise._measure.distributed.census import Census
from shufflewise._measure.distributed.places import hashed, places_in
from shufflewise._measure.distributed.pool import with_categories
from shufflewise._measure.distributed.roles import Roles
from shufflewise._measure.distributed.sums import PartTarget, Summed
from shufflewise._measure.distributed.text import restored
from shufflewise._measure.drops import add_up, sampled_drops
from shufflewise._measure.finding import Finding
from shufflewise._measure.job import Job
from shufflewise._measure.options import Options
from shufflewise._measure.scoring import naming, read_scoring
from shufflewise._measure.tallies import NoPeriod, start_tally
from shufflewise._metrics.base import Target
from shufflewise._models.predictor import Predictor
from shufflewise._utils.arrays import Array
from shufflewise._utils.heap import room_in_heap

ANY_SIZE = None  # The choice of engine must not depend on what a worker has loaded before.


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
    summed: dict[str, Summed] = field(default_factory=dict)
    run: int = 1
    """How many neighbouring rows count as one."""
    panel: Panel | None = None
    periods: Any = None
    """The position in time of each period that is scored."""

    @property
    def responses(self) -> set[str]:
        return {each.metric.response for each in self.summed.values()}

    def for_the_model(self, part: pd.DataFrame) -> pd.DataFrame:
        return with_categories(restored(part, self.roles.inputs), self.census.categories)


@dataclass(frozen=True)
class Share:
    """What some partitions showed."""

    sums: list[list[Array]]
    """By score."""
    panels: list[dict[str, Finding | NoPeriod]]
    moved: Array
    engines: dict[str, str]
    """With the reason for each."""


def measure_partition(part: pd.DataFrame, number: int, brief: Brief) -> Share | None:
    roles = brief.roles
    if roles.period is not None:
        part = part[part[roles.y].notna() & part[roles.period].isin(brief.periods.index)]
    if part.empty:
        return None
    part = brief.for_the_model(part)
    stream = np.random.RandomState(np.random.SeedSequence([brief.seed, number]).generate_state(1))
    with room_in_heap():
        if roles.period is None:
            return _by_sums(part, number, brief, stream)
        return _by_period(part, brief, stream)


def _by_sums(part: pd.DataFrame, number: int, brief: Brief, stream: np.random.RandomState) -> Share:
    roles, n_rows, n_repeats = brief.roles, len(part), brief.options.n_repeats
    weights, y = roles.weights(part), part[roles.y].to_numpy()
    labels = _random_labels(part, places_in(part, number), brief)
    sample = Sample(as_table(part[brief.inputs], 1), y, np.arange(n_rows), n_rows, weights)
    if roles.within is None:
        # The donors are rows from the whole table's pool, set after the partition's own.
        pool, drawn = brief.census.pool, brief.census.donors(number, n_repeats, stream)
        is_guest = np.bincount(drawn.ravel(), minlength=len(pool.rows)) > 0
        guests, donors = pool.rows[is_guest], n_rows + np.cumsum(is_guest)[drawn] - 1
        table = as_table(pd.concat([sample.table.native, guests[brief.inputs]], ignore_index=True))
        labels = np.append(labels, _random_labels(guests, pool.places[is_guest], brief))
        moved = np.ones(len(brief.features), bool)
    else:
        table, strata = sample.table, pd.factorize(part[roles.within], use_na_sentinel=False)[0]
        donors = draw_donors(replace(sample, strata=strata), n_repeats, stream)
        moved = varying(table, brief.features, strata)

    engine = choose_engine(
        brief.options.engine, Predictor(brief.estimator), table, brief.responses, ANY_SIZE, y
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


def _random_labels(rows: pd.DataFrame, places: Array, brief: Brief) -> Array:
    """Return a large number for each row, which the rows of a group or of a run share."""
    groups = brief.roles.groups
    return hashed(pd.Series(places // brief.run) if groups is None else rows[groups])


def _by_period(part: pd.DataFrame, brief: Brief, stream: np.random.RandomState) -> Share:
    sample, predictor = _in_periods(part, brief), Predictor(brief.estimator)
    scoring = read_scoring(brief.options.scoring, predictor, sample)
    engine = choose_engine(
        brief.options.engine, predictor, sample.table, scoring.responses, ANY_SIZE, sample.target
    )
    tallies = {}
    findings: dict[str, Finding | NoPeriod] = {}
    for name, score in scoring.scores.items():
        with naming(name):
            try:
                baseline = engine.baseline[score.response]
                tallies[name] = start_tally(score.metric, scoring.target, baseline, sample, False)
            except NoPeriod as reason:  # Other partitions may have some.
                findings[name] = reason
    if tallies:
        donors = draw_donors(sample, brief.options.n_repeats, stream)
        groups = positions(sample.table, brief.features)
        drops = sampled_drops(Job(engine, tallies, sample), groups, donors)
        for (name, tally), each in zip(tallies.items(), drops, strict=True):
            findings[name] = Finding.of(tally, each, np.ones(len(groups), bool), len(donors))
    moved = varying(sample.table, brief.features, sample.strata)
    return Share([], [findings], moved, {engine.name: engine.reason})


def _in_periods(part: pd.DataFrame, brief: Brief) -> Sample:
    roles = brief.roles
    assert brief.panel
    periods = brief.periods[part[roles.period].to_numpy()].to_numpy()
    assets = None if roles.asset is None else part[roles.asset].to_numpy()
    rows = in_time_order(periods, assets, brief.panel.calendar)
    within = None if roles.within is None else part[roles.within]
    sample = read_sample(part[brief.inputs], part[roles.y], None, Labels(within))
    sample = replace(sample, weights=roles.weights(part))
    return sample.take(rows).in_periods(periods[rows], brief.panel)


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
