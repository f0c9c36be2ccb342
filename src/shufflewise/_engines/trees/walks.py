"""Feeding the walk kernel batches of rows."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from threading import get_ident
from typing import NamedTuple, TypeAlias

import numpy as np

from shufflewise._engines.base import Traits, repeated
from shufflewise._engines.checking import spread_of
from shufflewise._engines.fast import flatten, from_donors
from shufflewise._engines.matrices import Piecemeal, gather
from shufflewise._engines.trees import walk_kernel as kernel
from shufflewise._engines.trees.block_kernel import accumulate
from shufflewise._engines.trees.instructions import as_vectors
from shufflewise._engines.trees.packing import Curve, curve_of, packed
from shufflewise._engines.trees.shared import MOST_DONATED, TreeSums, on_cache_lines, on_one_grid
from shufflewise._engines.trees.walk_kernel import LANES, Batch, Forest, Shuffles, Spans
from shufflewise._models.forms import Matrix, Trees
from shufflewise._utils.arrays import Array, Columns, cut
from shufflewise._utils.threads import for_each, stop_if_abandoned

Donate: TypeAlias = Callable[[slice, slice, Array, Array], Array]
"""Given some repeats, rows, moved columns and their features, returns the donors' values."""

BATCH_VALUES = 2**17
"""The sums and donated values of a batch of this size stay in the processor's cache."""
FEWEST_ROWS = 128
MOST_ROWS = 512
"""A tree is worth fetching into the cache for so many rows, and more would crowd it out."""
TILE_SCALE = 4
"""Each tile follows its rows down the trees anew, so tiles of all the rows must be few."""
WALKS_PER_CALL = 2**25
"""Ctrl-C cannot reach a kernel, so each call must be over in a moment."""
GRID_ERROR = 1e-10
"""Of the spread of the sums. A grid is coarser where a few leaves dwarf the others."""
MOST_PATHS_KEPT = 2**24
"""They take 200 MB."""
SECONDS_PER_TREE = 2e-9
SECONDS_ON_CURVE = 3e-9
"""About what one value takes: for each tree, or in all if it lies on a curve."""


class _Moves(NamedTuple):
    """What some features move, among the columns that the trees test."""

    features: Array
    """Those that have any such column."""
    columns: Array
    owners: Array
    """The feature of each of those columns."""
    places: Array | slice
    """Where they are in a batch. A slice is quicker, if they are all of it."""
    leads: Array
    lead_of: Array | None
    feature_of: Array
    """These three are the kernel's."""


