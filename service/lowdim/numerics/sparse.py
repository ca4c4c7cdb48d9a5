"""The sums and products of a sparse matrix that a PCA needs. An offset is taken out of it only implicitly."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
import scipy.sparse

from lowdim.matrix import Array, Sparse, dense, n_bytes, rows_of, with_stored
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_threads, row_blocks, slices, summed
from lowdim.resources import allowance, expect, reserve

WIDTH = 8  # The kernels multiply by so many vectors at once.
CROWDED = 10  # Only a column that is 99% full can have a mean of so many standard deviations.
SMALL = 2**22  # In entries × vectors. SciPy then takes a few milliseconds, and Numba need not be loaded.


def column_moments(rows: Sparse) -> tuple[Array, Array, Array]:
    """Give each column's mean, as an origin and an offset from that, and its sum of squares about the mean.

    The origin is zero, unless a mean would then cancel digits. Such a column takes a second pass.
    """
    origin = np.zeros(rows.shape[1])
    offset, squares = _moments_about(rows, origin)
    if (crowded := rows.shape[0] * np.square(offset) > CROWDED**2 * squares).any():
        origin = np.where(crowded, offset, 0)
        offset, squares = _moments_about(rows, origin)
    return origin, offset, squares


def _moments_about(rows: Sparse, origin: Array) -> tuple[Array, Array]:
    kernels, (n_rows, n_columns) = load_kernels("products"), rows.shape

    def partial_sums(spans: Iterable[slice]) -> Array:
        sums = np.zeros((n_columns, 4))
        for at in spans:
            kernels.column_sums(rows.indices[at], rows.data[at], origin, sums)
        return sums

    counts, sums, squares, _ = summed(partial_sums, slices(rows.size, 2**20)).T
    offset = (sums - (n_rows - counts) * origin) / n_rows
    return offset, squares + (n_rows - counts) * np.square(origin) - n_rows * np.square(offset)


def shifted(rows: Sparse, center: Array, crowded: Array) -> tuple[Sparse, Array]:
    """Give the rows with the centre taken out of the crowded columns, and the centre that is left in the others."""
    if not len(crowded):
        return rows, center
    n_rows, left = rows.shape[0], center.copy()
    reserve(2.5 * n_bytes(rows) + 24 * n_rows * len(crowded))
    left[crowded] = 0
    centres = scipy.sparse.csr_array(np.ones((n_rows, 1))) @ scipy.sparse.csr_array([center - left])
    return rows - centres, left


def times(rows: Sparse, offset: Array, vectors: Array) -> Array:
    """Give (rows − offset)·vectors, for vectors of n_columns × k."""
    n_vectors = vectors.shape[1]
    if rows.size * n_vectors <= SMALL:
        expect(cells=(rows.size + sum(rows.shape)) * n_vectors)
        return np.asarray(rows @ vectors - offset @ vectors)
    kernels, out = load_kernels("products"), np.empty((rows.shape[0], n_vectors))

    def fill(columns: slice) -> None:
        scores = np.empty((len(out), WIDTH))
        kernels.times(rows.indptr, rows.indices, rows.data, _panel(vectors[:, columns], offset), scores)
        out[:, columns] = scores[:, : columns.stop - columns.start]

    map_threads(fill, slices(n_vectors, WIDTH))
    return out


def row_products(rows: Sparse, weights: Array, vector: Array) -> Array:
    """Give each row's weighted product with itself, and with a vector, as 2 × n_rows."""

    def of_block(at: slice) -> Array:
        block: Sparse = rows_of(rows, at)
        squares = with_stored(block, np.square(block.data, dtype=np.float64))
        return np.array([squares @ weights, block @ (weights * vector)])

    n_rows = rows.shape[0]
    return np.hstack(map_threads(of_block, slices(n_rows, max(1, 2**18 * n_rows // max(1, rows.size)))))


def gram_product(block: Array, rows: Sparse, offset: Array) -> Array:
    """Give block·Zᵀ·Z, where Z = rows − offset. It is b × p, for a block of b × p and rows of n × p."""
    return np.vstack([_gram_times(rows, offset, block[at].T).T for at in slices(len(block), WIDTH)])


def _gram_times(rows: Sparse, offset: Array, vectors: Array) -> Array:
    kernels, panel = load_kernels("products"), _panel(vectors, offset)
    cuts = np.searchsorted(rows.indptr, np.linspace(0, rows.size, allowance.get().threads + 1))
    cuts[-1] = rows.shape[0]

    def partial_sum(share: int) -> Array:
        out = _aligned_zeros(len(panel))
        kernels.gram_times(rows.indptr[cuts[share] : cuts[share + 1] + 1], rows.indices, rows.data, panel, out)
        return out

    total = reduce(np.add, map_threads(partial_sum, range(len(cuts) - 1)))[:, : vectors.shape[1]]
    image: Array = total[:-1] - np.outer(offset, total[-1])
    return image


def _panel(vectors: Array, offset: Array) -> Array:
    """Give up to `WIDTH` vectors as the kernels take them: padded with zeros, above what takes the offset out."""
    panel = _aligned_zeros(len(vectors) + 1)
    panel[:-1, : vectors.shape[1]] = vectors
    panel[-1] = -offset @ panel[:-1]
    return panel


def _aligned_zeros(n_rows: int) -> Array:
    """Give n_rows × `WIDTH` zeros, where each row is one line of the cache."""
    memory = np.zeros((n_rows + 1) * WIDTH)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + n_rows * WIDTH].reshape(n_rows, WIDTH)


def cross_product(rows: Sparse) -> Array:
    """Give rowsᵀ·rows as an array: by pairs of entries if they are few, and else by BLAS on dense blocks."""
    n_pairs, n_columns = _n_pairs(rows), rows.shape[1]
    if 100 * n_pairs < rows.shape[0] * n_columns**2:
        expect(cells=3 * n_pairs)
        wide = rows.astype(np.float64, copy=False)
        return np.asarray((wide.T @ wide).toarray())
    expect(flops=rows.shape[0] * n_columns**2)
    blocks = (dense(rows_of(rows, at)) for at in row_blocks(rows.shape, at_least=min(2 * n_columns, 2048)))
    products: Array = reduce(np.add, (block.T @ block for block in blocks))
    return products


def _n_pairs(rows: Sparse) -> float:
    return float(np.square(np.diff(rows.indptr), dtype=np.float64).sum())
