"""The terms from which a column may be predicted: the others' values, curves and products."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import sparse, special

from shufflewise._data.association import numbers_and_categories
from shufflewise._data.sample import Sample
from shufflewise._data.table import Table, as_table
from shufflewise._utils.arrays import Array, cut
from shufflewise._utils.errors import BadInput
from shufflewise._utils.threads import stop_if_abandoned

MOST_LEVELS = 100
"""The commonest levels of a category, or classes of the target, get a term each."""
ROWS_PER_LEVEL = 4
"""With fewer, a category's terms alone would take up half the room that the rows give."""
FEW_CLASSES = 20
"""A target with no more values than this may be classes, in whatever order they are numbered."""
MOST_PAIRED = 30
"""The columns most linked to the target have their products, which are 435."""
WAVES = np.arange(2, 8)
WAVE_SPAN = 3
"""Cosines of so many half-periods, over normal scores in this span, follow any gentle curve."""
N_CURVES = 2 + len(WAVES)
MOST_CELLS = 2**29
"""Of the terms and their covariances, which then take 4 GB."""
MOST_ROWS = 2**23
"""So that a row's place, its window and its grade fit into 64 bits."""
CELLS_AT_ONCE = 2**16
FLAT = 1e-9
"""A term of unit size that varies less than this is constant, but for rounding."""


class Role(IntEnum):
    """The terms come in this order."""

    MAIN = 0
    """A column's value, whether it is missing, or one of its levels."""
    RANK = 1
    """Its normal score."""
    CURVE = 2
    TARGET = 3


@dataclass(frozen=True)
class Terms:
    values: Array
    """By term and row. Each has mean 0 in every stratum, and variance 1 unless it is constant."""
    roles: Array
    parents: Array
    """The two columns behind each term. They are the same, but for a product."""
    n_free_rows: int
    """The rows, less the strata."""


def terms_of(sample: Sample) -> Terms:
    """Return the terms of all the columns that are no labels, and those of the target.

    They fill one array, in this order: values, gaps, further levels, curves, products, target.
    A category's value is the flag of its commonest level. `owners` has the column behind each term
    that comes before the products.
    """
    if len(sample.table.native.shape) > 2:
        raise BadInput('method="conditional" needs a table, but X has three dimensions.')
    columns = np.setdiff1d(range(len(sample.table.names)), sample.label_columns)
    n_rows = sample.table.n_rows
    _require_room(n_rows, len(columns), n_main=len(columns))
    numbers, categories = numbers_and_categories(sample.table.select(columns.tolist()))
    levels = {
        j: _commonest(codes)[: 1 if _is_identifier(codes) else None]
        for j, codes in categories.items()
    }
    _require_room(n_rows, len(columns), len(columns) + sum(map(len, levels.values())))

    has_gaps = np.flatnonzero(np.isnan(numbers).any(axis=1))
    gaps = np.isnan(numbers[has_gaps])
    numbers = _standardised(_filled(numbers), None)
    for j, codes in categories.items():
        numbers[j] = _standardised(1.0 * (codes == levels[j][:1, None]), None)
    is_inside = (numbers > numbers.min(axis=1)[:, None]) & (numbers < numbers.max(axis=1)[:, None])
    curved = np.flatnonzero(is_inside.any(axis=1))  # Two values allow no curve.
    of_levels = np.array([j for j, each in levels.items() for _ in each[1:]], np.intp)
    owners = np.concatenate([range(len(columns)), has_gaps, of_levels, np.tile(curved, N_CURVES)])
    owners = owners.astype(np.intp)
    target = _of_target(sample)
    n_paired = min(MOST_PAIRED, len(columns))
    n_pairs, n_main = n_paired * (n_paired - 1) // 2, len(owners) - N_CURVES * len(curved)

    values = np.empty((len(owners) + n_pairs + len(target), n_rows))
    indicators = (categories[j] == each[1:, None] for j, each in levels.items())
    np.concatenate([numbers, gaps, *indicators], out=values[:n_main])
    _fill_curves(numbers[curved], values[n_main : len(owners)].reshape(N_CURVES, -1, n_rows))
    values[len(values) - len(target) :] = target
    _standardised(values[: len(owners)], sample.strata)

    pairs = _pairs(values[: len(owners)], owners, target, sample.strata)
    for product, (one, other) in zip(values[len(owners) :], pairs, strict=False):
        np.multiply(numbers[one], numbers[other], out=product)
    _standardised(values[len(owners) :], sample.strata)

    sizes = n_main, len(curved), (N_CURVES - 1) * len(curved) + n_pairs, len(target)
    parents = columns[np.vstack([np.column_stack([owners, owners]), pairs])]
    parents = np.vstack([parents, np.full((len(target), 2), -1)])
    n_strata = 1 if sample.strata is None else len(np.unique(sample.strata))
    return Terms(values, np.repeat(list(Role), sizes), parents, n_rows - n_strata)


