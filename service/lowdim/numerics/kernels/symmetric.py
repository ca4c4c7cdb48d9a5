"""A symmetric matrix times eight vectors, from its upper triangle alone."""

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import inline, kernel
from lowdim.numerics.kernels._lanes import WIDTH, load_row, multiply_add, store_row

DEPTH = 4  # Rows that share each load and store. A strip has a multiple of them.
COLUMNS = 2048  # So many rows of the panel and of the output stay in cache.


@inline
def _four_rows(matrix: Array, i: int, start: int, stop: int, panel: Array, out: Array) -> None:
    w, x, y, z = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
    a, b, c, d = load_row(out, i), load_row(out, i + 1), load_row(out, i + 2), load_row(out, i + 3)
    p, q, r, s = load_row(panel, i), load_row(panel, i + 1), load_row(panel, i + 2), load_row(panel, i + 3)
    for j in range(np.uint64(start), np.uint64(stop)):
        across = load_row(panel, j)
        a, b = multiply_add(w[j], across, a), multiply_add(x[j], across, b)
        c, d = multiply_add(y[j], across, c), multiply_add(z[j], across, d)
        mirrored = multiply_add(w[j], p, multiply_add(x[j], q, load_row(out, j)))
        store_row(out, j, multiply_add(y[j], r, multiply_add(z[j], s, mirrored)))
    store_row(out, i, a)
    store_row(out, i + 1, b)
    store_row(out, i + 2, c)
    store_row(out, i + 3, d)


@kernel
def beside_diagonal(matrix: Array, first: int, end: int, panel: Array, out: Array) -> None:
    """Add to `out` the products of the panel (size × 8) with matrix[first:end, end:], and with its mirror image."""
    for start in range(end, len(matrix), COLUMNS):
        for i in range(first, end, DEPTH):
            _four_rows(matrix, i, start, min(start + COLUMNS, len(matrix)), panel, out)


def load() -> None:
    """Compile the kernel, or load it from the cache."""
    panel = np.zeros((WIDTH, WIDTH))
    beside_diagonal(panel, 0, 0, panel, panel)
