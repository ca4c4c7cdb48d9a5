"""Text cells to numbers, by Arrow's exact parser, for every format that has text."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import Cells, TextCells
from lowdim.matrix import Array

NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"
MISSING = ("", "na", "nan", "n/a", "#n/a", "null", ".", "<na>")
FORMULA = r"'*[=+\-@\t\r]"
"""What a spreadsheet would run. Writers put ' before it, and readers take that off again."""
_FEW = 500
_NUMBER_STARTS = np.isin(np.arange(256), list("0123456789+-.,−".encode()))


def parse_rows(rows: Sequence[Sequence[str | None]], n_columns: int, decimal: str, verbatim: Sequence[int]) -> Cells:
    """Parse rows of `n_columns` strings each, as `parse_cells` does."""
    return parse_cells(pa.array(list(chain.from_iterable(rows)), pa.string()), n_columns, decimal, verbatim)


def parse_cells(
    strings: pa.Array, n_columns: int, decimal: str, verbatim: Sequence[int], *, quoted: bool = False
) -> Cells:
    """Parse n_rows × n_columns strings, given row by row. The `verbatim` columns also keep their text.

    For speed, columns that begin with a plain number are cast in one call, and only other cells are matched against a
    pattern. `quoted` says that cells may still have their CSV quotes.
    """
    strings = strings.fill_null("") if strings.null_count else strings
    plain = is_digit(_edge_bytes(strings, -1)).reshape(-1, n_columns)
    if len(plain):
        plain &= np.isfinite(_parse_each(strings[:n_columns], decimal)) | ~plain[0]
    try:
        numbers = cast(strings, plain.ravel(), decimal)
    except pa.ArrowInvalid:
        numbers = np.full(len(strings), np.nan)
    settled = np.isfinite(numbers).reshape(-1, n_columns)
    settled[:, verbatim] = False
    if settled.all():
        return Cells(numbers.reshape(-1, n_columns))
    at = np.flatnonzero(~settled)
    text = pc.utf8_trim_whitespace(_unquoted(strings.take(at)) if quoted else strings.take(at))
    numbers = np.require(numbers, requirements="W")
    numbers[at] = _parse_each(text, decimal)
    rows, columns = np.divmod(at, n_columns)
    wanted = (np.isnan(numbers[at]) | np.isin(columns, verbatim)) & (pc.binary_length(text).to_numpy() > 0)
    return Cells(numbers.reshape(-1, n_columns), TextCells(rows, columns, text).take(np.flatnonzero(wanted)))


def parsed(cells: Cells, decimal: str) -> Cells:
    """The cells with their `unparsed` columns read, and kept as written too."""
    if not cells.unparsed:
        return cells
    columns = np.array(list(cells.unparsed))
    read = parse_rows(list(zip(*cells.unparsed.values(), strict=True)), len(columns), decimal, range(len(columns)))
    numbers, found = cells.numbers.copy(), read.text_cells
    numbers[:, columns] = read.numbers
    parts = [cells.text_cells, found and replace(found, columns=columns[found.columns])]
    return replace(cells, numbers=numbers, text_cells=TextCells.join(list(filter(None, parts))), unparsed={})


def numbers_of(text: Sequence[str], decimal: str) -> Array:
    """Give each string as a number, or NaN if it is not a finite one."""
    return _parse_each(pa.array(text, pa.string()), decimal)


def _edge_bytes(strings: pa.Array, side: Literal[0, -1]) -> Array:
    """Give the first or the last byte of each string, and 0 for an empty one."""
    _, offsets, data = strings.buffers()
    if not data or not data.size:
        return np.zeros(len(strings), np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(strings) + 1, 4 * strings.offset)
    edges: Array = np.frombuffer(data, np.uint8).take(ends[1:] - 1 if side else ends[:-1], mode="clip")
    edges[ends[1:] == ends[:-1]] = 0
    return edges


def is_digit(characters: Array) -> Array:
    """Mark the digits among unsigned bytes."""
    return characters - ord("0") < 10


def cast(strings: pa.Array, chosen: Array, decimal: str) -> Array:
    """Give the chosen strings as numbers, and NaN for the rest. Raise `ArrowInvalid` if one is not a number."""
    _, offsets, data = strings.buffers()
    if decimal == "," and data:
        end = np.frombuffer(offsets, np.int32)[strings.offset + len(strings)]
        data = pa.py_buffer(_with_marks_swapped(np.frombuffer(data, np.uint8, end)))
    valid = None if chosen.all() else pa.py_buffer(np.packbits(chosen, bitorder="little"))
    masked = pa.Array.from_buffers(pa.string(), len(strings), [valid, offsets.slice(4 * strings.offset), data])
    numbers: Array = masked.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return numbers


def _with_marks_swapped(text: Array) -> Array:
    """The comma and the point differ in one bit. `bytes.translate` would be slower, and hold the GIL."""
    bit = np.uint8(ord(",") ^ ord("."))
    swapped: Array = text ^ ((text | bit) == ord(".")) * bit
    return swapped


def _parse_each(strings: pa.Array, decimal: str) -> Array:
    may_be_number, numbers = _NUMBER_STARTS[_edge_bytes(strings, 0)], None
    if np.count_nonzero(may_be_number) < _FEW:  # Compiling a pattern costs more than a cast of so few that fails.
        with suppress(pa.ArrowInvalid):
            numbers = cast(strings, may_be_number, decimal)
    if numbers is None:
        strings = pc.replace_substring(strings, "−", "-")
        pattern = NUMBER.replace(r"\.", ",") if decimal == "," else NUMBER
        matches = pc.match_substring_regex(strings, f"^({pattern})$")
        numbers = cast(strings, matches.to_numpy(zero_copy_only=False), decimal)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _unquoted(strings: pa.Array) -> pa.Array:
    inner = pc.replace_substring(pc.utf8_slice_codeunits(strings, 1, -1), '""', '"')
    return pc.if_else(pc.starts_with(strings, '"'), inner, strings)