class WalkSums(TreeSums):
    """`in_order`, it adds up the trees as the model does, so that the sums match to the last bit.

    Otherwise it adds only what changes, on a grid.
    """

    def __init__(self, trees: Trees, matrix: Matrix, in_order: bool = False) -> None:
        super().__init__(trees, matrix.whole() if isinstance(matrix, Piecemeal) else matrix)
        self.traits = Traits(
            SECONDS_PER_TREE * trees.n_trees,
            seconds_on_curve=SECONDS_ON_CURVE,
            takes_own_donors=True,
            most_donated=MOST_DONATED,
            tile_scale=TILE_SCALE,
            row_step=FEWEST_ROWS,
        )
        self._in_order = in_order
        self._place_of = np.zeros(matrix.shape[1], np.uint32)
        self._place_of[self._used] = np.arange(len(self._used))
        self._values, self._base = trees.value, trees.base.astype(trees.value.dtype)
        if not in_order:
            self._values, self._base = on_one_grid(trees)
        self._forests: dict[np.dtype, Forest] = {}
        self._paths: dict[bytes, Array] = {}
        self._latest_curves: dict[int, tuple[object, Curve | None]] = {}
        """By thread, since each works on a feature of its own."""
        self._sums = repeated(self._base, (matrix.shape[0],))

        def add_up(piece: slice) -> None:
            own = gather(self._matrix, piece, self._used, trees.absent)
            for forest, batch in self._calls(own, own, len(own)):
                kernel.add_leaves(forest, batch, self._sums[piece])

        for_each(add_up, cut(matrix.shape[0], MOST_ROWS))
        self.baseline = self._sums.astype(trees.value.dtype, copy=False)

    def _forest(self, precision: np.dtype) -> Forest:
        if precision not in self._forests:
            self._forests[precision], _ = packed(
                self._trees, self._values, self._place_of, precision
            )
        return self._forests[precision]

    def _calls(
        self, own: Array, donated: Array, n_walks: int, lead_of: Array | None = None
    ) -> Iterator[tuple[Forest, Batch]]:
        """Yield some trees at a time, for a kernel that takes up to so many walks in each."""
        precision = np.result_type(own, donated, np.float32)
        batch = Batch(
            np.require(own, precision, ["C", "W"]).ravel(), np.uintp(own.shape[1]), lead_of
        )
        forest = self._forest(precision)
        if not (len(self._trees.categories.node) or np.isnan(own).any() or np.isnan(donated).any()):
            forest = forest._replace(rules=None)
        for some in cut(len(forest.trees), max(1, WALKS_PER_CALL // n_walks)):
            stop_if_abandoned()
            yield forest._replace(trees=forest.trees[some]), batch

    def shuffled(self, features: tuple[Columns, ...], donors: Array, rows: Array) -> Array:
        n_repeats = donors.shape[-2]
        is_curve = donors.shape[1:] == (1,) and n_repeats > max(LANES) and len(features) == 1
        has_grid = is_curve and (not self._in_order or self._on_grid)
        if has_grid and (curve := self._curve_of(features[0], donors[:, 0])):
            return self._along(curve, rows)[None]
        donors = np.broadcast_to(donors, (*donors.shape[:-1], len(rows)))
        read = partial(gather, self._matrix, absent=self._trees.absent)

        def donate(repeats: slice, piece: slice, wanted: Array, owners: Array) -> Array:
            return from_donors(read, donors[..., repeats, piece], wanted, owners)

        return self._add_up(features, donate, n_repeats, rows)

    def replaced_apart(
        self, features: tuple[Columns, ...], columns: Columns, values: Array, rows: Array
    ) -> Array:
        place = np.empty(self._matrix.shape[1], np.intp)
        place[list(columns)] = np.arange(len(columns))

        def from_values(repeats: slice, piece: slice, wanted: Array, owners: Array) -> Array:
            return values[repeats, piece, place[wanted]]

        return self._add_up(features, from_values, len(values), rows)

    def _add_up(
        self, features: tuple[Columns, ...], donate: Donate, n_repeats: int, rows: Array
    ) -> Array:
        """Return the sums by feature, repeat, row and output."""
        moves = self._moves_of(features)
        n_outputs, n_tested = len(self._base), len(moves.features)
        found = np.empty((n_outputs, len(features), n_repeats, len(rows)), self.baseline.dtype)
        untested = np.setdiff1d(range(len(features)), moves.features)
        found[:, untested] = self.baseline.T[:, None, None, rows]
        for repeats in cut(n_repeats if n_tested else 0, max(LANES)):
            n_lanes = min(each for each in LANES if each >= repeats.stop - repeats.start)
            width = n_lanes * (n_tested * n_outputs + len(self._used) // 2)
            n_rows = int(np.clip(BATCH_VALUES // width, FEWEST_ROWS, MOST_ROWS))
            for piece in cut(len(rows), n_rows):
                values = donate(repeats, piece, moves.columns, moves.owners)
                sums = self._of_batch(moves, values, rows[piece], n_lanes)
                found[:, moves.features, repeats, piece] = sums.transpose(2, 1, 3, 0)
        return np.moveaxis(found, 0, -1)

    def _moves_of(self, features: tuple[Columns, ...]) -> _Moves:
        columns, owners = flatten(features)
        is_used = np.isin(columns, self._used)
        columns, owners = columns[is_used], owners[is_used]
        places = self._place_of[columns]
        tested, firsts, among_tested = np.unique(owners, return_index=True, return_inverse=True)
        leads, lead_of = places[firsts], None
        if len(leads) < len(places):
            lead_of = np.arange(len(self._used), dtype=np.uint32)
            lead_of[places] = leads[among_tested]
        feature_of = np.zeros(len(self._used), np.uint32)
        feature_of[leads] = np.arange(len(leads))
        where = slice(None) if np.array_equal(columns, self._used) else places
        return _Moves(tested, columns, owners, where, leads, lead_of, feature_of)

    def _of_batch(self, moves: _Moves, values: Array, rows: Array, n_lanes: int) -> Array:
        """Return the sums by row, tested feature, output and repeat."""
        own = gather(self._matrix, rows, self._used, self._trees.absent)
        donated = on_cache_lines((*own.shape, n_lanes), np.result_type(own, values, np.float32))
        for lane, each in enumerate(values):
            donated[:, moves.places, lane] = each
        shuffles = Shuffles(as_vectors(donated).ravel(), moves.leads, moves.feature_of, len(values))
        shape = len(rows), len(moves.features), len(self._base), n_lanes
        sums = on_cache_lines(shape, self._sums.dtype)
        start = self._base if self._in_order else self._sums[rows, None]
        sums[:] = start[..., None]
        for forest, batch in self._calls(own, values, sums.size, moves.lead_of):
            kernel.add_shuffled(forest, batch, shuffles, as_vectors(sums), self._in_order)
        return sums[..., : len(values)]

    @cached_property
    def _on_grid(self) -> "WalkSums | None":
        """What gives the curves of sums that are added in order, if a grid is fine enough."""
        if not self._in_order:
            return None
        twin = WalkSums(self._trees, self._matrix)
        is_close = abs(twin.baseline - self.baseline) <= GRID_ERROR * spread_of(self.baseline)
        return twin if is_close.all() else None

    def _curve_of(self, feature: Columns, donors: Array) -> Curve | None:
        """Return a curve, made only once for the tiles of the same donors that come in a row."""
        key = (feature, donors.tobytes())
        if self._latest_curves.get(get_ident(), (None,))[0] != key:
            columns = np.intersect1d(feature, self._used)
            curve = curve_of(self._trees, self._matrix, columns, donors)
            self._latest_curves[get_ident()] = key, curve
        return self._latest_curves[get_ident()][1]

    def _along(self, curve: Curve, rows: Array) -> Array:
        """Return the sums by donor, row and output, which change in few steps along a curve."""
        if self._on_grid:  # What does not change keeps its last bits.
            sums = self._on_grid._along(curve, rows)
            return np.where(sums == self._on_grid.baseline[rows], self.baseline[rows], sums)
        own = gather(self._matrix, rows, self._used, self._trees.absent)
        sums = np.zeros((len(self._base), curve.n_donors + 1, len(rows)))
        sums[:, 0] = self._sums[rows].T
        spans = Spans(
            self._place_of[curve.column], curve.n_numbers, curve.n_left, curve.most_leaves
        )
        paths, first = self._paths_of(own, rows), 0
        for forest, batch in self._calls(own, own, len(rows) * curve.most_leaves):
            kernel.add_steps(forest, batch, spans, paths[first:], sums)
            first += len(forest.trees)
        accumulate(sums)
        sums = np.moveaxis(sums[:, :-1].astype(self.baseline.dtype, copy=False), 0, -1)
        if curve.n_numbers < curve.n_donors:
            gap = np.full((1, len(rows), 1), np.nan, own.dtype)
            sums[curve.n_numbers :] = self.replaced((curve.column,), gap, rows)
        return sums[curve.places]

    def _paths_of(self, own: Array, rows: Array) -> Array:
        """Return the rows' own paths by tree and row. All the features' curves share them."""
        paths = self._paths.get(rows.tobytes())
        if paths is None:
            paths, first = np.empty((self._trees.n_trees, len(rows)), kernel.PATH), 0
            for forest, batch in self._calls(own, own, len(rows)):
                kernel.trace(forest, batch, paths[first:])
                first += len(forest.trees)
            if (len(self._paths) + 1) * paths.size <= MOST_PATHS_KEPT:
                self._paths[rows.tobytes()] = paths
        return paths
