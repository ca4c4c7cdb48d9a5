"""A sparse matrix times eight vectors at once.

Each product takes a run of rows as CSR's three arrays, and a `panel` of (n_columns + 1) × 8. The rows count as having a
last column of ones, through which the caller centres them. No kernel checks an index.
"""

from typing import Any

import numpy as np

from lowdim.matrix import Array
from lowdim.numerics.kernels import inline, kernel
from lowdim.numerics.kernels._lanes import WIDTH, load_row, multiply_add, store_row, zeros


@inline
def _row_times(columns: Array, values: Array, panel: Array) -> Any:
    """Give one row times the panel. Four sums hide the time that each addition takes."""
    a, b, c, d = load_row(panel, len(panel) - 1), zeros(), zeros(), zeros()
    for quartet in range(len(values) // 4):
        at = 4 * quartet
        a = multiply_add(values[at], load_row(panel, columns[at]), a)
        b = multiply_add(values[at + 1], load_row(panel, columns[at + 1]), b)
        c = multiply_add(values[at + 2], load_row(panel, columns[at + 2]), c)
        d = multiply_add(values[at + 3], load_row(panel, columns[at + 3]), d)
    for at in range(len(values) // 4 * 4, len(values)):
        a = multiply_add(values[at], load_row(panel, columns[at]), a)
    return multiply_add(1.0, multiply_add(1.0, a, b), multiply_add(1.0, c, d))


@kernel
def times(indptr: Array, indices: Array, data: Array, panel: Array, out: Array) -> None:
    """Write rows·panel into `out`, which is n_rows × 8."""
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        store_row(out, row, _row_times(indices[start:stop], data[start:stop], panel))


@kernel
def gram_times(indptr: Array, indices: Array, data: Array, panel: Array, out: Array) -> None:
    """Add rowsᵀ·rows·panel to `out`, which is shaped as the panel. A row serves both products while it is in cache."""
    for row in range(len(indptr) - 1):
        columns, values = indices[indptr[row] : indptr[row + 1]], data[indptr[row] : indptr[row + 1]]
        scores = _row_times(columns, values, panel)
        store_row(out, len(out) - 1, multiply_add(1.0, scores, load_row(out, len(out) - 1)))
        for at in range(len(values)):
            store_row(out, columns[at], multiply_add(values[at], scores, load_row(out, columns[at])))


@kernel
def column_sums(indices: Array, data: Array, origin: Array, out: Array) -> None:
    """Add to each row of `out` its column's count of entries, and their sum and sum of squares about `origin`."""
    for at in range(len(data)):
        column = np.uint64(indices[at])
        shifted = data[at] - origin[column]
        out[column, 0] += 1
        out[column, 1] += shifted
        out[column, 2] += shifted * shifted


def load() -> None:
    """Compile the kernels, or load them from the cache."""
    none, panel = np.zeros(0, np.int32), np.zeros((1, WIDTH))
    for product in (times, gram_times):
        product(none, none, np.zeros(0), panel, panel)
    column_sums(none, np.zeros(0), np.zeros(0), panel)
