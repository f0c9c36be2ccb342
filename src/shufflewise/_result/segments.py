"""Each segment's part of what the folds showed, and notes on what had to be left out."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from shufflewise._data.features import Features, varying
from shufflewise._data.sample import Sample
from shufflewise._data.segments import FEWEST_IN_SEGMENT, rows_by_segment
from shufflewise._measure.finding import Finding, Measurement
from shufflewise._utils.arrays import Array
from shufflewise._utils.notes import Note
from shufflewise._utils.wording import counted, listed

FOR_ONE_CLASS = (
    'Within one class, use a mean over rows: scoring="accuracy" or "neg_log_loss".',
    "Within one class, use a mean over rows: --scoring accuracy or neg_log_loss.",
)


class SegmentFolds(NamedTuple):
    """The folds in which a segment has a score, as if they had held its rows alone."""

    label: Hashable
    folds: list[Measurement]
    numbers: list[int]
    shares: Array
    """The segment's share of each of those folds' weight."""
    rows: Array
    """Its rows in the sample."""
    n_rows: int
    notes: list[str]


def split_by_segment(
    folds: Sequence[Measurement], score: str, sample: Sample
) -> tuple[list[SegmentFolds], list[str]]:
    """Return the segments that have a score, and notes on the others."""
    assert sample.segmenting
    assert sample.segments is not None
    place_of = np.zeros(sample.origin.max() + 1, np.intp)
    place_of[sample.origin] = sample.rows
    tested, shares = [place_of[fold.rows] for fold in folds], sample.shares
    by_fold = [rows_by_segment(sample.segments[rows]) for rows in tested]
    totals = [shares[rows].sum() for rows in tested]
    found, left_out = [], defaultdict(list)
    for code, rows in rows_by_segment(sample.segments).items():
        label, findings = sample.segmenting.labels[code], [fold.findings[score] for fold in folds]
        reasons = [each.left_out[code] for each in findings if code in each.left_out]
        own = {
            n: tested[n][by_fold[n].get(code, [])]
            for n, each in enumerate(findings)
            if code in each.segments
        }
        n_rows = len(pd.unique(np.concatenate([rows[:0], *own.values()])))
        if own and (sizes := folds[0].segment_sizes) is not None:
            n_rows = int(sizes[code])
        is_constant = _is_constant(sample, rows)
        if reasons and not own:
            is_one_class = is_constant and findings[0].is_by_class
            left_out[f"{score} is undefined ({reasons[0]})", is_one_class].append(label)
        elif n_rows < FEWEST_IN_SEGMENT:
            left_out[f"fewer than {FEWEST_IN_SEGMENT} rows were scored", False].append(label)
        else:
            narrowed = [
                replace(
                    folds[n],
                    findings={score: _of_segment(findings[n].segments[code], is_constant)},
                    rows=sample.origin[some],
                    impurity=None,  # It is the whole model's.
                )
                for n, some in own.items()
            ]
            weights = np.array([shares[some].sum() / totals[n] for n, some in own.items()])
            notes = [f"Left out: {counted(len(reasons), 'fold')} ({why})." for why in reasons[:1]]
            found.append(SegmentFolds(label, narrowed, list(own), weights, rows, n_rows, notes))
    return found, [*sample.segmenting.notes, *_on_left_out(left_out)]


def _of_segment(finding: Finding, is_constant: bool) -> Finding:
    """Within one class, a constant guess is perfect and no class is rare."""
    return replace(finding, gain_over_chance=None, is_by_class=False) if is_constant else finding


def _is_constant(sample: Sample, rows: Array) -> bool:
    target = sample.target
    return target.ndim == 1 and not sample.is_survival and len(pd.unique(target[rows])) == 1


def _on_left_out(labels_by_reason: dict[tuple[str, bool], list[Hashable]]) -> Iterator[Note]:
    for (why, is_one_class), labels in labels_by_reason.items():
        advice, in_command = FOR_ONE_CLASS if is_one_class else ("", "")
        yield Note(f"Left out because {why}: {listed(labels)}.", advice, in_command)


def stuck_in(rows: Array, sample: Sample, features: Features, drops: Array) -> Array:
    """Return which features vary, but in none of the strata that these rows take donors from."""
    is_stuck = np.asarray(~drops.any(axis=1))
    if sample.strata is None or not is_stuck.any():
        return np.zeros(len(features), bool)
    idle = {
        name: each
        for (name, each), is_idle in zip(features.items(), is_stuck, strict=True)
        if is_idle
    }
    donors = np.flatnonzero(np.isin(sample.strata, sample.strata[rows]))
    moves = varying(sample.table.take(donors), idle, sample.strata[donors])
    is_stuck[is_stuck] = varying(sample.table, idle) & ~moves
    return np.asarray(is_stuck)
