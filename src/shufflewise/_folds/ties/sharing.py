"""Whether rows of the same or nearby times share their outcomes.

Times are given as each row's position among the distinct times, so nothing here can depend on the
order of the rows or on how the dates were written.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
from scipy import optimize, stats

from shufflewise._files.columns import kind_of
from shufflewise._utils.arrays import Array

CLASSES_CHECKED = 5
"""The commonest classes decide most of a score, and each costs a test."""
SLIGHT = 0.02
"""A smaller share of the variance that a curve leaves cannot flatter a score much."""
NEGLIGIBLE = 0.001
"""Nor can a smaller share of all the variance."""
ROUNDING = 1e-12
"""The share of the variance below which a difference is only rounding."""
NORMAL_KURTOSIS = 3
"""With it, n normal misses count as about n degrees of freedom."""
RARE = 0.2
"""With a smaller share of the rows off the commonest value, the F test is too bold."""
MOST_TURNS = 2
"""An age seldom turns more often, while seasons and random walks do."""
TIMES_PER_TURN = 12
"""With fewer times for each turn, a curve would fit anything."""
TURNING_PLACES = 48
"""Every pair of places is tried, so they must be few."""


@dataclass(frozen=True)
class Turns:
    """Where a curve changes direction."""

    times: Array
    rises_first: bool
    is_near: Array
    """By time. A turn is only placed roughly, so the curve is not judged close to it."""


def outcomes_of(y: pd.Series) -> list[Array]:
    """Return the target in forms that no outlier can sway: ranks, or a flag for each class."""
    if kind_of(y) != "category":
        return [y.rank().to_numpy()]
    codes = y.astype("category").cat.codes.to_numpy()
    sizes = np.bincount(codes)
    commonest = np.argsort(-sizes, kind="stable")[: min(CLASSES_CHECKED, max(1, len(sizes) - 1))]
    return [(codes == code).astype(float) for code in commonest]


def shared_part(times: Array, outcome: Array, false_alarms: float, beyond_curve: bool) -> float:
    """Return the share of the outcome's variance that nearby rows have in common, or 0.

    This is an analysis of variance over cells of neighbouring times, at several sizes of cell.
    With `beyond_curve`, what a curve with at most two turns explains does not count. Such a curve
    is how an age acts, even in steps, while shocks, seasons and random walks turn again and again.

    For each size, with mean squares between and within the cells, the share is

        (between - within) * degrees of freedom between / (n_rows * variance)

    The result is the largest share whose F test, of `between / within`, is below `false_alarms`.
    """
    n_rows = len(outcome)
    outcome = outcome - outcome.mean()
    variance = outcome.var()
    if not variance:
        return 0.0
    n_unusual = n_rows - np.unique(outcome, return_counts=True)[1].max()
    turns = _turns(times, outcome) if beyond_curve else None
    shares = [0.0]
    for cell_of_time in _cells(times):
        cells = cell_of_time[times]
        sizes, means = _cell_means(cells, outcome)
        curve = _curve(turns, cell_of_time, means, sizes) if turns else np.zeros(len(means))
        n_levels = 1 + int(np.sum(np.diff(curve) ** 2 > ROUNDING * variance))
        free_between = len(means) - n_levels
        free_within = n_rows - len(means)
        if min(free_between, free_within) < 1:
            continue
        misses = sizes * (means - curve) ** 2
        between = misses.sum() / free_between
        within = max(((outcome - means[cells]) ** 2).sum() / free_within, ROUNDING * variance)
        shared = (between - within) * free_between / n_rows
        if shared < max(SLIGHT * (shared + within), NEGLIGIBLE * variance):
            continue
        if turns:
            # Where the curve all but decides the outcome, few cells are free to miss it.
            n_effective = NORMAL_KURTOSIS * misses.sum() ** 2 / (misses @ misses)
            free_between = min(free_between, n_effective)
        chance = stats.f.sf(between / within, free_between, free_within)
        if n_unusual < RARE * n_rows:
            chance = max(chance, _chance_of_pairs(sizes, n_unusual, shared / variance))
        if chance < false_alarms:
            shares.append(float(shared / variance))
    return max(shares)


def _cells(times: Array) -> Iterator[Array]:
    """Yield each time's cell, for cells of about 2, 4, 8 and more rows. No time is cut.

    The largest cells hold up to a third of the rows.
    """
    sizes = np.bincount(times)
    n_before = np.cumsum(sizes) - sizes
    n_cells = 0
    for power in range(1, (len(times) // 3).bit_length()):
        _, cells = np.unique(n_before // 2**power, return_inverse=True)
        if cells[-1] + 1 != n_cells:
            n_cells = cells[-1] + 1
            yield cells


def _cell_means(cells: Array, outcome: Array) -> tuple[Array, Array]:
    """Return each cell's number of rows and its mean outcome."""
    sizes = np.bincount(cells)
    return sizes, np.bincount(cells, outcome) / sizes


