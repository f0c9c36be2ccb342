"""The lookup kernel: work out each row's key, and find its values in a hash table.

A table has a power of two of slots, each of which names an entry or is free. A key is in the first
slot that its top bits point to, or in one of those that follow before a free one. Positions are
cast to unsigned types, which spares Numba a test for negative ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from shufflewise._models.forms import Lookup
from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import helper, kernel

SPREAD = 0x9E3779B97F4A7C15
"""2**64 over the golden ratio. Multiplying by it spreads any keys evenly over the top bits."""
SLOTS_PER_KEY = 16
"""With at least so many, a search seldom goes on to a second slot, which cannot be predicted."""
FEWEST_SLOTS_PER_KEY = 2
MANY_SLOTS = 2**18
"""Beyond so many, a table no longer fits the processor's cache, and is filled more tightly."""


class Table(NamedTuple):
    """A lookup, ready to be searched. A free slot names the last entry, that of unseen keys."""

    terms: Array
    keys: Array
    values: Array
    slots: Array
    shift: int
    """How many low bits of a spread key play no part in choosing its first slot."""


def table_of(lookup: Lookup) -> Table:
    n_keys = len(lookup.keys)
    wanted = max(min(SLOTS_PER_KEY * n_keys, MANY_SLOTS), FEWEST_SLOTS_PER_KEY * n_keys, 2)
    n_bits = (wanted - 1).bit_length()
    slots = np.full(2**n_bits, n_keys, np.uint32)
    _fill(slots, lookup.keys, 64 - n_bits)
    keys = np.append(lookup.keys, np.uint64(0))
    return Table(lookup.terms, keys, lookup.values, slots, 64 - n_bits)


@helper
def _first_slot(key: int, shift: int) -> int:
    slot: int = (key * uint64(SPREAD)) >> uint64(shift)
    return slot


@kernel
def _fill(slots: Array, keys: Array, shift: int) -> None:
    for entry in range(len(keys)):
        slot = _first_slot(keys[entry], shift)
        while slots[slot] != len(keys):
            slot = (slot + uint64(1)) & uint64(len(slots) - 1)
        slots[slot] = entry


@helper
def _add_term(term: Any, xs: Array, keys: Array) -> None:
    weight, low, high, takes_nan = term.weight, term.low, term.high, term.takes_nan
    if term.is_level:
        for i in range(len(xs)):
            keys[i] += weight * uint64(int64(xs[i]))
    else:
        for i in range(len(xs)):
            is_inside = ((low < xs[i]) & (xs[i] <= high)) | (np.isnan(xs[i]) & takes_nan)
            keys[i] += weight if is_inside else uint64(0)


@kernel
def look_up(
    terms: Array, keys: Array, values: Array, slots: Array, shift: int,
    own: Array, moved: Array, place: Array, out: Array,
) -> None:  # fmt: skip
    """Fill `out[derived column, repeat, row]` from the fields of a `Table`.

    A row's value in a column is `moved[place[column], repeat, row]`, or `own[column, row]` if the
    place is -1.
    """
    _, n_repeats, n_rows = out.shape
    unmoved = np.zeros(n_rows, np.uint64)
    wanted = np.empty(n_rows, np.uint64)
    entries = np.empty(n_rows, np.uint32)
    unseen = len(keys) - 1
    for term in terms:
        if place[term.column] < 0:
            _add_term(term, own[term.column], unmoved)
    for repeat in range(n_repeats):
        for i in range(n_rows):
            wanted[i] = unmoved[i]
        for term in terms:
            if place[term.column] >= 0:
                _add_term(term, moved[place[term.column], repeat], wanted)
        for i in range(n_rows):
            slot = _first_slot(wanted[i], shift)
            entry = slots[slot]
            # One product and one branch, since whether a key was seen cannot be predicted.
            while uint64(keys[entry] != wanted[i]) * uint64(unseen - entry):
                slot = (slot + uint64(1)) & uint64(len(slots) - 1)
                entry = slots[slot]
            entries[i] = entry
        for k in range(len(values)):
            by_entry, found = values[k], out[k, repeat]
            for i in range(n_rows):
                found[i] = by_entry[entries[i]]
