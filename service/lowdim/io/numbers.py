"""Text cells to numbers, by Arrow's exact parser, for every format that has text."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import Cells, TextCells
from lowdim.table import Array

NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", ".", "<na>")
FORMULA = r"'*[=+\-@\t\r]"
"""What a spreadsheet would run. Writers put ' before it, and readers take that off again."""


def grid_of_rows(rows: Sequence[Sequence[str | None]], width: int, decimal: str, verbatim: Sequence[int]) -> Cells:
    return grid_of_cells(pa.array(list(chain.from_iterable(rows)), pa.string()), width, decimal, verbatim)


def grid_of_cells(cells: pa.Array, width: int, decimal: str, verbatim: Sequence[int], *, quoted: bool = False) -> Cells:
    """From cells row by row. Columns that begin with a plain number are cast at once; other cells are looked at."""
    cells = cells.fill_null("") if cells.null_count else cells
    plain = _ends_in_digit(cells).reshape(-1, width)
    if len(plain):
        plain &= np.isfinite(_careful(cells[:width], decimal)) | ~plain[0]
    try:
        numbers = _cast(cells, plain.ravel(), decimal)
    except pa.ArrowInvalid:
        numbers = np.full(len(cells), np.nan)
    settled = np.isfinite(numbers).reshape(-1, width)
    settled[:, verbatim] = False
    if settled.all():
        return Cells(numbers.reshape(-1, width))
    at = np.flatnonzero(~settled)
    text = pc.utf8_trim_whitespace(_unquoted(cells.take(at)) if quoted else cells.take(at))
    numbers = np.require(numbers, requirements="W")
    numbers[at] = _careful(text, decimal)
    rows, columns = np.divmod(at, width)
    wanted = (np.isnan(numbers[at]) | np.isin(columns, verbatim)) & (pc.binary_length(text).to_numpy() > 0)
    return Cells(numbers.reshape(-1, width), TextCells(rows, columns, text).take(np.flatnonzero(wanted)))


def numbers_of(text: Sequence[str], decimal: str) -> Array:
    return _careful(pa.array(text, pa.string()), decimal)


def _ends_in_digit(cells: pa.Array) -> Array:
    _, offsets, data = cells.buffers()
    if not data or not data.size:
        return np.zeros(len(cells), dtype=bool)
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    digits: Array = (np.frombuffer(data, np.uint8).take(ends[1:] - 1) - ord("0") < 10) & (ends[1:] > ends[:-1])
    return digits


def _cast(cells: pa.Array, chosen: Array, decimal: str) -> Array:
    """The chosen cells as numbers, and NaN for the rest. Raises if one of them is not a number."""
    _, offsets, data = cells.buffers()
    if decimal == "," and data:
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))
    valid = None if chosen.all() else pa.py_buffer(np.packbits(chosen, bitorder="little"))
    masked = pa.Array.from_buffers(pa.string(), len(cells), [valid, offsets.slice(4 * cells.offset), data])
    numbers: Array = masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


_SWAP_MARKS = bytes.maketrans(b",.", b".,")


def _careful(cells: pa.Array, decimal: str) -> Array:
    cells = pc.replace_substring(cells, "−", "-")
    pattern = NUMBER.replace(r"\.", ",") if decimal == "," else NUMBER
    numbers = _cast(cells, pc.match_substring_regex(cells, f"^({pattern})$").to_numpy(zero_copy_only=False), decimal)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _unquoted(cells: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.starts_with(cells, '"'), inner, cells)
