"""Nearest neighbours under a shuffle. Where distances tie, the model itself chooses."""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from shufflewise._engines.matrices import chunks
from shufflewise._engines.sums.base import ColumnSums, Swaps, by_feature, column_ranges, filled_in
from shufflewise._engines.sums.neighbour_kernel import (
    FEW,
    ROWS_AT_ONCE,
    Nearest,
    Points,
    Room,
    find_nearest,
    measure_afresh,
)
from shufflewise._engines.sums.vectors import WIDTH, aligned
from shufflewise._models.column_sums import Neighbours
from shufflewise._models.forms import Matrix
from shufflewise._models.heads import first_best
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Unsupported
from shufflewise._utils.threads import stop_if_abandoned

SECONDS_PER_POINT = 3e-11
SECONDS_PER_NEIGHBOUR = 1e-7
"""About what one prediction takes for each training row, and for each neighbour."""
POINTS_PER_COLUMN = 128
"""So many training rows count as a column in sizing a question, which then takes a moment."""
ROUNDINGS = 16
"""A distance is off by fewer than so many rounding steps of its parts, for each column."""
WELL_MEASURED = 1e-5
"""A smaller share of the rows' squared lengths has too few right digits to be a weight."""
DEAD_HEAT = 1e-12
"""Between shares this close, the winner depends on the order in which the model adds weights."""
LARGEST_VALUE = 1e150
"""The square of a larger one may overflow."""


