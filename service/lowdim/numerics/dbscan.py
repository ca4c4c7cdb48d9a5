"""DBSCAN from nearest-neighbour queries alone, so that memory is linear however dense the data is."""

from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from lowdim.numerics.parallel import slices
from lowdim.resources import allowance, claim
from lowdim.table import Array

LINKS = 10  # Near neighbours that each core point is joined to before the gaps between pieces are searched.


def dbscan(points: Array, eps: float, min_samples: int) -> Array:
    """Cluster numbers as scikit-learn gives them: in order of first core point, −1 for noise."""
    count = len(points)
    claim(memory=count * (40 * LINKS + 32 * points.shape[1]), seconds=count * (2e-5 + min(min_samples, count) * 2e-7))
    labels = np.full(count, -1)
    if min_samples > count:
        return labels
    core = _neighbours(KDTree(points), points, [min_samples], eps)[:, 0] < count
    if not core.any():
        return labels
    tree = KDTree(points[core])
    labels[core] = clusters = _connect(tree, eps)
    rest = np.flatnonzero(~core)
    for block in slices(len(rest), max(1, 2**20 // min_samples)):
        near = _neighbours(tree, points[rest[block]], list(range(1, min_samples + 1)), eps)
        first = np.append(clusters, count)[near].min(axis=1)
        labels[rest[block]] = np.where(first < count, first, -1)
    return labels


def _neighbours(tree: KDTree, points: Array, ranks: list[int], eps: float) -> Array:
    """Neighbours within `eps`, with the tree's size where there are too few.

    Any that are within `eps` will do, so a quick, loose search comes first. Only where that falls short is it exact.
    """
    search = partial(
        tree.query, k=ranks, distance_upper_bound=np.nextafter(eps, np.inf), workers=allowance.get().threads
    )
    found: Array = search(points, eps=10)[1]
    short = found[:, -1] == tree.n
    found[short] = search(points[short])[1]
    return found


def _connect(tree: KDTree, eps: float) -> Array:
    """Connected pieces of the core points. Only points with more than `LINKS` neighbours can hide a link."""
    near = _neighbours(tree, tree.data, list(range(1, LINKS + 1)), eps)
    sources, ranks = np.nonzero(near < tree.n)
    pieces = _merge(np.arange(tree.n), sources, near[sources, ranks])
    crowded = np.flatnonzero(near[:, -1] < tree.n)
    while True:
        before = pieces.max()
        # Any two pieces differ in some bit of their number, so these splits try every pair.
        numbers = np.unique(pieces[crowded], return_inverse=True)[1]
        for bit in range(int(numbers.max(initial=0)).bit_length()):
            side = (numbers >> bit) & 1 == 1
            fewer, more = sorted((crowded[side], crowded[~side]), key=len)
            nearest = _neighbours(KDTree(tree.data[more]), tree.data[fewer], [1], eps)[:, 0]
            linked = nearest < len(more)
            pieces = _merge(pieces, fewer[linked], more[nearest[linked]])
        if pieces.max() == before:
            return pieces


def _merge(pieces: Array, left: Array, right: Array) -> Array:
    size = pieces.max() + 1
    links = coo_array((np.ones(len(left), dtype=bool), (pieces[left], pieces[right])), shape=(size, size))
    merged: Array = connected_components(links, directed=False)[1][pieces]
    return merged
