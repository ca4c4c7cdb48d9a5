"""Sparse matrices from their parts. Compiled code trusts every index, so all are checked here first."""

from typing import Any

import numpy as np
import scipy.sparse

from lowdim.errors import InvalidTable, TooLarge, UnsupportedFormat
from lowdim.io.readers.arrays import as_floats
from lowdim.matrix import Array, Sparse, read_only
from lowdim.resources import expect, reserve

Shape = tuple[int, int]

MOST = 2**31 - 1
LINE_BYTES = 100
"""What a row or a column costs though it be empty: its label, its offset, its mean and so on."""


def invalid(fault: str) -> InvalidTable:
    """Give the refusal of a matrix whose parts do not fit together."""
    return InvalidTable(f"The sparse matrix is not valid: {fault}. Write it again from its source.")


def admitted(shape: Any, n_bytes: float = 0) -> Shape:
    """Give a declared shape, once there is room for it beside `n_bytes` of entries."""
    sides = shape.tolist() if isinstance(shape, np.ndarray) else shape
    if not (isinstance(sides, list | tuple) and len(sides) == 2 and all(map(_is_count, sides))):
        raise invalid("its shape must be two whole numbers, the counts of rows and of columns")
    n_rows, n_columns = map(int, sides)
    if not (n_rows and n_columns):
        raise InvalidTable(f"The matrix is {n_rows:,} × {n_columns:,}. Send at least one row and one column.")
    if max(sides) > MOST:
        raise TooLarge(f"A matrix may have at most {MOST:,} rows or columns. Leave out the empty ones.")
    reserve(
        n_bytes + LINE_BYTES * (n_rows + n_columns), f"The matrix is {n_rows:,} × {n_columns:,}. Send a smaller one"
    )
    expect(cells=n_bytes + 4 * (n_rows + n_columns))
    return n_rows, n_columns


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and value >= 0 and value % 1 == 0


def index_type(n_entries: int) -> type:
    """Give the smallest type of index that SciPy takes for so many entries."""
    return np.int32 if n_entries <= MOST else np.int64


def from_entries(shape: Shape, rows: Array, columns: Array, values: Array) -> Sparse:
    """Give the CSR matrix of entries in any order. Those of one cell add up."""
    if not (values.ndim == 1 and rows.shape == columns.shape == values.shape):
        raise invalid("its rows, columns and values must be flat lists of one length")
    admitted(shape, 48 * len(values))
    kind = index_type(len(values))
    places = _places(rows, shape[0], "row", kind), _places(columns, shape[1], "column", kind)
    return scipy.sparse.coo_array((_floats(values), places), shape=shape).tocsr()


def from_compressed(shape: Shape, data: Array, indices: Array, indptr: Array, format: str, *, owned: bool) -> Sparse:
    """Give a "csr" or "csc" matrix that shares these arrays if it can. Only `owned` ones are ever changed."""
    if format == "csc":
        return from_compressed(shape[::-1], data, indices, indptr, "csr", owned=owned).T
    if data.ndim != 1:
        raise invalid("its values must be a flat list")
    indices, indptr = _structure(shape, len(data), indices, indptr)
    matrix = scipy.sparse.csr_array((_floats(data[: len(indices)]), indices, indptr), shape=shape)
    if not matrix.has_canonical_format:
        matrix = matrix if owned else matrix.copy()
        matrix.sum_duplicates()
    elif not owned:
        matrix.data = read_only(matrix.data)
    return matrix


def from_blocks(shape: Shape, blocks: Array, indices: Array, indptr: Array) -> Sparse:
    """Give the CSR matrix of SciPy's BSR form."""
    if blocks.ndim != 3 or 0 in blocks.shape[1:] or shape[0] % blocks.shape[1] or shape[1] % blocks.shape[2]:
        raise invalid("its blocks do not tile its shape")
    admitted(shape, 64 * blocks.size)
    grid = shape[0] // blocks.shape[1], shape[1] // blocks.shape[2]
    indices, indptr = _structure(grid, len(blocks), indices, indptr)
    entries = scipy.sparse.bsr_array((_floats(blocks[: len(indices)]), indices, indptr), shape=shape).tocoo()
    return from_entries(shape, entries.row, entries.col, entries.data)


def from_diagonals(shape: Shape, diagonals: Array, offsets: Array) -> Sparse:
    """Give the CSR matrix of SciPy's DIA form, in which each value lies under its column."""
    if diagonals.ndim != 2 or offsets.shape != diagonals.shape[:1] or offsets.dtype.kind != "i":
        raise invalid("it must have one offset for each diagonal")
    admitted(shape, 80 * diagonals.size)
    which, columns = np.nonzero(diagonals[:, : shape[1]])
    rows = columns - offsets[which]
    inside = (rows >= 0) & (rows < shape[0])
    return from_entries(shape, rows[inside], columns[inside], diagonals[which, columns][inside])


def of_scipy(matrix: Any) -> Sparse:
    """Give a caller's matrix as CSR or CSC, and never change it. A vector is one row."""
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    shape = admitted(tuple(map(int, matrix.shape)), 24 * matrix.nnz)
    if matrix.format in ("csr", "csc"):
        return from_compressed(shape, matrix.data, matrix.indices, matrix.indptr, matrix.format, owned=False)
    entries = matrix.tocoo()
    return from_entries(shape, entries.row, entries.col, entries.data)


def _structure(shape: Shape, n_values: int, indices: Array, indptr: Array) -> tuple[Array, Array]:
    """Give the indices that are in use, and the offsets of the rows among them."""
    if indices.shape != (n_values,) or indptr.shape != (shape[0] + 1,) or indptr.dtype.kind not in "iu":
        raise invalid("the lengths of data, indices and indptr do not fit its shape")
    if indptr[0] or indptr[-1] > n_values or (indptr[1:] < indptr[:-1]).any():
        raise invalid("indptr must start at 0, never fall, and end within the entries")
    kind = index_type(n_values)
    return _places(indices[: indptr[-1]], shape[1], "index", kind), np.ascontiguousarray(indptr, kind)


def _places(places: Array, count: int, what: str, kind: type) -> Array:
    is_whole = places.dtype.kind in "iu" or (places.dtype.kind == "f" and (places == np.floor(places)).all())
    if len(places) and not (is_whole and places.min() >= 0 and places.max() < count):
        raise invalid(f"each {what} must be a whole number from 0 to {count - 1:,}")
    return np.ascontiguousarray(places, kind)


def _floats(values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        raise UnsupportedFormat(f"The matrix holds {values.dtype.name} values. Send real numbers.")
    return np.ascontiguousarray(as_floats(values))