def _pairs(terms: Array, owners: Array, target: Array, strata: Array | None) -> Array:
    """Return every pair of the columns whose terms correlate most with the target or its square."""
    probes = _standardised(np.vstack([target, target**2]), strata)
    links = np.zeros(owners.max(initial=-1) + 1)
    np.maximum.at(links, owners, abs(terms @ probes.T).max(axis=1, initial=0))
    paired = np.argsort(-links.round(6), kind="stable")[:MOST_PAIRED]
    return np.asarray(paired[np.column_stack(np.triu_indices(len(paired), 1))])


def fine_categories(sample: Sample) -> dict[int, Array]:
    """Return the codes of each category with more levels than can have a term each."""
    table = sample.table
    places = np.setdiff1d(np.flatnonzero(np.logical_not(table.numeric())), sample.label_columns)
    if not len(places) or len(table.native.shape) > 2:
        return {}
    fine, most_levels = {}, min(MOST_LEVELS, table.n_rows // ROWS_PER_LEVEL)
    for j, codes in numbers_and_categories(table.select(places.tolist()))[1].items():
        if codes.max() + 1 > most_levels and not _is_identifier(codes):
            fine[int(places[j])] = codes
    return fine


def _require_room(n_rows: int, n_columns: int, n_main: int) -> None:
    """Each term has a value for each row, and about four covariances for each main term."""
    n_terms = n_main + N_CURVES * n_columns + min(n_columns, MOST_PAIRED) ** 2 // 2
    if n_terms * (n_rows + 4 * n_main) > MOST_CELLS or n_rows >= MOST_ROWS:
        raise BadInput(
            f'method="conditional" would need too much memory for {n_rows:,} rows of {n_columns:,} '
            "columns. Lower max_samples, or use fewer columns."
        )


def _is_identifier(codes: Array) -> bool:
    """If most rows have a level to themselves, there is nothing to match them on."""
    return bool(2 * np.count_nonzero(np.bincount(codes) == 1) > len(codes))


def _commonest(codes: Array) -> Array:
    return np.argsort(-np.bincount(codes), kind="stable")[:MOST_LEVELS]


def _filled(numbers: Array) -> Array:
    """Put a column's median in its gaps and its ends for infinity, and scale it to unit size."""
    for each in numbers:
        is_finite = np.isfinite(each)
        if not is_finite.all():
            known = each[is_finite] if is_finite.any() else np.zeros(1)
            each[:] = np.nan_to_num(each, nan=np.median(known)).clip(known.min(), known.max())
        each /= abs(each).max() or 1
        each -= each[0]  # A date is a small change in a large number.
        each /= abs(each).max() or 1
    return numbers


def _standardised(values: Array, strata: Array | None) -> Array:
    """Give each term, in place, mean 0 within each stratum and variance 1."""
    n_rows = values.shape[1]
    if strata is not None:
        codes = pd.factorize(strata)[0]
        members = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(n_rows))))
    for some in cut(len(values), max(1, CELLS_AT_ONCE // n_rows)):
        stop_if_abandoned()
        part = values[some]
        part -= part.mean(axis=1)[:, None] if strata is None else (members @ part.T).T[:, codes]
        deviations = np.sqrt(np.einsum("ij,ij->i", part, part) / n_rows)
        part *= 1 / np.where(deviations > FLAT, deviations, np.inf)[:, None]
    return values


def _double_ranks(numbers: Array) -> Array:
    """Return how many values lie below each, plus how many lie at or below it."""
    _, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return np.asarray((2 * np.cumsum(counts) - counts)[places])


def _normal_scores(n_rows: int) -> Array:
    """Return the normal score that goes with each double rank."""
    return np.asarray(special.ndtri(np.arange(2 * n_rows).clip(1) / (2 * n_rows)))


def _fill_curves(numbers: Array, curves: Array) -> None:
    """Set `curves[:, j]` to column j's normal score, its square, and cosines of that score."""
    scores = _normal_scores(numbers.shape[1])
    phases = (scores.clip(-WAVE_SPAN, WAVE_SPAN) / WAVE_SPAN + 1) * np.pi / 2
    waves = np.cos(np.outer(WAVES, phases))
    for j, each in enumerate(numbers):
        stop_if_abandoned()
        ranks = _double_ranks(each)
        curves[0, j] = scores[ranks]
        curves[1, j] = each**2
        curves[2:, j] = waves.take(ranks, axis=1)


def _of_target(sample: Sample) -> Array:
    """Return the normal score of each column of y, or else a term for each of its classes."""
    terms = [np.empty((0, sample.table.n_rows))]
    if sample.y is None or sparse.issparse(sample.y):
        return terms[0]
    table: Table = as_table(pd.DataFrame(sample.target).infer_objects())
    numbers, categories = numbers_and_categories(table)
    for j, each in enumerate(_filled(numbers)):
        codes = categories.get(j, pd.factorize(each)[0])
        if j in categories or codes.max() < FEW_CLASSES:
            terms.append(1.0 * (codes == _commonest(codes)[:, None]))
        if j not in categories:
            terms.append(_normal_scores(len(each))[_double_ranks(each)][None])
    return np.vstack(terms)[:MOST_LEVELS]
