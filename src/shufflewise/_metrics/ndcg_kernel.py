"""The compiled pass that ranks the rows of every query."""

import numpy as np

from shufflewise._utils.arrays import Array
from shufflewise._utils.compiling import kernel

MOST_COUNTED = 512
"""Up to so many rows, comparing every pair takes less time than sorting, as it never branches."""


@kernel
def discount(scores: Array, order: Array, bounds: Array, running: Array, out: Array) -> None:
    """Write each row's discount: the mean over the places that it shares with the rows it ties.

    Args:
        scores: By vector and row, as `out` is.
        order: The rows, query by query.
        bounds: Where each query starts in `order`, and then where the last ends.
        running: The sum of the discounts of the first 0, 1, 2 and more places.
        out: Receives the discounts.
    """
    own = np.empty(len(running))
    for vector in range(len(scores)):
        for query in range(len(bounds) - 1):
            start = np.uint64(bounds[query])
            size = np.uint64(bounds[query + 1] - bounds[query])
            for i in range(size):
                own[i] = scores[vector, order[start + i]]
            if size <= MOST_COUNTED:
                for i in range(size):
                    score, first, end = own[i], 0, 0
                    for j in range(size):
                        first += own[j] > score
                        end += own[j] >= score
                    out[vector, order[start + i]] = (running[end] - running[first]) / (end - first)
                continue
            falling, first = np.argsort(-own[:size]), 0
            for end in range(1, len(falling) + 1):
                if end == len(falling) or own[falling[end]] != own[falling[first]]:
                    shared = (running[end] - running[first]) / (end - first)
                    for i in falling[first:end]:
                        out[vector, order[bounds[query] + i]] = shared
                    first = end
