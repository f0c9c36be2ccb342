"""Sorting many vectors of scores at once, with their ties."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class _Ties(NamedTuple):
    """For each place, the first place with the same score, and the place after the last."""

    first: Array
    end: Array


class Ranking:
    """Several vectors of scores, each in rising order. Tied rows share a place.

    `order` gives the row at each place. The methods take and return values by place.
    """

    def __init__(self, scores: Array) -> None:
        """Sort, with each score's row carried in its last bits.

        `sort` is three times as fast as `argsort`. The price is that scores which differ only in
        those bits seem tied, so seeming ties are settled by the whole scores.
        """
        scores = np.add(scores, 0.0, dtype=np.float64, order="C")  # Also turns -0.0 into 0.0.
        if not np.isfinite(scores).all():
            raise Undefined("the model predicts NaN or infinity")
        n_rows = scores.shape[1]
        row_bits = (1 << n_rows.bit_length()) - 1
        keys = scores.view(np.int64) & ~row_bits
        keys |= _row_numbers(n_rows)
        keys.view(np.float64).sort()
        self.order = keys & row_bits
        keys -= self.order
        self._is_tied_to_next = keys[:, :-1] == keys[:, 1:]
        if self._is_tied_to_next.any():
            ordered = self.by_place(scores)
            if (ordered[:, :-1] > ordered[:, 1:]).any():
                self.order = np.take_along_axis(self.order, ordered.argsort(kind="stable"), axis=1)
                ordered = self.by_place(scores)
            self._is_tied_to_next = ordered[:, :-1] == ordered[:, 1:]
        self.has_ties = bool(self._is_tied_to_next.any())

    def by_place(self, values: Array) -> Array:
        """Put values by row, either shared or one vector each, in the order of the places."""
        return values.take(self.order) if values.ndim == 1 else _take(values, self.order)

    def by_row(self, values: Array) -> Array:
        """Undo `by_place`."""
        restored = np.empty(values.shape)
        restored.ravel()[_flat(self.order, values)] = values
        return restored

    @cached_property
    def _ties(self) -> _Ties:
        opens_a_tie = np.ones(self.order.shape, bool)
        opens_a_tie[:, 1:] = ~self._is_tied_to_next
        first = np.flatnonzero(opens_a_tie)
        sizes = np.diff(first, append=self.order.size)
        first %= self.order.shape[1]
        first_by_place = first.repeat(sizes).reshape(self.order.shape)
        return _Ties(first_by_place, (first + sizes).repeat(sizes).reshape(self.order.shape))

    def _below(self, running: Array) -> Array:
        return _take(running, self._ties.first) if self.has_ties else running[:, :-1]

    def _at_or_below(self, running: Array) -> Array:
        return _take(running, self._ties.end) if self.has_ties else running[:, 1:]

    def at_or_below(self, weights: Array) -> Array:
        """Return the weight of the rows that score no more than each place."""
        return self._at_or_below(_running_totals(weights))

    def at_or_above(self, weights: Array) -> Array:
        """Return the weight of the rows that score no less than each place."""
        running = _running_totals(weights)
        return np.asarray(running[:, -1:] - self._below(running))

    def lead(self, weights: Array) -> Array:
        """Return the weight below each place minus that above: below + at_or_below − total."""
        running = _running_totals(weights)
        lead: Array = self._below(running) + self._at_or_below(running)
        lead -= running[:, -1:]
        return lead

    def centred_ranks(self, weights: Array | None) -> Array:
        """Return `lead`, from -1 to 1, for weights by row that add up to 1, or None for equal."""
        n_rows = self.order.shape[1]
        if weights is not None:
            return self.lead(self.by_place(weights))
        if self.has_ties:
            return np.asarray((self._ties.first + self._ties.end - n_rows) / n_rows)
        return _untied_ranks(n_rows)


def _running_totals(weights: Array) -> Array:
    """Return the weight before each place, followed by the total."""
    dtype = np.float64 if weights.dtype.kind == "f" else np.int32  # Counts add up far faster.
    running = np.zeros((len(weights), weights.shape[1] + 1), dtype)
    np.cumsum(weights, axis=-1, dtype=dtype, out=running[:, 1:])
    return running


def _take(vectors: Array, places: Array) -> Array:
    """Do what `take_along_axis` does on the last axis, but faster."""
    return vectors.take(_flat(places, vectors))


def _flat(places: Array, vectors: Array) -> Array:
    """Turn positions within each vector into positions within all of them, end to end."""
    n_vectors, length = vectors.shape
    return places if n_vectors == 1 else places + length * np.arange(n_vectors)[:, None]


@lru_cache(2)
def _row_numbers(n_rows: int) -> Array:
    """Return 0, 1, 2 and so on. Every shuffle of a table asks for the same ones."""
    return np.arange(n_rows)


@lru_cache(2)
def _untied_ranks(n_rows: int) -> Array:
    """Return the centred ranks of rows of equal weight: (2 × place + 1 − n) / n."""
    return np.arange(1 - n_rows, n_rows, 2)[None] / n_rows


def dot(a: Array, b: Array) -> Array:
    """Multiply vector by vector. Unlike with BLAS, no result depends on the other vectors."""
    return np.asarray(np.einsum("...i,...i", a, b))
