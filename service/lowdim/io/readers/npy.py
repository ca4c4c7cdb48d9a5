"""NumPy's array file. Nothing is unpickled, and floats are used where they lie."""

import io
import math
import warnings
from collections.abc import Iterator
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from lowdim.errors import InvalidTable, MalformedBody, UnsupportedFormat
from lowdim.io.cells import CellReader, Cells, Purpose, batch_rows
from lowdim.io.options import Reading
from lowdim.numerics.parallel import slices, spread
from lowdim.resources import expect, reserve
from lowdim.spool import Blob
from lowdim.table import Array


def array_of(blob: Blob) -> Array:
    """Give the array of an npy file, as a read-only view of its bytes."""
    file = io.BytesIO(blob.data[: 2**16])
    try:
        major, _ = npy_format.read_magic(file)
        with warnings.catch_warnings(action="ignore"):
            read_header = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
            shape, fortran, dtype = read_header(file)
        if dtype.kind not in "biuf":
            raise UnsupportedFormat("The npy file holds objects, text or records. Save numbers: array.astype(float).")
        if min(shape, default=0) < 0 or file.tell() + math.prod(shape) * dtype.itemsize != blob.size:
            raise ValueError
        return np.frombuffer(blob.data, dtype, math.prod(shape), file.tell()).reshape(
            shape, order="F" if fortran else "C"
        )
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, RecursionError):
        raise MalformedBody("The npy file is damaged or cut short. Send it whole, with --data-binary.") from None


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    expect(cells=blob.size)
    array = array_of(blob)
    if array.ndim not in (1, 2) or not array.size:
        raise InvalidTable(
            f"The array has the shape {array.shape[:6]}. Send rows × columns, as array.reshape(n, -1) does."
        )
    matrix, flat = np.atleast_2d(array), array.ndim == 1
    spans = slices(len(matrix), batch_rows(matrix.shape[1]))

    def blocks() -> Iterator[Cells]:
        for span in spans:
            yield Cells(_as_floats(matrix[span]), flat=flat)
            blob.release()

    def at_once() -> Cells:
        if purpose != "distances" or flat:
            reserve(blob.size + (0 if _is_float(matrix) else 8 * matrix.size))
            return Cells(_as_floats(matrix), flat=flat)
        reserve(8 * matrix.size)
        return Cells(_copied(matrix, blob))

    return CellReader("npy", (len(matrix), matrix.shape[1]), blocks, at_once=at_once)


def _is_float(matrix: Array) -> bool:
    return matrix.dtype in (np.float64, np.float32)


def _as_floats(matrix: Array) -> Array:
    with np.errstate(over="ignore"):
        return matrix if _is_float(matrix) else matrix.astype(np.float64)


def _copied(matrix: Array, blob: Blob) -> Array:
    """Distances are squared in place, so they need memory of their own; the file's pages are let go meanwhile."""
    copy = np.empty_like(matrix, dtype=np.float64)
    source, target = matrix.ravel("K"), copy.ravel("K")
    for part in slices(len(source), 2**25):
        spread(lambda at: np.copyto(target[part][at], source[part][at]), slices(part.stop - part.start, 2**22))  # noqa: B023
        blob.release()
    return copy


def header_of(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    """Give the bytes that begin the npy file of a C-ordered array."""
    file = io.BytesIO()
    npy_format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return file.getvalue()