def _curve(turns: Turns, cell_of_time: Array, means: Array, sizes: Array) -> Array:
    """Return the closest curve with these turns. It passes through the cells that are at a turn."""
    cuts = cell_of_time[turns.times]
    is_free = np.zeros(len(means), bool)
    is_free[cell_of_time[turns.is_near]] = True
    is_free[cuts[cuts == cell_of_time[turns.times - 1]]] = True
    curve = means.copy()
    rises = turns.rises_first
    for start, end in pairwise([0, *cuts, len(means)]):
        cells = start + np.flatnonzero(~is_free[start:end])
        if len(cells):
            curve[cells] = _monotone(means[cells], sizes[cells], rises)
        rises = not rises
    return curve


def _monotone(means: Array, sizes: Array, rises: bool) -> Array:
    return np.asarray(optimize.isotonic_regression(means, weights=sizes, increasing=rises).x)


def _turns(times: Array, outcome: Array) -> Turns:
    """Return where a curve should turn to fit best. Few times allow fewer turns."""
    counts = np.bincount(times)
    places = (np.cumsum(counts) - counts) * TURNING_PLACES // len(times)
    if len(counts) <= TURNING_PLACES:
        places = np.arange(len(counts))
    _, first_times, place_of_time = np.unique(places, return_index=True, return_inverse=True)
    sizes, means = _cell_means(place_of_time[times], outcome)

    @cache
    def misfit(start: int, end: int, rises: bool) -> float:
        part = slice(start, end)
        return float(sizes[part] @ (means[part] - _monotone(means[part], sizes[part], rises)) ** 2)

    def total_misfit(shape: tuple[tuple[int, ...], bool]) -> float:
        cuts, rises_first = shape
        pieces = enumerate(pairwise([0, *cuts, len(means)]))
        return sum(misfit(*piece, rises_first == (number % 2 == 0)) for number, piece in pieces)

    n_turns = min(MOST_TURNS, len(counts) // TIMES_PER_TURN, len(means) - 1)
    shapes = product(combinations(range(1, len(means)), n_turns), (True, False))
    best, rises_first = min(shapes, key=total_misfit)
    is_beside = np.isin(place_of_time, [*best, *(cut - 1 for cut in best)])
    is_rough = np.bincount(place_of_time)[place_of_time] > 1
    return Turns(first_times[list(best)], rises_first, is_beside & is_rough)


def _chance_of_pairs(sizes: Array, n_unusual: int, share: float) -> float:
    """Return how often so many pairs of rare rows would fall into one cell by chance.

    Their number is Poisson with mean `pairs in a cell * rate**2`. A shared part of the variance
    stands for `share * pairs in a cell * rate * (1 - rate)` more.
    """
    n_pairs = sizes @ (sizes - 1) / 2
    rate = n_unusual / sizes.sum()
    expected = n_pairs * rate**2
    return float(stats.poisson.sf(expected + share * n_pairs * rate * (1 - rate) - 1, expected))
