"""A few vectors times a large matrix: the step that Krylov repeats, and that BLAS does at half its speed."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from lowdim.numerics.parallel import each, in_shares, slices
from lowdim.table import Array

SMALL_PRODUCT = 10**6  # Up to this many multiplications, OpenBLAS reads its operands where they lie.
CACHED_CELLS = 2**19


def times_rows(block: Array, matrix: Array) -> Array:
    """block·matrixᵀ."""
    if matrix.size < 4 * CACHED_CELLS or not _strip(block, matrix):
        whole: Array = block @ matrix.T
        return whole
    out = np.empty((len(matrix), len(block)))
    each(lambda at: _into(out[at], block, matrix[at]), _spans(block, matrix, 8))
    return out.T


def gram_product(block: Array, matrix: Array) -> Array:
    """block·matrixᵀ·matrix, with each run of rows used for both products while it is in cache."""

    def partial(spans: Sequence[slice]) -> Array:
        total = np.zeros(block.shape)
        for at in spans:
            total += _into(np.empty((at.stop - at.start, len(block))), block, matrix[at]).T @ matrix[at]
        return total

    total: Array = reduce(np.add, in_shares(partial, _spans(block, matrix, 1)))
    return total


def _strip(block: Array, matrix: Array) -> int:
    """How many rows make a small product; 0 if that would be too few to pay."""
    rows = min(32, SMALL_PRODUCT // block.size // 4 * 4)
    return rows if rows >= 8 and matrix.flags.c_contiguous else 0


def _spans(block: Array, matrix: Array, size: int) -> list[slice]:
    strip = _strip(block, matrix) or 8
    return slices(len(matrix), max(96, size * CACHED_CELLS // matrix.shape[1]) // strip * strip)


def _into(out: Array, block: Array, rows: Array) -> Array:
    strip = _strip(block, rows)
    if strip and len(rows) % strip == 0:  # NumPy loops over the strips with no return to Python.
        np.matmul(rows.reshape(-1, strip, rows.shape[1]), block.T, out=out.reshape(-1, strip, len(block)))
    else:
        np.matmul(rows, block.T, out=out)
    return out
