"""NumPy's array file. Nothing is unpickled, and floats are used where they lie."""

import io
import math
import warnings
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from lowdim.errors import MalformedBody, UnsupportedFormat
from lowdim.io.cells import CellReader, Purpose
from lowdim.io.options import Reading
from lowdim.io.readers import arrays
from lowdim.matrix import Array
from lowdim.resources import expect
from lowdim.spool import Blob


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
    """Open an npy file of one or two dimensions."""
    expect(cells=blob.size)
    return arrays.reader_of(array_of(blob), "npy", purpose, blob.release)


def header_of(shape: tuple[int, ...], dtype: np.dtype) -> bytes:
    """Give the bytes that begin the npy file of a C-ordered array."""
    file = io.BytesIO()
    npy_format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    return file.getvalue()
