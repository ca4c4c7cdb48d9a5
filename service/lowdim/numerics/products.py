"""A few vectors times a large matrix: the step that Krylov repeats, and that BLAS does at half its speed."""

from collections.abc import Iterable

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.compiled import load_kernels
from lowdim.numerics.parallel import map_unordered, slices, summed
from lowdim.numerics.sparse import WIDTH

SMALL_PRODUCT = 10**6  # Up to this many multiplications, OpenBLAS reads its operands where they lie.
CACHED_CELLS = 2**19
LARGE_SYMMETRIC = 1800  # From here on, the kernel is worth loading.


def symmetric_times(block: Array, matrix: Array) -> Array:
    """Give block·matrix for a symmetric matrix. With up to `WIDTH` vectors, only half of a large one is read."""
    if len(matrix) < LARGE_SYMMETRIC or len(block) > WIDTH or not matrix.flags.forc:
        return times_rows(block, matrix)
    beside_diagonal, rows = load_kernels("symmetric").beside_diagonal, matrix if matrix.flags.c_contiguous else matrix.T
    panel = np.zeros((len(rows), WIDTH))
    panel[:, : len(block)] = block.T

    def partial_sum(strips: Iterable[slice]) -> Array:
        total = np.zeros_like(panel)
        for at in strips:
            total[at] += rows[at, at] @ panel[at]
            beside_diagonal(rows, at.start, at.stop, panel, total)
        return total

    return np.ascontiguousarray(summed(partial_sum, slices(len(rows), 128)).T[: len(block)])


def symmetric_width(size: int, n_pairs: int) -> int | None:
    """Give the width of block with which Krylov is quickest on `symmetric_times`, or None for its usual one."""
    return WIDTH if size >= LARGE_SYMMETRIC and n_pairs <= 4 * WIDTH else None


def times_rows(block: Array, matrix: Array) -> Array:
    """Give block·matrixᵀ, which is b × n for a block of b × p and a matrix of n × p."""
    if matrix.size < 4 * CACHED_CELLS or not _strip_height(block, matrix):
        whole: Array = block @ matrix.T
        return whole
    out = np.empty((len(matrix), len(block)))
    map_unordered(lambda at: _multiply_into(out[at], block, matrix[at]), _spans(block, matrix, 8))
    return out.T


def gram_product(block: Array, matrix: Array) -> Array:
    """Give block·matrixᵀ·matrix, which is b × p for a block of b × p and a matrix of n × p.

    Each span of rows serves both products while it is in cache.
    """

    def partial_sum(spans: Iterable[slice]) -> Array:
        total = np.zeros(block.shape)
        for at in spans:
            total += _multiply_into(np.empty((at.stop - at.start, len(block))), block, matrix[at]).T @ matrix[at]
        return total

    return summed(partial_sum, _spans(block, matrix, 1))


def _strip_height(block: Array, matrix: Array) -> int:
    """Give the number of rows that make one small product, or 0 if they would be too few to gain from it."""
    rows = min(32, SMALL_PRODUCT // block.size // 4 * 4)
    return rows if rows >= 8 and matrix.flags.c_contiguous else 0


def _spans(block: Array, matrix: Array, n_caches: int) -> list[slice]:
    """Give slices of the matrix's rows, each a whole number of strips and about `n_caches` times the cache."""
    strip = _strip_height(block, matrix) or 8
    return slices(len(matrix), max(96, n_caches * CACHED_CELLS // matrix.shape[1]) // strip * strip)


def _multiply_into(out: Array, block: Array, rows: Array) -> Array:
    """Write rows·blockᵀ into `out`, and give it."""
    strip = _strip_height(block, rows)
    if strip and len(rows) % strip == 0:  # NumPy loops over the strips with no return to Python.
        np.matmul(rows.reshape(-1, strip, rows.shape[1]), block.T, out=out.reshape(-1, strip, len(block)))
    else:
        np.matmul(rows, block.T, out=out)
    return out
