"""Arrays of numbers: NumPy's, and that of an npy file. Floats are used where they lie."""

from collections.abc import Callable, Iterator

import numpy as np

from lowdim.errors import InvalidTable, UnsupportedFormat
from lowdim.io.cells import CellReader, Cells, Purpose, batch_rows
from lowdim.io.options import Reading
from lowdim.matrix import Array, read_only
from lowdim.numerics.parallel import map_threads, slices
from lowdim.resources import check_deadline, reserve


def is_array(value: object) -> bool:
    """Tell whether a value is a NumPy array, masked or not."""
    return isinstance(value, np.ndarray)


def of_array(array: Array) -> Array:
    """Give a read-only view of an array of numbers, or a copy with NaN for its masked cells."""
    if array.dtype.kind not in "biuf":
        raise UnsupportedFormat(
            f"The array holds {array.dtype.name} values, and not real numbers. Convert it with array.astype(float), "
            "or pass a DataFrame if it has labels or text."
        )
    numbers = np.asarray(array)
    if np.ma.is_masked(array):
        reserve(16 * array.size)
        numbers = np.where(np.ma.getmaskarray(array), np.nan, as_floats(numbers))
    return read_only(numbers)


def read(array: Array, options: Reading, purpose: Purpose) -> CellReader:
    """Open an array that is in memory."""
    return reader_of(array, "array", purpose, release=lambda: None)


def reader_of(array: Array, format: str, purpose: Purpose, release: Callable[[], None]) -> CellReader:
    """Open an n_rows × n_columns array, or a vector as one row. `release` drops the file's pages that were read."""
    is_empty_batch = purpose == "new rows" and array.ndim == 2 and not len(array)
    if array.ndim not in (1, 2) or not (array.size or is_empty_batch):
        raise InvalidTable(
            f"The array has the shape {array.shape[:6]}. Send rows × columns, as array.reshape(n, -1) does."
        )
    matrix, flat = np.atleast_2d(array), array.ndim == 1
    spans = slices(len(matrix), batch_rows(matrix.shape[1]))

    def blocks() -> Iterator[Cells]:
        for span in spans:
            check_deadline()
            yield Cells(as_floats(matrix[span]), flat=flat)
            release()

    def at_once() -> Cells:
        if purpose != "distances" or flat:
            reserve(matrix.nbytes + (0 if _is_float(matrix) else 8 * matrix.size))
            return Cells(as_floats(matrix), flat=flat)
        reserve(8 * matrix.size)
        return Cells(_copied(matrix, release))

    return CellReader(format, (len(matrix), matrix.shape[1]), blocks, at_once=at_once)


def _is_float(matrix: Array) -> bool:
    return matrix.dtype in (np.float64, np.float32)


def as_floats(matrix: Array) -> Array:
    """Give an array of float64 or float32 as it is, and any other as float64."""
    with np.errstate(over="ignore"):
        return matrix if _is_float(matrix) else matrix.astype(np.float64)


def _copied(matrix: Array, release: Callable[[], None]) -> Array:
    """Give a float64 copy, since distances are squared in place. The file's pages are released as it grows."""
    if not matrix.flags.forc:  # A strided view has no flat form to copy in parts.
        return matrix.astype(np.float64)
    copy = np.empty_like(matrix, dtype=np.float64)
    source, target = matrix.ravel("K"), copy.ravel("K")
    for part in slices(len(source), 2**25):
        map_threads(lambda at: np.copyto(target[part][at], source[part][at]), slices(part.stop - part.start, 2**22))  # noqa: B023
        release()
    return copy
