"""Dense and sparse matrices behind the same verbs.

A sparse matrix is SciPy's `csr_array` of floats, with no cell stored twice. A row's entries may be in any order, and
may include zeros. Its `size` counts the stored entries, so a cost in cells is right for both kinds.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from lowdim.resources import expect, reserve

Array = NDArray[Any]
Matrix = Array
"""An array of two dimensions, or a sparse matrix. SciPy's class has no types, so it goes by the array's."""
Sparse = Any
Either = Any
"""A `Matrix`, for code that tells the two kinds apart."""
Selection = slice | Array


def is_sparse(matrix: object) -> bool:
    """Tell whether a matrix is sparse."""
    return isinstance(matrix, scipy.sparse.csr_array)


def n_bytes(matrix: Either) -> int:
    """Give the memory that a matrix holds."""
    parts = (matrix.data, matrix.indices, matrix.indptr) if is_sparse(matrix) else (matrix,)
    return sum(part.nbytes for part in parts)


def dense(matrix: Either, cause: str = "This", cure: str = "Send a smaller table") -> Array:
    """Give a matrix as an array. `cause` and `cure` are for the refusal of one that would be too large."""
    if not is_sparse(matrix):
        return np.asarray(matrix)
    n_rows, n_columns = matrix.shape
    reserve(3 * 8 * n_rows * n_columns, f"{cause} makes the sparse table dense, as {n_rows:,} × {n_columns:,}. {cure}")
    expect(cells=n_rows * n_columns)
    array: Array = matrix.astype(np.float64, copy=False).toarray()
    return array


def read_only(array: Array) -> Array:
    """Give a view that cannot be written to. A step that works in place then takes a copy first."""
    view = array.view()
    view.flags.writeable = False
    return view


def stored(matrix: Either) -> Array:
    """Give the cells that a matrix holds: all of an array, or the entries of a sparse matrix as a flat view."""
    cells: Array = matrix.data if is_sparse(matrix) else matrix
    return cells


def with_stored(matrix: Either, cells: Array) -> Matrix:
    """Give a matrix with other `stored` cells. A sparse one shares their places, so neither may be sorted in place."""
    if not is_sparse(matrix):
        return cells
    changed: Matrix = scipy.sparse.csr_array((cells, matrix.indices, matrix.indptr), shape=matrix.shape)
    return changed


def rows_of(matrix: Either, at: slice) -> Matrix:
    """Give a run of rows. It is quicker than SciPy's own slicing, which looks at each entry."""
    if not is_sparse(matrix):
        return np.asarray(matrix[at])
    start, stop, _ = at.indices(matrix.shape[0])
    ends = matrix.indptr[start : stop + 1]
    entries = slice(ends[0], ends[-1])
    parts = matrix.data[entries], matrix.indices[entries], ends - ends[0]
    run: Matrix = scipy.sparse.csr_array(parts, shape=(stop - start, matrix.shape[1]))
    return run


def first_columns(matrix: Matrix, count: int) -> Matrix:
    """Give the first so many columns, with no copy if they are all."""
    return matrix if matrix.shape[1] == count else matrix[:, :count]


def marked(matrix: Matrix, test: Callable[[Array], Array]) -> Matrix:
    """Give a mask of the cells that pass a test which zero fails. It is sparse if the matrix is."""
    return with_stored(matrix, test(stored(matrix)))


def first_marked(mask: Either) -> tuple[int, int]:
    """Give the row and the column of the first cell that a mask marks."""
    at = int(stored(mask).argmax())
    if is_sparse(mask):
        return int(np.searchsorted(mask.indptr, at, side="right")) - 1, int(mask.indices[at])
    return divmod(at, int(mask.shape[1]))


def row_sums(matrix: Either) -> Array:
    """Give each row's sum, in float64."""
    if is_sparse(matrix):
        matrix = with_stored(matrix, matrix.data.astype(np.float64, copy=False))  # SciPy sums in the entries' type.
    sums: Array = matrix.sum(axis=1, dtype=np.float64)
    return sums


def ordered_row_sums(matrix: Either) -> Array:
    """Add each row up from left to right. It is slower than `row_sums`, but rounds alike however the row is stored."""
    if not is_sparse(matrix):
        return np.cumsum(matrix, axis=1, dtype=np.float64)[:, -1]
    sums: Array = (matrix if matrix.has_sorted_indices else matrix.sorted_indices()) @ np.ones(matrix.shape[1])
    return sums


def column_sums(matrix: Either) -> Array:
    """Give each column's sum, in float64."""
    if not is_sparse(matrix):
        return np.asarray(matrix.sum(axis=0, dtype=np.float64))
    sums = np.zeros(matrix.shape[1])
    for start in range(0, matrix.size, step := max(2**18, len(sums))):  # NumPy widens both arrays, so they go in parts.
        sums += np.bincount(matrix.indices[start : start + step], matrix.data[start : start + step], len(sums))
    return sums


def by_row(matrix: Either, values: Array) -> Array:
    """Give one value for each row, shaped to combine with the `stored` cells."""
    return np.repeat(values, np.diff(matrix.indptr)) if is_sparse(matrix) else values[:, None]


def by_column(matrix: Either, values: Array) -> Array:
    """Give one value for each column, shaped to combine with the `stored` cells."""
    return values[matrix.indices] if is_sparse(matrix) else values


def gathered(blocks: Iterator[Either], n_rows: int, most_entries: int) -> Matrix:
    """Join blocks of rows down as they come, so that they are never all held beside the result."""
    first = next(blocks)
    if first.shape[0] == n_rows:
        whole: Matrix = first
        return whole
    if not is_sparse(first):
        whole, start = np.empty((n_rows, first.shape[1]), first.dtype), 0
        for block in chain([first], blocks):
            whole[start : (start := start + len(block))] = block
        return whole
    index_type = np.int32 if max(most_entries, first.shape[1]) < 2**31 else np.int64
    data, indices = np.empty(most_entries, first.dtype), np.empty(most_entries, index_type)
    ends, start = [np.zeros(1, index_type)], 0
    for block in chain([first], blocks):
        ends.append(block.indptr[1:].astype(index_type) + start)
        at = slice(start, start := start + block.size)
        data[at], indices[at] = block.data, block.indices
    for part in (data, indices):  # The rest was never touched, and so took no memory.
        part.resize(start, refcheck=False)
    joined: Matrix = scipy.sparse.csr_array((data, indices, np.concatenate(ends)), shape=(n_rows, first.shape[1]))
    return joined


def stacked(parts: Sequence[Matrix], axis: int = 0) -> Matrix:
    """Join matrices down, or with `axis=1` across. The result is sparse if any of them is."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts, axis)
    join = scipy.sparse.hstack if axis else scipy.sparse.vstack
    joined: Matrix = join([scipy.sparse.csr_array(part) for part in parts], format="csr")
    return joined
