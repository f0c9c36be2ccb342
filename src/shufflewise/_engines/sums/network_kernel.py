"""A network under shuffles. Each lane of a vector is a row, so all rows take the same steps."""

from math import factorial, log
from typing import Any, NamedTuple

from numba import uintp
from numpy.polynomial import Chebyshev, Polynomial

from shufflewise._engines.sums.base import Swaps
from shufflewise._engines.sums.vectors import (
    WIDTH,
    Vector,
    full,
    greatest,
    if_below,
    into_exponent,
    least,
    load,
    store,
    times_plus,
)
from shufflewise._models.column_sums import Activation
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, kernel

IDENTITY, RELU, TANH, LOGISTIC, POWER, RADIAL = map(int, Activation)
LOG2_E = 1 / log(2)
VANISHED = 1076.0
"""So many halvings of 1 leave zero."""
MOST_DOUBLINGS = 900.0
HEADROOM = 64
"""A power of two is made 2**64 times too large, so that it has an exponent even near zero."""
ROUNDER = 1.5 * 2**52 + 1023 + HEADROOM
"""Adding this rounds a number to a whole one, and leaves its exponent field in the lowest bits."""
TAYLOR: Any = Polynomial([(-log(2)) ** n / factorial(n) / 2**HEADROOM for n in range(16)])
SERIES = tuple(TAYLOR.convert([-0.5, 0.5], Chebyshev).truncate(10).convert(kind=Polynomial))[::-1]
"""The series for 2**-x in ten terms, from the highest. It is right to 2e-14 for |x| <= 1/2."""
AT_ONCE = 4
"""So many of a later layer's units fit in the registers."""


class Plan(NamedTuple):
    """A network, or some units of its first layer with all that follows from them."""

    weights: Array
    """The first layer's, by column and unit."""
    biases: Array
    scales: Array
    """By column. A radial unit's sum is in halvings."""
    shift: float
    """Adding this rounds a term onto the grid, as in `on_grid`."""
    activation: int
    degree: int
    sizes: Array
    """The number of units in each layer."""
    later: Array
    """For each unit of the later layers in turn, its bias and then its weights."""
    outputs: Array
    """The output that each unit of the last layer adds to."""
    known: Array
    """The first layer's sums by unit and row, in whole vectors. If empty, they are worked out."""


class Room(NamedTuple):
    """Scratch space, with a vector in each row."""

    own: Array
    donated: Array
    sums: Array
    rest: Array
    """The sums without one feature's terms."""
    units: Array
    next_units: Array


@helper
def _halved(times: Vector) -> Vector:
    """Return 2**-times, as a whole power of two times a series for the rest."""
    times = least(times, VANISHED)
    rounded = ROUNDER - times
    rest = times - (ROUNDER - rounded)
    square, odd, even = rest * rest, full(SERIES[0]), full(SERIES[1])
    for n in range(2, len(SERIES), 2):  # Two short chains of steps overlap, where one would wait.
        odd, even = times_plus(odd, square, SERIES[n]), times_plus(even, square, SERIES[n + 1])
    return times_plus(odd, rest, even) * into_exponent(rounded)


@helper
def _activated(sums: Vector, activation: int, degree: int) -> Vector:
    if activation == IDENTITY:
        return sums
    if activation == RELU:
        return greatest(sums, 0.0)
    if activation == RADIAL:
        return _halved(sums)
    if activation == POWER:
        power = full(1.0)
        for _ in range(degree):
            power = power * sums
        return power
    stretch = 2.0 if activation == TANH else 1.0  # tanh(s) = 2 logistic(2s) - 1
    odds = _halved(greatest(sums * (stretch * LOG2_E), -MOST_DOUBLINGS))
    return stretch / (1.0 + odds) - (stretch - 1.0)


@helper
def _term(plan: Plan, is_radial: bool, values: Vector, column: int, unit: int) -> Vector:
    """Return what a column adds to a unit's sum, on the grid. A vast distance is cut short."""
    weight = plan.weights[uintp(column), uintp(unit)]
    if not is_radial:
        return times_plus(values, weight, plan.shift) - plan.shift
    gap = (values - weight) * plan.scales[uintp(column)]
    return least(times_plus(gap, gap, plan.shift), plan.shift + VANISHED) - plan.shift


@helper
def _add_terms(
    plan: Plan, values: Vector, column: int, sign: float, sums: Array, out: Array
) -> None:
    if plan.activation == RADIAL:
        for unit in range(len(plan.biases)):
            term = _term(plan, True, values, column, unit)
            store(out, unit, 0, times_plus(term, sign, load(sums, unit, 0)))
    else:
        for unit in range(len(plan.biases)):
            term = _term(plan, False, values, column, unit)
            store(out, unit, 0, times_plus(term, sign, load(sums, unit, 0)))


@helper
def _complete(
    plan: Plan, activation: int, values: Vector, column: int, sums: Array, room: Room
) -> None:
    """Add the last term and activate. A second layer of one unit is added up on the way."""
    is_lone = len(plan.sizes) > 1 and plan.sizes[1] == 1
    lone = full(plan.later[0] if is_lone else 0.0)
    for unit in range(len(plan.biases)):
        total = load(sums, unit, 0) + _term(plan, activation == RADIAL, values, column, unit)
        activated = _activated(total, activation, plan.degree)
        if is_lone:
            lone = times_plus(activated, plan.later[uintp(unit + 1)], lone)
        else:
            store(room.units, unit, 0, activated)
    store(room.next_units, 0, 0, lone)


