"""Each metric's formula, a tile at a time, from BLAS or a compiled kernel. Both sides are dense, or both sparse."""

from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, row_blocks, until_deadline
from lowdim.numerics.pca_solution import squared_norms
from lowdim.numerics.rows import Rows
from lowdim.numerics.sparse_distances import TILE, Tile
from lowdim.resources import expect

SMALL = 3_000_000  # In pairs × features. SciPy then takes a few milliseconds, and Numba need not be loaded.


def elementwise(name: str, rows: Rows, others: Rows) -> Tile:
    """Give tiles of a sum, or maximum, of one term for each feature. Hamming's comes as a count.

    `name` is both SciPy's name of the metric and that of its kernels.
    """
    if rows.is_sparse:
        return others.index(name).tiles(rows.values)
    if name == "sqeuclidean" and rows.n_features > 32 and len(rows) * others.values.size > SMALL:
        return _by_products(rows.values, others.values)
    return _dense(name, rows.values, others.values)


def _dense(name: str, rows: Array, others: Array) -> Tile:
    if len(rows) * others.size <= SMALL or len(rows) < 4:
        expect(cells=len(rows) * others.size)
        blocks = row_blocks(others.shape, at_least=max(TILE, 1 + len(others) // 16))
        whole = np.hstack(map_threads(lambda at: cdist(rows, others[at], name), blocks))
        if name == "hamming":
            whole *= rows.shape[1]
        return lambda down, across: whole[down, across]
    kernels = load_kernels("distances")
    padding = (0, -rows.shape[1] % kernels.DEPTH)
    padded = np.pad(rows, ((0, 0), padding)) if padding[1] or not rows.flags.writeable else rows
    panel = cache(lambda start: np.ascontiguousarray(np.pad(others[start : start + TILE].T, (padding, (0, 0)))))

    def tile(down: slice, across: slice) -> Array:
        block = np.zeros((down.stop - down.start, across.stop - across.start))
        getattr(kernels, name)(padded[down], panel(across.start), block)
        return block

    return tile


def _by_products(rows: Array, others: Array) -> Tile:
    """Give tiles of |x|² + |y|² − 2x·y about a common centre. Close pairs would cancel, and are measured directly."""
    centre = others[:: max(1, len(others) // 64)].mean(axis=0)
    left = rows - centre
    right = left if others is rows else others - centre
    left_norms, right_norms = squared_norms(left), squared_norms(right)

    def tile(down: slice, across: slice) -> Array:
        norms = left_norms[down, None] + right_norms[across]
        block: Array = left[down] @ right[across].T
        block *= -2
        block += norms
        close = block < 1e-4 * norms
        if others is rows and down == across:
            np.fill_diagonal(close, False)
        for i in until_deadline(np.flatnonzero(close.any(axis=1))):
            block[i, close[i]] = squared_norms(others[across][close[i]] - rows[down][i])
        return block

    return tile


def euclidean(rows: Rows, others: Rows) -> Tile:
    """Give tiles of √Σ(x − y)²."""
    squared = elementwise("sqeuclidean", rows, others)
    return lambda down, across: np.sqrt(squared(down, across))


def cosine(rows: Rows, others: Rows) -> Tile:
    """Give tiles of 1 − cos θ, as half the squared distance between unit vectors, which keeps small angles exact."""
    squared = elementwise("sqeuclidean", rows.unit, others.unit)
    return lambda down, across: squared(down, across) / 2


def correlation(rows: Rows, others: Rows) -> Tile:
    """Give tiles of the cosine distance between centred rows. Sparse rows are centred after they are measured."""
    left, right = rows.standardised, others.standardised
    squared = elementwise("sqeuclidean", left, right)
    if not rows.is_sparse:
        return lambda down, across: squared(down, across) / 2

    def tile(down: slice, across: slice) -> Array:
        of_means = np.square(left.totals[down, None] - right.totals[across]) / rows.n_features
        block: Array = np.maximum(squared(down, across) - of_means, 0) / 2
        return block

    return tile


def braycurtis(rows: Rows, others: Rows) -> Tile:
    """Give tiles of Σ|x − y| / Σ|x + y|. For counts, the second sum is just the two rows' totals.

    Two empty rows of one table have no distance. An empty row among `others` may be the same sample, so it is at 0.
    """
    gaps, left, right = elementwise("cityblock", rows, others), rows.totals, others.totals
    is_signed = rows.has_negatives or others.has_negatives
    signed_sums = elementwise("cityblock", Rows(-rows.values), others) if is_signed else None

    def tile(down: slice, across: slice) -> Array:
        block = gaps(down, across)
        shares: Array = block / (signed_sums(down, across) if signed_sums else left[down, None] + right[across])
        return shares if others is rows else np.where(block == 0, 0, shares)

    return tile


def soergel(rows: Rows, others: Rows) -> Tile:
    """Give tiles of Σ|x − y| / Σmax(x, y) between abundances, and 0 between two empty rows."""
    gaps, left, right = elementwise("cityblock", rows, others), rows.totals, others.totals

    def tile(down: slice, across: slice) -> Array:
        block = gaps(down, across)
        maxima = (left[down, None] + right[across] + block) / 2
        shares: Array = np.divide(block, maxima, out=np.zeros_like(block), where=maxima > 0)
        return np.minimum(shares, 1, out=shares)

    return tile


def jaccard(rows: Rows, others: Rows) -> Tile:
    """Give tiles of the share of features present in only one of two rows, among those present in either."""
    if rows.is_sparse:
        return soergel(rows.presence, others.presence)
    exact = np.float32 if rows.n_features < 2**23 else np.float64
    left = (rows.values != 0).astype(exact)
    right = left if others is rows else (others.values != 0).astype(exact)
    left_counts, right_counts = left.sum(axis=1), right.sum(axis=1)

    def tile(down: slice, across: slice) -> Array:
        shared = left[down] @ right[across].T
        either = left_counts[down, None] + right_counts[across] - shared
        block: Array = np.divide(either - shared, np.maximum(either, 1), dtype=np.float64)
        return block

    return tile


def hamming(rows: Rows, others: Rows) -> Tile:
    """Give tiles of the share of features that differ."""
    counts = elementwise("hamming", rows, others)
    return lambda down, across: counts(down, across) / rows.n_features
