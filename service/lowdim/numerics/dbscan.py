"""DBSCAN from nearest-neighbour queries alone, so that memory is linear however dense the data is."""

from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from lowdim.errors import InvalidOption
from lowdim.matrix import Array
from lowdim.numerics.parallel import slices
from lowdim.resources import allowance, expect, reserve

LINKS = 10  # Near neighbours that each core point is joined to before the gaps between pieces are searched.
MOST_NEIGHBOURS, ANY_TABLE_NEIGHBOURS = 30_000_000, 100  # For all points together, or else for each.


def dbscan(points: Array, eps: float, min_samples: int) -> Array:
    """Give the cluster of each of the points (n_samples × n_dimensions), or −1 for noise.

    Clusters are numbered as scikit-learn numbers them: in the order of their first core points.
    """
    n_samples, n_dimensions = points.shape
    reserve(n_samples * (40 * LINKS + 32 * n_dimensions))
    expect(cells=20 * points.size, objects=2 * n_samples)
    if min_samples > n_samples:
        return np.full(n_samples, -1)
    if np.linalg.norm(np.ptp(points, axis=0)) < eps:
        return np.zeros(n_samples, dtype=int)
    if min_samples > (most := max(ANY_TABLE_NEIGHBOURS, MOST_NEIGHBOURS // n_samples)):
        raise InvalidOption(f"With {n_samples:,} rows, min_samples may be up to {most:,}. Lower it, and eps with it.")
    kept, stand_ins = _without_spare_copies(points, min_samples)
    labels: Array = _clusters(points[kept], eps, min_samples)[stand_ins]
    return labels


def _without_spare_copies(points: Array, most: int) -> tuple[Array, Array]:
    """Mark the first `most` copies of each point, and give every point's stand-in among those marked.

    Further copies change no cluster, and a tree cannot part them, so each search would pass over them all.
    """
    places = np.arange(len(points))
    if len(points) - len(np.unique(points[:, 0])) < most:
        return np.ones(len(points), dtype=bool), places
    expect(objects=2 * points.size)
    order = np.lexsort(points.T)
    is_first = np.r_[True, np.diff(points[order], axis=0).any(axis=1)]
    starts = np.maximum.accumulate(places * is_first)
    kept, firsts = np.empty(len(points), dtype=bool), np.empty_like(places)
    kept[order], firsts[order] = places - starts < most, order[starts]
    return kept, (np.cumsum(kept) - 1)[firsts]


def _clusters(points: Array, eps: float, min_samples: int) -> Array:
    n_samples, whole = len(points), _tree(points)
    labels, is_core = np.full(n_samples, -1), np.empty(n_samples, dtype=bool)
    # In the tree's own order, each search finds in the cache what the last one read.
    is_core[whole.indices] = _neighbours(whole, points[whole.indices], [min_samples], eps)[:, 0] < n_samples
    if not is_core.any():
        return labels
    tree = _tree(points[is_core])
    labels[is_core] = clusters = _connect(tree, eps)
    rest = whole.indices[~is_core[whole.indices]]
    for block in slices(len(rest), max(1, 2**20 // min_samples)):
        near = _neighbours(tree, points[rest[block]], list(range(1, min_samples + 1)), eps)
        first = np.append(clusters, n_samples)[near].min(axis=1)  # A border point joins its first cluster.
        labels[rest[block]] = np.where(first < n_samples, first, -1)
    return labels


def _tree(points: Array) -> KDTree:
    n_levels = len(points).bit_length()
    expect(cells=3 * points.size * n_levels)  # Each level bounds the points, selects a median and parts them.
    return KDTree(points, leafsize=32)


def _neighbours(tree: KDTree, points: Array, ranks: list[int], eps: float) -> Array:
    """Give each point's neighbours of these ranks (1 is the nearest) within `eps`, or `tree.n` where it has none.

    Any that are within `eps` will do, so a quick, loose search comes first. Only where that falls short is it exact.
    """
    # At worst a search compares every pair. It also keeps each neighbour in a heap.
    expect(cells=points.size * tree.n, objects=len(points) * ranks[-1])
    search = partial(
        tree.query, k=ranks, distance_upper_bound=np.nextafter(eps, np.inf), workers=allowance.get().threads
    )
    found: Array = search(points, eps=10)[1]
    short = found[:, -1] == tree.n
    found[short] = search(points[short])[1]
    return found


def _connect(tree: KDTree, eps: float) -> Array:
    """Give each core point's connected piece. Only points with more than `LINKS` neighbours can hide a link."""
    near = np.empty((tree.n, LINKS), dtype=np.intp)
    near[tree.indices] = _neighbours(tree, tree.data[tree.indices], list(range(1, LINKS + 1)), eps)
    sources, ranks = np.nonzero(near < tree.n)
    pieces = _merge(np.arange(tree.n), sources, near[sources, ranks])
    crowded = tree.indices[near[tree.indices, -1] < tree.n]
    while True:
        before = pieces.max()
        # Any two pieces differ in some bit of their number, so these splits try every pair.
        numbers = np.unique(pieces[crowded], return_inverse=True)[1]
        for bit in range(int(numbers.max(initial=0)).bit_length()):
            if np.ptp(pieces[crowded]) == 0:
                return pieces
            side = (numbers >> bit) & 1 == 1
            fewer, more = sorted((crowded[side], crowded[~side]), key=len)
            nearest = _neighbours(_tree(tree.data[more]), tree.data[fewer], [1], eps)[:, 0]
            linked = nearest < len(more)
            pieces = _merge(pieces, fewer[linked], more[nearest[linked]])
        if pieces.max() == before:
            return pieces


def _merge(pieces: Array, left: Array, right: Array) -> Array:
    """Give the pieces after joining that of each point in `left` to that of its partner in `right`."""
    size = pieces.max() + 1
    links = coo_array((np.ones(len(left), dtype=bool), (pieces[left], pieces[right])), shape=(size, size))
    merged: Array = connected_components(links, directed=False)[1][pieces]
    return merged