@helper
def _first_layer(plan: Plan, swaps: Swaps, room: Room, feature: int, repeat: int) -> bool:
    """Add the donors' terms and activate. Return whether the second layer is added up too."""
    first, last = swaps.start[feature], swaps.start[feature + 1] - 1
    offset, sums, activation = repeat * len(swaps.columns), room.rest, plan.activation
    if last < first:
        for unit in range(len(plan.biases)):
            activated = _activated(load(room.sums, unit, 0), activation, plan.degree)
            store(room.units, unit, 0, activated)
        return False
    for moved in range(first, last):
        values = load(room.donated, offset + moved, 0)
        _add_terms(plan, values, swaps.columns[moved], 1.0, sums, room.units)
        sums = room.units
    values, column = load(room.donated, offset + last, 0), swaps.columns[last]
    # Given a constant, the compiler makes a loop without branches.
    if activation == RADIAL:
        _complete(plan, RADIAL, values, column, sums, room)
    elif activation == RELU:
        _complete(plan, RELU, values, column, sums, room)
    elif activation == IDENTITY:
        _complete(plan, IDENTITY, values, column, sums, room)
    else:
        _complete(plan, activation, values, column, sums, room)
    return bool(len(plan.sizes) > 1 and plan.sizes[1] == 1)


@helper
def _dense(weights: Array, inputs: Array, n_inputs: int, out: Array, n_units: int) -> None:
    stride, n_together = n_inputs + 1, n_units - n_units % AT_ONCE
    for unit in range(0, n_together, AT_ONCE):
        wa, wb = weights[unit * stride :], weights[(unit + 1) * stride :]
        wc, wd = weights[(unit + 2) * stride :], weights[(unit + 3) * stride :]
        a, b, c, d = full(wa[0]), full(wb[0]), full(wc[0]), full(wd[0])
        for i in range(n_inputs):
            values, at = load(inputs, i, 0), uintp(i + 1)
            a, b = times_plus(values, wa[at], a), times_plus(values, wb[at], b)
            c, d = times_plus(values, wc[at], c), times_plus(values, wd[at], d)
        store(out, unit, 0, a)
        store(out, unit + 1, 0, b)
        store(out, unit + 2, 0, c)
        store(out, unit + 3, 0, d)
    for unit in range(n_together, n_units):
        wa = weights[unit * stride :]
        a = full(wa[0])
        for i in range(n_inputs):
            a = times_plus(load(inputs, i, 0), wa[uintp(i + 1)], a)
        store(out, unit, 0, a)


@helper
def _later_layers(plan: Plan, units: Array, spare: Array, has_second: bool) -> None:
    """The two arrays take turns at holding a layer."""
    first = 0
    for layer in range(1, len(plan.sizes)):
        n_inputs, n_units = plan.sizes[layer - 1], plan.sizes[layer]
        if layer > 1 or not has_second:
            _dense(plan.later[first:], units, n_inputs, spare, n_units)
        first += n_units * (n_inputs + 1)
        units, spare = spare, units
        if layer + 1 < len(plan.sizes):
            for unit in range(n_units):
                store(
                    units, unit, 0, _activated(load(units, unit, 0), plan.activation, plan.degree)
                )


@helper
def _first_best(units: Array, n_units: int) -> Vector:
    top, best = load(units, 0, 0), full(0.0)
    for unit in range(1, n_units):
        score = load(units, unit, 0)
        best = if_below(top, score, unit, best)
        top = greatest(score, top)
    return best


@helper
def _turn(rows: Array, first: int, out: Array) -> None:
    """Make a vector of each column. The last row fills any lanes beyond it."""
    for lane in range(WIDTH):
        row = uintp(min(first + lane, len(rows) - 1))
        for column in range(rows.shape[1]):
            out[uintp(column), uintp(lane)] = rows[row, uintp(column)]


@helper
def _add_vector(plan: Plan, swaps: Swaps, room: Room, picks: bool, first: int, out: Array) -> None:
    """Sums on the grid are exact, so taking a feature's terms out of them leaves no trace."""
    if len(plan.known):
        for unit in range(len(plan.biases)):
            store(room.sums, unit, 0, load(plan.known, unit, first))
    else:
        for unit in range(len(plan.biases)):
            store(room.sums, unit, 0, full(plan.biases[unit]))
        for column in range(len(plan.weights)):
            _add_terms(plan, load(room.own, column, 0), column, 1.0, room.sums, room.sums)
    for feature in range(len(out)):
        sums = room.sums
        for column in swaps.columns[swaps.start[feature] : swaps.start[feature + 1]]:
            _add_terms(plan, load(room.own, column, 0), column, -1.0, sums, room.rest)
            sums = room.rest
        for repeat in range(len(swaps.donated)):
            has_second = _first_layer(plan, swaps, room, feature, repeat)
            _later_layers(plan, room.units, room.next_units, has_second)
            units, found = (
                room.units if len(plan.sizes) % 2 else room.next_units,
                out[feature, repeat],
            )
            if picks:
                store(found, 0, first, _first_best(units, len(plan.outputs)))
                continue
            for unit, output in enumerate(plan.outputs):
                store(found, output, first, load(found, output, first) + load(units, unit, 0))


@kernel
def add_outputs(plan: Plan, swaps: Swaps, room: Room, picks: bool, out: Array) -> None:
    """Add to `out[feature, repeat, output, row]`, or if it `picks`, write there the top output."""
    for first in range(0, len(swaps.own), WIDTH):
        _turn(swaps.own, first, room.own)
        for repeat in range(len(swaps.donated)):
            _turn(swaps.donated[repeat], first, room.donated[repeat * len(swaps.columns) :])
        _add_vector(plan, swaps, room, picks, first, out)
