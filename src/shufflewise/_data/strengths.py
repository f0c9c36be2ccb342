"""Measures of association, each from 0 to 1: for numbers, for categories, and for one of each.

Numbers come as ranks by column and row, centred on 0, with NaN where they are missing. A category
comes as its levels: a matrix by row and level, with a 1 at each row's level. A category's variety
is the chance that two rows differ: 1 - sum(share of a level ²).
"""

import numpy as np
from scipy import sparse

from shufflewise._utils.arrays import Array

FEWEST_PAIRS = 10
"""Rows. Two columns that are filled together in fewer could agree by chance, and count as 0."""
FEW = 0.1
"""What two columns have in common in under this share of the rows counts in proportion."""
VARIETY_PER_VARIANCE = 8
"""A flag with a share s has the variety 2 s (1 - s), and its ranks the variance s (1 - s) / 4."""
CONSTANT = 1e-9
"""Of a sum of squares. Less than this about the mean is only rounding."""


def correlation(ours: Array, theirs: Array) -> Array:
    """Return |cov(a, b)| / sqrt(var(a) var(b)) for each pair, over the rows that have both."""
    if not (np.isnan(ours).any() or np.isnan(theirs).any()):
        products = _of_unit_length(ours) @ _of_unit_length(theirs).T
        return np.asarray(np.abs(products, out=products))
    we_have, they_have = np.isfinite(ours).astype(float), np.isfinite(theirs).astype(float)
    ours, theirs = np.nan_to_num(ours).astype(float), np.nan_to_num(theirs).astype(float)
    n_both = we_have @ they_have.T
    n_either = we_have.sum(axis=1)[:, None] + they_have.sum(axis=1) - n_both
    our_sums, their_sums = ours @ they_have.T, we_have @ theirs.T
    variances = _squares_about_mean(ours**2 @ they_have.T, our_sums, n_both)
    variances *= _squares_about_mean(we_have @ (theirs**2).T, their_sums, n_both)
    covariances = ours @ theirs.T - _ratio(our_sums * their_sums, n_both)
    squared = _ratio(covariances**2, variances) * _discount_for_gaps(n_both, n_either)
    return np.where(n_both >= min(FEWEST_PAIRS, ours.shape[1]), np.sqrt(squared), 0)


def share_explained(levels: sparse.csr_array, ranks: Array) -> Array:
    """Return η² = sum(rows of a level × its mean rank ²) / sum(rank ²), beyond chance."""
    is_filled = ~np.isnan(ranks.T)
    ranks = np.nan_to_num(ranks.T).astype(float)
    counts = levels.T @ is_filled.astype(float)
    explained = _ratio(_ratio((levels.T @ ranks) ** 2, counts).sum(axis=0), (ranks**2).sum(axis=0))
    return _beyond_chance(explained, is_filled.sum(axis=0), np.count_nonzero(counts, axis=0))


def correlation_ratio(levels: sparse.csr_array, ranks: Array) -> Array:
    """Return η, the root of `share_explained`, between a category and each column of ranks."""
    n_rows = ranks.shape[1]
    n_filled = (~np.isnan(ranks)).sum(axis=1)
    variety = VARIETY_PER_VARIANCE * _ratio(np.nansum(ranks**2, axis=1), n_filled)
    squared = share_explained(levels, ranks) * _discount_for_sameness(variety, _variety(levels))
    return np.asarray(np.sqrt(squared * _discount_for_gaps(n_filled, n_rows)))


def root_tau(ours: list[sparse.csr_array], theirs: list[sparse.csr_array]) -> Array:
    """Return the root of Goodman and Kruskal's tau for each pair, in its larger direction.

    Tau is the share of B's variety that knowing A takes away. With n counting rows,

        tau = (variety_B - left) / variety_B,   left = 1 - sum_ab(n_ab² / n_a) / n

    So a level counts by its rows. In Cramér's V a level of five rows counts as much as any other.
    """
    their_levels = sparse.hstack(theirs, "csr")
    n_rows = their_levels.shape[0]
    their_sizes = their_levels.sum(axis=0)
    their_variety = np.array([_variety(levels) for levels in theirs])
    their_counts = np.array([levels.shape[1] for levels in theirs])
    column_of_level = np.repeat(np.arange(len(theirs)), their_counts)

    def tau(cells: sparse.coo_array, n_a: Array, of_a: Array, of_b: Array, k: Array) -> Array:
        """`of_a` and `of_b` are the varieties, and `k` is how many levels A has."""
        left = 1 - np.bincount(column_of_level[cells.col], cells.data**2 / n_a) / n_rows
        explained = _beyond_chance(_ratio(of_b - left, of_b), n_rows, k)
        return np.asarray(explained * _discount_for_sameness(of_b, of_a))

    larger = np.empty((len(ours), len(theirs)))
    for i, levels in enumerate(ours):
        cells = (levels.T @ their_levels).tocoo()
        sizes, variety = levels.sum(axis=0), _variety(levels)
        of_theirs = tau(cells, sizes[cells.row], variety, their_variety, levels.shape[1])
        of_ours = tau(cells, their_sizes[cells.col], their_variety, variety, their_counts)
        larger[i] = np.maximum(of_theirs, of_ours)
    return np.sqrt(larger)


def _variety(levels: sparse.csr_array) -> Array:
    return np.asarray(1 - ((levels.sum(axis=0) / levels.shape[0]) ** 2).sum())


def _of_unit_length(ranks: Array) -> Array:
    lengths = np.sqrt(np.square(ranks).sum(axis=1, keepdims=True))
    return np.asarray(ranks / np.where(lengths > 0, lengths, 1))


def _squares_about_mean(squares: Array, sums: Array, counts: Array) -> Array:
    about_mean = squares - _ratio(sums**2, counts)
    return np.where(about_mean < CONSTANT * squares, 0, about_mean)


def _beyond_chance(share: Array, n_rows: Array | int, n_levels: Array) -> Array:
    """Return (share (n - 1) - (k - 1)) / (n - k), so that k levels do not pass for association."""
    adjusted = _ratio(share * (n_rows - 1) - (n_levels - 1), n_rows - n_levels)
    return np.where(n_rows - n_levels >= FEWEST_PAIRS, adjusted.clip(0), 0)


def _discount_for_sameness(variety: Array, of_explainer: Array) -> Array:
    """Return a factor below 1 for a nearly constant column, unless its explainer is one too.

    A category explains the flag of its own rarest level in full, yet the flag says next to nothing
    of the category. Nearly constant is less variety than a flag has that is set in `FEW` rows.
    """
    return _ratio(variety, np.minimum(of_explainer, 2 * FEW * (1 - FEW))).clip(0, 1)


def _discount_for_gaps(n_both: Array, n_either: Array | int) -> Array:
    """Return a factor below 1 for columns that are both filled in `FEW` rows of either."""
    return _ratio(n_both, np.multiply(FEW, n_either)).clip(0, 1)


def _ratio(a: Array, b: Array) -> Array:
    """Return a / b, or 0 where b is not positive."""
    return np.asarray(np.divide(a, b, out=np.zeros(np.broadcast(a, b).shape), where=b > 0))
