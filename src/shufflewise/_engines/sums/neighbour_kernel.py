"""The nearest training rows under shuffles. Each lane of a vector is a training row.

The old neighbours' new distances bound the new neighbours'. Most training rows lie beyond that
bound even without the moved columns, and are ruled out once for all the repeats.

A Euclidean distance stays squared throughout.
"""

from typing import NamedTuple

import numpy as np
from numba import uintp

from shufflewise._engines.sums.base import Swaps
from shufflewise._engines.sums.vectors import (
    WIDTH,
    Vector,
    bits_below,
    full,
    load,
    lowest_bit,
    magnitude,
    store,
    times_plus,
)
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, kernel

ROWS_AT_ONCE = 8
"""So many rows share each reading of the training rows."""
FEW = 8
"""Candidates are worth copying together if they are at most one in so many."""


class Points(NamedTuple):
    """The training rows."""

    values: Array
    """By column and training row, in whole vectors."""
    size: int
    is_manhattan: bool


class Room(NamedTuple):
    """Scratch space, with whole vectors in each row."""

    distances: Array
    """By row and training row."""
    rests: Array
    """Distances without the moved columns: all in row 0, and the candidates' in row 2."""
    candidates: Array
    """By column of one feature, and candidate."""
    who: Array
    """The training row that each candidate is."""
    counting: Array
    """0, 1, 2 and so on, for all training rows or all columns."""


class Nearest(NamedTuple):
    """The last axis runs over the neighbours from the nearest, and has one more than count."""

    distances: Array
    points: Array


@helper
def _plus_term(total: Vector, gap: Vector, sign: float, is_manhattan: bool) -> Vector:
    if is_manhattan:
        return times_plus(magnitude(gap), sign, total)
    return times_plus(gap * sign, gap, total)


@helper
def _term(gap: float, is_manhattan: bool) -> float:
    return abs(gap) if is_manhattan else gap * gap


@helper
def _insert(distances: Array, points: Array, last: int, distance: float, point: int) -> None:
    """Put a point in its place among the first `last`, over whatever comes after them."""
    place = uintp(last)
    while place and distances[place - uintp(1)] > distance:
        distances[place], points[place] = distances[place - uintp(1)], points[place - uintp(1)]
        place -= uintp(1)
    distances[place], points[place] = distance, point


@helper
def _measure(train: Points, rows: Array, out: Array) -> None:
    """Fill in the distances by row and training row."""
    for first in range(0, train.values.shape[1], WIDTH):
        for row in range(len(rows)):
            total = full(0.0)
            for column in range(rows.shape[1]):
                gap = load(train.values, column, first) - rows[uintp(row), uintp(column)]
                total = _plus_term(total, gap, 1.0, train.is_manhattan)
            store(out, row, first, total)
    out[:, train.size :] = np.inf


@helper
def _search(
    rests: Array,
    values: Array,
    columns: Array,
    who: Array,
    donated: Array,
    is_manhattan: bool,
    nearest: Nearest,
) -> None:
    """Let those of `who` into the list of the nearest that come closer than its last.

    Their distances are `rests[0]`, plus the terms of `donated` against `values[columns]`.
    `rests[1]` is scratch space.
    """
    distances, points = nearest
    last = len(distances) - 1
    for first in range(0, len(who), WIDTH):
        total = load(rests, 0, first)
        for moved in range(len(columns)):
            gap = load(values, columns[uintp(moved)], first) - donated[uintp(moved)]
            total = _plus_term(total, gap, 1.0, is_manhattan)
        bits = bits_below(total, distances[uintp(last)])
        if bits:
            store(rests, 1, 0, total)
        while bits:
            lane = lowest_bit(bits)
            _insert(distances, points, last, rests[1, uintp(lane)], who[uintp(first + lane)])
            bits &= (bits - 1) & bits_below(total, distances[uintp(last)])


@helper
def _sift(
    train: Points, room: Room, row: int, own: Array, columns: Array, bound: float, who: Array
) -> int:
    """Take the columns out of a row's distances, and list in `who` those left within the bound."""
    n_near = 0
    for first in range(0, train.size, WIDTH):
        rest = load(room.distances, row, first)
        for column in columns:
            gap = load(train.values, column, first) - own[uintp(column)]
            rest = _plus_term(rest, gap, -1.0, train.is_manhattan)
        store(room.rests, 0, first, rest)
        bits = bits_below(rest, bound)
        while bits:
            who[uintp(n_near)] = first + lowest_bit(bits)
            n_near += 1
            bits &= bits - 1
    return n_near


