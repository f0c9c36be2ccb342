"""AdaBoost's way of combining regressors, without the sort that would take most of the time."""

import numpy as np

from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import kernel

ROWS_AT_ONCE = 64
"""The ranks of so many rows stay in the fastest cache while they are bisected side by side."""


def weighted_median(ranks: Array, weights: Array, n_ranks: int) -> Array:
    """Return the least rank that has half the weight at or below it. Members are the last axis."""
    by_member = np.ascontiguousarray(np.moveaxis(ranks, -1, 0)).reshape(len(weights), -1)
    medians = np.zeros(by_member.shape[1], np.int32)
    _bisect(by_member, weights, (n_ranks - 1).bit_length(), medians)
    return medians.reshape(ranks.shape[:-1])


@kernel
def _bisect(ranks: Array, weights: Array, n_bits: int, medians: Array) -> None:
    """Set each bit of a median, from the top, if less than half the weight then lies below."""
    half = weights.sum() / 2
    near = np.zeros((len(weights), ROWS_AT_ONCE), np.int32)
    trial = np.empty(ROWS_AT_ONCE, np.int32)
    below = np.empty(ROWS_AT_ONCE)
    for first in range(0, len(medians), ROWS_AT_ONCE):
        own = medians[first : first + ROWS_AT_ONCE]
        for member in range(len(weights)):
            source = ranks[member, first : first + ROWS_AT_ONCE]
            for i in range(len(own)):
                near[member, i] = source[i]
        for bit in range(n_bits - 1, -1, -1):
            for i in range(len(own)):
                trial[i] = own[i] + (1 << bit)
                below[i] = 0
            for member in range(len(weights)):
                weight = weights[member]
                for i in range(len(own)):
                    below[i] += weight * (near[member, i] < trial[i])
            for i in range(len(own)):
                own[i] = trial[i] if below[i] < half else own[i]
