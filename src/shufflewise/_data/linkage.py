"""Clusters in which every two columns are associated, found without a matrix of all the pairs."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from shufflewise._data.association import BLOCK, Associations
from shufflewise._utils.arrays import Array, cut

LINKED_AT_ONCE = 4096
"""Columns. Their linkage takes 200 MB and under a second."""


class Nearest:
    """For each of some columns, the one seen so far that it is most associated with."""

    def __init__(self, count: int) -> None:
        self.column = np.zeros(count, np.intp)
        self.strength = np.zeros(count)

    def improve(self, places: Array, candidates: Array, block: Array) -> None:
        """Take in a block with a row for each place and a column for each candidate."""
        best = block.max(axis=1)
        better = np.flatnonzero(best > self.strength[places])
        self.column[places[better]] = candidates[block[better].argmax(axis=1)]
        self.strength[places[better]] = best[better]


def nearest_of_each(associations: Associations, n_columns: int) -> Nearest:
    """Compare each pair of columns once, and keep each column's strongest partner."""
    nearest = Nearest(n_columns)
    for some in cut(n_columns, BLOCK):
        ours = np.arange(some.start, some.stop)
        onward = np.arange(some.start, n_columns)
        for _, others, block in associations.blocks(ours, onward):
            if others.start == 0:  # This block compares our columns with themselves.
                np.fill_diagonal(block, 0)
            nearest.improve(ours, onward[others], block)
            nearest.improve(onward[others], ours, block.T)
    return nearest


def clusters(associations: Associations, nearest: Nearest, least: float) -> list[Array]:
    """Return the clusters of two or more, in column order. No pair in one is weaker than `least`.

    This is complete linkage, if the columns that have a partner fit in one batch. Otherwise each
    column goes in a batch with its nearest, and its cluster joins an earlier one if it can.
    """
    paired = np.flatnonzero(nearest.strength >= least)
    if len(paired) > LINKED_AT_ONCE:
        links = (np.ones(len(paired)), (paired, nearest.column[paired]))
        graph = sparse.csr_array(links, shape=(len(nearest.column), len(nearest.column)))
        _, families = connected_components(graph, directed=False)
        paired = paired[np.argsort(families[paired], kind="stable")]
    found: list[Array] = []
    for batch in cut(len(paired), LINKED_AT_ONCE):
        _join(associations, found, _link(associations, paired[batch], least), least)
    return sorted((np.sort(each) for each in found if len(each) > 1), key=np.min)


def _link(associations: Associations, columns: Array, least: float) -> list[Array]:
    """Return the clusters of one batch by complete linkage, lone columns among them."""
    if len(columns) == 1:
        return [columns]
    distances = (1 - squareform(associations.between(columns, columns), checks=False)).clip(0)
    labels = hierarchy.fcluster(hierarchy.complete(distances), 1 - least, "distance")
    return [columns[labels == label] for label in pd.unique(labels)]


def _join(associations: Associations, found: list[Array], new: list[Array], least: float) -> None:
    """Add each new cluster to the nearest one in `found` if all pairs allow, or else to the end.

    Which one is nearest is judged by the clusters' first columns.
    """
    nearest = Nearest(len(new))
    our_firsts, their_firsts = (np.array([each[0] for each in side]) for side in (new, found))
    for rows, columns, block in associations.blocks(our_firsts, their_firsts):
        nearest.improve(np.arange(len(new))[rows], np.arange(len(found))[columns], block)
    for cluster, home, strength in zip(new, nearest.column, nearest.strength, strict=True):
        if strength >= least and all(
            block.min() >= least for _, _, block in associations.blocks(cluster, found[home])
        ):
            found[home] = np.append(found[home], cluster)
        else:
            found.append(cluster)