class NeighbourSums(ColumnSums):
    row_step = ROWS_AT_ONCE

    def __init__(self, form: Neighbours, matrix: Matrix) -> None:
        n_points, n_columns = form.points.shape
        if max(abs(column_ranges(each)).max() for each in (matrix, form.points)) > LARGEST_VALUE:
            raise Unsupported("its distances overflow")
        if form.count == n_points:
            raise Unsupported("all its training rows are neighbours")
        self._form = form
        self._points = filled_in(form.points)
        self._train = Points(aligned(n_columns, n_points), n_points, form.is_manhattan)
        self._train.values[:, :n_points] = self._points.T
        is_single = matrix.dtype == form.points.dtype == np.float32 and not form.uses_tree
        self._has_single_gaps = is_single and (form.is_manhattan or sparse.issparse(matrix))
        is_mean = not (form.n_classes or form.is_weighted) and form.targets.dtype.kind == "f"
        dtype: DTypeLike = form.targets.dtype if is_mean else np.float64
        if is_single and form.is_weighted:
            dtype = np.float32  # That is all that the model's distances are good for.
        seconds = SECONDS_PER_POINT * n_points + SECONDS_PER_NEIGHBOUR * form.count
        n_outputs = form.n_classes + 1 if form.n_classes else form.targets.shape[1]
        super().__init__(matrix, n_outputs, dtype, seconds)

    def _sums(self, swaps: Swaps, rows: Array | None) -> Array:
        form = self._form
        found = self._nearest(swaps)
        gaps = np.moveaxis(swaps.donated - swaps.own[:, swaps.columns], -1, 0)
        is_doubtful = self._is_doubtful(swaps, gaps, found.distances)
        is_unmoved = by_feature(abs(gaps), swaps.start) == 0
        if form.is_weighted:
            measure_afresh(self._points, form.is_manhattan, swaps, found)
        distances, points = (each[..., :-1] for each in found)
        if form.is_weighted and not form.is_manhattan:
            distances = np.sqrt(distances)
        asked = np.argwhere(is_doubtful if rows is None else is_doubtful & ~is_unmoved)
        for some in chunks(
            len(asked), max(swaps.own.shape[1], self._train.size // POINTS_PER_COLUMN)
        ):
            where = tuple(asked[some].T)
            distances[where], points[where] = self._ask(swaps, *where)
        sums = self._averaged(distances, points)
        if rows is not None:
            np.copyto(sums, self.baseline[rows], where=is_unmoved[..., None])
        return np.moveaxis(sums, -1, 2)

    def _nearest(self, swaps: Swaps) -> Nearest:
        n_points, n_kept = self._train.size, self._form.count + 1
        room = Room(
            aligned(ROWS_AT_ONCE, n_points),
            aligned(4, n_points + WIDTH),
            aligned(np.diff(swaps.start).max(), n_points // FEW + 1),
            np.empty(n_points, np.intp),
            np.arange(max(self._points.shape)),
        )
        olds, found = (
            Nearest(np.empty((*shape, n_kept)), np.zeros((*shape, n_kept), np.intp))
            for shape in ((ROWS_AT_ONCE,), swaps.shape)
        )
        find_nearest(self._train, swaps, room, olds, found)
        return found

    def _is_doubtful(self, swaps: Swaps, gaps: Array, distances: Array) -> Array:
        """Return where rounding, ours or the model's, could change the answer.

        Ours grows with the distance that the row has moved. Without a tree, the model takes a
        squared distance as |x|² - 2 x·y + |y|², so its own grows with the row's squared length.
        """
        form = self._form
        moves = by_feature(abs(gaps) if form.is_manhattan else gaps**2, swaps.start)
        size, lengths = distances[..., -1] + moves, None
        if not (form.is_manhattan or form.uses_tree):
            lengths = np.einsum("ij,ij->i", swaps.own, swaps.own) + moves
            size += lengths
        noise = ROUNDINGS * swaps.own.shape[1] * np.finfo(np.float64).eps * size
        if self._has_single_gaps:
            noise += 4 * np.finfo(np.float32).eps * size
        is_doubtful = np.zeros(size.shape, bool)
        order_matters = form.is_weighted or not form.n_classes  # To the last bit, and so to ties.
        for place in range(0 if order_matters else form.count - 1, form.count):
            is_doubtful |= ~(distances[..., place + 1] - distances[..., place] > noise)
        if form.is_weighted and lengths is not None:
            is_doubtful |= distances[..., 0] <= WELL_MEASURED * lengths
        return is_doubtful

    def _ask(
        self, swaps: Swaps, features: Array, repeats: Array, rows: Array
    ) -> tuple[Array, Array]:
        """Return the model's own distances and neighbours for some shuffled rows."""
        stop_if_abandoned()
        values, given = swaps.own[rows], rows.clip(max=swaps.donated.shape[1] - 1)
        for feature in np.unique(features):
            [some] = np.nonzero(features == feature)
            moved = slice(*swaps.start[feature : feature + 2])
            values[some[:, None], swaps.columns[moved]] = swaps.donated[
                repeats[some], given[some], moved
            ]
        values = values.astype(self._matrix.dtype, copy=False)
        return self._form.ask(sparse.csr_array(values) if sparse.issparse(self._matrix) else values)

    def _averaged(self, distances: Array, points: Array) -> Array:
        """Neighbours at no distance, if there are any, share all the weight."""
        form, weights = self._form, None
        if form.is_weighted:
            with np.errstate(divide="ignore"):
                weights = 1 / distances
            is_infinite = np.isinf(weights)
            if is_infinite.any():
                weights = np.where(is_infinite.any(axis=-1, keepdims=True), is_infinite, weights)
        if form.n_classes:
            return _election(form.targets[points], weights, form.n_classes)
        if weights is None:
            return np.asarray(form.targets[points].mean(axis=-2))
        totals = [(target[points] * weights).sum(axis=-1) for target in form.targets.T]
        return np.asarray(np.stack(totals, axis=-1) / weights.sum(axis=-1, keepdims=True))


def _election(classes: Array, weights: Array | None, n_classes: int) -> Array:
    """Return each class's share of the neighbours' votes, and then the class that wins."""
    *shape, count = classes.shape
    classes = classes.reshape(-1, count)
    cells = classes + n_classes * np.arange(len(classes))[:, None]
    ballots = None if weights is None else weights.ravel()
    votes = np.bincount(cells.ravel(), ballots, len(classes) * n_classes).reshape(-1, n_classes)
    found = np.empty((n_classes + 1, len(classes))).T
    shares = np.divide(
        votes, count if ballots is None else votes.sum(axis=1)[:, None], found[:, :-1]
    )
    found[:, -1] = first_best(shares)
    if ballots is not None:
        is_close = (shares > shares.max(axis=1)[:, None] - DEAD_HEAT).sum(axis=1) > 1
        if is_close.any():
            from sklearn.utils.extmath import weighted_mode

            winners = weighted_mode(classes[is_close], ballots.reshape(-1, count)[is_close], axis=1)
            found[is_close, -1:] = winners[0]
    return found.reshape(*shape, -1)
