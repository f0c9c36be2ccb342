"""Sorting many vectors of scores at once, with their ties."""

from functools import cached_property, lru_cache

import numpy as np

from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Undefined


class Ranking:
    """Several vectors of scores, each in rising order. Tied rows share a place.

    `order` gives the row at each place. The methods take and return values by place.
    """

    def __init__(self, scores: Array) -> None:
        scores = np.add(scores, 0.0, dtype=np.float64, order="C")  # Also turns -0.0 into 0.0.
        if not np.isfinite(scores).all():
            raise Undefined("the model predicts NaN or infinity")
        n_rows = scores.shape[1]
        # `sort` is three times as fast as `argsort`, so carry the row in each score's last bits.
        row_bits = (1 << n_rows.bit_length()) - 1
        keys = scores.view(np.int64) & ~row_bits
        keys |= _counting(n_rows)
        keys.view(np.float64).sort()
        self.order = keys & row_bits
        keys -= self.order
        self._ties_next = keys[:, :-1] == keys[:, 1:]
        if self._ties_next.any():  # Only the whole scores can tell ties from near ties.
            ordered = self.by_place(scores)
            if (ordered[:, :-1] > ordered[:, 1:]).any():
                mended = ordered.argsort(kind="stable")
                self.order = np.take_along_axis(self.order, mended, axis=1)
                ordered = self.by_place(scores)
            self._ties_next = ordered[:, :-1] == ordered[:, 1:]
        self.has_ties = bool(self._ties_next.any())

    def by_place(self, values: Array) -> Array:
        """Put values by row, either shared or one vector each, in the order of the places."""
        return np.asarray(values.take(self.order if values.ndim == 1 else self._cells(len(values))))

    def _cells(self, n_vectors: int) -> Array:
        if n_vectors == 1:
            return np.asarray(self.order)
        return np.asarray(self.order + self.order.shape[1] * np.arange(n_vectors)[:, None])

    def by_row(self, values: Array) -> Array:
        restored = np.empty(values.shape)
        restored.ravel()[self._cells(len(values))] = values
        return restored

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """The first place of each place's tie, and the one after its last."""
        opens = np.ones(self.order.shape, bool)
        opens[:, 1:] = ~self._ties_next
        first = np.flatnonzero(opens)
        sizes = np.diff(first, append=opens.size)
        first %= opens.shape[1]
        first, end = (each.repeat(sizes).reshape(opens.shape) for each in (first, first + sizes))
        return first, end

    def _around(self, weights: Array) -> tuple[Array, Array, Array]:
        """Return the weight strictly below each place, at or below it, and in all."""
        kind = np.float64 if weights.dtype.kind == "f" else np.int32  # Counts add up far faster.
        running = np.zeros((len(weights), weights.shape[1] + 1), kind)
        np.cumsum(weights, axis=-1, dtype=kind, out=running[:, 1:])
        if not self.has_ties:
            return running[:, :-1], running[:, 1:], running[:, -1:]
        shift = running.shape[1] * np.arange(len(running))[:, None]
        first, end = self._bounds
        return running.take(first + shift), running.take(end + shift), running[:, -1:]

    def at_or_below(self, weights: Array) -> Array:
        return self._around(weights)[1]

    def at_or_above(self, weights: Array) -> Array:
        below, _, total = self._around(weights)
        return np.asarray(total - below)

    def lead(self, weights: Array) -> Array:
        """Return the weight below each place minus the weight above it."""
        below, through, total = self._around(weights)
        lead = below + through
        lead -= total
        return np.asarray(lead)

    def centred_ranks(self, weights: Array | None) -> Array:
        """Return `lead`, from -1 to 1, for weights by row that add up to 1 or are all equal."""
        n_rows = self.order.shape[1]
        if weights is not None:
            return self.lead(self.by_place(weights))
        return (
            np.asarray(sum(self._bounds) - n_rows) / n_rows
            if self.has_ties
            else _even_ranks(n_rows)
        )


@lru_cache(2)
def _counting(n_rows: int) -> Array:
    return np.arange(n_rows)


@lru_cache(2)
def _even_ranks(n_rows: int) -> Array:
    return np.arange(1 - n_rows, n_rows, 2)[None] / n_rows


def dot(a: Array, b: Array) -> Array:
    """Vector by vector, with a result that does not depend on which others are there."""
    return np.asarray(np.einsum("...i,...i", a, b))