@helper
def _gather(train: Points, room: Room, columns: Array, who: Array) -> None:
    for i, point in enumerate(who):
        room.rests[2, uintp(i)] = room.rests[0, uintp(point)]
    room.rests[2, len(who) : len(who) + WIDTH] = np.inf
    for moved, column in enumerate(columns):
        for i, point in enumerate(who):
            room.candidates[uintp(moved), uintp(i)] = train.values[uintp(column), uintp(point)]


@helper
def _move_old(
    train: Points, own: Array, columns: Array, donated: Array, old: Nearest, new: Nearest
) -> None:
    """List the old neighbours by their new distances."""
    for place, point in enumerate(old.points):
        distance = old.distances[uintp(place)]
        for moved, column in enumerate(columns):
            value = train.values[uintp(column), uintp(point)]
            distance -= _term(own[uintp(column)] - value, train.is_manhattan)
            distance += _term(donated[uintp(moved)] - value, train.is_manhattan)
        _insert(new.distances, new.points, place, distance, point)


@helper
def _set_aside_nearest(train: Points, room: Room, row: int, old: Nearest) -> None:
    """List a row's own neighbours, and hide them from later searches."""
    old.distances[:] = np.inf
    for first in range(0, train.size, WIDTH):
        store(room.rests, 0, first, load(room.distances, row, first))
    none = room.counting[:0]
    _search(room.rests, train.values, none, room.counting[: train.size], old.distances, True, old)
    for point in old.points:
        room.distances[row, point] = np.inf


@helper
def _swap(
    train: Points, swaps: Swaps, room: Room, feature: int, row: int, old: Nearest, found: Nearest
) -> None:
    """Find one row's neighbours for all the repeats of a feature."""
    moved = slice(swaps.start[feature], swaps.start[feature + 1])
    columns, own, bound = swaps.columns[moved], swaps.own[row], 0.0
    given = min(row, swaps.donated.shape[1] - 1)
    for repeat in range(len(swaps.donated)):
        new = Nearest(found.distances[feature, repeat, row], found.points[feature, repeat, row])
        _move_old(train, own, columns, swaps.donated[repeat, given, moved], old, new)
        bound = max(bound, new.distances[-1])
    who = room.who[: _sift(train, room, row % ROWS_AT_ONCE, own, columns, bound, room.who)]
    if len(who) * FEW <= train.size:
        _gather(train, room, columns, who)
        rests, values, columns = room.rests[2:], room.candidates, room.counting[: len(columns)]
    else:
        rests, values, who = room.rests, train.values, room.counting[: train.size]
    for repeat in range(len(swaps.donated)):
        new = Nearest(found.distances[feature, repeat, row], found.points[feature, repeat, row])
        donated = swaps.donated[repeat, given, moved]
        _search(rests, values, columns, who, donated, train.is_manhattan, new)


@kernel
def find_nearest(train: Points, swaps: Swaps, room: Room, olds: Nearest, found: Nearest) -> None:
    """Fill in `found` by feature, repeat and row. `olds` is scratch space for the rows at once."""
    for first in range(0, len(swaps.own), ROWS_AT_ONCE):
        rows = swaps.own[first : first + ROWS_AT_ONCE]
        _measure(train, rows, room.distances)
        for i in range(len(rows)):
            _set_aside_nearest(train, room, i, Nearest(olds.distances[i], olds.points[i]))
        for feature in range(len(found.points)):
            for i in range(len(rows)):
                old = Nearest(olds.distances[i], olds.points[i])
                _swap(train, swaps, room, feature, first + i, old, found)


@kernel
def measure_afresh(points: Array, is_manhattan: bool, swaps: Swaps, found: Nearest) -> None:
    """Work out the distances from the rows' new values alone, so that equal rows get the same."""
    n_features, n_repeats, n_rows, n_kept = found.points.shape
    values = np.empty(points.shape[1])
    for row, feature, repeat in np.ndindex(n_rows, n_features, n_repeats):
        for column in range(len(values)):
            values[column] = swaps.own[row, column]
        given = min(row, swaps.donated.shape[1] - 1)
        for moved in range(swaps.start[feature], swaps.start[feature + 1]):
            values[swaps.columns[moved]] = swaps.donated[repeat, given, moved]
        for place in range(n_kept - 1):
            point, total = uintp(found.points[feature, repeat, row, place]), 0.0
            for column in range(len(values)):
                total += _term(values[column] - points[point, column], is_manhattan)
            found.distances[feature, repeat, row, place] = total
